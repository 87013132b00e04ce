package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Perform is the second half of [Client.Do]. It runs fn under a permit from
// [Client.Acquire], renews the lease meanwhile, and reports the result, even
// if ctx has ended or fn panics. If the claim is lost, fn's context ends with
// the cause [ErrClaimLost].
//
// The output of a call that needed no person is reported only if the gate has a
// use for it: under an idempotency key, or when a grant or trust let it through.
// Otherwise the gate hears only whether a call that changes something worked, and
// it is no error if that one attempt fails.
func (c *Client) Perform(ctx context.Context, p Permit, fn Func, opts ...DoOption) (r *approval.Request, err error) {
	if p.Parameters == nil {
		return p.Request, errors.New("not run: the permit is empty")
	}
	// Results are worth a try even while the breaker is open.
	c = c.With(WithBreaker(0, 0))
	running, stop := context.WithCancelCause(ctx)
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	var renewer sync.WaitGroup
	if p.Claim.ClaimToken != "" {
		renewer.Go(func() { stop(c.renew(renewing, p)) })
	}

	var output any
	started := ctx.Err() == nil
	err = errors.New("the function panicked") // overwritten if fn returns
	defer func() {
		stopRenewing()
		renewer.Wait()
		stop(nil)
		if r = p.Request; errors.Is(err, ErrOutcomeUnknown) {
			return
		}
		failed := err != nil
		var unreported error
		if r, unreported = c.finish(ctx, p, output, err, newDoOptions(opts).changes()); unreported != nil {
			err = errors.Join(err, unreported)
		}
		if failed && started {
			r, err = c.undo(ctx, r, err, newDoOptions(opts))
		}
	}()
	if !started {
		return nil, fmt.Errorf("not run: %w", ctx.Err())
	}
	output, err = fn(running, p.Parameters)
	return nil, err
}

// renew keeps a claim alive until ctx ends, or returns why it could not.
func (c *Client) renew(ctx context.Context, p Permit) error {
	lease := time.Duration(p.Claim.LeaseSecs) * time.Second
	for end := time.Now().Add(lease); sleep(ctx, min(lease/3, time.Until(end)/2)) == nil; {
		asked := time.Now()
		inTime, cancel := context.WithDeadline(ctx, end)
		_, err := c.With(WithRetry(lease)).Claim(inTime, p.Request.ID, p.Claim)
		cancel()
		switch {
		case err == nil:
			end = asked.Add(lease)
		case ctx.Err() != nil:
		case !errors.Is(err, approval.ErrPaused) || time.Until(end) < lease/10:
			return fmt.Errorf("%w: %w", ErrClaimLost, err)
		}
	}
	return nil
}

// KeepsOutput reports whether the gate has a use for the call's output.
func (p Permit) KeepsOutput() bool {
	return p.Claim.ClaimToken != "" || p.Request.LiftedBy != "" || p.Request.IdempotencyKey != ""
}

// noteTimeout bounds the report of an outcome that nothing depends on.
const noteTimeout = 2 * time.Second

func (c *Client) finish(ctx context.Context, p Permit, output any, failure error, changes *approval.Changes) (*approval.Request, error) {
	r := p.Request
	ctx = context.WithoutCancel(ctx)
	if r.Result != nil {
		return r, nil // a read that was run again
	} else if !p.KeepsOutput() {
		if r.OnlyReads() {
			return r, nil
		}
		if done, err := c.With(WithRetry(0), WithTimeout(noteTimeout)).Report(ctx, r.ID, approval.Report{OK: new(failure == nil), Changes: changes}); err == nil {
			noted := *r // it has the call's own parameters, and the answer only the stored ones
			noted.Result, r = done.Result, &noted
		}
		return r, nil
	}
	report := newReport(output, failure)
	report.ClaimToken, report.Changes = p.Claim.ClaimToken, changes
	done, err := c.Report(ctx, r.ID, report)
	if errors.Is(err, approval.ErrTooLarge) || errors.Is(err, approval.ErrInvalid) {
		// The outcome matters more than the output and the files.
		report.Changes = nil
		withhold(&report, fmt.Errorf("the gate refused the output: %w", err))
		done, err = c.Report(ctx, r.ID, report)
	}
	if err != nil {
		return r, &UnreportedError{RequestID: r.ID, Report: report, Cause: err}
	}
	return done, nil
}

// undo runs the undo function, if there is one, and adds its troubles to cause.
func (c *Client) undo(ctx context.Context, r *approval.Request, cause error, o doOptions) (*approval.Request, error) {
	if o.undo == nil {
		return r, cause
	}
	// A function often fails because ctx ended; its work is still to be undone.
	ctx = context.WithoutCancel(ctx)
	err := o.undo(ctx)
	if err != nil {
		cause = errors.Join(cause, fmt.Errorf("undoing: %w", err))
	}
	undone, err := c.ReportUndo(ctx, r.ID, newReport(nil, err))
	if err != nil {
		return r, errors.Join(cause, errors.New("the undo was not recorded: "+err.Error()))
	}
	return undone, cause
}

func newReport(output any, failure error) approval.Report {
	report := approval.Report{OK: new(failure == nil)}
	if output == nil && failure == nil {
		return report
	} else if output == nil {
		// Whole, since the gate could not mask a secret that a cut went through.
		output = map[string]string{"error": failure.Error()}
	}
	switch data, err := wire.Marshal(output); {
	case err != nil:
		withhold(&report, fmt.Errorf("the output is not JSON: %w", err))
	case len(data) > wire.MaxBody/2:
		withhold(&report, fmt.Errorf("the output of %d bytes is too large to keep", len(data)))
	default:
		report.Output = data
	}
	return report
}

// withhold replaces a report's output by a note for people. It is marked, so
// that a later attempt does not take the note for what the function returned.
func withhold(report *approval.Report, why error) {
	report.Output, report.Withheld = wire.Member("error", why.Error()), true
}
