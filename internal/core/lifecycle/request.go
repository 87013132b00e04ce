// Package lifecycle is the state machine of a request:
//
//	proposed ─► allowed | denied
//	         └► pending ─► rejected | skipped | cancelled | timed_out
//	              ▲ │ └──► approved ─► executing ─► completed | failed | unknown
//	              └─┘ edit, escalation, hand-over, one vote of several
//
// Each step takes a request, an input and the [World], and returns a [Change].
// It reads no clock, does no I/O and leaves its receiver as it was.
//
// Every step first applies the time that has passed, so a deadline holds
// whether or not a sweep has run. A step that refuses its input may therefore
// still return events, and the caller must store them before it passes the
// error on.
package lifecycle

import (
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

// A Request is the public record together with the fields that only the gate uses. The database holds its
// JSON form.
type Request struct {
	approval.Request `json:"request"`

	// Declared keeps what the agent asked for. The public record shows what applies in its place.
	Declared Declared `json:"declared,omitzero"`
	// Origin is the digest before any edit. A repeat of the original call finds the request by it.
	Origin string `json:"origin"`
	// Evidence is a digest of the effects that only the facts revealed.
	Evidence string `json:"evidence,omitempty"`
	// Summary is one masked line about the call, for events.
	Summary string `json:"summary"`

	Terms policy.Terms `json:"terms,omitzero"`
	// ApproversKey and Grantable come from the judgement of this revision, made in Epoch.
	ApproversKey string `json:"panel,omitempty"`
	Grantable    bool   `json:"grantable,omitzero"`
	Epoch        string `json:"epoch,omitempty"`
	// OnlyPaused is true if nothing but a pause holds the call.
	OnlyPaused bool `json:"only_paused,omitzero"`
	// WasAllowed is true if the call was allowed at first, and held or denied
	// when it was repeated. A client may be running it from that first answer.
	WasAllowed bool `json:"was_allowed,omitzero"`
	// ModelAsked is true once the gate's own reviewer has been asked, and
	// ModelDenied if it said no at a risk that it may settle.
	ModelAsked  bool `json:"model_asked,omitzero"`
	ModelDenied bool `json:"model_denied,omitzero"`

	// Owner is the agent's owner, whom the terms may exclude.
	Owner string `json:"owner,omitempty"`
	// OnCall remembers who was on call for each schedule when it was first asked, so that a change of
	// shift does not take the request away from them.
	OnCall   map[string][]string `json:"on_call,omitempty"`
	Deputies []Deputy            `json:"deputies,omitempty"`
	// Named are those who were asked because the terms name them, and not only as one of everyone.
	Named []string `json:"named,omitempty"`

	// Dependents are those of the [Findings] that people have been shown.
	Dependents []string `json:"dependents,omitempty"`

	// Erasable is true if the request's secrets are erased when their time
	// comes. It is false in a record from a version that kept them, which stays
	// as it is until it is pruned.
	Erasable bool `json:"erasable,omitzero"`

	// LastEdit identifies the decision that made this revision, so that a retry of it is recognised.
	LastEdit string `json:"last_edit,omitempty"`
	// ClaimDigest is the digest of the claim token.
	ClaimDigest string `json:"claim_digest,omitempty"`

	// secretFree are contents that were found to have no secret. This is not
	// stored, because a later version may know more kinds of secret.
	secretFree *Contents
}

// Declared is the part of a call that the policy may override.
type Declared struct {
	RiskLevel         approval.Risk            `json:"risk_level,omitzero"`
	Environment       approval.Environment     `json:"environment,omitzero"`
	Deadline          time.Time                `json:"deadline,omitzero"`
	FallbackOnTimeout approval.TimeoutFallback `json:"fallback_on_timeout,omitzero"`
	EscalationChain   []string                 `json:"escalation_chain,omitempty"`
}

// World is everything outside a request that a step depends on.
type World struct {
	Now    time.Time
	Roster policy.Roster
	// Judge judges a call of the request's agent by the current policy.
	Judge         func(*approval.Call) policy.Judgement
	PolicyVersion int64
	ClaimTTL      time.Duration
	// Epoch differs whenever Judge might answer differently.
	Epoch string
	// PausedBy names who has paused the request's execution, if anyone has.
	PausedBy string
	// Owner is the person who answers for the request's agent now, if anyone does.
	Owner string
	// Door names the target whose door gives the input. It is empty for any other input.
	Door string
}

// A Change is a request after a step, and the events that record the step.
// With no events, nothing has changed.
type Change struct {
	Request
	// Events that name no actor were caused by whoever gave the input.
	Events []approval.Event
	// Grant is the scope of the grant that the step creates, if it creates one.
	Grant approval.Scope
	// Spends is what the step takes from budgets.
	Spends []policy.Spend

	world World
}

// System is the actor of what the gate does by itself.
var System = approval.Actor{Name: "fermata", Method: "system"}

// emit records an event about the request as it now stands. Detail is pairs of
// key and value.
func (c *Change) emit(eventType string, detail ...string) *approval.Event {
	c.UpdatedAt = c.world.Now
	e := approval.Event{Type: eventType, Subject: c.Subject()}
	for pair := range slices.Chunk(detail, 2) {
		if pair[1] == "" {
			continue
		}
		if e.Detail == nil {
			e.Detail = map[string]string{}
		}
		e.Detail[pair[0]] = pair[1]
	}
	c.Events = append(c.Events, e)
	return &c.Events[len(c.Events)-1]
}

// Subject describes the request in an event.
func (r *Request) Subject() approval.Subject {
	return approval.Subject{
		RequestID: r.ID, ExecutionID: r.ExecutionID, Agent: r.Agent, Tool: r.Action.ToolName, Target: r.Target,
		Environment: r.Environment, RiskLevel: r.RiskLevel, Digest: r.Digest, Revision: r.Revision, State: r.State, Summary: r.Summary,
	}
}

// settle ends the wait for people. By is empty unless a person decided.
func (c *Change) settle(state approval.State, eventType, by, reason string, detail ...string) *approval.Event {
	c.State, c.Reason, c.DecidedByModel = state, reason, ""
	c.DecidedBy, c.DecidedAt, c.ExpiresAt = by, c.world.Now, time.Time{}
	if state == approval.Approved {
		c.ExpiresAt = c.cappedDeadline(c.world.ClaimTTL)
	}
	e := c.emit(eventType, detail...)
	e.Decision = c.decision(state.Outcome(), reason)
	return e
}

func (c *Change) decision(outcome approval.Outcome, reason string) *approval.EventDecision {
	taken := c.world.Now.Sub(c.CreatedAt).Round(time.Millisecond)
	return &approval.EventDecision{Outcome: outcome, Reason: reason, Seconds: taken.Seconds()}
}

// cappedDeadline returns the time d from now, or the call's own deadline if that is sooner.
func (c *Change) cappedDeadline(d time.Duration) time.Time {
	t := c.world.Now.Add(d)
	if limit := c.Declared.Deadline; !limit.IsZero() && limit.Before(t) {
		return limit
	}
	return t
}

// plus appends without writing to memory that the step's receiver shares.
func plus[T any](s []T, more ...T) []T { return append(slices.Clip(s), more...) }

// without is slices.DeleteFunc on a copy.
func without[T any](s []T, drop func(T) bool) []T { return slices.DeleteFunc(slices.Clone(s), drop) }
