package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// Merge brings accepted items into a file that its owner may have changed.
// Current is what they have now, where [File.With] of the Applied items puts it.
//
// It returns what to write, and which items that adds. An item that clashes
// with the owner's changes is left out: their text stays, unless a person chose to
// Overwrite it, and nothing is ever marked up. An item that they have made themselves counts as added.
// Whether a rename's target is free is for the caller to check.
func (f File) Merge(accepted []approval.ReviewItem, current Content) (Content, approval.Application) {
	var report approval.Application
	settle := func(it approval.ReviewItem, clash string) {
		if clash == "" {
			report.Items = append(report.Items, it.ID)
		} else {
			report.Conflicts = append(report.Conflicts, approval.ItemConflict{ID: it.ID, Reason: clash})
		}
	}
	_, known := f.With(Applied(accepted))
	if current.Absent() && slices.ContainsFunc(accepted, Overwrites) && f.Proposed.regular() && known.regular() {
		current = known // it was deleted meanwhile, and comes back
	}
	merged, m := current, (*lineMerge)(nil)
	shift := 0 // by how many lines the applied hunks so far have moved the base
	for _, it := range accepted {
		switch {
		case it.Applied:
			shift += (it.Hunk.ProposedEnd - it.Hunk.ProposedStart) - (it.Hunk.BaseEnd - it.Hunk.BaseStart)
		case it.Kind == approval.ItemRename && !current.Absent():
			settle(it, "")
		case it.Kind == approval.ItemMode && current.regular():
			merged.Mode = f.Proposed.Mode
			settle(it, "")
		case it.Kind == approval.ItemHunk && current.regular():
			if m == nil {
				m = newLineMerge(known.Data, current.Data, f.Proposed.Data)
			}
			settle(it, m.add(it.Hunk, shift, it.Overwrite))
		case it.Kind == approval.ItemRename, it.Kind == approval.ItemMode, it.Kind == approval.ItemHunk,
			!sameBytes(current, known) && !sameBytes(current, f.Proposed) && !it.Overwrite:
			settle(it, howChanged(known, current))
		case it.Kind == approval.ItemBinary:
			merged.Data = f.Proposed.Data
			settle(it, "")
		default:
			merged = f.Proposed
			settle(it, "")
		}
	}
	if m != nil {
		merged.Data = m.result()
	}
	return merged, report
}

// Overwrites reports whether an item is still to be written over the owner's changes.
func Overwrites(it approval.ReviewItem) bool { return it.Overwrite && !it.Applied }

// Applied returns those of items that have been written.
func Applied(items []approval.ReviewItem) []approval.ReviewItem {
	return slices.DeleteFunc(slices.Clone(items), func(it approval.ReviewItem) bool { return !it.Applied })
}

// sameBytes is equality but for the executable bit.
func sameBytes(a, b Content) bool {
	return a.Absent() == b.Absent() && a.link() == b.link() && a.Data == b.Data
}

func howChanged(known, current Content) string {
	switch {
	case current.Absent():
		return "the file was deleted meanwhile"
	case known.Absent():
		return "another file was made there meanwhile"
	}
	return "the file was changed meanwhile"
}

// A lineMerge adds hunks, in order, to the edits that a file's owner made.
type lineMerge struct {
	known, proposed []string
	theirs, ours    []edit
	// next is the first of theirs that a later hunk can still touch.
	next int
	// grown is how many lines the owner's edits before next have added.
	grown int
}

func newLineMerge(known, current, proposed string) *lineMerge {
	m := &lineMerge{known: splitLines(known), proposed: splitLines(proposed)}
	if current != known {
		lines := splitLines(current)
		for _, h := range diff(m.known, lines) {
			m.theirs = append(m.theirs, editOf(h, lines, 0))
		}
	}
	return m
}

// add takes a hunk, or says why not. With overwrite, the owner's edits that clash with it give way.
func (m *lineMerge) add(h approval.Hunk, shift int, overwrite bool) (clash string) {
	e := editOf(h, m.proposed, shift)
	for ; m.next < len(m.theirs) && m.theirs[m.next].end < e.start; m.next++ {
		m.grown += m.theirs[m.next].growth()
	}
	var within []edit
	// The lines from first up to last, in the file as it is now, are those that clash.
	first, last, grown, straddles := -1, 0, m.grown, false
	for _, t := range m.theirs[m.next:] {
		if t.start > e.end {
			break
		}
		inside := t.start >= e.start && t.end <= e.end
		if inside {
			within = append(within, edit{t.start - e.start, t.end - e.start, t.lines})
		}
		if t.clashes(e) {
			if last, straddles = t.start+grown+len(t.lines), straddles || !inside; first < 0 {
				first = t.start + grown
			}
		}
		grown += t.growth()
	}
	switch {
	case !straddles && len(within) > 0 && splice(m.known[e.start:e.end], within) == strings.Join(e.lines, ""):
		return "" // the owner has made this very change
	case first >= 0 && !overwrite && last-first > 1:
		return fmt.Sprintf("lines %d to %d were changed meanwhile", first+1, last)
	case first >= 0 && !overwrite:
		return fmt.Sprintf("line %d was changed meanwhile", first+1)
	case first >= 0:
		m.theirs = slices.DeleteFunc(m.theirs, e.clashes)
	}
	m.ours = append(m.ours, e)
	return ""
}

func (e edit) growth() int { return len(e.lines) - (e.end - e.start) }

// clashes reports whether two edits touch the same lines, insert at the same
// place, or would leave one's unfinished last line running into the other.
func (e edit) clashes(o edit) bool {
	return e.start < o.end && o.start < e.end || e.start == o.start && e.end == o.end ||
		e.end == o.start && e.unfinished() || o.end == e.start && o.unfinished()
}

func (e edit) unfinished() bool {
	return len(e.lines) > 0 && !strings.HasSuffix(e.lines[len(e.lines)-1], "\n")
}

func (m *lineMerge) result() string {
	edits := slices.Concat(m.theirs, m.ours)
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	return splice(m.known, edits)
}
