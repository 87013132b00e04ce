package store

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
)

func openSQLite(_ context.Context, o Options) (*engine, error) {
	unlock, err := lockSQLite(o.Path)
	if err != nil {
		return nil, err
	}
	// A commit need not wait for the files' times to reach the disk. Where this call is not known, it fails and SQLite keeps fsync.
	_, _ = sqlite.Fdatasync(true)
	// Held calls keep their secrets, and SQLite would create the file readable by all.
	f, err := os.OpenFile(o.Path, os.O_CREATE|os.O_RDWR, 0o600)
	if err == nil {
		err = f.Close()
	}
	e, err2 := sqliteEngine(o.Path, "journal_mode(WAL)", "secure_delete(ON)", "wal_autocheckpoint(4000)")
	if err = errors.Join(err, err2); err != nil {
		return nil, errors.Join(err, unlock())
	}
	// SQLite keeps the log beside the real file, if the path is a link.
	file, err := filepath.EvalSymlinks(o.Path)
	if err != nil {
		return nil, errors.Join(err, e.close(), unlock())
	}
	e.release, e.scrubber = unlock, &scrubber{walPath: file + "-wal", stale: map[uint32]bool{}, frames: bufio.NewReaderSize(nil, 64<<10)}
	return e, nil
}

// lockSQLite keeps a second server off a file: waiters are woken in memory, so
// it would serve stale answers. The system drops the lock however the process ends.
func lockSQLite(path string) (unlock func() error, err error) {
	lock := flock.New(path + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the database: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another Fermata server is already using %s", filepath.Dir(path))
	}
	return lock.Unlock, nil
}

// sqliteEngine takes no lock, and touches the file only when it is first used.
// The pragmas are for its writer, whose cache is small because most commits scan all of it.
func sqliteEngine(path string, pragmas ...string) (*engine, error) {
	writes, err := sqliteDB(path, append(pragmas, "synchronous(FULL)", "fullfsync(1)", "cache_size(-4000)")...)
	reads, err2 := sqliteDB(path, "query_only(1)")
	if err = errors.Join(err, err2); err != nil {
		return nil, err
	}
	reads.SetMaxOpenConns(4)
	reads.SetMaxIdleConns(4)
	return &engine{
		writes: writes, reads: reads, release: func() error { return nil },
		begin:      `BEGIN IMMEDIATE`,
		lockHead:   `SELECT seq, hash, epoch, 0 FROM log_head`,
		saveHead:   `UPDATE log_head SET seq = $1, hash = $2, epoch = $3`,
		countTable: `SELECT count(*) FROM sqlite_master WHERE name = $1`,
	}, nil
}

// busyTimeout is how long a connection waits for a lock.
const busyTimeout = "busy_timeout(5000)"

func sqliteDB(path string, pragmas ...string) (*sql.DB, error) {
	query := url.Values{"_pragma": append([]string{busyTimeout}, pragmas...)}
	file := url.URL{Path: filepath.ToSlash(path)}
	return sql.Open("sqlite", "file:"+file.EscapedPath()+"?"+query.Encode())
}
