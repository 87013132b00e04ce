package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// errStale is the failure of a compare-and-set.
var errStale = errors.New("a record changed while it was being updated")

// A pipeline collects a transaction's writes until something needs their effect, and then sends them to PostgreSQL
// together. Round trips under the log's lock limit the throughput of all replicas. An error may then surface
// during a later change than the one that caused it, so the writer runs a failed batch again without a pipeline.
type pipeline struct {
	conn   *sql.Conn
	queued pgx.Batch
	fault  Fault
}

// add queues a write. With exactlyOne, it fails unless it changes one row. PostgreSQL
// itself must find that out, by dividing by zero, because COMMIT may be right behind.
func (p *pipeline) add(exactlyOne bool, query string, args []any) (err error) {
	values := make([]any, len(args))
	for i, arg := range args {
		if values[i], err = driver.DefaultParameterConverter.ConvertValue(arg); err != nil {
			return err
		}
	}
	if exactlyOne {
		query = `WITH changed AS (` + query + ` RETURNING 1) SELECT 1 / (count(*) = 1)::int FROM changed`
	}
	p.queued.Queue(query, values...)
	return nil
}

// errAborted marks the failure of a transaction that is known not to have committed.
var errAborted = errors.New("the transaction was aborted")

// commit sends what is queued and COMMIT in one round trip.
func (p *pipeline) commit(ctx context.Context) error {
	if err := p.fault.at(`COMMIT`, false); err != nil {
		return err
	}
	var reached bool
	p.queued.QueuedQueries[p.queued.Len()-1].Exec(func(pgconn.CommandTag) error {
		reached = true
		return nil
	})
	p.queued.Queue(`COMMIT`)
	err := p.flush(ctx)
	// After its own error, PostgreSQL skips the rest. After a broken connection, nobody knows.
	if _, refused := errors.AsType[*pgconn.PgError](err); refused && !reached {
		return errors.Join(errAborted, err)
	}
	return cmp.Or(err, p.fault.at(`COMMIT`, true))
}

// row is [one] for a query that always has a row. In a pipeline, it shares the
// round trip of the writes before it.
func row[T any](ctx context.Context, r Reader, columns func(*T) []any, query string, args ...any) (item T, err error) {
	p := r.db.pipeline
	if p == nil || r.scope != nil {
		return one(ctx, r, columns, query, args...)
	}
	p.queued.Queue(query, args...).QueryRow(func(row pgx.Row) error { return row.Scan(columns(&item)...) })
	if err := p.flush(ctx); err != nil {
		return item, r.db.failed(err)
	}
	return item, nil
}

// flush sends what is queued. A nil pipeline has nothing.
func (p *pipeline) flush(ctx context.Context) error {
	if p == nil || p.queued.Len() == 0 {
		return nil
	}
	batch := p.queued
	p.queued = pgx.Batch{}
	if err := p.fault.at(Pipelined, false); err != nil {
		return errors.Join(errAborted, err)
	}
	if err := p.conn.Raw(func(conn any) error { return conn.(*stdlib.Conn).Conn().SendBatch(ctx, &batch).Close() }); err != nil {
		return err
	}
	return p.fault.at(Pipelined, true)
}
