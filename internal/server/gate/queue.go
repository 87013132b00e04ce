package gate

import (
	"context"
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A Router says who must hear of an event, which is about a request or else a
// notice. It is called inside transactions, so it must not wait.
type Router func(e approval.Event, r *lifecycle.Request, n *store.Notice, roster policy.Roster) []store.Delivery

// SetRouter replaces the router. With none, nothing is queued.
func (g *Gate) SetRouter(r Router) {
	if r == nil {
		g.router.Store(nil)
	} else {
		g.router.Store(&r)
	}
}

// notify appends an event and queues a notice of it on the channels. It is how
// anything other than a request is announced.
func (t *txn) notify(ctx context.Context, e approval.Event, n store.Notice) (position int64, err error) {
	if e.ID, err = t.append(ctx, e); err != nil {
		return 0, err
	}
	return e.ID, t.route(ctx, e, nil, &n)
}

// queue adds the deliveries that follow from a change whose last event is at position.
func (t *txn) queue(ctx context.Context, c *lifecycle.Change, position int64) error {
	if t.g.router.Load() == nil {
		return nil
	}
	if c.WasHeld() && slices.ContainsFunc(c.Events, changesCards) {
		if err := t.refreshPosts(ctx, &c.Request); err != nil {
			return err
		}
	}
	for i, e := range c.Events {
		e.ID = position - int64(len(c.Events)-1-i)
		if err := t.route(ctx, e, &c.Request, nil); err != nil {
			return err
		}
	}
	return nil
}

func changesCards(e approval.Event) bool {
	switch e.Type {
	case approval.EventRequested, approval.EventRefused, approval.EventClaimed, approval.EventRenewed,
		approval.EventDeliveryFailed, approval.EventDeliveryRecovered:
		return false
	}
	return true
}

func (t *txn) route(ctx context.Context, e approval.Event, r *lifecycle.Request, n *store.Notice) error {
	router := t.g.router.Load()
	if router == nil {
		return nil
	}
	e.Time = t.now
	for _, d := range (*router)(e, r, n, t.roster()) {
		if err := t.tx.Queue(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

// refreshPosts has every card about r rewritten. One that is being sent just
// now is not among them; [Gate.FinishDelivery] sees to that one.
func (t *txn) refreshPosts(ctx context.Context, r *lifecycle.Request) error {
	posts, err := t.db.Posts(ctx, r.ID)
	if err != nil {
		return err
	}
	for _, p := range slices.CompactFunc(posts, func(a, b store.Post) bool { return a.Lane == b.Lane }) {
		if err := t.enqueue(ctx, p.Lane, store.Refresh); err != nil {
			return err
		}
	}
	if r.State != approval.Pending {
		if err := t.tx.DropReminders(ctx, r.ID); err != nil {
			return err
		}
	}
	return t.tx.SettlePosts(ctx, r.ID, r.State == approval.Pending)
}

func (t *txn) enqueue(ctx context.Context, lane store.Lane, purpose store.Purpose) error {
	return t.tx.Queue(ctx, store.Delivery{Lane: lane, Purpose: purpose, Errand: store.Errand{Since: t.now}})
}

// Enqueue adds a delivery that no event gave rise to.
func (g *Gate) Enqueue(ctx context.Context, lane store.Lane, purpose store.Purpose) error {
	return g.write(ctx, System, admins, func(ctx context.Context, t *txn) error { return t.enqueue(ctx, lane, purpose) })
}
