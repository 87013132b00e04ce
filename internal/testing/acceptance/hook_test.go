//go:build unix

package acceptance

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host"
)

const (
	allowed = `"permissionDecision":"allow"`
	denied  = `"permissionDecision":"deny"`
)

func (w *world) event(name, tool string, input object) string {
	return jsonOf(object{
		"hook_event_name": name, "session_id": "s", "cwd": w.project, "tool_use_id": "same",
		"tool_name": tool, "tool_input": input, "tool_response": "done",
	})
}

// claude starts the hook as Claude Code would.
func (w *world) claude(event, tool string, input object, flags ...string) *process {
	w.Helper()
	return w.command(w.event(event, tool, input), append([]string{"fermata", "hook", "claude"}, flags...)...).start()
}

func (w *world) bash(command string, flags ...string) *process {
	w.Helper()
	return w.claude("PreToolUse", "Bash", object{"command": command}, flags...)
}

// onlyCopies makes folders in the project that it takes a person to delete.
func (w *world) onlyCopies(folders ...string) {
	w.Helper()
	for _, folder := range folders {
		w.write("project/"+folder+"/notes.txt", "my work")
	}
}

func (w *world) ran(command string) {
	w.Helper()
	w.claude("PostToolUse", "Bash", object{"command": command}, "--after").silent()
}

func (p *process) silent() {
	p.w.Helper()
	if out := p.ends(0); out != "" || p.errors.Len() > 0 {
		p.w.Fatalf("want no opinion, got %s%s", out, &p.errors)
	}
}

func TestParallelCallsWithOneCallIDEachGetTheirOwnAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.onlyCopies("data-a", "data-b", "data-c")
	a, b, c := w.bash("rm -r data-a"), w.bash("rm -r data-b"), w.bash("rm -r data-c")
	ra, rb, rc := w.held("data-a"), w.held("data-b"), w.held("data-c")
	w.decide(rb, reject("b is in use"))
	w.decide(rc, approve)
	w.decide(ra, approve)
	a.ends(0, allowed)
	b.ends(2, denied, "b is in use")
	c.ends(0, allowed)

	w.bash("ls").silent()
	w.ran("ls")
	w.claude("PostToolUseFailure", "Bash", object{"command": "rm -r data-a"}, "--after").silent()
	w.wantState(ra, approval.Failed)
	w.wantState(rc, approval.Executing)
	w.ran("rm -r data-c")
	w.wantState(rc, approval.Completed)
}

func TestTheModelIsToldOfAnEditAndTheOriginalIsAskedAboutAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	send := func() *process {
		return w.claude("PreToolUse", "mcp__mail__send_email", object{"to": "all", "body": "Hi"})
	}
	first := send()
	w.decide(w.held("all"), edit(object{"to": "team", "body": "Hi"}))
	first.ends(0, allowed, `"updatedInput":{"body":"Hi","to":"team"}`, `"additionalContext"`, "admin")

	second := send()
	again := w.held("all")
	if notes := jsonOf(again.Notes); !strings.Contains(notes, "admin") {
		t.Errorf("the new card does not say who overrode this call: %s", notes)
	}
	w.decide(again, reject("I changed it for a reason"))
	second.ends(2, denied)
}

func TestAnEditThatTheHostCannotRunIsBlockedAndRecorded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	p := w.claude("PreToolUse", "Read", object{"file_path": w.project + "/.env"})
	r := w.held(".env")
	w.decide(r, edit(object{"path": w.project + "/.env", "file_path": "/etc/hosts"}))
	p.ends(2, denied, "cannot be given the edited parameters")
	w.wantState(r, approval.Failed)
}

func TestAnUnansweredCallIsBlockedAndItsRetryJoins(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.onlyCopies("data")
	w.claude("PreToolUse", "Bash", object{"command": "rm -r data", "description": "Tidy"}, "--wait", "50ms").ends(2, denied, "pending, not run")
	r := w.held("data")
	w.decide(r, approve)
	w.claude("PreToolUse", "Bash", object{"command": "rm -r data", "description": "Try again", "timeout": 3_600_000}).ends(0, allowed)
	if n := len(w.requests("")); n != 1 {
		t.Errorf("there are %d requests, want 1", n)
	}

	// The host now crashes. The lease outlasts the tool's hour, but not by much.
	w.gate.Advance(time.Hour)
	w.wantState(r, approval.Executing)
	w.gate.Advance(10 * time.Minute)
	w.wantState(r, approval.Unknown)
}

func TestWithTheGateDownOnlyHarmlessCallsPass(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.onlyCopies("data")
	w.gate.Stop()
	risky := w.bash("rm -r data")
	w.bash("ls").silent()
	risky.ends(2, denied, "cannot be reached")

	w.env = append(w.env, "HOME="+t.TempDir())
	w.bash("ls").silent()
	w.bash("rm -r data").ends(2, denied, "no gate is set up")
}

func TestEveryHostBlocksOnJunk(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	for _, name := range host.Names() {
		for _, junk := range []string{"", "rm -rf /", `{"tool_name":"Read","tool_name":"Bash"}`} {
			code := 2
			if name == "cursor" {
				code = 0 // it reads the answer only then
			}
			p := w.command(junk, "fermata", "hook", name).start()
			out := p.ends(code, "Not run")
			if !strings.Contains(out, `"deny"`) && !strings.Contains(out, `"block"`) || strings.Count(out, "\n") != 1 || p.errors.Len() == 0 {
				t.Errorf("%s answers %q with %q and %q", name, junk, out, &p.errors)
			}
		}
	}
	w.command(strings.Repeat(" ", 33<<20), "fermata", "hook", "claude").start().ends(2, denied, "larger than")
	w.bash("ls", "--no-such-flag").ends(2)
	w.fermata("hook", "clod").ends(2)
	w.command("junk", "fermata", "hook", "claude", "--after").start().silent()
}

