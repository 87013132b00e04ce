package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
)

// archiveFormat added the table archives.
const archiveFormat = 13

// Archived returns the last event that has been moved to an archive. The database's log goes on from there.
func (r Reader) Archived(ctx context.Context) (audit.Head, error) {
	head, err := one(ctx, r, func(h *audit.Head) []any { return []any{&h.Position, &h.Hash} },
		`SELECT seq, hash FROM archives ORDER BY seq DESC LIMIT 1`)
	_, err = Found(err)
	return head, err
}

// AddArchive records that the log up to head, with its [archivable] requests, is safely elsewhere.
func (tx *Tx) AddArchive(ctx context.Context, head audit.Head) error {
	return tx.exec(ctx, `INSERT INTO archives VALUES ($1, $2)`, head.Position, head.Hash)
}

// archivable selects the requests that finished by the position $1, except for those which the gate still
// needs. Without one that has a key or that reopened another, a call could run twice. One that failed, was
// rejected or has no known outcome still bears on like calls.
//
// A request that does not meet this can come to meet it only through a later event, which is past $1.
// So all that is dropped was there when the archive was written.
const archivable = `seq <= $1 AND last_seq <= $1 AND due IS NULL AND reopened_from IS NULL AND (fate IS NULL OR fate = 'succeeded')
	AND NOT EXISTS (SELECT 1 FROM idempotency_keys k WHERE k.request_id = requests.id)
	AND NOT EXISTS (SELECT 1 FROM outcomes o WHERE o.request_id = requests.id AND o.seq > $1)`

const archiveBatch = 500

// EachArchivable visits, oldest first, the requests that go with the log up to a position, and what each did to files.
func (r Reader) EachArchivable(ctx context.Context, position int64, visit func(*lifecycle.Request, *approval.Changes) error) error {
	for after, n := int64(0), archiveBatch; n == archiveBatch; {
		n = 0
		err := r.each(ctx, func(rows *sql.Rows) (bool, error) {
			var request lifecycle.Request
			var changes *approval.Changes
			var outcome approval.Result
			var ok sql.NullBool
			if err := rows.Scan(&after, doc{&request}, &ok, moment{&outcome.At}, doc{&changes}); err != nil {
				return false, err
			}
			if n, outcome.OK = n+1, ok.Bool; ok.Valid && request.Result == nil {
				request.Result = &outcome
			}
			return true, visit(&request, changes)
		}, `SELECT r.seq, r.whole, o.ok, o.at, coalesce(o.changes, 'null')
			FROM (SELECT seq, id, `+wholeDoc+` AS whole FROM requests WHERE `+archivable+` AND seq > $2 ORDER BY seq LIMIT $3) r
			LEFT JOIN outcomes o ON o.request_id = r.id ORDER BY r.seq`, position, after, archiveBatch)
		if err != nil {
			return err
		}
	}
	return nil
}

// DropArchived removes what has been archived, in small transactions, so that a running gate is not held up.
// If it is interrupted, the next call finishes the work.
func (s *Store) DropArchived(ctx context.Context) error {
	head, err := s.Archived(ctx)
	if err != nil {
		return err
	}
	for after := int64(0); ; {
		batch, err := all(ctx, s.Reader, plain[int64],
			`SELECT seq FROM requests WHERE `+archivable+` AND seq > $2 ORDER BY seq LIMIT $3`, head.Position, after, archiveBatch)
		if err != nil {
			return err
		} else if len(batch) == 0 {
			break
		}
		const these = `FROM requests WHERE ` + archivable + ` AND seq >= $2 AND seq <= $3`
		after = batch[len(batch)-1]
		if err := s.UpdateUnsynced(ctx, func(ctx context.Context, tx *Tx) error {
			return errors.Join(
				tx.dropCalls(ctx, `IN (SELECT seq `+these+`)`, head.Position, batch[0], after),
				tx.exec(ctx, `DELETE FROM outcomes WHERE request_id IN (SELECT id `+these+`)`, head.Position, batch[0], after),
				tx.exec(ctx, `DELETE `+these, head.Position, batch[0], after))
		}); err != nil {
			return err
		}
	}
	first, err := one(ctx, s.Reader, plain[int64], `SELECT coalesce(min(seq), 1) FROM events`)
	for ; err == nil && first <= head.Position; first += 4 * archiveBatch {
		err = s.UpdateUnsynced(ctx, func(ctx context.Context, tx *Tx) error {
			return tx.exec(ctx, `DELETE FROM events WHERE seq >= $1 AND seq <= $2`, first, min(first+4*archiveBatch, head.Position))
		})
	}
	if err != nil || head.Position == 0 {
		return err
	}
	// The new epoch makes replicas forget which executions they knew to exist.
	return s.Update(ctx, func(ctx context.Context, tx *Tx) error {
		return tx.changeConfig(ctx, `DELETE FROM executions WHERE seq <= $1
			AND NOT EXISTS (SELECT 1 FROM requests r WHERE r.execution_id = executions.id AND r.agent || '' = executions.agent)
			AND (agent, id) NOT IN (SELECT agent, execution_id FROM reviews UNION SELECT agent, execution_id FROM undos
				UNION SELECT agent, execution_id FROM pauses)`, head.Position)
	})
}

// Shrink gives a SQLite file's unused space back to the disk. PostgreSQL uses its own again by itself.
func (s *Store) Shrink(ctx context.Context) error {
	if s.engine.postgres {
		return nil
	}
	err := s.Update(ctx, func(ctx context.Context, tx *Tx) error {
		tx.removed = removedContents
		return tx.exec(ctx, neverScrubbed) // so that the file is rebuilt after the commit
	})
	if err != nil {
		return err
	}
	rebuilt, err := one(ctx, s.Reader, plain[bool], `SELECT user_version FROM pragma_user_version`)
	if err == nil && !rebuilt {
		err = errors.New("the database file could not be rebuilt, which needs as much free space as it keeps; the next archive or prune tries again")
	}
	return err
}
