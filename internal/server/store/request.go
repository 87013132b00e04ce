package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Request is a stored request.
type Request struct {
	lifecycle.Request
	// Version is the position of its latest event, or 0 if it is not stored yet.
	Version int64
	stored
}

// stored says what the database has of a request, so that the next change writes only what differs.
type stored struct {
	seq int64
	// contents are those that are stored apart, if any. They are empty for [allApart], so that the next change replaces that.
	contents       *lifecycle.Contents
	size, callSize int
	// columns is nil unless this process wrote them.
	columns *[len(stateColumns)]any
	// stamp changes with the row, even when it is pruned or erased, which leaves Version as it is.
	stamp string
}

// Stamp differs between any two states in which the request was stored.
func (r *Request) Stamp() string { return fmt.Sprintln(r.ID, r.Version, r.stamp) }

// Size is about how many bytes the request takes.
func (r *Request) Size() int { return r.size }

// A BulkyLoader returns a large request as it was read outside the transaction.
// Stamp differs whenever the request does.
type BulkyLoader func(id, stamp string, size int) (Request, error)

// WithBulkyLoader returns a reader that leaves large requests to load.
func (r Reader) WithBulkyLoader(load BulkyLoader) Reader {
	r.loadBulky = load
	return r
}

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
	var text sql.NullString
	var size int
	var small int64 = math.MaxInt64
	if r.loadBulky != nil {
		small = 0
	}
	found, err := one(ctx, r, func(f *Request) []any { return []any{&f.seq, &f.Version, &f.stamp, &size, &text} },
		`SELECT seq, last_seq, last_seq || ' ' || pruned || ' ' || coalesce(erase_at, 0) || ' ' || bulk, bulk,
		CASE WHEN bulk <= $2 THEN `+wholeDoc+` END FROM requests WHERE id = $1`, id, small)
	if err != nil {
		return found, err
	} else if !text.Valid {
		if loaded, err := r.loadBulky(id, found.stamp, size); err != nil || loaded.stamp == found.stamp {
			return loaded, err
		}
		return r.WithBulkyLoader(nil).Request(ctx, id)
	}
	err = doc{&found.Request}.Scan(text.String)
	state, call, split := strings.Cut(text.String, "\n")
	if found.size, found.callSize = len(text.String), len(call); state == allApart {
		found.contents = new(lifecycle.Contents)
	} else if split {
		found.contents = lifecycle.TakeContents(new(found.Request.Request))
	}
	return found, err
}

// requests returns the requests whose ids a query selects.
func (r Reader) requests(ctx context.Context, query string, args ...any) ([]Request, error) {
	ids, err := all(ctx, r, plain[string], query, args...)
	found := make([]Request, len(ids))
	for i := 0; err == nil && i < len(ids); i++ {
		found[i], err = r.Request(ctx, ids[i])
	}
	return found, err
}

func first(found []Request, err error) (Request, error) {
	if err != nil || len(found) == 0 {
		return Request{}, cmp.Or(err, ErrNotFound)
	}
	return found[0], nil
}

// Successor returns the request that reopened id.
func (r Reader) Successor(ctx context.Context, id string) (Request, error) {
	return first(r.requests(ctx, `SELECT id FROM requests WHERE reopened_from = $1`, id))
}

// Earlier returns the earlier request for the same call: an open one if the call would join it, and
// otherwise the latest that was rejected or edited.
func (r Reader) Earlier(ctx context.Context, agent, execution, digest string, joins bool) (Request, error) {
	openRank := 2
	if joins {
		openRank = 0
	}
	return first(r.requests(ctx, `SELECT id FROM requests WHERE join_key = $1
		ORDER BY CASE WHEN state IN ('pending', 'approved') THEN $2 ELSE 1 END, last_seq DESC LIMIT 1`,
		joinKey(agent, execution, digest), openRank))
}

func joinKey(agent, execution, digest string) string {
	return wire.Digest(agent, execution, digest)[:32]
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

// A Paused is a pending request that only a pause was holding.
type Paused struct {
	ID, Agent, ExecutionID string
	Bulky                  bool
}

// PausedRequests returns them all, oldest first.
func (r Reader) PausedRequests(ctx context.Context) ([]Paused, error) {
	return all(ctx, r, func(p *Paused) []any { return []any{&p.ID, &p.Agent, &p.ExecutionID, &p.Bulky} },
		`SELECT id, agent, execution_id, bulk > 0 FROM requests WHERE paused IS NOT NULL ORDER BY seq`)
}

// Executing returns an agent's like calls that are claimed and have no result yet, perhaps without their contents.
func (r Reader) Executing(ctx context.Context, agent, like string) ([]lifecycle.Request, error) {
	// Written so that only the index by state applies: few requests are executing at once.
	return all(ctx, r, document[lifecycle.Request], `SELECT `+stateDoc+`
		FROM requests WHERE state = 'executing' AND agent || '' = $1 AND like_key = $2`, agent, like)
}

// Rejections returns an execution's latest rejected requests, but for those that were reopened.
func (r Reader) Rejections(ctx context.Context, agent, execution string, limit int) ([]Request, error) {
	return r.requests(ctx, `SELECT id FROM requests WHERE state = 'rejected' AND agent = $1 AND execution_id = $2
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
