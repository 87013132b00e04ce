// Package review holds the rules of reviewing staged edits: how a proposal is
// cut into items, what a file becomes when some are accepted, how that merges
// with what its owner did meanwhile, and the states that a review goes through.
//
// It works on bytes. Nothing is normalised, so line endings, byte order marks
// and encodings come out as they went in. It reads no clock and does no I/O.
package review

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Limits on one review.
const (
	MaxFileSize = 16 << 20
	MaxFiles    = 2000
	MaxItems    = 10_000
	// MaxLines counts both sides of every text file.
	MaxLines = 2_000_000
)

// Content is a file at one moment. The zero value is an absent file, which an
// empty one is not.
type Content struct {
	Mode approval.FileMode
	Data string
}

// Absent reports whether there is no file.
func (c Content) Absent() bool { return c.Mode == "" }

func (c Content) link() bool    { return c.Mode == approval.ModeSymlink }
func (c Content) regular() bool { return !c.Absent() && !c.link() }

// Binary reports whether the content makes no sense as lines.
func (c Content) Binary() bool { return strings.IndexByte(c.Data, 0) >= 0 }

func (c Content) text() bool { return !c.Binary() && utf8.ValidString(c.Data) }

// Version identifies the content.
func (c Content) Version() approval.FileVersion {
	if c.Absent() {
		return approval.FileVersion{}
	}
	sum := sha256.Sum256([]byte(c.Data))
	return approval.FileVersion{Mode: c.Mode, Size: int64(len(c.Data)), SHA256: hex.EncodeToString(sum[:])}
}

// A File is one file's change.
type File struct {
	Path string
	// From is where the base is: Path, unless the file is renamed.
	From           string
	Base, Proposed Content
}

// Thaw returns a review's file, given a way to read a version's bytes.
func Thaw(f approval.ReviewFile, read func(approval.FileVersion) (string, error)) (File, error) {
	file := File{Path: f.Path, From: cmp.Or(f.RenamedFrom, f.Path), Base: Content{Mode: f.Base.Mode}, Proposed: Content{Mode: f.Proposed.Mode}}
	var err error
	if !file.Base.Absent() {
		file.Base.Data, err = read(f.Base)
	}
	if !file.Proposed.Absent() && err == nil {
		file.Proposed.Data, err = read(f.Proposed)
	}
	return file, err
}

// Change returns the file as it is submitted.
func (f File) Change() approval.FileChange {
	c := approval.FileChange{Path: f.Path, RenamedFrom: f.renamedFrom(), BaseMode: f.Base.Mode, ProposedMode: f.Proposed.Mode}
	c.Base, c.BaseB64 = f.Base.encode()
	c.Proposed, c.ProposedB64 = f.Proposed.encode()
	return c
}

func (f File) renamedFrom() string {
	if f.From == f.Path {
		return ""
	}
	return f.From
}

func (c Content) encode() (*string, []byte) {
	switch {
	case c.Absent():
		return nil, nil
	case c.text():
		return &c.Data, nil
	}
	return nil, []byte(c.Data)
}

func decode(path, side string, text *string, raw []byte, mode, fallback approval.FileMode) (Content, error) {
	c := Content{Mode: cmp.Or(mode, fallback, approval.ModeFile), Data: string(raw)}
	switch {
	case text != nil && raw != nil:
		return c, approval.ErrInvalid.Errorf("%q has both %s and %[2]s_b64", path, side)
	case text == nil && raw == nil && mode != "":
		return c, approval.ErrInvalid.Errorf("%q has a %s_mode, and no %[2]s", path, side)
	case text == nil && raw == nil:
		return Content{}, nil
	case text != nil:
		c.Data = *text
	}
	if c.link() && (c.Data == "" || len(c.Data) > maxPath || c.Binary()) {
		return c, approval.ErrInvalid.Errorf("%q is a symbolic link, so its %s must be a path", path, side)
	}
	return c, CheckSize(path, int64(len(c.Data)))
}

