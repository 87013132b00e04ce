//go:build unix

package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

func TestAHookedStatementShowsWhatTheGateLookedUp(t *testing.T) {
	t.Parallel()
	db := pgtest.URL(t)
	pgtest.Exec(t, db, "CREATE TABLE tmp_backup (id int); CREATE VIEW revenue AS TABLE tmp_backup")
	w := newWorld(t, fmt.Sprintf("targets: {orders: {postgres: %q, agents: [coder]}}", db))
	w.claude("PreToolUse", "mcp__orders__query", object{"sql": "DROP TABLE tmp_backup"}, "--wait", "1ms").ends(2, "pending")
	out := w.fermata("show", w.held("DROP TABLE").ID).ends(0, "critical risk in prod", "What the gate looked up", "What the agent says")
	if before, _, _ := strings.Cut(out, "What the gate found"); !strings.Contains(before, "public.tmp_backup is in use: it is needed by view public.revenue") {
		t.Errorf("the warning does not come first:\n%s", out)
	}
}

func TestDoctorChecksEachTarget(t *testing.T) {
	t.Parallel()
	db := pgtest.URL(t)
	w := newWorld(t, fmt.Sprintf("targets:\n  orders: {postgres: %q, agents: [coder, codr]}\n  stale: {postgres: %q}", db, strings.Replace(db, "/test_", "/gone_", 1)))
	out := w.fermata("doctor").ends(1, "the gate reaches it (postgres, prod)", "superuser", "codr, under `agents`", "it refuses the gate", "check targets.stale", "no agent may use it")
	if strings.Contains(out, "coder, under") {
		t.Errorf("doctor doubts an agent that exists:\n%s", out)
	}
}
