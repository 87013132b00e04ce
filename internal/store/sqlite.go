package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // registers the driver
)

func openSQLite(_ context.Context, o Options) (*engine, error) {
	// Waiters are woken in memory, so a second server on the same file would
	// serve stale answers. The system drops the lock however the process ends.
	lock := flock.New(o.Path + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the database: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another Fermata server is already using %s", filepath.Dir(o.Path))
	}
	// Held calls keep their secrets, and SQLite would create the file readable by all.
	f, err := os.OpenFile(o.Path, os.O_CREATE|os.O_RDWR, 0o600)
	if err == nil {
		err = f.Close()
	}
	writes, err2 := sqliteDB(o.Path, "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(1)", "secure_delete(FAST)", "cache_size(-16000)")
	reads, err3 := sqliteDB(o.Path, "query_only(1)")
	if err = errors.Join(err, err2, err3); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	reads.SetMaxOpenConns(4)
	reads.SetMaxIdleConns(4)
	return &engine{
		writes: writes, reads: reads, release: lock.Unlock,
		begin:    `BEGIN IMMEDIATE`,
		lockHead: `SELECT seq, hash, epoch, 0 FROM log_head`,
		saveHead: `UPDATE log_head SET seq = $1, hash = $2, epoch = $3`,
	}, nil
}

func sqliteDB(path string, pragmas ...string) (*sql.DB, error) {
	query := url.Values{"_pragma": append([]string{"busy_timeout(5000)"}, pragmas...)}
	file := url.URL{Path: filepath.ToSlash(path)}
	return sql.Open("sqlite", "file:"+file.EscapedPath()+"?"+query.Encode())
}
