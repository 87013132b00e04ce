package store

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/fermata-gate/fermata/internal/core/audit"
)

// ErrOccupied is the error of a copy whose target already holds data.
var ErrOccupied = errors.New("already holds a gate's data, which is never overwritten")

// A Snapshot is a database as it stood at one moment, while a server may go on
// changing it. Taking one changes nothing, whatever its format.
type Snapshot struct {
	Head        audit.Head
	VerifierKey string
	// Open counts the requests that were pending or approved.
	Open int

	engine *engine
	tx     *sql.Tx
	db     Reader
	format int64
	// moving is true if the copy is to replace the source, and isCopy if the source came from a backup.
	moving, isCopy bool
}

// OpenSnapshot takes a snapshot, which lasts until it is closed or ctx ends.
// With moving, the snapshot is for [Snapshot.MoveTo]: it refuses a SQLite file
// that a server is using, and keeps servers off it.
func OpenSnapshot(ctx context.Context, o Options, moving bool) (*Snapshot, error) {
	e, err := openExisting(ctx, o, moving)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{engine: e, moving: moving}
	if s.tx, s.db, err = e.longTransaction(ctx, e.reads, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}); err != nil {
		return nil, errors.Join(err, e.close())
	}
	if err := s.describe(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func openExisting(ctx context.Context, o Options, alone bool) (*engine, error) {
	if o.URL != "" {
		return openPostgres(ctx, o)
	}
	if _, err := os.Stat(o.Path); err != nil {
		return nil, fmt.Errorf("there is no database to read: %w", err)
	}
	if alone {
		return openSQLite(ctx, o)
	}
	return sqliteEngine(o.Path)
}

// longTransaction begins one that may stand idle while the other side of a copy works.
func (e *engine) longTransaction(ctx context.Context, db *sql.DB, o *sql.TxOptions) (*sql.Tx, Reader, error) {
	tx, err := db.BeginTx(ctx, o)
	if err == nil && e.postgres {
		if _, err = tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0`); err != nil {
			_ = tx.Rollback()
		}
	}
	return tx, Reader{db: &statements{on: tx}}, err
}

func (s *Snapshot) describe(ctx context.Context) (err error) {
	if s.format, err = s.engine.format(ctx, s.db); err != nil {
		return err
	} else if s.format == 0 {
		return errors.New("the database to read holds no gate's data")
	}
	if err := s.engine.checkNotRetired(ctx, s.db); err != nil && (!s.moving || !errors.Is(err, errMoving)) {
		return err
	}
	if s.isCopy, err = s.engine.hasMark(ctx, s.db, markCopy); err != nil {
		return err
	}
	if s.Head, err = s.db.Head(ctx); err != nil {
		return err
	}
	if s.VerifierKey, err = s.db.VerifierKey(ctx); err != nil {
		return err
	}
	s.Open, err = one(ctx, s.db, plain[int], `SELECT count(*) FROM requests WHERE state IN ('pending', 'approved')`)
	return err
}

// Close ends the snapshot.
func (s *Snapshot) Close() error {
	_ = s.tx.Rollback() // it only read
	return s.engine.close()
}

// CopyTo copies every table into a database that holds no data, and verifies
// the log as it stands there. Then it calls ready, and only if that succeeds
// does any of it appear. The copy keeps the snapshot's format: the next [Open]
// migrates it. Unless it replaces its source, it is marked for [Store.EndRestore].
func (s *Snapshot) CopyTo(ctx context.Context, o Options, ready func() error) error {
	if o.URL == "" {
		return s.copyToFile(ctx, o.Path, ready)
	}
	e, err := openPostgres(ctx, o)
	if err != nil {
		return err
	}
	defer e.close()
	if err := s.checkVacant(ctx, e, Reader{db: &statements{on: e.reads}}); err != nil {
		return err
	}
	return s.fill(ctx, e, ready)
}

// MoveTo copies a SQLite file into PostgreSQL and retires the file. At no moment
// can both be served: the file is marked before the copy commits. After an
// interruption, calling it again finishes the move.
func (s *Snapshot) MoveTo(ctx context.Context, o Options) error {
	put := func(m mark) error {
		_ = s.tx.Rollback() // the reading is over, and outside WAL mode it would block the write
		_, err := s.engine.writes.ExecContext(ctx, m.create())
		return err
	}
	err := s.CopyTo(ctx, o, func() error { return put(markMoving) })
	if errors.Is(err, ErrOccupied) && s.isContinuedBy(ctx, o) {
		err = nil
	}
	if err != nil {
		return err
	}
	return put(markMoved)
}

// isContinuedBy reports whether another database's log starts with all of this one's.
func (s *Snapshot) isContinuedBy(ctx context.Context, o Options) bool {
	other, err := OpenSnapshot(ctx, o, false)
	if err != nil {
		return false
	}
	defer other.Close()
	// An event holds the hash of the one before, so comparing the last is enough.
	ours, err := s.db.Entries(ctx, s.Head.Position-1, 1)
	theirs, err2 := other.db.Entries(ctx, s.Head.Position-1, 1)
	return err == nil && err2 == nil && len(ours) == 1 && len(theirs) == 1 && bytes.Equal(ours[0].Line, theirs[0].Line)
}

func (s *Snapshot) copyToFile(ctx context.Context, path string, ready func() error) error {
	unlock, err := lockSQLite(path)
	if err != nil {
		return err
	}
	defer unlock() //nolint:errcheck // the process's end drops it anyway
	// SQLite would play a leftover write-ahead log into the new file.
	for _, name := range []string{path, path + "-wal"} {
		if _, err := os.Lstat(name); err == nil {
			return fmt.Errorf("%s %w", name, ErrOccupied)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".unfinished-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	// Outside WAL mode the result is one file, which can be read from a read-only disk.
	e, err := sqliteEngine(draft.Name(), "journal_mode(MEMORY)")
	if err = errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if err := errors.Join(s.fill(ctx, e, ready), e.close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // makes the rename durable, on the systems that can
		dir.Close()
	}
	return nil
}

// checkVacant accepts a database with no tables, or with the empty ones that a
// failed copy leaves.
func (s *Snapshot) checkVacant(ctx context.Context, e *engine, db Reader) error {
	format, err := e.format(ctx, db)
	if err != nil || format == 0 {
		return err
	}
	switch head, err := db.Head(ctx); {
	case err != nil:
		return err
	case head.Position > 0:
		return fmt.Errorf("the target database %w", ErrOccupied)
	case format > s.format:
		return errors.New("the target database has the tables of a later version of Fermata; use an empty one")
	}
	return nil
}

func (s *Snapshot) fill(ctx context.Context, e *engine, ready func() error) error {
	tables, err := tablesOf(ctx, s.format)
	if err != nil {
		return err
	}
	if err := migrate(ctx, e, s.format, slog.Default()); err != nil {
		return err
	}
	tx, db, err := e.longTransaction(ctx, e.writes, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it only matters after another error
	// With the log's lock, no server can start on the target after this check.
	if _, err := db.db.exec(ctx, `UPDATE log_head SET seq = seq`); err != nil {
		return err
	}
	if err := s.checkVacant(ctx, e, db); err != nil {
		return err
	}
	for _, t := range tables {
		if err := t.copy(ctx, s.db, db.db); err != nil {
			return fmt.Errorf("copy the table %s: %w", t.name, err)
		}
	}
	if err := db.verifyLog(ctx, s.format, s.Head); err != nil {
		return fmt.Errorf("the log does not verify: %w", err)
	}
	if !s.moving || s.isCopy {
		if _, err := db.db.exec(ctx, markCopy.create()); err != nil {
			return err
		}
	}
	if err := ready(); err != nil {
		return err
	}
	return tx.Commit()
}

// verifyLog checks that the events form a chain that ends at head.
func (r Reader) verifyLog(ctx context.Context, format int64, head audit.Head) (err error) {
	var start audit.Head
	if format >= archiveFormat {
		if start, err = r.Archived(ctx); err != nil {
			return err
		}
	}
	v := audit.VerifierAfter(start)
	err = r.each(ctx, func(rows *sql.Rows) (bool, error) {
		var text []byte
		if err := rows.Scan(line{&text}); err != nil {
			return false, err
		}
		return true, v.Add(text)
	}, `SELECT line FROM events WHERE seq > $1 ORDER BY seq`, start.Position)
	if err == nil && v.Head() != head {
		return fmt.Errorf("its last event, at position %d, is not the one recorded as its end, at position %d", v.Head().Position, head.Position)
	}
	return err
}

// NeedsWritableFolder reports whether [OpenSnapshot] failed because SQLite could
// not make its working files beside the database, as on a read-only or full disk.
func NeedsWritableFolder(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	// The low byte is the kind of error, and the rest is its detail.
	return ok && slices.Contains([]int{sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL}, e.Code()&0xff)
}
