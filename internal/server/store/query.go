package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Reader answers queries, inside a transaction or outside.
type Reader struct {
	db *statements
	// known, if set, returns a request without a query, or nil.
	known func(id string) *Request
	// loadBulky, if set, is asked for a large request that is not known.
	loadBulky BulkyLoader
	// scope, if set, hides the rows outside it: see [Reader.Within].
	scope *Scope
}

// statements prepares each query once. Queries are constants, or are put
// together from a few, so the cache stays small.
type statements struct {
	on interface {
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
	cache    sync.Map
	postgres bool
	// timeout, if set, bounds each query.
	timeout time.Duration
	// failures counts errors from the database, whatever their callers made of them.
	failures atomic.Int64
	// pipeline, if set, holds writes that must run before any other statement.
	pipeline *pipeline
	fault    Fault
}

// prepare returns a statement that is ready to run next.
func (s *statements) prepare(ctx context.Context, query string) (*sql.Stmt, error) {
	if err := s.pipeline.flush(ctx); err != nil {
		return nil, s.failed(err)
	}
	if err := s.fault.at(query, false); err != nil {
		return nil, s.failed(err)
	}
	if stmt, ok := s.cache.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.on.PrepareContext(ctx, query)
	if err != nil {
		return nil, s.failed(err)
	}
	if first, raced := s.cache.LoadOrStore(query, stmt); raced {
		return first.(*sql.Stmt), stmt.Close()
	}
	return stmt, nil
}

func (s *statements) close() {
	for _, stmt := range s.cache.Range {
		_ = stmt.(*sql.Stmt).Close()
	}
}

// exec runs a statement and returns how many rows it changed.
func (s *statements) exec(ctx context.Context, query string, args ...any) (int64, error) {
	stmt, err := s.prepare(ctx, query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.ExecContext(ctx, args...)
	if err == nil {
		err = s.fault.at(query, true)
	}
	if err != nil {
		return 0, s.failed(err)
	}
	return result.RowsAffected()
}

// failed notes an error from the database, which may have spoilt the transaction.
func (s *statements) failed(err error) error {
	s.failures.Add(1)
	return fmt.Errorf("database: %w", err)
}

// each calls row for the rows of a query, until it returns false.
func (r Reader) each(ctx context.Context, row func(*sql.Rows) (more bool, err error), query string, args ...any) (err error) {
	if r.scope != nil {
		if query, args, err = r.scope.narrow(ctx, r.db.postgres, query, args); err != nil {
			return err
		}
	}
	if r.db.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.db.timeout)
		defer cancel()
	}
	stmt, err := r.db.prepare(ctx, query)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(ctx, args...)
	if err != nil {
		return r.db.failed(err)
	}
	defer rows.Close()
	if err := r.db.fault.at(query, true); err != nil {
		return r.db.failed(err)
	}
	for rows.Next() {
		if more, err := row(rows); err != nil || !more {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		return r.db.failed(err)
	}
	return nil
}

// all returns the rows of a query. Columns says where each column of a row goes.
func all[T any](ctx context.Context, r Reader, columns func(*T) []any, query string, args ...any) ([]T, error) {
	var items []T
	err := r.each(ctx, func(rows *sql.Rows) (bool, error) {
		var item T
		err := rows.Scan(columns(&item)...)
		items = append(items, item)
		return true, err
	}, query, args...)
	return items, err
}

// one returns the first row of a query, or [ErrNotFound].
func one[T any](ctx context.Context, r Reader, columns func(*T) []any, query string, args ...any) (item T, err error) {
	items, err := all(ctx, r, columns, query, args...)
	if err != nil {
		return item, err
	}
	if len(items) == 0 {
		return item, ErrNotFound
	}
	return items[0], nil
}

// plain and document are the columns of a query that selects one value, or one doc.
func plain[T any](v *T) []any    { return []any{v} }
func document[T any](v *T) []any { return []any{doc{v}} }

// doc stores a value as JSON text. To be scanned, the value must be a pointer.
type doc struct{ v any }

// Value implements [driver.Valuer].
func (d doc) Value() (driver.Value, error) { return wire.MarshalString(d.v) }

// Scan implements [sql.Scanner].
func (d doc) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return fmt.Errorf("a stored document is a %T, not text", src)
	}
	for line := range strings.Lines(text) { // a request's call is on a second line
		if err := wire.Unmarshal([]byte(unpack(line)), d.v); err != nil {
			return err
		}
	}
	return nil
}

// null stores the zero value as NULL.
func null[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

// A Fault lets a test fail the database. It is called before each statement and
// again, with ran set, once that has succeeded. Its error becomes the
// statement's, so the second call makes one that took effect report failure.
type Fault func(statement string, ran bool) error

// Pipelined is the statement that a [Fault] sees for writes that are sent together.
const Pipelined = "pipelined writes"

func (f Fault) at(statement string, ran bool) error {
	if f == nil {
		return nil
	}
	return f(statement, ran)
}
