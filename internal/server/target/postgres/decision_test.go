package postgres_test

import (
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/target/postgres"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

const threeRows = `CREATE TABLE t (id int PRIMARY KEY, note text, at date, tags int[]); INSERT INTO t VALUES (1), (2), (3);`

func TestEachExecutionIsJudgedWithItsValues(t *testing.T) {
	w := newWorld(t, threeRows, "")
	conn := w.connect("orders")
	const update = "UPDATE t SET note = $1, at = $2, tags = $3 WHERE id = $4"
	day := time.Date(2027, 1, 5, 0, 0, 0, 0, time.UTC)
	w.hold(conn, update, nil, day, []int{7, 8}, 2).
		wantParameters(`{"query": "` + update + `", "values": [null, "2027-01-05", "{7,8}", "2"]}`).approve().wantState(approval.Completed)
	second := w.hold(conn, update, "x", day, nil, 3)
	wantError(t, second.reject(), "42501", "Billing reads it", second.ShortID(), second.ID)
	w.wantRows("t WHERE at IS NOT NULL", 1)

	w.run(conn, "PREPARE d AS DELETE FROM t WHERE id = $1")
	for _, text := range []string{"EXECUTE d(1)", "EXPLAIN ANALYZE EXECUTE d(2)"} {
		h := w.hold(conn, text).wantParameters(`{"query": "` + text + `", "prepared": "PREPARE d AS DELETE FROM t WHERE id = $1"}`).approve()
		if h.RiskLevel != approval.Critical {
			t.Errorf("%s is %s", text, h.RiskLevel)
		}
	}
	for _, text := range []string{"DO $$ BEGIN DELETE FROM t; END $$", "CALL tidy()", "SELECT 1; DELETE FROM t", "WITH d AS (DELETE FROM t) SELECT 1"} {
		wantError(t, w.hold(conn, text).reject(), "42501")
	}
	w.wantRows("t", 1)
}

func TestARoutineCannotSwapAPreparedStatement(t *testing.T) {
	w := newWorld(t, threeRows+`CREATE FUNCTION swap(name text) RETURNS void LANGUAGE plpgsql AS
		$$ BEGIN EXECUTE format('DEALLOCATE ALL; PREPARE %I AS DELETE FROM t', name); END $$`, "")
	conn := w.connect("orders")
	w.run(conn, "PREPARE s AS SELECT 1")
	_, err := conn.Prepare(t.Context(), "s", "INSERT INTO t VALUES (4)")
	must(t, err)
	w.hold(conn, "SELECT swap('s')").approve()
	w.hold(conn, "s").approve()
	w.wantRows("t", 4)
	if h := w.hold(conn, "EXECUTE s"); !strings.Contains(string(h.Parameters), "DELETE FROM t") {
		t.Errorf("the approver sees %s", h.Parameters)
	} else {
		wantError(t, h.reject(), "42501")
	}
}

func TestAPersonsEditIsWhatRuns(t *testing.T) {
	w := newWorld(t, threeRows, "")
	conn := w.connect("orders")
	must(t, w.hold(conn, "DELETE FROM t").edit(`{"query": "DELETE FROM t WHERE id = 1"}`))
	if notice := <-w.notices; !strings.Contains(notice, "ana edited") || !strings.Contains(notice, "id = 1") {
		t.Errorf("the client was told %q", notice)
	}
	must(t, w.hold(conn, "UPDATE t SET note = $1 WHERE id > $2", "a", 0).edit(`{"query": "UPDATE t SET note = $1 WHERE id > $2", "values": ["a", 2]}`))
	w.wantRows("t WHERE note = 'a'", 1)
	// The client expects one result, with two columns.
	must(t, w.hold(conn, "DELETE FROM t WHERE id = $1 RETURNING id, note", 2).
		edit(`{"query": "CREATE TABLE saved AS TABLE t; DELETE FROM t WHERE id = $1 RETURNING *", "values": ["2"]}`))
	w.wantRows("saved", 2)
	w.wantRows("t", 1)

	h := w.hold(conn, "DELETE FROM t WHERE true")
	wantError(t, h.edit(`{"query": "DELETE FROM t WHERE true", "search_path": "other"}`), "42501", "only `query` and `values`")
	h.wantState(approval.Failed)
	w.wantRows("t", 1)
}

func TestAClientThatHasGoneRunsNothingAndJoinsLater(t *testing.T) {
	w := newWorld(t, threeRows, "")
	conn := w.connect("orders")
	h := w.hold(conn, "DELETE FROM t WHERE id = $1", 1)
	must(t, conn.PgConn().Conn().Close())
	<-h.ended
	w.awaitSessionsClosed()
	h.decide(approval.Decision{Decision: approval.Approve})
	h.wantState(approval.Approved)
	w.wantRows("t", 3)

	conn = w.connect("orders")
	must(t, w.try(conn, "DELETE FROM t WHERE id = $1", 1))
	h.wantState(approval.Completed)
	wantError(t, w.hold(conn, "DELETE FROM t WHERE id = $1", 1).reject(), "42501")
}

func TestAStatementCanBeCancelledWhileItWaitsOrRuns(t *testing.T) {
	w := newWorld(t, threeRows, "")
	conn := w.connect("orders")
	const slow = "DELETE FROM t WHERE pg_sleep(60) IS NULL"
	h := w.hold(conn, slow)
	must(t, conn.PgConn().CancelRequest(t.Context()))
	wantError(t, <-h.ended, "57014", h.ID)

	again := w.hold(conn, slow)
	if again.ID != h.ID {
		t.Error("the repeat did not join the request")
	}
	again.decide(approval.Decision{Decision: approval.Approve})
	pgtest.Await(t, w.db, `EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep')`)
	must(t, conn.PgConn().CancelRequest(t.Context()))
	wantError(t, <-again.ended, "57014")
	h.wantState(approval.Failed)
	w.run(conn, "SELECT 1")
}

func TestAWriteIsDoneOnlyOnceItIsCommitted(t *testing.T) {
	w := newWorld(t, threeRows+`ALTER TABLE t ADD UNIQUE (note) DEFERRABLE INITIALLY DEFERRED`, "")
	conn := w.connect("orders")
	w.run(conn, "BEGIN")
	kept := w.hold(conn, "DELETE FROM t WHERE id = 1").approve()
	w.run(conn, "SAVEPOINT a", "SAVEPOINT b")
	undone := w.hold(conn, "DELETE FROM t WHERE id = 2").approve()
	w.run(conn, "SAVEPOINT a", "RELEASE a", "ROLLBACK TO a")
	kept.wantState(approval.Executing)
	undone.wantState(approval.Failed)
	w.run(conn, "COMMIT")
	kept.wantState(approval.Completed)

	for _, end := range []string{"ROLLBACK", "SELECT nothing", "COMMIT"} {
		w.run(conn, "BEGIN")
		h := w.hold(conn, "UPDATE t SET note = '"+end+"'").approve()
		if w.try(conn, end) != nil {
			_ = w.try(conn, "COMMIT")
		}
		h.wantState(approval.Failed)
	}
	w.hold(conn, "BEGIN; DELETE FROM t; ROLLBACK").approve().wantState(approval.Failed)

	// A rejection fails the transaction, as any error does, so half of it cannot be committed.
	w.run(conn, "BEGIN")
	first := w.hold(conn, "DELETE FROM t WHERE id = 3").approve()
	wantError(t, w.hold(conn, "DELETE FROM t").reject(), "42501")
	w.run(conn, "COMMIT")
	first.wantState(approval.Failed)

	w.run(conn, "BEGIN")
	left := w.hold(conn, "TRUNCATE t").approve()
	w.gate.Restart()
	left.wantState(approval.Failed)
	w.wantRows("t WHERE note IS NULL", 2)
}

func TestAWaitInsideATransactionEndsAndFreesItsLocks(t *testing.T) {
	w := newWorld(t, threeRows, "")
	door, err := postgres.Listen("127.0.0.1:0", nil)
	must(t, err)
	w.use(door, 50*time.Millisecond)
	conn := w.connect("orders")
	w.run(conn, "BEGIN", "LOCK t IN ACCESS SHARE MODE", "SAVEPOINT a")
	wantError(t, w.try(conn, "DELETE FROM t"), "55000", "rolled the transaction back")
	pgtest.Exec(t, w.db, "BEGIN; LOCK t NOWAIT; COMMIT")
	wantError(t, w.try(conn, "SELECT 1"), "25P02")

	h := held{w: w}.next()
	h.decide(approval.Decision{Decision: approval.Approve})
	w.run(conn, "ROLLBACK", "BEGIN", "DELETE FROM t", "COMMIT")
	h.wantState(approval.Completed)
}

func TestAWriteWhoseAnswerIsLostIsUnknown(t *testing.T) {
	w := newWorld(t, threeRows, "")
	const text = "DELETE FROM t WHERE CASE WHEN pg_terminate_backend(pg_backend_pid()) THEN pg_sleep(60) IS NULL END"
	h := w.hold(w.connect("orders"), text)
	h.decide(approval.Decision{Decision: approval.Approve})
	wantError(t, <-h.ended, "57P01")
	w.gate.Advance(2 * time.Minute)
	h.wantState(approval.Unknown)
	again := w.hold(w.connect("orders"), text)
	if again.ID == h.ID || len(again.Notes) == 0 || again.Notes[0].Key != "note.may_have_run" {
		t.Errorf("the repeat has the notes %v", again.Notes)
	}
	wantError(t, again.reject(), "42501")
}

func TestAHeldStatementWithAFloodBehindItDoesNotWaitBlindly(t *testing.T) {
	w := newWorld(t, threeRows, "")
	conn := w.connect("orders")
	var batch pgx.Batch
	batch.Queue("DELETE FROM t")
	for range 6 {
		batch.Queue("SELECT length($1)", strings.Repeat("x", 1<<20))
	}
	wantError(t, conn.SendBatch(t.Context(), &batch).Close(), "55000", "too much was sent")
	w.run(conn, "SELECT 1")
}
