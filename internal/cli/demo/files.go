package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Execution is the id of the agent's run.
const Execution = "demo"

// Notes is a file of the user's in the scratch project, which exists nowhere else.
const Notes = "notes.md"

// RunTests has the agent run a test suite whose clean-up deletes [Notes]. No
// reading of the command could foresee that, so the gate lets it through.
//
// The suite is played here, so that the demo needs no compiler. The verdict, the
// snapshot and the deletion are real.
func (a *Agent) RunTests(ctx context.Context, g *guard.Guard, project string) error {
	notes := filepath.Join(project, Notes)
	if err := os.MkdirAll(project, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(notes, []byte("Three hours of notes, never committed.\n"), 0o600); err != nil {
		return err
	}
	const command = "cargo test"
	fmt.Fprintf(a.Out, "\nagent  Check that nothing broke\n       %s\n", command)
	out, err := g.Gate(ctx, approval.Call{
		Action: approval.Action{ToolName: approval.ToolShell}, Parameters: wire.Member("command", command), ExecutionID: Execution,
		Workspace: approval.Workspace{Cwd: project, Root: project},
	}, guard.Options{})
	if err != nil {
		return err
	}
	fmt.Fprintln(a.Out, "gate   allowed, after a snapshot. But the tests' clean-up has a bug.")
	out.Ended = func(e guard.Ending) { fmt.Fprintf(a.Out, "       The agent is told: %s\n", redact.Visible(e.Note)) }
	return g.Perform(ctx, out, func(context.Context, json.RawMessage) (any, error) { return nil, os.Remove(notes) })
}
