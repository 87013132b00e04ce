package gate

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const sweepInterval = 500 * time.Millisecond

// Sweep applies the deadline of every overdue request and review. Each is checked again under the lock, so
// a decision made in time wins, and several replicas can sweep at once.
func (g *Gate) Sweep(ctx context.Context, c Caller) error {
	return errors.Join(g.sweep(ctx, c, g.store.Overdue, expireRequest), g.sweep(ctx, c, g.store.OverdueReviews, g.opts.Reviews.Expire))
}

func expireRequest(ctx context.Context, t *Txn, id string) error {
	r, err := t.DB.Request(ctx, id)
	if err == nil {
		_, err = t.advance(ctx, r)
	}
	return err
}

func (g *Gate) sweep(ctx context.Context, c Caller,
	overdue func(context.Context, time.Time, int) ([]string, error), expire func(context.Context, *Txn, string) error,
) error {
	for {
		ids, err := overdue(ctx, g.store.Now(), MaxPage)
		var group errgroup.Group
		group.SetLimit(maxParallelWrites)
		for _, id := range ids {
			group.Go(func() error {
				return g.Write(ctx, c, Admins, func(ctx context.Context, t *Txn) error { return expire(ctx, t, id) })
			})
		}
		if err = errors.Join(err, group.Wait()); err != nil || len(ids) < MaxPage {
			return err
		}
	}
}

// Run does the gate's background work until ctx ends: it sweeps, releases what a
// pause held, and tells other replicas which agents are waiting here.
func (g *Gate) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { Every(ctx, shareInterval, func() { g.shareWaits(ctx) }) })
	workers.Go(func() { g.keepTrying(ctx, "release the calls that a pause held", g.Release) })
	g.keepTrying(ctx, "move overdue requests", func(ctx context.Context) error { return g.Sweep(ctx, System) })
}

// keepTrying repeats work until ctx ends, and logs the first of each run of failures.
func (g *Gate) keepTrying(ctx context.Context, what string, work func(context.Context) error) {
	failing := false
	Every(ctx, sweepInterval, func() {
		err := work(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			g.opts.Log.Error("cannot "+what+"; still trying", "error", err)
		}
		failing = err != nil
	})
}

// Every calls fn, with a rest after each call, until ctx ends.
func Every(ctx context.Context, rest time.Duration, fn func()) {
	for ctx.Err() == nil {
		fn()
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
	}
}
