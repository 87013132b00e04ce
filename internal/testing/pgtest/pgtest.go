// Package pgtest gives tests a real PostgreSQL, in clusters that they start
// themselves on loopback.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

// shared serves a whole test binary, and stops when that exits.
var shared = sync.OnceValues(func() (*Cluster, error) { return start(initdb) })

// URL returns the address of an empty database, which is dropped when the test ends.
func URL(t testing.TB) string {
	t.Helper()
	require(t)
	c, err := shared()
	if err != nil {
		t.Fatal(err)
	}
	name := "test_" + strings.ToLower(rand.Text())
	Exec(t, c.URL(), "CREATE DATABASE "+name)
	t.Cleanup(func() { Exec(t, c.URL(), "DROP DATABASE "+name+" WITH (FORCE)") })
	return address(name, c)
}

// Exec runs a statement on a connection of its own, and returns how many rows
// it changed or selected.
func Exec(t testing.TB, url, statement string) int64 {
	t.Helper()
	ctx := context.Background() // the test's own has ended by the time of its clean-up
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	tag, err := conn.Exec(ctx, statement)
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
	return tag.RowsAffected()
}

// Await returns once a condition, in SQL, holds.
func Await(t testing.TB, url, condition string) {
	t.Helper()
	Exec(t, url, `SET statement_timeout = '60s'; DO $$ BEGIN
		WHILE NOT (`+condition+`) LOOP PERFORM pg_sleep(0.02), pg_stat_clear_snapshot(); END LOOP;
	END $$`)
}

func address(database string, clusters ...*Cluster) string {
	var hosts []string
	for _, c := range clusters {
		hosts = append(hosts, fmt.Sprintf("127.0.0.1:%d", c.port))
	}
	return "postgres://fermata:" + password() + "@" + strings.Join(hosts, ",") + "/" + database + "?sslmode=disable"
}

// password keeps this machine's other users out of the clusters.
var password = sync.OnceValue(rand.Text)
