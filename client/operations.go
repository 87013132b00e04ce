package client

import (
	"context"
	"net/http"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// OnCall returns who is on call, for each schedule.
func (c *Client) OnCall(ctx context.Context) ([]approval.Duty, error) {
	return all[approval.Duty](ctx, c, "/v1/on-call")
}

// Prune removes the contents of finished requests that last changed longer ago
// than olderThan, or if that is zero, than the gate's retention. It returns how
// many it pruned, after an error too.
func (c *Client) Prune(ctx context.Context, olderThan time.Duration) (n int, err error) {
	p := approval.Pruning{OlderThanSecs: int64(olderThan.Seconds())}
	if olderThan > 0 {
		p.OlderThanSecs = max(p.OlderThanSecs, 1)
	}
	for {
		batch, err := send[approval.Pruned](ctx, c, http.MethodPost, "/v1/prune", p)
		if err != nil {
			return n, err
		}
		n += batch.Requests
		if p.Cursor = batch.Next; p.Cursor == "" {
			return n, nil
		}
	}
}
