package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

func snapshot(t *testing.T, o Options) *Snapshot {
	t.Helper()
	s, err := OpenSnapshot(t.Context(), o, false)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func goOn() error { return nil }

// dump returns every row of every table.
func dump(t *testing.T, s *Snapshot) (lines []string) {
	t.Helper()
	tables, err := tablesOf(t.Context(), s.format)
	must(t, err)
	for _, table := range tables {
		must(t, s.db.each(t.Context(), func(rows *sql.Rows) (bool, error) {
			row, targets := make([]any, len(table.columns)), []any{}
			for i := range row {
				targets = append(targets, &row[i])
			}
			err := rows.Scan(targets...)
			lines = append(lines, fmt.Sprintf("%s %#v", table.name, row))
			return true, err
		}, "SELECT * FROM "+table.name))
	}
	slices.Sort(lines)
	return lines
}

// populate puts requests into a store, and a row into each table that is then
// still empty, so that the tables of later migrations are tested too.
func populate(t *testing.T, s *Store) {
	t.Helper()
	var changes []change
	for range 2*insertRows + 1 {
		changes = append(changes, save(pending(NewID(), "bot")))
	}
	must(t, errors.Join(together(s, changes...)...))
	must(t, s.Update(t.Context(), func(ctx context.Context, tx *Tx) error {
		rows, err := all(ctx, tx.Reader, plain[string], `SELECT m.name || ' VALUES (' || (
			SELECT group_concat(CASE type WHEN 'TEXT' THEN '''é''' WHEN 'BLOB' THEN 'x''''' ELSE '9007199254740993' END) FROM pragma_table_info(m.name)
		) || ')' FROM sqlite_master m WHERE type = 'table' AND name NOT IN ('log_head', 'events', 'requests', 'archives', 'goose_db_version', 'sqlite_sequence')`)
		for _, row := range rows {
			err = errors.Join(err, tx.exec(ctx, "INSERT INTO "+row))
		}
		return err
	}))
}

func TestEveryRowSurvivesATripThroughPostgreSQL(t *testing.T) {
	t.Parallel()
	first, middle, last := sqliteFile(t), Options{URL: pgtest.URL(t)}, sqliteFile(t)
	populate(t, open(t, first))
	pgtest.Exec(t, middle.URL, `CREATE TABLE not_ours AS SELECT 1`)
	must(t, snapshot(t, first).CopyTo(t.Context(), middle, goOn))
	must(t, snapshot(t, middle).CopyTo(t.Context(), last, goOn))

	want := dump(t, snapshot(t, first))
	if !slices.ContainsFunc(want, func(line string) bool { return strings.HasPrefix(line, "grants ") }) {
		t.Fatal("the tables were not found")
	}
	if diff := cmp.Diff(want, dump(t, snapshot(t, last))); diff != "" {
		t.Error(diff)
	}
	if pgtest.Exec(t, middle.URL, `SELECT FROM not_ours`) != 1 {
		t.Error("a table of someone else's was emptied")
	}
}

func TestASnapshotLeavesOutWhatCommitsAfterIt(t *testing.T) {
	eachDatabase(t, func(t *testing.T, o Options) {
		s, to := open(t, o), sqliteFile(t)
		must(t, s.Update(t.Context(), save(pending(NewID(), "bot"))))
		moment := snapshot(t, o)
		must(t, s.Update(t.Context(), save(pending(NewID(), "bot"))))
		must(t, moment.CopyTo(t.Context(), to, goOn))
		copied := open(t, to)
		if n, err := copied.CountRequests(t.Context(), Filter{}); n != 1 || len(topics(t, copied)) != 1 {
			t.Errorf("the copy has %d requests (%v) and the events %v", n, err, topics(t, copied))
		}
	})
}

func TestAFailedCopyLeavesNothingAndAFinishedOneIsNeverOverwritten(t *testing.T) {
	eachDatabase(t, func(t *testing.T, to Options) {
		from := sqliteFile(t)
		s := open(t, from)
		must(t, s.Update(t.Context(), note("a")))
		wantError(t, snapshot(t, from).CopyTo(t.Context(), to, func() error { return errors.New("not ready") }), "not ready")
		must(t, snapshot(t, from).CopyTo(t.Context(), to, goOn))
		must(t, s.Update(t.Context(), note("b")))
		if err := snapshot(t, from).CopyTo(t.Context(), to, goOn); !errors.Is(err, ErrOccupied) {
			t.Errorf("a second copy: %v", err)
		}
		if got := topics(t, open(t, to)); !slices.Equal(got, []string{"a"}) {
			t.Errorf("the target has %v", got)
		}
	})
}

func TestADamagedLogIsNotCopied(t *testing.T) {
	t.Parallel()
	for damage, want := range map[string]string{
		`UPDATE events SET line = replace(line, '"b"', '"x"')`: "position 2: the event was altered",
		`DELETE FROM events WHERE seq = 2`:                     "position 2: found event 3",
		`DELETE FROM events WHERE seq = 3`:                     "recorded as its end",
	} {
		from := sqliteFile(t)
		s := open(t, from)
		must(t, errors.Join(together(s, note("a"), note("b"), note("c"))...))
		must(t, s.Update(t.Context(), func(ctx context.Context, tx *Tx) error { return tx.exec(ctx, damage) }))
		wantError(t, snapshot(t, from).CopyTo(t.Context(), sqliteFile(t), goOn), want)
	}
}

func TestACopyOfAnOlderFormatIsMigratedWhenOpened(t *testing.T) {
	eachDatabase(t, func(t *testing.T, to Options) {
		from, ctx := sqliteFile(t), t.Context()
		old, err := sqliteEngine(from.Path)
		must(t, err)
		must(t, migrate(ctx, old, 1, slog.Default()))
		_, err = old.writes.ExecContext(ctx, `INSERT INTO idempotency_keys VALUES ('bot', 'key', 'digest', 'id')`)
		must(t, errors.Join(err, old.close()))

		must(t, snapshot(t, from).CopyTo(ctx, to, goOn))
		s := open(t, to)
		must(t, s.Update(ctx, save(pending(NewID(), "bot"))))
		if key, err := s.Key(ctx, "bot", "key"); key.RequestID != "id" || snapshot(t, from).format != 1 {
			t.Errorf("the key is %v (%v), and the source has format %d", key, err, snapshot(t, from).format)
		}
	})
}

func TestAnInterruptedMoveLeavesOneDatabaseToServeFrom(t *testing.T) {
	t.Parallel()
	from, to, ctx := sqliteFile(t), Options{URL: pgtest.URL(t)}, t.Context()
	s, err := Open(ctx, from)
	must(t, err)
	must(t, errors.Join(s.Update(ctx, note("a")), s.Close()))
	move := func() error {
		s, err := OpenSnapshot(ctx, from, true)
		must(t, err)
		defer s.Close()
		return s.MoveTo(ctx, to)
	}
	// The commit fails, after everything else has succeeded.
	must(t, open(t, to).Close())
	pgtest.Exec(t, to.URL, `CREATE TABLE nothing (seq BIGINT PRIMARY KEY)`)
	pgtest.Exec(t, to.URL, `ALTER TABLE events ADD FOREIGN KEY (seq) REFERENCES nothing DEFERRABLE INITIALLY DEFERRED`)
	wantError(t, move(), "foreign key")
	_, err = Open(ctx, from)
	wantError(t, err, "run `fermata migrate` again")

	pgtest.Exec(t, to.URL, `DROP TABLE nothing CASCADE`)
	must(t, move())
	_, err = Open(ctx, from)
	wantError(t, err, "retired")
	if got := topics(t, open(t, to)); !slices.Equal(got, []string{"a"}) {
		t.Errorf("the target has %v", got)
	}
}

func TestAFullPostgreSQLIsNamedUntilItHasRoom(t *testing.T) {
	t.Parallel()
	var full atomic.Bool
	s := open(t, Options{URL: pgtest.URL(t), Fault: func(statement string, ran bool) error {
		if full.Load() && !ran && (statement == Pipelined || strings.HasPrefix(statement, "INSERT") || strings.HasPrefix(statement, "CREATE")) {
			return &pgconn.PgError{Code: "53100"}
		}
		return nil
	}})
	full.Store(true)
	for _, err := range []error{s.Update(t.Context(), note("a")), s.CheckSpace(t.Context())} {
		if !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("got %v, want a full disk", err)
		}
	}
	full.Store(false)
	must(t, s.CheckSpace(t.Context()))
}
