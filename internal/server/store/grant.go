package store

import (
	"context"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// A Grant is a stored grant.
type Grant struct {
	approval.Grant `json:"grant"`
	Like           string `json:"like"`
	// ApproversKey is whose approval the policy required when it was given.
	ApproversKey string `json:"panel"`
}

// AddGrant stores a grant, as of the event at position.
func (tx *Tx) AddGrant(ctx context.Context, g Grant, position int64) error {
	return tx.exec(ctx, `INSERT INTO grants (seq, id, agent, like_key, granted_by, expires_at, doc)
		VALUES ($1, $2, $3, $4, $5, $6, $7)`, position, g.ID, g.Agent, g.Like, g.GrantedBy, micros(g.ExpiresAt), doc{g})
}

// Grant returns the grant whose id starts with prefix, revoked or not.
func (r Reader) Grant(ctx context.Context, prefix string) (Grant, error) {
	id, err := r.completeID(ctx, "grants", prefix)
	if err != nil {
		return Grant{}, err
	}
	return one(ctx, r, document[Grant], `SELECT doc FROM grants WHERE id = $1`, id)
}

// RevokeGrant revokes a grant, and reports whether it stood until now.
func (tx *Tx) RevokeGrant(ctx context.Context, id string) (bool, error) {
	n, err := tx.count(ctx, `UPDATE grants SET revoked = 1 WHERE id = $1 AND revoked = 0`, id)
	return n > 0, err
}

// GrantsFor returns the standing grants for an agent's like calls.
func (r Reader) GrantsFor(ctx context.Context, agent, like string, now time.Time) ([]Grant, error) {
	return all(ctx, r, document[Grant], `SELECT doc FROM grants
		WHERE like_key = $1 AND agent = $2 AND revoked = 0 AND expires_at > $3`, like, agent, micros(now))
}

// GrantsOf returns the standing grants that a person gave, or that an agent has.
func (r Reader) GrantsOf(ctx context.Context, principal string, now time.Time) ([]Grant, error) {
	return all(ctx, r, document[Grant], `SELECT doc FROM grants
		WHERE (granted_by = $1 OR agent = $1) AND revoked = 0 AND expires_at > $2`, principal, micros(now))
}

// Grants returns a page of the standing grants.
func (r Reader) Grants(ctx context.Context, now time.Time, span Range) ([]Grant, int64, error) {
	var w where
	w.add("revoked = 0 AND expires_at > ?", micros(now))
	return page[Grant](ctx, r, "grants", w, span)
}
