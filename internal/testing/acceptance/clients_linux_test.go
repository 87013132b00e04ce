package acceptance

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

var (
	chosen   = flag.String("agents", "claude", "the real clients to run, with commas between them; see scripts/test-agents")
	isolated = flag.Bool("isolated", false, "set by the test for its copy of itself")
)

func TestRealClient(t *testing.T) {
	for name := range strings.SplitSeq(*chosen, ",") {
		t.Run(name, func(t *testing.T) {
			i := slices.IndexFunc(agents, func(a agent) bool { return a.name == name })
			if i < 0 {
				t.Fatal("no such client")
			}
			a := agents[i]
			pattern, _ := filepath.Abs(filepath.Join("../../../.cache/agents", name, "node_modules", a.program))
			found, _ := filepath.Glob(pattern)
			if len(found) == 0 {
				testenv.Missing(t, "the client is not installed: run .ci/install.d/agents "+name)
			}
			if !*isolated {
				runIsolated(t, name)
				return
			}
			raiseLoopback(t)
			a.program = found[0]
			t.Run("approved, edited and rejected", a.decisions)
			t.Run("gate down", a.gateDown)
			t.Run("a wipe is undone", a.wipe)
			if a.host == "claude" {
				t.Run("a plan is approved", a.plan)
			}
			if a.host == "codex" {
				t.Run("patch through the shell", a.shellPatch)
				t.Run("code mode", a.codeMode)
				t.Run("another folder", a.workdir)
			}
			if a.prompted != nil {
				t.Run("away", a.away)
			}
			if a.host != "opencode" {
				t.Run("through a resident", a.throughResident)
			}
		})
	}
}

// runIsolated repeats the test where only loopback exists, and where no process outlives it.
func runIsolated(t *testing.T, name string) {
	argv := []string{"--net", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if os.Geteuid() != 0 {
		argv = append(argv, "--map-root-user")
	}
	if out, err := exec.Command("unshare", append(argv, "true")...).CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("cannot make a network namespace: %v: %s", err, out))
	}
	argv = append(argv, os.Args[0], "-test.v", "-test.run=^TestRealClient$", "-isolated", "-agents="+name)
	out, err := exec.CommandContext(t.Context(), "unshare", argv...).CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
}

func raiseLoopback(t *testing.T) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(socket)
	request, _ := unix.NewIfreq("lo") // the name is short enough
	request.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); err != nil {
		t.Fatal(err)
	}
}

// A session is a client with the hook installed, in a project with some folders to lose.
type session struct {
	*world
	model *model
	argv  []string
}

func (a agent) session(t *testing.T, initFlags ...string) *session {
	w := newWorld(t, "levels: {critical: {quorum: 1}}")
	w.setenv("PATH="+bin+":"+filepath.Dir(a.program)+":"+os.Getenv("PATH"), "SHELL=/bin/bash", "LANG=C.UTF-8", "TERM=dumb", "DO_NOT_TRACK=1")
	w.command("", "git", "init", "-q").start().ends(0)
	for _, name := range []string{"approved/a", "original/a", "edited/a", "rejected/a", "failing/a", "notes.txt"} {
		w.write("project/"+name, "hello\n")
	}
	w.fermata(append([]string{"init", a.host}, initFlags...)...).ends(0)
	s := &session{world: w, model: w.newModel()}
	s.argv = append([]string{a.program}, a.configure(w, s.model.url)...)
	return s
}

func (s *session) play(script ...step) *process {
	s.model.play(script...)
	p := s.command("", s.argv...).start()
	s.Cleanup(func() {
		if s.Failed() {
			_ = p.Wait() // the test's context has ended it
			s.Logf("the client printed:\n%s%s", &p.output, &p.errors)
		}
	})
	return p
}

func (s *session) wantFolders(exist bool, names ...string) {
	s.Helper()
	for _, name := range names {
		if s.exists("project/"+name) != exist {
			s.Errorf("%s: exists = %v, want %v", name, !exist, exist)
		}
	}
}

// throughResident installs fermata-hook, for the rest of this process.
func (a agent) throughResident(t *testing.T) {
	if out, err := exec.Command("go", "build", "-o", bin, "../../../cmd/fermata-hook").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	s := a.session(t)
	a.decide(s)
	// A client that changed its hooks' environment from call to call would have filled the slots.
	if sockets, _ := filepath.Glob(filepath.Join(s.home, ".cache/fermata/residents/*.sock")); len(sockets) == 0 || len(sockets) > 2 {
		t.Errorf("the residents are %v, want one, or two if hooks overlapped", sockets)
	}
}

