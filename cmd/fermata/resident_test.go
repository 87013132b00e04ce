//go:build unix

package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// A coder is a user whose coding agent calls fermata-hook, with a gate of their own.
type coder struct {
	*user
	server  *process
	address string
	bin     string // holds the two programs
	slots   string
	line    string // for sh, where $0 is fermata-hook
}

const (
	readCommand   = "ls"
	deniedCommand = "fermata approve 1"
	heldCommand   = "git push --force origin main"
	unserved      = "cannot start"
)

var requestID = regexp.MustCompile(`(?i)request \w+`)

func newCoder(t *testing.T, relay string) *coder {
	// The host leaves a further copy of its pipe open. If a resident kept it, no hook would seem to end.
	c := &coder{user: newUser(t), bin: t.TempDir(), line: `exec "$0" "$@" 7>&1`}
	var err error
	c.home, err = os.MkdirTemp("/tmp", "") // short enough for a socket's path
	c.must(err)
	t.Cleanup(func() { c.must(os.RemoveAll(c.home)) })
	c.user = c.with("HOME=" + c.home)
	c.write("project/README", "")
	program, err := exec.LookPath("fermata")
	c.must(err)
	c.must(exec.Command("cp", program, relay, c.bin).Run())
	c.slots = filepath.Join(c.home, systemFolder(".cache", "Library/Caches"), "fermata", "residents")
	t.Cleanup(func() {
		for _, pid := range c.residents() {
			c.must(syscall.Kill(pid, syscall.SIGKILL))
		}
	})
	c.server, c.address = c.serve("127.0.0.1:0")
	return c
}

func (c *coder) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// residents returns the ids of those that are running, once each is ready for a call or has left.
func (c *coder) residents() (pids []int) {
	sockets, _ := filepath.Glob(filepath.Join(c.slots, "*.sock"))
	for _, path := range sockets {
		hangsUp := func() bool {
			conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
			if err != nil {
				return false
			}
			defer conn.Close()
			_ = conn.CloseWrite()
			_, err = io.ReadAll(conn)
			return err == nil
		}
		if first := hangsUp(); first && hangsUp() { // one that is leaving hangs up too, but only once
			text, _ := os.ReadFile(strings.TrimSuffix(path, ".sock"))
			pid, err := strconv.Atoi(string(text))
			c.must(err)
			pids = append(pids, pid)
		}
	}
	return pids
}

// warm makes a first call, and returns the resident that it starts. It then takes away the
// right to run fermata, so that only that resident can answer.
func (c *coder) warm() int {
	c.t.Helper()
	c.allowNewProcesses(true)
	c.before(readCommand).exits(0)
	pids := c.residents()
	if len(pids) != 1 {
		c.t.Fatalf("the residents are %v", pids)
	}
	c.allowNewProcesses(false)
	return pids[0]
}

func (c *coder) allowNewProcesses(allow bool) {
	c.must(os.Chmod(filepath.Join(c.bin, "fermata"), map[bool]os.FileMode{true: 0o700, false: 0o600}[allow]))
}

func (c *coder) before(command string, args ...string) *process {
	return c.hook(c.event("PreToolUse", command), args...)
}

func (c *coder) event(name, command string) string {
	return fmt.Sprintf(`{"session_id":"s","tool_use_id":"t","hook_event_name":%q,"cwd":%q,"tool_name":"Bash","tool_input":{"command":%q}}`,
		name, filepath.Join(c.home, "project"), command)
}

func (c *coder) hook(event string, args ...string) *process {
	in, err := os.CreateTemp(c.home, "event")
	c.must(err)
	defer in.Close()
	_, err = in.WriteAt([]byte(event), 0)
	c.must(err)
	return c.hookReading(in, args...)
}

func (c *coder) hookReading(in *os.File, args ...string) *process {
	shell := *c.user
	shell.program = "/bin/sh"
	return shell.startWith(in, append([]string{"-c", c.line, filepath.Join(c.bin, "fermata-hook"), "hook", "claude"}, args...)...)
}

