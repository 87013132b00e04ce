package gate

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/opinion"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/autoreview"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// The bounds on records.
const (
	bufferedRecords = 200
	bufferedBytes   = 32 << 20
	keptRecords     = 100_000
)

const (
	// linkWindow is how far apart a record and its call may arrive.
	linkWindow = time.Minute
	teeSilence = 3 * approval.TeeInterval
)

// autoReviews is what the gate holds for auto-reviews. The zero value is ready.
type autoReviews struct {
	settings atomic.Pointer[autoreview.Settings]
	// since is the position of the log when the reviewer was last turned on.
	since  atomic.Int64
	buffer store.Buffer
	// teed has the names of the agents that a tee has reported for.
	teed sync.Map
}

func (a *autoReviews) current() autoreview.Settings {
	if s := a.settings.Load(); s != nil {
		return *s
	}
	return autoreview.Settings{}
}

// writeRecords runs fn alone, where records are kept.
func (g *Gate) writeRecords(ctx context.Context, fn func(context.Context, *store.Tx) error) error {
	if g.auto.current().Keep != 0 {
		return g.store.Update(ctx, fn)
	}
	return g.auto.buffer.Use(ctx, g.store.Now(), fn)
}

func (g *Gate) readRecords(ctx context.Context, fn func(context.Context, store.Reader) error) error {
	if g.auto.current().Keep != 0 {
		return fn(ctx, g.store.Reader)
	}
	return g.auto.buffer.Use(ctx, g.store.Now(), func(ctx context.Context, tx *store.Tx) error { return fn(ctx, tx.Reader) })
}

func (g *Gate) addRecord(ctx context.Context, tx *store.Tx, r approval.AutoReview, match string) error {
	r.Time = tx.Now
	if err := tx.AddAutoReview(ctx, r, match); err != nil {
		return err
	}
	if g.auto.current().Keep != 0 {
		return tx.KeepAutoReviews(ctx, keptRecords)
	}
	return cmp.Or(tx.KeepAutoReviews(ctx, bufferedRecords), tx.KeepAutoReviewBytes(ctx, bufferedBytes))
}

// TeeReport takes a tee's report. A record in it is the agent's claim: it is
// masked and cut again here, and nothing that decides a request ever reads it.
func (g *Gate) TeeReport(ctx context.Context, c Caller, report approval.TeeReport) error {
	v, err := g.read(ctx, c, agents)
	if err != nil {
		return err
	}
	if report.Tee == "" || min(report.Suspected, report.Dropped) < 0 || max(report.Suspected, report.Dropped) > math.MaxInt32 {
		return approval.ErrInvalid.Errorf("tee is required, and counts must be between 0 and %d", math.MaxInt32)
	}
	if err := lifecycle.CheckIdentifier("tee", report.Tee); err != nil {
		return err
	}
	var r approval.AutoReview
	if report.Record != nil {
		if r, err = claimed(v.me.Name, *report.Record); err != nil {
			return err
		}
	}
	g.auto.teed.Store(v.me.Name, true)
	return g.writeRecords(ctx, func(ctx context.Context, tx *store.Tx) error {
		if err := tx.SaveTee(ctx, v.me.Name, report); err != nil || r.ID == "" {
			return err
		}
		_, err := tx.AutoReview(ctx, r.ID)
		if again, err := found(err); again || err != nil {
			return err
		}
		return g.addCaptured(ctx, tx, r)
	})
}

// claimed returns a record with nothing in it that only the gate may say.
func claimed(agent string, r approval.AutoReview) (approval.AutoReview, error) {
	if r.ID == "" || r.Verdict == "" || r.Ending == "" || !opinion.Captured(r.Reviewer) {
		return r, approval.ErrInvalid.Errorf("a record needs an id, a verdict, an ending and the name of a reviewer that a tee knows")
	}
	if err := cmp.Or(lifecycle.CheckIdentifier("session_id", r.Session), lifecycle.CheckIdentifier("match", r.Match)); err != nil {
		return r, err
	}
	r.AutoReviewLink, r.RequestState = approval.AutoReviewLink{}, ""
	r, err := opinion.Clean(r)
	r.ID, r.Agent = wire.Digest("auto-review", agent, r.ID)[:store.IDLength], agent
	return r, err
}

// addCaptured stores a record, linked to its call if that came first.
func (g *Gate) addCaptured(ctx context.Context, tx *store.Tx, r approval.AutoReview) error {
	if r.Verdict == approval.OpinionFailed || r.Match == "" {
		return g.addRecord(ctx, tx, r, "") // after a failed review, a host runs no hook
	}
	calls, err := tx.Sightings(ctx, r, tx.Now.Add(-linkWindow))
	if err != nil {
		return err
	}
	for _, call := range calls {
		if err := tx.TakeSighting(ctx, call); err != nil {
			return err
		}
	}
	if r.Ambiguous = len(calls) > 1; len(calls) == 1 {
		r.AutoReviewLink = calls[0].AutoReviewLink
	}
	return g.addRecord(ctx, tx, r, r.Match)
}

