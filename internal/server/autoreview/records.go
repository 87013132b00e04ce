package autoreview

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/opinion"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	// linkWindow is how far apart a record and its call may arrive.
	linkWindow   = time.Minute
	teeLostAfter = 3 * approval.TeeInterval
)

// A Service keeps what models said of calls, and asks the gate's own reviewer.
// Records are no part of the gate's state: they have no events and grant nothing.
type Service struct {
	gate  *gate.Gate
	store *store.Store
	log   *slog.Logger

	settings atomic.Pointer[Settings]
	// since is the position of the log when the reviewer was last turned on.
	since  atomic.Int64
	memory memory
	// teeAgents has the names of the agents that a tee has reported for.
	teeAgents sync.Map
}

// New returns a service with no reviewer, which keeps its records in memory.
func New(g *gate.Gate, db *store.Store, log *slog.Logger) *Service {
	return &Service{gate: g, store: db, log: log, memory: memory{sightings: map[string][]*sighting{}, tees: map[string][]teeRun{}}}
}

func (s *Service) current() Settings { return *cmp.Or(s.settings.Load(), &Settings{}) }

// A recordReader and a recordWriter reach the records: in the database if the
// settings say to keep them, and otherwise in [memory].
type recordReader interface {
	AutoReview(ctx context.Context, prefix string) (approval.AutoReview, error)
	AutoReviews(context.Context, store.AutoReviewFilter, store.Range) ([]approval.AutoReview, int64, error)
	Tees(ctx context.Context, since time.Time) ([]store.Tees, error)
}

type recordWriter interface {
	recordReader
	AddAutoReview(ctx context.Context, r approval.AutoReview, match string) error
	SaveLink(context.Context, approval.AutoReview) error
	Unclaimed(ctx context.Context, call store.Sighting, since time.Time) ([]approval.AutoReview, error)
	AddSighting(ctx context.Context, call store.Sighting, before time.Time) (bool, error)
	TakeSighting(context.Context, store.Sighting) error
	Sightings(ctx context.Context, r approval.AutoReview, since time.Time) ([]store.Sighting, error)
	SaveTee(ctx context.Context, agent string, report approval.TeeReport) error
}

// writeRecords runs fn with no other writer at work.
func (s *Service) writeRecords(ctx context.Context, fn func(context.Context, recordWriter) error) error {
	if s.current().Keep != 0 {
		return s.store.Update(ctx, func(ctx context.Context, tx *store.Tx) error { return fn(ctx, tx) })
	}
	s.memory.Lock()
	defer s.memory.Unlock()
	s.memory.now = s.store.Now()
	return fn(ctx, &s.memory)
}

func (s *Service) readRecords(ctx context.Context, v *gate.View, fn func(context.Context, recordReader) error) error {
	if s.current().Keep != 0 {
		return fn(ctx, v.DB)
	}
	return s.writeRecords(ctx, func(ctx context.Context, m recordWriter) error { return fn(ctx, m) })
}

// TeeReport stores a tee's report. Its record comes from the agent's machine and is not trusted: it is
// masked and shortened again here, and no decision ever reads it.
func (s *Service) TeeReport(ctx context.Context, c gate.Caller, report approval.TeeReport) error {
	v, err := s.gate.Read(ctx, c, gate.Agents)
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
		if r, err = sanitise(v.Me.Name, *report.Record); err != nil {
			return err
		}
	}
	s.teeAgents.Store(v.Me.Name, true)
	return s.writeRecords(ctx, func(ctx context.Context, tx recordWriter) error {
		if err := tx.SaveTee(ctx, v.Me.Name, report); err != nil || r.ID == "" {
			return err
		}
		_, err := tx.AutoReview(ctx, r.ID)
		if again, err := store.Found(err); again || err != nil {
			return err
		}
		return s.addCaptured(ctx, tx, r)
	})
}

// sanitise validates an agent's record, and clears the fields that only the gate may fill in.
func sanitise(agent string, r approval.AutoReview) (approval.AutoReview, error) {
	if r.ID == "" || r.Verdict == "" || r.Ending == "" || !opinion.Captured(r.Reviewer) {
		return r, approval.ErrInvalid.Errorf("a record needs an id, a verdict, an ending and the name of a reviewer that a tee knows")
	}
	if err := cmp.Or(lifecycle.CheckIdentifier("session_id", r.Session), lifecycle.CheckIdentifier("match", r.Match)); err != nil {
		return r, err
	}
	r.AutoReviewLink, r.RequestState, r.Outdated = approval.AutoReviewLink{}, "", false
	r, err := opinion.Clean(r)
	r.ID, r.Agent = wire.Digest("auto-review", agent, r.ID)[:store.IDLength], agent
	return r, err
}

// addCaptured stores a record, linked to its call if that came first.
func (s *Service) addCaptured(ctx context.Context, tx recordWriter, r approval.AutoReview) error {
	if r.Verdict == approval.OpinionFailed || r.Match == "" {
		return tx.AddAutoReview(ctx, r, "") // after a failed review, a host runs no hook
	}
	calls, err := tx.Sightings(ctx, r, s.store.Now().Add(-linkWindow))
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
	return tx.AddAutoReview(ctx, r, r.Match)
}

