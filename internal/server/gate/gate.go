// Package gate is the one guarded path to Fermata's state. Every door (the
// API, the console, a chat button) authenticates its caller and then calls a
// method here, which authorises, loads, applies the pure rules, commits the
// change together with its audit events, and wakes whoever waits.
//
// This package has the operations on requests, grants, pauses, the policy and
// the log. Packages identity, reviews, dashboard and autoreview add theirs on the
// same path, through [Gate.Read] and [Gate.Write].
//
// An error that the caller may see is an [*approval.Problem]. After any other,
// the change may or may not have been made, and it is safe to try again.
package gate

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Options are a gate's parts.
type Options struct {
	Store  *store.Store
	Signer *audit.Signer
	Outbox Outbox
	// Own names this server's files and addresses, which no agent may touch.
	Own risk.Own
	// PublicURL returns where people reach the console.
	PublicURL func() string
	Reviews   ReviewSteps
	// Finder may be nil.
	Finder Finder
	// OnCall returns a schedule's shift at a time. It is called inside
	// transactions, so it must not wait.
	OnCall func(schedule string, at time.Time) policy.Shift
	Log    *slog.Logger
}

// ReviewSteps are the changes to reviews that come with the gate's own
// operations: a sweep, resuming an execution, revoking an agent, pruning and erasing.
type ReviewSteps interface {
	// Expire applies the time that has passed to one review.
	Expire(ctx context.Context, t *Txn, id string) error
	// Release lets an execution go on although its reviews are only partly decided.
	Release(ctx context.Context, t *Txn, e approval.Execution) (released bool, err error)
	// Withdraw discards the open reviews of an agent.
	Withdraw(ctx context.Context, t *Txn, agent string) error
	// Prune removes the contents of up to limit reviews that closed before a time.
	Prune(ctx context.Context, t *Txn, before time.Time, limit int) (int, error)
	// EraseSecrets is the part of [Gate.EraseSecrets] that is about reviews.
	EraseSecrets(ctx context.Context, g *Gate, c Caller) error
}

// A Gate is safe for concurrent use.
type Gate struct {
	opts   Options
	store  *store.Store
	cached atomic.Pointer[config]

	waiters   *waiters
	admission admission
	resumer   resumer
	// settingsError holds a string: why the settings file is not in force, if it is not.
	settingsError atomic.Value

	draining chan struct{}
	drain    sync.Once
}

// New returns a gate. It refuses a signing key other than the one that the database's log was started
// with, because checkpoints signed by a second key would look like forgeries.
func New(ctx context.Context, o Options) (*Gate, error) {
	g := &Gate{opts: o, store: o.Store, waiters: newWaiters(), draining: make(chan struct{})}
	g.admission.room, g.resumer.turn = semaphore.NewWeighted(maxBulk), semaphore.NewWeighted(1)
	err := g.Write(ctx, System, Admins, func(ctx context.Context, t *Txn) error {
		switch key, err := t.DB.VerifierKey(ctx); {
		case err != nil || key == o.Signer.VerifierKey():
			return err
		case key != "":
			return errors.New("the signing key is not the one that this database's log was started with; point FERMATA_SIGNING_KEY_FILE at that key")
		}
		if err := t.Tx.SetVerifierKey(ctx, o.Signer.VerifierKey()); err != nil {
			return err
		}
		return t.Log(ctx, approval.Event{Type: approval.EventLogStarted, Detail: map[string]string{"key": o.Signer.VerifierKey()}})
	})
	return g, err
}

// A View is what one authorised operation sees.
type View struct {
	*config
	g *Gate
	// DB has only what the caller may see, so a read cannot forget to leave the rest out. In a transaction
	// it has everything, since the rules must hold whoever acts: load what the caller names through [View.Seen].
	DB  store.Reader
	Now time.Time
	// Me is the caller as they are now, and Actor is how events name them.
	Me    approval.Principal
	Actor approval.Actor
	door  string
}

// A Txn is a [View] inside a transaction, and so can write.
type Txn struct {
	*View
	Tx *store.Tx
	// done has the results of this operation's detours, by their keys.
	done map[string]any
	// staged has the calls that those detours wrote ahead.
	staged *[]*store.EncodedCall
	// borrowed is true if the transaction is someone else's, and so cannot be run again.
	borrowed bool
	// steps counts the lifecycle's steps so far, and inputSize is that of what the caller gives them.
	steps, inputSize int
}

