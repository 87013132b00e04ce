package gate

import (
	"bytes"
	"context"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// LoadPolicy makes s the policy of every replica, unless it already is. It
// returns the version in force.
func (g *Gate) LoadPolicy(ctx context.Context, c Caller, s policy.Settings) (version int64, err error) {
	if _, err := policy.Compile(s); err != nil {
		return 0, err
	}
	text, err := wire.Marshal(s)
	if err != nil {
		return 0, err
	}
	err = g.Write(ctx, c, Admins, func(ctx context.Context, t *Txn) error {
		version = t.Policy.Version
		if current, err := wire.Marshal(t.Policy.Settings); err != nil || bytes.Equal(current, text) {
			return err
		}
		version++
		if err := t.Tx.AddPolicy(ctx, store.Policy{Version: version, Settings: s}); err != nil {
			return err
		}
		return t.Log(ctx, approval.Event{Type: approval.EventPolicyLoaded, Detail: map[string]string{
			"version": strconv.FormatInt(version, 10), "digest": wire.Digest(string(text)),
			"observe_only": strconv.FormatBool(s.ObserveOnly), "observe_agents": strings.Join(s.ObserveAgents, ","),
		}})
	})
	return version, err
}

// Policy returns the policy in force, as it applies to the caller.
func (g *Gate) Policy(ctx context.Context, c Caller) (policy.Snapshot, error) {
	v, err := g.Read(ctx, c, Anyone)
	if err != nil {
		return policy.Snapshot{}, err
	}
	s := policy.Snapshot{Version: v.Policy.Version, Settings: v.Rules.Settings(), Agent: v.Me}
	for _, p := range v.Pauses {
		if p.Agent == "" || v.Sees(p.Agent) {
			s.Paused = append(s.Paused, p)
		}
	}
	return s, nil
}

// PublicURL returns where people reach the console, with no slash at the end.
// A request's page is PublicURL() + "/requests/" + its id.
func (g *Gate) PublicURL() string {
	if g.opts.PublicURL == nil {
		return ""
	}
	return g.opts.PublicURL()
}
