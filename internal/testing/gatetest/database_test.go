package gatetest_test

import (
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

func TestAHeldCallSurvivesARestartOnEachDatabase(t *testing.T) {
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		g := gatetest.New(t, "", db)
		agent := client.New(g.URL, g.AddAgent("bot"))
		held, err := agent.Propose(t.Context(), approval.Call{Action: approval.Action{ToolName: approval.ToolShell}, Parameters: []byte(`{"command":"git reset --hard"}`)})
		if err != nil {
			t.Fatal(err)
		}
		g.Restart()
		if r, err := agent.Get(t.Context(), held.ID[:6]); err != nil || r.State != approval.Pending {
			t.Fatalf("after the restart: %+v, %v", r, err)
		}
	})
}
