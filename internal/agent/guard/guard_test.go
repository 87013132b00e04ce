package guard

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

// A machine is an agent's side of a real gate, over a link that can be broken.
type machine struct {
	t          *testing.T
	link       *testenv.Relay
	person     *client.Client
	token, dir string
	exchanges  int
	quick      time.Duration
	gate       *gatetest.Gate
	// loseAnswers lets requests reach the gate, and drops what it answers.
	loseAnswers bool
	background  func()
}

func newMachine(t *testing.T, settings string) *machine {
	t.Parallel()
	return startMachine(t, settings)
}

func startMachine(t *testing.T, settings string) *machine {
	g := gatetest.New(t, settings)
	return &machine{t: t, gate: g, link: testenv.NewRelay(t, g.URL), person: client.New(g.URL, g.AdminToken), token: g.AddAgent("bot"), dir: t.TempDir(), quick: time.Minute}
}

func (m *machine) RoundTrip(r *http.Request) (*http.Response, error) {
	m.exchanges++
	r.Close = true
	answer, err := http.DefaultTransport.RoundTrip(r)
	if err == nil && m.loseAnswers {
		return nil, errors.Join(errors.New("the answer was lost"), answer.Body.Close())
	}
	return answer, err
}

// guard returns a new guard each time, as a hook's process has.
func (m *machine) guard() *Guard {
	g := New(client.New(m.link.URL, m.token, client.WithHTTPClient(&http.Client{Transport: m})), m.dir)
	g.limits = limits{quick: m.quick, attempt: time.Minute, coolDown: time.Hour, upload: time.Minute, look: time.Minute}
	g.Background = m.background
	return g
}

func shell(command string) approval.Call {
	return approval.Call{
		Action:     approval.Action{ToolName: approval.ToolShell},
		Parameters: wire.Member("command", command),
		Workspace:  approval.Workspace{Cwd: "/home/u/app", Root: "/home/u/app", Home: "/home/u"},
	}
}

// The calls are only judged. In dev they are auto, low and high.
var read, tidy, wreck = shell("ls"), shell("rm -rf dist"), shell("rm -rf /home/u/photos")

func (m *machine) want(call approval.Call, status Status) Outcome {
	m.t.Helper()
	m.exchanges = 0
	out, err := m.guard().Gate(m.t.Context(), call, Options{})
	if err != nil || out.Status != status {
		m.t.Fatalf("%s is %v (%q, error %v), want %v", call.Parameters, out.Status, out.Message, err, status)
	}
	if !out.Runs() && (out.Message == "" || out.Parameters != nil) {
		m.t.Fatalf("%s is stopped with the message %q and the parameters %s", call.Parameters, out.Message, out.Parameters)
	}
	return out
}

func (m *machine) approve(id string) {
	m.t.Helper()
	if _, err := m.person.Decide(m.t.Context(), id, approval.Decision{Decision: approval.Approve}); err != nil {
		m.t.Fatal(err)
	}
}

// offlineRuns returns what the audit log says ran without the gate, and under what.
func (m *machine) offlineRuns() string {
	var log strings.Builder
	if err := m.person.ExportAudit(m.t.Context(), &log); err != nil {
		m.t.Fatal(err)
	}
	var runs []string
	for line := range strings.Lines(log.String()) {
		if e := (approval.Event{}); wire.Unmarshal([]byte(line), &e) == nil && e.Type == approval.EventOffline {
			runs = append(runs, e.Subject.Summary+": "+e.Detail["under"])
		}
	}
	return strings.Join(runs, ", ")
}

