// Package load measures a running gate, for `fermata bench` and for the
// comparison with other systems.
package load

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Cycler is one client of the system under test.
type Cycler interface {
	// Cycle takes one call through propose, wait, decide, claim and result. It
	// leaves the waiter parked for park before it decides, and returns the time
	// from starting the decision until the waiter had it.
	Cycle(ctx context.Context, park time.Duration) (wake time.Duration, err error)
}

// Rate returns how many cycles a second the clients complete together, after a
// tenth of d to warm up. Any failed cycle fails the measurement.
func Rate[C Cycler](ctx context.Context, clients []C, d time.Duration) (float64, error) {
	var cycles atomic.Int64
	start := time.Now().Add(d / 10)
	end := start.Add(d)
	group, ctx := errgroup.WithContext(ctx)
	for _, c := range clients {
		group.Go(func() error {
			for ctx.Err() == nil {
				if _, err := c.Cycle(ctx, 0); err != nil {
					return err
				}
				if now := time.Now(); now.After(end) {
					break
				} else if now.After(start) {
					cycles.Add(1)
				}
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return float64(cycles.Load()) / d.Seconds(), err
}

// Wake returns the median time from a decision to its parked waiter, over n cycles.
func Wake(ctx context.Context, c Cycler, n int) (time.Duration, error) {
	return Median(n, func() (time.Duration, error) { return c.Cycle(ctx, 10*time.Millisecond) })
}

// Median returns the median of n measurements.
func Median(n int, measure func() (time.Duration, error)) (time.Duration, error) {
	times := make([]time.Duration, n)
	for i := range times {
		var err error
		if times[i], err = measure(); err != nil {
			return 0, err
		}
	}
	slices.Sort(times)
	return times[n/2], nil
}
