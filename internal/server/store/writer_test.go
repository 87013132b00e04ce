package store

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

// together commits changes as one batch, as if they had arrived during the
// commit before, and returns their errors.
func together(s *Store, changes ...change) (errs []error) {
	var jobs []*job
	for _, fn := range changes {
		jobs = append(jobs, &job{fn: fn, done: make(chan struct{})})
	}
	_ = s.Sync(context.Background()) // the store's own writer has then finished starting, and is idle
	w := &writer{Store: s}
	defer w.disconnect()
	w.runBatch(slices.Clone(jobs))
	for _, j := range jobs {
		<-j.done
		errs = append(errs, j.err)
	}
	return errs
}

func TestChangesJoinAYoungBatchOrShareTheNext(t *testing.T) {
	for age, want := range map[time.Duration]int{0: 1, maxGrowth: 2} {
		synctest.Test(t, func(t *testing.T) { // which cannot tell when PostgreSQL's connections are idle
			s, release := open(t, sqliteFile(t)), make(chan struct{})
			transactions := map[*Tx]int{}
			for i := range 21 {
				go func() {
					if err := s.Update(t.Context(), func(ctx context.Context, tx *Tx) error {
						<-release
						transactions[tx]++
						return note(strconv.Itoa(i))(ctx, tx)
					}); err != nil {
						t.Error(err)
					}
				}()
				synctest.Wait()
			}
			time.Sleep(age)
			close(release)
			synctest.Wait()
			if len(transactions) != want || len(topics(t, s)) != 21 {
				t.Errorf("after %v, %d events took %d transactions", age, len(topics(t, s)), len(transactions))
			}
		})
	}
}

func TestABatchIsOneCommit(t *testing.T) {
	eachDatabase(t, func(t *testing.T, o Options) {
		s := open(t, o)
		var inside, outside []string
		write := func(ctx context.Context, tx *Tx) error { return tx.AddExecution(ctx, "bot", "run", 1) }
		must(t, errors.Join(together(s, note("a"), write, func(ctx context.Context, tx *Tx) (err error) {
			if inside, err = tx.ExecutionAgents(ctx, "run"); err == nil {
				outside, err = s.ExecutionAgents(ctx, "run")
			}
			return err
		}, note("b"))...))
		if got := topics(t, s); len(inside) != 1 || len(outside) != 0 || len(got) != 2 {
			t.Errorf("midway the batch saw %d rows and others saw %d; then there were %v", len(inside), len(outside), got)
		}
	})
}

func TestABadChangeDoesNotFailItsNeighbours(t *testing.T) {
	refusal := errors.New("refused")
	clash := func(ctx context.Context, tx *Tx) error {
		return tx.exec(ctx, `INSERT INTO log_head SELECT * FROM log_head`)
	}
	bad := map[string]change{
		"refused":               func(context.Context, *Tx) error { return refusal },
		"refused after writing": func(ctx context.Context, tx *Tx) error { return errors.Join(note("bad")(ctx, tx), refusal) },
		"against a constraint":  clash,
		"bad query": func(ctx context.Context, tx *Tx) error {
			_, err := one(ctx, tx.Reader, plain[int], `SELECT nothing FROM nowhere`)
			return err
		},
		"ignores an error": func(ctx context.Context, tx *Tx) error { //nolint:unparam // the table fixes its type
			_ = clash(ctx, tx)
			return nil
		},
		"panics": func(ctx context.Context, tx *Tx) error { panic(note("bad")(ctx, tx)) },
	}
	eachDatabase(t, func(t *testing.T, o Options) {
		s := open(t, o)
		var want []string
		for name, fn := range bad {
			errs := together(s, note("before"), fn, note("after"), fn)
			if errs[0] != nil || errs[1] == nil || errs[2] != nil || errs[3] == nil {
				t.Errorf("%s: the errors are %v", name, errs)
			}
			if want = append(want, "before", "after"); !slices.Equal(topics(t, s), want) {
				t.Fatalf("%s: the log has %v", name, topics(t, s))
			}
		}
	})
}

func woken(t *testing.T, wake <-chan struct{}) {
	t.Helper()
	select {
	case <-wake:
	case <-time.After(time.Minute):
		t.Fatal("the waiter was not woken")
	}
}

func TestAWaiterWakesAfterTheCommitOfItsOwnTopic(t *testing.T) {
	eachDatabase(t, func(t *testing.T, o Options) {
		s := open(t, o)
		mine, _ := s.Subscribe("mine")
		anything, _ := s.Subscribe(AnyEvent)
		gone, cancel := s.Subscribe("theirs")
		cancel()
		_ = s.Update(t.Context(), func(ctx context.Context, tx *Tx) error {
			return errors.Join(note("mine")(ctx, tx), errors.New("rolled back"))
		})
		must(t, s.Update(t.Context(), note("theirs")))
		woken(t, anything)
		if len(mine)+len(gone) > 0 {
			t.Error("woken by a rollback, by another topic or after cancelling")
		}
		must(t, s.Update(t.Context(), note("mine")))
		woken(t, mine)
	})
}

