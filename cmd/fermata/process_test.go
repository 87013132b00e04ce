//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

// A user has a home folder with a project in it, and runs real processes there.
type user struct {
	t       *testing.T
	home    string
	program string
	env     []string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	u := &user{t: t, home: t.TempDir(), program: "fermata"}
	u.env = []string{"HOME=" + u.home, "TMPDIR=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "GORACE=" + os.Getenv("GORACE"), "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")}
	u.write("project/README", "")
	return u
}

// with returns the same user in a terminal that has more variables set.
func (u *user) with(env ...string) *user {
	other := *u
	other.env = slices.Concat(u.env, env)
	return &other
}

func (u *user) write(name, text string) string {
	u.t.Helper()
	path := filepath.Join(u.home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		u.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		u.t.Fatal(err)
	}
	return path
}

func (u *user) wantFile(name string, want bool) {
	u.t.Helper()
	if _, err := os.Stat(filepath.Join(u.home, name)); (err == nil) != want {
		u.t.Fatalf("%s: exists is %v, want %v", name, err == nil, want)
	}
}

// A process is a running fermata, with both its streams in one transcript.
type process struct {
	*exec.Cmd
	t       *testing.T
	mu      sync.Mutex
	output  bytes.Buffer
	written chan struct{}
	ended   chan struct{}
}

func (u *user) start(args ...string) *process { return u.startWith(nil, args...) }

func (u *user) startWith(stdin *os.File, args ...string) *process {
	u.t.Helper()
	p := &process{Cmd: exec.Command(u.program, args...), t: u.t, written: make(chan struct{}, 1), ended: make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr = filepath.Join(u.home, "project"), u.env, p, p
	if stdin != nil {
		p.Stdin = stdin
	}
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the terminal that runs the tests
	if err := p.Start(); err != nil {
		u.t.Fatal(err)
	}
	go func() {
		defer close(p.ended)
		_ = p.Wait() // see ProcessState
	}()
	u.t.Cleanup(func() {
		select {
		case <-p.ended:
		default:
			_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
			<-p.ended
		}
	})
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case p.written <- struct{}{}:
	default:
	}
	return p.output.Write(data)
}

func (p *process) text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// says waits for output that matches, and returns the match's last group.
func (p *process) says(pattern string) string {
	p.t.Helper()
	re, patience := regexp.MustCompile(pattern), time.After(time.Minute)
	for over := false; ; {
		if m := re.FindStringSubmatch(p.text()); m != nil {
			return m[len(m)-1]
		} else if over {
			p.t.Fatalf("%v did not say %q:\n%s", p.Args, pattern, p.text())
		}
		select {
		case <-p.written:
		case <-p.ended:
			over = true
		case <-patience:
			over = true
		}
	}
}

func (p *process) exits(code int) *process {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(time.Minute):
		p.t.Fatalf("%v did not end:\n%s", p.Args, p.text())
	}
	if got := p.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%v exited with %d, want %d:\n%s", p.Args, got, code, p.text())
	}
	return p
}

func (p *process) signal(s os.Signal) *process {
	p.t.Helper()
	if err := p.Process.Signal(s); err != nil {
		p.t.Fatal(err)
	}
	return p
}

func (u *user) run(args ...string) string {
	u.t.Helper()
	return u.start(args...).exits(0).text()
}

func (u *user) serve(listen string) (server *process, address string) {
	u.t.Helper()
	server = u.start("serve", "--listen", listen)
	return server, server.says(`listening on http://([\d.:]+),`)
}

func systemFolder(linux, mac string) string {
	if runtime.GOOS == "darwin" {
		return mac
	}
	return linux
}

const heldID = `Held (\w+):`