// Read authorises an operation that changes nothing.
func (g *Gate) Read(ctx context.Context, c Caller, who Audience) (*View, error) {
	v, err := g.anonymousView(ctx)
	if err != nil {
		return nil, err
	}
	if err := v.admit(c, who); err != nil {
		return nil, err
	}
	v.DB = v.Seen().WithBulkyLoader(func(id, _ string, size int) (store.Request, error) {
		release, err := g.admission.admit(ctx, v.Me.Name, size)
		if err != nil {
			return store.Request{}, err
		}
		defer release()
		return g.store.Request(ctx, id)
	})
	return v, nil
}

// Write authorises an operation and runs it in a transaction, under the rules of [store.Store.Update]. The
// caller's access is checked inside the transaction, so someone who has just been revoked cannot slip a change in.
func (g *Gate) Write(ctx context.Context, c Caller, who Audience, fn func(context.Context, *Txn) error) error {
	return g.writeWith(ctx, g.store.Update, c, who, fn)
}

// writePause is write for a change that starts or ends a pause. Starting one
// works on a full disk too.
func (g *Gate) writePause(ctx context.Context, c Caller, who Audience, paused bool, fn func(context.Context, *Txn) error) error {
	if paused {
		return g.writeWith(ctx, g.store.UpdateUrgently, c, who, fn)
	}
	return g.Write(ctx, c, who, fn)
}

func (g *Gate) writeWith(ctx context.Context, update func(context.Context, func(context.Context, *store.Tx) error) error,
	c Caller, who Audience, fn func(context.Context, *Txn) error,
) error {
	if err := who.Check(c.principal); err != nil {
		return err
	}
	var refusal error
	var staged []*store.EncodedCall
	done := map[string]any{}
	change := func(ctx context.Context, tx *store.Tx) error {
		refusal = nil
		t := &Txn{View: &View{g: g, Now: tx.Now}, Tx: tx, done: done, staged: &staged}
		t.DB = tx.WithBulkyLoader(func(id, stamp string, size int) (store.Request, error) {
			return outside(ctx, t, size, "load "+id+" "+stamp,
				func(ctx context.Context) (store.Request, error) { return g.store.Request(ctx, id) })
		})
		if err := t.refresh(ctx); err != nil {
			return err
		}
		if err := t.admit(c, who); err != nil {
			return err
		}
		if err := refuseAuditor(t.Me); err != nil && who != Themselves {
			return err
		}
		err := fn(ctx, t)
		if r, ok := errors.AsType[recorded](err); ok {
			refusal, err = r.error, nil
		}
		return err
	}
	var release func()
	defer func() {
		if release != nil {
			release()
		}
		for _, c := range staged {
			g.store.Unstage(ctx, c)
		}
	}()
	for {
		err := update(ctx, change)
		d, ok := errors.AsType[detour](err)
		if !ok {
			return cmp.Or(err, refusal)
		}
		if d.size > 0 && release == nil && !c.admitted {
			// The wait may be long, so start again afterwards, from the time and the state that are then.
			if release, err = g.admission.admit(ctx, c.principal.Name, d.size); err != nil {
				return err
			}
		} else if done[d.key] = d.work(ctx); ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// Recorded wraps a refusal so that [Gate.Write] commits before returning it. That
// keeps the event about the refusal, and any deadline that was applied on the way.
func Recorded(refusal error) error { return recorded{refusal} }

type recorded struct{ error }

// refresh loads the policy, principals and pauses as this transaction sees them.
func (t *Txn) refresh(ctx context.Context) (err error) {
	t.config, err = t.g.configAt(ctx, t.DB, t.Tx.Epoch())
	return err
}

// Missing turns the store's "not found" or "ambiguous" into a problem that the caller can read.
func Missing(err error, what, id string) error {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return approval.ErrNotFound.Errorf("there is no %s %.100q", what, id)
	case errors.Is(err, store.ErrAmbiguous):
		return approval.ErrAmbiguous.Errorf("more than one %s starts with %q; give more of the id", what, id)
	}
	return err
}

// Drain ends every wait and event stream, now and from now on, so that the
// server can stop. Their requests stay as they are.
func (g *Gate) Drain() { g.drain.Do(func() { close(g.draining) }) }
