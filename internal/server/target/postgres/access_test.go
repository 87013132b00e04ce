package postgres_test

import (
	"crypto/tls"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server/target/postgres"
)

// refused returns why a connection was not let in.
func (w *world) refused(url string) error {
	conn, err := pgx.Connect(w.Context(), url)
	if err == nil {
		_ = conn.Close(w.Context())
	}
	return err
}

func TestOnlyAListedAgentGetsInAndOnlyAsItself(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "", "")
	stranger, person := w.gate.AddAgent("stranger"), w.gate.AddPerson("ben")
	for login, code := range map[string]string{
		"bot:wrong": "28P01", "stranger:" + w.token: "28P01", "bot:" + stranger: "28P01", "stranger:" + stranger: "28000", "ben:" + person: "28000",
	} {
		wantError(t, w.refused("postgres://"+login+"@"+w.address+"/orders?sslmode=disable"), code)
	}
}

func TestOffLoopbackTheDoorNeedsTLS(t *testing.T) {
	t.Parallel()
	if _, err := postgres.Listen(":0", nil); err == nil || !strings.Contains(err.Error(), "needs TLS") {
		t.Errorf("without a certificate: %v", err)
	}
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	door, err := postgres.Listen(":0", &tls.Config{Certificates: certified.TLS.Certificates})
	must(t, err)
	w := newWorld(t, "", "")
	w.use(door, 0)
	_, port, _ := net.SplitHostPort(w.address)
	w.address = "127.0.0.1:" + port

	wantError(t, w.refused(w.url("orders")), "28000", "requires TLS")
	w.run(dial(t, strings.Replace(w.url("orders"), "disable", "require", 1), nil), "SELECT 1")
}

func TestAnAgentsConnectionsAreLimited(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "", "")
	w.connect("scratch")
	w.connect("scratch")
	wantError(t, w.refused(w.url("scratch")), "53300", "2 connections")
	w.run(w.connect("orders"), "SELECT 1")
}

func TestAPauseAndARevocationReachOpenConnections(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "CREATE TABLE plans (id int)", "")
	admin, busy, idle := client.New(w.gate.URL, w.gate.AdminToken), w.connect("scratch"), w.connect("scratch")
	must(t, admin.PauseAll(t.Context()))
	read := w.hold(busy, "SELECT * FROM plans")
	must(t, admin.ResumeAll(t.Context()))
	must(t, <-read.ended)

	drop := w.hold(busy, "DROP TABLE plans")
	_, err := admin.RevokePrincipal(t.Context(), "bot")
	must(t, err)
	if <-drop.ended == nil {
		t.Error("a revoked agent's statement succeeded")
	}
	drop.wantState(approval.Cancelled)
	w.awaitSessionsClosed() // the idle one too, although it sends nothing
	if w.try(idle, "SELECT 1") == nil {
		t.Error("a revoked agent's connection still works")
	}
	w.wantRows("plans", 0)
}

func TestAMessageThatCannotBeJudgedIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "", "")
	fastPath, err := (&pgproto3.FunctionCall{Function: 964}).Encode(nil) // lo_unlink
	must(t, err)
	for code, message := range map[string][]byte{"08P01": {'z', 0, 0, 0, 4}, "0A000": fastPath} {
		conn := w.connect("orders").PgConn()
		must(t, conn.Conn().SetDeadline(time.Now().Add(patience)))
		_, err := conn.Conn().Write(message)
		must(t, err)
		answer, err := conn.Frontend().Receive()
		if refusal, ok := answer.(*pgproto3.ErrorResponse); !ok || refusal.Code != code {
			t.Errorf("%q got %+v, %v; want SQLSTATE %s", message, answer, err, code)
		}
	}
}
