package store

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Request is a stored request.
type Request struct {
	lifecycle.Request
	// Version is the position of its latest event, or 0 if it is not stored yet.
	Version int64
}

func requestColumns(r *Request) []any { return []any{&r.Version, doc{&r.Request}} }

const selectRequest = `SELECT last_seq, doc FROM requests `

// RequestID completes a request's id, which may be shortened.
func (r Reader) RequestID(ctx context.Context, prefix string) (string, error) {
	return r.completeID(ctx, "requests", prefix)
}

// Request returns the request with this whole id. Its slices and maps may be
// shared, and must not be written to.
func (r Reader) Request(ctx context.Context, id string) (Request, error) {
	if r.known != nil {
		if known := r.known(id); known != nil && (r.scope == nil || slices.Contains(r.scope.Agents, known.Agent)) {
			return *known, nil
		}
	}
	return one(ctx, r, requestColumns, selectRequest+`WHERE id = $1`, id)
}

// Successor returns the request that reopened id.
func (r Reader) Successor(ctx context.Context, id string) (Request, error) {
	return one(ctx, r, requestColumns, selectRequest+`WHERE reopened_from = $1`, id)
}

// Earlier returns the earlier request for the same call: an open one if the call would join it, and
// otherwise the latest that was rejected or edited.
func (r Reader) Earlier(ctx context.Context, agent, execution, digest string, joins bool) (Request, error) {
	openRank := 2
	if joins {
		openRank = 0
	}
	return one(ctx, r, requestColumns, selectRequest+`WHERE seq = (
		SELECT seq FROM requests WHERE join_key = $1
		ORDER BY CASE WHEN state IN ('pending', 'approved') THEN $2 ELSE 1 END, last_seq DESC LIMIT 1)`,
		joinKey(agent, execution, digest), openRank)
}

func joinKey(agent, execution, digest string) string {
	return wire.Digest(agent, execution, digest)[:32]
}

// SaveRequest stores a request as changed by the event at position. The write
// is a compare-and-set on r.Version. The log's lock should make that
// redundant; if it ever does not, a stale copy fails instead of winning.
func (tx *Tx) SaveRequest(ctx context.Context, r Request, position int64) error {
	var join string
	if r.State.Open() || r.State == approval.Rejected || len(r.Edits) > 0 {
		join = joinKey(r.Agent, r.ExecutionID, r.Origin)
	}
	kept := &Request{Request: r.Kept(), Version: position}
	text, err := wire.Marshal(&kept.Request)
	if err != nil {
		return err
	}
	eraseAt := kept.EraseAt()
	if r.Version != 0 && r.Due().IsZero() && !reflect.DeepEqual(kept.Request, r.Request) {
		tx.removed = max(tx.removed, removedSecrets)
	}
	if len(text) > maxRecentBytes {
		kept = nil
	}
	tx.saved[r.ID] = kept
	args := []any{
		position, r.ID, string(r.State), int64(r.RiskLevel), r.Like,
		null(join), null(string(r.Fate())), null(micros(r.Due())), string(text), r.Summary, null(micros(eraseAt)), putTo(&r.Request),
		int64(r.Environment), deciders(&r.Request),
	}
	if r.Version != 0 {
		return tx.swap(ctx, `UPDATE requests SET last_seq = $1, state = $3, risk = $4, like_key = $5,
			join_key = $6, fate = $7, due = $8, doc = $9, summary = $10, erase_at = $11, put_to = $12, environment = $13, deciders = $14, pruned = 0
			WHERE id = $2 AND last_seq = $15`, append(args, r.Version)...)
	}
	if err := tx.exec(ctx, `INSERT INTO requests (seq, last_seq, id, state, risk, like_key, join_key, fate, due, doc, summary, erase_at, put_to,
		environment, deciders, agent, execution_id, reopened_from, created_at, tool)
		VALUES ($1, $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)`,
		append(args, r.Agent, r.ExecutionID, null(r.ReopenedFrom), micros(r.CreatedAt), redact.Name(r.Action.ToolName))...); err != nil {
		return err
	}
	return tx.noteExecution(ctx, &r.Request, position)
}

// micros is how times are stored. The zero time is 0.
func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// A Filter selects requests. Its zero value selects all.
type Filter struct {
	State       approval.State
	Agent       string
	ExecutionID string
	// NotReopened leaves out those that have a successor.
	NotReopened bool
	Criteria
}

func (f Filter) where() where {
	var w where
	if f.State == approval.Pending {
		w.add("state = 'pending'") // spelt out, so that the partial index applies
	} else {
		addIf(&w, "state = ?", string(f.State))
	}
	addIf(&w, "agent = ?", f.Agent)
	addIf(&w, "execution_id = ?", f.ExecutionID)
	f.add(&w)
	if f.NotReopened {
		w.add("NOT EXISTS (SELECT 1 FROM requests s WHERE s.reopened_from = requests.id)")
	}
	return w
}

