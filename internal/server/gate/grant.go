package gate

import (
	"context"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// grantLife bounds every grant, since nothing says when a session has ended.
const grantLife = 30 * 24 * time.Hour

// grant remembers the caller's approval of r.
func (t *txn) grant(ctx context.Context, r *lifecycle.Request, scope approval.Scope) error {
	g := store.Grant{Like: r.Like, Panel: r.Panel, Grant: approval.Grant{
		ID: store.NewID(), Agent: r.Agent, Scope: scope, Tool: r.Action.ToolName, Environment: r.Environment,
		RequestID: r.ID, GrantedBy: t.me.Name, CreatedAt: t.now, ExpiresAt: t.now.Add(grantLife),
	}}
	if scope == approval.Session {
		g.ExecutionID = r.ExecutionID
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
	return pageOf(grants, next, func(g *store.Grant) approval.Grant { return g.Grant }), err
}

// RevokeGrant ends a grant. Any person may, since it only makes the gate ask more.
func (g *Gate) RevokeGrant(ctx context.Context, c Caller, id string) error {
	return g.write(ctx, c, people, func(ctx context.Context, t *txn) error {
		grant, err := t.db.Grant(ctx, id)
		if err != nil {
			return missing(err, "grant", id)
		}
		return t.revokeGrant(ctx, grant)
	})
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
