package rehearsal

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A History is what a gate has recorded, as a person may see it: masked.
type History struct {
	// Requests yields the newest first. They are read as they are needed, so a
	// long history takes no more memory than a short one.
	Requests iter.Seq2[*approval.Request, error]

	active *policy.Policy
	agents map[string]approval.Principal
}

// ReadHistory returns the newest limit requests of a gate, or all if limit is 0.
func ReadHistory(ctx context.Context, c *client.Client, limit uint) (*History, error) {
	data, err := c.Policy(ctx)
	if err != nil {
		return nil, err
	}
	var snapshot policy.Snapshot
	if err := wire.Unmarshal(data, &snapshot); err != nil {
		return nil, fmt.Errorf("reading the gate's policy: %w", err)
	}
	h := &History{agents: map[string]approval.Principal{}}
	if h.active, err = policy.Compile(snapshot.Settings); err != nil {
		return nil, fmt.Errorf("reading the gate's policy: %w", err)
	}
	members, err := c.Principals(ctx)
	if err != nil {
		return nil, err
	}
	for _, m := range members {
		h.agents[m.Name] = m.Principal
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

// proposal recovers the call behind a request. A record shows the risk and
// environment that applied, not those that the agent declared, so they count as
// declared only where nothing else accounts for them.
func (h *History) proposal(r *approval.Request) (*approval.Call, approval.Principal) {
	call, agent := r.Call, h.agents[r.Agent]
	call.RiskLevel, call.Environment = 0, 0
	if h.active.Judge(&call, agent).Environment < r.Environment {
		call.Environment = r.Environment
	}
	// A declared risk shows in the first effect; one that a rule set does not.
	if found := h.active.Judge(&call, agent).Effects; len(r.Effects) > 0 && found[0].RiskLevel < r.Effects[0].RiskLevel {
		call.RiskLevel = r.Effects[0].RiskLevel
	}
	return &call, agent
}

func sorted(names []string) []string { return slices.Sorted(slices.Values(names)) }
