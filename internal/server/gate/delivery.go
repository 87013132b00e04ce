package gate

import (
	"context"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// ClaimDeliveries leases up to limit of a channel's due deliveries, at most one of a lane.
func (g *Gate) ClaimDeliveries(ctx context.Context, channel string, limit int, lease time.Duration) (claimed []store.Delivery, err error) {
	// An idle channel must not compete for the log's lock.
	if due, err := g.store.DueDeliveries(ctx, channel, g.store.Now(), 1); len(due) == 0 || err != nil {
		return nil, err
	}
	err = g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
		claimed = nil
		due, err := t.db.DueDeliveries(ctx, channel, t.now, limit)
		if err != nil {
			return err
		}
		for _, d := range due {
			if slices.ContainsFunc(claimed, func(c store.Delivery) bool { return c.Lane == d.Lane }) {
				continue
			}
			if err := t.tx.Lease(ctx, &d, t.now.Add(lease)); err != nil {
				return err
			}
			claimed = append(claimed, d)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return claimed, nil
}

// Showable returns a request, masked, with its version. If then is set, the
// request's progress is wound back to it.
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

// An Attempt is how one try at a delivery went.
type Attempt struct {
	store.Delivery
	// Version is that of the request which was shown, and Posts are those that changed.
	Version int64
	Posts   []store.Post
	// Again is when to come back to it; zero if it is finished.
	Again time.Time
	// Failure, if set, goes into the log and onto the request, so it must hold no secret.
	Failure string
	// Recovered takes the lane's earlier failure, if it had one, off the request.
	Recovered bool
}

// FinishDelivery records an attempt, and frees its lane.
func (g *Gate) FinishDelivery(ctx context.Context, a Attempt) error {
	return g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
		if err := t.tx.Release(ctx, a.Delivery, a.Again); err != nil {
			return err
		}
		if len(a.Posts) == 0 && a.Failure == "" && !a.Recovered {
			return nil
		}
		r, err := t.db.Request(ctx, a.Subject)
		if exists, err := found(err); err != nil {
			return err
		} else if !exists {
			return t.log(ctx, a.event(approval.Subject{}))
		}
		if err := t.savePosts(ctx, a, r); err != nil {
			return err
		}
		if mended := a.Recovered && slices.ContainsFunc(r.Notes, a.noted); a.Failure == "" && !mended {
			return nil
		}
		r.Notes, r.UpdatedAt = a.notes(r.Notes), t.now
		_, err = t.record(ctx, r.Version, lifecycle.Change{Request: r.Request, Events: []approval.Event{a.event(r.Subject())}})
		return err
	})
}

func (t *txn) savePosts(ctx context.Context, a Attempt, r store.Request) error {
	for _, p := range a.Posts {
		if err := t.tx.SavePost(ctx, p); err != nil {
			return err
		}
	}
	if len(a.Posts) > 0 && r.Version != a.Version { // it moved on while its card was on the way
		if err := t.enqueue(ctx, a.Lane, store.Refresh); err != nil {
			return err
		}
	}
	return t.tx.SettlePosts(ctx, r.ID, r.State == approval.Pending)
}

func (a Attempt) event(s approval.Subject) approval.Event {
	e := approval.Event{Type: approval.EventDeliveryRecovered, Subject: s, Detail: map[string]string{"channel": a.Channel}}
	if a.Recipient != "" {
		e.Detail["recipient"] = a.Recipient
	}
	if a.Failure != "" {
		e.Type, e.Detail["error"] = approval.EventDeliveryFailed, a.Failure
	}
	return e
}

// NoteUndelivered is the key of the note that a failed delivery leaves on its request.
const NoteUndelivered = "note.undelivered"

// place names the lane in a note.
func (a Attempt) place() string {
	if a.Recipient == "" {
		return a.Channel
	}
	return a.Channel + " (" + a.Recipient + ")"
}

func (a Attempt) noted(m approval.Message) bool {
	return m.Key == NoteUndelivered && m.Args[0] == a.place()
}

// notes keeps one note for each failing lane, up to a few.
func (a Attempt) notes(notes []approval.Message) []approval.Message {
	const most = 16
	notes = slices.DeleteFunc(slices.Clone(notes), a.noted)
	if a.Failure != "" && len(notes) < most {
		notes = append(notes, phrase.New(NoteUndelivered, a.place(), a.Failure))
	}
	return notes
}

// SavePost stores a post at once, for what must be on record before it is sent.
func (g *Gate) SavePost(ctx context.Context, p store.Post) error {
	return g.write(ctx, System, admins, func(ctx context.Context, t *txn) error { return t.tx.SavePost(ctx, p) })
}

// ForgetDeliveries drops the posts and deliveries that have lain untouched for so long.
func (g *Gate) ForgetDeliveries(ctx context.Context, idle time.Duration) error {
	return g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
		return t.tx.ForgetDeliveries(ctx, t.now.Add(-idle))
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
