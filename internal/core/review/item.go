package review

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/fermata-gate/fermata/approval"
)

// cut appends the file's items. Any choice among them gives a whole file.
func (f File) cut(items []approval.ReviewItem) []approval.ReviewItem {
	add := func(kind approval.ItemKind, h approval.Hunk) {
		if len(items) <= MaxItems { // one more is enough to refuse the review
			id := strconv.Itoa(len(items) + 1)
			items = append(items, approval.ReviewItem{ID: id, Path: f.Path, Kind: kind, State: approval.ItemPending, Hunk: h})
		}
	}
	var whole approval.Hunk
	if f.From != f.Path {
		add(approval.ItemRename, whole)
	}
	if f.Base.regular() && f.Proposed.regular() && f.Base.Mode != f.Proposed.Mode {
		add(approval.ItemMode, whole)
	}
	switch {
	case f.Base == f.Proposed:
	case f.Base.link() || f.Proposed.link():
		add(approval.ItemSymlink, whole)
	case f.Base.Absent():
		add(approval.ItemCreate, whole)
	case f.Proposed.Absent():
		add(approval.ItemDelete, whole)
	case !f.Base.Binary() && !f.Proposed.Binary():
		for _, h := range hunks(splitLines(f.Base.Data), splitLines(f.Proposed.Data)) {
			add(approval.ItemHunk, h)
		}
	case f.Base.Data != f.Proposed.Data:
		add(approval.ItemBinary, whole)
	}
	return items
}

// hunks is diff, but joins changes that only a few blank lines or brackets
// divide. Those are common by chance, and half a rewritten function is no choice.
func hunks(base, proposed []string) []approval.Hunk {
	wordy := func(line string) bool { return strings.ContainsFunc(line, inWord) }
	var joined []approval.Hunk
	for _, h := range diff(base, proposed) {
		if n := len(joined); n > 0 {
			last := &joined[n-1]
			if gap := base[last.BaseEnd:h.BaseStart]; len(gap) <= contextLines && !slices.ContainsFunc(gap, wordy) {
				last.BaseEnd, last.ProposedEnd = h.BaseEnd, h.ProposedEnd
				continue
			}
		}
		joined = append(joined, h)
	}
	return joined
}

// inWord takes a byte that is not UTF-8 for a letter of another encoding.
func inWord(r rune) bool {
	return r == '_' || r == unicode.ReplacementChar || unicode.IsLetter(r) || unicode.IsDigit(r)
}

// ByPath groups items under their files' paths. The groups share the memory of items.
func ByPath(items []approval.ReviewItem) map[string][]approval.ReviewItem {
	groups := map[string][]approval.ReviewItem{}
	for start, end := 0, 0; start < len(items); start = end {
		for end < len(items) && items[end].Path == items[start].Path {
			end++
		}
		groups[items[start].Path] = items[start:end:end]
	}
	return groups
}

// Accepted returns those of items that were accepted.
func Accepted(items []approval.ReviewItem) []approval.ReviewItem {
	return slices.DeleteFunc(slices.Clone(items), func(it approval.ReviewItem) bool { return it.State != approval.ItemAccepted })
}

// InEffect returns the items that make up r's result, by path. Discarding takes
// back whatever was accepted and not yet written.
func InEffect(r *approval.Review) map[string][]approval.ReviewItem {
	if r.State == approval.ReviewDiscarded {
		return ByPath(Applied(r.Items))
	}
	return ByPath(Accepted(r.Items))
}

// With returns where and what the file is once these of its items take effect.
// It always starts from the base, so the order of decisions cannot matter.
func (f File) With(items []approval.ReviewItem) (path string, c Content) {
	path, c = f.From, f.Base
	var edits []edit
	var proposed []string
	for _, it := range items {
		switch it.Kind {
		case approval.ItemRename:
			path = f.Path
		case approval.ItemMode:
			c.Mode = f.Proposed.Mode
		case approval.ItemBinary:
			c.Data = f.Proposed.Data
		case approval.ItemHunk:
			if proposed == nil {
				proposed = splitLines(f.Proposed.Data)
			}
			edits = append(edits, editOf(it.Hunk, proposed, 0))
		default:
			c = f.Proposed
		}
	}
	if edits != nil {
		c.Data = splice(splitLines(c.Data), edits)
	}
	return path, c
}

// An edit replaces the lines from start up to end.
type edit struct {
	start, end int
	lines      []string
}

func editOf(h approval.Hunk, proposed []string, shift int) edit {
	return edit{h.BaseStart + shift, h.BaseEnd + shift, proposed[h.ProposedStart:h.ProposedEnd]}
}

// splice makes edits, which are in order and do not overlap.
func splice(lines []string, edits []edit) string {
	var out []string
	done := 0
	for _, e := range edits {
		out, done = append(append(out, lines[done:e.start]...), e.lines...), e.end
	}
	return strings.Join(append(out, lines[done:]...), "")
}

// MostlyKept reports whether the file is text, and more than half of its lines stay.
func (f File) MostlyKept() bool {
	if !f.Base.regular() || !f.Proposed.regular() || f.Base.Binary() || f.Proposed.Binary() {
		return false
	}
	base, proposed := splitLines(f.Base.Data), splitLines(f.Proposed.Data)
	kept := len(base)
	for _, h := range hunks(base, proposed) {
		kept -= h.BaseEnd - h.BaseStart
	}
	return 2*kept > max(len(base), len(proposed))
}
