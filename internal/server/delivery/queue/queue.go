// Package queue is the retry loop. It leases a channel's due deliveries from the
// store, has each one sent, and records the outcome. It does not know what is sent.
package queue

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	// maxInFlight is for each channel, so a channel that hangs holds up no other.
	maxInFlight = 8
	// pollInterval is how soon retries, reminders and other replicas' deliveries are found.
	pollInterval = 500 * time.Millisecond
	// lease is longer than any attempt, so only a replica that has died loses one.
	lease = channel.MaxTimeout + 5*time.Second
	// A failure shows on the request after reportAfter attempts. Retries go on until maxAge.
	reportAfter = 3
	maxAge      = 24 * time.Hour
	// Retention is how long a finished request's cards, and the ids of handled messages, are kept.
	Retention = 7 * 24 * time.Hour
)

// An Attempt is one try at a delivery. The sender fills in what happened.
type Attempt struct {
	store.Delivery
	// Version is that of the request as it was shown.
	Version int64
	// RetryAt is when to come back to the delivery, or zero if it is finished.
	// After an error, the queue sets it, to at least MinWait from now.
	RetryAt time.Time
	MinWait time.Duration
	// Failure, if set, goes into the log and onto the request, so it must hold no secret.
	Failure string
	// Reached says that the service accepted something. Recovered takes the
	// lane's earlier failure, if it had one, off the request.
	Reached, Recovered bool

	posts []store.Post
}

// Save has a post stored when the attempt ends, whether or not it succeeds.
func (a *Attempt) Save(p store.Post) {
	a.posts = append(slices.DeleteFunc(a.posts, func(q store.Post) bool { return q.Round == p.Round }), p)
}

// A Reporter shows people that a lane is failing, or with an empty failure,
// that it works again. It is all that the queue needs of the gate.
type Reporter interface {
	ReportDelivery(ctx context.Context, c gate.Caller, tx *store.Tx, lane store.Lane, failure string) error
}

// A Worker works through one channel's deliveries.
type Worker struct {
	Channel  *channel.Channel
	Store    *store.Store
	Send     func(context.Context, *Attempt) error
	Reporter Reporter
	Log      *slog.Logger
	// Idle receives channels, each of which is closed once nothing is due or under way.
	Idle chan chan struct{}
}

// Backoff doubles from a second to five minutes, less a random part of up to a quarter.
func Backoff(attempts int) time.Duration {
	d := min(time.Second<<min(attempts-1, 16), 5*time.Minute)
	return d - rand.N(d/4)
}

// Run returns once ctx has ended and the attempts under way have been recorded.
func (w *Worker) Run(ctx context.Context) {
	wake, cancel := w.Store.Subscribe(store.Queued)
	defer cancel()
	var (
		inFlight               int
		pausedUntil, cleanedAt time.Time
		idlers                 []chan struct{}
		// done carries the time until which the service has asked not to be called.
		done     = make(chan time.Time, maxInFlight)
		attempts sync.WaitGroup
	)
	defer attempts.Wait()
	clean := func(ctx context.Context, tx *store.Tx) error { return tx.ForgetDeliveries(ctx, tx.Now.Add(-Retention)) }
	for {
		now := w.Store.Now()
		if now.Sub(cleanedAt) > time.Hour && w.Store.Update(ctx, clean) == nil {
			cleanedAt = now
		}
		if inFlight < maxInFlight && !now.Before(pausedUntil) {
			for _, d := range w.claim(ctx, maxInFlight-inFlight) {
				inFlight++
				attempts.Go(func() { done <- w.attempt(ctx, &Attempt{Delivery: d}) })
			}
		}
		for ; inFlight == 0 && len(idlers) > 0; idlers = idlers[1:] {
			close(idlers[0])
		}
		select {
		case <-ctx.Done():
			return
		case until := <-done:
			if inFlight--; until.After(pausedUntil) {
				pausedUntil = until
			}
		case idle := <-w.Idle:
			idlers = append(idlers, idle)
		case <-wake:
		case <-time.After(pollInterval):
		}
	}
}

