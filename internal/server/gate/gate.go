// Package gate is the one guarded path to Fermata's state. Every door (the
// API, the console, a chat button) authenticates its caller and then calls a
// method here, which authorises, loads, applies the pure rules, commits the
// change together with its audit events, and wakes whoever waits.
//
// An error that the caller may see is an [*approval.Problem]. After any other,
// the change may or may not have been made, and it is safe to try again.
package gate

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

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
	// OnCall returns a schedule's shift at a time. It is called inside
	// transactions, so it must not wait.
	OnCall func(schedule string, at time.Time) policy.Shift
	Log    *slog.Logger
}

// A Gate is safe for concurrent use.
type Gate struct {
	opts   Options
	store  *store.Store
	cached atomic.Pointer[regime]

	waiters *waiters
	auto    autoReviews
	// counted is the days of the last overview.
	counted atomic.Pointer[[]Day]
	// settingsError holds a string: why the settings file is not in force, if it is not.
	settingsError atomic.Value

	draining chan struct{}
	drain    sync.Once
}

// New returns a gate. It refuses a signing key that is not the database's,
// since checkpoints under two keys could not be told from a forgery.
func New(ctx context.Context, o Options) (*Gate, error) {
	g := &Gate{opts: o, store: o.Store, waiters: newWaiters(), draining: make(chan struct{})}
	err := g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
		switch key, err := t.db.VerifierKey(ctx); {
		case err != nil || key == o.Signer.VerifierKey():
			return err
		case key != "":
			return errors.New("the signing key is not the one that this database's log was started with; point FERMATA_SIGNING_KEY_FILE at that key")
		}
		if err := t.tx.SetVerifierKey(ctx, o.Signer.VerifierKey()); err != nil {
			return err
		}
		return t.log(ctx, approval.Event{Type: approval.EventLogStarted, Detail: map[string]string{"key": o.Signer.VerifierKey()}})
	})
	return g, err
}

// A view is what one authorised operation sees.
type view struct {
	*regime
	g   *Gate
	db  store.Reader
	now time.Time
	// me is the caller, as the regime has them now.
	me    approval.Principal
	actor approval.Actor
}

// A txn is a view that can write.
type txn struct {
	view
	tx *store.Tx
}

// read authorises an operation that changes nothing.
func (g *Gate) read(ctx context.Context, c Caller, who audience) (*view, error) {
	v, err := g.present(ctx)
	if err != nil {
		return nil, err
	}
	return v, v.admit(c, who)
}

// write authorises an operation and runs it in a transaction, under the rules
// of [store.Store.Update]. The caller's access is checked inside it, so nothing
// is done in the name of someone whose revocation has committed.
func (g *Gate) write(ctx context.Context, c Caller, who audience, fn func(context.Context, *txn) error) error {
	return g.writeWith(ctx, g.store.Update, c, who, fn)
}

// writePause is write for a change that starts or ends a pause. Starting one
// works on a full disk too.
func (g *Gate) writePause(ctx context.Context, c Caller, who audience, paused bool, fn func(context.Context, *txn) error) error {
	if paused {
		return g.writeWith(ctx, g.store.UpdateUrgently, c, who, fn)
	}
	return g.write(ctx, c, who, fn)
}

func (g *Gate) writeWith(ctx context.Context, update func(context.Context, func(context.Context, *store.Tx) error) error,
	c Caller, who audience, fn func(context.Context, *txn) error,
) error {
	if err := who.admits(c.principal); err != nil {
		return err
	}
	var refusal error
	err := update(ctx, func(ctx context.Context, tx *store.Tx) error {
		refusal = nil
		t := &txn{view: view{g: g, db: tx.Reader, now: tx.Now}, tx: tx}
		if err := t.refresh(ctx); err != nil {
			return err
		}
		if err := t.admit(c, who); err != nil {
			return err
		}
		err := fn(ctx, t)
		if r, ok := errors.AsType[recorded](err); ok {
			refusal, err = r.error, nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return refusal
}

// recorded marks a refusal whose transaction commits all the same, because it
// holds the record of that refusal.
type recorded struct{ error }

// refresh makes the view's regime the transaction's.
func (t *txn) refresh(ctx context.Context) (err error) {
	t.regime, err = t.g.regimeAt(ctx, t.db, t.tx.Epoch())
	return err
}

// missing turns the store's answer about an id into one for the caller.
func missing(err error, what, id string) error {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return approval.ErrNotFound.Errorf("there is no %s %.100q", what, id)
	case errors.Is(err, store.ErrAmbiguous):
		return approval.ErrAmbiguous.Errorf("more than one %s starts with %q; give more of the id", what, id)
	}
	return err
}

// found reports whether a look-up matched, for those where no match is no error.
func found(err error) (bool, error) {
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Drain ends every wait and event stream, now and from now on, so that the
// server can stop. Their requests stay as they are.
func (g *Gate) Drain() { g.drain.Do(func() { close(g.draining) }) }
