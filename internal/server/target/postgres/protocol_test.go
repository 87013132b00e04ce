package postgres_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5/pgconn"
	wire "github.com/jackc/pgx/v5/pgproto3"

	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

type script = []wire.FrontendMessage

// until, in a script, waits for a message of the server whose line starts so.
type until struct {
	wire.Flush
	start string
}

func query(texts ...string) (s script) {
	for _, text := range texts {
		s = append(s, &wire.Query{String: text})
	}
	return s
}

// once runs a statement in the extended protocol, with no Sync.
func once(text string, values ...string) script {
	bind := &wire.Bind{}
	for _, v := range values {
		bind.Parameters = append(bind.Parameters, []byte(v))
	}
	return script{&wire.Parse{Query: text}, bind, &wire.Describe{ObjectType: 'P'}, &wire.Execute{}}
}

var syncs = script{&wire.Sync{}}

// play sends a script as one pipeline, and returns a line for each answer.
func play(t *testing.T, conn *pgconn.PgConn, s script) (lines []string) {
	t.Helper()
	front := conn.Frontend()
	var settings []string
	await := func(start string) {
		must(t, front.Flush())
		for {
			m, err := front.Receive()
			if err != nil {
				t.Fatalf("%v after %q", err, lines)
			}
			if status, ok := m.(*wire.ParameterStatus); ok {
				settings = append(settings, status.Name+" = "+status.Value) // the protocol lets these come at any time
			} else if l := line(m); l != "" {
				if lines = append(lines, l); strings.HasPrefix(l, start) {
					return
				}
			}
		}
	}
	for _, m := range s {
		if u, ok := m.(*until); ok {
			await(u.start)
		} else {
			front.Send(m)
		}
	}
	front.Send(&wire.Query{String: "SHOW is_superuser"})
	front.Send(&wire.Query{String: "ROLLBACK; SELECT 'the end', count(*), sum(id) FROM t"})
	await("row the end")
	await("ready")
	return append(lines, settings...)
}

func line(m wire.BackendMessage) string {
	switch m := m.(type) {
	case *wire.ErrorResponse:
		return fmt.Sprintf("error %s at %d", m.Code, m.Position)
	case *wire.NoticeResponse:
		if m.Code == "25P01" { // "there is no transaction", of which the door knows one more
			return ""
		}
		return "notice " + m.Message
	case *wire.ReadyForQuery:
		return "ready " + string(m.TxStatus)
	case *wire.CommandComplete:
		return "done " + string(m.CommandTag)
	case *wire.DataRow:
		return strings.NewReplacer("[", "", "]", "").Replace(fmt.Sprintf("row %s", m.Values))
	case *wire.RowDescription:
		var b strings.Builder
		for _, f := range m.Fields {
			fmt.Fprintf(&b, " %s:%d:%d", f.Name, f.DataTypeOID, f.Format)
		}
		return "columns" + b.String()
	case *wire.NotificationResponse:
		return "notification " + m.Payload
	}
	return fmt.Sprintf("%T %v", m, m)
}

