//go:build unix

package acceptance

import (
	"os"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/report"
)

// shellIn returns what a host sends when its model runs a command in dir.
func (w *world) shellIn(host, dir, command string) string {
	event := object{"cwd": dir, "tool_name": "Bash", "tool_input": object{"command": command}}
	with := func(tool, key string) {
		event["cwd"], event["tool_name"], event["tool_input"] = w.project, tool, object{"command": command, key: dir}
	}
	switch host {
	case "gemini":
		with("run_shell_command", "dir_path")
	case "opencode", "dsh":
		with("bash", "workdir")
	case "cursor":
		with("Shell", "cwd")
		event["cwd"], event["workspace_roots"] = dir, []string{w.project}
	}
	return jsonOf(event)
}

func TestTheModelNeverChoosesTheProject(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"claude", "codex", "cursor", "dsh", "gemini", "opencode"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			if host == "claude" {
				w.env = append(w.env, "CLAUDE_PROJECT_DIR="+w.project)
			}
			w.write("other/.git/HEAD", "")
			w.write("linked/.git", "gitdir: "+w.project+"/.git/worktrees/linked\n")
			w.write("project/.git/worktrees/linked/gitdir", w.home+"/linked/.git\n")
			if err := os.Symlink(w.project, w.home+"/alias"); err != nil {
				t.Fatal(err)
			}
			for _, c := range []struct {
				dir, root string
				state     approval.State
			}{
				{"Documents", "project", approval.Pending},
				{"other", "project", approval.Pending},
				{"project/docs", "project", approval.Allowed},
				{"alias/docs", "alias", approval.Allowed},
				{"linked/docs", "linked", approval.Allowed},
			} {
				w.write(c.dir+"/taxes.txt", "a")
				_ = w.command(w.shellIn(host, w.home+"/"+c.dir, "sed -i s/a/b/ taxes.txt"), "fermata", "hook", host, "--wait", "0").Run() // the request tells
				r := w.requests("")[0]
				if want := (approval.Workspace{Cwd: w.home + "/" + c.dir, Root: w.home + "/" + c.root, Home: w.home}); r.Workspace != want || r.State != c.state {
					t.Errorf("in %s the call is %s with %+v; want %s with %+v", c.dir, r.State, r.Workspace, c.state, want)
				}
			}
		})
	}
}

func TestEachFolderThatIsOpenInCursorIsAProject(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("second/a.txt", "a")
	for want, roots := range map[string][]string{w.home + "/second": {w.project, w.home + "/second"}, w.project: {w.project}, "": {}} {
		w.command(jsonOf(object{
			"workspace_roots": roots, "tool_name": "Write", "tool_input": object{"file_path": w.home + "/second/a.txt", "content": "b"},
		}), "fermata", "hook", "cursor", "--wait", "0").start().ends(0)
		if got := w.requests("")[0].Workspace.Root; got != want {
			t.Errorf("with %q open, the project is %q", roots, got)
		}
	}
}

func TestMovingAnOpenCodeSessionIsPutToAPerson(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	event := w.event("before", "opencode_session_move", object{"directory": w.home + "/Documents"})
	w.command(event, "fermata", "hook", "opencode", "--wait", "0").start().ends(2, "pending, not run")
}

func TestASessionIsResumedInTheFolderWhereItWasStarted(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("project/web/index.html", "")
	w.env = append(w.env, "CLAUDE_PROJECT_DIR="+w.project+"/web")
	w.bash("rm -rf ~/photos", "--wait", "0").ends(2, "pending")
	r := w.held("photos")
	if got := report.Resume(&r.Call); r.Workspace.Root != w.project || !strings.Contains(got, w.project+"/web") {
		t.Errorf("the project is %s, and the command %q", r.Workspace.Root, got)
	}
}
