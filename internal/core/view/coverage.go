package view

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
)

// irreversible returns the label of the caution on an effect that has no way back
// of its own. It must agree with what [builder.coverage] says.
func (b builder) irreversible(e approval.Effect) string {
	c := b.r.Coverage
	switch {
	case c == nil || !c.Files || !risk.OnFiles(e):
		return "view.irreversible"
	case e.Opaque || slices.ContainsFunc(c.NotCovered, leavesOutFiles):
		return "view.undo_some"
	}
	return "view.undo_only"
}

// leavesOutFiles reports whether a snapshot will lack files that may be someone's work.
func leavesOutFiles(m approval.Message) bool {
	return strings.HasPrefix(m.Key, "undo.gap_") && m.Key != "undo.gap_generated" || m.Key == "undo.beyond_folder" || m.Key == "undo.no_project"
}

// coverage says whether "fermata undo" could take the call back, and what it could not.
func (b builder) coverage() []Line {
	c := b.r.Coverage
	if c == nil {
		return nil
	}
	verdict := "view.undo_all"
	switch {
	case !c.Files:
		verdict = "view.undo_none"
	case len(c.NotCovered) > 0:
		verdict = "view.undo_partly"
	}
	return append([]Line{b.line(Card, "view.can_undo", b.locale.Label(verdict))}, b.messages(Card, "view.not_covered", c.NotCovered...)...)
}