func TestAnAllowedCallCostsOneRequest(t *testing.T) {
	m := newMachine(t, "")
	m.want(read, Allowed)                                     // the first also fetches the policy
	for outcomes, call := range []approval.Call{read, tidy} { // a change also reports how it went, once it has run
		out := m.want(call, Allowed)
		before := m.exchanges
		err := m.guard().Perform(t.Context(), out, func(context.Context, json.RawMessage) (any, error) { return nil, nil })
		if err != nil || before != 1 || m.exchanges != 1+outcomes || out.Request.Facts != nil {
			t.Errorf("%d requests, facts %v, error %v", m.exchanges, out.Request.Facts, err)
		}
	}
}

func TestAHeldCallIsJoinedThenClaimedOnce(t *testing.T) {
	m := newMachine(t, "")
	first := m.want(wreck, Pending).Request
	m.approve(m.want(wreck, Pending).Request.ID)
	if out := m.want(wreck, Claimed); out.Request.ID != first.ID || out.ClaimToken == "" || out.Edited {
		t.Errorf("got %+v", out)
	}
	if m.want(wreck, Pending).Request.ID == first.ID {
		t.Error("a used approval was joined")
	}
}

func TestWithNoCachedPolicyOnlyReadsRun(t *testing.T) {
	m := newMachine(t, "")
	m.link.Cut()
	m.want(read, Allowed)
	m.want(tidy, Unreachable)
	m.want(shell("cat ~/.ssh/id_rsa"), Unreachable)

	if err := os.WriteFile(filepath.Join(m.dir, "policy.json"), []byte(`{"settings": {"ask_at":`), 0o600); err != nil {
		t.Fatal(err)
	}
	m.want(tidy, Unreachable)
}

func TestTheCachedPolicyStandsInAndTheGateHearsOfItLater(t *testing.T) {
	m := newMachine(t, `rules: [{name: no-pwd, when: 'parameters.command == "pwd"', then: deny}]`)
	m.want(read, Allowed)
	m.link.Cut()
	m.want(read, Allowed)
	m.want(tidy, Allowed)
	m.want(wreck, Unreachable)
	m.want(shell("pwd"), Refused)
	keyed := tidy
	keyed.IdempotencyKey = "may be spent"
	m.want(keyed, Unreachable)

	m.link.Restore()
	m.want(read, Allowed)
	m.want(read, Allowed)
	if got, want := m.offlineRuns(), "ls: cached_policy, rm -rf dist: cached_policy"; got != want || m.exchanges != 1 {
		t.Errorf("the log has %q, want %q; the last call made %d requests", got, want, m.exchanges)
	}
}

func TestFailOpenCoversOnlyLowRiskThatNobodyWasAskedAbout(t *testing.T) {
	m := newMachine(t, "{fail_open: true, ask_at: {dev: low}}")
	out, err := m.guard().Gate(t.Context(), shell("rm -rf build"), Options{
		Wait: 2 * time.Second,
		Held: func(*approval.Request) { m.link.Cut() },
	})
	if out.Runs() {
		t.Fatalf("a call that was put to a person is %v (error %v)", out.Status, err)
	}
	m.link.Cut()
	m.want(tidy, Allowed)
	m.want(wreck, Unreachable)
	inProd := shell("touch notes.txt")
	inProd.Environment = approval.Prod
	m.want(inProd, Unreachable)

	m.link.Restore()
	if n, err := m.guard().Flush(t.Context()); n != 1 || err != nil || m.offlineRuns() != "rm -rf dist: fail_open" {
		t.Errorf("flushed %d (error %v), and the log has %q", n, err, m.offlineRuns())
	}
}

func TestACachedPauseHoldsEverythingUntilTheGateSaysOtherwise(t *testing.T) {
	m := newMachine(t, "")
	m.want(read, Allowed)
	if err := m.person.PauseAll(t.Context()); err != nil {
		t.Fatal(err)
	}
	m.want(tidy, Pending)
	m.link.Cut()
	m.want(read, Unreachable)

	m.link.Restore()
	if err := m.person.ResumeAll(t.Context()); err != nil {
		t.Fatal(err)
	}
	m.want(read, Allowed)
	m.link.Cut()
	m.want(read, Allowed)
}

