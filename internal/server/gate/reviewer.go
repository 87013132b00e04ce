package gate

import (
	"bytes"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/autoreview"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	// modelCalls is how many questions one replica has open at once.
	modelCalls = 8
	// tendInterval is how often settings are looked at, and kept records tended.
	tendInterval = 250 * time.Millisecond
	expireEvery  = time.Minute
)

// SetAutoReview puts settings in force. A reviewer that they turn on is asked
// about the calls that are held from now on.
func (g *Gate) SetAutoReview(ctx context.Context, s autoreview.Settings) error {
	if s.Reviewer != nil && g.auto.current().Reviewer == nil {
		head, err := g.store.Head(ctx)
		if err != nil {
			return err
		}
		g.auto.since.Store(head.Position)
	}
	g.auto.settings.Store(&s)
	return nil
}

// RunAutoReview asks the reviewer about held calls and tends kept records,
// until ctx ends. While neither is set up, it makes no query.
func (g *Gate) RunAutoReview(ctx context.Context) {
	var workers errgroup.Group
	workers.SetLimit(1 + modelCalls)
	workers.Go(func() error {
		var expired time.Time
		every(ctx, func() { g.tendRecords(ctx, &expired) })
		return nil
	})
	var after int64
	errOff := errors.New("the reviewer was turned off")
	every(ctx, func() {
		if g.auto.current().Reviewer == nil {
			return
		}
		since := g.auto.since.Load()
		after = max(after, since)
		// However it ends, the next round goes on from the same place.
		_ = g.Follow(ctx, System, after, func(entries []store.Entry) error {
			if g.auto.current().Reviewer == nil || g.auto.since.Load() != since {
				return errOff
			}
			for _, entry := range entries {
				var e approval.Event
				if after = entry.Position; bytes.Contains(entry.Line, []byte(approval.EventRequested)) &&
					wire.Unmarshal(entry.Line, &e) == nil && e.Type == approval.EventRequested {
					workers.Go(func() error {
						if err := g.consult(ctx, e.Subject.RequestID); err != nil && ctx.Err() == nil {
							g.opts.Log.Warn("an auto-review was lost", "request", e.Subject.RequestID, "error", err)
						}
						return nil
					})
				}
			}
			return nil
		})
	})
	_ = workers.Wait() // none returns an error
}

// every calls fn, with a rest after each call, until ctx ends.
func every(ctx context.Context, fn func()) {
	for ctx.Err() == nil {
		fn()
		select {
		case <-ctx.Done():
		case <-time.After(tendInterval):
		}
	}
}

// DropAutoReviews frees the records that are in memory.
func (g *Gate) DropAutoReviews() error { return g.auto.buffer.Close() }

// tendRecords learns of tees that report to other replicas, and removes old
// records. A fault is left to the next round.
func (g *Gate) tendRecords(ctx context.Context, expired *time.Time) {
	keep, now := g.auto.current().Keep.Or(0), g.store.Now()
	if keep == 0 {
		return
	}
	if g.store.Shared() || expired.IsZero() {
		tees, _ := g.store.Tees(ctx, now)
		for _, t := range tees {
			g.auto.teed.Store(t.Agent, true)
		}
	}
	if now.Sub(*expired) >= min(keep, expireEvery) && g.store.Update(ctx, func(ctx context.Context, tx *store.Tx) error {
		return tx.ExpireAutoReviews(ctx, tx.Now.Add(-keep))
	}) == nil {
		*expired = now
	}
}

// consult asks the reviewer about one request, between two transactions. The
// first lets only one replica ask, and only once: if the second never comes,
// the request simply stays with people.
func (g *Gate) consult(ctx context.Context, id string) error {
	reviewer := g.auto.current().Reviewer
	if reviewer == nil {
		return nil
	}
	var mine bool
	asked, err := g.step(ctx, System, admins, id, func(r lifecycle.Request, w lifecycle.World) (c lifecycle.Change, _ error) {
		c, mine = r.AskModel(reviewer.Model, w)
		return c, nil
	})
	if err != nil || !mine {
		return err
	}
	record, err := reviewer.Review(ctx, asked)
	if err != nil || ctx.Err() != nil {
		return err
	}
	record.ID, record.Agent = store.NewID(), asked.Agent
	record.AutoReviewLink = approval.AutoReviewLink{RequestID: id, ExecutionID: asked.ExecutionID, CallID: asked.CallID, Downstream: approval.Ask}
	// The record goes first, so that whoever sees the opinion can look into it.
	lost := g.writeRecords(ctx, func(ctx context.Context, tx *store.Tx) error { return g.addRecord(ctx, tx, record, "") })
	return errors.Join(lost, g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
		r, err := t.db.Request(ctx, id)
		if err != nil {
			return err
		}
		a := lifecycle.ModelAnswer{Record: record, Digest: asked.Digest}
		// Authority that was taken away meanwhile is gone.
		a.Ceiling = min(reviewer.Authority(), g.auto.current().Reviewer.Authority())
		if a.Ceiling != 0 {
			if err := t.recall(ctx, &r.Request, &a); err != nil {
				return err
			}
		}
		_, err = t.record(ctx, r.Version, r.HearModel(a, t.world(r.Agent, r.ExecutionID)))
		return err
	}))
}

// recall adds the past that bears on whether a model may decide.
func (v *view) recall(ctx context.Context, r *lifecycle.Request, a *lifecycle.ModelAnswer) (err error) {
	if a.Denials, err = v.db.ModelDenials(ctx, r.Agent, v.now.Add(-lifecycle.DenialWindow)); err != nil {
		return err
	}
	for _, runsOnly := range []bool{true, false} {
		last, err := v.db.Precedents(ctx, r.Agent, r.Like, runsOnly, 1)
		if err != nil {
			return err
		}
		for _, p := range last {
			a.Fates = append(a.Fates, p.Fate)
		}
	}
	return nil
}
