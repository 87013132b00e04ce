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

// grantLife bounds every grant, since nothing says when a session has ended.
const grantLife = 30 * 24 * time.Hour

// grant remembers the caller's approval of r. Like calls have one grant, so it
// adds nothing if one covers them already, and otherwise replaces any that it overlaps.
func (t *txn) grant(ctx context.Context, r *lifecycle.Request, scope approval.Scope) error {
	g := store.Grant{Like: r.Like, Panel: r.Panel, Grant: approval.Grant{
		ID: store.NewID(), Agent: r.Agent, Scope: scope, Tool: r.Action.ToolName, Environment: r.Environment,
		RequestID: r.ID, GrantedBy: t.me.Name, CreatedAt: t.now, ExpiresAt: t.now.Add(grantLife),
	}}
	if scope == approval.Session {
		g.ExecutionID = r.ExecutionID
	}
	standing, err := t.grantsFor(ctx, r.Agent, g.ExecutionID, r.Like)
	if err != nil || slices.ContainsFunc(standing, func(old store.Grant) bool { return old.Panel == g.Panel }) {
		return err
	}
	if err := t.revokeOverlapping(ctx, g); err != nil {
		return err
	}
	for _, e := range redact.Request(r.Request).Effects {
		g.Covers = append(g.Covers, e.Sentence)
	}
	position, err := t.append(ctx, approval.Event{
		Type: approval.EventGrantCreated, Subject: r.Subject(),
		Detail: map[string]string{"grant": g.ID, "scope": string(scope)},
	})
	if err != nil {
		return err
	}
	return t.tx.AddGrant(ctx, g, position)
}

// grantsFor returns the grants for an agent's like calls in an execution. With
// no execution, it returns those that hold in every one.
func (v *view) grantsFor(ctx context.Context, agent, execution, like string) (valid []store.Grant, err error) {
	grants, err := v.db.GrantsFor(ctx, agent, like, v.now)
	for _, g := range grants {
		if g.Scope != approval.Remember && g.ExecutionID != execution {
			continue
		}
		// A database can hold grants that deputies gave. Those cover nothing.
		r, err := v.db.Request(ctx, g.RequestID)
		if err != nil {
			return nil, err
		}
		if !r.OnlyDeputy(g.GrantedBy, v.roster()) {
			valid = append(valid, g)
		}
	}
	return valid, err
}

// Grants lists the grants that have neither expired nor been revoked.
func (g *Gate) Grants(ctx context.Context, c Caller, p Paging) (page approval.Page[approval.Grant], err error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return page, err
	}
	span, err := p.span()
	if err != nil {
		return page, err
	}
	grants, next, err := v.db.Grants(ctx, v.now, span)
	return pageOf(grants, next, func(g *store.Grant) approval.Grant {
		g.ExecutionID, g.Tool = redact.Name(g.ExecutionID), redact.Name(g.Tool)
		return g.Grant
	}), err
}

// RevokeGrant ends a grant, and every other that would still let its calls
// through. Any person may, since it only makes the gate ask more.
func (g *Gate) RevokeGrant(ctx context.Context, c Caller, id string) error {
	return g.write(ctx, c, people, func(ctx context.Context, t *txn) error {
		grant, err := t.db.Grant(ctx, id)
		if err != nil {
			return missing(err, "grant", id)
		}
		return t.revokeOverlapping(ctx, grant)
	})
}

// revokeOverlapping ends every grant that covers any call which g covers.
func (t *txn) revokeOverlapping(ctx context.Context, g store.Grant) error {
	grants, err := t.db.GrantsFor(ctx, g.Agent, g.Like, t.now)
	for _, other := range grants {
		if err == nil && (g.Scope == approval.Remember || other.Scope == approval.Remember || other.ExecutionID == g.ExecutionID) {
			err = t.revokeGrant(ctx, other)
		}
	}
	return err
}

func (t *txn) revokeGrant(ctx context.Context, g store.Grant) error {
	if stood, err := t.tx.RevokeGrant(ctx, g.ID); !stood {
		return err
	}
	return t.log(ctx, approval.Event{
		Type:    approval.EventGrantRevoked,
		Subject: approval.Subject{RequestID: g.RequestID, Agent: g.Agent, Tool: g.Tool},
		Detail:  map[string]string{"grant": g.ID},
	})
}

// revokeGrantsBy ends the grants of a person who no longer has the standing
// with which they gave them.
func (t *txn) revokeGrantsBy(ctx context.Context, person string) error {
	grants, err := t.db.GrantsBy(ctx, person, t.now)
	for _, g := range grants {
		if err == nil {
			err = t.revokeGrant(ctx, g)
		}
	}
	return err
}