func TestAnAgentCannotTurnTheGateOnItself(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.bash("fermata approve 0123abcd").ends(2, denied)
	w.claude("PreToolUse", "Read", object{"file_path": w.home + "/.config/fermata/credentials.json"}).ends(2, denied)
	if n := len(w.requests(approval.Denied)); n != 2 {
		t.Errorf("%d calls were denied, want 2", n)
	}
	w.claude("PreToolUse", "Edit", object{"file_path": w.home + "/.claude/settings.json"}, "--wait", "0").ends(2, "pending, not run")
	w.bash("fermata init claude --uninstall", "--wait", "0").ends(2, denied)
}

func TestASignalBlocksTheCallAndLeavesItsRequestOpen(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.onlyCopies("data")
	p := w.bash("rm -r data")
	r := w.held("data")
	if err := p.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.ends(2, denied)
	w.wantState(r, approval.Pending)
}

func TestAHookWhoseHostHasGoneDoesNotUseUpTheApproval(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.onlyCopies("data")
	hostsEnd, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	// The shell in between lives on, so the hook's parent never changes.
	p := w.command(w.event("PreToolUse", "Bash", object{"command": "rm -r data"}), "/bin/sh", "-c", "fermata hook claude || exit 2")
	p.Stdout = stdout
	p.start()
	r := w.held("data")
	for _, f := range []io.Closer{stdout, hostsEnd} {
		f.Close()
	}
	w.decide(r, approve)
	p.ends(2)
	w.wantState(r, approval.Approved)
	w.bash("rm -r data").ends(0, allowed)
}

func TestTheHostsOwnPromptIsAnsweredOnceForAnApprovedCall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.onlyCopies("data")
	prompt := func(command string, flags ...string) *process {
		return w.claude("PermissionRequest", "Bash", object{"command": command}, flags...)
	}
	p := w.bash("rm -r data")
	w.decide(w.held("data"), approve)
	p.ends(0, allowed)
	prompt("rm -r other").silent()
	prompt("rm -r data").ends(0, `"behavior":"allow"`)
	prompt("rm -r data").silent()

	p = prompt("touch a", "--away")
	w.decide(w.held("touch a"), reject("not now"))
	p.ends(0, `"behavior":"deny"`, "not now")
	w.claude("PermissionRequest", "AskUserQuestion", object{}, "--away").silent()
}

func TestACallThatOnlyAPauseHeldGetsNoOpinion(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.fermata("pause", "--all").ends(0)
	p := w.bash("touch a")
	w.held("touch a")
	w.fermata("resume", "--all").ends(0)
	p.silent()
	w.claude("PermissionRequest", "Bash", object{"command": "touch a"}).silent()
}

func TestExecDoesNotAskAgainAboutWhatTheHookHadApproved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.onlyCopies("records", "old data")
	w.env = append(w.env, "PATH="+bin+":/usr/bin:/bin")
	const command = `rm -r records; fermata exec --no-wait -- rm -r "old data"`
	p := w.bash(command)
	r := w.held("old data")
	w.decide(r, approve)
	p.ends(0, allowed)

	w.fermata("exec", "--no-wait", "--", "rm", "-r", "records").ends(75)
	w.fermata("exec", "--no-wait", "--env", "prod", "--", "rm", "-r", "old data").ends(75)
	w.fermata("exec", "--no-wait", "--", "rm", "-r", "old data").ends(0)
	if w.exists("project/old data") {
		t.Error("the command did not run")
	}
	w.onlyCopies("old data")
	w.fermata("exec", "--no-wait", "--", "rm", "-r", "old data").ends(75)
	w.ran(command)
	w.wantState(r, approval.Completed)
}

func TestAPatchSentThroughCodexsShellMakesOneRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	const patch = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** Delete File: /etc/motd\n*** End Patch"
	outer := w.command(w.event("PreToolUse", "Bash", object{"command": "apply_patch <<'E'\n" + patch + "\nE\n"}), "fermata", "hook", "codex").start()
	r := w.held("motd")
	w.decide(r, approve)
	outer.silent()
	for _, event := range []string{"PreToolUse", "PostToolUse"} {
		inner := strings.Replace(w.event(event, "apply_patch", object{"command": patch}), `"tool_use_id"`, `"tool_use_id":"inner","parent_tool_use_id"`, 1)
		w.command(inner, "fermata", "hook", "codex", "--wait", "0").start().silent()
	}
	if r = w.wantState(r, approval.Completed); len(r.Effects) != 2 || len(w.requests("")) != 1 {
		t.Errorf("there are %d requests; the first has effects %v", len(w.requests("")), r.Effects)
	}
}

func TestCursorRunningClaudesHookIsJudgedOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.onlyCopies("data")
	event := jsonOf(object{
		"cursor_version": "3", "hook_event_name": "preToolUse", "conversation_id": "c", "workspace_roots": []string{w.project},
		"tool_name": "Shell", "tool_input": object{"command": "rm -r data"},
	})
	fire := func(name string) *process { return w.command(event, "fermata", "hook", name, "--wait", "0").start() }
	fire("claude").ends(0, `"permission":"deny"`, "pending")
	w.fermata("init", "cursor").ends(0)
	fire("claude").ends(0, `"permission":"allow"`)
	fire("cursor").ends(0, `"permission":"deny"`, "pending")
}
