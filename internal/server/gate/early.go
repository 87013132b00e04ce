package gate

import (
	"cmp"
	"reflect"
	"time"

	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// One writer makes every change, so whatever can be is worked out early, before the log's lock and on
// any processor. The writer then only has to store the result, having checked that it still applies.

// A stepResult is what a step makes of one version of a request, in one epoch.
type stepResult struct {
	version int64
	epoch   string
	change  lifecycle.Change
	refusal error
	record  *store.Record
}

// prepare works a step out, if its request is in memory.
func (g *Gate) prepare(c Caller, who Audience, id string, s *step) {
	r, _ := g.store.Newer(id, 0)
	v := &View{config: g.cached.Load(), g: g, Now: g.store.Now()}
	if r == nil || s.inputSize >= store.Bulky || r.Overdue(v.Now) || v.admit(c, who) != nil || v.Principal(r.Agent) == nil {
		return
	}
	w := v.World(r.Agent, r.ExecutionID)
	early := &stepResult{version: r.Version, epoch: w.Epoch}
	if early.change, early.refusal = s.fn(r.Request, w); len(early.change.Events) == 0 || early.change.NeedsFindings() {
		return
	}
	var err error
	if early.record, err = encode(r, &early.change); err == nil {
		s.early = early
	}
}

// prepareVerdict works out a small call's request.
// It supposes that no earlier call bears on this one, which holds for most.
func (g *Gate) prepareVerdict(c Caller, p proposal) *stepResult {
	v := &View{config: g.cached.Load(), g: g, Now: g.store.Now()}
	if c.admitted || v.epochAt(v.Now) != p.epoch {
		return nil
	}
	p.ID, p.Judgement = cmp.Or(p.repeatID, p.ID), v.Rules.ApplyHistory(p.Judgement, policy.History{}, v.Now)
	early := &stepResult{epoch: p.epoch}
	early.change, early.refusal = lifecycle.Propose(p.Proposal, v.World(p.Agent.Name, p.Call.ExecutionID))
	early.change.NeedsClaim = p.NeedsClaim()
	if early.refusal != nil || early.change.NeedsFindings() && g.hasFinder() {
		return nil
	}
	var err error
	if early.record, err = encode(new(store.Request), &early.change); err != nil {
		return nil // the transaction meets the same error, and reports it
	}
	return early
}

// earlyHolds reports whether all that [Gate.prepareVerdict] supposed has turned out true, a moment later.
// The epoch needs no check: a proposal that is judged again has no early verdict.
func (p *proposal) earlyHolds(history policy.History, now time.Time) bool {
	e := p.early
	if e == nil || e.change.ID != p.ID || p.Earlier != nil || !reflect.ValueOf(&history).Elem().IsZero() {
		return false
	}
	limit := e.change.Declared.Deadline
	return now.Sub(e.change.CreatedAt) < time.Second && !e.change.Overdue(now) && (limit.IsZero() || limit.After(now))
}
