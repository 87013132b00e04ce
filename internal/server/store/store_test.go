package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

// eachDatabase runs one test of the suite on an empty database of each kind.
func eachDatabase(t *testing.T, test func(*testing.T, Options)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(t, sqliteFile(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Options{URL: pgtest.URL(t)}) })
}

func sqliteFile(t *testing.T) Options { return Options{Path: filepath.Join(t.TempDir(), "a #1?.db")} }

func open(t *testing.T, o Options) *Store {
	t.Helper()
	s, err := Open(t.Context(), o)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

type change = func(context.Context, *Tx) error

// note logs an event about a topic.
func note(topic string) change {
	return func(ctx context.Context, tx *Tx) error {
		_, err := tx.Append(ctx, approval.Event{Type: "test", Subject: approval.Subject{RequestID: topic}})
		return err
	}
}

func save(r Request) change {
	return func(ctx context.Context, tx *Tx) error {
		position, err := tx.Append(ctx, approval.Event{Type: "test", Subject: r.Subject()})
		if err != nil {
			return err
		}
		record, err := Encode(&r, &r.Request)
		if err == nil {
			_, err = tx.SaveRequest(ctx, record, position)
		}
		return err
	}
}

func pending(id, agent string) (r Request) {
	r.ID, r.Agent, r.State = id, agent, approval.Pending
	r.Terms = policy.Terms{Quorum: 1, TTL: wire.Duration(time.Hour), OnTimeout: policy.TimeoutDeny}
	r.Parameters = []byte(`{"n":12345678901234567890,"text":"日本\u0000語"}`)
	return r
}

// topics verifies the log and returns what each event is about.
func topics(t *testing.T, s *Store) []string {
	t.Helper()
	head, err := s.Head(t.Context())
	must(t, err)
	must(t, s.verifyLog(t.Context(), newest, head))
	topics, err := all(t.Context(), s.Reader, plain[string], `SELECT topic FROM events ORDER BY seq`)
	must(t, err)
	return topics
}

func TestARequestComesBackUnchangedAfterReopening(t *testing.T) {
	eachDatabase(t, func(t *testing.T, o Options) {
		s, r := open(t, o), pending(NewID(), "bot")
		must(t, s.Update(t.Context(), save(r)))
		must(t, s.Close())
		wantError(t, s.Update(t.Context(), note("late")), "closed")

		got, err := open(t, o).Request(t.Context(), r.ID)
		must(t, err)
		if string(got.Parameters) != string(r.Parameters) || got.Version != 1 {
			t.Errorf("got %s at version %d", got.Parameters, got.Version)
		}
	})
}

func TestAStaleCopyOfARequestCannotBeSaved(t *testing.T) {
	eachDatabase(t, func(t *testing.T, o Options) {
		s, ctx, id := open(t, o), t.Context(), NewID()
		must(t, s.Update(ctx, save(pending(id, "bot"))))
		first, err := s.Request(ctx, id)
		must(t, err)
		second := first
		first.State, second.State = approval.Rejected, approval.Approved
		must(t, s.Update(ctx, save(first)))
		wantError(t, s.Update(ctx, save(second)), "changed while")
		if r, err := s.Request(ctx, id); err != nil || r.State != approval.Rejected || len(topics(t, s)) != 2 {
			t.Errorf("the request is %s (%v), with the events %v", r.State, err, topics(t, s))
		}
	})
}

func TestPagesMissAndRepeatNothingWhileRequestsArrive(t *testing.T) {
	eachDatabase(t, func(t *testing.T, o Options) {
		s, ctx := open(t, o), t.Context()
		var want, got []string
		for i := range 12 {
			r := pending(NewID(), []string{"bot", "other"}[i%2])
			must(t, s.Update(ctx, save(r)))
			if r.Agent == "bot" {
				want = slices.Insert(want, 0, r.ID)
			}
		}
		pages := 0
		for span := (Range{Limit: 2}); pages == 0 || span.Before != 0; pages++ {
			requests, next, err := s.Search(ctx, Query{Filter: Filter{Agent: "bot", State: approval.Pending}}, span)
			must(t, err)
			for _, r := range requests {
				got = append(got, r.ID)
			}
			span.Before = next
			must(t, s.Update(ctx, save(pending(NewID(), "bot"))))
		}
		if diff := cmp.Diff(want, got); diff != "" || pages != 3 {
			t.Errorf("in %d pages: %s", pages, diff)
		}
	})
}

func TestAShortenedIDMustFitOneRequest(t *testing.T) {
	eachDatabase(t, func(t *testing.T, o Options) {
		s, ctx := open(t, o), t.Context()
		must(t, s.Update(ctx, save(pending("ab22222222222222", "bot"))))
		must(t, s.Update(ctx, save(pending("abzzzzzzzzzzzzzz", "other"))))
		for _, c := range []struct {
			prefix, agent, id string
			err               error
		}{
			{"ab", "", "", ErrAmbiguous},
			{"ab", "bot", "ab22222222222222", nil},
			{"ABZ", "", "abzzzzzzzzzzzzzz", nil},
			{"ac", "", "", ErrNotFound},
			{"a\x00", "", "", ErrNotFound},
		} {
			r := s.Reader
			if c.agent != "" {
				r = r.Within(&Scope{Agents: []string{c.agent}})
			}
			if id, err := r.RequestID(ctx, c.prefix); id != c.id || !errors.Is(err, c.err) {
				t.Errorf("%q for %q: got %q, %v", c.prefix, c.agent, id, err)
			}
		}
	})
}

func TestADatabaseFromANewerVersionIsRefusedAndLeftAlone(t *testing.T) {
	eachDatabase(t, func(t *testing.T, o Options) {
		s, ctx := open(t, o), t.Context()
		// It also lacks a migration of ours, which must not be applied to it.
		must(t, s.Update(ctx, func(ctx context.Context, tx *Tx) error {
			return tx.exec(ctx, `UPDATE goose_db_version SET version_id = 9999 WHERE version_id = (SELECT max(version_id) FROM goose_db_version)`)
		}))
		const history = `SELECT version_id FROM goose_db_version ORDER BY id`
		before, err := all(ctx, s.Reader, plain[int], history)
		must(t, err)
		must(t, s.Close())

		_, err = Open(ctx, o)
		wantError(t, err, "newer version of Fermata")

		snapshot, err := OpenSnapshot(ctx, o, true)
		must(t, err)
		defer snapshot.Close()
		after, err := all(ctx, snapshot.db, plain[int], history)
		if err != nil || !slices.Equal(before, after) {
			t.Errorf("the migrations went from %v to %v (%v)", before, after, err)
		}
		wantError(t, snapshot.CopyTo(ctx, sqliteFile(t), nil), "newer version of Fermata")
	})
}

func TestOneSQLiteFileHasOneServerAndIsPrivate(t *testing.T) {
	o := sqliteFile(t)
	first := open(t, o)
	_, err := Open(t.Context(), o)
	wantError(t, err, "already using")
	must(t, first.Update(t.Context(), note("a")))
	for _, name := range []string{o.Path, o.Path + "-wal"} {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	must(t, first.Close())
	if got := topics(t, open(t, o)); len(got) != 1 {
		t.Errorf("the next server finds the events %v", got)
	}
}

func TestReplicasStartTogetherAndWriteOneLog(t *testing.T) {
	t.Parallel()
	const replicas, changes = 5, 20
	o := Options{URL: pgtest.URL(t)}
	var group errgroup.Group
	for replica := range replicas {
		group.Go(func() error {
			s, err := Open(t.Context(), o)
			if err != nil {
				return err
			}
			defer s.Close()
			var writers errgroup.Group
			for i := range changes {
				writers.Go(func() error { return s.Update(t.Context(), note(fmt.Sprint(replica, i))) })
			}
			return writers.Wait()
		})
	}
	must(t, group.Wait())
	if got := topics(t, open(t, o)); len(slices.Compact(slices.Sorted(slices.Values(got)))) != replicas*changes || len(got) != replicas*changes {
		t.Errorf("the log has %d events: %v", len(got), got)
	}
}

func TestCommitsAreDurableWhateverTheServersDefault(t *testing.T) {
	t.Parallel()
	s := open(t, Options{URL: pgtest.URL(t) + "&synchronous_commit=off"})
	must(t, s.Update(t.Context(), func(ctx context.Context, tx *Tx) error {
		setting, err := one(ctx, tx.Reader, plain[string], `SHOW synchronous_commit`)
		if setting != "on" {
			t.Errorf("synchronous_commit is %q", setting)
		}
		return err
	}))
}

func TestAQueryThatGetsNoAnswerEnds(t *testing.T) {
	t.Parallel()
	s := open(t, Options{URL: pgtest.URL(t)})
	impatient := Reader{db: &statements{on: s.engine.reads, timeout: 20 * time.Millisecond}}
	if _, err := one(t.Context(), impatient, plain[string], `SELECT pg_sleep(60)::text`); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestABudgetsWindowIsReadFromItsIndex(t *testing.T) {
	var query string
	s := open(t, Options{Path: filepath.Join(t.TempDir(), "fermata.db"), Fault: func(statement string, _ bool) error {
		query = statement
		return nil
	}})
	must(t, s.Sync(t.Context())) // the writer has then finished starting, and is idle
	_, err := s.Window(t.Context(), policy.Account{}, time.Time{})
	must(t, err)
	plan, err := all(t.Context(), s.Reader, func(step *string) []any { return []any{new(int), new(int), new(int), step} },
		"EXPLAIN QUERY PLAN "+query, "", "", 0)
	must(t, err)
	// A scan or a sort would grow with the account's history.
	if text := strings.Join(plan, "\n"); strings.Count(text, "SEARCH budget_entries") != 2 || strings.Contains(text, "TEMP B-TREE") {
		t.Errorf("the plan is\n%s", text)
	}
}
