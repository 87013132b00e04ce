package lifecycle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/view"
)

// Once a model has denied an agent maxDenials times within DenialWindow, people
// decide. Otherwise the agent could reword a call until it passed.
const (
	maxDenials   = 3
	DenialWindow = time.Hour
)

// modelNote starts the key of each note that gives a model's opinion.
const modelNote = "note.model_"

// A ModelAnswer is what the gate's own reviewer made of a request.
type ModelAnswer struct {
	Record approval.AutoReview
	// Digest is that of the call that it was shown.
	Digest string
	// Ceiling is the highest risk that it may settle, or 0 if it only advises.
	Ceiling approval.Risk
	// Denials counts this agent's calls within [DenialWindow] that it has denied,
	// and that nobody has approved since.
	Denials int
	// Fates has the fate of the last like call that ran, and of the last one that ran or was rejected.
	Fates []Fate
}

// AskModel records that a model is being asked. It reports false if one has
// been, or if there is nothing to ask.
func (r Request) AskModel(model string, w World) (Change, bool) {
	c := r.Advance(w)
	if c.State != approval.Pending || c.ModelAsked || c.OnlyPaused || c.ReopenedFrom != "" {
		return c, false
	}
	c.ModelAsked = true
	c.emit(approval.EventModelAsked, "model", model).Actor = System
	return c, true
}

// ApplyModelAnswer puts a model's opinion on the request, and lets it settle the
// request if it may. It is no vote, so it earns no trust and makes no grant.
func (r Request) ApplyModelAnswer(a ModelAnswer, w World) Change {
	c := r.Advance(w)
	model, verdict := a.Record.Model, a.Record.Verdict
	actor := approval.Actor{Name: "model:" + model, Method: approval.MethodModel}
	detail := []string{"verdict", string(verdict), "auto_review", a.Record.ID}
	current := c.State == approval.Pending && c.Digest == a.Digest
	reason := redact.Line(cmp.Or(a.Record.Reason, "-"), 300)
	decisive := verdict == approval.OpinionAllow || verdict == approval.OpinionDeny
	settles := current && decisive && c.modelMayDecide(a)
	// A denial counts even if it was only advice. The agent can read advice, so it could otherwise try out
	// wordings without limit, by asking for a person or by cancelling each time.
	c.ModelDenied = verdict == approval.OpinionDeny && c.RiskLevel <= a.Ceiling
	switch {
	case !current: // too late, or about another revision: only the log keeps it
	case !decisive:
		c.Notes = plus(c.Notes, phrase.New(modelNote+string(verdict), model))
	case settles && a.Denials < maxDenials:
		state, key := approval.Rejected, "model.rejected"
		if verdict == approval.OpinionAllow {
			state, key = approval.Approved, "model.approved"
		}
		c.settle(state, approval.EventDecided, "", phrase.New(key, model, reason).Text, detail...).Actor = actor
		c.DecidedByModel = model
		return c
	default:
		c.Notes = plus(c.Notes, phrase.New(modelNote+string(verdict), model, reason))
		if settles {
			c.Notes = plus(c.Notes, phrase.New(modelNote+"breaker"))
		}
	}
	c.emit(approval.EventModelAnswered, detail...).Actor = actor
	return c
}

// modelMayDecide reports whether a model may settle the request in place of a person.
func (c *Change) modelMayDecide(a ModelAnswer) bool {
	call := c.Proposed()
	switch {
	case !c.Grantable || c.Quorum != 1 || c.RiskLevel > min(a.Ceiling, approval.High):
	case c.AlwaysAsk || c.Action.ToolName == approval.ToolAsk:
	case c.OnlyPaused || c.world.PausedBy != "":
	case c.Revision > 1 || len(c.Approvals) > 0 || len(c.Deputies) > 0: // a person has taken it up
	case len(c.Notes) > 0: // warnings, such as that it may already have run, are for a person
	case slices.ContainsFunc(c.Findings, view.IsAlarm):
	case slices.Contains(a.Fates, FateUnknown) || slices.Contains(a.Fates, FateRejected):
	default:
		return c.noStricter(c.world.Judge(&call))
	}
	return false
}

// noStricter reports whether the policy still asks no more of the call than it
// did when the call was held.
func (r *Request) noStricter(j policy.Judgement) bool {
	return j.Verdict != approval.Deny && j.Grantable() && j.Risk <= r.RiskLevel && j.Rule == r.Rule && j.Terms.ApproversKey() == r.ApproversKey
}

// overrulesModel reports whether d takes back a model's unclaimed approval.
func (c *Change) overrulesModel(by string, d approval.Decision) bool {
	return c.State == approval.Approved && c.DecidedByModel != "" &&
		(d.Decision == approval.Reject || d.Decision == approval.Skip) && slices.Contains(c.assignees(c.world.Roster), by)
}

// settledByModel says what a model decided, and how a person can overrule it.
func (c *Change) settledByModel() *approval.Problem {
	id, remedy := c.ShortID(), ""
	switch c.State {
	case approval.Rejected:
		remedy = "; to put it to people: fermata reopen " + id
	case approval.Approved:
		remedy = "; an assignee can still reject it"
	}
	return approval.ErrAlreadyDecided.Errorf("request %s was already %s by the model %s%s", id, c.State.Outcome(), c.DecidedByModel, remedy)
}

// forgetOpinion drops what a model said of parameters that have been replaced.
func (c *Change) forgetOpinion() {
	c.Notes = without(c.Notes, func(m approval.Message) bool { return strings.HasPrefix(m.Key, modelNote) })
}
