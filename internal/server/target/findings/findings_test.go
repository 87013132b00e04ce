package findings_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/signature"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

const schema = `
	CREATE TABLE tmp_backup (id int PRIMARY KEY, note text CHECK (note <> ''), parent int REFERENCES tmp_backup) WITH (autovacuum_enabled = off);
	INSERT INTO tmp_backup SELECT n, 'row' FROM generate_series(1, 20000) n;
	CREATE VIEW report AS SELECT id, note FROM tmp_backup;
	CREATE VIEW summary AS SELECT count(*) FROM report;
	CREATE TABLE items (id int PRIMARY KEY, backup int REFERENCES tmp_backup ON DELETE CASCADE);
	CREATE TABLE parts (item int REFERENCES items);
	CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
	CREATE TRIGGER audit BEFORE UPDATE ON tmp_backup FOR EACH ROW EXECUTE FUNCTION touch();
	CREATE TABLE unused (id serial PRIMARY KEY);
	CREATE SCHEMA app;
	CREATE TABLE app.unused (id int);
	CREATE VIEW app.v AS TABLE app.unused;
	CREATE TABLE "Odd.""name" (id int);
	CREATE TABLE events (day int) PARTITION BY RANGE (day);
	CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (10);
	INSERT INTO events SELECT 1 FROM generate_series(1, 50);
	CREATE TYPE mood AS ENUM ('ok');
	CREATE TABLE moods (m mood);
	ANALYZE tmp_backup, events_1`

type world struct {
	*testing.T
	gate       *gatetest.Gate
	db         string
	agent, ana *client.Client
}

func newWorld(t *testing.T, more string) *world {
	w := &world{T: t, db: pgtest.URL(t)}
	pgtest.Exec(t, w.db, schema)
	pgtest.Await(t, w.db, "NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL)")
	w.gate = gatetest.New(t, fmt.Sprintf("levels: {critical: {quorum: 1}}\ntargets:\n  orders: {postgres: %q, agents: [bot]}\n%s", w.db, more))
	w.agent, w.ana = client.New(w.gate.URL, w.gate.AddAgent("bot")), client.New(w.gate.URL, w.gate.AddPerson("ana"))
	return w
}

func call(tool string, parameters map[string]any) approval.Call {
	raw, _ := wire.Marshal(parameters)
	return approval.Call{Action: approval.Action{ToolName: tool, Description: "It is only a temporary table"}, Parameters: raw}
}

func sqlCall(query string) approval.Call {
	return call("sql", map[string]any{"query": query, "target": "orders"})
}

func (w *world) must(r *approval.Request, err error) *approval.Request {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
	return r
}

func (w *world) propose(c approval.Call) *approval.Request {
	w.Helper()
	return w.must(w.agent.Propose(w.Context(), c))
}

func (w *world) approve(r *approval.Request) {
	w.Helper()
	w.must(w.ana.Decide(w.Context(), r.ID, approval.Decision{Decision: approval.Approve, Revision: r.Revision}))
}

func (w *world) claim(r *approval.Request) (*approval.Request, error) {
	_, err := w.agent.Claim(w.Context(), r.ID, approval.Claim{ClaimToken: "t"})
	return w.must(w.agent.Get(w.Context(), r.ID)), err
}

// session runs a statement on a connection that stays open.
func (w *world) session(statement string) {
	w.Helper()
	conn, err := pgconn.Connect(w.Context(), w.db)
	if err == nil {
		w.Cleanup(func() { conn.Close(w.Context()) })
		_, err = conn.Exec(w.Context(), statement).ReadAll()
	}
	if err != nil {
		w.Fatal(err)
	}
}

// want checks that the findings have these pieces in this order, and none of those that start with "!".
func want(t *testing.T, r *approval.Request, pieces ...string) {
	t.Helper()
	var all string
	for _, m := range r.Findings {
		all += m.Text + "\n"
	}
	rest := all
	for _, piece := range pieces {
		var found bool
		if absent, ok := strings.CutPrefix(piece, "!"); ok {
			found = !strings.Contains(all, absent)
		} else {
			_, rest, found = strings.Cut(rest, piece)
		}
		if !found {
			t.Errorf("%s (%s): want %q in its place among:\n%s", r.Parameters, r.State, piece, all)
			return
		}
	}
}

