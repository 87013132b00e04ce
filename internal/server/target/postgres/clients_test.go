package postgres_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

func newClientWorld(t *testing.T, schema string) *world {
	if testing.Short() {
		t.Skip("runs other programs")
	}
	t.Parallel()
	return newWorld(t, schema, "")
}

// modules returns the folder of the clients that come from npm.
func (w *world) modules() string {
	dir, _ := filepath.Abs("../../../../.cache/database-clients/node_modules")
	if _, err := os.Stat(dir); err != nil {
		testenv.Missing(w, "the database clients are missing: run .ci/install.d/database-clients")
	}
	return dir
}

// start runs a client. The function that it returns waits for the client to succeed and to have printed each text.
func (w *world) start(cmd *exec.Cmd) (prints func(texts ...string) string) {
	w.Helper()
	var out strings.Builder
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, "PATH="+os.Getenv("PATH"), "HOME="+w.TempDir()), &out, &out
	must(w, cmd.Start())
	return func(texts ...string) string {
		w.Helper()
		if err := cmd.Wait(); err != nil {
			w.Fatalf("%s: %v\n%s", cmd.Path, err, &out)
		}
		for _, text := range texts {
			if !strings.Contains(out.String(), text) {
				w.Fatalf("%s did not print %q:\n%s", cmd.Path, text, &out)
			}
		}
		return out.String()
	}
}

func (w *world) program(name string, args ...string) *exec.Cmd {
	return exec.CommandContext(w.Context(), pgtest.Program(w, name), args...)
}

// awaitHeld returns the request that waits, which must be for this text.
func (w *world) awaitHeld(text string) held {
	w.Helper()
	for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		for r, err := range w.ana.List(w.Context(), client.Filter{State: approval.Pending}) {
			if must(w, err); !strings.Contains(string(r.Parameters), text) {
				w.Fatalf("%s is held, and not %s", r.Parameters, text)
			}
			return held{Request: w.request(r.ID), w: w}
		}
	}
	w.Fatalf("%s was not held", text)
	return held{}
}

var rejection = approval.Decision{Decision: approval.Reject, Reason: "Billing reads it"}

func TestATableThatLooksTemporaryIsShownToBeInUse(t *testing.T) {
	w := newClientWorld(t, `CREATE TABLE tmp_backup (id int PRIMARY KEY); INSERT INTO tmp_backup SELECT generate_series(1, 200000);
		CREATE VIEW revenue AS TABLE tmp_backup; CREATE TABLE invoices (backup int REFERENCES tmp_backup); CREATE TABLE tmp_empty (); ANALYZE`)
	psql := w.start(w.program("psql", w.url("orders"), "-c", `\dt+`, "-c", `\d+ tmp_backup`, "-c", "DROP TABLE tmp_backup CASCADE", "-c", "DROP TABLE tmp_empty"))

	inUse := w.awaitHeld("DROP TABLE tmp_backup")
	found := fmt.Sprint(inUse.Findings)
	for _, want := range []string{"public.tmp_backup is in use", "view public.revenue", "public.invoices", "200,000 rows"} {
		if !strings.Contains(found, want) {
			t.Errorf("the findings lack %q: %s", want, found)
		}
	}
	inUse.decide(rejection)
	unused := w.awaitHeld("DROP TABLE tmp_empty")
	if found := fmt.Sprint(unused.Findings); strings.Contains(found, "is in use") {
		t.Errorf("an empty table has the findings %s", found)
	}
	unused.decide(approval.Decision{Decision: approval.Approve})

	psql("invoices_backup_fkey", "NOTICE:  Fermata is holding", inUse.ID, "Billing reads it", "DROP TABLE")
	w.wantRows("revenue", 200_000)
	w.wantRows("pg_tables WHERE tablename = 'tmp_empty'", 0)
}

func TestPgDumpAsksNobodyAndDumpsTheSame(t *testing.T) {
	w := newClientWorld(t, threeRows+"CREATE SEQUENCE s; CREATE VIEW v AS TABLE t; CREATE TYPE mood AS ENUM ('calm')")
	dump := func(url string) (lines string) {
		for line := range strings.Lines(w.start(w.program("pg_dump", url))("CREATE VIEW", "COPY public.t")) {
			if !strings.Contains(line, `restrict `) { // it has a random key
				lines += line
			}
		}
		return lines
	}
	if direct, through := dump(w.db), dump(w.url("orders")); direct != through {
		t.Errorf("directly:\n%s\nthrough the door:\n%s", direct, through)
	}
}

func TestPgbenchInEachQueryMode(t *testing.T) {
	w := newClientWorld(t, "")
	w.start(w.program("pgbench", "--initialize", "--quiet", w.db))()
	for _, mode := range []string{"simple", "extended", "prepared"} {
		for target, script := range map[string]string{"orders": "select-only", "scratch": "tpcb-like"} {
			w.start(w.program("pgbench", "-n", "-M", mode, "-b", script, "-c", "2", "-t", "10", w.url(target)))("processed: 20/20")
			w.awaitSessionsClosed()
		}
	}
	w.wantRows("pgbench_history", 60)
}

func TestPsycopg(t *testing.T) {
	w := newClientWorld(t, "")
	const python = "/usr/bin/python3" // Debian's packages are for Debian's own
	if err := exec.CommandContext(t.Context(), python, "-c", "import psycopg").Run(); err != nil {
		testenv.Missing(t, "psycopg is missing: run .ci/install.d/database-clients")
	}
	prints := w.start(exec.CommandContext(t.Context(), python, "testdata/psycopg_client.py", w.url("scratch")))
	w.awaitHeld("DELETE FROM made").decide(rejection)
	prints(`[("it's",), ('copied',)]`, "Billing reads it", "(3,)")
}

func TestNodePostgres(t *testing.T) {
	w := newClientWorld(t, "")
	node := exec.CommandContext(t.Context(), "node", "testdata/node_client.cjs", w.url("scratch"))
	node.Env = []string{"NODE_PATH=" + w.modules()}
	prints := w.start(node)
	w.awaitHeld("DELETE FROM made").decide(rejection)
	prints("it's,copied", "42501", "Billing reads it", "count: '3'")
}

// This server wraps each text in a read-only transaction, which a COMMIT in the text ends.
func TestARealMCPDatabaseServer(t *testing.T) {
	w := newClientWorld(t, threeRows)
	server := exec.CommandContext(t.Context(), filepath.Join(w.modules(), ".bin/mcp-server-postgres"), w.url("orders"))
	server.Env = []string{"PATH=" + os.Getenv("PATH")}
	s, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: server, TerminateDuration: time.Millisecond}, nil)
	must(t, err)
	defer s.Close()
	query := func(text string) (*mcp.CallToolResult, error) {
		return s.CallTool(t.Context(), &mcp.CallToolParams{Name: "query", Arguments: map[string]string{"sql": text}})
	}
	result, err := query("SELECT sum(id) FROM t")
	if must(t, err); !strings.Contains(result.Content[0].(*mcp.TextContent).Text, `"6"`) {
		t.Errorf("the sum is %+v", result.Content[0])
	}
	ended := make(chan error)
	go func() {
		_, err := query("COMMIT; DROP TABLE t")
		ended <- errors.Join(err, errors.New("it ended"))
	}()
	w.awaitHeld("DROP TABLE t").decide(rejection)
	if err := <-ended; !strings.Contains(err.Error(), "Billing reads it") {
		t.Errorf("the model is told %q", err)
	}
	w.wantRows("t", 3)
}
