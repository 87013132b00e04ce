package lifecycle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

// rememberNo is how long a rejection also answers the same call.
const rememberNo = 5 * time.Minute

// A Proposal is a checked and judged call.
type Proposal struct {
	ID        string
	Agent     approval.Principal
	Call      approval.Call
	Judgement policy.Judgement
	// Earlier is the newest request for the same call in this execution, if any.
	Earlier *Request
	// Unknown is the id of a like call's last run, if that reported no result.
	Unknown string

	// These are filled in by [Proposal.Prepared].
	Digest, summary string
	secretFree      *Contents
}

// Prepared returns p digested, summarised and searched for secrets. That is slow for a large call, so the gate
// does it before it takes the lock.
func (p Proposal) Prepared() Proposal {
	if p.Digest == "" {
		p.Digest, p.summary = Digest(&p.Call, p.Judgement.Environment, p.Judgement.Evidence), summarise(&p.Call)
		p.secretFree = secretFree(p.Call, p.Judgement.Effects)
	}
	return p
}

// Answers reports whether a new proposal of the same call in the same execution should get r. It should if
// r was rejected moments ago, or if r is still open and the proposal has no key of its own.
func (r *Request) Answers(call *approval.Call, now time.Time) bool {
	if r.State == approval.Rejected {
		return now.Sub(r.DecidedAt) < rememberNo
	}
	return r.State.Open() && call.IdempotencyKey == ""
}

// WasHeld reports whether the request ever waited for a person.
func (r *Request) WasHeld() bool { return r.Terms.Quorum > 0 }

// Propose starts a request.
func Propose(p Proposal, w World) (Change, error) {
	c := newRequest(p, w)
	if limit := c.Declared.Deadline; !limit.IsZero() && !limit.After(w.Now) {
		return Change{}, approval.ErrInvalid.Errorf("the deadline %s has passed", limit.Format(time.RFC3339))
	}
	if e := p.Earlier; e != nil && len(e.Edits) > 0 {
		c.Notes = plus(c.Notes, phrase.New("note.overridden", e.Edits[len(e.Edits)-1].By, e.ShortID()))
	}
	j := p.Judgement
	if j.Verdict == approval.Allow && w.PausedBy != "" {
		j.Verdict, j.Terms = approval.Ask, j.Terms.WithoutTimeoutApproval()
		c.Why, c.OnlyPaused, c.Grantable = phrase.New("why.paused", w.PausedBy), true, false
	}
	if w.PausedBy == "" {
		c.spend(j)
	}
	c.setFirstState(j, p.Unknown)
	return c, nil
}

// RanOffline records a call that a client ran while it could not reach the gate.
func RanOffline(p Proposal, run approval.OfflineRun, w World) Change {
	c := newRequest(p, w)
	c.State, c.Why = approval.Allowed, phrase.New("why.offline")
	c.Reason = c.Why.Text
	under := "cached_policy"
	if run.FailOpen {
		under = "fail_open"
	}
	c.emit(approval.EventOffline, "under", under, "ran_at", run.Time.UTC().Format(time.RFC3339),
		"verdict", string(p.Judgement.Verdict))
	return c
}

// Reopen starts the successor of r, which itself stays as it is. The successor
// goes to a person even if the policy would now allow it: what once waited
// runs only by a claim.
func (r Request) Reopen(id string, agent approval.Principal, w World) (Change, error) {
	switch {
	case !r.reopenable():
		return Change{}, approval.ErrConflict.Errorf("request %s is %s; only a timed_out, rejected or unknown one can be reopened", r.ShortID(), r.State)
	case r.Abridged:
		return Change{}, approval.ErrConflict.Errorf("the parameters of request %s have been pruned or erased; the agent must propose the call again", r.ShortID())
	}
	call := r.Proposed()
	call.AlwaysAsk = true
	if !call.Deadline.After(w.Now) {
		call.Deadline = time.Time{}
	}
	j := w.Judge(&call)
	c := newRequest(Proposal{ID: id, Agent: agent, Call: call, Judgement: j}, w)
	c.ReopenedFrom, c.Origin, c.Revision, c.Edits = r.ID, r.Origin, r.Revision, r.Edits
	c.Named = r.PutTo() // so that whoever could reopen it sees what came of that
	if j.Why.Key == "why.requested" {
		c.Why = phrase.New("why.reopened", r.ShortID())
	}
	if i := slices.IndexFunc(r.Notes, isRestoreWarning); i >= 0 {
		c.Notes = plus(c.Notes, r.Notes[i])
	}
	var unknown string
	if r.State == approval.Unknown {
		unknown = r.ID
	}
	c.setFirstState(j, unknown)
	return c, nil
}

func newRequest(p Proposal, w World) Change {
	call := p.Call
	c := Change{world: w}
	c.ID, c.Agent, c.Owner, c.Revision, c.CreatedAt = p.ID, p.Agent.Name, p.Agent.Owner, 1, w.Now
	c.Declared = Declared{call.RiskLevel, call.Environment, call.Deadline.UTC(), call.FallbackOnTimeout, call.EscalationChain}
	if call.TimeoutSecs > 0 {
		c.Declared.Deadline = c.cappedDeadline(time.Duration(call.TimeoutSecs) * time.Second)
	}
	if call.DelegatedBy != "" && len(call.DelegationChain) == 0 {
		call.DelegationChain = []approval.AgentLabel{{AgentID: call.DelegatedBy}}
	}
	call.Deadline, call.TimeoutSecs, call.FallbackOnTimeout, call.EscalationChain = time.Time{}, 0, "", nil
	call.FallbackOnReject = cmp.Or(call.FallbackOnReject, approval.Notify)
	call.ModificationAllowed = cmp.Or(call.ModificationAllowed, new(true))
	c.Call = call
	c.setPrepared(p.Prepared())
	c.Origin, c.Erasable = c.Digest, true
	return c
}