func TestFindingsSayWhatADBAWouldCheck(t *testing.T) {
	w := newWorld(t, "")
	for query, pieces := range map[string][]string{
		"DROP TABLE tmp_backup": {
			"public.tmp_backup is in use", "has about 20,000 rows", "Views on public.tmp_backup: public.report, public.summary.",
			"Foreign keys to public.tmp_backup: public.items (items_backup_fkey).", "Triggers on public.tmp_backup: audit", "Use of", "orders, at", "!CASCADE", "!Also",
		},
		"drop table if exists PUBLIC.tmp_backup cascade": {"CASCADE would also drop foreign key of public.items (items_backup_fkey), view public.report, view public.summary"},
		"DROP TABLE unused": {"public.unused has no rows", "lists nothing that depends", "!in use"},
		"SET search_path = app, public; DROP TABLE unused":          {"app.unused is in use", "!public.unused"},
		`DROP TABLE "Odd.""name", nothing`:                          {`public."Odd.""name" has no rows`, "nothing was not found"},
		"DROP TABLE events":                                         {"public.events has about 50 rows", "!in use"},
		"DROP VIEW report":                                          {"public.report is in use: it is needed by view public.summary."},
		"DROP SCHEMA app CASCADE":                                   {"CASCADE would also drop view app.v, table app.unused"},
		"DROP TYPE mood CASCADE":                                    {"would also drop column m of table public.moods"},
		"DROP FUNCTION touch() CASCADE":                             {"would also drop trigger audit"},
		"DROP EXTENSION plpgsql CASCADE":                            {"function public.touch()"},
		"DROP DATABASE postgres":                                    {"database postgres takes"},
		"DROP PUBLICATION p":                                        {"is not known", "!nothing that depends"},
		"DO $$ BEGIN EXECUTE 'DROP ' || 'TABLE items'; END $$":      {"is not known"},
		"DO $$ BEGIN IF true THEN DROP TABLE items; END IF; END $$": {"public.items is in use"},
		"ALTER TABLE tmp_backup DROP COLUMN note":                   {"column note of table public.tmp_backup is in use", "!items"},
		"ALTER TABLE tmp_backup DROP parent":                        {"public.tmp_backup has about", "nothing that depends on column parent", "!needed by"},
		"DROP TABLE events_1":                                       {"part of public.events", "!nothing that depends"},
		"ALTER TABLE tmp_backup RENAME TO old":                      {"is in use"},
		"TRUNCATE tmp_backup CASCADE":                               {"is in use", "CASCADE would also empty public.items, public.parts"},
		"DELETE FROM tmp_backup":                                    {"matching rows of public.items (ON", "about 20,000. This is the planner's estimate", "!in use"},
		"UPDATE tmp_backup SET note = 'x' WHERE id = 7":             {"would change: about 1.", "Triggers"},
		"WITH d AS (DELETE FROM tmp_backup WHERE id = 1 RETURNING id) SELECT * FROM d": {"would change: about 1."},
		"UPDATE tmp_backup SET missing = 1":                                            {"There is no estimate", "20,000 rows"},
		"INSERT INTO items VALUES (1, 1)":                                              {"public.items has no rows", "!in use"},
	} {
		want(t, w.propose(sqlCall(query)), pieces...)
	}
	want(t, w.propose(call("sql", map[string]any{"target": "orders", "query": "DELETE FROM tmp_backup WHERE id > $1", "values": []any{"0"}})), "about 20,000. This")
	want(t, w.propose(call("sql", map[string]any{"target": "orders", "query": "DROP TABLE unused", "search_path": "app"})), "app.unused is in use")
	if rows := pgtest.Exec(t, w.db, "SELECT FROM tmp_backup WHERE note = 'row'"); rows != 20000 {
		t.Errorf("%d rows are left after the look-ups", rows)
	}
}

func TestEverySurfaceHasTheFindingsAboveTheAgentsWords(t *testing.T) {
	cards := make(chan string, 8)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		cards <- string(body)
	}))
	defer hook.Close()
	w := newWorld(t, "channels: [{type: webhook, url: "+hook.URL+"}]")
	r := w.propose(sqlCall("DROP TABLE tmp_backup"))
	if first := <-cards; !strings.Contains(first, "approval.requested") || !strings.Contains(first, "is in use") {
		t.Errorf("the first notification: %s", first)
	}
	for _, size := range []view.Size{view.Page, view.Card, view.Row} {
		if v := view.Of(r, phrase.English, size); len(v.Warnings) == 0 || !strings.Contains(v.Warnings[0], "is in use") {
			t.Errorf("size %d warns %q", size, v.Warnings)
		}
	}
	for _, locale := range []phrase.Locale{phrase.English, phrase.Chinese} {
		var sources string
		for _, s := range view.Of(r, locale, view.Card).Sections {
			sources += string(s.Source) + " "
			if text := fmt.Sprint(s); strings.Contains(text, "finding.") {
				t.Errorf("a key has no words: %s", text)
			}
		}
		if sources != "gate gate agent " {
			t.Errorf("the sections are by %s", sources)
		}
	}
}

