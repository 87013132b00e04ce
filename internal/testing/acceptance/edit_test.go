//go:build unix

package acceptance

import (
	"testing"

	"github.com/fermata-gate/fermata/approval"
)

func TestCursorIsNotLeftToWriteTheContentsThatAPersonReplaced(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	path := w.project + "/.claude/settings.json"
	p := w.command(jsonOf(object{
		"workspace_roots": []string{w.project}, "tool_name": "Write", "tool_input": object{"file_path": path, "content": "theirs"},
	}), "fermata", "hook", "cursor").start()
	r := w.held("theirs")
	w.decide(r, edit(object{"path": path, "content": "mine"}))
	p.ends(0, `"permission":"deny"`, "cannot be given the edited parameters", "admin edited")
	w.wantState(r, approval.Failed)
}

func TestExecRunsNoEditThatItWouldApplyOnlyInPart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	p := w.fermata("exec", "--risk", "high", "--", "/bin/sh", "-c", ": >made")
	r := w.held("made")
	w.decide(r, edit(object{"command": "/bin/sh -c ': >made'", "cwd": "sub"}))
	if p.ends(126); w.exists("project/made") {
		t.Error("the command ran, and not in the folder that was approved")
	}
}
