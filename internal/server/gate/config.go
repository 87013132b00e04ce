package gate

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A config is a [store.Config] with its policy compiled and its principals indexed. It is never modified.
type config struct {
	store.Config
	epoch string
	// Rules is the compiled policy.
	Rules  *policy.Policy
	finder Finder
	// byName is keyed by lower-case name and, for people, address.
	byName map[string]*store.Principal
	// ByToken and People have only those with access, and People only those who decide.
	ByToken map[string]*store.Principal
	People  []approval.Principal
	// roster lacks only who is on call.
	roster policy.Roster
	// hasTeams is true if an agent, or a person with access, is in a team.
	hasTeams bool
}

// latestConfig returns the config as last committed by any replica.
func (g *Gate) latestConfig(ctx context.Context) (*config, error) {
	v, err := g.anonymousView(ctx)
	if err != nil {
		return nil, err
	}
	return v.config, nil
}

// anonymousView returns a view of what is committed, with no caller yet.
func (g *Gate) anonymousView(ctx context.Context) (*View, error) {
	db, epoch, err := g.store.Latest(ctx)
	if err != nil {
		return nil, err
	}
	r, err := g.configAt(ctx, db, epoch)
	return &View{config: r, g: g, DB: db, Now: g.store.Now()}, err
}

// configAt returns the config of an epoch that was just read through db. Outside a transaction the tables
// may have changed since, so newer data could be cached under the old epoch. That is harmless, because the
// change also replaced the epoch, and the old one is never asked for again.
func (g *Gate) configAt(ctx context.Context, db store.Reader, epoch string) (*config, error) {
	old := g.cached.Load()
	if old != nil && old.epoch == epoch {
		return old, nil
	}
	stored, err := db.Config(ctx)
	if err != nil {
		return nil, err
	}
	r := &config{Config: stored, epoch: epoch, finder: g.opts.Finder, byName: map[string]*store.Principal{}, ByToken: map[string]*store.Principal{}}
	settings := stored.Policy.Settings
	settings.Own = g.opts.Own
	if r.Rules, err = policy.Compile(settings); err != nil {
		return nil, fmt.Errorf("version %d of the policy: %w", stored.Policy.Version, err)
	}
	members := make([]approval.Member, len(stored.Principals))
	for i := range stored.Principals {
		p := &stored.Principals[i]
		members[i] = p.Member
		r.hasTeams = r.hasTeams || len(p.Teams) > 0 && (p.RevokedAt.IsZero() || !p.Person())
		r.byName[strings.ToLower(p.Name)] = p
		if p.Person() && p.Email != "" {
			r.byName[strings.ToLower(p.Email)] = p
		}
		if p.RevokedAt.IsZero() {
			r.ByToken[p.TokenHash] = p
		}
	}
	r.roster = policy.NewRoster(members)
	r.People = r.roster.People
	g.cached.Store(r)
	return r, nil
}

// epochAt differs whenever the rules might judge a call differently: by a change, or by the time of day.
func (r *config) epochAt(now time.Time) string { return r.epoch + r.Rules.Period(now) }

// Principal finds a principal by name or a person by address, or returns nil.
func (r *config) Principal(name string) *store.Principal { return r.byName[strings.ToLower(name)] }

// judge judges a call by the policy, in the environment of any target that it names.
func (r *config) judge(call *approval.Call, agent approval.Principal, now time.Time) policy.Judgement {
	j := r.Rules.Judge(call, agent, now)
	if r.finder == nil {
		return j
	}
	raised := *call
	if raised.Environment = r.finder.Environment(call, j.Assessment); raised.Environment <= max(call.Environment, agent.Environment) {
		return j
	}
	return r.Rules.Judge(&raised, agent, now)
}

// pausedBy returns who has paused an execution, alone or with all others.
func (r *config) pausedBy(agent, execution string) string {
	for _, p := range r.Pauses {
		if p.ExecutionID == "" || p.Agent == agent && p.ExecutionID == execution {
			return p.By
		}
	}
	return ""
}

// Roster returns who can be asked now.
func (v *View) Roster() policy.Roster {
	roster := v.roster
	if onCall := v.g.opts.OnCall; onCall != nil {
		roster.OnCall = func(schedule string) policy.Shift { return onCall(schedule, v.Now) }
	}
	return roster
}

// RosterWith returns who could be asked if one member were as given.
func (v *View) RosterWith(changed approval.Member) policy.Roster {
	members := make([]approval.Member, len(v.Principals))
	for i, p := range v.Principals {
		if members[i] = p.Member; p.Name == changed.Name {
			members[i] = changed
		}
	}
	roster := policy.NewRoster(members)
	roster.OnCall = v.Roster().OnCall
	return roster
}

// World returns what the lifecycle needs to know, beyond the request itself, about an agent's execution.
func (v *View) World(agent, execution string) lifecycle.World {
	return lifecycle.World{
		Now: v.Now, Roster: v.Roster(), Epoch: v.epochAt(v.Now), PausedBy: v.pausedBy(agent, execution),
		Owner: v.Principal(agent).Owner, PolicyVersion: v.Policy.Version, ClaimTTL: v.Rules.ClaimTTL(), Door: v.door,
		Judge: func(call *approval.Call) policy.Judgement {
			return v.judge(call, v.Principal(agent).Principal, v.Now) // principals are never deleted
		},
	}
}

// Member returns a copy of a principal that the caller may see.
func (v *View) Member(name string) (store.Principal, error) {
	if p := v.Principal(name); p != nil && v.Me.Sees(p.Principal) {
		return *p, nil
	}
	return store.Principal{}, Missing(store.ErrNotFound, "principal", name)
}

// Epoch changes whenever the policy, a principal or a pause does.
func (r *config) Epoch() string { return r.epoch }
