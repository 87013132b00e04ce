//go:build unix

package acceptance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/cli"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// bin is a folder in which this test binary is named fermata, and acts as it.
var bin string

func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "fermata":
		os.Exit(cli.Main(os.Args[1:]))
	case tidy:
		runTidy()
		return
	}
	if err := standIn(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(bin)
	m.Run()
}

func standIn() (err error) {
	if bin, err = os.MkdirTemp("", "bin"); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return errors.Join(os.Symlink(self, filepath.Join(bin, "fermata")), os.Symlink(self, filepath.Join(bin, tidy)))
}

// A world is a gate, and a home folder with a project and the gate's credentials.
type world struct {
	*testing.T
	gate          *gatetest.Gate
	person        *client.Client
	home, project string
	env           []string
}

func newWorld(t *testing.T, settings string) *world {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &world{T: t, gate: gatetest.New(t, settings), home: home, project: filepath.Join(home, "project")}
	w.person = client.New(w.gate.URL, w.gate.AdminToken)
	// A race-detecting binary would otherwise sleep a second as it exits.
	w.env = []string{"HOME=" + home, "PATH=" + bin, "GORACE=atexit_sleep_ms=0"}
	w.write("project/.git/HEAD", "ref: refs/heads/main\n")
	credentials := jsonOf(object{"url": w.gate.URL, "person_token": w.gate.AdminToken, "agent_token": w.gate.AddAgent("coder")})
	w.write(".config/fermata/credentials.json", credentials)
	w.write("Library/Application Support/fermata/credentials.json", credentials)
	return w
}

type object = map[string]any

func jsonOf(v any) string {
	data, err := wire.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// write makes a file below the home folder.
func (w *world) write(name, text string) {
	w.Helper()
	path := filepath.Join(w.home, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		w.Fatal(err)
	}
}

func (w *world) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(w.home, name))
	return string(text)
}

func (w *world) exists(name string) bool {
	_, err := os.Stat(filepath.Join(w.home, name))
	return err == nil
}

// A process is a program running in the project.
type process struct {
	*exec.Cmd
	w      *world
	output bytes.Buffer
	errors bytes.Buffer
}

func (w *world) command(input string, argv ...string) *process {
	ctx, cancel := context.WithTimeout(w.Context(), 4*time.Minute)
	w.Cleanup(cancel)
	if argv[0] == "fermata" {
		argv[0] = filepath.Join(bin, "fermata")
	}
	p := &process{Cmd: exec.CommandContext(ctx, argv[0], argv[1:]...), w: w}
	p.Dir, p.Env, p.WaitDelay = w.project, w.env, time.Second
	p.Stdin, p.Stdout, p.Stderr = strings.NewReader(input), &p.output, &p.errors
	return p
}

func (p *process) start() *process {
	p.w.Helper()
	if err := p.Start(); err != nil {
		p.w.Fatal(err)
	}
	return p
}

// ends waits for an exit code, and for each text to be in the standard output.
func (p *process) ends(code int, texts ...string) string {
	p.w.Helper()
	_ = p.Wait() // the code tells
	if got := p.ProcessState.ExitCode(); got != code {
		p.w.Fatalf("%q exited with %d, want %d\n%s%s", p.Args[1:], got, code, &p.output, &p.errors)
	}
	for _, text := range texts {
		if !strings.Contains(p.output.String(), text) {
			p.w.Fatalf("%q did not print %q:\n%s%s", p.Args[1:], text, &p.output, &p.errors)
		}
	}
	return p.output.String()
}

func (w *world) fermata(args ...string) *process {
	w.Helper()
	return w.command("", append([]string{"fermata"}, args...)...).start()
}

// requests returns the requests in a state, or all of them, newest first.
func (w *world) requests(state approval.State) (all []*approval.Request) {
	w.Helper()
	for r, err := range w.person.List(w.Context(), client.Filter{State: state}) {
		if err != nil {
			w.Fatal(err)
		}
		all = append(all, r)
	}
	return all
}

// held waits for a pending request whose parameters hold text.
func (w *world) held(text string) *approval.Request {
	w.Helper()
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		for _, r := range w.requests(approval.Pending) {
			if strings.Contains(string(r.Parameters), text) {
				return r
			}
		}
	}
	for _, r := range w.requests("") {
		w.Log(r.State, r.Labels["host_tool"], string(r.Parameters), r.Effects)
	}
	w.Fatalf("no call with %q was held", text)
	return nil
}

func (w *world) decide(r *approval.Request, d approval.Decision) {
	w.Helper()
	d.Revision = r.Revision
	if _, err := w.person.Decide(w.Context(), r.ID, d); err != nil {
		w.Fatal(err)
	}
}

var approve = approval.Decision{Decision: approval.Approve, Scope: approval.Once}

func reject(reason string) approval.Decision {
	return approval.Decision{Decision: approval.Reject, Reason: reason}
}

func edit(parameters object) approval.Decision {
	return approval.Decision{Decision: approval.Approve, Parameters: []byte(jsonOf(parameters))}
}

func (w *world) wantState(r *approval.Request, want approval.State) *approval.Request {
	w.Helper()
	r, err := w.person.Get(w.Context(), r.ID)
	if err != nil {
		w.Fatal(err)
	}
	if r.State != want {
		w.Fatalf("%s is %s, want %s", r.Parameters, r.State, want)
	}
	return r
}
