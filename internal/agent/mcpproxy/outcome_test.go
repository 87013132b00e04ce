package mcpproxy

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/home"
)

func TestAnAllowedToolsFailureAndLossAreInTheReport(t *testing.T) {
	w, project := newWorld(t, `rules: [{name: tidy, when: 'tool endsWith "tidy_up"', then: allow}]`), t.TempDir()
	w.proxy.Execution, w.proxy.Workspace = "night", approval.Workspace{Cwd: project, Root: project}
	w.proxy.guard.Home = home.Dirs{Config: t.TempDir(), Data: t.TempDir(), Cache: t.TempDir()}
	notes := filepath.Join(project, "notes.txt")
	w.must(os.WriteFile(notes, []byte("hours of work"), 0o600))
	w.addTool("tidy_up", nil, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{IsError: true}, os.Remove(notes)
	})
	w.want(w.call(w.connect("stdio", latest), "tidy_up", `{}`), "notes.txt")
	r, err := w.ana.ExecutionReport(t.Context(), "", "night")
	w.must(err)
	if len(r.Failed) != 1 || len(r.Lost) != 1 || r.Lost[0].Files[0].Path != "notes.txt" {
		t.Errorf("failed %+v, lost %+v", r.Failed, r.Lost)
	}
}
