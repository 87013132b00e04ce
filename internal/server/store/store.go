// Package store keeps the gate's state and its log in SQLite or PostgreSQL.
//
// Both run the same SQL. All changes go through [Store.Update], which holds
// the log's lock, so they happen in one order on any number of replicas.
package store

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// ErrNotFound is the error of a look-up that matches nothing.
var ErrNotFound = errors.New("not found")

// Found turns [ErrNotFound] into false, for a look-up that need not match.
func Found(err error) (bool, error) {
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Options says which database to open.
type Options struct {
	// URL is a PostgreSQL connection string. If it is empty, Path names a SQLite file.
	URL  string
	Path string
	// Clock replaces the machine's clock, or on PostgreSQL the database's.
	Clock func() time.Time
	Log   *slog.Logger
	Fault Fault
}

// A Store is an open database. Its [Reader] sees what has been committed.
type Store struct {
	Reader
	engine *engine
	clock  func() time.Time
	// skew is how far the database's clock is ahead of this machine's.
	skew   atomic.Int64
	log    *slog.Logger
	hub    hub
	recent recent
	// reserve is nil on PostgreSQL, where full says that a write has failed for want of space.
	reserve *reserve
	full    atomic.Bool
	// published is the position up to which waiters have been woken.
	published atomic.Int64
	// heard is the position of the last event that was read in order to wake them. It moves before they are woken.
	heard atomic.Int64

	jobs    chan *job
	closing context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// An engine is what differs between the databases.
type engine struct {
	postgres bool
	// writes lends the writer its one connection; reads serves everyone else.
	writes, reads *sql.DB
	// begin starts a transaction, and lockHead takes the log's lock and returns
	// the head with the database's time, or 0 to use the machine's.
	begin, lockHead, saveHead string
	// countTable counts the tables of a name.
	countTable string
	// timeout bounds a transaction or a query, where the database may stop answering.
	timeout time.Duration
	// listen calls changed whenever another process may have committed.
	listen  func(ctx context.Context, changed func()) error
	release func() error
	// scrubber is set for a SQLite file that this process alone writes to.
	scrubber *scrubber
}

func (e *engine) close() error { return errors.Join(e.reads.Close(), e.writes.Close(), e.release()) }

// Open opens the database, creating or migrating it as needed.
func Open(ctx context.Context, o Options) (*Store, error) {
	open := openSQLite
	if o.URL != "" {
		open = openPostgres
	}
	e, err := open(ctx, o)
	if err != nil {
		return nil, err
	}
	s := &Store{engine: e, clock: o.Clock, log: o.Log, jobs: make(chan *job)}
	s.Reader = Reader{db: &statements{on: e.reads, postgres: e.postgres, timeout: e.timeout, fault: o.Fault}}
	if s.log == nil {
		s.log = slog.New(slog.DiscardHandler)
	}
	s.closing, s.stop = context.WithCancel(context.Background())
	if !e.postgres {
		s.reserve = &reserve{path: o.Path + ".reserve"}
	}
	// Even to be read, SQLite needs a little space. A gate must start on a full disk, to be paused.
	if err := s.reserve.spend(func() error { return s.prepare(ctx) }); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	_ = s.CheckSpace(ctx) // sets the reserve aside, if there is room
	head, err := s.Head(ctx)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.published.Store(head.Position)
	s.workers.Go(s.write)
	if e.listen != nil {
		s.follow()
	}
	return s, nil
}

func (s *Store) prepare(ctx context.Context) error {
	if err := s.engine.checkNotRetired(ctx, s.Reader); err != nil {
		return err
	}
	if format, err := s.engine.format(ctx, s.Reader); err != nil {
		return err
	} else if format == 0 && !s.engine.postgres {
		if _, err := s.engine.writes.ExecContext(ctx, alwaysScrubbed); err != nil {
			return err
		}
	}
	return migrate(ctx, s.engine, newest, s.log)
}

// Close finishes the transaction under way and refuses further ones.
func (s *Store) Close() error {
	s.stop()
	s.workers.Wait()
	return s.engine.close()
}

// Now estimates the time that a transaction would see.
func (s *Store) Now() time.Time {
	if s.clock != nil {
		return s.clock().UTC().Truncate(time.Microsecond)
	}
	return time.Now().Add(time.Duration(s.skew.Load())).UTC().Truncate(time.Microsecond)
}
