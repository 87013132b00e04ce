package identity

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Revoke takes a principal's access away. A person's grants end, and so do their votes
// on pending requests. An agent's grants end, with its open requests and reviews.
func (s *Service) Revoke(ctx context.Context, c gate.Caller, name string) (m approval.Member, err error) {
	err = s.gate.Write(ctx, c, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		p, err := t.Member(name)
		if err == nil && p.RevokedAt.IsZero() {
			_, err = endAccess(ctx, t, &p, "")
		}
		m = p.Member
		return err
	})
	return m, err
}

// Offboard revokes a person, and passes the requests that wait for them to a successor, with a full
// window. From then on, the successor is asked wherever the policy names them. It also gives a
// successor, or another one, to a person who has left already.
func (s *Service) Offboard(ctx context.Context, c gate.Caller, name string, o approval.Offboarding) (done approval.Offboarded, err error) {
	if o.DryRun {
		v, err := s.gate.Read(ctx, c, gate.Admins)
		if err != nil {
			return done, err
		}
		p, successor, err := checkOffboarding(v, name, o)
		if err != nil {
			return done, err
		}
		return passOn(ctx, v, p, successor, func(store.Request, lifecycle.Change) error { return nil })
	}
	err = s.gate.Write(ctx, c, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		p, successor, err := checkOffboarding(t.View, name, o)
		if done = (approval.Offboarded{Name: p.Name, Successor: successor}); err == nil && p.Successor != successor {
			done, err = endAccess(ctx, t, &p, successor)
		}
		return err
	})
	return done, err
}

// checkOffboarding returns who leaves and the name of their successor. Only a dry run may have none.
func checkOffboarding(v *gate.View, name string, o approval.Offboarding) (p store.Principal, successor string, err error) {
	if p, err = v.Member(name); err != nil {
		return p, "", err
	}
	next := v.Principal(o.Successor)
	switch {
	case !p.Person():
		return p, "", approval.ErrInvalid.Errorf("%s is an agent; revoke it instead", p.Name)
	case o.Successor == "" && o.DryRun:
	case next == nil || next.Name == p.Name || !v.Roster().Has(next.Name):
		return p, "", approval.ErrInvalid.Errorf("successor must be another approver or admin who has access")
	default:
		successor = next.Name
	}
	return p, successor, refuseIfLastAdmin(v, p)
}

// endAccess ends p's access, and whatever rested on it.
func endAccess(ctx context.Context, t *gate.Txn, p *store.Principal, successor string) (done approval.Offboarded, err error) {
	if err := refuseIfLastAdmin(t.View, *p); err != nil {
		return done, err
	}
	if p.Person() {
		done, err = endAuthority(ctx, t, *p, successor)
	} else {
		err = t.EndWork(ctx, p.Name)
	}
	if err != nil {
		return done, err
	}
	if err := retireToken(ctx, t, *p); err != nil {
		return done, err
	}
	if p.TokenHash, p.Successor = "", successor; p.RevokedAt.IsZero() {
		p.RevokedAt = t.Now
	}
	if successor == "" {
		return done, putPrincipal(ctx, t, approval.EventPrincipalRevoked, *p)
	}
	return done, putPrincipal(ctx, t, approval.EventPrincipalOffboarded, *p,
		"successor", successor, "moved", strconv.Itoa(done.Moved), "stranded", strconv.Itoa(done.Stranded))
}

// endAuthority takes back the votes and grants of a person who is about to stop deciding.
func endAuthority(ctx context.Context, t *gate.Txn, p store.Principal, successor string) (approval.Offboarded, error) {
	done, err := passOn(ctx, t.View, p, successor, func(r store.Request, change lifecycle.Change) error {
		_, err := t.Record(ctx, r, change)
		return err
	})
	if err != nil {
		return done, err
	}
	return done, t.RevokeGrants(ctx, p.Name, func(store.Grant) bool { return true })
}

// passOn works out what p's leaving does to each pending request, and gives that to record. A
// dry run and the real thing both come through here, so the first says what the second will do.
func passOn(ctx context.Context, v *gate.View, p store.Principal, successor string, record func(store.Request, lifecycle.Change) error) (approval.Offboarded, error) {
	present, gone := p.Member, p.Member
	present.RevokedAt, present.Successor = time.Time{}, "" // they may have left already
	gone.RevokedAt, gone.Successor = v.Now, successor
	before, after := v.RosterWith(present), v.RosterWith(gone)
	grants, err := v.DB.GrantsOf(ctx, p.Name, v.Now)
	done := approval.Offboarded{Name: p.Name, Successor: successor, Grants: len(grants), Places: v.Rules.PlacesOf(after, p.Principal)}
	if err != nil {
		return done, err
	}
	err = v.EachRequest(ctx, store.Filter{State: approval.Pending}, func(r store.Request) error {
		w := v.World(r.Agent, r.ExecutionID)
		w.Roster = before
		change, result := r.RemovePerson(p.Name, successor, w, after)
		switch result {
		case lifecycle.Moved:
			done.Moved++
		case lifecycle.Stranded:
			done.Stranded++
		}
		return record(r, change)
	})
	return done, err
}

// refuseIfLastAdmin returns an error if p is the only admin.
func refuseIfLastAdmin(v *gate.View, p store.Principal) error {
	another := func(q approval.Principal) bool { return q.Role == approval.RoleAdmin && q.Name != p.Name }
	if p.Role == approval.RoleAdmin && !slices.ContainsFunc(v.People, another) {
		return approval.ErrConflict.Errorf("%s is the only admin; add another first", p.Name)
	}
	return nil
}

// endLapsedAuthority ends what rested on the role, groups and teams that a principal is about to lose.
func endLapsedAuthority(ctx context.Context, t *gate.Txn, old store.Principal, p approval.Principal) error {
	if old.Decides() && !p.Decides() {
		_, err := endAuthority(ctx, t, old, "")
		return err
	}
	return t.RevokeGrants(ctx, p.Name, lapses(t.View, old.Principal, p))
}

// GrantsEndedBy counts the grants that would end if a principal were changed to p.
func (s *Service) GrantsEndedBy(ctx context.Context, c gate.Caller, p approval.Principal) (int, error) {
	v, err := s.gate.Read(ctx, c, gate.Admins)
	if err != nil {
		return 0, err
	}
	grants, err := v.DB.GrantsOf(ctx, p.Name, v.Now)
	return len(grants) - len(slices.DeleteFunc(grants, lapses(v, v.Principal(p.Name).Principal, p))), err
}

// lapses tells which of a principal's grants end when it changes from old to p.
func lapses(v *gate.View, old, p approval.Principal) func(store.Grant) bool {
	lost := func(before, after []string) bool {
		return slices.ContainsFunc(before, func(name string) bool { return !slices.Contains(after, name) })
	}
	return func(g store.Grant) bool {
		giver, agent := v.Principal(g.GrantedBy).Principal, v.Principal(g.Agent).Principal
		if !p.Person() {
			return giver.Sees(agent) && !giver.Sees(p)
		}
		return !p.Decides() || lost(old.Groups, p.Groups) || lost(old.Teams, p.Teams) || giver.Sees(agent) && !p.Sees(agent)
	}
}
