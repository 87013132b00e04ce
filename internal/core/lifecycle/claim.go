package lifecycle

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

const defaultLeaseSecs = 900

// Claim takes the approval for one attempt to run the call, or renews the
// lease of the attempt that has it. An allowed call can be claimed too, so that
// only one of several attempts under an idempotency key runs it.
func (r Request) Claim(claim approval.Claim, w World) (Change, error) {
	c := r.Advance(w)
	switch {
	case c.Target != w.Door:
		return c, c.runByGate()
	case claim.ClaimToken == "":
		return c, approval.ErrInvalid.Errorf("claim_token is required")
	case claim.LeaseSecs < 0 || claim.LeaseSecs > maxSeconds:
		return c, approval.ErrInvalid.Errorf("lease_secs must be between 1 and %d", maxSeconds)
	}
	leaseEnd := w.Now.Add(time.Duration(cmp.Or(claim.LeaseSecs, defaultLeaseSecs)) * time.Second)
	mine := c.State == approval.Executing && c.claimedWith(claim.ClaimToken)
	switch {
	case claim.Release && c.WasHeld():
		return c, approval.ErrInvalid.Errorf("an approval is claimed once, and cannot be released")
	case claim.Release && mine:
		c.State, c.ClaimDigest, c.ExpiresAt = approval.Allowed, "", time.Time{}
		c.emit(approval.EventReleased)
		return c, nil
	case claim.Release:
		return c, nil // a retry, or a claim that has lapsed
	case mine:
		c.ExpiresAt = leaseEnd
		c.emit(approval.EventRenewed)
		return c, nil
	}
	if c.State == approval.Approved && c.Epoch != w.Epoch {
		c.recheck()
	}
	if c.State == approval.Approved && claim.Now != nil {
		c.checkFacts(*claim.Now)
	}
	switch {
	case c.ClaimDigest != "":
		return c, approval.ErrAlreadyClaimed.Errorf("request %s was already claimed, and is %s", c.ShortID(), c.State)
	case c.State.Open() && w.PausedBy != "":
		return c, approval.ErrPaused.Errorf("%s has paused this work; try again once it is resumed", w.PausedBy)
	case c.State == approval.TimedOut && len(c.Approvals) >= c.Quorum:
		return c, approval.ErrExpired.Errorf("the approval of request %s was not claimed in time", c.ShortID())
	case c.State == approval.Allowed && claim.Call == nil:
		return c, approval.ErrNotApproved.Errorf("request %s was allowed, and needs no claim; to claim it all the same, send its call", c.ShortID())
	case c.State == approval.Allowed && c.Result == nil: // the caller has just applied Repeat
	case c.State != approval.Approved:
		return c, approval.ErrNotApproved.Errorf("request %s is %s", c.ShortID(), c.State)
	}
	c.State, c.ClaimDigest, c.ExpiresAt = approval.Executing, wire.Digest(claim.ClaimToken), leaseEnd
	c.emit(approval.EventClaimed)
	return c, nil
}

// runByGate refuses an agent that would claim a target's call, or say how it went.
func (r *Request) runByGate() error {
	return approval.ErrForbidden.Errorf("request %s is run by the gate; send the same call to the target %s again", r.ShortID(), r.Target)
}

func (r *Request) claimedWith(token string) bool { return r.ClaimDigest == wire.Digest(token) }

// recheck takes an approval back if the policy now asks for more than it has.
func (c *Change) recheck() {
	call := c.Proposed()
	j := c.world.Judge(&call)
	approvedRightly := len(c.Approvals) > 0 || j.Terms.OnTimeout == policy.TimeoutApprove || c.DecidedByModel != "" && c.noStricter(j)
	switch {
	case j.Verdict == approval.Deny:
		c.setJudgement(j)
		c.settle(approval.Denied, approval.EventDenied, "", j.Why.Text, "rule", j.Rule).Actor = System
		return
	case j.Verdict == approval.Allow, j.PaidFor(c.Budgets, c.world.Now), j.Terms.ApproversKey() == c.ApproversKey && approvedRightly:
		return
	}
	again := *c
	if again.holdAgain(j); !again.hasQuorum() {
		*c = again
		c.Notes = plus(c.Notes, phrase.New("note.returned"))
		c.emitReturned()
	}
}

// holdAgain puts the request to the people whom j asks for. Their earlier votes stand.
func (c *Change) holdAgain(j policy.Judgement) {
	c.setJudgement(j)
	c.Deputies, c.OnlyPaused = nil, false
	c.makePending(j.Terms.NoLooserThan(c.Terms))
	named := c.allNamed()
	c.Approvals = without(c.Approvals, func(v approval.Vote) bool { return !slices.Contains(named, v.By) })
}

