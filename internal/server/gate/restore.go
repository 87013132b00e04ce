package gate

import (
	"context"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// FinishRestore makes data that came from a backup safe to serve, and does
// nothing to any other. The server calls it before it answers anyone.
//
// A backup knows nothing of what happened after it. So every agent is paused,
// and each open request goes back to people, marked as possibly run.
func (g *Gate) FinishRestore(ctx context.Context) error {
	return g.write(ctx, System, admins, func(ctx context.Context, t *txn) error {
		if restored, err := g.store.EndRestore(ctx, t.tx); !restored || err != nil {
			return err
		}
		if err := t.log(ctx, approval.Event{Type: approval.EventRestored}); err != nil {
			return err
		}
		if t.pausedBy("", "") == "" {
			if err := t.pause(ctx, "", ""); err != nil {
				return err
			}
		}
		// The pending ones come first, because the approved ones become pending.
		for _, state := range []approval.State{approval.Pending, approval.Approved} {
			ids, err := t.db.RequestIDs(ctx, store.Filter{State: state})
			if err != nil {
				return err
			}
			for _, id := range ids {
				r, err := t.db.Request(ctx, id)
				if err != nil {
					return err
				}
				if _, err := t.record(ctx, r.Version, r.Restore(t.world(r.Agent, r.ExecutionID))); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
