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
func (g *Gate) FinishRestore(ctx context.Context, c Caller) error {
	return g.Write(ctx, c, Admins, func(ctx context.Context, t *Txn) error {
		if restored, err := g.store.EndRestore(ctx, t.Tx); !restored || err != nil {
			return err
		}
		if err := t.Log(ctx, approval.Event{Type: approval.EventRestored}); err != nil {
			return err
		}
		if t.pausedBy("", "") == "" {
			if err := t.pause(ctx, "", ""); err != nil {
				return err
			}
		}
		// The pending ones come first, because the approved ones become pending.
		for _, state := range []approval.State{approval.Pending, approval.Approved} {
			if err := t.EachRequest(ctx, store.Filter{State: state}, func(r store.Request) error {
				_, err := t.Record(ctx, r, r.Restore(t.World(r.Agent, r.ExecutionID)))
				return err
			}); err != nil {
				return err
			}
		}
		return nil
	})
}