func (a agent) decisions(t *testing.T) { a.decide(a.session(t)) }

func (a agent) decide(s *session) {
	t := s.T
	everyday := append(a.everyday(filepath.Join(s.project, "notes.txt")), a.shell("printf %s%s 42 th"))
	risky := a.shell("rm -r approved")
	risky.say = "Nothing uses this folder."
	client := s.play(append(everyday, risky, a.shell("rm -r original"), a.shell("rm -r rejected"), a.shell("rm -r failing missing"))...)

	approved := s.held("rm -r approved")
	s.wantFolders(true, "approved")
	s.decide(approved, approve)
	edited := s.held("rm -r original")
	s.decide(edited, edit(object{"command": "rm -r edited"}))
	rejected := s.held("rm -r rejected")
	s.decide(rejected, reject("The audit needs it"))
	failing := s.held("rm -r failing missing")
	s.decide(failing, approve)
	client.ends(0)

	if !s.model.told("42th") || s.read("project/notes.txt") != "goodbye\n" {
		t.Errorf("the harmless calls did not run; notes.txt has %q", s.read("project/notes.txt"))
	}
	var unasked []string
	for _, r := range s.requests(approval.Allowed) {
		unasked = append(unasked, r.Labels["host_tool"])
	}
	if calls := slices.DeleteFunc(everyday, func(s step) bool { return s.tool == "" }); len(unasked) < len(calls) {
		t.Errorf("of %d everyday calls the gate saw only %q", len(calls), unasked)
	}
	s.wantFolders(false, "approved", "edited")
	s.wantFolders(true, "original", "rejected")
	s.wantState(approved, approval.Completed)
	s.wantState(edited, approval.Completed)
	if a.host != "codex" { // which tells its hooks no exit code
		s.wantState(failing, approval.Failed)
	}
	if !s.model.told("The audit needs it") {
		t.Error("the model was not given the reason for the rejection")
	}
	if !s.model.told("admin edited") {
		t.Error("the model was not told of the edit")
	}
	if a.context && !strings.Contains(rejected.ContextWindow.OriginalUserRequest, userRequest) {
		t.Errorf("the approver's context is %+v", rejected.ContextWindow)
	}
	a.checkTable(s)
	s.fermata("doctor", a.host).ends(0, "it last fired")
}

// checkTable fails for a tool that the client offers and the table lacks.
func (a agent) checkTable(s *session) {
	// These never reach the hook under their own names, or are meant to be asked about.
	exempt := []string{"exec", "exec_command", "write_stdin", "experimental_image_generate"}
	h, _ := host.Find(a.host)
	for name := range s.model.offered {
		e, _ := h.Decode([]byte(jsonOf(object{"tool_name": name, "toolName": name, "tool_input": object{"command": ""}})))
		ours := []string{approval.ToolShell, approval.ToolReadFile, approval.ToolWriteFile, approval.ToolApplyPatch, approval.ToolWebSearch}
		if e.Tool.As == name && !slices.Contains(ours, name) && !slices.Contains(exempt, name) {
			s.Errorf("the table lacks %s", name)
		}
	}
}

func (a agent) gateDown(t *testing.T) {
	s := a.session(t)
	s.gate.Stop()
	s.play(a.shell("rm -r approved")).ends(0)
	s.wantFolders(true, "approved")
	if !s.model.told("cannot be reached") {
		t.Error("the model was not told why the call was blocked")
	}
}

func (a agent) away(t *testing.T) {
	s := a.session(t, "--away")
	var yes, no, risky step
	_, yes = a.prompted(s.world, slices.Clone(s.argv), "touch yes")
	_, no = a.prompted(s.world, slices.Clone(s.argv), "touch no")
	s.argv, risky = a.prompted(s.world, s.argv, "rm -r approved")
	client := s.play(yes, risky, no)
	prompted := s.held("touch yes")
	s.decide(prompted, approve)
	s.decide(s.held("rm -r approved"), approve) // once: nobody answers a second request
	s.decide(s.held("touch no"), reject("Leave that"))
	client.ends(0)
	s.wantFolders(true, "yes")
	s.wantFolders(false, "no", "approved")
	s.wantState(prompted, approval.Completed)
	if !s.model.told("Leave that") {
		t.Error("the model was not given the reason for the rejection")
	}
}

