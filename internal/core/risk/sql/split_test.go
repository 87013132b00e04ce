package sql

import (
	"strings"
	"testing"
)

func TestATextIsCutWhereTheServerWould(t *testing.T) {
	for _, want := range []string{
		`SELECT 1| SELECT ';'| /* ; /* ; */ */ SELECT $a$;$$;$a$`,
		`SELECT E'\';'| SELECT '\'| SELECT "a;b"`,
		"SELECT E'a' -- c\n '\\';'| SELECT 2",
		`DO LANGUAGE E'sql' '\'| SELECT 2`,
		`SELECT a[1:e'\';']| SELECT a[1:$x$;$x$]`,
		`CREATE RULE r AS ON INSERT TO t DO (NOTIFY a; NOTIFY b)| SELECT 1`,
		`CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; SELECT 2; END| BEGIN| END`,
		`status x| \dt| SELECT 'unclosed; SELECT 2`,
	} {
		text := strings.ReplaceAll(want, "|", ";")
		var got []string
		for _, p := range Split(text) {
			if got = append(got, p.Text); !strings.HasPrefix(text[p.Offset:], p.Text) {
				t.Errorf("%q is not at %d of %q", p.Text, p.Offset, text)
			}
		}
		if strings.Join(got, "|") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if parts := Split("; -- nothing\n;/**/"); len(parts) > 0 {
		t.Errorf("comments gave %v", parts)
	}
}

func TestAPartNamesWhatItIsAbout(t *testing.T) {
	long := strings.Repeat("x", 62)
	for text, want := range map[string]string{
		`START TRANSACTION`:                      "begin,,",
		`ABORT`:                                  "rollback,,",
		`ROLLBACK WORK TO SAVEPOINT "A b"`:       "rollback to,A b,",
		`RELEASE Sp`:                             "release,sp,",
		`SAVEPOINT ` + long + `é`:                "savepoint," + long + ",",
		`COMMIT PREPARED 'x'`:                    "commit prepared,,",
		`PREPARE TRANSACTION 'x'`:                "prepare transaction,,",
		`PREPARE transaction AS SELECT 1`:        "prepare,transaction,",
		`DEALLOCATE PREPARE ALL`:                 "deallocate,,",
		`DECLARE c CURSOR WITH HOLD FOR TABLE t`: "declare with hold,,",
		`EXECUTE "S"(1)`:                         "execute,,S",
		`EXPLAIN (ANALYZE) EXECUTE s`:            "explain,,s",
		`EXPLAIN EXECUTE s`:                      "explain,,",
		`CREATE TABLE t AS EXECUTE s`:            "create,,s",
		`CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION f()`: "create,,",
	} {
		if p := Split(text)[0]; p.Verb+","+p.Name+","+p.Executes != want {
			t.Errorf("%s: got %+v, want %s", text, p, want)
		}
	}
}

func TestWhatASessionBehindTheGateMaySet(t *testing.T) {
	for want, texts := range map[string][]string{
		"read": {
			`SET extra_float_digits = 3`, `SET SESSION TIME ZONE 'UTC'`, `SET LOCAL statement_timeout TO '5s'`, `SET NAMES 'utf-8'`,
			`SET standard_conforming_strings = on`, `SET search_path TO "$user", public`, `SET app.tenant = '7'`, `RESET ALL`, `RESET ROLE`,
			`SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE`, `SET TRANSACTION READ WRITE`, `SET ROLE NONE`,
			`SET SESSION AUTHORIZATION DEFAULT`, `SET CONSTRAINTS ALL DEFERRED`, `SELECT pg_catalog.set_config('search_path', '', false)`,
			`SELECT set_config('app.tenant', $1, true)`, `LOCK TABLE a, b IN ACCESS SHARE MODE`, `PREPARE s AS DELETE FROM t`,
			`SELECT set_config(name, 'view', false) FROM pg_settings WHERE name = 'restrict_nonsystem_relation_kind'`,
			`SELECT $$; DROP TABLE t; $$`, `PREPARE "S" AS SELECT 1; EXECUTE "S"`,
		},
		"write_new": {
			`SET search_path = billing, public`, `SET SCHEMA 'billing'`, `SET "Search_Path" TO billing`, `SELECT set_config('search_path', $1, false)`,
			`DO $$ BEGIN SET search_path = billing; END $$`,
		},
		"write_modify": {
			`SET ROLE owner`, `SET SESSION AUTHORIZATION owner`, `SET session_replication_role = replica`, `SET pgaudit.log = none`,
			`SELECT set_config('transaction_read_only', NULL, true), * FROM v`, `DO $$ BEGIN RESET transaction_read_only; END $$`,
			`LOCK TABLE a`, `SET transform_null_equals = on`,
		},
		"delete!": {`PREPARE s AS DELETE FROM t; EXECUTE s`, "SELECT E'a'\n'\\'', drop_all() --'", `SELECT a[1:drop_all()]`},
		"?": {
			`SET standard_conforming_strings = off`, `SET NAMES 'SJIS'`, `SELECT set_config('client_encoding', $1, false)`,
			`SELECT set_config('search' || '_path', 'x', false)`, `SELECT set_config(name, 'x', false) FROM pg_settings`, `EXECUTE s`, `\dt`,
		},
	} {
		for _, text := range texts {
			if got := gist(Read(text, Server)); got != want {
				t.Errorf("%s: got %s, want %s", text, got, want)
			}
		}
	}
}