func TestTheDoorAnswersAsPostgreSQLDoes(t *testing.T) {
	const schema = `CREATE TABLE t (id int PRIMARY KEY, late int UNIQUE DEFERRABLE INITIALLY DEFERRED); INSERT INTO t VALUES (1), (2), (3)`
	w, direct := newWorld(t, schema, `rules: [{name: all, when: "true", then: allow}]`), pgtest.URL(t)
	pgtest.Exec(t, direct, schema)
	rows := func(portal string, n uint32) script { return script{&wire.Execute{Portal: portal, MaxRows: n}} }
	upload := func(data ...string) script {
		s := script{&until{start: "*pgproto3.CopyInResponse"}}
		for _, d := range data {
			s = append(s, &wire.CopyData{Data: []byte(d)})
		}
		return s
	}
	for name, parts := range map[string][]script{
		"several statements":        {query("SELECT 1; INSERT INTO t VALUES (4) RETURNING id; SELECT count(*) FROM t -- done")},
		"a text is one transaction": {query("INSERT INTO t VALUES (4); SELECT 'é', nothing", "INSERT INTO t VALUES (5); COMMIT; INSERT INTO t VALUES (1)")},
		"a text leaves one open":    {query("INSERT INTO t VALUES (4); BEGIN; INSERT INTO t VALUES (5)", "ROLLBACK")},
		"nothing":                   {query("", "; -- no"), once(""), syncs},
		"a typing error":            {query("SELEC 1", "DELETE FROM t; SELECT (", `\dt`)},
		"a failed transaction":      {query("BEGIN", "SELECT nothing", "SELECT 1", "DELETE FROM t"), once("SELECT 1"), syncs, query("COMMIT")},
		"savepoints": {query("BEGIN", "DELETE FROM t WHERE id = 1", "SAVEPOINT a", "DELETE FROM t", "SELECT nothing",
			"ROLLBACK TO a; SELECT count(*) FROM t", "RELEASE a", "COMMIT AND CHAIN", "DELETE FROM t", "ABORT")},
		"a failing commit":   {query("BEGIN", "UPDATE t SET late = 1", "COMMIT")},
		"isolation":          {query("BEGIN", "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", "SELECT 1", "SHOW transaction_isolation", "SHOW transaction_read_only", "DELETE FROM t", "COMMIT")},
		"outside a block":    {query("VACUUM t", "DISCARD ALL"), once("CREATE INDEX CONCURRENTLY i ON t (late)"), syncs, query("DROP INDEX i")},
		"a routine commits":  {query("DO $$ BEGIN DELETE FROM t WHERE id = 1; COMMIT; RAISE NOTICE 'hello'; END $$")},
		"settings":           {query("SET TIME ZONE 'Asia/Shanghai'", "SELECT set_config('app.x', 'y', false)", "SELECT current_setting('app.x')")},
		"a pipeline":         {once("INSERT INTO t VALUES ($1)", "4"), once("SELECT id FROM t WHERE id > $1", "2"), syncs, once("SELECT 1"), syncs},
		"a pipeline fails":   {once("INSERT INTO t VALUES (4)"), once("INSERT INTO t VALUES (1)"), once("DELETE FROM t"), syncs},
		"flush":              {once("DELETE FROM t"), {&wire.Flush{}, &until{start: "done"}}, once("SELECT nothing"), syncs},
		"two in one prepare": {once("SELECT 1; DELETE FROM t"), syncs},
		"prepared statements": {{
			&wire.Parse{Name: "s", Query: "SELECT id, $1::text FROM t WHERE id = $2"}, &wire.Describe{ObjectType: 'S', Name: "s"}, &wire.Sync{},
			&wire.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{0, 1}, Parameters: [][]byte{nil, {0, 0, 0, 2}}, ResultFormatCodes: []int16{1}},
			&wire.Describe{ObjectType: 'P'}, &wire.Flush{}, &wire.Execute{}, &wire.Sync{},
			&wire.Parse{Name: "s", Query: "SELECT 1"}, &wire.Sync{}, &wire.Bind{PreparedStatement: "s"}, &wire.Sync{},
			&wire.Query{String: "DEALLOCATE s"}, &wire.Bind{PreparedStatement: "s"}, &wire.Sync{},
			&wire.Parse{Name: "s", Query: "SELECT 1"}, &wire.Close{ObjectType: 'S', Name: "s"}, &wire.Describe{ObjectType: 'S', Name: "s"}, &wire.Sync{},
			&wire.Execute{Portal: "none"}, &wire.Sync{},
		}},
		"PREPARE and EXECUTE": {query("PREPARE d AS DELETE FROM t WHERE id = $1", "EXECUTE d(1)", "EXECUTE e", "PREPARE e AS TABLE t; EXECUTE e", "DEALLOCATE ALL", "EXECUTE e")},
		"rows by the handful": {
			query("BEGIN"), {&wire.Parse{Query: "SELECT id FROM t"}, &wire.Bind{DestinationPortal: "p"}}, rows("p", 2), syncs,
			query("DELETE FROM t WHERE id = 3"), rows("p", 2), {&wire.Close{ObjectType: 'P', Name: "p"}}, syncs, query("COMMIT"),
			{&wire.Parse{Query: "UPDATE t SET id = id + 10 RETURNING id"}, &wire.Bind{}}, rows("", 1), {&wire.Flush{}}, rows("", 5),
			{&wire.Bind{}}, rows("", 1), syncs,
		},
		"fetching past the end": {
			query("BEGIN"), {&wire.Parse{Query: "SELECT id FROM t"}, &wire.Bind{DestinationPortal: "p"}}, rows("p", 9), rows("p", 9), syncs,
			once("DELETE FROM t WHERE id = 1 RETURNING id"), rows("", 0), syncs, once("DELETE FROM t"), rows("", 0), syncs,
		},
		"closed at once": {once("VACUUM t"), {&wire.Close{ObjectType: 'P'}, &wire.Close{ObjectType: 'S'}}, syncs},
		"cursors": {
			query("BEGIN", "DECLARE c CURSOR WITH HOLD FOR SELECT id FROM t", "FETCH 1 c", "SAVEPOINT a", "INSERT INTO t VALUES (4)", "COMMIT"),
			{&wire.Describe{ObjectType: 'P', Name: "c"}}, rows("c", 1), syncs, query("FETCH ALL c", "CLOSE c"),
		},
		"COPY out":       {query("COPY (SELECT id FROM t) TO STDOUT; SELECT 1")},
		"COPY in":        {query("COPY t (id) FROM STDIN"), upload("4\n5", strings.Repeat(" ", 100_000)+"\n"), {&wire.CopyDone{}}},
		"COPY, extended": {once("COPY t (id) FROM STDIN"), syncs, upload("4\n"), {&wire.CopyDone{}}, syncs},
		"COPY given up":  {query("COPY t (id) FROM STDIN"), upload("4\n"), {&wire.CopyFail{Message: "no"}}},
		"COPY fails":     {query("COPY none FROM STDIN", "COPY t (id) FROM STDIN"), upload("x\n"), {&until{start: "error"}, &wire.CopyData{Data: []byte("5\n")}, &wire.CopyDone{}}},
	} {
		t.Run(name, func(t *testing.T) {
			var answers [2][]string
			for i, url := range []string{direct, w.url("orders")} {
				pgtest.Exec(t, []string{direct, w.db}[i], "TRUNCATE t; INSERT INTO t VALUES (1), (2), (3)")
				answers[i] = play(t, dial(t, url, nil).PgConn(), slices.Concat(parts...))
			}
			if diff := cmp.Diff(answers[0], answers[1]); diff != "" {
				t.Errorf("PostgreSQL (-) and the door (+) differ:\n%s", diff)
			}
		})
	}
}