func (c *coder) hold() (hook *process, id string) {
	return c.before(heldCommand), c.server.says(`fermata approve (\w+)`)
}

// wantApprovalLeft checks that the resident has left, and that the agent's next try gets the approval.
func (c *coder) wantApprovalLeft() {
	c.t.Helper()
	if pids := c.residents(); len(pids) > 0 {
		c.t.Errorf("the resident has stayed: %v", pids)
	}
	c.allowNewProcesses(true)
	c.before(heldCommand, "--wait", "0").exits(0).says(`"allow"`)
}

func TestResidents(t *testing.T) {
	t.Parallel()
	relay := filepath.Join(t.TempDir(), "fermata-hook")
	if out, err := exec.Command("go", "build", "-o", relay, "../fermata-hook").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for name, story := range map[string]func(*coder){
		"answers as a new process does":       answersAsANewProcessDoes,
		"serves only its like":                servesOnlyItsLike,
		"holds up no other call":              holdsUpNoOtherCall,
		"is replaced when dead or frozen":     isReplacedWhenDeadOrFrozen,
		"needs a private folder":              needsAPrivateFolder,
		"outlives its connection to the gate": outlivesItsConnection,
		"leaves if it cannot reach the gate": func(c *coder) {
			c.warm()
			c.server.signal(syscall.SIGKILL).exits(-1)
			c.before(readCommand).exits(0)
			if pids := c.residents(); len(pids) > 0 {
				c.t.Errorf("%v stayed, with whatever kept it from the gate", pids)
			}
		},
		"is killed during a held call": func(c *coder) {
			resident := c.warm()
			hook, id := c.hold()
			c.must(syscall.Kill(resident, syscall.SIGKILL))
			hook.exits(2).says("Not run: .* ended without an answer")
			c.run("approve", id)
			c.wantApprovalLeft()
		},
		"freezes during a held call": func(c *coder) {
			resident := c.warm()
			hook, id := c.hold()
			c.must(syscall.Kill(resident, syscall.SIGSTOP))
			func() {
				defer func() { c.must(syscall.Kill(resident, syscall.SIGCONT)) }()
				c.run("approve", id)
				hook.exits(2).says("Not run: .* stopped answering")
			}()
			c.wantApprovalLeft()
		},
		"is killed during a hook that comes after the call": func(c *coder) {
			resident := c.warm()
			in, feed, err := os.Pipe()
			c.must(err)
			defer feed.Close()
			hook := c.hookReading(in, "--after")
			in.Close()
			_, err = feed.Write(make([]byte, 2<<20)) // more than a pipe holds, so the call has been accepted
			c.must(err)
			c.must(syscall.Kill(resident, syscall.SIGKILL))
			hook.exits(1).says("^fermata: .* ended without an answer")
		},
		"loses its relay during a held call": func(c *coder) {
			c.warm()
			hook, id := c.hold()
			hook.signal(syscall.SIGKILL).exits(-1)
			c.run("approve", id)
			c.wantApprovalLeft()
		},
		"hears of a signal during a held call": func(c *coder) {
			c.warm()
			hook, id := c.hold()
			hook.signal(syscall.SIGTERM).exits(2).says(`"deny".*interrupted`)
			c.run("approve", id)
			c.wantApprovalLeft()
		},
		"loses the host during a held call": func(c *coder) {
			c.line = `"$0" "$@"; exit` // the shell stands for the host
			c.warm()
			hook, id := c.hold()
			hook.signal(syscall.SIGKILL)
			c.run("approve", id)
			hook.exits(-1).says("the agent has gone")
			c.wantApprovalLeft()
		},
	} {
		t.Run(name, func(t *testing.T) { story(newCoder(t, relay)) })
	}
}

