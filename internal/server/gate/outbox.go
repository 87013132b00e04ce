package gate

import (
	"context"
	"errors"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/notice"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// An Outbox queues the notifications that follow from a change, in the change's
// own transaction, so that neither can be stored without the other. It must not
// wait for anything.
type Outbox interface {
	// QueueChange is given the position in the log of the change's last event.
	QueueChange(ctx context.Context, tx *store.Tx, c *lifecycle.Change, position int64, roster policy.Roster) error
	QueueNotice(ctx context.Context, tx *store.Tx, e approval.Event, n *notice.Notice, roster policy.Roster) error
}

// Notify appends an event and, unless n is nil, queues a notice of it on the channels.
func (t *Txn) Notify(ctx context.Context, e approval.Event, n *notice.Notice) (position int64, err error) {
	if e.ID, err = t.Append(ctx, e); err != nil || n == nil {
		return e.ID, err
	}
	return e.ID, t.g.opts.Outbox.QueueNotice(ctx, t.Tx, e, n, t.Roster())
}

// Showable returns a request, masked, with its version. If then is set, it is
// shown as it stood at that earlier moment, for a webhook that tells of an event.
func (g *Gate) Showable(ctx context.Context, c Caller, id string, then *store.Progress) (approval.Request, int64, error) {
	v, err := g.Read(ctx, c, Admins)
	if err != nil {
		return approval.Request{}, 0, err
	}
	r, err := v.Request(ctx, id)
	if err != nil {
		return approval.Request{}, 0, err
	}
	if then != nil {
		if then.State != r.State {
			r.Result, r.Undo, r.ExpiresAt = nil, nil, time.Time{}
		}
		r.State, r.Approvals, r.Assignees, r.EscalationLevel = then.State, then.Approvals, then.Assignees, then.EscalationLevel
		r.Deadline, r.Reason = then.Deadline, then.Reason
		r.DecidedBy, r.DecidedByModel, r.DecidedAt = then.DecidedBy, then.DecidedByModel, then.DecidedAt
	}
	return v.Show(&r.Request), r.Version, nil
}

// ReportDelivery logs that a lane is failing, or with an empty failure, that it
// works again, and keeps a note of it on the request. It runs in the queue's
// transaction, so that a failure is logged exactly once.
func (g *Gate) ReportDelivery(ctx context.Context, c Caller, tx *store.Tx, lane store.Lane, failure string) error {
	e := approval.Event{Type: approval.EventDeliveryRecovered, Detail: map[string]string{"channel": lane.Channel}}
	place := lane.Channel
	if lane.Recipient != "" {
		e.Detail["recipient"], place = lane.Recipient, place+" ("+lane.Recipient+")"
	}
	if failure != "" {
		e.Type, e.Detail["error"] = approval.EventDeliveryFailed, failure
	}
	within := func(ctx context.Context, fn func(context.Context, *store.Tx) error) error { return fn(ctx, tx) }
	return g.writeWith(ctx, within, c, Admins, func(ctx context.Context, t *Txn) error {
		t.borrowed = true
		r, err := t.DB.Request(ctx, lane.Subject)
		if errors.Is(err, store.ErrNotFound) { // the subject is a notice's
			return t.Log(ctx, e)
		}
		notes, changed := r.WithDeliveryNote(place, failure)
		if err == nil && changed {
			r.Notes, r.UpdatedAt, e.Subject = notes, t.Now, r.Subject()
			_, err = t.Record(ctx, r, lifecycle.Change{Request: r.Request, Events: []approval.Event{e}})
		}
		return err
	})
}