// correlate links a proposed call to the record of its review, or leaves word
// for a record still to come. A fault here costs the link and nothing else.
func (g *Gate) correlate(ctx context.Context, call *approval.Call, r *approval.Request) {
	if _, teed := g.auto.teed.Load(r.Agent); !teed {
		return
	}
	s := store.Sighting{Agent: r.Agent, Match: call.Labels[approval.MatchLabel], AutoReviewLink: approval.AutoReviewLink{
		RequestID: r.ID, ExecutionID: call.ExecutionID, CallID: call.CallID, Downstream: answerOf(r.State),
	}}
	if s.Match == "" || lifecycle.CheckIdentifier("match", s.Match) != nil {
		s.Match = wire.Match(call.Action.ToolName, call.Parameters)
	}
	err := g.writeRecords(ctx, func(ctx context.Context, tx *store.Tx) error {
		since := tx.Now.Add(-linkWindow)
		if fresh, err := tx.AddSighting(ctx, s, since); err != nil || !fresh {
			return err
		}
		records, err := tx.Unclaimed(ctx, s, since)
		if err != nil || len(records) == 0 {
			return err
		}
		records = slices.DeleteFunc(records, func(r approval.AutoReview) bool { return r.Ambiguous })
		for _, record := range records {
			if record.Ambiguous = len(records) > 1; !record.Ambiguous {
				record.AutoReviewLink = s.AutoReviewLink
			}
			if err := tx.SaveLink(ctx, record); err != nil {
				return err
			}
		}
		return tx.TakeSighting(ctx, s) // it had a review, even if there is no telling which
	})
	if err != nil && ctx.Err() == nil {
		g.opts.Log.Warn("cannot link a call to its auto-review", "request", r.ID, "error", err)
	}
}

// answerOf returns what a proposal was told, given the state it was told in.
func answerOf(s approval.State) approval.Verdict {
	switch s {
	case approval.Allowed:
		return approval.Allow
	case approval.Denied, approval.Rejected:
		return approval.Deny
	default:
		return approval.Ask
	}
}

// AutoReviews lists records, newest first, and says why if there are none.
func (g *Gate) AutoReviews(ctx context.Context, c Caller, f store.AutoReviewFilter, p Paging) (page approval.AutoReviews, err error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return page, err
	}
	span, err := p.span()
	if err = cmp.Or(err, lifecycle.CheckIdentifier("execution_id", f.ExecutionID), lifecycle.CheckIdentifier("request_id", f.RequestID)); err != nil {
		return page, err
	}
	var tees []store.Tees
	var next int64
	err = g.readRecords(ctx, func(ctx context.Context, db store.Reader) (err error) {
		if tees, err = db.Tees(ctx, v.now.Add(-teeSilence)); err == nil {
			page.Items, next, err = db.AutoReviews(ctx, f, span)
		}
		return err
	})
	if err != nil {
		return page, err
	}
	page.Next, page.TeeLost = cursor(next), len(tees) > 0
	for _, t := range tees {
		page.Suspected, page.Dropped, page.TeeLost = page.Suspected+t.Suspected, page.Dropped+t.Dropped, page.TeeLost && !t.Live
	}
	for i := range page.Items {
		if err := v.addState(ctx, &page.Items[i]); err != nil {
			return page, err
		}
	}
	if len(page.Items) == 0 {
		page.EmptyReason, err = v.whyEmpty(ctx, f.ExecutionID, len(tees) > 0, page.TeeLost)
	}
	return page, err
}

func (v *view) whyEmpty(ctx context.Context, execution string, teed, lost bool) (string, error) {
	switch {
	case lost:
		return approval.EmptyTeeLost, nil
	case v.g.auto.current().Reviewer != nil:
		return approval.EmptyNothing, nil
	case !teed:
		return approval.EmptyNotSetUp, nil
	case execution == "":
		return approval.EmptyNothing, nil
	}
	calls, _, err := v.db.Requests(ctx, store.Filter{ExecutionID: execution}, store.Range{Limit: 1})
	if len(calls) == 0 {
		return approval.EmptyNothing, err
	}
	return approval.EmptyNotUsed, nil
}

// AutoReview returns a record with its context, by its id or a unique start of it.
func (g *Gate) AutoReview(ctx context.Context, c Caller, id string) (r approval.AutoReview, err error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return r, err
	}
	err = g.readRecords(ctx, func(ctx context.Context, db store.Reader) (err error) {
		r, err = db.AutoReview(ctx, id)
		return missing(err, "auto-review", id)
	})
	if err == nil {
		err = v.addState(ctx, &r)
	}
	return r, err
}

func (v *view) addState(ctx context.Context, r *approval.AutoReview) error {
	if r.RequestID == "" {
		return nil
	}
	request, err := v.db.Request(ctx, r.RequestID)
	r.RequestState = request.State
	_, err = found(err)
	return err
}
