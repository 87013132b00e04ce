package store

import (
	"context"
	"errors"
	"os"
	"time"
)

// syncDelay is how long a commit that did not wait for the disk may go without
// reaching it. PostgreSQL has its own bound, three times its wal_writer_delay.
const syncDelay = 200 * time.Millisecond

// UpdateUnsynced is [Store.Update], except that it may return once the change is
// committed and before the disk has it. The change then survives a kill of this
// process. A loss of power, or a crash of PostgreSQL, can still take it, but only
// together with all that came after, so the log has no gap.
//
// It is for a change that may be lost that way, such as the deletes of an archive, which can be run again.
func (s *Store) UpdateUnsynced(ctx context.Context, fn func(context.Context, *Tx) error) error {
	return s.submit(ctx, &job{fn: fn, unsynced: true, done: make(chan struct{})})
}

// Sync returns once all that has been committed is durable.
func (s *Store) Sync(ctx context.Context) error {
	return s.Update(ctx, func(context.Context, *Tx) error { return nil })
}

// chooseSync says whether SQLite's next commit waits for the disk. That cannot change inside a transaction.
func (w *writer) chooseSync(ctx context.Context, unsynced bool) error {
	if w.engine.postgres || w.relaxed == unsynced {
		return nil
	}
	pragma := `PRAGMA synchronous = FULL`
	if unsynced {
		pragma = `PRAGMA synchronous = NORMAL`
	}
	// SQLite applies it while it prepares the statement, so that must not be cached.
	_, err := w.conn.ExecContext(ctx, pragma)
	if err == nil {
		w.relaxed = unsynced
	}
	return err
}

// settle follows a commit on SQLite. One that waits for the disk vouches for
// those before it too, even if it wrote nothing, and so had nothing to wait for.
func (w *writer) settle(unsynced bool) error {
	switch {
	case w.engine.postgres: // there every commit writes, which flushes all before it
	case unsynced && w.syncDue == nil:
		w.syncDue = time.After(syncDelay)
	case !unsynced && w.syncDue != nil:
		return w.syncLog()
	}
	return nil
}

// syncLog waits until the disk has SQLite's write-ahead log. SQLite holds no lock on that file that closing it could drop.
func (w *writer) syncLog() error {
	f, err := os.OpenFile(w.engine.scrubber.walPath, os.O_WRONLY, 0)
	if err == nil {
		err = errors.Join(f.Sync(), f.Close())
	}
	if w.syncDue = nil; err != nil {
		w.syncDue = time.After(syncDelay)
	}
	return err
}