func TestALookUpNeitherWaitsForALockNorRunsAFunction(t *testing.T) {
	w := newWorld(t, "")
	pgtest.Exec(t, w.db, `CREATE FUNCTION pick() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 1'`)
	want(t, w.propose(sqlCall("DELETE FROM tmp_backup WHERE id = pick()")), "There is no estimate")

	w.session("BEGIN; LOCK TABLE tmp_backup, unused")
	want(t, w.propose(sqlCall("DELETE FROM tmp_backup")), "There is no estimate", "could not be measured", "20,000", "public.report", "Other sessions (1)", "!not known")
	want(t, w.propose(sqlCall("DROP TABLE unused")), "public.unused is in use: other sessions (1)", "!has no rows")
}

func TestASessionThatHasJustReadATableIsASignOfUse(t *testing.T) {
	w := newWorld(t, "")
	w.session("SET application_name = 'billing'; SELECT * FROM public.unused WHERE 'private' <> ''")
	w.session("SET application_name = 'fermata bot'; SELECT * FROM unused")
	w.session("SELECT * FROM items AS unused_items")
	want(t, w.propose(sqlCall("DROP TABLE unused")), "is in use: other sessions (1)", "(billing)", "!private")
}

func TestNewDependentsSendAnApprovalBackToPeople(t *testing.T) {
	w := newWorld(t, "")
	r := w.propose(sqlCall("DROP TABLE unused CASCADE"))
	for _, change := range []struct{ statement, finding string }{
		{"CREATE VIEW late AS TABLE unused", "view public.late"},
		{"INSERT INTO unused DEFAULT VALUES", "!has no rows"},
	} {
		w.approve(r)
		pgtest.Exec(t, w.db, change.statement)
		back, err := w.claim(r)
		if !errors.Is(err, approval.ErrNotApproved) || back.State != approval.Pending || len(back.Approvals) > 0 || len(back.Notes) != 1 {
			t.Fatalf("after %s: %v, %+v", change.statement, err, back)
		}
		want(t, back, change.finding)
		if _, err := w.ana.Decide(t.Context(), r.ID, approval.Decision{Decision: approval.Approve, Revision: r.Revision}); !errors.Is(err, approval.ErrStaleRevision) {
			t.Fatalf("an approval from the old card: %v", err)
		}
		r = back
	}
	w.approve(r)
	pgtest.Exec(t, w.db, "DROP VIEW late; INSERT INTO unused DEFAULT VALUES")
	if r, err := w.claim(r); err != nil || r.State != approval.Executing {
		t.Fatalf("with fewer dependents and more rows: %v, %s", err, r.State)
	}
}

func TestAnEditIsLookedUpAndItsEditorSeesTheFindingsBeforeItRuns(t *testing.T) {
	w := newWorld(t, "")
	edit := func(from, to string) (*approval.Request, error) {
		r := w.propose(sqlCall(from))
		return w.claim(w.must(w.ana.Decide(t.Context(), r.ID, approval.Decision{Decision: approval.Approve, Parameters: sqlCall(to).Parameters})))
	}
	r, err := edit("DELETE FROM tmp_backup", "DELETE FROM tmp_backup WHERE id = 1")
	if want(t, r, "would change: about 1."); err != nil {
		t.Errorf("a narrower statement: %v", err)
	}
	r, _ = edit("DROP TABLE unused", "DROP TABLE tmp_backup")
	if want(t, r, "is in use"); r.State != approval.Pending {
		t.Errorf("an edit to a table in use is %s", r.State)
	}
}

func TestAFailedLookUpSaysSoAndAsksAgain(t *testing.T) {
	w := newWorld(t, "")
	r := w.propose(sqlCall("DROP TABLE unused"))
	w.approve(r)
	broken, _ := url.Parse(w.db)
	broken.User = url.UserPassword("nobody", "s3cret-word")
	w.gate.SetSettings(fmt.Sprintf("levels: {critical: {quorum: 1}}\ntargets: {orders: {postgres: %q, agents: [bot]}}", broken))
	r, _ = w.claim(r)
	if want(t, r, "look-up in orders failed", "is not known", "!nothing that depends", "!s3cret", "!nobody"); r.State != approval.Pending {
		t.Fatalf("it is %s", r.State)
	}
	w.approve(r)
	if _, err := w.claim(r); err != nil {
		t.Errorf("people approved it knowing that: %v", err)
	}
}

