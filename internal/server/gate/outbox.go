package gate

import (
	"context"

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

// notify appends an event and, unless n is nil, queues a notice of it on the channels.
func (t *txn) notify(ctx context.Context, e approval.Event, n *notice.Notice) (position int64, err error) {
	if e.ID, err = t.append(ctx, e); err != nil || n == nil {
		return e.ID, err
	}
	return e.ID, t.g.opts.Outbox.QueueNotice(ctx, t.tx, e, n, t.roster())
}
