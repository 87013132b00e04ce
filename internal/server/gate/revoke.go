package gate

import (
	"context"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// EndWork cancels a revoked agent's open requests, discards its open reviews and ends its grants, so that
// nobody is asked about them and a new token inherits nothing. A call that it has claimed cannot be called
// back; that becomes unknown when its lease ends.
func (t *Txn) EndWork(ctx context.Context, agent string) error {
	for _, state := range []approval.State{approval.Pending, approval.Approved} {
		err := t.EachRequest(ctx, store.Filter{State: state, Agent: agent}, func(r store.Request) error {
			_, err := t.apply(ctx, r, &step{fn: func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) { return r.RemoveAgent(w), nil }})
			return err
		})
		if err != nil {
			return err
		}
	}
	if err := t.g.opts.Reviews.Withdraw(ctx, t, agent); err != nil {
		return err
	}
	return t.RevokeGrants(ctx, agent, func(store.Grant) bool { return true })
}
