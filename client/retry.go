package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/internal/core/breaker"
)

// call retries attempt for as long as [WithRetry] says, unless the breaker is open.
func (c *Client) call(ctx context.Context, attempt func() error) error {
	if err := c.breaker.admit(); err != nil {
		return err
	}
	err := c.retry(ctx, time.Time{}, attempt)
	if ctx.Err() == nil {
		c.breaker.record(err)
	}
	return err
}

// retry repeats attempt while its error is retryable. It gives up once until has
// passed and the outage has lasted for c.retryFor. The second condition keeps a
// client whose clock is ahead of the gate's from getting no retries at all.
func (c *Client) retry(ctx context.Context, until time.Time, attempt func() error) error {
	err := attempt()
	outage := time.Now()
	for b := (backoff{}); retryable(err); {
		if time.Since(outage) >= c.retryFor && time.Now().After(until) {
			break
		}
		c.retrying(err)
		if stop := b.sleepAfter(ctx, err); stop != nil {
			return fmt.Errorf("%w (%w)", err, stop)
		}
		last := err
		if err = attempt(); err != nil && ctx.Err() != nil {
			return fmt.Errorf("%w (%w)", last, ctx.Err())
		}
	}
	return err
}

// A busyError is a refusal that says when to try again. It is not
// [ErrUnreachable]: an agent must not be able to flood its way into whatever
// its caller does without a gate.
type busyError struct {
	error
	retryAfter time.Duration
}

func (e *busyError) Unwrap() error { return e.error }

// retryable reports whether another attempt may fare better.
func retryable(err error) bool {
	_, busy := errors.AsType[*busyError](err)
	return busy || errors.Is(err, ErrUnreachable)
}

// A backoff sleeps longer each time, with jitter so that the agents of a
// restarted gate do not all return at once.
type backoff struct{ ceiling time.Duration }

func (b *backoff) sleep(ctx context.Context) error {
	b.ceiling = min(max(2*b.ceiling, 50*time.Millisecond), 2*time.Second)
	return sleep(ctx, b.ceiling/2+rand.N(b.ceiling/2))
}

// sleepAfter also waits for as long as err asks, up to a few seconds.
func (b *backoff) sleepAfter(ctx context.Context, err error) error {
	if busy, ok := errors.AsType[*busyError](err); ok {
		_ = sleep(ctx, min(busy.retryAfter, 5*time.Second)) // the next sleep reports an ended ctx
	}
	return b.sleep(ctx)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// A sharedBreaker is the circuit breaker of a client and its copies.
type sharedBreaker struct {
	mu    sync.Mutex
	state breaker.Breaker
	cause error
}

func (b *sharedBreaker) admit() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.state.Admit(time.Now()) {
		return fmt.Errorf("not tried after %d failures in a row: %w", b.state.Failures, b.cause)
	}
	return nil
}

// record notes how a call ended. A refusal is an answer, so it is no failure.
func (b *sharedBreaker) record(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cause = err
	b.state.Record(errors.Is(err, ErrUnreachable), time.Now())
}
