package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/report"
)

// AddOutcome appends how a request's call went, as of the event at position.
// Changes is nil if there is nothing to say about files.
func (tx *Tx) AddOutcome(ctx context.Context, requestID string, position int64, ok bool, changes *approval.Changes) error {
	var succeeded int64
	var files any
	if ok {
		succeeded = 1
	}
	if changes != nil {
		files = doc{changes}
	}
	return tx.exec(ctx, `INSERT INTO outcomes VALUES ($1, $2, $3, $4, $5)`, position, requestID, succeeded, micros(tx.Now), files)
}

// FillResults gives each allowed request that has no result the one that was
// appended for it, if there is one.
func (r Reader) FillResults(ctx context.Context, requests ...*lifecycle.Request) error {
	byID := map[string]*lifecycle.Request{}
	var ids []any
	for _, request := range requests {
		if request.State == approval.Allowed && request.Result == nil && !request.OnlyReads() {
			byID[request.ID], ids = request, append(ids, request.ID)
		}
	}
	for chunk := range slices.Chunk(ids, 16) { // each length is a prepared statement
		var w where
		w.add("request_id IN (?"+strings.Repeat(", ?", len(chunk)-1)+")", chunk...)
		err := r.each(ctx, func(rows *sql.Rows) (bool, error) {
			var id string
			var result approval.Result
			err := rows.Scan(&id, &result.OK, moment{&result.At})
			if err == nil {
				byID[id].Result = &result
			}
			return true, err
		}, "SELECT request_id, ok, at FROM outcomes"+w.String(), w.args...)
		if err != nil {
			return err
		}
	}
	return nil
}

// requestPage is [page] for requests, with their results.
func (r Reader) requestPage(ctx context.Context, w where, span Range) ([]lifecycle.Request, int64, error) {
	items, next, err := page[lifecycle.Request](ctx, r, "requests", w, span)
	if err != nil {
		return nil, 0, err
	}
	requests := make([]*lifecycle.Request, len(items))
	for i := range items {
		requests[i] = &items[i]
	}
	return items, next, r.FillResults(ctx, requests...)
}

// These queries compare agent || '' so that the database uses the index by
// execution, and not the one by agent, which covers far more rows.

// EachOutcome visits the outcomes of an execution that tell of a failure or of
// files, in the order in which they were reported.
func (r Reader) EachOutcome(ctx context.Context, agent, execution string, visit func(*report.Outcome)) error {
	return r.each(ctx, func(rows *sql.Rows) (bool, error) {
		var o report.Outcome
		err := rows.Scan(&o.RequestID, &o.Summary, &o.State, moment{&o.Time}, &o.OK, doc{&o.Changes})
		if err == nil {
			visit(&o)
		}
		return true, err
	}, `SELECT r.id, r.summary, r.state, o.at, o.ok, coalesce(o.changes, '{}') FROM requests r JOIN outcomes o ON o.request_id = r.id
		WHERE r.execution_id = $1 AND r.agent || '' = $2 AND (o.ok = 0 OR o.changes IS NOT NULL) ORDER BY o.seq`, execution, agent)
}

// EachNotable visits the requests of an execution that were held or denied, or
// whose stored result is a failure, oldest first.
func (r Reader) EachNotable(ctx context.Context, agent, execution string, visit func(*lifecycle.Request)) error {
	return r.each(ctx, func(rows *sql.Rows) (bool, error) {
		var request lifecycle.Request
		err := rows.Scan(doc{&request})
		if err == nil {
			visit(&request)
		}
		return true, err
	}, `SELECT `+wholeDoc+` FROM requests WHERE execution_id = $1 AND agent || '' = $2 AND (state <> 'allowed' OR fate = 'failed') ORDER BY seq`, execution, agent)
}

// An Undo is a stored undo, with the agent whose calls it took back. That is
// empty if the gate knows none of them.
type Undo struct {
	Agent string
	approval.Undo
}

// Undo returns the undo with this id.
func (r Reader) Undo(ctx context.Context, id string) (Undo, error) {
	return one(ctx, r, func(u *Undo) []any { return []any{&u.Agent, doc{&u.Undo}} }, `SELECT agent, doc FROM undos WHERE id = $1`, id)
}

// AddUndo stores an undo, as of the event at position.
func (tx *Tx) AddUndo(ctx context.Context, u Undo, position int64) error {
	return tx.exec(ctx, `INSERT INTO undos VALUES ($1, $2, $3, $4, $5)`, position, u.ID, u.Agent, u.ExecutionID, doc{u.Undo})
}

// Undos returns the undos of an execution's calls, in the order in which they were reported.
func (r Reader) Undos(ctx context.Context, agent, execution string) ([]approval.Undo, error) {
	return all(ctx, r, document[approval.Undo], `SELECT doc FROM undos WHERE execution_id = $1 AND agent = $2 ORDER BY seq`, execution, agent)
}

// pruneOutcome removes what is kept about a request apart from it: its files and
// its execution's task, and with the execution's last request, its undos.
func (tx *Tx) pruneOutcome(ctx context.Context, r Remnant) error {
	err := tx.exec(ctx, `UPDATE outcomes SET changes = NULL WHERE request_id = $1 AND changes IS NOT NULL`, r.ID)
	if err == nil {
		err = tx.exec(ctx, `UPDATE executions SET task = '' WHERE id = $1 AND agent = $2 AND task <> ''`, r.execution, r.agent)
	}
	if err == nil {
		err = tx.exec(ctx, `DELETE FROM undos WHERE execution_id = $1 AND agent = $2
			AND NOT EXISTS (SELECT 1 FROM requests WHERE execution_id = $1 AND agent || '' = $2 AND pruned = 0)`, r.execution, r.agent)
	}
	return err
}

// moment scans a time that [micros] stored. NULL is the zero time.
type moment struct{ t *time.Time }

// Scan implements [sql.Scanner].
func (m moment) Scan(src any) error {
	var n sql.NullInt64
	err := n.Scan(src)
	if n.Int64 != 0 {
		*m.t = time.UnixMicro(n.Int64).UTC()
	}
	return err
}
