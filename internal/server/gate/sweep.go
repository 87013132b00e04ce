package gate

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
)

const sweepInterval = 500 * time.Millisecond

// Sweep moves every overdue request and review on. It only makes things timely:
// each is looked at again under the lock, so a decision made in time wins,
// and replicas can sweep at once.
func (g *Gate) Sweep(ctx context.Context) error {
	return errors.Join(g.sweepRequests(ctx), g.sweepReviews(ctx))
}

func (g *Gate) sweepRequests(ctx context.Context) error {
	for {
		ids, err := g.store.Overdue(ctx, g.store.Now(), MaxPage)
		if err != nil {
			return err
		}
		var group errgroup.Group
		group.SetLimit(together)
		for _, id := range ids {
			group.Go(func() error {
				return g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
					r, err := t.db.Request(ctx, id)
					if err == nil {
						_, err = t.advance(ctx, r)
					}
					return err
				})
			})
		}
		if err := group.Wait(); err != nil || len(ids) < MaxPage {
			return err
		}
	}
}

// Run sweeps until ctx ends.
func (g *Gate) Run(ctx context.Context) {
	failing := false
	for {
		err := g.Sweep(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			g.opts.Log.Error("cannot move overdue requests; still trying", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepInterval):
		}
	}
}
