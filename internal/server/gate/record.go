package gate

import (
	"cmp"
	"context"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/report"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Log appends an event, in the caller's name unless it has an actor.
func (t *Txn) Log(ctx context.Context, e approval.Event) error {
	_, err := t.Append(ctx, e)
	return err
}

// Append is [Txn.Log], and also returns the event's position.
func (t *Txn) Append(ctx context.Context, e approval.Event) (int64, error) {
	e.Actor = cmp.Or(e.Actor, t.Actor)
	e.Subject.ExecutionID, e.Subject.Tool = redact.Name(e.Subject.ExecutionID), redact.Name(e.Subject.Tool)
	return t.Tx.Append(ctx, e)
}

// Record stores a change to a request that was at version, with its events,
// any grant and what it takes from budgets. It is the only way that a request gets written.
func (t *Txn) Record(ctx context.Context, version int64, c lifecycle.Change) (store.Request, error) {
	if c.NeedsFindings() {
		f, err := t.findings(c.Request)
		if err != nil {
			return store.Request{}, err
		}
		c.SetFindings(f)
	}
	r := store.Request{Request: c.Request, Version: version}
	if len(c.Events) == 0 {
		return r, nil
	}
	var position int64
	for _, e := range c.Events {
		var err error
		if position, err = t.Append(ctx, maskEvent(e, &c.Request)); err != nil {
			return r, err
		}
	}
	if err := t.Tx.SaveRequest(ctx, r, position); err != nil {
		return r, err
	}
	r.Version = position
	if err := t.g.opts.Outbox.QueueChange(ctx, t.Tx, &c, position, t.Roster()); err != nil {
		return r, err
	}
	for _, s := range c.Spends {
		if err := t.Tx.AddSpend(ctx, s, c.Agent, c.ID); err != nil {
			return r, err
		}
	}
	if c.Grant != "" {
		return r, t.grant(ctx, &c.Request, c.Grant)
	}
	return r, nil
}

// maskEvent hides secrets in the reasons that people wrote, including secrets that they copied from the
// call. Nothing can be removed from the log afterwards.
func maskEvent(e approval.Event, r *lifecycle.Request) approval.Event {
	mask := func(text string) string {
		return redact.Request(approval.Request{Call: approval.Call{Parameters: r.Parameters}, Reason: text}).Reason
	}
	if e.Decision != nil && e.Decision.Reason != "" {
		e.Decision.Reason = mask(e.Decision.Reason)
	}
	if reason, ok := e.Detail["reason"]; ok {
		e.Detail["reason"] = mask(reason)
	}
	return e
}

// A stepFunc is one step of the lifecycle, such as a decision or a claim.
type stepFunc func(lifecycle.Request, lifecycle.World) (lifecycle.Change, error)

// Step applies one step to a request that the caller may see.
func (g *Gate) Step(ctx context.Context, c Caller, who Audience, id string, step stepFunc) (approval.Request, error) {
	return g.update(ctx, c, who, id, func(ctx context.Context, t *Txn, r store.Request) (store.Request, error) {
		return t.apply(ctx, r, step)
	})
}

// apply records what a step does to r, which is kept even if the step refuses its input.
func (t *Txn) apply(ctx context.Context, r store.Request, step stepFunc) (store.Request, error) {
	change, refusal := step(r.Request, t.World(r.Agent, r.ExecutionID))
	r, err := t.Record(ctx, r.Version, change)
	if err == nil && refusal != nil {
		err = recorded{refusal}
	}
	return r, err
}

// update changes a request that the caller may see, in one transaction, and shows the outcome.
func (g *Gate) update(ctx context.Context, c Caller, who Audience, id string,
	change func(context.Context, *Txn, store.Request) (store.Request, error),
) (approval.Request, error) {
	var v *View
	var r store.Request
	var unattended bool
	err := g.Write(ctx, c, who, func(ctx context.Context, t *Txn) (err error) {
		if r, err = t.Request(ctx, id); err != nil {
			return err
		}
		// Look now: once an approval is committed, it ends the agent's wait.
		unattended = r.State == approval.Pending && !g.waiters.open(r.Agent, r.ID)
		r, err = change(ctx, t, r)
		v = t.View
		return err
	})
	if err != nil {
		return approval.Request{}, err
	}
	shown := v.Show(&r.Request) // masking can be slow, so not while holding the lock
	if unattended && r.State == approval.Approved && v.Me.Person() && !v.mayWaitElsewhere(ctx, &r.Request) {
		shown.AgentAway = report.AgentAway(&shown, v.Now)
	}
	return shown, nil
}

// advance applies the time that has passed to r.
func (t *Txn) advance(ctx context.Context, r store.Request) (store.Request, error) {
	return t.Record(ctx, r.Version, r.Advance(t.World(r.Agent, r.ExecutionID)))
}

// Request loads a request by its id or a prefix of it. One that the caller may not see is "not found".
func (v *View) Request(ctx context.Context, prefix string) (r store.Request, err error) {
	db := v.Seen()
	id, err := db.RequestID(ctx, prefix)
	if err == nil {
		r, err = db.Request(ctx, id)
	}
	return r, Missing(err, "request", prefix)
}

// Show returns a request as the caller may see it: whole for its agent, and
// masked for everyone else.
func (v *View) Show(r *lifecycle.Request) approval.Request {
	shown := r.View(v.Roster(), v.Me.Name)
	if v.Me.Name == r.Agent {
		return shown
	}
	if shown = redact.Request(shown); v.agentGone(r) {
		shown.AgentAway = report.AgentAway(&shown, v.Now)
	}
	return shown
}

// EachRequest visits the requests that f selects, one in memory at a time.
func (v *View) EachRequest(ctx context.Context, f store.Filter, visit func(store.Request) error) error {
	ids, err := v.DB.RequestIDs(ctx, f)
	if err != nil {
		return err
	}
	for _, id := range ids {
		r, err := v.DB.Request(ctx, id)
		if err != nil {
			return err
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}

// ShowPage returns stored requests as a page for the caller.
func (v *View) ShowPage(requests []lifecycle.Request, next int64) approval.Page[approval.Request] {
	return PageOf(requests, next, v.Show)
}
