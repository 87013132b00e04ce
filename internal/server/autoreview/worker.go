package autoreview

import (
	"bytes"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	// maxModelCalls is how many questions one replica has open at once.
	maxModelCalls = 8
	// pollInterval is how often the worker checks its settings and looks after stored records.
	pollInterval = 250 * time.Millisecond
	expireEvery  = time.Minute
)

// Configure puts settings in force. A reviewer that they turn on is asked
// about the calls that are held from now on.
func (s *Service) Configure(ctx context.Context, settings Settings) error {
	if settings.Reviewer != nil && s.current().Reviewer == nil {
		head, err := s.store.Head(ctx)
		if err != nil {
			return err
		}
		s.since.Store(head.Position)
	}
	s.settings.Store(&settings)
	return nil
}

// Run asks the reviewer about held calls and expires stored records, until ctx ends. It makes no query
// while neither is set up.
func (s *Service) Run(ctx context.Context) {
	var workers errgroup.Group
	workers.SetLimit(1 + maxModelCalls)
	workers.Go(func() error {
		var expired time.Time
		gate.Every(ctx, pollInterval, func() { s.maintainRecords(ctx, &expired) })
		return nil
	})
	var after int64
	errOff := errors.New("the reviewer was turned off")
	gate.Every(ctx, pollInterval, func() {
		if s.current().Reviewer == nil {
			return
		}
		since := s.since.Load()
		after = max(after, since)
		// However it ends, the next round goes on from the same place.
		_ = s.gate.Follow(ctx, gate.System, after, func(entries []store.Entry) error {
			if s.current().Reviewer == nil || s.since.Load() != since {
				return errOff
			}
			for _, entry := range entries {
				var e approval.Event
				if after = entry.Position; bytes.Contains(entry.Line, []byte(approval.EventRequested)) &&
					wire.Unmarshal(entry.Line, &e) == nil && e.Type == approval.EventRequested {
					workers.Go(func() error {
						if err := s.askAbout(ctx, e.Subject.RequestID); err != nil && ctx.Err() == nil {
							s.log.Warn("an auto-review was lost", "request", e.Subject.RequestID, "error", err)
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

// maintainRecords learns of tees that report to other replicas, and removes old
// records. A fault is left to the next round.
func (s *Service) maintainRecords(ctx context.Context, expired *time.Time) {
	keep, now := s.current().Keep.Or(0), s.store.Now()
	if keep == 0 {
		return
	}
	if s.store.Shared() || expired.IsZero() {
		tees, _ := s.store.Tees(ctx, now)
		for _, t := range tees {
			s.teeAgents.Store(t.Agent, true)
		}
	}
	if now.Sub(*expired) >= min(keep, expireEvery) && s.store.Update(ctx, func(ctx context.Context, tx *store.Tx) error {
		return tx.ExpireAutoReviews(ctx, tx.Now.Add(-keep))
	}) == nil {
		*expired = now
	}
}

// askAbout asks the reviewer about one request, between two transactions. The
// first lets only one replica ask, and only once: if the second never comes,
// the request simply stays with people.
func (s *Service) askAbout(ctx context.Context, id string) error {
	reviewer := s.current().Reviewer
	if reviewer == nil {
		return nil
	}
	var first bool
	asked, err := s.gate.Step(ctx, gate.System, gate.Admins, id, func(r lifecycle.Request, w lifecycle.World) (c lifecycle.Change, _ error) {
		c, first = r.AskModel(reviewer.Model, w)
		return c, nil
	})
	if err != nil || !first {
		return err
	}
	record, err := reviewer.Review(ctx, asked)
	if err != nil || ctx.Err() != nil {
		return err
	}
	record.ID, record.Agent = store.NewID(), asked.Agent
	record.AutoReviewLink = approval.AutoReviewLink{RequestID: id, ExecutionID: asked.ExecutionID, CallID: asked.CallID, Revision: asked.Revision, Downstream: approval.Ask}
	// The record goes first, so that whoever sees the opinion can look into it.
	lost := s.writeRecords(ctx, func(ctx context.Context, tx recordWriter) error { return tx.AddAutoReview(ctx, record, "") })
	return errors.Join(lost, s.gate.Write(ctx, gate.System, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		r, err := t.DB.Request(ctx, id)
		if err != nil {
			return err
		}
		a := lifecycle.ModelAnswer{Record: record, Digest: asked.Digest}
		// The settings may have changed while the model was answering, and the stricter ones apply.
		a.Ceiling = min(reviewer.MaxRisk(), s.current().Reviewer.MaxRisk())
		if a.Ceiling != 0 {
			if err := addHistory(ctx, t.View, &r.Request, &a); err != nil {
				return err
			}
		}
		_, err = t.Record(ctx, r, r.ApplyModelAnswer(a, t.World(r.Agent, r.ExecutionID)))
		return err
	}))
}

// addHistory adds the earlier denials and outcomes that limit what a model may decide.
func addHistory(ctx context.Context, v *gate.View, r *lifecycle.Request, a *lifecycle.ModelAnswer) (err error) {
	if a.Denials, err = v.DB.ModelDenials(ctx, r.Agent, v.Now.Add(-lifecycle.DenialWindow)); err != nil {
		return err
	}
	for _, runsOnly := range []bool{true, false} {
		last, err := v.DB.Precedents(ctx, r.Agent, r.Like, runsOnly, 1)
		if err != nil {
			return err
		}
		for _, p := range last {
			a.Fates = append(a.Fates, p.Fate)
		}
	}
	return nil
}
