package tee

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/dialect"
	"github.com/fermata-gate/fermata/internal/core/opinion"
)

// Past either bound, an exchange is dropped instead of waiting to be recorded.
const (
	maxWaiting = 256
	maxBacklog = 64 << 20
)

const reportTimeout = 5 * time.Second

// enqueue never waits.
func (t *Tee) enqueue(x *exchange) {
	if !x.possible() {
		return
	}
	x.weight = x.size()
	if t.backlog.Add(x.weight) <= maxBacklog {
		select {
		case t.finished <- x:
			return
		default:
		}
	}
	t.backlog.Add(-x.weight)
	t.dropped.Add(1)
}

// Run records exchanges and keeps in touch with the gate, until ctx ends.
func (t *Tee) Run(ctx context.Context) {
	defer t.transport.CloseIdleConnections()
	failing := false
	for x := (*exchange)(nil); ; {
		err := t.report(ctx, x)
		switch {
		case err != nil && !failing && ctx.Err() == nil:
			t.opts.Log.Warn("cannot report to the gate; traffic still passes, and records are lost", "error", err)
		case err == nil && failing:
			t.opts.Log.Info("reporting to the gate again")
		}
		failing = err != nil
		select {
		case x = <-t.finished:
			t.backlog.Add(-x.weight)
		case <-time.After(approval.TeeInterval):
			x = nil
		case <-ctx.Done():
			return
		}
	}
}

// report sends the gate the counts, with the record of x if x was a review.
func (t *Tee) report(ctx context.Context, x *exchange) (err error) {
	losing := x != nil
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the recorder panicked: %v", cause)
		}
		if err != nil && losing {
			t.dropped.Add(1)
		}
	}()
	report := approval.TeeReport{Tee: t.id}
	if x != nil {
		if report.Record, err = t.record(x); err != nil {
			return err
		}
		losing = report.Record != nil
	}
	report.Suspected, report.Dropped = t.suspected.Load(), t.dropped.Load()
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	return t.opts.Report(ctx, report)
}

// record returns nil if x was no review.
func (t *Tee) record(x *exchange) (*approval.AutoReview, error) {
	body, unreadable := x.request.decoded(x.header)
	call, suspected := opinion.Recognise(x.header, body)
	if suspected {
		t.suspected.Add(1)
	}
	if call == nil {
		if unreadable != nil {
			t.opts.Log.Warn("a request that may be a reviewer's was not recorded", "error", unreadable)
		}
		return nil, nil
	}
	r, ok := x.outcome(call)
	if !ok {
		return nil, nil
	}
	r.ID, r.Provider, r.Millis = rand.Text(), t.upstream.Host, x.took.Milliseconds()
	r, err := opinion.Clean(r, x.credentials()...)
	return &r, err
}

func (x *exchange) outcome(call *opinion.Call) (approval.AutoReview, bool) {
	switch {
	case x.failure != nil && x.hungUp:
		return call.Failed(approval.EndCancelled, "the caller hung up before any reply"), true
	case x.failure != nil:
		return call.Failed(approval.EndUnreachable, x.failure.Error()), true
	}
	body, err := x.reply.decoded(x.replyHeader)
	if err != nil {
		return call.Failed(approval.EndUnreadable, "the reply was passed on unread: "+err.Error()), true
	}
	r := dialect.Response{Status: x.status, ContentType: x.replyHeader.Get("Content-Type"), Body: body}
	if !x.reply.ended() {
		if r.Cut = approval.EndTruncated; x.hungUp {
			r.Cut = approval.EndCancelled
		}
	}
	return call.Answered(r)
}
