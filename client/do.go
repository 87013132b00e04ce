package client

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// A Func carries out a call. It must act on the parameters it is given, which
// a person may have edited. Its output is reported to the gate as JSON.
type Func func(ctx context.Context, parameters json.RawMessage) (output any, err error)

// A DoOption configures [Client.Do] and its steps.
type DoOption func(*doOptions)

type doOptions struct {
	held    func(*approval.Request)
	undo    func(context.Context) error
	lease   time.Duration
	changes func() *approval.Changes
	facts   func(*approval.Request) *approval.FreshFacts
}

func newDoOptions(opts []DoOption) doOptions {
	o := doOptions{held: func(*approval.Request) {}, lease: 15 * time.Minute, changes: func() *approval.Changes { return nil }}
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// OnHeld calls f when the call has to wait, and again when its request is seen
// to have changed. A request that is held though approved is paused.
func OnHeld(f func(*approval.Request)) DoOption {
	return func(o *doOptions) { o.held = f }
}

// WithUndo runs f when the function fails, or when a call whose
// FallbackOnReject is [approval.Rollback] is rejected. How that went is
// reported to the gate.
func WithUndo(f func(context.Context) error) DoOption {
	return func(o *doOptions) { o.undo = f }
}

// WithChanges calls f once the function has ended, and reports the changed files
// that it returns along with the result. They show in the execution's report.
func WithChanges(f func() *approval.Changes) DoOption {
	return func(o *doOptions) { o.changes = f }
}

// WithFreshFacts calls f just before an approval is claimed. If f returns facts
// that are worse than those approved, the call goes back to people and waits again.
func WithFreshFacts(f func(*approval.Request) *approval.FreshFacts) DoOption {
	return func(o *doOptions) { o.facts = f }
}

// WithLease sets how long the gate waits without hearing from a running
// function before it calls the outcome unknown. The default is 15 minutes; the
// least is a second.
func WithLease(d time.Duration) DoOption {
	return func(o *doOptions) { o.lease = max(d.Truncate(time.Second), time.Second) }
}

// Do proposes call, waits for the gate, and runs fn at most once: only if the
// call is allowed, or approved and claimed by this very attempt. It returns
// the request as last seen, which is nil only if the gate never answered.
//
// The error is fn's own if fn ran, joined by an [*UnreportedError] if its
// result could not be recorded. Any other error means that fn did not run: a
// [*RefusedError], [ErrUnreachable], a problem, or that of ctx. When ctx ends
// the request stays open, and the same call joins it later.
//
// With an idempotency key, a call that has already succeeded returns its
// request, Result included, without running fn; one that failed or whose
// outcome is unknown is refused with [ErrTaken]. A read that needed no person runs
// again if the gate does not have its output. Without a key, a call whose
// request another attempt claimed is proposed anew.
func (c *Client) Do(ctx context.Context, call approval.Call, fn Func, opts ...DoOption) (*approval.Request, error) {
	r, err := c.Propose(ctx, call)
	if err != nil {
		return nil, err
	}
	permit, err := c.Acquire(ctx, call, r, opts...)
	if err == nil {
		return c.Perform(ctx, permit, fn, opts...)
	}
	r = permit.Request
	switch {
	case errors.Is(err, ErrTaken):
		return c.storedResult(ctx, r)
	case errors.Is(err, ErrRejected) && r.FallbackOnReject == approval.Rollback && r.Undo == nil:
		return c.undo(ctx, r, err, newDoOptions(opts))
	}
	return r, err
}

// storedResult waits for the attempt that took r, and answers with its result.
func (c *Client) storedResult(ctx context.Context, r *approval.Request) (*approval.Request, error) {
	for b := (backoff{}); r.State == approval.Executing; {
		if err := b.sleep(ctx); err != nil {
			return r, err
		}
		next, err := c.Get(ctx, r.ID)
		if err != nil {
			return r, err
		}
		r = next
	}
	if r.Result == nil || !r.Result.OK {
		return r, &RefusedError{Request: r}
	}
	return r, nil
}
