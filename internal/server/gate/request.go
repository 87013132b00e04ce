package gate

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// pollInterval is how often a waiter checks without being woken. A commit that reported failure can still
// land later, and then it wakes nobody.
const pollInterval = 5 * time.Second

// Request returns a request, by its id or a unique start of it.
func (g *Gate) Request(ctx context.Context, c Caller, id string) (approval.Request, error) {
	v, r, err := g.current(ctx, c, id)
	if err != nil {
		return approval.Request{}, err
	}
	return v.Show(&r.Request), nil
}

// current returns a request with its deadline applied and its result filled in.
func (g *Gate) current(ctx context.Context, c Caller, id string) (v *View, r store.Request, err error) {
	if v, err = g.Read(ctx, c, Anyone); err != nil {
		return nil, r, err
	}
	if r, err = v.Request(ctx, id); err != nil {
		return nil, r, err
	}
	if r.Overdue(v.Now) {
		// Time does this, and not the caller, who may be an auditor.
		err := g.Write(ctx, System, Admins, func(ctx context.Context, t *Txn) error { return expireRequest(ctx, t, r.ID) })
		if err == nil {
			v, err = g.Read(ctx, c, Anyone)
		}
		if err == nil {
			r, err = v.Request(ctx, r.ID)
		}
		if err != nil {
			return nil, r, err
		}
	}
	err = v.DB.FillResults(ctx, &r.Request)
	return v, r, err
}

// savedHere returns the caller's own request if this process has saved it since version. That saves asking PostgreSQL.
func (g *Gate) savedHere(c Caller, id string, version int64) (*View, *store.Request) {
	r, epoch := g.store.Newer(id, version)
	v := &View{config: g.cached.Load(), g: g, Now: g.store.Now()}
	if r == nil || r.Overdue(v.Now) || r.Agent != c.principal.Name || v.epoch != epoch || v.admit(c, Agents) != nil {
		return nil, nil
	}
	return v, r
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
	defer g.trackWait(c, id)()
	var version int64 // as last seen
	err = g.await(ctx, strings.ToLower(id), limit, func() (done bool, due time.Time, err error) {
		mayPark := version == 0 && limit > 0 && g.store.Undisturbed()
		switch v, saved := g.savedHere(c, id, version); {
		case saved == nil:
		case version != 0 && saved.State != approval.Pending: // a state that it had during the wait
			r = v.Show(&saved.Request)
			return true, due, nil
		case mayPark && saved.State == approval.Pending:
			version = saved.Version
			return false, saved.Deadline, nil
		}
		v, seen, err := g.current(ctx, c, id)
		if done = seen.State != approval.Pending || limit == 0; done && err == nil {
			r = v.Show(&seen.Request) // not before: a parked wait must not hold a copy of a large call
		}
		version = seen.Version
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
		case <-time.After(max(min(due.Sub(g.store.Now()), pollInterval), time.Millisecond)):
		case <-timeout:
			return nil
		case <-g.draining:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Await is for an operation that waits: see [Gate.await]. It is not for use in a transaction.
func (v *View) Await(ctx context.Context, topic string, limit time.Duration, look func() (done bool, due time.Time, err error)) error {
	return v.g.await(ctx, topic, limit, look)
}

// Requests lists requests, newest first.
func (g *Gate) Requests(ctx context.Context, c Caller, f store.Filter, p Paging) (approval.Page[approval.Request], error) {
	return g.list(ctx, c, Anyone, f, p)
}

// DeadLetters lists the requests that timed out and have not been reopened.
func (g *Gate) DeadLetters(ctx context.Context, c Caller, p Paging) (approval.Page[approval.Request], error) {
	return g.list(ctx, c, People, store.Filter{State: approval.TimedOut, NotReopened: true}, p)
}

func (g *Gate) list(ctx context.Context, c Caller, who Audience, f store.Filter, p Paging) (page approval.Page[approval.Request], err error) {
	v, span, err := g.ReadPage(ctx, c, who, p)
	if err = cmp.Or(err, lifecycle.CheckIdentifier("agent", f.Agent), lifecycle.CheckIdentifier("execution_id", f.ExecutionID)); err != nil {
		return page, err
	}
	// Sweep first, or a request past its deadline would be listed as pending. If the sweep fails, as on a
	// full disk, a slightly old list is better than none.
	_ = g.Sweep(ctx, System)
	requests, next, err := v.DB.Search(ctx, store.Query{Filter: f}, span)
	return v.ShowPage(requests, next), err
}

// Claim takes an approval in order to run its call, or renews the claim's lease.
// A claim that brings its call is for an allowed request. The call is judged again
// in the same transaction, so it runs under the policy of this moment.
func (g *Gate) Claim(ctx context.Context, c Caller, id string, claim approval.Claim) (approval.Request, error) {
	take := &step{
		fn:        func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) { return r.Claim(claim, w) },
		inputSize: wire.Weight(claim.Now),
	}
	if claim.Call == nil {
		g.prepare(c, Agents, id, take)
		return g.update(ctx, c, Agents, id, func(ctx context.Context, t *Txn, r store.Request) (store.Request, error) {
			r, err := t.checkFindings(ctx, r)
			if err != nil {
				return r, err
			}
			return t.apply(ctx, r, take)
		})
	}
	p, release, err := g.prepareProposal(ctx, &c, *claim.Call, g.store.Now())
	if err != nil {
		return approval.Request{}, err
	}
	defer release()
	return g.update(ctx, c, Agents, id, func(ctx context.Context, t *Txn, r store.Request) (store.Request, error) {
		p, err := t.rejudgeIfStale(ctx, p)
		if err != nil {
			return r, err
		} else if p.Digest != r.Origin {
			return r, approval.ErrInvalid.Errorf("call is not the one that request %s was made for", r.ShortID())
		}
		r, err = t.repeat(ctx, r, p)
		if err == nil {
			r, err = t.checkFindings(ctx, r)
		}
		if err != nil {
			return r, err
		}
		return t.apply(ctx, r, take)
	})
}

// ReportUndo records the result of rolling a call back.
func (g *Gate) ReportUndo(ctx context.Context, c Caller, id string, report approval.Report) (approval.Request, error) {
	if lifecycle.AsksForReview(report) {
		return approval.Request{}, approval.ErrInvalid.Errorf("an undo cannot open a review")
	} else if report.Changes != nil {
		return approval.Request{}, approval.ErrInvalid.Errorf("a rollback's result has no changes")
	}
	return g.run(ctx, c, Agents, id, &step{inputSize: len(report.Output), fn: func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) {
		return r.ReportUndo(report, w)
	}})
}

// Cancel withdraws a request that has not been claimed.
func (g *Gate) Cancel(ctx context.Context, c Caller, id string) (approval.Request, error) {
	return g.update(ctx, c, Anyone, id, func(ctx context.Context, t *Txn, r store.Request) (store.Request, error) {
		return t.apply(ctx, r, &step{fn: func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) { return r.Cancel(t.Me, w) }})
	})
}
