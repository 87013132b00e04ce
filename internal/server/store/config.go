package store

import (
	"context"
	"errors"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

// A Config is the state that nearly every operation reads and few change: the policy, the principals and
// the pauses. Each change to it starts a new epoch, so callers can cache it until the epoch differs.
type Config struct {
	Policy     Policy
	Principals []Principal
	Pauses     []approval.Pause
}

// A Policy is one version of the policy. Version 0 is the default.
type Policy struct {
	Version  int64
	Settings policy.Settings
}

// A Principal is a member with the hash of its token, which is empty once revoked.
type Principal struct {
	approval.Member
	TokenHash string
}

// Latest returns a reader that sees at least all that has been acknowledged so
// far, and the epoch, which identifies the [Config]. Epochs are random rather
// than counted, so one that was rolled back can never come round again.
func (s *Store) Latest(ctx context.Context) (r Reader, epoch string, err error) {
	position, epoch, valid := s.recent.end()
	if !valid || s.engine.postgres {
		epoch, err = one(ctx, s.Reader, func(epoch *string) []any { return []any{epoch, &position} }, `SELECT epoch, seq FROM log_head`)
	}
	return Reader{db: s.db, known: func(id string) *Request { return s.recent.request(id, position) }}, epoch, err
}

// Newer returns a request and the epoch as this process last committed them, if
// that was after version. It asks no database, so another replica may be further still.
func (s *Store) Newer(id string, version int64) (_ *Request, epoch string) {
	r := s.recent.request(id, 0)
	if _, epoch, valid := s.recent.end(); valid && r != nil && r.Version > version {
		return r, epoch
	}
	return nil, ""
}

// Undisturbed reports whether this process's memory has every change that waiters have been woken for.
// One who subscribes, finds it so and then calls [Store.Newer] will be woken for any change that it lacks.
func (s *Store) Undisturbed() bool {
	position, _, valid := s.recent.end()
	return valid && s.heard.Load() <= position
}

// Epoch identifies the [Config] that the transaction sees.
func (tx *Tx) Epoch() string { return tx.epoch }

// Config reads the whole config.
func (r Reader) Config(ctx context.Context) (g Config, err error) {
	g.Policy, err = one(ctx, r, func(p *Policy) []any { return []any{&p.Version, doc{&p.Settings}} },
		`SELECT version, doc FROM policies ORDER BY version DESC LIMIT 1`)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return g, err
	}
	g.Principals, err = all(ctx, r, func(p *Principal) []any { return []any{&p.TokenHash, doc{&p.Member}} },
		`SELECT token_hash, doc FROM principals ORDER BY name`)
	if err != nil {
		return g, err
	}
	g.Pauses, err = all(ctx, r, document[approval.Pause], `SELECT doc FROM pauses ORDER BY agent, execution_id`)
	return g, err
}

// changeConfig runs a statement that starts a new epoch.
func (tx *Tx) changeConfig(ctx context.Context, query string, args ...any) error {
	tx.epoch = NewID()
	return tx.exec(ctx, query, args...)
}

// AddPolicy stores a new version of the policy.
func (tx *Tx) AddPolicy(ctx context.Context, p Policy) error {
	return tx.changeConfig(ctx, `INSERT INTO policies VALUES ($1, $2)`, p.Version, doc{p.Settings})
}

// PutPrincipal creates or replaces a principal. Its token is never stored.
func (tx *Tx) PutPrincipal(ctx context.Context, p Principal) error {
	p.Token, tx.topics = "", append(tx.topics, AgentTopic(p.Name)) // a revoked agent's streams end at once
	return tx.changeConfig(ctx, `INSERT INTO principals VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET token_hash = excluded.token_hash, doc = excluded.doc`,
		p.Name, p.TokenHash, doc{p.Member})
}

// AddPause starts a pause.
func (tx *Tx) AddPause(ctx context.Context, p approval.Pause) error {
	return tx.changeConfig(ctx, `INSERT INTO pauses VALUES ($1, $2, $3)`, p.Agent, p.ExecutionID, doc{p})
}

// RemovePause ends a pause.
func (tx *Tx) RemovePause(ctx context.Context, p approval.Pause) error {
	return tx.changeConfig(ctx, `DELETE FROM pauses WHERE agent = $1 AND execution_id = $2`, p.Agent, p.ExecutionID)
}