func answersAsANewProcessDoes(c *coder) {
	answers := func(branch string) string {
		var all strings.Builder
		note := func(p *process, status int) { fmt.Fprintln(&all, p.exits(status).text()) }
		note(c.before(readCommand), 0)
		note(c.hook(c.event("PostToolUse", readCommand), "--after"), 0)
		note(c.before("echo "+strings.Repeat("x", 200<<10)), 0)
		note(c.before(deniedCommand), 2)
		note(c.before(readCommand, "--wait", "soon"), 2)

		command := heldCommand + branch
		id := c.before(command, "--wait", "0").exits(2).says(`Request (\w+) is pending`)
		held := c.before(command)
		c.run("approve", id)
		note(held, 0)
		note(c.hook(c.event("PostToolUse", command), "--after"), 0)
		c.start("show", id).exits(0).says("completed")

		note(c.hook(strings.Repeat(" ", 33<<20)), 2)
		return requestID.ReplaceAllString(all.String(), "ID")
	}
	usual := c.user
	c.user = c.with("FERMATA_RESIDENT=off")
	want := answers("1")
	if pids := c.residents(); len(pids) > 0 {
		c.t.Fatalf("residents are off, but there are %v", pids)
	}
	c.user = usual
	c.warm()
	if got := answers("2"); got != want {
		c.t.Errorf("a resident answers:\n%s\nand a new process:\n%s", got, want)
	}
}

func servesOnlyItsLike(c *coder) {
	c.warm()
	c.before(readCommand).exits(0)
	for _, change := range []string{"export FERMATA_TOKEN=other", "umask 0137"} {
		other := *c
		other.line = change + "; " + c.line
		other.before(readCommand).exits(2).says(unserved)
	}
	c.before(readCommand).exits(0)

	c.must(os.RemoveAll(filepath.Join(c.home, "project")))
	c.write("project/README", "")
	c.before(readCommand).exits(2).says(unserved)

	c.must(syscall.Kill(c.residents()[0], syscall.SIGKILL))
	c.warm()
	c.must(exec.Command("touch", "-t", "200101010000", filepath.Join(c.bin, "fermata")).Run()) // an upgrade
	c.before(readCommand).exits(2).says(unserved)
}

func holdsUpNoOtherCall(c *coder) {
	c.warm()
	held, id := c.hold()
	c.allowNewProcesses(true)
	calls := []*process{c.before(readCommand), c.before(readCommand), c.before(readCommand)}
	c.before(deniedCommand).exits(2).says(`"deny"`)
	for _, call := range calls {
		call.exits(0)
	}
	c.run("approve", id)
	held.exits(0).says(`"allow"`)
	if pids := c.residents(); len(pids) != 2 {
		c.t.Errorf("the residents are %v", pids)
	}
}

func isReplacedWhenDeadOrFrozen(c *coder) {
	c.must(syscall.Kill(c.warm(), syscall.SIGKILL)) // its socket stays
	frozen := c.warm()
	c.must(syscall.Kill(frozen, syscall.SIGSTOP))
	defer func() { c.must(syscall.Kill(frozen, syscall.SIGKILL)) }()
	c.warm()
	c.before(readCommand).exits(0)
}

func needsAPrivateFolder(c *coder) {
	c.warm()
	c.must(os.Chmod(c.slots, 0o750))
	c.before(readCommand).exits(2).says(unserved)
	c.must(os.Chmod(c.slots, 0o700))
	c.before("rm -r " + strconv.Quote(c.slots)).exits(2).says("Denied by policy")

	// A path that is too long for a socket only means that there is no resident.
	c.allowNewProcesses(true)
	c.user = c.with("XDG_CACHE_HOME=" + filepath.Join(c.home, strings.Repeat("x", 100)))
	c.before(readCommand).exits(0)
	c.before(deniedCommand).exits(2).says(`"deny"`)
}

func outlivesItsConnection(c *coder) {
	wantSeen := func(command string) {
		c.before(command).exits(0)
		c.start("flush").exits(0).says("sent: 0") // so it did not pass as an offline call
	}
	c.warm()
	wantSeen("ls a")
	c.server.signal(syscall.SIGKILL).exits(-1)
	c.serve(c.address)
	wantSeen("ls b")
}
