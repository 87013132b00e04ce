package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// The reserve is given up a step at a time, because whatever filled the disk
// may take the freed space before SQLite does. A pause needs about 30 KiB.
const (
	reserveStep = 128 << 10
	reserveSize = 8 * reserveStep
)

// A reserve is a file beside the SQLite database that sets disk space aside, so
// that a person can still stop the agents after the disk has filled.
type reserve struct {
	mu   sync.Mutex
	path string
}

// fill brings the reserve to its full size, and proves that there is room beyond it.
func (r *reserve) fill() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	f, err := os.OpenFile(r.path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	size := r.size()
	padding := make([]byte, max(reserveSize-size, 0)+reserveStep)
	rand.Read(padding) // zeros would take no space on a file system that compresses
	_, err = f.Write(padding)
	if err = errors.Join(err, f.Close()); err != nil {
		// What little room there is belongs to the database.
		return errors.Join(err, os.Truncate(r.path, size))
	}
	return os.Truncate(r.path, reserveSize)
}

func (r *reserve) size() int64 {
	if info, err := os.Stat(r.path); err == nil {
		return info.Size()
	}
	return 0
}

// spend calls write, and while that fails for want of space, frees a step of
// the reserve and calls it again. With no reserve, it calls write once.
func (r *reserve) spend(write func() error) error {
	if r == nil {
		return write()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		err, size := nameFullDisk(write()), r.size()
		if !errors.Is(err, syscall.ENOSPC) || size == 0 || os.Truncate(r.path, max(size-reserveStep, 0)) != nil {
			return err
		}
	}
}

// nameFullDisk makes either database's error for a full disk match [syscall.ENOSPC].
func nameFullDisk(err error) error {
	var full bool
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		// SQLite reports an exceeded quota as a failed write.
		full = e.Code() == sqlite3.SQLITE_FULL || e.Code() == sqlite3.SQLITE_IOERR_SHMSIZE || e.Code() == sqlite3.SQLITE_IOERR_WRITE
	} else if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		full = e.Code == "53100" // disk_full
	}
	if full && !errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w (%w)", syscall.ENOSPC, err)
	}
	return err
}

// UpdateUrgently is [Store.Update] for a small change that must get through even
// if SQLite's disk is full.
func (s *Store) UpdateUrgently(ctx context.Context, fn func(context.Context, *Tx) error) error {
	return s.reserve.spend(func() error { return s.Update(ctx, fn) })
}

// CheckSpace returns an error if the database has no room to grow.
//
// SQLite's disk is tried directly. PostgreSQL's cannot be, so after it has
// refused a write, it is asked to write until it can. That way a gate that no
// longer gets traffic still finds out that it has recovered.
func (s *Store) CheckSpace(ctx context.Context) error {
	switch {
	case s.reserve != nil:
		return s.reserve.fill()
	case !s.full.Load():
		return nil
	}
	return s.Update(ctx, func(ctx context.Context, tx *Tx) error {
		// A new table needs new space, where a changed row might fit in the old.
		if _, err := tx.count(ctx, `CREATE TABLE space_check AS SELECT 1`); err != nil {
			return err
		}
		_, err := tx.count(ctx, `DROP TABLE space_check`)
		s.full.Store(err != nil)
		return err
	})
}
