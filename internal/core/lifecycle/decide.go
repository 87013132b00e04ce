package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

// Decide applies a person's decision. One that comes too late, or from the
// wrong person, is refused and leaves an event that says so.
func (r Request) Decide(by string, d approval.Decision, w World) (Change, error) {
	c := r.Advance(w)
	if !edits(d) {
		d.Parameters = nil
	}
	if err := CheckDecision(d); err != nil {
		return c, err
	}
	if c.isRetry(by, d) {
		return c, nil
	}
	// A refusal must leave no half-made edit behind, so work on a copy.
	tried := c
	problem := tried.decide(by, d)
	if problem == nil {
		return tried, nil
	}
	if problem.Code != approval.ErrInvalid {
		c.emit(approval.EventRefused, "decision", string(d.Decision), "code", string(problem.Code))
	}
	return c, problem
}

// DecideInBatch is [Request.Decide] for a person who has not opened the request.
func (r Request) DecideInBatch(by string, d approval.Decision, w World) (Change, error) {
	if r.RiskLevel == approval.Critical || r.Revision > 1 {
		return r.Advance(w), approval.ErrForbidden.Errorf("request %s is critical, or was edited or restored; decide it on its own", r.ShortID())
	}
	return r.Decide(by, d, w)
}

// CheckDecision refuses a decision that makes no sense for any request.
func CheckDecision(d approval.Decision) error {
	switch {
	case !slices.Contains(d.Decision.Names(), string(d.Decision)):
		return approval.ErrInvalid.Errorf("decision is required: approved, rejected, skip or modified")
	case d.Decision == approval.Modify && !edits(d):
		return approval.ErrInvalid.Errorf("the decision modified needs parameters")
	case edits(d) && (d.Decision == approval.Reject || d.Decision == approval.Skip):
		return approval.ErrInvalid.Errorf("parameters go with approved or modified, not with %s", d.Decision)
	case d.Decision != approval.Approve && d.Scope != "" && d.Scope != approval.Once:
		return approval.ErrInvalid.Errorf("only an approval can have the scope %s", d.Scope)
	case d.Revision < 0:
		return approval.ErrInvalid.Errorf("revision counts from 1")
	case edits(d):
		return cmp.Or(checkParameters(d.Parameters), checkReason(d.Reason))
	}
	return checkReason(d.Reason)
}

// edits reports whether d has parameters. Null means none, as for any other key.
func edits(d approval.Decision) bool { return d.Parameters != nil && string(d.Parameters) != "null" }

// isRetry reports whether d is a retry of a decision that already took effect.
func (c *Change) isRetry(by string, d approval.Decision) bool {
	if d.Parameters != nil && c.LastEdit == editKey(by, d) {
		return true
	}
	if d.Revision != 0 && d.Revision != c.Revision {
		return false
	}
	switch d.Decision {
	case approval.Approve:
		return c.voted(by) && (d.Parameters == nil || c.sameParameters(d.Parameters))
	case approval.Reject:
		return c.State == approval.Rejected && c.DecidedBy == by
	case approval.Skip:
		return c.State == approval.Skipped && c.DecidedBy == by
	default:
		return false
	}
}

func (c *Change) decide(by string, d approval.Decision) *approval.Problem {
	if problem := c.mayDecide(by); problem != nil && !c.overrulesModel(by, d) {
		return problem
	}
	unnamed := d.Revision == 0 && (len(c.Edits) == 0 || d.Decision != approval.Approve)
	if d.Revision != c.Revision && !unnamed {
		return c.staleRevision()
	}
	switch d.Decision {
	case approval.Reject:
		c.settle(approval.Rejected, approval.EventDecided, by, d.Reason)
		return nil
	case approval.Skip:
		c.settle(approval.Skipped, approval.EventDecided, by, d.Reason)
		return nil
	}
	before := c.RiskLevel
	if d.Parameters != nil {
		if problem := c.edit(by, d); problem != nil {
			return problem
		}
	}
	// An edit casts no vote if it raised the risk, which the editor has not seen yet, or if the edited
	// call now needs other approvers.
	if d.Decision == approval.Modify || c.RiskLevel > before || !slices.Contains(c.Assignees, by) {
		return nil
	}
	return c.vote(by, d)
}

// mayDecide refuses unless the request is waiting for this person.
func (c *Change) mayDecide(name string) *approval.Problem {
	switch {
	case c.State != approval.Pending:
		return c.alreadySettled()
	case slices.Contains(c.Assignees, name):
		return nil
	case c.excluded(name):
		return approval.ErrForbidden.Errorf("%s owns the agent and may not decide its requests", name)
	case slices.Contains(c.Asked, name) && c.EscalationLevel > 0:
		return approval.ErrExpired.Errorf("your time to decide request %s is over; it has escalated to %s", c.ShortID(), list(c.Assignees))
	default:
		return approval.ErrForbidden.Errorf("request %s is assigned to %s, not to %s", c.ShortID(), list(c.Assignees), name)
	}
}

