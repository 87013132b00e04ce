// Package gatetest runs the real server inside a test, on a temporary folder
// and a clock that moves only when the test says so.
package gatetest

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/identity"
)

// A Gate is a running server, which stops when the test ends.
type Gate struct {
	// URL stays the same across restarts.
	URL string
	// AdminToken is the token of the admin "admin".
	AdminToken string
	// Server is nil while the gate is stopped.
	Server  *server.Server
	Options server.Options

	t   testing.TB
	now atomic.Int64
}

// New starts a gate with these settings. Each option may change how.
func New(t testing.TB, settingsYAML string, options ...func(*server.Options)) *Gate {
	t.Helper()
	dir := t.TempDir()
	g := &Gate{t: t, AdminToken: identity.NewToken()}
	g.now.Store(time.Now().UnixMicro())
	g.Options = server.Options{
		Listen: "127.0.0.1:0", DataDir: filepath.Join(dir, "data"), ConfigFile: filepath.Join(dir, "fermata.yaml"),
		AdminToken: g.AdminToken, Clock: g.Now,
		Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	for _, option := range options {
		option(&g.Options)
	}
	g.AdminToken = g.Options.AdminToken
	g.writeSettings(settingsYAML)
	g.start()
	return g
}

func (g *Gate) start() {
	g.t.Helper()
	g.t.Cleanup(g.Stop)
	g.Restart()
	g.URL = g.Server.URL
	_, g.Options.Listen, _ = strings.Cut(g.URL, "://")
}

// Stop stops the server, if it is running.
func (g *Gate) Stop() {
	g.t.Helper()
	if s := g.Server; s != nil {
		g.Server = nil
		g.must(s.Close())
	}
}

// Restart starts the server again on the same data and address.
func (g *Gate) Restart() {
	g.t.Helper()
	g.Stop()
	s, err := server.Start(g.t.Context(), g.Options)
	g.must(err)
	g.Server = s
}

// Now returns the gate's time.
func (g *Gate) Now() time.Time { return time.UnixMicro(g.now.Load()).UTC() }

// Skip moves the clock on, without waiting for a sweep.
func (g *Gate) Skip(d time.Duration) { g.now.Add(d.Microseconds()) }

// Advance moves the clock on, and returns once what fell due has happened.
func (g *Gate) Advance(d time.Duration) {
	g.t.Helper()
	g.Skip(d)
	if g.Server != nil {
		g.must(g.Server.Gate.Sweep(g.t.Context(), gate.System))
	}
}

// SetSettings replaces the settings file, and returns once it is in force. No text means the defaults.
func (g *Gate) SetSettings(settingsYAML string) {
	g.t.Helper()
	g.writeSettings(cmp.Or(settingsYAML, "{}"))
	g.must(g.Server.Reload(g.t.Context()))
}

func (g *Gate) writeSettings(text string) {
	g.t.Helper()
	g.must(os.WriteFile(g.Options.ConfigFile, []byte(text), 0o600))
}

// Add creates a principal and returns its token.
func (g *Gate) Add(p approval.Principal) string {
	g.t.Helper()
	m, err := g.Server.Identity.AddPrincipal(g.t.Context(), gate.System, p)
	g.must(err)
	return m.Token
}

// AddPerson creates an approver, whose address is name@example.com, and returns their token.
func (g *Gate) AddPerson(name string, groups ...string) string {
	g.t.Helper()
	return g.Add(approval.Principal{Name: name, Role: approval.RoleApprover, Groups: groups, Email: name + "@example.com"})
}

// AddAgent creates an agent and returns its token.
func (g *Gate) AddAgent(name string) string {
	g.t.Helper()
	return g.Add(approval.Principal{Name: name, Role: approval.RoleAgent})
}

func (g *Gate) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}
