package gate

import (
	"context"
	"fmt"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A regime is the policy, principals and pauses of one epoch. It never changes.
type regime struct {
	store.Regime
	epoch  string
	policy *policy.Policy
	// byName is keyed by lower-case name and, for people, address.
	byName  map[string]*store.Principal
	byToken map[string]*store.Principal
	people  []approval.Principal
}

// committed returns the regime as last committed by any replica.
func (g *Gate) committed(ctx context.Context) (*regime, error) {
	v, err := g.present(ctx)
	if err != nil {
		return nil, err
	}
	return v.regime, nil
}

// present returns a view of what is committed, with no caller yet.
func (g *Gate) present(ctx context.Context) (*view, error) {
	db, epoch, err := g.store.Present(ctx)
	if err != nil {
		return nil, err
	}
	r, err := g.regimeAt(ctx, db, epoch)
	return &view{regime: r, g: g, db: db, now: g.store.Now()}, err
}

// regimeAt returns the regime of an epoch that was just read through db.
// Outside a transaction the tables may have moved on since. That is harmless:
// their epoch has then moved too, and this one will never be asked for again.
func (g *Gate) regimeAt(ctx context.Context, db store.Reader, epoch string) (*regime, error) {
	old := g.cached.Load()
	if old != nil && old.epoch == epoch {
		return old, nil
	}
	stored, err := db.Regime(ctx)
	if err != nil {
		return nil, err
	}
	r := &regime{Regime: stored, epoch: epoch, byName: map[string]*store.Principal{}, byToken: map[string]*store.Principal{}}
	settings := stored.Policy.Settings
	settings.Own = g.opts.Own
	if r.policy, err = policy.Compile(settings); err != nil {
		return nil, fmt.Errorf("version %d of the policy: %w", stored.Policy.Version, err)
	}
	for i := range stored.Principals {
		p := &stored.Principals[i]
		r.byName[strings.ToLower(p.Name)] = p
		if p.Person() && p.Email != "" {
			r.byName[strings.ToLower(p.Email)] = p
		}
		if p.RevokedAt.IsZero() {
			r.byToken[p.TokenHash] = p
			if p.Person() {
				r.people = append(r.people, p.Principal)
			}
		}
	}
	g.cached.Store(r)
	return r, nil
}

// principal finds a principal by name or a person by address, or returns nil.
func (r *regime) principal(name string) *store.Principal { return r.byName[strings.ToLower(name)] }

// pausedBy returns who has paused an execution, alone or with all others.
func (r *regime) pausedBy(agent, execution string) string {
	for _, p := range r.Pauses {
		if p.ExecutionID == "" || p.Agent == agent && p.ExecutionID == execution {
			return p.By
		}
	}
	return ""
}

func (v *view) roster() policy.Roster {
	roster := policy.Roster{People: v.people}
	if onCall := v.g.opts.OnCall; onCall != nil {
		roster.OnCall = func(schedule string) policy.Shift { return onCall(schedule, v.now) }
	}
	return roster
}

// world returns what the steps of an agent's request depend on.
func (v *view) world(agent, execution string) lifecycle.World {
	return lifecycle.World{
		Now: v.now, Roster: v.roster(), Epoch: v.epoch, PausedBy: v.pausedBy(agent, execution),
		Owner: v.principal(agent).Owner, PolicyVersion: v.Policy.Version, ClaimTTL: v.policy.ClaimTTL(),
		Judge: func(call *approval.Call) policy.Judgement {
			return v.policy.Judge(call, v.principal(agent).Principal) // principals are never deleted
		},
	}
}
