package gatetest

import (
	"testing"

	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

// EachDatabase runs a test once on SQLite and once on PostgreSQL. Each gate
// that is given db as an option gets an empty database of that kind.
func EachDatabase(t *testing.T, test func(t *testing.T, db func(*server.Options))) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, func(*server.Options) {}) })
	t.Run("postgres", func(t *testing.T) { test(t, func(o *server.Options) { o.DB = pgtest.URL(t) }) })
}

// Replica starts a second server on a PostgreSQL gate's database, with the
// same settings file, signing key and clock. Move the clock through g.
func (g *Gate) Replica() *Gate {
	g.t.Helper()
	r := &Gate{t: g.t, AdminToken: g.AdminToken, Options: g.Options}
	r.Options.Listen = "127.0.0.1:0"
	r.start()
	return r
}
