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
)

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// with returns the same machine using another token, which has a folder of its own.
func (m *machine) with(token string) *machine {
	other := *m
	other.token, other.dir = token, filepath.Join(filepath.Dir(m.dir), token)
	return &other
}

func (m *machine) rotate() *machine {
	rotated, err := m.person.RotateToken(m.t.Context(), "bot")
	m.must(err)
	return m.with(rotated.Token)
}

func (m *machine) states() string {
	var states []string
	for r, err := range m.person.List(m.t.Context(), client.Filter{}) {
		m.must(err)
		states = append(states, string(r.State))
	}
	return strings.Join(states, " ")
}

func TestACallThatChangesSomethingAlwaysTriesTheGate(t *testing.T) {
	m := newMachine(t, "")
	m.want(read, Allowed)
	m.link.Hang()
	m.quick = 50 * time.Millisecond
	m.want(read, Allowed)
	m.link.Restore()
	m.must(m.person.PauseAll(t.Context()))
	m.quick = time.Nanosecond // it also gets longer than a read does
	m.want(tidy, Pending)
}

func TestACallWhoseAnswerWasLostIsLoggedOnce(t *testing.T) {
	m := newMachine(t, "")
	m.want(read, Allowed)
	m.loseAnswers = true
	m.want(tidy, Allowed)
	m.loseAnswers = false
	if _, err := m.guard().Flush(t.Context()); err != nil || m.states() != "allowed allowed" {
		t.Errorf("two calls are logged as %q (error %v)", m.states(), err)
	}
}

func TestARetriedProposalIsLoggedOnce(t *testing.T) {
	m := newMachine(t, "")
	c := client.New(m.link.URL, m.token, client.WithHTTPClient(&http.Client{Transport: m}), client.WithRetry(time.Minute),
		client.WithRetryNotice(func(error) { m.loseAnswers = false }))
	m.loseAnswers = true
	call := withProposalID(tidy, "one")
	r, err := c.Propose(t.Context(), call)
	if m.must(err); m.states() != "allowed" || len(r.Labels) != 0 {
		t.Errorf("one call is logged as %q, with the labels %v", m.states(), r.Labels)
	}

	// The id is no pass: it stands for one call, for as long as that is allowed.
	other, err := c.Propose(t.Context(), withProposalID(shell("rm -rf build"), "one"))
	m.must(errors.Join(err, m.person.PauseAll(t.Context())))
	again, err := c.Propose(t.Context(), call)
	if m.must(err); other.ID == r.ID || again.State != approval.Pending {
		t.Errorf("another call got %s, like the first; after a pause the first is %s", other.ID, again.State)
	}
}

func TestNobodyIsLeftToApproveACallThatRanWithoutTheGate(t *testing.T) {
	m := newMachine(t, "")
	m.want(read, Allowed)
	m.must(m.person.PauseAll(t.Context()))
	m.loseAnswers = true
	m.want(tidy, Allowed)
	m.loseAnswers = false
	if _, err := m.guard().Flush(t.Context()); err != nil || m.states() != "allowed cancelled allowed" || m.offlineRuns() == "" {
		t.Errorf("the requests are %q, and %q ran without the gate (error %v)", m.states(), m.offlineRuns(), err)
	}
}

func TestTheSpoolOutlivesItsToken(t *testing.T) {
	m := newMachine(t, "")
	m.approve(m.want(wreck, Pending).Request.ID)
	out := m.want(wreck, Claimed)
	m.link.Cut()
	m.want(tidy, Allowed)
	m.link.Restore()
	rotated := m.rotate()
	m.must(m.guard().Perform(t.Context(), out, func(context.Context, json.RawMessage) (any, error) { return "done", nil }))

	rotated.want(read, Allowed)
	if m.offlineRuns() != "rm -rf dist: cached_policy" || m.states() != "allowed allowed completed" {
		t.Errorf("%q ran without the gate, and the requests are %q", m.offlineRuns(), m.states())
	}
}

func TestASpoolGoesToNoOtherAgentOrGate(t *testing.T) {
	m := newMachine(t, "")
	m.want(read, Allowed)
	m.link.Cut()
	m.want(tidy, Allowed)
	m.link.Restore()

	colleague := m.with(m.gate.AddAgent("colleague"))
	namesake := startMachine(t, "")
	namesake.dir = filepath.Join(filepath.Dir(m.dir), "namesake")
	for _, other := range []*machine{colleague, namesake} {
		other.want(read, Allowed)
		other.want(read, Allowed)
		if got := other.guard().Backlogs(); other.offlineRuns() != "" || len(got) != 1 || got[0] != (Backlog{Dir: m.dir, Waiting: 1}) {
			t.Errorf("its log has %q, and it sees the backlogs %+v", other.offlineRuns(), got)
		}
	}
}

func TestALongSpoolIsLeftToTheBackground(t *testing.T) {
	m := newMachine(t, "")
	m.want(read, Allowed)
	m.link.Cut()
	for range 3 * inlineEntries {
		m.want(read, Allowed)
	}
	m.link.Restore()
	started := 0
	m.background = func() { started++ }
	if m.want(tidy, Allowed); m.exchanges != 1 || started != 1 {
		t.Fatalf("the call made %d requests, and started %d uploads", m.exchanges, started)
	}

	// While an upload runs, calls neither wait for it nor start another.
	lock := m.guard().uploadLock()
	m.must(lock.Lock())
	if m.want(tidy, Allowed); m.exchanges != 1 || started != 1 {
		t.Fatalf("the call made %d requests, and started %d uploads", m.exchanges, started)
	}
	m.must(lock.Unlock())
	if n, err := m.guard().Flush(t.Context()); n != 3*inlineEntries || err != nil || m.guard().Backlogs() != nil {
		t.Errorf("flushed %d, error %v", n, err)
	}
}

// The first release wrote the fixture. It has two calls and a result, and gets
// this test's gate, agent and claim in place of its own.
func TestASpoolOfTheFirstReleaseIsSentUnderALaterToken(t *testing.T) {
	m := newMachine(t, "")
	m.approve(m.want(wreck, Pending).Request.ID)
	out := m.want(wreck, Claimed)
	ours := strings.NewReplacer("127.0.0.1:17931", strings.TrimPrefix(m.gate.URL, "http://"), "local-agent", "bot",
		"g7i4vddboav2nsdo", out.Request.ID, "AO6TNDVRL2S3643HHB55C62RVO", out.ClaimToken)
	old := filepath.Join(filepath.Dir(m.dir), "old")
	m.must(os.CopyFS(old, os.DirFS("testdata/first-release")))
	files, _ := filepath.Glob(filepath.Join(old, "spool", "*"))
	for _, file := range append(files, filepath.Join(old, "policy.json")) {
		data, err := os.ReadFile(file)
		m.must(errors.Join(err, os.WriteFile(file, []byte(ours.Replace(string(data))), 0o600)))
	}

	m.rotate().want(read, Allowed)
	if m.offlineRuns() != "touch made: cached_policy, git status: cached_policy" || !strings.HasSuffix(m.states(), "completed") {
		t.Errorf("%q ran without the gate, and the requests are %q", m.offlineRuns(), m.states())
	}
}