// Link connects a proposed call to the record of its review. If the record has not arrived yet, the call
// is remembered for it. An error here loses only the link, so it is logged and not returned.
func (s *Service) Link(ctx context.Context, call *approval.Call, r *approval.Request) {
	if _, hasTee := s.teeAgents.Load(r.Agent); !hasTee {
		return
	}
	seen := store.Sighting{Agent: r.Agent, Match: call.Labels[approval.MatchLabel], AutoReviewLink: approval.AutoReviewLink{
		RequestID: r.ID, ExecutionID: call.ExecutionID, CallID: call.CallID, Downstream: answerOf(r.State),
	}}
	if seen.Match == "" || lifecycle.CheckIdentifier("match", seen.Match) != nil {
		seen.Match = wire.Match(call.Action.ToolName, call.Parameters)
	}
	err := s.writeRecords(ctx, func(ctx context.Context, tx recordWriter) error {
		since := s.store.Now().Add(-linkWindow)
		if fresh, err := tx.AddSighting(ctx, seen, since); err != nil || !fresh {
			return err
		}
		records, err := tx.Unclaimed(ctx, seen, since)
		if err != nil || len(records) == 0 {
			return err
		}
		records = slices.DeleteFunc(records, func(r approval.AutoReview) bool { return r.Ambiguous })
		for _, record := range records {
			if record.Ambiguous = len(records) > 1; !record.Ambiguous {
				record.AutoReviewLink = seen.AutoReviewLink
			}
			if err := tx.SaveLink(ctx, record); err != nil {
				return err
			}
		}
		return tx.TakeSighting(ctx, seen) // it had a review, even if there is no telling which
	})
	if err != nil && ctx.Err() == nil {
		s.log.Warn("cannot link a call to its auto-review", "request", r.ID, "error", err)
	}
}

// answerOf returns the verdict that a request in this state gives its agent.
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
func (s *Service) AutoReviews(ctx context.Context, c gate.Caller, f store.AutoReviewFilter, p gate.Paging) (page approval.AutoReviews, err error) {
	v, span, err := s.gate.ReadPage(ctx, c, gate.People, p)
	if err = cmp.Or(err, lifecycle.CheckIdentifier("execution_id", f.ExecutionID), lifecycle.CheckIdentifier("request_id", f.RequestID)); err != nil {
		return page, err
	}
	if f.ExecutionID, err = v.DB.ExecutionID(ctx, f.ExecutionID); err != nil {
		return page, err
	}
	var tees []store.Tees
	var next int64
	err = s.readRecords(ctx, v, func(ctx context.Context, db recordReader) (err error) {
		if tees, err = db.Tees(ctx, v.Now.Add(-teeLostAfter)); err == nil {
			page.Items, next, err = db.AutoReviews(ctx, f, span)
		}
		return err
	})
	if err != nil {
		return page, err
	}
	tees = slices.DeleteFunc(tees, func(t store.Tees) bool { return !v.Sees(t.Agent) })
	page.Next, page.TeeLost = gate.Cursor(next), len(tees) > 0
	for _, t := range tees {
		page.Suspected, page.Dropped, page.TeeLost = page.Suspected+t.Suspected, page.Dropped+t.Dropped, page.TeeLost && !t.Live
	}
	for i := range page.Items {
		if err := addState(ctx, v, &page.Items[i]); err != nil {
			return page, err
		}
	}
	page.Items = slices.DeleteFunc(page.Items, func(r approval.AutoReview) bool { return hidden(v, &r) })
	if len(page.Items) == 0 {
		page.EmptyReason, err = s.whyEmpty(ctx, v, f.ExecutionID, len(tees) > 0, page.TeeLost)
	}
	return page, err
}

func (s *Service) whyEmpty(ctx context.Context, v *gate.View, execution string, hasTee, lost bool) (string, error) {
	switch {
	case lost:
		return approval.EmptyTeeLost, nil
	case s.current().Reviewer != nil:
		return approval.EmptyNothing, nil
	case !hasTee:
		return approval.EmptyNotSetUp, nil
	case execution == "":
		return approval.EmptyNothing, nil
	}
	calls, _, err := v.DB.Search(ctx, store.Query{Filter: store.Filter{ExecutionID: execution}}, store.Range{Limit: 1})
	if len(calls) == 0 {
		return approval.EmptyNothing, err
	}
	return approval.EmptyNotUsed, nil
}

// AutoReview returns a record with its context, by its id or a unique start of it.
func (s *Service) AutoReview(ctx context.Context, c gate.Caller, id string) (r approval.AutoReview, err error) {
	v, err := s.gate.Read(ctx, c, gate.People)
	if err != nil {
		return r, err
	}
	err = s.readRecords(ctx, v, func(ctx context.Context, db recordReader) (err error) {
		r, err = db.AutoReview(ctx, id)
		return err
	})
	if err == nil {
		err = addState(ctx, v, &r)
	}
	if err == nil && hidden(v, &r) {
		r, err = approval.AutoReview{}, store.ErrNotFound
	}
	return r, gate.Missing(err, "auto-review", id)
}

// hidden applies the caller's scope to a record from memory. It must have had its
// state added, which is found only if the caller sees its request.
func hidden(v *gate.View, r *approval.AutoReview) bool {
	return r.RequestState == "" && !v.Sees(r.Agent)
}

func addState(ctx context.Context, v *gate.View, r *approval.AutoReview) error {
	r.ExecutionID, r.CallID, r.Session = redact.Name(r.ExecutionID), redact.Name(r.CallID), redact.Name(r.Session)
	if r.RequestID == "" {
		return nil
	}
	request, err := v.DB.Request(ctx, r.RequestID)
	r.RequestState = request.State
	r.Outdated = slices.ContainsFunc(request.Edits, func(e approval.Edit) bool { return e.Revision > r.Revision })
	_, err = store.Found(err)
	return err
}
