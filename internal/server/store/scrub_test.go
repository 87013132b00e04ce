package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// churn writes many rows that are full of secrets, resizes them in random
// order, and ends by replacing every one. That makes SQLite move rows between pages.
func churn(t *testing.T, inTransaction func(func(exec func(string, ...any)))) {
	t.Helper()
	const rows, steps = 4000, 3
	random := rand.New(rand.NewPCG(1, 2))
	type row struct{ id, size, step int }
	var live []row
	for next := 0; next < rows || len(live) > 0; {
		inTransaction(func(exec func(string, ...any)) {
			for range 400 {
				if next < rows && len(live) < 500 {
					r := row{id: next, size: 100 + random.IntN(800) + 6000*(next%20/19)}
					live, next = append(live, r), next+1
					exec(`INSERT INTO policies VALUES ($1, $2)`, r.id, strings.Repeat("SECRET1", r.size/7))
				} else if len(live) > 0 {
					i := random.IntN(len(live))
					r := &live[i]
					r.size, r.step = r.size+20+random.IntN(180), r.step+1
					id, text := r.id, strings.Repeat("SECRET1", r.size/7)
					if r.step == steps {
						text, live[i], live = strings.Repeat("a", r.size/(1+random.IntN(3))), live[len(live)-1], live[:len(live)-1]
					}
					exec(`UPDATE policies SET doc = $2 WHERE version = $1`, id, text)
				}
			}
		})
	}
}

// secretsIn counts the secrets in the bytes of a database's files.
func secretsIn(t *testing.T, o Options) (n int) {
	t.Helper()
	for _, name := range []string{o.Path, o.Path + "-wal"} {
		data, _ := os.ReadFile(name) // a closed database has no log
		n += len(regexp.MustCompile(`SECRET\d`).FindAll(data, -1))
	}
	return n
}

// remove commits a change that says it has removed something.
func remove(what removal) change {
	return func(ctx context.Context, tx *Tx) error {
		tx.removed = what
		return note("removal")(ctx, tx)
	}
}

func wantIntact(t *testing.T, s *Store) {
	t.Helper()
	verdict, err := one(t.Context(), s.Reader, plain[string], `PRAGMA integrity_check`)
	rows, err2 := one(t.Context(), s.Reader, plain[int], `SELECT count(*) FROM policies WHERE trim(doc, 'a') = ''`)
	if err != nil || err2 != nil || verdict != "ok" || rows != 4000 {
		t.Errorf("the database is %q, with %d whole rows: %v %v", verdict, rows, err, err2)
	}
}

func TestWhatIsRemovedIsGoneFromSQLitesFilesWithoutARebuild(t *testing.T) {
	t.Parallel()
	o := sqliteFile(t)
	s := open(t, o)
	churn(t, func(write func(func(string, ...any))) {
		must(t, s.Update(t.Context(), func(ctx context.Context, tx *Tx) (err error) {
			write(func(query string, args ...any) { err = errors.Join(err, tx.exec(ctx, query, args...)) })
			return err
		}))
	})
	if secretsIn(t, o) == 0 {
		t.Fatal("the write-ahead log should still have earlier versions of the rows")
	}
	// A rebuild would change the schema's version.
	before, err := one(t.Context(), s.Reader, plain[int], `PRAGMA schema_version`)
	must(t, err)
	must(t, s.Update(t.Context(), remove(removedContents)))
	if n := secretsIn(t, o); n > 0 {
		t.Errorf("%d secrets are left in the files", n)
	}
	if after, _ := one(t.Context(), s.Reader, plain[int], `PRAGMA schema_version`); after != before {
		t.Error("the file was rebuilt")
	}
	wantIntact(t, s)
}

func TestThePruneOfAFileThatWasNotScrubbedLeavesNothing(t *testing.T) {
	t.Parallel()
	o := sqliteFile(t)
	e, err := sqliteEngine(o.Path, "journal_mode(WAL)", "secure_delete(ON)")
	must(t, err)
	must(t, migrate(t.Context(), e, newest, slog.Default()))
	churn(t, func(write func(func(string, ...any))) {
		tx, err := e.writes.Begin()
		must(t, err)
		write(func(query string, args ...any) {
			_, err := tx.Exec(query, args...)
			must(t, err)
		})
		must(t, tx.Commit())
	})
	must(t, e.close())
	if secretsIn(t, o) == 0 {
		t.Fatal("secure_delete alone left nothing, so this workload does not test the scrubber")
	}
	s := open(t, o)
	must(t, s.Update(t.Context(), remove(removedContents)))
	if n := secretsIn(t, o); n > 0 {
		t.Errorf("%d secrets are left in the files", n)
	}
	wantIntact(t, s)
}

func TestAScrubThatAReaderHoldsUpIsTriedAgain(t *testing.T) {
	t.Parallel()
	o := sqliteFile(t)
	s := open(t, o)
	run := func(query string) change {
		return func(ctx context.Context, tx *Tx) error { return tx.exec(ctx, query) }
	}
	must(t, s.Update(t.Context(), run(`INSERT INTO policies VALUES (1, 'SECRET1')`)))
	backup, err := OpenSnapshot(t.Context(), o, false)
	must(t, err)
	must(t, s.Update(t.Context(), run(`DELETE FROM policies`)))
	must(t, s.Update(t.Context(), remove(removedSecrets)))
	if secretsIn(t, o) == 0 {
		t.Fatal("the reader's view of the database is gone")
	}
	must(t, backup.Close())
	for limit := time.Now().Add(20 * time.Second); secretsIn(t, o) > 0; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("the secret is still in the files")
		}
	}
}

// BenchmarkErasure finds one request that is due, erases it and scrubs the
// files. The time should not depend on how many requests came before.
func BenchmarkErasure(b *testing.B) {
	for _, history := range []int{1_000, 100_000} {
		b.Run(fmt.Sprint("history=", history), func(b *testing.B) {
			s, err := Open(b.Context(), Options{Path: filepath.Join(b.TempDir(), "fermata.db")})
			if err != nil {
				b.Fatal(err)
			}
			defer s.Close()
			update := func(fn change) {
				if err := s.Update(b.Context(), fn); err != nil {
					b.Fatal(err)
				}
			}
			update(func(ctx context.Context, tx *Tx) error {
				tx.removed = removedContents
				return tx.exec(ctx, `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
					INSERT INTO requests (seq, last_seq, id, agent, execution_id, state, risk, like_key, created_at, doc)
					SELECT i, i, i, 'bot', '', 'completed', 1, '', 0, printf('%1500s', '{}') FROM n`, history)
			})
			for b.Loop() {
				update(func(ctx context.Context, tx *Tx) error {
					return tx.exec(ctx, `UPDATE requests SET erase_at = 1, doc = '"secret"' WHERE seq = 500`)
				})
				ids, err := s.DueForErasure(b.Context(), s.Now(), 16)
				if err != nil || len(ids) != 1 {
					b.Fatal(ids, err)
				}
				update(func(ctx context.Context, tx *Tx) error {
					r := Request{Version: 500}
					r.ID, tx.removed = ids[0], removedContents // so that each round waits for its scrub
					_, err := tx.SaveErased(ctx, Remnant{ID: r.ID, text: "{}"}, r.Version, false)
					return err
				})
			}
		})
	}
}