// alreadySettled explains what became of the request to someone whose decision came too late.
func (c *Change) alreadySettled() *approval.Problem {
	id, outcome := c.ShortID(), c.State.Outcome()
	switch {
	case c.State == approval.TimedOut:
		return approval.ErrExpired.Errorf("request %s has expired. %s To put it back: fermata reopen %s", id, c.Reason, id)
	case !c.WasHeld() || c.State == approval.Denied:
		return approval.ErrAlreadyDecided.Errorf("request %s was %s by the policy", id, c.State)
	case outcome == approval.Outcome(approval.Approved) && len(c.Approvals) > 0:
		return approval.ErrAlreadyDecided.Errorf("request %s was already approved by %s", id, list(c.voters()))
	case c.DecidedByModel != "":
		return c.settledByModel()
	case c.DecidedBy != "":
		return approval.ErrAlreadyDecided.Errorf("request %s was already %s by %s", id, outcome, c.DecidedBy)
	case c.State != approval.Cancelled && !c.OnlyPaused:
		return approval.ErrExpired.Errorf("the time to decide request %s is over, and the policy then approved it", id)
	default:
		return approval.ErrAlreadyDecided.Errorf("request %s was already %s", id, outcome)
	}
}

func (c *Change) staleRevision() *approval.Problem {
	var edited string
	if n := len(c.Edits); n > 0 {
		edited = fmt.Sprintf(" (%s edited it)", c.Edits[n-1].By)
	}
	return approval.ErrStaleRevision.Errorf("request %s is at revision %d%s; look at it again and name that revision", c.ShortID(), c.Revision, edited)
}

func (c *Change) vote(by string, d approval.Decision) *approval.Problem {
	scopes := c.scopes(c.world.Roster, by)
	scope := cmp.Or(d.Scope, scopes[0])
	switch {
	case slices.Contains(scopes, scope):
	case c.OnlyDeputy(by, c.world.Roster):
		return approval.ErrInvalid.Errorf("request %s was handed to %s, who can approve it once but not for later calls", c.ShortID(), by)
	case len(scopes) > 1:
		return approval.ErrInvalid.Errorf("the scope session needs a request with an execution_id")
	default:
		return approval.ErrInvalid.Errorf("this call can only be approved once: no grant covers one that is critical, needs several people, is past a budget, was refused before or is held by a pause")
	}
	c.Approvals = plus(c.Approvals, approval.Vote{By: by, At: c.world.Now, Reason: d.Reason})
	if !c.hasQuorum() {
		e := c.emit(approval.EventVoted, "votes", strconv.Itoa(len(c.Approvals)), "quorum", strconv.Itoa(c.Quorum))
		e.Decision = c.decision(approval.Outcome(approval.Approved), d.Reason)
		return nil
	}
	if scope != approval.Once {
		c.Grant = scope
	}
	c.settle(approval.Approved, approval.EventDecided, by, d.Reason, "scope", string(scope))
	return nil
}

// scopes lists what an approval by any of these people may choose from, the default first.
func (r *Request) scopes(roster policy.Roster, people ...string) []approval.Scope {
	scopes := []approval.Scope{approval.Once}
	ownRight := func(name string) bool { return !r.OnlyDeputy(name, roster) }
	if !r.Grantable || r.Quorum > 1 || len(people) > 0 && !slices.ContainsFunc(people, ownRight) {
		return scopes
	}
	if r.ExecutionID != "" {
		scopes = append(scopes, approval.Session)
	}
	if r.RiskLevel == approval.Low {
		return slices.Insert(scopes, 0, approval.Remember)
	}
	return append(scopes, approval.Remember)
}

// Cancel withdraws a request that has not been claimed. Its agent may, and so
// may that agent's owner, an assignee and an admin.
func (r Request) Cancel(who approval.Principal, w World) (Change, error) {
	c := r.Advance(w)
	switch {
	case c.State == approval.Cancelled:
		return c, nil
	case c.ClaimDigest != "":
		return c, approval.ErrAlreadyClaimed.Errorf("request %s was already claimed, and is %s", c.ShortID(), c.State)
	case !c.State.Open():
		return c, c.alreadySettled()
	case who.Name != c.Agent && !MayIntervene(who, w.Owner, c.assignees(w.Roster)):
		c.emit(approval.EventRefused, "decision", "cancel", "code", string(approval.ErrForbidden))
		return c, approval.ErrForbidden.Errorf("request %s is assigned to %s, not to %s; otherwise only its agent, that agent's owner or an admin may cancel it",
			c.ShortID(), list(c.assignees(w.Roster)), who.Name)
	}
	var by string
	if who.Person() {
		by = who.Name
	}
	c.settle(approval.Cancelled, approval.EventCancelled, by, "Cancelled by "+cmp.Or(by, "the agent")+".")
	return c, nil
}

// MayIntervene reports whether a person may withdraw or release an agent's work:
// an admin, the agent's owner, or one of the people whom the matter is with.
func MayIntervene(who approval.Principal, owner string, with []string) bool {
	return who.Role == approval.RoleAdmin || who.Name == owner || slices.Contains(with, who.Name)
}
