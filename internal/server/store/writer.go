package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// Jobs that arrive while a batch runs join it, until it has this many or has run for this long.
const (
	maxBatch  = 256
	maxGrowth = 10 * time.Millisecond
)

// ampleBatch is the number of jobs from which a commit's own cost is small beside theirs.
const ampleBatch = 32

type job struct {
	fn func(context.Context, *Tx) error
	// unsynced is true if the job need not wait for the disk.
	unsynced bool
	proposed *Proposed
	// loosened is set if the job left the parts of a large call to be deleted. It says how thoroughly.
	loosened removal
	err      error
	done     chan struct{}
}

// Update runs fn with the log's lock held, and returns once what it wrote is
// durable. If fn returns an error, nothing that it wrote is kept. After any
// other error the change may or may not have been made.
//
// Changes that arrive together share one commit. If one of them fails after
// writing, the others are run again without it, so fn must have no effect
// outside tx except to set its results. It must not wait for anything.
func (s *Store) Update(ctx context.Context, fn func(context.Context, *Tx) error) error {
	return s.submit(ctx, &job{fn: fn, done: make(chan struct{})})
}

func (s *Store) submit(ctx context.Context, j *job) error {
	select {
	case s.jobs <- j:
		<-j.done // even if ctx ends: fn may be using the caller's variables
		err := nameFullDisk(j.err)
		if errors.Is(err, syscall.ENOSPC) {
			s.full.Store(true)
		}
		if err == nil && j.loosened != 0 {
			if err := s.deleteLoose(context.WithoutCancel(ctx), j.loosened); err != nil {
				s.log.Error("cannot delete the old contents of a large call; trying again later", "error", err)
			}
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-s.closing.Done():
		return errors.New("the store is closed")
	}
}

// write is the one goroutine that changes the database.
func (s *Store) write() {
	w := &writer{Store: s}
	defer w.disconnect()
	w.scrub(context.Background()) // the last process may have been killed before it could
	for {
		select {
		case <-s.closing.Done():
			w.scrub(context.Background())
			return
		case <-w.scrubDue():
			w.scrub(context.Background())
		case <-w.syncDue:
			if err := w.syncLog(); err != nil {
				w.log.Error("cannot sync SQLite's write-ahead log", "error", err)
			}
		case j := <-s.jobs:
			w.runBatch(w.gather(j))
		}
	}
}

// gather starts a batch. On a busy server, many changes are waiting only for a processor, and committing
// a few at a time would take that from them. So the writer lets them go first, for as long as that
// brings more jobs. It never sleeps, and a lone change pays nothing for batching.
func (w *writer) gather(first *job) []*job {
	batch := w.addQueued([]*job{first})
	for had := 0; w.busy && had < len(batch) && len(batch) < ampleBatch; batch = w.addQueued(batch) {
		had = len(batch)
		runtime.Gosched()
	}
	return batch
}

// addQueued adds the jobs that have queued up.
func (s *Store) addQueued(batch []*job) []*job {
	for len(batch) < maxBatch {
		select {
		case j := <-s.jobs:
			batch = append(batch, j)
		default:
			return batch
		}
	}
	return batch
}

type writer struct {
	*Store
	conn *sql.Conn
	db   *statements
	// relaxed is true while SQLite's commits on conn do not wait for the disk, and
	// syncDue is set for as long as one of those may not have reached it.
	relaxed bool
	syncDue <-chan time.Time
	// busy is true if the last batch had several jobs.
	busy bool
	// headRead is when the end of the log was last read, and overtaken when another replica had last moved it.
	headRead, overtaken time.Time
}

// runBatch commits a batch and answers each of its jobs. After a failure, the remaining jobs run again.
func (w *writer) runBatch(batch []*job) {
	full := time.Now().Add(maxGrowth)
	for pipelined := w.engine.postgres; len(batch) > 0; pipelined = false {
		batch = w.commit(batch, pipelined, full)
	}
}

// commit runs a batch, which may grow until full, in one transaction. It
// returns the jobs that must be run again.
func (w *writer) commit(batch []*job, pipelined bool, full time.Time) (again []*job) {
	ctx := context.Background()
	if w.engine.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.engine.timeout)
		defer cancel()
	}
	unsynced := !slices.ContainsFunc(batch, func(j *job) bool { return !j.unsynced })
	tx, err := w.begin(ctx, batch, unsynced, pipelined)
	if err != nil {
		// The connection may have died while it was idle.
		w.disconnect()
		tx, err = w.begin(ctx, batch, unsynced, false)
		pipelined = false
	}
	for i := 0; err == nil && i < len(batch); i++ {
		j, writes, loosened, failures := batch[i], tx.writes, tx.loosened, w.db.failures.Load()
		if j.err = run(ctx, j, tx); tx.loosened > loosened {
			j.loosened = max(tx.removed, removedSecrets)
		}
		if w.db.failures.Load() > failures || j.err != nil && tx.writes > writes {
			j.err = cmp.Or(j.err, errors.New("a change went on after an error from the database"))
			if w.rollback(ctx); pipelined {
				return batch
			}
			close(j.done)
			return slices.Delete(batch, i, i+1)
		}
		// An unsynced batch takes in no more, since one of them might need the disk. Nor does a
		// pipelined one, since each proposal would then cost a round trip.
		if i == len(batch)-1 && !unsynced && !pipelined && time.Now().Before(full) {
			batch = w.addQueued(batch)
		}
	}
	if w.busy = len(batch) > 1; err == nil {
		if err = w.finish(ctx, tx, unsynced); pipelined && errors.Is(err, errAborted) {
			w.rollback(ctx)
			return batch
		}
	}
	if err == nil {
		err = w.settle(unsynced)
	}
	if err != nil {
		w.disconnect()
		w.recent.invalidate()
	} else {
		w.recent.committed(tx)
	}
	if tx != nil {
		w.hub.publish(tx.topics) // a commit that failed may have landed all the same
	}
	if err == nil && w.engine.postgres { // unless another replica's events have yet to be published
		w.published.CompareAndSwap(tx.head.Position-tx.appended, tx.head.Position)
	} else if err == nil {
		w.published.Store(tx.head.Position)
	}
	if err == nil && tx.removed != 0 {
		w.afterCommit(ctx, tx.removed)
	} else if err == nil && tx.writes > 0 {
		defer w.afterCommit(ctx, 0) // nothing is to be erased, so nobody need wait for it
	}
	// Even a job that refused its input waits for the commit, because it may have read another job's write.
	for _, j := range batch {
		if err != nil {
			j.err = err
		}
		close(j.done)
	}
	return nil
}