// setJudgement copies a new judgement of the same parameters into the request, except for its terms.
func (c *Change) setJudgement(j policy.Judgement) {
	p := Proposal{Call: c.Call, Judgement: j}
	if j.Environment == c.Environment && j.Evidence == c.Evidence {
		p.Digest, p.summary, p.secretFree = c.Digest, c.Summary, c.secretFree
	}
	c.setPrepared(p.Prepared())
}

func (c *Change) setPrepared(p Proposal) {
	j := p.Judgement
	c.RiskLevel, c.Environment, c.Effects, c.Like = j.Risk, j.Environment, j.Effects, j.Like
	c.Why, c.Rule, c.ApproversKey, c.Grantable = j.Why, j.Rule, j.Terms.ApproversKey(), j.Grantable()
	c.PolicyVersion, c.Epoch = c.world.PolicyVersion, c.world.Epoch
	c.Digest, c.Summary, c.Evidence, c.secretFree = p.Digest, p.summary, j.Evidence, p.secretFree
	c.Budgets, c.Trials = j.Budgets, j.Trials
}

// spend takes the call from its budgets, and notes that, so that a retry is not counted again.
func (c *Change) spend(j policy.Judgement) {
	c.Budgets, c.Spends = slices.Clone(j.Budgets), j.Spends
	for i, use := range c.Budgets {
		if slices.ContainsFunc(j.Spends, func(s policy.Spend) bool { return s.Rule == use.Rule }) {
			c.Budgets[i].CountedAt = c.world.Now
		}
	}
}

// trials words what the observed rules would have done, for an event.
func (r *Request) trials() string {
	var outcomes []string
	for _, t := range r.Trials {
		outcomes = append(outcomes, t.Rule+":"+string(t.Verdict))
	}
	return strings.Join(outcomes, ",")
}

// setFirstState gives a new request its first state.
func (c *Change) setFirstState(j policy.Judgement, unknown string) {
	c.Reason = c.Why.Text
	switch j.Verdict {
	case approval.Allow:
		c.State, c.LiftedBy, c.Observed = approval.Allowed, j.LiftedBy, j.Observed
		c.WhitelistHit = j.LiftedBy == approval.LiftGrant
		c.emit(approval.EventAllowed, "rule", c.Rule, "lifted_by", c.LiftedBy, "observed", string(c.Observed), "trials", c.trials())
	case approval.Ask:
		if unknown != "" {
			c.Notes = plus(c.Notes, phrase.New("note.may_have_run", unknown))
		}
		c.makePending(j.Terms)
		c.emit(approval.EventRequested, "rule", c.Rule, "assignees", strings.Join(c.Assignees, ","), "reopened_from", c.ReopenedFrom, "trials", c.trials())
	default:
		c.State = approval.Denied
		c.emit(approval.EventDenied, "rule", c.Rule, "reopened_from", c.ReopenedFrom)
	}
}

// makePending asks the first approvers of t. The call's own fallback applies only where it is stricter.
func (c *Change) makePending(t policy.Terms) {
	switch asked := c.Declared.FallbackOnTimeout; {
	case asked == approval.AutoDeny:
		t.OnTimeout = policy.TimeoutDeny
	case asked == approval.Escalate && t.OnTimeout == policy.TimeoutApprove:
		t.OnTimeout = policy.TimeoutEscalate
	}
	c.State, c.Terms, c.Quorum, c.Seats, c.EscalationLevel = approval.Pending, t, t.Quorum, t.Seats, 0
	c.DecidedBy, c.DecidedByModel, c.DecidedAt, c.ExpiresAt, c.Reason = "", "", time.Time{}, time.Time{}, c.Why.Text
	switch c.EscalationChain = nil; t.OnTimeout {
	case policy.TimeoutEscalate:
		c.FallbackOnTimeout, c.EscalationChain = approval.Escalate, c.chain()
	case policy.TimeoutApprove:
		c.FallbackOnTimeout = approval.AutoApprove
	default:
		c.FallbackOnTimeout = approval.AutoDeny
	}
	c.openWindow()
}

// chain returns the escalation steps. A call may ask for some of the policy's people to be tried first,
// but it can neither add an approver nor remove one.
func (c *Change) chain() []string {
	if len(c.Declared.EscalationChain) == 0 {
		return c.Terms.Escalation
	}
	var steps []string
	add := func(step string) {
		if !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	named := c.allNamed()
	for _, step := range c.Declared.EscalationChain {
		if slices.Contains(c.Terms.Escalation, step) {
			add(step)
		} else if m := c.world.Roster.Members(step); len(m) == 1 && slices.Contains(named, m[0]) {
			add(m[0])
		}
	}
	for _, step := range c.Terms.Escalation {
		add(step)
	}
	return steps
}
