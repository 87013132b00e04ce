package postgres_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

const writingView = threeRows + `
	CREATE FUNCTION peek() RETURNS int LANGUAGE sql AS 'DELETE FROM t WHERE id = (SELECT min(id) FROM t) RETURNING id';
	CREATE VIEW v AS SELECT peek();
	CREATE VIEW late AS SELECT n, CASE WHEN n > 20000 THEN peek() END FROM generate_series(1, 20001) n;
	CREATE DOMAIN checked AS int CHECK (peek() > 0);`

func TestAWriteCannotRideOnARead(t *testing.T) {
	w := newWorld(t, writingView, "")
	for i, before := range []string{
		"SELECT 1", "SET default_transaction_read_only = off", "BEGIN READ WRITE", "BEGIN; SELECT 1; SET TRANSACTION READ WRITE; SAVEPOINT a",
	} {
		for _, text := range []string{"SELECT * FROM v", "COPY (TABLE v) TO STDOUT", "DO $$ BEGIN PERFORM * FROM v; END $$", "SELECT 1::checked", "PREPARE p AS TABLE v; EXECUTE p"} {
			conn := w.connect("orders")
			w.run(conn, before)
			h := w.hold(conn, text+strings.Repeat(" ", i))
			if !strings.Contains(string(h.Parameters), `"writes"`) || h.RiskLevel != approval.Critical {
				t.Errorf("%s; %s: %s is %s", before, text, h.Parameters, h.RiskLevel)
			}
			wantError(t, h.reject(), "42501")
			w.run(conn, "COMMIT")
			must(t, conn.Close(t.Context()))
		}
	}
	conn := w.connect("orders")
	wantError(t, w.try(conn, "TABLE late"), "25006", "/* writes */")
	_, err := conn.Prepare(t.Context(), "", "SELECT '{1}'::checked[]")
	wantError(t, err, "25006")
	w.run(conn, "BEGIN", "SAVEPOINT a", "DECLARE c CURSOR WITH HOLD FOR TABLE v")
	wantError(t, w.try(conn, "COMMIT"), "25006")
	w.run(conn, "BEGIN", "DECLARE c CURSOR FOR TABLE v")
	wantError(t, w.try(conn, "FETCH c"), "25006")
	w.run(conn, "COMMIT", "BEGIN READ ONLY")
	wantError(t, w.try(conn, "TABLE v"), "25006") // nobody is asked about what could not run
	w.run(conn, "COMMIT")
	wantError(t, w.hold(conn, "SELECT set_config('transaction_read_only', NULL, true), * FROM v").reject(), "42501")
	w.wantRows("t", 3)

	// Once approved it runs, and the client sees one result.
	var id int
	w.holdFunc(func() error { return conn.QueryRow(t.Context(), "SELECT peek FROM v").Scan(&id) }).approve().wantState(approval.Completed)
	w.hold(conn, "TABLE late /* writes */").approve()
	if w.wantRows("t", 1); id != 1 {
		t.Errorf("the client got %d", id)
	}
}

func TestAReadLeavesNothingBehind(t *testing.T) {
	w := newWorld(t, `SELECT lo_create(7); CREATE VIEW v AS SELECT set_config('search_path', 'other', false), lo_unlink(7)`, "")
	conn := w.connect("orders")
	// Before version 16, a read-only transaction may remove a large object.
	if pgtest.Exec(t, w.db, "SELECT WHERE current_setting('server_version_num')::int >= 160000") > 0 {
		pgtest.Exec(t, w.db, `DROP VIEW v; CREATE VIEW v AS SELECT set_config('search_path', 'other', false)`)
	}
	w.run(conn, "TABLE v", "BEGIN", "TABLE v", "COMMIT", "TABLE v")
	w.wantRows("pg_largeobject_metadata", 1)
}

func TestAReadDoesNotWeakenASerializableTransaction(t *testing.T) {
	w := newWorld(t, threeRows, `rules: [{name: all, when: "true", then: allow}]`)
	a, b := w.connect("orders"), w.connect("orders")
	w.run(a, "BEGIN ISOLATION LEVEL SERIALIZABLE", "SELECT count(*) FROM t")
	w.run(b, "BEGIN ISOLATION LEVEL SERIALIZABLE", "SELECT count(*) FROM t", "DELETE FROM t WHERE id = 1", "COMMIT")
	wantError(t, w.try(a, "DELETE FROM t WHERE id = 2; COMMIT"), "40001")
}