// CheckSize refuses a file that is too large to review.
func CheckSize(path string, size int64) error {
	if size > MaxFileSize {
		return approval.ErrTooLarge.Errorf("%q is larger than the %d MiB that a file in a review may be", path, MaxFileSize>>20)
	}
	return nil
}

func readChange(c approval.FileChange) (f File, err error) {
	f = File{Path: c.Path, From: cmp.Or(c.RenamedFrom, c.Path)}
	if err := cmp.Or(CheckPath(f.Path), CheckPath(f.From)); err != nil {
		return f, approval.ErrInvalid.Errorf("%v", err)
	}
	if f.Base, err = decode(f.Path, "base", c.Base, c.BaseB64, c.BaseMode, ""); err != nil {
		return f, err
	}
	if f.Proposed, err = decode(f.Path, "proposed", c.Proposed, c.ProposedB64, c.ProposedMode, f.Base.Mode); err != nil {
		return f, err
	}
	switch {
	case f.Base.Absent() && f.Proposed.Absent():
		return f, approval.ErrInvalid.Errorf("%q has neither base nor proposed", f.Path)
	case f.From != f.Path && (f.Base.Absent() || f.Proposed.Absent()):
		return f, approval.ErrInvalid.Errorf("%q is renamed, so it needs both base and proposed", f.Path)
	}
	return f, nil
}

// A Proposal is a set of changes, checked and cut into items.
type Proposal struct {
	Files []approval.ReviewFile
	Items []approval.ReviewItem
	// Contents holds the bytes of each version, by its hash.
	Contents map[string]string
	Digest   string
}

// Propose checks changes and cuts them into items. It takes close to linear time.
func Propose(changes []approval.FileChange) (*Proposal, error) {
	if len(changes) > MaxFiles {
		return nil, approval.ErrTooLarge.Errorf("%d files are more than the %d that a review may have", len(changes), MaxFiles)
	}
	files, lines := make([]File, len(changes)), 0
	for i, c := range changes {
		var err error
		if files[i], err = readChange(c); err != nil {
			return nil, err
		}
		lines += files[i].Base.lineCount() + files[i].Proposed.lineCount()
	}
	if lines > MaxLines {
		return nil, approval.ErrTooLarge.Errorf("%d lines are more than the %d that a review may have", lines, MaxLines)
	}
	if err := checkTree(files); err != nil {
		return nil, err
	}
	p := &Proposal{Contents: map[string]string{}}
	var digested []string
	for _, f := range files {
		base, proposed := p.freeze(f.Base), p.freeze(f.Proposed)
		p.Files = append(p.Files, approval.ReviewFile{Path: f.Path, RenamedFrom: f.renamedFrom(), Base: base, Proposed: proposed})
		digested = append(digested, f.From, string(base.Mode), base.SHA256, f.Path, string(proposed.Mode), proposed.SHA256)
		if p.Items = f.cut(p.Items); len(p.Items) > MaxItems {
			return nil, approval.ErrTooLarge.Errorf("with %q, the changes are more than the %d items that a review may have", f.Path, MaxItems)
		}
	}
	if len(p.Items) == 0 {
		return nil, approval.ErrInvalid.Errorf("files holds no change, so there is nothing to review")
	}
	p.Digest = wire.Digest(digested...)
	return p, nil
}

// Read returns the bytes of a version, as [Thaw] and [Expand] need them.
func (p *Proposal) Read(v approval.FileVersion) (string, error) { return p.Contents[v.SHA256], nil }

func (p *Proposal) freeze(c Content) approval.FileVersion {
	v := c.Version()
	if !c.Absent() {
		p.Contents[v.SHA256] = c.Data
	}
	return v
}

func (c Content) lineCount() int {
	if c.Binary() {
		return 0
	}
	return strings.Count(c.Data, "\n")
}
