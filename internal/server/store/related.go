package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// A Proposed names a proposed call: by its digest, and by the key that it shares with like calls.
type Proposed struct{ Agent, Execution, Digest, Like string }

// Related says which kinds of record exist for a proposed call. Most calls have none, so this one query
// usually saves four.
type Related struct {
	// Earlier, Precedents, Grants and Rejections are for the methods of those names.
	Earlier, Precedents, Grants, Rejections bool
	// Pending counts the agent's pending requests.
	Pending int
}

func relatedColumns(r *Related) []any {
	return []any{&r.Earlier, &r.Precedents, &r.Grants, &r.Rejections, &r.Pending}
}

const selectRelated = `SELECT
	EXISTS (SELECT 1 FROM requests WHERE join_key = $1),
	EXISTS (SELECT 1 FROM requests WHERE like_key = $2 AND agent = $3 AND fate IS NOT NULL),
	EXISTS (SELECT 1 FROM grants WHERE like_key = $2 AND agent = $3 AND revoked = 0),
	EXISTS (SELECT 1 FROM requests WHERE state = 'rejected' AND agent = $3 AND execution_id = $4),
	(SELECT count(*) FROM requests WHERE state = 'pending' AND agent = $3)`

func (p Proposed) args() []any {
	return []any{joinKey(p.Agent, p.Execution, p.Digest), p.Like, p.Agent, p.Execution}
}

// Related checks for records about a call.
func (tx *Tx) Related(ctx context.Context, p Proposed) (Related, error) {
	// Every change appends an event, so an early answer holds until there is one about its agent, or about all.
	if r, early := tx.related[p]; early && !tx.touched[p.Agent] && !tx.touched[""] {
		return r, nil
	}
	return row(ctx, tx.Reader, relatedColumns, selectRelated, p.args()...)
}

// Proposing returns [Store.Update], or [Store.UpdateUnsynced], for a change that will ask [Tx.Related] about p.
// On PostgreSQL that is asked for a whole batch along with the lock, which saves a round trip for each.
func (s *Store) Proposing(p Proposed, unsynced bool) func(context.Context, func(context.Context, *Tx) error) error {
	return func(ctx context.Context, fn func(context.Context, *Tx) error) error {
		return s.submit(ctx, &job{fn: fn, unsynced: unsynced, proposed: &p, done: make(chan struct{})})
	}
}

// askEarly queues the questions of a batch's proposals.
func (p *pipeline) askEarly(tx *Tx, batch []*job) {
	tx.related = map[Proposed]Related{}
	for _, j := range batch {
		if j.proposed == nil {
			continue
		}
		p.queued.Queue(selectRelated, j.proposed.args()...).QueryRow(func(row pgx.Row) error {
			var r Related
			err := row.Scan(relatedColumns(&r)...)
			tx.related[*j.proposed] = r
			return err
		})
	}
}
