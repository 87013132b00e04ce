package delivery

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	// inFlight is for each channel, so that one that hangs holds up no other.
	inFlight = 8
	// poll finds retries, reminders, and what other replicas have queued.
	poll = 500 * time.Millisecond

	usualAttempt   = 15 * time.Second
	longestAttempt = 25 * time.Second
	// lease outlasts an attempt, so that only a dead replica loses one.
	lease = 30 * time.Second

	// reportAfter attempts, a failure shows on the request; retries go on until patience ends.
	reportAfter = 3
	patience    = 24 * time.Hour
	// memory is how long a settled request's cards, and a handled message, are known.
	memory = 7 * 24 * time.Hour
)

// backoff doubles from a second to five minutes, less up to a quarter.
func backoff(attempts int) time.Duration {
	d := min(time.Second<<min(attempts-1, 16), 5*time.Minute)
	return d - rand.N(d/4)
}

// deliver is the one retry loop.
func (d *desk) deliver() {
	wake, cancel := d.store.Subscribe(store.Queued)
	defer cancel()
	var (
		busy          int
		quiet, tidied time.Time
		flushes       []chan struct{}
		// done carries the time until which the service asked to be left alone.
		done = make(chan time.Time, inFlight)
	)
	for {
		now := d.store.Now()
		if now.Sub(tidied) > time.Hour && d.gate.ForgetDeliveries(d.ctx, memory) == nil {
			tidied = now
		}
		if busy < inFlight && !now.Before(quiet) {
			// If the database is away, the sweeper says so and the next poll tries again.
			claimed, _ := d.gate.ClaimDeliveries(d.ctx, d.Name(), inFlight-busy, lease)
			for _, delivery := range claimed {
				busy++
				d.workers.Go(func() { done <- d.attempt(delivery) })
			}
		}
		for ; busy == 0 && len(flushes) > 0; flushes = flushes[1:] {
			close(flushes[0])
		}
		select {
		case <-d.ctx.Done():
			return
		case until := <-done:
			if busy--; until.After(quiet) {
				quiet = until
			}
		case flushed := <-d.flush:
			flushes = append(flushes, flushed)
		case <-wake:
		case <-time.After(poll):
		}
	}
}

// A job is one attempt at a delivery.
type job struct {
	*desk
	gate.Attempt
	// reached is true once the service has taken something.
	reached bool
}

// bounded limits one exchange with the service.
func (d *desk) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, d.settings.Timeout.Or(usualAttempt))
}

// attempt tries a delivery, and returns until when the service asked to be left alone.
func (d *desk) attempt(delivery store.Delivery) (quiet time.Time) {
	j := &job{desk: d, Attempt: gate.Attempt{Delivery: delivery}}
	ctx, cancel := d.bounded(d.ctx)
	err := j.run(ctx)
	cancel()
	now := d.store.Now()
	switch {
	case err == nil:
		// A failure that has merely ceased to matter stays on record.
		j.Recovered = j.Recovered || j.Reported && j.reached
		j.Reported, j.Attempts, j.Since = false, 0, now
	case d.ctx.Err() != nil: // we are stopping, which is no fault of the service's
		j.Again = now.Add(j.leastWait())
	default:
		quiet = j.fail(err, now)
	}
	ctx, cancel = context.WithTimeout(context.Background(), lease-longestAttempt)
	defer cancel()
	if err := d.gate.FinishDelivery(ctx, j.Attempt); err != nil {
		d.log.Warn("a delivery could not be recorded, and may be repeated", "channel", d.Name(), "error", err)
	}
	return quiet
}

func (j *job) leastWait() time.Duration {
	if j.Recipient == toForm {
		return formSettling
	}
	return 0
}

// fail sets when to try again, if ever, and reports a failure that has lasted.
func (j *job) fail(err error, now time.Time) (quiet time.Time) {
	f := channel.AsFailure(err)
	asked := min(f.After, time.Hour)
	final := f.Permanent || now.Sub(j.Since) > patience
	j.Again = time.Time{}
	if !final {
		j.Again = now.Add(max(asked, backoff(j.Attempts), j.leastWait()))
	}
	if !j.Reported && (final || j.Attempts >= reportAfter) {
		j.Failure, j.Reported = j.explain(err), true
		j.log.Warn("a delivery failed", "channel", j.Name(), "subject", j.Subject, "error", j.Failure, "retrying", !final)
	}
	return now.Add(asked)
}