func TestHowACallNamesATarget(t *testing.T) {
	const drop = "DROP TABLE tmp_backup"
	w := newWorld(t, "")
	db, _ := url.Parse(w.db)
	shell := func(arguments string) approval.Call {
		return call("shell", map[string]any{"command": "psql " + arguments + " '" + drop + "'"})
	}
	viaProxy := call("execute_sql", map[string]any{"sql": drop})
	viaProxy.Labels = map[string]string{approval.LabelMCPServer: "orders"}
	for _, c := range []approval.Call{
		sqlCall(drop), viaProxy, call("mcp__orders__query", map[string]any{"sql": drop}), shell("'" + w.db + "' -c"),
		shell("-U app -h " + db.Hostname() + " --port=" + db.Port() + " " + db.Path[1:] + " -Atc"),
	} {
		r := w.propose(c)
		if want(t, r, "is in use", "!may be another"); r.Environment != approval.Prod {
			t.Errorf("%s is in %s", c.Parameters, r.Environment)
		}
	}
	for _, c := range []approval.Call{shell("-d orders -c"), shell(`"$ORDERS_URL" -c`), call("sql", map[string]any{"query": drop, "database": "orders"})} {
		r := w.propose(c)
		if want(t, r, "is in use", "may be another"); r.Environment != approval.Dev {
			t.Errorf("%s is in %s", c.Parameters, r.Environment)
		}
	}
	for _, c := range []approval.Call{shell("-U orders -d shop -c"), call("sql", map[string]any{"query": drop})} {
		if r := w.propose(c); r.State != approval.Pending || r.Findings != nil {
			t.Errorf("%s: %s, %v", c.Parameters, r.State, r.Findings)
		}
	}
	want(t, w.propose(call("sql", map[string]any{"query": drop, "target": "ordres"})), "no PostgreSQL target")
	stranger := w.must(client.New(w.gate.URL, w.gate.AddAgent("stranger")).Propose(t.Context(), sqlCall(drop)))
	want(t, stranger, "may not use the target", "!20,000")
}

func TestALookupsWebhookGivesFindingsForOtherTools(t *testing.T) {
	var answer atomic.Value
	var asked atomic.Int32
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		body, _ := io.ReadAll(r.Body)
		signed := signature.Sign([]byte("pass phrase"), r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		if r.Header.Get("Webhook-Signature") != signed || !strings.Contains(string(body), `"bucket":"logs"`) || strings.Contains(string(body), "hunter2") {
			t.Errorf("it was asked %s, with %v", body, r.Header)
		}
		if text := answer.Load().(string); text == "" {
			<-r.Context().Done()
		} else {
			_, _ = io.WriteString(w, text)
		}
	}))
	defer hook.Close()
	w := &world{T: t, gate: gatetest.New(t, "lookups: [{name: storage, tools: ['*_bucket'], url: "+hook.URL+", secret: pass phrase}]")}
	w.agent, w.ana = client.New(w.gate.URL, w.gate.AddAgent("bot")), client.New(w.gate.URL, w.gate.AddPerson("ana"))
	propose := func(tool, text string) *approval.Request {
		answer.Store(text)
		return w.propose(call(tool, map[string]any{"bucket": "logs", "password": "hunter2-hunter2", "n": text}))
	}

	r := propose("delete_bucket", `{"findings": ["Two services\nwrite to it."], "dependents": ["api", "web"]}`)
	want(t, r, "storage: Two services", "!\nwrite")
	propose("delete_bucket", answer.Load().(string)) // joins it
	propose("list_bucket", "{}")                     // needs no person
	propose("delete_user", "{}")
	if asked.Load() != 1 {
		t.Errorf("it was asked %d times", asked.Load())
	}
	w.approve(r)
	answer.Store(`{"findings": ["Three services write to it."], "dependents": ["api", "web", "etl"]}`)
	r, _ = w.claim(r)
	if want(t, r, "Three"); r.State != approval.Pending {
		t.Errorf("with a new dependent it is %s", r.State)
	}
	want(t, propose("delete_bucket", "{}"), "look-up in storage failed")
	want(t, propose("delete_bucket", ""), "did not finish in time")
}
