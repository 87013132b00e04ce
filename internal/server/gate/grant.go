package gate

import (
	"context"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// grantLife is how long a grant lasts. Session grants need it too, since agents do not say when a session ends.
const grantLife = 30 * 24 * time.Hour

// grant remembers the caller's approval of r. Like calls have one grant, so it
// adds nothing if one covers them already, and otherwise replaces any that it overlaps.
func (t *Txn) grant(ctx context.Context, r *lifecycle.Request, scope approval.Scope) error {
	g := store.Grant{Like: r.Like, ApproversKey: r.ApproversKey, Grant: approval.Grant{
		ID: store.NewID(), Agent: r.Agent, Scope: scope, Tool: r.Action.ToolName, Environment: r.Environment,
		RequestID: r.ID, GrantedBy: t.Me.Name, CreatedAt: t.Now, ExpiresAt: t.Now.Add(grantLife),
	}}
	if scope == approval.Session {
		g.ExecutionID = r.ExecutionID
	}
	standing, err := t.grantsFor(ctx, r.Agent, g.ExecutionID, r.Like)
	if err != nil || slices.ContainsFunc(standing, func(old store.Grant) bool { return old.ApproversKey == g.ApproversKey }) {
		return err
	}
	if err := t.revokeOverlapping(ctx, g); err != nil {
		return err
	}
	for _, e := range redact.Request(r.Request).Effects {
		g.Covers = append(g.Covers, e.Sentence)
	}
	position, err := t.Append(ctx, approval.Event{
		Type: approval.EventGrantCreated, Subject: r.Subject(),
		Detail: map[string]string{"grant": g.ID, "scope": string(scope)},
	})
	if err != nil {
		return err
	}
	return t.Tx.AddGrant(ctx, g, position)
}

// grantsFor returns the grants for an agent's like calls in an execution. With
// no execution, it returns those that hold in every one.
func (v *View) grantsFor(ctx context.Context, agent, execution, like string) (valid []store.Grant, err error) {
	grants, err := v.DB.GrantsFor(ctx, agent, like, v.Now)
	for _, g := range grants {
		if g.Scope != approval.Remember && g.ExecutionID != execution {
			continue
		}
		// A database can hold grants that deputies gave. Those cover nothing.
		r, err := v.DB.Request(ctx, g.RequestID)
		if err != nil {
			return nil, err
		}
		if !r.OnlyDeputy(g.GrantedBy, v.Roster()) {
			valid = append(valid, g)
		}
	}
	return valid, err
}

// Grants lists the grants that have neither expired nor been revoked.
func (g *Gate) Grants(ctx context.Context, c Caller, p Paging) (page approval.Page[approval.Grant], err error) {
	v, span, err := g.ReadPage(ctx, c, People, p)
	if err != nil {
		return page, err
	}
	grants, next, err := v.DB.Grants(ctx, v.Now, span)
	return PageOf(grants, next, func(g *store.Grant) approval.Grant { return shownGrant(g.Grant) }), err
}

func shownGrant(g approval.Grant) approval.Grant {
	g.ExecutionID, g.Tool = redact.Name(g.ExecutionID), redact.Name(g.Tool)
	return g
}

// RevokeGrant ends a grant, and every other that would still let its calls
// through. Anyone who sees it may, since it only makes the gate ask more.
func (g *Gate) RevokeGrant(ctx context.Context, c Caller, id string) error {
	return g.Write(ctx, c, People, func(ctx context.Context, t *Txn) error {
		grant, err := t.Seen().Grant(ctx, id)
		if err != nil {
			return Missing(err, "grant", id)
		}
		return t.revokeOverlapping(ctx, grant)
	})
}

// revokeOverlapping ends every grant that covers any call which g covers.
func (t *Txn) revokeOverlapping(ctx context.Context, g store.Grant) error {
	grants, err := t.DB.GrantsFor(ctx, g.Agent, g.Like, t.Now)
	for _, other := range grants {
		if err == nil && (g.Scope == approval.Remember || other.Scope == approval.Remember || other.ExecutionID == g.ExecutionID) {
			err = t.revokeGrant(ctx, other)
		}
	}
	return err
}

func (t *Txn) revokeGrant(ctx context.Context, g store.Grant) error {
	if stood, err := t.Tx.RevokeGrant(ctx, g.ID); !stood {
		return err
	}
	return t.Log(ctx, approval.Event{
		Type:    approval.EventGrantRevoked,
		Subject: approval.Subject{RequestID: g.RequestID, Agent: g.Agent, Tool: g.Tool, Environment: g.Environment},
		Detail:  map[string]string{"grant": g.ID},
	})
}

// RevokeGrants ends those of the grants that a person gave, or an agent has, which lapses accepts.
func (t *Txn) RevokeGrants(ctx context.Context, principal string, lapses func(store.Grant) bool) error {
	grants, err := t.DB.GrantsOf(ctx, principal, t.Now)
	for _, g := range grants {
		if err == nil && lapses(g) {
			err = t.revokeGrant(ctx, g)
		}
	}
	return err
}
