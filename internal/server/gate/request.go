package gate

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// backstop is how often a waiter looks even though nothing woke it. It covers
// a commit that lands some time after it reported failure.
const backstop = 5 * time.Second

// Request returns a request, by its id or a unique start of it.
func (g *Gate) Request(ctx context.Context, c Caller, id string) (approval.Request, error) {
	v, err := g.read(ctx, c, anyone)
	if err != nil {
		return approval.Request{}, err
	}
	r, err := v.request(ctx, id)
	if err != nil {
		return approval.Request{}, err
	}
	if r.Overdue(v.now) {
		return g.step(ctx, c, anyone, r.ID, advance)
	}
	return v.show(&r.Request), nil
}

func advance(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) {
	return r.Advance(w), nil
}

// Wait returns a request as soon as it is not pending, or as it is after limit.
// Waiting changes nothing, so an agent that dies here uses up no approval.
func (g *Gate) Wait(ctx context.Context, c Caller, id string, limit time.Duration) (r approval.Request, err error) {
	if len(id) < store.IDLength {
		if r, err = g.Request(ctx, c, id); err != nil {
			return r, err
		}
		id = r.ID
	}
	defer g.noteWait(c, id)()
	err = g.await(ctx, strings.ToLower(id), limit, func() (done bool, due time.Time, err error) {
		seen, err := g.Request(ctx, c, id)
		if done = seen.State != approval.Pending || limit == 0; done {
			r = seen // not before: a parked wait must not hold a copy of a large call
		}
		return done, seen.Deadline, err
	})
	if err == nil && r.ID == "" {
		return g.Request(ctx, c, id)
	}
	return r, err
}

// await calls look now, after each event about topic and at the time that look
// last returned, until look is done or limit has passed. It subscribes before
// it first looks, and the store publishes after it commits, so whichever comes
// first, no change is missed.
func (g *Gate) await(ctx context.Context, topic string, limit time.Duration, look func() (done bool, due time.Time, err error)) error {
	wake, cancel := g.store.Subscribe(topic)
	defer cancel()
	timeout := time.After(limit)
	for {
		done, due, err := look()
		if done || err != nil {
			return err
		}
		select {
		case <-wake:
		case <-time.After(max(min(due.Sub(g.store.Now()), backstop), time.Millisecond)):
		case <-timeout:
			return nil
		case <-g.draining:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Requests lists requests, newest first. An agent sees only its own.
func (g *Gate) Requests(ctx context.Context, c Caller, f store.Filter, p Paging) (approval.Page[approval.Request], error) {
	return g.list(ctx, c, anyone, f, p)
}

// DeadLetters lists the requests that timed out and have not been reopened.
func (g *Gate) DeadLetters(ctx context.Context, c Caller, p Paging) (approval.Page[approval.Request], error) {
	return g.list(ctx, c, people, store.Filter{State: approval.TimedOut, NotReopened: true}, p)
}

func (g *Gate) list(ctx context.Context, c Caller, who audience, f store.Filter, p Paging) (page approval.Page[approval.Request], err error) {
	v, err := g.read(ctx, c, who)
	if err != nil {
		return page, err
	}
	span, err := p.span()
	if err = cmp.Or(err, lifecycle.CheckIdentifier("agent", f.Agent), lifecycle.CheckIdentifier("execution_id", f.ExecutionID)); err != nil {
		return page, err
	}
	if f.Agent = cmp.Or(f.Agent, v.onlyAgent()); !v.sees(f.Agent) {
		return page, nil
	}
	// A list by state is only true once whatever is overdue has moved. If that
	// fails, as on a full disk, an older list is better than none.
	_ = g.Sweep(ctx)
	requests, next, err := v.db.Requests(ctx, f, span)
	return pageOf(requests, next, v.show), err
}

// Claim takes an approval in order to run its call, or renews the claim's lease.
// A claim that brings its call is for an allowed request. The call is judged again
// in the same transaction, so it runs under the policy of this moment.
func (g *Gate) Claim(ctx context.Context, c Caller, id string, claim approval.Claim) (approval.Request, error) {
	take := func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) { return r.Claim(claim, w) }
	if claim.Call == nil {
		return g.step(ctx, c, agents, id, take)
	}
	p, err := analyse(c, *claim.Call)
	if err != nil {
		return approval.Request{}, err
	}
	return g.update(ctx, c, agents, id, func(ctx context.Context, t *txn, r store.Request) (store.Request, error) {
		if p = t.current(p); p.Digest != r.Origin {
			return r, approval.ErrInvalid.Errorf("call is not the one that request %s was made for", r.ShortID())
		}
		r, err := t.repeat(ctx, r, p)
		if err != nil {
			return r, err
		}
		return t.apply(ctx, r, take)
	})
}

// Report records the result of a call.
func (g *Gate) Report(ctx context.Context, c Caller, id string, report approval.Report) (approval.Request, error) {
	if err := checkOutput(report); err != nil {
		return approval.Request{}, err
	}
	if asksForReview(report) {
		return g.reportForReview(ctx, c, id, report)
	}
	return g.step(ctx, c, agents, id, func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) {
		return r.Report(report, w)
	})
}

// ReportUndo records the result of rolling a call back.
func (g *Gate) ReportUndo(ctx context.Context, c Caller, id string, report approval.Report) (approval.Request, error) {
	if asksForReview(report) {
		return approval.Request{}, approval.ErrInvalid.Errorf("an undo cannot open a review")
	}
	return g.step(ctx, c, agents, id, func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) {
		return r.ReportUndo(report, w)
	})
}

// Cancel withdraws a request that has not been claimed.
func (g *Gate) Cancel(ctx context.Context, c Caller, id string) (approval.Request, error) {
	return g.update(ctx, c, anyone, id, func(ctx context.Context, t *txn, r store.Request) (store.Request, error) {
		return t.apply(ctx, r, func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) { return r.Cancel(t.me, w) })
	})
}