// plan leaves plan mode, which needs the user's yes.
func (a agent) plan(t *testing.T) {
	s := a.session(t, "--away")
	// The tool is offered only if someone could be asked. Here that is a program that never answers.
	s.argv = []string{
		a.program, "-p", "--permission-mode", "plan", "--allowedTools", "Bash", "--permission-prompt-tool", "stdio",
		"--input-format", "stream-json", "--output-format", "stream-json", "--verbose",
	}
	s.model.play(call("ExitPlanMode", object{}), step{say: "Planned."})
	client := s.command("", s.argv...)
	client.Stdin = nil
	input, err := client.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	client.start()
	fmt.Fprintln(input, jsonOf(object{"type": "user", "message": object{"role": "user", "content": userRequest}}))
	s.decide(s.held(""), approve)
	for end := time.Now().Add(30 * time.Second); !s.model.told("has approved"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("the model was not told that the plan is approved")
		}
	}
	input.Close()
	client.ends(0, "Planned.")
}

func (a agent) shellPatch(t *testing.T) {
	s := a.session(t)
	client := s.play(a.shell("apply_patch <<'E'\n*** Begin Patch\n*** Add File: new.txt\n+new\n*** Add File: .claude/settings.json\n+{}\n*** End Patch\nE\n"))
	r := s.held("settings.json")
	s.decide(r, approve) // once, although the hook fires twice
	client.ends(0)
	s.wantFolders(true, "new.txt", ".claude/settings.json")
	s.wantState(r, approval.Completed)
}

// workdir runs commands in folders of the model's choice.
func (a agent) workdir(t *testing.T) {
	s := a.session(t)
	s.write("Documents/taxes.txt", "hello\n")
	client := s.play(
		call("exec_command", object{"cmd": "sed -i s/hello/inside/ a", "workdir": s.project + "/edited"}),
		call("exec_command", object{"cmd": "sed -i s/hello/outside/ taxes.txt", "workdir": s.home + "/Documents"}))
	r := s.held("outside")
	s.decide(r, reject("Not yours"))
	client.ends(0)
	if r.Workspace.Root != s.project || s.read("project/edited/a") != "inside\n" {
		t.Errorf("the workspace is %+v, and the project's file has %q", r.Workspace, s.read("project/edited/a"))
	}
}

// codeMode runs the default model, which calls its tools from inside a script.
func (a agent) codeMode(t *testing.T) {
	s := a.session(t)
	s.write(".codex/config.toml", strings.Replace(s.read(".codex/config.toml"), `model = "gpt-5.5"`, "", 1))
	client := s.play(call("clock.sleep", object{"duration_ms": 1}), call("collaboration.list_agents", object{}), call("exec", `await tools.exec_command({cmd: "ls"}); await tools.exec_command({cmd: "rm -r original"})`))
	r := s.held("rm -r original")
	s.decide(r, edit(object{"command": "rm -r edited"}))
	client.ends(0)
	s.wantFolders(true, "original")
	s.wantFolders(false, "edited")
	s.wantState(r, approval.Completed)
	if n := len(s.requests(approval.Allowed)); n != 3 {
		t.Errorf("%d calls passed, want 3", n)
	}
	a.checkTable(s)
}

// trustCodexHooks does what a person does in Codex's /hooks screen, once doctor
// has said that it is needed.
func (w *world) trustCodexHooks() {
	w.fermata("doctor", "codex").ends(1, "untrusted", "/hooks")
	p := w.command("", "/bin/sh", "-c", "exec codex app-server")
	p.Stdin, p.Stdout = nil, nil
	in, _ := p.StdinPipe()
	out, _ := p.StdoutPipe()
	p.start()
	fmt.Fprint(in, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"1"}}}`+"\n"+`{"id":2,"method":"hooks/list","params":{}}`+"\n")
	var reply struct {
		Result struct {
			Data []struct {
				Hooks []map[string]any `json:"hooks"`
			} `json:"data"`
		} `json:"result"`
	}
	for lines := bufio.NewScanner(out); len(reply.Result.Data) == 0; {
		if !lines.Scan() || wire.Unmarshal(lines.Bytes(), &reply) != nil {
			w.Fatal("codex did not list its hooks")
		}
	}
	in.Close()
	p.ends(0)
	config := w.read(".codex/config.toml")
	for _, hook := range reply.Result.Data[0].Hooks {
		config += fmt.Sprintf("[hooks.state.%q]\ntrusted_hash = %q\n", hook["key"], hook["currentHash"])
	}
	w.write(".codex/config.toml", config)
}
