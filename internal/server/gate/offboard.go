package gate

import (
	"context"
	"slices"
	"strconv"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Revoke takes a principal's access away, and with it a person's grants and
// their votes on requests that are still pending.
func (g *Gate) Revoke(ctx context.Context, c Caller, name string) (m approval.Member, err error) {
	err = g.write(ctx, c, admins, func(ctx context.Context, t *txn) error {
		p, err := t.member(name)
		if err == nil && p.RevokedAt.IsZero() {
			_, err = t.dismiss(ctx, &p, "")
		}
		m = p.Member
		return err
	})
	return m, err
}

// Offboard revokes a person, and passes the requests that wait for them to a
// successor, with a full window.
func (g *Gate) Offboard(ctx context.Context, c Caller, name string, o approval.Offboarding) (done approval.Offboarded, err error) {
	err = g.write(ctx, c, admins, func(ctx context.Context, t *txn) error {
		p, err := t.member(name)
		if err != nil {
			return err
		}
		successor := t.principal(o.Successor)
		switch {
		case !p.Person():
			return approval.ErrInvalid.Errorf("%s is an agent; revoke it instead", p.Name)
		case successor == nil || successor.Name == p.Name || !t.roster().Has(successor.Name):
			return approval.ErrInvalid.Errorf("successor must be another person who has access")
		}
		done = approval.Offboarded{Name: p.Name, Successor: successor.Name}
		if p.RevokedAt.IsZero() {
			done.Moved, err = t.dismiss(ctx, &p, successor.Name)
		}
		return err
	})
	return done, err
}

// dismiss ends p's access, and returns how many requests moved to the successor.
func (t *txn) dismiss(ctx context.Context, p *store.Principal, successor string) (moved int, err error) {
	if err := t.keepAnAdmin(*p); err != nil {
		return 0, err
	}
	if p.Person() {
		err := t.eachPending(ctx, store.Filter{}, func(r store.Request) error {
			change, didMove := r.Depart(p.Name, successor, t.world(r.Agent, r.ExecutionID))
			if didMove {
				moved++
			}
			_, err := t.record(ctx, r.Version, change)
			return err
		})
		if err != nil {
			return 0, err
		}
		if err := t.revokeGrantsBy(ctx, p.Name); err != nil {
			return 0, err
		}
	}
	if err := t.retireToken(ctx, *p); err != nil {
		return 0, err
	}
	p.TokenHash, p.RevokedAt = "", t.now
	if successor == "" {
		return 0, t.putPrincipal(ctx, approval.EventPrincipalRevoked, *p)
	}
	return moved, t.putPrincipal(ctx, approval.EventPrincipalOffboarded, *p, "successor", successor, "moved", strconv.Itoa(moved))
}

// keepAnAdmin refuses to lose p as an admin if there is no other.
func (v *view) keepAnAdmin(p store.Principal) error {
	another := func(q approval.Principal) bool { return q.Role == approval.RoleAdmin && q.Name != p.Name }
	if p.Role == approval.RoleAdmin && !slices.ContainsFunc(v.people, another) {
		return approval.ErrConflict.Errorf("%s is the only admin; add another first", p.Name)
	}
	return nil
}

// eachPending visits the pending requests that f selects, one in memory at a time.
func (t *txn) eachPending(ctx context.Context, f store.Filter, visit func(store.Request) error) error {
	f.State = approval.Pending
	ids, err := t.db.RequestIDs(ctx, f)
	if err != nil {
		return err
	}
	for _, id := range ids {
		r, err := t.db.Request(ctx, id)
		if err != nil {
			return err
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}