func TestOnlyTheFirstProcessWaitsForAHungGate(t *testing.T) {
	m := newMachine(t, "")
	m.want(read, Allowed)
	m.link.Hang()
	m.quick = 50 * time.Millisecond
	for _, want := range []int{1, 0, 0} {
		if m.want(read, Allowed); m.exchanges != want {
			t.Fatalf("%d requests, want %d", m.exchanges, want)
		}
	}
	// A call that needs the gate still tries it, and its success closes the breaker.
	m.link.Restore()
	m.quick = time.Minute
	m.want(wreck, Pending)
	if m.want(read, Allowed).Offline || strings.Count(m.offlineRuns(), "ls:") != 3 {
		t.Errorf("still offline, or the log has only %q", m.offlineRuns())
	}
}

func TestARefusedTokenIsNoOutage(t *testing.T) {
	m := newMachine(t, "")
	m.want(read, Allowed)
	if _, err := m.person.RevokePrincipal(t.Context(), "bot"); err != nil {
		t.Fatal(err)
	}
	if out, err := m.guard().Gate(t.Context(), read, Options{}); out.Runs() || !errors.Is(err, approval.ErrUnauthenticated) {
		t.Errorf("got %v, error %v", out.Status, err)
	}
}

func TestNothingRunsOfflineThatCannotBeSpooled(t *testing.T) {
	m := newMachine(t, "")
	if err := os.WriteFile(filepath.Join(m.dir, "spool"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	m.link.Cut()
	m.want(read, Unreachable)
}

func TestTheSpoolKeepsNoSecretAndADamagedEntryHoldsUpNoOther(t *testing.T) {
	m := newMachine(t, "")
	m.link.Cut()
	m.want(shell("grep password=hunter2hunter2 notes.txt"), Allowed)
	files, _ := filepath.Glob(filepath.Join(m.dir, "spool", "*"))
	if data, err := os.ReadFile(files[0]); err != nil || strings.Contains(string(data), "hunter2") {
		t.Fatalf("spooled %s (error %v)", data, err)
	}
	if err := os.WriteFile(filepath.Join(m.dir, "spool", "0.json"), []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	m.link.Restore()
	if n, err := m.guard().Flush(t.Context()); n != 1 || err != nil {
		t.Errorf("flushed %d, error %v", n, err)
	}
	if _, err := os.Stat(filepath.Join(m.dir, "refused", "0.json")); err != nil {
		t.Error(err)
	}
}

func TestAResultOutlivesAnOutage(t *testing.T) {
	m := newMachine(t, "")
	m.approve(m.want(wreck, Pending).Request.ID)
	out := m.want(wreck, Claimed)
	m.link.Cut()
	if err := m.guard().Perform(t.Context(), out, func(context.Context, json.RawMessage) (any, error) { return "done", nil }); err != nil {
		t.Fatal(err)
	}
	m.link.Restore()
	m.want(read, Allowed)
	if r, err := m.person.Get(t.Context(), out.Request.ID); err != nil || r.State != approval.Completed {
		t.Errorf("got %+v, error %v", r, err)
	}
}

func TestTheProjectIsTheNearestRepositoryBelowHome(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	write(t, home, ".git/HEAD", "app/.git", "app/src/main.go", "notes/todo.txt")
	for cwd, root := range map[string]string{"app/src": "app", "app": "app", "notes": "notes"} {
		cwd, root := filepath.Join(home, cwd), filepath.Join(home, root)
		if got, want := Workspace(cwd), (approval.Workspace{Cwd: cwd, Root: root, Home: home}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

// write adds five bytes to each file, making it if need be.
func write(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		path := filepath.Join(dir, name)
		old, _ := os.ReadFile(path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, append(old, "text\n"...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func (s Status) String() string {
	return [...]string{"refused", "allowed", "claimed", "pending", "unreachable"}[s]
}