func run(ctx context.Context, j *job, tx *Tx) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic in a transaction: %v\n%s", p, debug.Stack())
		}
	}()
	return j.fn(ctx, tx)
}

// connect gives the writer a connection, unless it has one.
func (w *writer) connect(ctx context.Context) error {
	if w.conn != nil {
		return nil
	}
	conn, err := w.engine.writes.Conn(ctx)
	if err != nil {
		return fmt.Errorf("database: %w", err)
	}
	w.conn, w.db = conn, &statements{on: conn, postgres: w.engine.postgres, fault: w.Store.db.fault}
	return nil
}

func (w *writer) begin(ctx context.Context, batch []*job, unsynced, pipelined bool) (*Tx, error) {
	if err := w.connect(ctx); err != nil {
		return nil, err
	}
	if err := w.chooseSync(ctx, unsynced); err != nil {
		return nil, err
	}
	tx := &Tx{saved: map[string]*Request{}, touched: map[string]bool{}, recent: &w.recent}
	micros, err := w.lock(ctx, tx, batch, pipelined)
	if err != nil {
		return nil, err
	}
	w.recent.begin(tx.head, tx.epoch)
	tx.Now = w.Now()
	tx.Reader = Reader{db: w.db, known: func(id string) *Request {
		if r, written := tx.saved[id]; written {
			return r
		}
		return w.recent.request(id, 0)
	}}
	if micros != 0 && w.clock == nil {
		tx.Now = time.UnixMicro(micros).UTC()
		w.skew.Store(int64(time.Until(tx.Now)))
	}
	return tx, nil
}