func TestCommitsNotifyOtherReplicas(t *testing.T) {
	t.Parallel()
	o := Options{URL: pgtest.URL(t)}
	a, b := open(t, o), open(t, o)
	ctx, stop := context.WithCancel(t.Context())
	changed, ended := make(chan struct{}, 1), make(chan error)
	go func() { ended <- a.engine.listen(ctx, func() { signal(changed) }) }()
	woken(t, changed) // once for having connected
	must(t, b.Update(ctx, note("a")))
	woken(t, changed)
	stop()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("listening ended with %v", err)
	}
}

func TestAReplicaIsWokenThoughItsConnectionsAreKilled(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	a, b := open(t, Options{URL: url}), open(t, Options{URL: url})
	const (
		ours      = `FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'fermata'`
		listeners = ours + ` AND query = 'LISTEN fermata'`
	)
	wake, _ := a.Subscribe("request")
	for _, victims := range []string{listeners, ours} {
		// The second time round, this also shows that they listen again.
		pgtest.Await(t, url, `(SELECT count(*) `+listeners+`) = 2`)
		pgtest.Exec(t, url, `SELECT pg_terminate_backend(pid, 10000) `+victims)
		must(t, b.Update(t.Context(), note("request")))
		woken(t, wake)
	}
}

func TestPollingWakesAReplicaThatIsNeverNotified(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	s := open(t, Options{URL: url})
	wake, _ := s.Subscribe("request")
	pgtest.Await(t, url, `EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'SELECT seq, topic%' AND state = 'idle')`)
	pgtest.Exec(t, url, `INSERT INTO events VALUES (1, 'request', '', '')`)
	woken(t, wake)
}

func TestAChangeThatAssumedTheLogsEndRunsAgainIfAnotherReplicaMovedIt(t *testing.T) {
	t.Parallel()
	o := Options{URL: pgtest.URL(t)}
	var trips int
	count := func(statement string, ran bool) error {
		if statement == Pipelined && ran {
			trips++
		}
		return nil
	}
	s, other := open(t, Options{URL: o.URL, Fault: count}), open(t, o)
	must(t, s.Sync(t.Context())) // the store's own writer has then finished starting, and is idle
	w := &writer{Store: s}
	defer w.disconnect()
	// commit returns the epoch that each run of the change saw.
	commit := func(topic string) (epochs []string) {
		j := &job{done: make(chan struct{}), fn: func(ctx context.Context, tx *Tx) error {
			epochs = append(epochs, tx.Epoch())
			return note(topic)(ctx, tx)
		}}
		w.headRead, trips = time.Now().Add(time.Hour), 0
		w.runBatch([]*job{j})
		must(t, j.err)
		return epochs
	}
	if epochs := commit("a"); len(epochs) != 1 || trips != 1 {
		t.Errorf("alone, a change ran %d times in %d round trips", len(epochs), trips)
	}
	must(t, other.Update(t.Context(), func(ctx context.Context, tx *Tx) error { return tx.AddPause(ctx, approval.Pause{}) }))
	if epochs := commit("b"); len(epochs) != 2 || epochs[0] == epochs[1] {
		t.Errorf("after another replica's pause, a change saw the epochs %q", epochs)
	}
	must(t, other.Update(t.Context(), note("c")))
	if epochs := commit("d"); len(epochs) != 1 || trips != 2 {
		t.Errorf("beside another replica, a change ran %d times in %d round trips", len(epochs), trips)
	}
	if got := topics(t, s); !slices.Equal(got, []string{"a", "b", "c", "d"}) {
		t.Errorf("the log has %v", got)
	}
}

func TestMemoryIsNotTrustedOnceAnotherReplicasChangeHasWokenWaiters(t *testing.T) {
	t.Parallel()
	o := Options{URL: pgtest.URL(t)}
	a, b := open(t, o), open(t, o)
	must(t, a.Update(t.Context(), note("own")))
	wake, _ := a.Subscribe("request")
	if !a.Undisturbed() {
		t.Error("a replica's own change disturbed it")
	}
	must(t, b.Update(t.Context(), note("request")))
	if woken(t, wake); a.Undisturbed() {
		t.Error("a wait that began now would sleep through the other replica's change")
	}
	if must(t, a.Update(t.Context(), note("own"))); !a.Undisturbed() {
		t.Error("a replica that has caught up is still disturbed")
	}
}
