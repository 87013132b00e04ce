package sql

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
)

// gist gives the actions other than plain reads, each with ! if it is
// irreversible, ? if it is opaque, and any command that it runs.
func gist(statements []Statement) string {
	var parts []string
	for _, s := range statements {
		part := string(s.Action)
		if s.Irreversible {
			part += "!"
		}
		if s.Opaque {
			part = "?"
		}
		if s.Shell != "" {
			part += "(" + s.Shell + ")"
		}
		if part != "read" {
			parts = append(parts, part)
		}
	}
	if len(parts) == 0 {
		return "read"
	}
	return strings.Join(slices.Compact(parts), " ")
}

type example struct {
	line       int
	dialect    Dialect
	want, text string
}

func examples(t testing.TB) []example {
	data, err := os.ReadFile("testdata/statements.txt")
	if err != nil {
		t.Fatal(err)
	}
	var all []example
	var e example
	for i, line := range strings.Split(string(data), "\n") {
		if heading, ok := strings.CutPrefix(line, "== "); ok {
			dialect, want, _ := strings.Cut(heading, ": ")
			e.dialect, e.want = Dialect(slices.Index([]string{"any", "postgresql", "mysql", "sqlite"}, dialect)), want
		} else if line != "" && e.want != "" {
			e.line, e.text = i+1, strings.ReplaceAll(line, "⏎", "\n")
			all = append(all, e)
		}
	}
	return all
}

func TestWhatStatementsDo(t *testing.T) {
	for _, e := range examples(t) {
		for _, text := range []string{e.text, "\uFEFF\r\n" + strings.ReplaceAll(e.text, "\n", "\r\n") + "\r\n"} {
			found := Read(text, e.dialect)
			if got := gist(found); got != e.want {
				t.Errorf("line %d: %q: got %s, want %s", e.line, text, got, e.want)
				break
			}
			for _, s := range found {
				if s.Sentence.Text == s.Sentence.Key {
					t.Errorf("line %d: no sentence for %s", e.line, s.Sentence.Key)
				}
			}
		}
	}
}