// RequestIDs returns the ids of all the selected requests, oldest first.
func (r Reader) RequestIDs(ctx context.Context, f Filter) ([]string, error) {
	w := f.where()
	return all(ctx, r, plain[string], "SELECT id FROM requests"+w.String()+" ORDER BY seq", w.args...)
}

// CountRequests counts the selected requests.
func (r Reader) CountRequests(ctx context.Context, f Filter) (int, error) {
	w := f.where()
	return one(ctx, r, plain[int], "SELECT count(*) FROM requests"+w.String(), w.args...)
}

// Overdue returns the ids of up to limit requests that are due at now.
func (r Reader) Overdue(ctx context.Context, now time.Time, limit int) ([]string, error) {
	return all(ctx, r, plain[string], `SELECT id FROM requests WHERE due <= $1 ORDER BY due LIMIT $2`, micros(now), limit)
}

// Executing returns an agent's like calls that are claimed and have no result yet.
func (r Reader) Executing(ctx context.Context, agent, like string) ([]Request, error) {
	// Written so that only the index by state applies: few requests are executing at once.
	return all(ctx, r, requestColumns, selectRequest+`WHERE state = 'executing' AND agent || '' = $1 AND like_key = $2`, agent, like)
}

// Rejections returns an execution's latest rejected requests, but for those that were reopened.
func (r Reader) Rejections(ctx context.Context, agent, execution string, limit int) ([]Request, error) {
	return all(ctx, r, requestColumns, selectRequest+`WHERE state = 'rejected' AND agent = $1 AND execution_id = $2
		AND NOT EXISTS (SELECT 1 FROM requests s WHERE s.reopened_from = requests.id) ORDER BY last_seq DESC LIMIT $3`, agent, execution, limit)
}

// A Precedent is what became of an earlier call.
type Precedent struct {
	RequestID string
	Fate      lifecycle.Fate
}

// Precedents returns the fates of an agent's latest like calls, newest first.
// With runsOnly, rejections are left out.
func (r Reader) Precedents(ctx context.Context, agent, like string, runsOnly bool, limit int) ([]Precedent, error) {
	var except lifecycle.Fate
	if runsOnly {
		except = lifecycle.FateRejected
	}
	return all(ctx, r, func(p *Precedent) []any { return []any{&p.RequestID, &p.Fate} },
		`SELECT id, fate FROM requests WHERE like_key = $1 AND agent = $2 AND fate IS NOT NULL AND fate <> $3
		ORDER BY last_seq DESC LIMIT $4`, like, agent, string(except), limit)
}

// A Key is what an idempotency key was first used for: the call's digest, and the request that it got.
type Key struct{ Digest, RequestID string }

// Key looks up one of an agent's idempotency keys.
func (r Reader) Key(ctx context.Context, agent, name string) (Key, error) {
	return one(ctx, r, func(k *Key) []any { return []any{&k.Digest, &k.RequestID} },
		`SELECT digest, request_id FROM idempotency_keys WHERE agent = $1 AND name = $2`, agent, name)
}

// AddKey records an idempotency key.
func (tx *Tx) AddKey(ctx context.Context, agent, name string, k Key) error {
	return tx.exec(ctx, `INSERT INTO idempotency_keys VALUES ($1, $2, $3, $4)`, agent, name, k.Digest, k.RequestID)
}

// Related says which kinds of record exist for a proposed call. Most calls have none, so this one query
// usually saves four.
type Related struct {
	// Earlier, Precedents, Grants and Rejections are for the methods of those names.
	Earlier, Precedents, Grants, Rejections bool
	// Pending counts the agent's pending requests.
	Pending int
}

// Related checks for records about a call, given its digest and the key that it shares with like calls.
func (r Reader) Related(ctx context.Context, agent, execution, digest, like string) (Related, error) {
	return row(ctx, r, func(p *Related) []any { return []any{&p.Earlier, &p.Precedents, &p.Grants, &p.Rejections, &p.Pending} }, `SELECT
		EXISTS (SELECT 1 FROM requests WHERE join_key = $1),
		EXISTS (SELECT 1 FROM requests WHERE like_key = $2 AND agent = $3 AND fate IS NOT NULL),
		EXISTS (SELECT 1 FROM grants WHERE like_key = $2 AND agent = $3 AND revoked = 0),
		EXISTS (SELECT 1 FROM requests WHERE state = 'rejected' AND agent = $3 AND execution_id = $4),
		(SELECT count(*) FROM requests WHERE state = 'pending' AND agent = $3)`,
		joinKey(agent, execution, digest), like, agent, execution)
}
