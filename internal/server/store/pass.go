package store

import (
	"context"
	"time"
)

// A PassKind tells a one-time link from a session, so that neither can stand in for the other.
type PassKind string

// The values of [PassKind].
const (
	Link    PassKind = "link"
	Session PassKind = "session"
)

// A Pass is a session or a one-time link: a secret that signs a person in until it expires.
type Pass struct {
	Hash   string
	Kind   PassKind
	Person string
	// Method and SecondFactor say how the person was recognised.
	Method, SecondFactor string
	// MadeBy is the person who made a link.
	MadeBy string
}

// AddPass stores a pass, and drops its person's expired ones. A new link also ends their older links.
func (tx *Tx) AddPass(ctx context.Context, p Pass, expires time.Time) error {
	if err := tx.exec(ctx, `DELETE FROM passes WHERE person = $1 AND (expires_at <= $2 OR kind = 'link' AND kind = $3)`,
		p.Person, micros(tx.Now), string(p.Kind)); err != nil {
		return err
	}
	return tx.exec(ctx, `INSERT INTO passes VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		p.Hash, string(p.Kind), p.Person, p.Method, p.SecondFactor, micros(expires), p.MadeBy)
}

// Pass returns a pass that is still valid at now.
func (r Reader) Pass(ctx context.Context, kind PassKind, hash string, now time.Time) (Pass, error) {
	return one(ctx, r, func(p *Pass) []any { return []any{&p.Hash, &p.Kind, &p.Person, &p.Method, &p.SecondFactor} },
		`SELECT hash, kind, person, method, second_factor FROM passes WHERE hash = $1 AND kind = $2 AND expires_at > $3`,
		hash, string(kind), micros(now))
}

// RemovePass deletes a pass, and reports whether it was there.
func (tx *Tx) RemovePass(ctx context.Context, hash string) (bool, error) {
	n, err := tx.count(ctx, `DELETE FROM passes WHERE hash = $1`, hash)
	return n > 0, err
}

// RemovePasses deletes all of a person's sessions and links.
func (tx *Tx) RemovePasses(ctx context.Context, person string) error {
	return tx.exec(ctx, `DELETE FROM passes WHERE person = $1`, person)
}

// RemoveInvitations deletes the links that an admin made, or may have made, for other people.
func (tx *Tx) RemoveInvitations(ctx context.Context, admin string) error {
	return tx.exec(ctx, `DELETE FROM passes WHERE kind = 'link' AND made_by IN ($1, '') AND person <> $1`, admin)
}

// RetireToken records that a principal's token must never be accepted again.
func (tx *Tx) RetireToken(ctx context.Context, principal, hash string) error {
	return tx.exec(ctx, `INSERT INTO retired_tokens VALUES ($1, $2) ON CONFLICT DO NOTHING`, hash, principal)
}

// Retired reports whether a token has been retired, and whether any of a principal's has.
func (r Reader) Retired(ctx context.Context, principal, hash string) (this, some bool, err error) {
	found, err := one(ctx, r, func(b *[2]bool) []any { return []any{&b[0], &b[1]} }, `SELECT
		EXISTS (SELECT 1 FROM retired_tokens WHERE hash = $1), EXISTS (SELECT 1 FROM retired_tokens WHERE principal = $2)`, hash, principal)
	return found[0], found[1], err
}

// Identity returns the person whom an identity provider's account belongs to.
func (r Reader) Identity(ctx context.Context, issuer, subject string) (string, error) {
	return one(ctx, r, plain[string], `SELECT person FROM identities WHERE issuer = $1 AND subject = $2`, issuer, subject)
}

// AddIdentity ties an account to a person, and reports false if either is tied already.
func (tx *Tx) AddIdentity(ctx context.Context, issuer, subject, person string) (bool, error) {
	n, err := tx.count(ctx, `INSERT INTO identities VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, issuer, subject, person)
	return n > 0, err
}

// RemoveIdentities unties a person from their accounts.
func (tx *Tx) RemoveIdentities(ctx context.Context, person string) error {
	return tx.exec(ctx, `DELETE FROM identities WHERE person = $1`, person)
}
