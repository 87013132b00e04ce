package gate

import (
	"context"
	"errors"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Showable returns a request, masked, with its version. If then is set, it is
// shown as it stood at that earlier moment, for a webhook that tells of an event.
func (g *Gate) Showable(ctx context.Context, id string, then *store.Progress) (approval.Request, int64, error) {
	v, err := g.read(ctx, System, admins)
	if err != nil {
		return approval.Request{}, 0, err
	}
	r, err := v.request(ctx, id)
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
	return v.show(&r.Request), r.Version, nil
}

// ReportDelivery logs that a lane is failing, or with an empty failure, that it
// works again, and keeps a note of it on the request. It runs in the queue's
// transaction, so that a failure is logged exactly once.
func (g *Gate) ReportDelivery(ctx context.Context, tx *store.Tx, lane store.Lane, failure string) error {
	e := approval.Event{Type: approval.EventDeliveryRecovered, Detail: map[string]string{"channel": lane.Channel}}
	place := lane.Channel
	if lane.Recipient != "" {
		e.Detail["recipient"], place = lane.Recipient, place+" ("+lane.Recipient+")"
	}
	if failure != "" {
		e.Type, e.Detail["error"] = approval.EventDeliveryFailed, failure
	}
	within := func(ctx context.Context, fn func(context.Context, *store.Tx) error) error { return fn(ctx, tx) }
	return g.writeWith(ctx, within, System, admins, func(ctx context.Context, t *txn) error {
		r, err := t.db.Request(ctx, lane.Subject)
		if errors.Is(err, store.ErrNotFound) { // the subject is a notice's
			return t.log(ctx, e)
		}
		notes, changed := r.WithDeliveryNote(place, failure)
		if err == nil && changed {
			r.Notes, r.UpdatedAt, e.Subject = notes, t.now, r.Subject()
			_, err = t.record(ctx, r.Version, lifecycle.Change{Request: r.Request, Events: []approval.Event{e}})
		}
		return err
	})
}

// Owner returns the person who answers for an agent, or "".
func (g *Gate) Owner(ctx context.Context, agent string) (string, error) {
	v, err := g.read(ctx, System, admins)
	if err != nil {
		return "", err
	}
	p, err := v.member(agent)
	return p.Owner, err
}
