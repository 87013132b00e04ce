package gate

import (
	"cmp"
	"context"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// log appends an event, in the caller's name unless it has an actor.
func (t *txn) log(ctx context.Context, e approval.Event) error {
	_, err := t.append(ctx, e)
	return err
}

// append is log, and also returns the event's position.
func (t *txn) append(ctx context.Context, e approval.Event) (int64, error) {
	e.Actor = cmp.Or(e.Actor, t.actor)
	e.Subject.ExecutionID, e.Subject.Tool = redact.Name(e.Subject.ExecutionID), redact.Name(e.Subject.Tool)
	return t.tx.Append(ctx, e)
}

// record stores a change to a request that was at version, with its events and
// any grant. It is the only way that a request gets written.
func (t *txn) record(ctx context.Context, version int64, c lifecycle.Change) (store.Request, error) {
	r := store.Request{Request: c.Request, Version: version}
	if len(c.Events) == 0 {
		return r, nil
	}
	var position int64
	for _, e := range c.Events {
		var err error
		if position, err = t.append(ctx, masked(e, &c.Request)); err != nil {
			return r, err
		}
	}
	if err := t.tx.SaveRequest(ctx, r, position); err != nil {
		return r, err
	}
	r.Version = position
	if err := t.g.opts.Outbox.QueueChange(ctx, t.tx, &c, position, t.roster()); err != nil {
		return r, err
	}
	if c.Grant != "" {
		return r, t.grant(ctx, &c.Request, c.Grant)
	}
	return r, nil
}

// masked hides secrets in what people wrote, those of the call included: the
// log can never be cleaned afterwards.
func masked(e approval.Event, r *lifecycle.Request) approval.Event {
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

// step applies one step to a request that the caller may see.
func (g *Gate) step(ctx context.Context, c Caller, who audience, id string, step stepFunc) (approval.Request, error) {
	return g.update(ctx, c, who, id, func(ctx context.Context, t *txn, r store.Request) (store.Request, error) {
		return t.apply(ctx, r, step)
	})
}

// apply records what a step does to r, which is kept even if the step refuses its input.
func (t *txn) apply(ctx context.Context, r store.Request, step stepFunc) (store.Request, error) {
	change, refusal := step(r.Request, t.world(r.Agent, r.ExecutionID))
	r, err := t.record(ctx, r.Version, change)
	if err == nil && refusal != nil {
		err = recorded{refusal}
	}
	return r, err
}

// update changes a request that the caller may see, in one transaction, and shows the outcome.
func (g *Gate) update(ctx context.Context, c Caller, who audience, id string,
	change func(context.Context, *txn, store.Request) (store.Request, error),
) (approval.Request, error) {
	var v view
	var r store.Request
	err := g.write(ctx, c, who, func(ctx context.Context, t *txn) (err error) {
		if r, err = t.request(ctx, id); err != nil {
			return err
		}
		r, err = change(ctx, t, r)
		v = t.view
		return err
	})
	if err != nil {
		return approval.Request{}, err
	}
	return v.show(&r.Request), nil // masking can be slow, so not while holding the lock
}

// advance applies the time that has passed to r.
func (t *txn) advance(ctx context.Context, r store.Request) (store.Request, error) {
	return t.record(ctx, r.Version, r.Advance(t.world(r.Agent, r.ExecutionID)))
}

// request loads a request by its id or a start of it. Another agent's does not exist.
func (v *view) request(ctx context.Context, prefix string) (r store.Request, err error) {
	id, err := v.db.RequestID(ctx, prefix, v.onlyAgent())
	if err == nil {
		r, err = v.db.Request(ctx, id)
	}
	if err == nil && !v.sees(r.Agent) {
		err = store.ErrNotFound
	}
	return r, missing(err, "request", prefix)
}

// show returns a request as the caller may see it: whole for its agent, and
// masked for everyone else.
func (v *view) show(r *lifecycle.Request) approval.Request {
	shown := r.View(v.roster(), v.me.Name)
	if v.me.Name == r.Agent {
		return shown
	}
	return redact.Request(shown)
}