func TestAHeldCommandSurvivesACrashAndRunsOnce(t *testing.T) {
	u := newUser(t)
	u.write("photos/cat.jpg", "meow")
	u.write("letters/a.txt", "")
	server, address := u.serve("127.0.0.1:0")

	agent := u.start("exec", "--", "rm", "-rf", filepath.Join(u.home, "photos"))
	id := agent.says(heldID)
	agent.says(`1 file with no other copy, 4 B`)
	server.says("fermata approve " + id)
	server.signal(syscall.SIGKILL).exits(-1)
	agent.says("still waiting")
	u.wantFile("photos", true)

	server, _ = u.serve(address)
	u.run("approve", id)
	agent.exits(0)
	u.wantFile("photos", false)

	agent = u.start("exec", "--", "rm", "-rf", filepath.Join(u.home, "letters"))
	u.run("reject", agent.says(heldID), "I still read those")
	agent.exits(77).says("I still read those")
	u.wantFile("letters", true)

	key, checkpoint := u.write("key", u.run("audit", "key")), u.write("checkpoint", u.run("audit", "checkpoint"))
	log := u.run("audit", "export")
	server.signal(syscall.SIGTERM).exits(0)
	for _, event := range []string{"approval.claimed", "approval.completed"} {
		if n := strings.Count(log, event); n != 1 {
			t.Errorf("the log has %s %d times", event, n)
		}
	}
	verify := func(log string) *process {
		return u.start("audit", "verify", u.write("log", log), "--key", key, "--checkpoint", checkpoint)
	}
	verify(log).exits(0).says("intact")
	verify(strings.Replace(log, "I still read", "I never read", 1)).exits(1).says(`line \d+.*altered`)
	verify(log[:strings.LastIndex(log[:len(log)-1], "\n")+1]).exits(1).says("shortened")
}

func TestACutLinkRunsNothingUntilItReturns(t *testing.T) {
	u := newUser(t)
	_, address := u.serve("127.0.0.1:0")
	link := testenv.NewRelay(t, "http://"+address)
	config := systemFolder(".config", "Library/Application Support")
	saved, err := home.Dirs{Config: filepath.Join(u.home, config, "fermata")}.LoadCredentials()
	if err != nil {
		t.Fatal(err)
	}
	remote := u.with("FERMATA_URL="+link.URL, "FERMATA_TOKEN="+saved.AgentToken)

	agent := remote.start("exec", "--risk", "high", "--", "touch", "done")
	id := agent.says(heldID)
	link.Cut()
	agent.says("still waiting")
	u.run("approve", id)
	remote.start("exec", "--risk", "high", "--", "touch", "other").exits(69)
	u.wantFile("project/done", false)
	u.wantFile("project/other", false)

	link.Restore()
	agent.exits(0)
	u.wantFile("project/done", true)
}

func TestSignals(t *testing.T) {
	u := newUser(t)
	u.serve("127.0.0.1:0")
	script := []string{"exec", "--risk", "high", "--", "sh", "-c", `trap 'exit 7' TERM; echo started $((6*7)); while :; do sleep 0.05; done`}

	// Ctrl-C cancels the request.
	agent := u.start(script...)
	cancelled := agent.says(heldID)
	agent.signal(os.Interrupt).exits(130)
	u.start("approve", cancelled).exits(1).says("cancelled")

	// Death does not, and the same command joins it again.
	agent = u.start(script...)
	id := agent.says(heldID)
	agent.signal(syscall.SIGKILL).exits(-1)
	u.run("approve", id)
	agent = u.start(script...)
	agent.says(id + " is approved(.|\n)*started 42")

	// A running command gets the signal, and its end is reported.
	agent.signal(syscall.SIGTERM).exits(7)
	u.start("show", id).exits(0).says("exit_code: 7")
}

func TestAServerThatCannotStartSaysWhyAndDisturbsNothing(t *testing.T) {
	u := newUser(t)
	_, address := u.serve("127.0.0.1:0")
	fresh := filepath.Join(u.home, "fresh")
	u.start("serve", "--listen", address, "--data", fresh).exits(1).says("address already in use")
	u.start("serve", "--listen", "127.0.0.1:0", "--data", fresh, "--config", u.write("bad.yaml", "environment: dev\nlevles: {}\n")).
		exits(1).says(`bad.yaml:2: levles: unknown key`)
	u.start("serve", "--listen", "127.0.0.1:0", "--data", fresh, "--config", "absent.yaml").exits(1).says("absent.yaml")
	u.wantFile("fresh", false)
	u.start("serve", "--listen", "127.0.0.1:0").exits(1).says("(?i)another .*(server|process)")
	u.run("list")
}

func TestCheckAnswersALineOfAnyLengthBeforeTheNextComes(t *testing.T) {
	u := newUser(t)
	in, feed, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	check := u.startWith(in, "check", "--jsonl", "--cwd", "/home/u/app", "--home", "/home/u")
	fmt.Fprintf(feed, "\uFEFF"+`{"id": 1, "tool": "shell", "input": "echo %s; rm -rf ~/d"}`+"\r\n", strings.Repeat("x", 1<<20))
	check.says(`"id":1,"verdict":"ask"`)
	fmt.Fprint(feed, `{"id": 2, "tool": "shell", "input": "ls"}`)
	feed.Close()
	check.exits(0).says(`"id":2,"verdict":"allow"`)
}
