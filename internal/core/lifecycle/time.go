package lifecycle

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

// Due returns when time alone next changes the request, or zero if never.
func (r *Request) Due() time.Time {
	switch r.State {
	case approval.Pending:
		return r.Deadline
	case approval.Approved, approval.Executing:
		return r.ExpiresAt
	default:
		return time.Time{}
	}
}

// Overdue reports whether [Request.Advance] has something to do.
func (r *Request) Overdue(now time.Time) bool {
	due := r.Due()
	return !due.IsZero() && !now.Before(due)
}

// Advance applies the time that has passed. After an escalation the next deadline counts from now and not
// from the old deadline, so that an outage does not use up the next approver's time.
func (r Request) Advance(w World) Change {
	c := Change{Request: r, world: w}
	if c.State == approval.Pending {
		c.assign()
	}
	if !c.Overdue(w.Now) {
		return c
	}
	limit := c.Declared.Deadline
	switch {
	case c.State == approval.Executing:
		c.State, c.Reason = approval.Unknown, "The agent claimed this call and reported no result. It may or may not have run."
		if !c.WasHeld() {
			// Nobody was asked, so the owner is told. If a secret was masked in the
			// stored call, that call is not whole, and must not be reopened and run.
			c.Asked = w.Roster.Members(w.Owner)
			c.Abridged = c.Abridged || Digest(&c.Call, c.Environment, c.Evidence) != c.Digest
		}
		c.emit(approval.EventUnknown, "asked", strings.Join(c.Asked, ","))
	case c.State == approval.Approved:
		c.timeOut("It was approved, but not claimed in time.")
	case !limit.IsZero() && !w.Now.Before(limit):
		c.timeOut("Nobody decided before the agent's own deadline.")
	case c.Terms.OnTimeout == policy.TimeoutApprove:
		c.settle(approval.Approved, approval.EventDecided, "", "Nobody objected in time, and the policy then approves.",
			"on_timeout", "approve", "asked", strings.Join(c.Asked, ","))
	case !c.escalate():
		c.timeOut("Nobody decided in time.")
	}
	for i := range c.Events {
		c.Events[i].Actor = System
	}
	return c
}

func (c *Change) timeOut(reason string) {
	c.settle(approval.TimedOut, approval.EventTimedOut, "", reason, "asked", strings.Join(c.Asked, ","))
}

// escalate moves to the next step that has somebody who could still vote.
func (c *Change) escalate() bool {
	roster := c.world.Roster
	for level := c.EscalationLevel + 1; level <= len(c.EscalationChain); level++ {
		next := c.people(roster, level, c.step(level))
		if !slices.ContainsFunc(next, func(name string) bool { return !c.voted(name) }) {
			continue
		}
		from := strings.Join(c.Assignees, ",")
		c.EscalationLevel = level
		c.openWindow()
		c.emit(approval.EventEscalated, "from", from, "assignees", strings.Join(c.Assignees, ","), "level", strconv.Itoa(level))
		return true
	}
	return false
}