// claim leases up to limit due deliveries, at most one of each lane. If the
// database fails it returns none: the sweeper logs that, and the next poll tries again.
func (w *Worker) claim(ctx context.Context, limit int) (claimed []store.Delivery) {
	// An idle channel must not compete for the log's lock.
	if due, err := w.Store.DueDeliveries(ctx, w.Channel.Name, w.Store.Now(), 1); len(due) == 0 || err != nil {
		return nil
	}
	err := w.Store.Update(ctx, func(ctx context.Context, tx *store.Tx) error {
		due, err := tx.DueDeliveries(ctx, w.Channel.Name, tx.Now, limit)
		for claimed = nil; err == nil && len(due) > 0; due = due[1:] {
			if d := due[0]; !slices.ContainsFunc(claimed, func(c store.Delivery) bool { return c.Lane == d.Lane }) {
				err = tx.Lease(ctx, &d, tx.Now.Add(lease))
				claimed = append(claimed, d)
			}
		}
		return err
	})
	if err != nil {
		return nil
	}
	return claimed
}

// attempt tries a delivery, and returns until when the service has asked not to be called.
func (w *Worker) attempt(ctx context.Context, a *Attempt) (pausedUntil time.Time) {
	sending, cancel := w.Channel.WithTimeout(ctx)
	err := w.Send(sending, a)
	cancel()
	switch now := w.Store.Now(); {
	case err == nil:
		// If there was nothing left to send, an earlier failure stays on record.
		a.Recovered = a.Recovered || a.Reported && a.Reached
		a.Reported, a.Attempts, a.Since = false, 0, now
	case ctx.Err() != nil: // the server is stopping, which is not the service's fault
		a.RetryAt = now.Add(a.MinWait)
	default:
		pausedUntil = w.scheduleRetry(a, err, now)
	}
	recording, cancel := context.WithTimeout(context.Background(), lease-channel.MaxTimeout)
	defer cancel()
	if err := w.Store.Update(recording, func(ctx context.Context, tx *store.Tx) error { return w.record(ctx, tx, a) }); err != nil {
		w.Log.Warn("a delivery could not be recorded, and may be repeated", "channel", w.Channel.Name, "error", err)
	}
	return pausedUntil
}

// scheduleRetry sets when to try again, if ever, and reports a failure that has lasted.
func (w *Worker) scheduleRetry(a *Attempt, err error, now time.Time) (pausedUntil time.Time) {
	f := channel.AsFailure(err)
	retryAfter := min(f.After, time.Hour)
	final := f.Permanent || now.Sub(a.Since) > maxAge
	a.RetryAt = time.Time{}
	if !final {
		a.RetryAt = now.Add(max(retryAfter, Backoff(a.Attempts), a.MinWait))
	}
	if !a.Reported && (final || a.Attempts >= reportAfter) {
		a.Failure, a.Reported = w.Channel.Explain(err), true
		w.Log.Warn("a delivery failed", "channel", w.Channel.Name, "subject", a.Subject, "error", a.Failure, "retrying", !final)
	}
	return now.Add(retryAfter)
}

// record stores the outcome of an attempt, and frees its lane.
func (w *Worker) record(ctx context.Context, tx *store.Tx, a *Attempt) error {
	err := tx.Release(ctx, a.Delivery, a.RetryAt)
	if err == nil && len(a.posts) > 0 {
		err = savePosts(ctx, tx, a)
	}
	if err != nil || a.Failure == "" && !a.Recovered {
		return err
	}
	return w.Reporter.ReportDelivery(ctx, gate.System, tx, a.Lane, a.Failure)
}

func savePosts(ctx context.Context, tx *store.Tx, a *Attempt) error {
	r, err := tx.Request(ctx, a.Subject)
	for _, p := range a.posts {
		err = cmp.Or(err, tx.SavePost(ctx, p))
	}
	if err == nil && r.Version != a.Version { // the request changed while its card was being sent
		err = tx.QueueNow(ctx, a.Lane, store.Refresh)
	}
	return cmp.Or(err, tx.SettlePosts(ctx, a.Subject, r.State == approval.Pending))
}