// lock starts the transaction, takes the log's lock and reads its head. It returns the database's time, or 0.
func (w *writer) lock(ctx context.Context, tx *Tx, batch []*job, pipelined bool) (micros int64, err error) {
	head := []any{&tx.head.Position, &tx.head.Hash, &tx.epoch, &micros}
	if !pipelined {
		if _, err = w.db.exec(ctx, w.engine.begin); err == nil {
			_, err = one(ctx, Reader{db: w.db}, func(*struct{}) []any { return head }, w.engine.lockHead)
		}
	} else {
		p := &pipeline{conn: w.conn, fault: w.db.fault}
		w.db.pipeline = p
		p.queued.Queue(w.engine.begin)
		if w.knowsHead(batch) {
			tx.head, tx.epoch = w.recent.head, w.recent.epoch
			p.queued.Queue(lockKnownHead, tx.head.Hash, tx.epoch)
			return 0, nil
		}
		p.queued.Queue(w.engine.lockHead).QueryRow(func(row pgx.Row) error { return row.Scan(head...) })
		p.askEarly(tx, batch)
		err = p.flush(ctx)
	}
	if w.headRead = time.Now(); w.recent.valid && (w.recent.head != tx.head || w.recent.epoch != tx.epoch) {
		w.overtaken = w.headRead
	}
	return micros, err
}

// lockKnownHead takes the log's lock, and aborts the transaction unless the log ends where it is expected to.
const lockKnownHead = `SELECT 1 / (hash = $1 AND epoch = $2)::int FROM (SELECT * FROM log_head FOR UPDATE) AS head`

// knowsHead reports whether a batch can do without asking PostgreSQL where the log ends, so that a decision
// takes one round trip. It can if no other replica has written lately, and the connection and the clock were
// checked a moment ago. A proposal must ask about earlier calls anyway.
func (w *writer) knowsHead(batch []*job) bool {
	return w.recent.valid && time.Since(w.headRead) < time.Second && time.Since(w.overtaken) > time.Minute &&
		!slices.ContainsFunc(batch, func(j *job) bool { return j.proposed != nil })
}

// finish writes all that is left, and commits.
func (w *writer) finish(ctx context.Context, tx *Tx, unsynced bool) error {
	if unsynced && w.engine.postgres {
		if err := tx.exec(ctx, `SET LOCAL synchronous_commit = off`); err != nil {
			return err
		}
	}
	if err := tx.insertEvents(ctx); err != nil {
		return err
	}
	// On PostgreSQL even a batch that only read must write. It may acknowledge
	// the retry of a change that never reached the standby, and only a commit
	// of its own waits for the standby to catch up.
	if tx.writes > 0 || w.engine.postgres {
		if err := tx.exec(ctx, w.engine.saveHead, tx.head.Position, tx.head.Hash, tx.epoch); err != nil {
			return err
		}
		if err := w.engine.scrubber.wipe(ctx, w.db); err != nil {
			return err
		}
	}
	w.recent.forget(tx)
	if p := w.db.pipeline; p != nil {
		w.db.pipeline = nil
		return p.commit(ctx)
	}
	_, err := w.db.exec(ctx, `COMMIT`)
	return err
}

func (w *writer) rollback(ctx context.Context) {
	w.db.pipeline = nil
	if _, err := w.conn.ExecContext(ctx, `ROLLBACK`); err != nil {
		w.disconnect()
	}
}

// disconnect drops the connection, and with it any open transaction.
func (w *writer) disconnect() {
	if w.conn == nil {
		return
	}
	w.db.close()
	discard(w.conn)
	w.conn, w.relaxed = nil, false
}

// discard closes a connection instead of returning it to the pool.
func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
