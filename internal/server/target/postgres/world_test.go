package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/target/postgres"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

const patience = time.Minute

// A world is a gate in front of a database, which is the target "orders" in prod and "scratch" in dev.
type world struct {
	testing.TB
	gate        *gatetest.Gate
	db, address string
	token       string
	ana         *client.Client
	// notices has those of every connection from connect.
	notices chan string
}

func newWorld(t testing.TB, schema, settings string) *world {
	w := &world{TB: t, db: pgtest.URL(t), notices: make(chan string, 100)}
	pgtest.Exec(t, w.db, schema)
	w.gate = gatetest.New(t, w.settings(settings), func(o *server.Options) { o.ListenPostgres = "127.0.0.1:0" })
	w.address, w.token = w.gate.Server.PostgresAddress, w.gate.AddAgent("bot")
	w.ana = client.New(w.gate.URL, w.gate.AddPerson("ana"))
	return w
}

func (w *world) settings(more string) string {
	return fmt.Sprintf(`
levels: {critical: {quorum: 1}}
targets:
  orders: {postgres: "%[1]s", agents: [bot]}
  scratch: {postgres: "%[1]s", environment: dev, agents: [bot], connections: 2}
%[2]s`, w.db, more)
}

// use makes the world's connections go through a door of the test's own.
func (w *world) use(door *postgres.Door, transactionWait time.Duration) {
	s, done := w.gate.Server, make(chan struct{})
	go func() {
		defer close(done)
		door.Serve(w.Context(), postgres.Options{Gate: s.Gate, Targets: s.Targets, TransactionWait: transactionWait, Log: w.gate.Options.Log})
	}()
	w.Cleanup(func() { <-done })
	w.address = door.Addr().String()
}

func (w *world) url(target string) string {
	return "postgres://bot:" + w.token + "@" + w.address + "/" + target + "?sslmode=disable"
}

func (w *world) connect(target string) *pgx.Conn { return dial(w, w.url(target), w.notices) }

func dial(t testing.TB, url string, notices chan<- string) *pgx.Conn {
	t.Helper()
	config, err := pgx.ParseConfig(url)
	must(t, err)
	if notices != nil {
		config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { notices <- n.Message }
	}
	conn, err := pgx.ConnectConfig(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { conn.PgConn().Conn().Close() })
	return conn
}

// run runs statements that must not be held, and must succeed.
func (w *world) run(conn *pgx.Conn, texts ...string) {
	w.Helper()
	for _, text := range texts {
		if err := w.try(conn, text); err != nil {
			w.Fatalf("%s: %v", text, err)
		}
	}
}

func (w *world) try(conn *pgx.Conn, text string, values ...any) error {
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	_, err := conn.Exec(ctx, text, values...)
	return err
}

// A held is a statement that waits for a person.
type held struct {
	*approval.Request
	w     *world
	ended chan error
}

var requestID = regexp.MustCompile(`request ([0-9a-z]{16,})`)

// hold starts a statement, and returns once the client has been told that it is held.
func (w *world) hold(conn *pgx.Conn, text string, values ...any) held {
	w.Helper()
	return w.holdFunc(func() error { return w.try(conn, text, values...) })
}

func (w *world) holdFunc(run func() error) held {
	w.Helper()
	h := held{w: w, ended: make(chan error, 1)}
	go func() { h.ended <- run() }()
	return h.next()
}

// next waits for the statement to be held, perhaps once more.
func (h held) next() held {
	h.w.Helper()
	for {
		select {
		case notice := <-h.w.notices:
			if id := requestID.FindStringSubmatch(notice); id != nil {
				h.Request = h.w.request(id[1])
				return h
			}
		case err := <-h.ended:
			h.w.Fatalf("the statement was not held, and ended with %v", err)
		}
	}
}

func (w *world) request(id string) *approval.Request {
	w.Helper()
	r, err := w.ana.Get(w.Context(), id)
	must(w, err)
	return r
}

func (h held) decide(d approval.Decision) {
	h.w.Helper()
	_, err := h.w.ana.Decide(h.w.Context(), h.ID, d)
	must(h.w, err)
}

// approve returns once the statement has succeeded.
func (h held) approve() held {
	h.w.Helper()
	h.decide(approval.Decision{Decision: approval.Approve, Scope: approval.Once})
	must(h.w, <-h.ended)
	return h
}

func (h held) reject() error {
	h.w.Helper()
	h.decide(approval.Decision{Decision: approval.Reject, Reason: "Billing reads it"})
	return <-h.ended
}

// edit approves other parameters, and returns how the statement ended.
func (h held) edit(parameters string) error {
	h.w.Helper()
	h.decide(approval.Decision{Decision: approval.Approve, Parameters: []byte(parameters), Revision: 1})
	return <-h.ended
}

func (h held) wantParameters(want string) held {
	h.w.Helper()
	a, _ := wire.Canonical(h.Parameters)
	if b, _ := wire.Canonical([]byte(want)); string(a) != string(b) {
		h.w.Errorf("the approver sees %s, want %s", h.Parameters, want)
	}
	return h
}

func (h held) wantState(want approval.State) {
	h.w.Helper()
	if r := h.w.request(h.ID); r.State != want {
		h.w.Errorf("%s is %s with the result %+v, want %s", r.Parameters, r.State, r.Result, want)
	}
}

// wantRows asks the database directly.
func (w *world) wantRows(from string, want int64) {
	w.Helper()
	if got := pgtest.Exec(w, w.db, "SELECT FROM "+from); got != want {
		w.Errorf("%s has %d rows, want %d", from, got, want)
	}
}

// awaitSessionsClosed returns once the gate has no connection left for the agent.
func (w *world) awaitSessionsClosed() {
	pgtest.Await(w, w.db, `NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'fermata bot')`)
}

func wantError(t testing.TB, err error, code string, words ...string) {
	t.Helper()
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || e.Code != code {
		t.Fatalf("got %v, want SQLSTATE %s", err, code)
	}
	for _, word := range words {
		if text := e.Message + " " + e.Detail + " " + e.Hint; !strings.Contains(text, word) {
			t.Errorf("%q does not say %q", text, word)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