func TestEveryTableIsListed(t *testing.T) {
	for text, want := range map[string]string{
		`SELECT extract(day FROM at), a IS DISTINCT FROM b FROM Orders o, public."Users" JOIN c USING (id) ORDER BY x, y`: "c, orders, public.Users",
		`WITH users AS (SELECT * FROM users), r AS (TABLE b) SELECT * FROM r, (SELECT 1 FROM c) x, (d JOIN e ON true)`:    "b, c, d, e, users",
		`INSERT INTO a (x, y) SELECT x, y FROM b, generate_series(1, 3)`:                                                  "a, b",
		`DELETE FROM a USING b WHERE a.id IN (SELECT id FROM c)`:                                                          "a, b, c",
		`UPDATE a, b SET x = 1, y = 2 WHERE a.id = b.id`:                                                                  "a, b",
		`DROP TABLE IF EXISTS a, b CASCADE`:                                                                               "a, b",
		`\copy users TO stdout`:                                                                                           "users",
	} {
		if got := listed(Read(text, Any)[0].Tables); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestADropNamesItsTargetAndReach(t *testing.T) {
	s := Read("select 1;\n DROP DATABASE IF EXISTS shop; ", Any)[1]
	if s.Target != "shop" || s.Radius != approval.Service || s.Source != "DROP DATABASE IF EXISTS shop" ||
		s.Sentence.Text != "Drops the database shop for good." {
		t.Errorf("got %+v", s)
	}
}

func TestLikenessIgnoresSpellingButNotValues(t *testing.T) {
	normal := func(text string) string { return Read(text, Any)[0].Normal }
	a := normal("DELETE FROM t WHERE name='Ana'")
	if b := normal("delete /* old */ from T\n where name = 'Ana';"); a != b {
		t.Errorf("%q differs from %q", a, b)
	}
	if a == normal("DELETE FROM t WHERE name='ana'") {
		t.Error("another value is alike")
	}
}

func TestPastALimitAStatementIsOpaque(t *testing.T) {
	nested := "SELECT 1"
	for i := range maxQuoting + 1 {
		tag := "$q" + strconv.Itoa(i) + "$"
		nested = "DO " + tag + nested + tag
	}
	for _, text := range []string{
		nested,
		"SELECT " + strings.Repeat("(", maxParens+1) + "1" + strings.Repeat(")", maxParens+1),
		"SELECT 1" + strings.Repeat(", nextval('s')", 2*maxEffects),
	} {
		if got := gist(Read(text, Any)); !strings.Contains(got, "?") {
			t.Errorf("%.40s: got %s", text, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, e := range examples(f) {
		f.Add(e.text, uint8(e.dialect))
	}
	f.Fuzz(func(t *testing.T, text string, d uint8) {
		for _, s := range Read(text, Dialect(d%4)) {
			if s.Action == "" || s.Radius == 0 || s.Source == "" {
				t.Fatalf("incomplete: %+v", s)
			}
		}
		if got := gist(Read("DROP TABLE t;"+text, Dialect(d%4))); !strings.HasPrefix(got, "delete!") {
			t.Fatalf("what follows a DROP hid it: %s", got)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		Read("SELECT status, count(*) FROM jobs WHERE run_at > now() - interval '1 day' GROUP BY 1 ORDER BY 2 DESC", Any)
	}
}

// BenchmarkRepeated shows that the rate holds for a megabyte of one construct.
func BenchmarkRepeated(b *testing.B) {
	for _, unit := range []string{"a=1 or ", "delete from a ", "$a", "@", "not ", "from if ", "update ignore ", `\x `, "; use ", "a.", "; select 1", " go"} {
		text := "delete from t where " + strings.Repeat(unit, 1<<20/len(unit))
		b.Run(unit, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				Read(text, Any)
			}
		})
	}
}

func TestFunctionsThatAreNotBuiltInAreListed(t *testing.T) {
	for text, want := range map[string]string{
		`SELECT nightly()`: "nightly",
		`SELECT * FROM ops.nightly(1) AS t (a int), "Tidy"()`:         "ops.nightly, Tidy",
		`SELECT * FROM a, nightly() AS (n int)`:                       "nightly",
		`SELECT public.lower(a), pg_catalog.lower(a), json_cleanup()`: "public.lower, json_cleanup",
		`SELECT DISTINCT ON (a) nightly() FROM t`:                     "nightly",
		`SELECT 1 FROM t WHERE id IN (SELECT coalesce(nightly(), 0))`: "nightly",
		`SELECT 1 /*! , nightly() */`:                                 "nightly",
		`VALUES (nightly())`:                                          "nightly",
		`EXPLAIN ANALYZE SELECT nightly()`:                            "nightly",
		`COPY (SELECT nightly()) TO STDOUT`:                           "nightly",
		`CREATE TABLE t (a) AS SELECT nightly()`:                      "nightly",
		`DO $$ BEGIN PERFORM nightly(); END $$`:                       "nightly",
		`SELECT lo_creat(1), pg_logical_emit_message(true, '', '')`:   "lo_creat, pg_logical_emit_message",

		`EXPLAIN SELECT nightly()`:        "",
		`SELECT 'nightly()' -- nightly()`: "",
		`SELECT count(*) FILTER (WHERE a), rank() OVER (PARTITION BY (b)), c::numeric(9, 2) FROM t JOIN u USING (id)`:       "",
		`SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY a), CAST(a AS varchar(9)) FROM t WHERE a = ANY (ARRAY[1])`:      "",
		`WITH RECURSIVE a (n) AS (VALUES (1)), b (n) AS (SELECT 2) SELECT * FROM a, (VALUES (1)) v (n), unnest(x) AS u (n)`: "",
		`SELECT pg_size_pretty(pg_total_relation_size('t')), pg_catalog.pg_get_userbyid(1), DATE_FORMAT(NOW(), '%Y')`:       "",
		`INSERT INTO shop.orders (a) VALUES (now()) ON CONFLICT (a) DO NOTHING`:                                             "",
		`COPY orders (a, b) TO STDOUT WITH (FORMAT csv)`:                                                                    "",
		`CREATE INDEX ON orders (a)`: "",
	} {
		var got []string
		for _, s := range Read(text, Any) {
			got = append(got, s.Unknown...)
		}
		if listed(slices.Compact(got)) != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
