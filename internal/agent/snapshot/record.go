package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/approval"
)

// A Record is what one call, or one undo, did to files.
type Record struct {
	// ID is the request's id if the call had one.
	ID        string `json:"id"`
	Kind      Kind   `json:"kind"`
	Execution string `json:"execution,omitempty"`
	// Summary is one line about the call, with its secrets masked.
	Summary string    `json:"summary,omitempty"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// EndUnseen means that nobody reported the call's end, as when its host died.
	// The changes are then those that were found later.
	EndUnseen bool     `json:"end_unseen,omitzero"`
	Changes   []Change `json:"changes,omitempty"`
	// NotCovered says what the call did that no undo can take back, and what the
	// snapshot could not keep.
	NotCovered []approval.Message `json:"not_covered,omitempty"`

	// Undoes lists the records that an undo took back. Partial means that it
	// covered only some of their files.
	Undoes  []string `json:"undoes,omitempty"`
	Partial bool     `json:"partial,omitzero"`
	// Unfinished is true while an undo runs, and after it was killed. Its changes
	// are then its journal: the steps that it means to take.
	Unfinished bool `json:"unfinished,omitzero"`

	// Undone means that a later undo took all of this back, and still stands.
	Undone bool `json:"-"`
}

// A Kind says what made the changes of a [Record].
type Kind string

// The values of [Kind].
const (
	KindCall Kind = "call"
	KindUndo Kind = "undo"
	// KindBetween covers what was changed or deleted while no call was running:
	// by the person, or by a program that a call left running in the background.
	KindBetween Kind = "between"
)

// ShortID is the start of the ID, which is enough to name the record.
func (r *Record) ShortID() string { return (&approval.Request{ID: r.ID}).ShortID() }

// name is the record's file name. Names sort by time.
func (r *Record) name() string {
	return fmt.Sprintf("%019d-%s", r.Started.UnixNano(), strings.ReplaceAll(url.QueryEscape(r.ID), ".", "%2E"))
}

// A Change takes one path from one version to another.
type Change struct {
	Path   Path    `json:"path"`
	Before Version `json:"before,omitzero"`
	After  Version `json:"after,omitzero"`
	// OnlyCopy means that content which existed nowhere else was deleted or replaced.
	OnlyCopy bool `json:"only_copy,omitzero"`
	// MaybeTyped means that the old content passed for the agent's, but a person may have typed it during a call.
	MaybeTyped bool  `json:"maybe_typed,omitzero"`
	Doubt      Doubt `json:"doubt,omitempty"`
	// Presumed means that the call did not name the file, and counts as its author only because it was brief.
	Presumed bool `json:"presumed,omitzero"`
	// Saves is set on an undo's copy of a file that it is about to replace. It is that file's path.
	Saves Path `json:"saves,omitempty"`
}

// A Doubt says why a change may not be the call's own work.
type Doubt string

// The values of [Doubt].
const (
	// DoubtUnseen: the call's end was not seen, so a person may have made the change.
	DoubtUnseen Doubt = "unseen"
	// DoubtLater: the end was not seen, and the file was touched after the call's time was up.
	DoubtLater Doubt = "later"
	// DoubtShared: another agent's call was running in the project at the same time.
	DoubtShared Doubt = "shared"
	// DoubtUnnamed: the call did not name the file, and ran long enough for a person to have written it.
	DoubtUnnamed Doubt = "unnamed"
	// DoubtMovedIn: the new file is older than the call, so it came from somewhere else.
	DoubtMovedIn Doubt = "moved_in"
)

// A Path has forward slashes. It is relative to the project, or absolute if it
// lies outside. It may hold any bytes, so in JSON those that are not UTF-8, and
// the percent sign, are escaped as in a URL.
type Path string

// MarshalText implements [encoding.TextMarshaler].
func (p Path) MarshalText() ([]byte, error) {
	var text []byte
	for s := string(p); s != ""; {
		r, n := utf8.DecodeRuneInString(s)
		if r == '%' || r == utf8.RuneError && n == 1 {
			text = fmt.Appendf(text, "%%%02X", s[0])
		} else {
			text = append(text, s[:n]...)
		}
		s = s[n:]
	}
	return text, nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Path) UnmarshalText(text []byte) error {
	s, err := url.PathUnescape(string(text))
	*p = Path(s)
	return err
}

// String returns the path as valid UTF-8, for people to read.
func (p Path) String() string { return strings.ToValidUTF8(string(p), "\ufffd") }

// A Version is what was at a path. The zero Version means that nothing was.
type Version struct {
	Type Type `json:"type"`
	// Perm holds the permissions, with the setuid, setgid and sticky bits.
	Perm fs.FileMode `json:"perm,omitzero"`
	Size int64       `json:"size,omitzero"`
	// Hash names a file's content or a link's target, unless there is a Gap.
	Hash Hash `json:"hash,omitzero"`
	Gap  Gap  `json:"gap,omitzero"`
	// Modified is the mtime. It stands in for the hash of a file that was not kept.
	Modified int64 `json:"modified,omitzero"`
}

// A Type says what kind of thing a [Version] is.
type Type string

// The values of [Type].
const (
	Absent Type = ""
	File   Type = "file"
	Link   Type = "link"
	Folder Type = "folder"
)

// A Gap says why content was not kept. The numbers are stored.
type Gap uint8

// The values of [Gap].
const (
	NoGap         Gap = 0
	GapGenerated  Gap = 1 // build output, a cache or dependencies; also sockets, devices and Fermata's own files
	GapRepository Gap = 2 // a .git folder
	GapTooLarge   Gap = 3
	GapNoRoom     Gap = 4
	GapNoTime     Gap = 5
	GapUnreadable Gap = 6
)

// HasContent reports whether v is a file or a link.
func (v Version) HasContent() bool { return v.Type == File || v.Type == Link }

// Kept reports whether the store has v's content.
func (v Version) Kept() bool { return v.HasContent() && v.Gap == NoGap }

// same reports whether nothing differs that an undo would put back.
func (v Version) same(w Version) bool {
	return v.Type == w.Type && v.Perm == w.Perm && (!v.HasContent() || v.sameContent(w))
}

func (v Version) sameContent(w Version) bool {
	if v.Kept() && w.Kept() {
		return v.Type == w.Type && v.Size == w.Size && v.Hash == w.Hash
	}
	return v.HasContent() && v.outline() == w.outline()
}

// An outline is what content is known by if it was not kept.
type outline struct {
	kind           Type
	size, modified int64
}

func (v Version) outline() outline { return outline{v.Type, v.Size, v.Modified} }

// Report returns the record's files as the gate hears of them. Folders are left
// out, unless one was deleted whose contents were not kept.
func (r *Record) Report() approval.Changes {
	report := approval.Changes{SnapshotID: r.ID, NotCovered: r.NotCovered}
	for _, c := range r.Changes {
		f := approval.ChangedFile{Path: c.Path.String(), OnlyCopy: c.OnlyCopy, Size: c.After.Size, NotKept: c.Before.Gap != NoGap}
		switch had := c.Before.HasContent() || c.Before.Gap != NoGap; {
		case had && c.After.HasContent():
			f.Change = approval.FileChanged
		case had:
			f.Change = approval.FileDeleted
		case c.After.HasContent():
			f.Change = approval.FileCreated
		default:
			continue
		}
		if f.OnlyCopy || f.Change == approval.FileDeleted {
			f.Size = c.Before.Size
		}
		if report.Count++; f.OnlyCopy {
			report.OnlyCopies++
		}
		report.Files = append(report.Files, f)
	}
	slices.SortStableFunc(report.Files, func(a, b approval.ChangedFile) int {
		return cmp.Or(compareBools(b.OnlyCopy, a.OnlyCopy), strings.Compare(a.Path, b.Path))
	})
	report.Files = report.Files[:min(len(report.Files), approval.MaxChangedFiles)]
	return report
}

// compareBools orders false before true.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func (p *Project) recordFile(r *Record) string { return p.file("records", r.name()) }

func (p *Project) save(r *Record) error { return writeJSON(p.recordFile(r), r) }

// stored returns the records of the calls that have ended, oldest first. Those
// that cannot be read are left out, and the error names them.
func (p *Project) stored() ([]*Record, error) {
	list, err := names(p.file("records"))
	var records []*Record
	for _, name := range list {
		r := new(Record)
		if readErr := readJSON(p.file("records", name), r); readErr != nil {
			err = errors.Join(err, readErr)
			continue
		}
		records = append(records, r)
	}
	undone := map[string]bool{}
	for _, r := range slices.Backward(records) {
		if r.Undone = undone[r.ID]; !r.Undone && !r.Partial && !r.Unfinished {
			for _, id := range r.Undoes {
				undone[id] = true
			}
		}
	}
	return records, err
}
