package identity

import (
	"context"
	"slices"
	"strconv"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Revoke takes a principal's access away, and with it a person's grants and
// their votes on requests that are still pending.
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

// Offboard revokes a person, and passes the requests that wait for them to a
// successor, with a full window.
func (s *Service) Offboard(ctx context.Context, c gate.Caller, name string, o approval.Offboarding) (done approval.Offboarded, err error) {
	err = s.gate.Write(ctx, c, gate.Admins, func(ctx context.Context, t *gate.Txn) error {
		p, err := t.Member(name)
		if err != nil {
			return err
		}
		successor := t.Principal(o.Successor)
		switch {
		case !p.Person():
			return approval.ErrInvalid.Errorf("%s is an agent; revoke it instead", p.Name)
		case successor == nil || successor.Name == p.Name || !t.Roster().Has(successor.Name):
			return approval.ErrInvalid.Errorf("successor must be another person who has access")
		}
		done = approval.Offboarded{Name: p.Name, Successor: successor.Name}
		if p.RevokedAt.IsZero() {
			done.Moved, err = endAccess(ctx, t, &p, successor.Name)
		}
		return err
	})
	return done, err
}

// endAccess ends p's access, and returns how many requests moved to the successor.
func endAccess(ctx context.Context, t *gate.Txn, p *store.Principal, successor string) (moved int, err error) {
	if err := refuseIfLastAdmin(t.View, *p); err != nil {
		return 0, err
	}
	if p.Person() {
		err := t.EachRequest(ctx, store.Filter{State: approval.Pending}, func(r store.Request) error {
			change, didMove := r.RemovePerson(p.Name, successor, t.World(r.Agent, r.ExecutionID))
			if didMove {
				moved++
			}
			_, err := t.Record(ctx, r.Version, change)
			return err
		})
		if err != nil {
			return 0, err
		}
		if err := t.RevokeGrantsBy(ctx, p.Name); err != nil {
			return 0, err
		}
	}
	if err := retireToken(ctx, t, *p); err != nil {
		return 0, err
	}
	p.TokenHash, p.RevokedAt = "", t.Now
	if successor == "" {
		return 0, putPrincipal(ctx, t, approval.EventPrincipalRevoked, *p)
	}
	return moved, putPrincipal(ctx, t, approval.EventPrincipalOffboarded, *p, "successor", successor, "moved", strconv.Itoa(moved))
}

// refuseIfLastAdmin returns an error if p is the only admin.
func refuseIfLastAdmin(v *gate.View, p store.Principal) error {
	another := func(q approval.Principal) bool { return q.Role == approval.RoleAdmin && q.Name != p.Name }
	if p.Role == approval.RoleAdmin && !slices.ContainsFunc(v.People, another) {
		return approval.ErrConflict.Errorf("%s is the only admin; add another first", p.Name)
	}
	return nil
}
