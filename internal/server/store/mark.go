package store

import (
	"context"
	"errors"
)

// A mark says that a database is not the only copy of a gate's data, so that
// serving from it as it stands could run an approved call a second time.
//
// A mark is an empty table of that name. It is outside the migrations, so it can
// be put on a database of any format, and it travels with the file.
type mark string

const (
	// markCopy is on a backup and on what is restored from one, until [Store.EndRestore].
	markCopy mark = "mark_copy"
	// markMoving is on a SQLite file from just before its copy in PostgreSQL
	// commits, and markMoved from just after.
	markMoving mark = "mark_moving"
	markMoved  mark = "mark_moved"
)

var (
	errMoving = errors.New("this SQLite file was being moved to PostgreSQL, and the move was interrupted; run `fermata migrate` again with the same --db")
	errMoved  = errors.New("this SQLite file is retired, because `fermata migrate` moved the gate to PostgreSQL; name that database with --db or FERMATA_DB")
)

func (m mark) create() string { return `CREATE TABLE IF NOT EXISTS ` + string(m) + ` (unused BIGINT)` }

func (e *engine) hasMark(ctx context.Context, r Reader, m mark) (bool, error) {
	n, err := one(ctx, r, plain[int], e.countTable, string(m))
	return n > 0, err
}

// checkNotRetired refuses a database that has moved, or may have.
func (e *engine) checkNotRetired(ctx context.Context, r Reader) error {
	if moved, err := e.hasMark(ctx, r, markMoved); err != nil {
		return err
	} else if moved {
		return errMoved
	}
	if moving, err := e.hasMark(ctx, r, markMoving); err != nil || !moving {
		return err
	}
	return errMoving
}

// EndRestore reports whether the database is a copy that has never been served,
// and makes it an ordinary one. The same transaction must allow for what
// happened after the copy was taken.
func (s *Store) EndRestore(ctx context.Context, tx *Tx) (restored bool, err error) {
	if restored, err = s.engine.hasMark(ctx, tx.Reader, markCopy); restored {
		_, err = tx.count(ctx, `DROP TABLE `+string(markCopy))
	}
	return restored, err
}