func (c *Change) emitReturned() {
	c.emit(approval.EventReturned, "quorum", strconv.Itoa(c.Quorum), "assignees", strings.Join(c.Assignees, ",")).Actor = System
}

// Resume approves a request that only a pause was holding, given the judgement
// that the same call would get now. If that asks, as when a budget has run out, the request says why.
func (r Request) Resume(j policy.Judgement, w World) Change {
	c := r.Advance(w)
	switch {
	case c.State != approval.Pending || !c.OnlyPaused || w.PausedBy != "":
	case j.Verdict == approval.Ask:
		c.holdAgain(j)
		c.emitReturned()
	case j.Verdict == approval.Allow:
		c.setJudgement(j)
		c.spend(j)
		c.settle(approval.Approved, approval.EventDecided, "", "The pause has ended, and the call needs no person.", "resumed", "true")
	}
	return c
}

// Report records how the call went. A late report from the claim's holder
// still resolves an unknown outcome.
func (r Request) Report(report approval.Report, w World) (Change, error) {
	c := r.Advance(w)
	// Whoever was told "allowed" has no token, even if the call has been held since.
	allowed := c.State == approval.Allowed || c.WasAllowed && c.ClaimDigest == "" && report.ClaimToken == ""
	switch {
	case c.Target != w.Door:
		return c, c.runByGate()
	case report.OK == nil:
		return c, approval.ErrInvalid.Errorf("ok is required")
	case !allowed && report.ClaimToken == "":
		return c, approval.ErrInvalid.Errorf("claim_token is required")
	case !allowed && c.ClaimDigest == "":
		return c, approval.ErrNotApproved.Errorf("request %s is %s, and has not been claimed", c.ShortID(), c.State)
	case !allowed && !c.claimedWith(report.ClaimToken):
		return c, approval.ErrAlreadyClaimed.Errorf("request %s was claimed with another token", c.ShortID())
	case c.Result != nil && c.Result.OK != *report.OK:
		return c, approval.ErrAlreadyDecided.Errorf("request %s already has the opposite result", c.ShortID())
	case c.Result != nil:
		return c, nil
	}
	c.Result = c.result(report)
	state, event := approval.Failed, approval.EventFailed
	if *report.OK {
		state, event = approval.Completed, approval.EventCompleted
	}
	if c.State == approval.Unknown {
		c.Reason = "The result came after the claim's lease had ended."
	}
	switch {
	case !c.WasHeld() && c.State != approval.Denied:
		c.State = approval.Allowed // claimed or not, the record says that it needed no person
	case !allowed || c.State.Open():
		c.State = state
	}
	c.ExpiresAt = time.Time{}
	c.emit(event)
	return c, nil
}

// ReportUndo records how the agent's attempt to roll back went.
func (r Request) ReportUndo(report approval.Report, w World) (Change, error) {
	c := r.Advance(w)
	switch {
	case report.OK == nil:
		return c, approval.ErrInvalid.Errorf("ok is required")
	case c.State.Open() || c.State == approval.Executing:
		return c, approval.ErrConflict.Errorf("request %s is still %s; there is nothing to undo yet", c.ShortID(), c.State)
	case c.Undo != nil && (c.Undo.OK || !*report.OK):
		return c, nil
	}
	c.Undo = c.result(report)
	c.emit(approval.EventUndone, "ok", strconv.FormatBool(*report.OK))
	return c, nil
}

// result returns a report as the request keeps it. Nobody but the agent may see
// a secret output, and only under an idempotency key does the agent need it again.
func (c *Change) result(report approval.Report) *approval.Result {
	r := &approval.Result{OK: *report.OK, Output: report.Output, Withheld: report.Withheld, At: c.world.Now}
	if c.IdempotencyKey == "" && redact.SecretOutput(&c.Request.Request) {
		return withoutOutput(r)
	}
	return r
}

// A Fate is the outcome of a request as far as it matters to later calls like it, for trust and for warnings.
type Fate string

// The fates. Most requests have none.
const (
	FateSucceeded Fate = "succeeded" // someone other than a deputy approved it, and it worked
	FateFailed    Fate = "failed"
	FateUnknown   Fate = "unknown"
	FateRejected  Fate = "rejected"
)

// Fate returns the request's fate, if it has one.
func (r *Request) Fate() Fate {
	switch {
	case r.State == approval.Unknown:
		return FateUnknown
	case r.State == approval.Rejected:
		return FateRejected
	case r.Result != nil && !r.Result.OK:
		return FateFailed
	case r.State == approval.Completed && slices.ContainsFunc(r.voters(), func(name string) bool { return !r.hasDeputy(name) }):
		return FateSucceeded
	default:
		return ""
	}
}
