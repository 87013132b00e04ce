package gate

import (
	"context"
	"errors"
	"fmt"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/report"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A stepFunc is one step of the lifecycle, such as a decision or a claim.
type stepFunc func(lifecycle.Request, lifecycle.World) (lifecycle.Change, error)

// A step is a [stepFunc] that one operation applies to one request.
type step struct {
	fn stepFunc
	// inputSize is that of what the caller has given it.
	inputSize int
	// early is its result, if that was worked out before the lock.
	early *stepResult
}

// Step applies one step to a request that the caller may see.
func (g *Gate) Step(ctx context.Context, c Caller, who Audience, id string, fn stepFunc) (approval.Request, error) {
	return g.run(ctx, c, who, id, &step{fn: fn})
}

func (g *Gate) run(ctx context.Context, c Caller, who Audience, id string, s *step) (approval.Request, error) {
	g.prepare(c, who, id, s)
	return g.update(ctx, c, who, id, func(ctx context.Context, t *Txn, r store.Request) (store.Request, error) {
		return t.apply(ctx, r, s)
	})
}

// apply records what a step does to r, which is kept even if the step refuses its input.
func (t *Txn) apply(ctx context.Context, r store.Request, s *step) (_ store.Request, err error) {
	var refusal error
	if e := s.early; e != nil && e.version == r.Version && e.change.ID == r.ID && e.epoch == t.epochAt(t.Now) && !r.Overdue(t.Now) {
		refusal = e.refusal
		r, err = t.save(ctx, &e.change, e.record)
	} else {
		var change lifecycle.Change
		t.inputSize = s.inputSize
		if change, refusal = t.take(ctx, &r, s.fn); isDetour(refusal) {
			return r, refusal
		}
		r, err = t.Record(ctx, r, change)
	}
	if err == nil && refusal != nil {
		err = recorded{refusal}
	}
	return r, err
}

func isDetour(err error) bool {
	_, ok := errors.AsType[detour](err)
	return ok
}

// take returns what a step makes of r.
func (t *Txn) take(ctx context.Context, r *store.Request, fn stepFunc) (lifecycle.Change, error) {
	t.steps++
	w, size := t.World(r.Agent, r.ExecutionID), r.Size()+t.inputSize
	if size < store.Bulky {
		return fn(r.Request, w)
	}
	from, world := r.Request, w
	return outside(ctx, t, size, fmt.Sprintln("step", t.steps, r.Stamp(), w.Epoch, r.Overdue(w.Now)),
		func(context.Context) (lifecycle.Change, error) { return fn(from, world) })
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
