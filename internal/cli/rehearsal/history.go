package rehearsal

import (
	"context"
	"fmt"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/replay"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// ReadHistory returns the newest limit requests of a gate, or all if limit is 0.
func ReadHistory(ctx context.Context, c *client.Client, limit uint) (*replay.History, error) {
	data, err := c.Policy(ctx)
	if err != nil {
		return nil, err
	}
	var snapshot policy.Snapshot
	if err := wire.Unmarshal(data, &snapshot); err != nil {
		return nil, fmt.Errorf("reading the gate's policy: %w", err)
	}
	h := &replay.History{Agents: map[string]approval.Principal{}}
	if h.Active, err = policy.Compile(snapshot.Settings); err != nil {
		return nil, fmt.Errorf("reading the gate's policy: %w", err)
	}
	members, err := c.Principals(ctx)
	if err != nil {
		return nil, err
	}
	for _, m := range members {
		h.Agents[m.Name] = m.Principal
	}
	h.Requests = func(yield func(*approval.Request, error) bool) {
		var n uint
		for r, err := range c.List(ctx, client.Filter{PageSize: 200}) {
			if n++; !yield(r, err) || n == limit {
				return
			}
		}
	}
	return h, nil
}