func TestTheGateAndTheServerReadATextAlike(t *testing.T) {
	w := newWorld(t, threeRows+`CREATE FUNCTION f() RETURNS text LANGUAGE sql AS $$ SELECT set_config('standard_conforming_strings', 'off', false) $$;
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET standard_conforming_strings = off', current_database()); END $$`, "")
	conn := w.connect("scratch")
	w.run(conn, `SELECT '\' AS "'; DROP TABLE t; --"`, `SELECT $$; DROP TABLE t; $$`, "RESET ALL", `SELECT '\'`, "SET NAMES 'utf8'")
	for _, text := range []string{"SET standard_conforming_strings = off", "SET NAMES 'SJIS'", "SELECT set_config('client_encoding', 'GBK', false)"} {
		wantError(t, w.try(conn, text), "0A000", "must read statements as the database does")
	}
	wantError(t, w.try(conn, "SELECT '\xbf\x5c'"), "22021")
	wantError(t, w.try(conn, "SELECT f()"), "0A000")
	if !conn.IsClosed() {
		t.Error("the session went on after a function had changed how it is read")
	}
	for _, option := range []string{"client_encoding=SJIS", "options=-c%20standard-conforming-strings%3Doff", "replication=database", "options=-cdatabase%3Dpostgres"} {
		_, err := pgx.Connect(t.Context(), w.url("orders")+"&"+option)
		wantError(t, err, "0A000")
	}
}

func TestWhatNamesMeanIsJudgedAndShown(t *testing.T) {
	w := newWorld(t, threeRows+`CREATE SCHEMA billing; CREATE TABLE billing.t AS SELECT 1 AS id; CREATE VIEW billing.report AS TABLE billing.t`, "")
	conn := w.connect("orders")
	w.run(conn, `SET search_path TO "$user", public`)
	w.hold(conn, "SET search_path = billing").approve()
	h := w.hold(conn, "DROP TABLE t").wantParameters(`{"query": "DROP TABLE t", "search_path": "billing"}`)
	if len(h.Findings) == 0 || !strings.Contains(h.Findings[0].Text, "billing.t is in use") {
		t.Errorf("the findings are %v", h.Findings)
	}
	wantError(t, h.reject(), "42501")
	w.hold(conn, "RESET ALL; SET ROLE pg_monitor").approve()
	wantError(t, w.hold(conn, "DROP TABLE t").wantParameters(`{"query": "DROP TABLE t", "role": "pg_monitor"}`).reject(), "42501")

	w.holdFunc(func() error {
		conn = dial(t, w.url("orders")+"&options=-c%20search_path%3Dbilling", w.notices)
		return nil
	}).approve().wantState(approval.Completed)
	w.hold(conn, "DELETE FROM t").wantParameters(`{"query": "DELETE FROM t", "search_path": "billing", "role": "fermata"}`).approve()
	w.wantRows("billing.t", 0)
	w.wantRows("t", 3)
}

func TestAChangedTableIsNotMisread(t *testing.T) {
	w := newWorld(t, threeRows, "")
	conn := w.connect("scratch").PgConn()
	for _, text := range []string{"SELECT id FROM t", "UPDATE t SET note = 'x' WHERE id = 1 RETURNING id"} {
		pgtest.Exec(t, w.db, "ALTER TABLE t ALTER id TYPE int")
		s, err := conn.Prepare(t.Context(), text, text, nil)
		must(t, err)
		pgtest.Exec(t, w.db, "ALTER TABLE t ALTER id TYPE real")
		wantError(t, conn.ExecStatement(t.Context(), s, nil, nil, nil).Read().Err, "0A000", "cached plan must not change result type")
	}
	w.wantRows("t WHERE note = 'x'", 0)
}

func TestAHarmlessSearchPathOfTheConnectionIsShownToo(t *testing.T) {
	w := newWorld(t, threeRows, "")
	conn := dial(t, w.url("orders")+"&options=-c%20search_path%3Dpublic", w.notices)
	wantError(t, w.hold(conn, "DROP TABLE t").wantParameters(`{"query": "DROP TABLE t", "search_path": "public", "role": "fermata"}`).reject(), "42501")
}

func TestRowsThatACursorHasLockedStayLocked(t *testing.T) {
	w := newWorld(t, threeRows, `rules: [{name: all, when: "true", then: allow}]`)
	w.run(w.connect("orders"), "BEGIN", "DECLARE c CURSOR FOR SELECT id FROM t ORDER BY id FOR UPDATE", "FETCH 1 c", "MOVE 1 c")
	w.wantRows("t FOR UPDATE SKIP LOCKED", 1)
}
