package lifecycle

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// Findings are what the gate looked up about a call.
type Findings struct {
	// Sentences are for people, the worst first.
	Sentences []approval.Message
	// Dependents has a short key for each thing that people should have seen
	// before the call runs, such as a view on the table, or that a look-up failed.
	Dependents []string
}

// NeedsFindings reports whether the change shows people a call for the first time.
func (c *Change) NeedsFindings() bool {
	return !c.OnlyPaused && slices.ContainsFunc(c.Events, func(e approval.Event) bool {
		return e.Type == approval.EventRequested || e.Type == approval.EventEdited
	})
}

// SetFindings adds the findings that the change needs. If one decision both edited
// and approved the call, nobody saw them, so the claim still compares with the earlier ones.
func (c *Change) SetFindings(f Findings) {
	if c.Findings = f.Sentences; c.State == approval.Pending {
		c.Dependents = f.Dependents
	}
}

// NeedsFreshFindings reports whether a claim would take the approval now, so that the findings are due to be checked.
func (r *Request) NeedsFreshFindings(w World) bool {
	return len(r.Findings) > 0 && r.State == approval.Approved && !r.Overdue(w.Now) && w.PausedBy == "" && r.Target == w.Door
}

// CheckFindings puts an approved request back to people if f has a dependent that they were not told of.
func (r Request) CheckFindings(f Findings, w World) Change {
	c := Change{Request: r, world: w}
	known := make(map[string]bool, len(r.Dependents))
	for _, key := range r.Dependents {
		known[key] = true
	}
	added := without(f.Dependents, func(key string) bool { return known[key] })
	if len(added) == 0 {
		return c
	}
	// The earlier keys stay, so that a dependent which comes and goes asks only once.
	c.Findings, c.Dependents = f.Sentences, plus(c.Dependents, added...)
	c.askAgain(phrase.New("note.findings_changed"), "the findings changed")
	return c
}

// askAgain puts an open request back to people, with a warning. It starts a new revision, so that an answer
// given to the old one (on a chat card, or on an approval form that the gate reads again) does not count.
func (c *Change) askAgain(warning approval.Message, reason string) {
	c.Revision++
	c.Approvals, c.Deputies, c.LastEdit, c.OnlyPaused = nil, nil, "", false
	// Only a person may approve it now. Asking for escalation rules out approval on timeout.
	if c.Declared.FallbackOnTimeout != approval.AutoDeny {
		c.Declared.FallbackOnTimeout = approval.Escalate
	}
	c.forgetOpinion()
	c.Notes = append([]approval.Message{warning}, without(c.Notes, func(m approval.Message) bool { return m.Key == warning.Key })...)
	c.makePending(c.Terms)
	c.emit(approval.EventReturned, "reason", reason,
		"quorum", strconv.Itoa(c.Quorum), "assignees", strings.Join(c.Assignees, ",")).Actor = System
}
