package inbox

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

type plainWords struct{}

func (plainWords) Row(r *approval.Request) (risk, left, call string) {
	return r.RiskLevel.String(), "1h", redact.Line(string(r.Parameters), 60)
}

func (plainWords) Sheet(r *approval.Request) (essential, rest string) {
	return redact.Visible(string(r.Parameters)), strings.Repeat("the agent's story\n", 50)
}

func (plainWords) Scope(s approval.Scope) string { return string(s) }

// A screen is ana's inbox on a real gate, which refreshes when the test says so.
type screen struct {
	*model
	t        *testing.T
	gate     *gatetest.Gate
	bot, ben *client.Client
	clock    time.Time
}

func newScreen(t *testing.T, settings string) *screen {
	g := gatetest.New(t, settings)
	s := &screen{t: t, gate: g, bot: client.New(g.URL, g.AddAgent("bot")), ben: client.New(g.URL, g.AddPerson("ben"))}
	s.model = &model{Options: Options{Client: client.New(g.URL, g.AddPerson("ana"), client.WithRetry(0)), Words: plainWords{}}, ctx: t.Context(), me: "ana"}
	s.now = func() time.Time { return s.clock }
	s.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	return s
}

func (s *screen) sync() { s.Update(s.refresh()()) }

func (s *screen) propose(command string, risk approval.Risk) string {
	s.t.Helper()
	r, err := s.bot.Propose(s.ctx, approval.Call{
		Action: approval.Action{ToolName: "shell"}, Parameters: fmt.Appendf(nil, `{"command":%q}`, command), RiskLevel: risk, AlwaysAsk: true, ExecutionID: "run",
	})
	if err != nil {
		s.t.Fatal(err)
	}
	s.sync()
	return r.ID
}

// keys presses a key for each character, as a person does who reads the screen in between.
func (s *screen) keys(keys string) { s.typeAt(time.Second, keys) }

// typeAt presses keys with a pause before each, and waits for what each one starts.
func (s *screen) typeAt(pause time.Duration, keys string) {
	for _, r := range keys {
		s.clock = s.clock.Add(pause)
		key := tea.KeyPressMsg{Code: r}
		if r >= ' ' && r != tea.KeyBackspace {
			key.Text = string(r)
		}
		if _, cmd := s.Update(key); cmd != nil {
			s.Update(cmd())
		}
	}
}

func (s *screen) wantText(text string) {
	s.t.Helper()
	if shown := ansi.Strip(s.View().Content); !strings.Contains(shown, text) || strings.Count(shown, "\n") != s.height-1 {
		s.t.Fatalf("want %q, filling the screen:\n%s", text, shown)
	}
}

func (s *screen) want(id string, state approval.State, votes int) *approval.Request {
	s.t.Helper()
	r, err := s.bot.Get(s.ctx, id)
	if err != nil || r.State != state || len(r.Approvals) != votes {
		s.t.Fatalf("got %+v, %v; want %s with %d votes", r, err, state, votes)
	}
	s.sync()
	return r
}

func TestDecidingDownTheList(t *testing.T) {
	s := newScreen(t, "")
	s.wantText("Nothing is waiting")
	medium := s.propose("touch b", approval.Medium)
	low, high, critical := s.propose("touch a", approval.Low), s.propose("touch c", approval.High), s.propose("touch d", approval.Critical)
	s.wantText(`▌ medium    {"command":"touch b"}`) // the cursor stayed on its request

	s.keys("y\ry")
	s.want(medium, approval.Pending, 0)
	s.keys("9\r2\r")
	s.want(medium, approval.Approved, 1)
	if grants, err := s.ben.Grants(s.ctx); err != nil || len(grants) != 1 || grants[0].Scope != approval.Session {
		t.Errorf("the grants are %+v, %v", grants, err)
	}

	s.keys("\rs\r")
	s.want(low, approval.Skipped, 0)
	s.keys("\rnNot nowx\x7f\r")
	if r := s.want(high, approval.Rejected, 0); r.Reason != "Not now" {
		t.Errorf("the reason is %q", r.Reason)
	}

	s.keys("\ry\ry\r")
	s.want(critical, approval.Pending, 0)
	s.keys("yes\r")
	s.want(critical, approval.Pending, 1)
	s.wantText("has 1 of 2 approvals")
	s.keys("\ry")
	s.wantText("not waiting for you")
}

func TestALongCallMustBeReadToItsEnd(t *testing.T) {
	s := newScreen(t, "")
	id := s.propose("echo "+strings.Repeat("a", 5000)+"\u202e; touch the-end", approval.High)
	s.keys("\ry")
	s.wantText("Read it first")
	s.keys("\r")
	s.want(id, approval.Pending, 0)
	s.keys("    ")
	s.wantText(`the-end`)
	s.keys("y\r")
	s.want(id, approval.Approved, 1)
}

func TestAnAnswerIsOnlyForTheRevisionThatWasShown(t *testing.T) {
	s := newScreen(t, "")
	id := s.propose("touch a", approval.High)
	edit := func(command string) {
		if _, err := s.ben.Decide(s.ctx, id, approval.Decision{Decision: approval.Modify, Parameters: json.RawMessage(`{"command":"` + command + `"}`)}); err != nil {
			t.Fatal(err)
		}
	}
	s.keys("\ry")
	edit("touch b")
	s.sync()
	s.wantText("has been edited")
	s.keys("\r")
	s.want(id, approval.Pending, 0)

	s.keys("y")
	edit("touch c")
	s.keys("\r")
	s.wantText("is at revision 3")
	s.want(id, approval.Pending, 0)
	s.wantText("touch c")
}

func TestKeysTypedAheadDecideNothing(t *testing.T) {
	const typing = 150 * time.Millisecond
	s := newScreen(t, "")
	meant, next := s.propose("touch a", approval.High), s.propose("touch b", approval.High)
	// The row goes away under the cursor, just as ana opens and approves it.
	if _, err := s.ben.Decide(s.ctx, meant, approval.Decision{Decision: approval.Skip}); err != nil {
		t.Fatal(err)
	}
	s.sync()
	s.typeAt(typing, "\ry\r")
	s.want(next, approval.Pending, 0)

	// An edit ends the question while ana is in the middle of her reason.
	s.keys("nThis is")
	if _, err := s.ben.Decide(s.ctx, next, approval.Decision{Decision: approval.Modify, Parameters: json.RawMessage(`{"command":"touch c"}`)}); err != nil {
		t.Fatal(err)
	}
	s.sync()
	s.typeAt(typing, " far too risky\r")
	s.want(next, approval.Pending, 0)
	s.keys("gn wrong\r")
	if r := s.want(next, approval.Rejected, 0); r.Reason != "This is wrong" {
		t.Errorf("the reason is %q", r.Reason)
	}
	s.wantText("is rejected: shell: touch c")
}

func TestHandingOverAndWarnings(t *testing.T) {
	s := newScreen(t, "levels: {high: {approvers: [ana]}}")
	s.propose("touch a", approval.High)
	s.keys("\rhben\r")
	s.wantText("is with ben")
	s.gate.SetSettings("observe_only: true")
	if err := s.ben.PauseAll(s.ctx); err != nil {
		t.Fatal(err)
	}
	s.sync()
	s.wantText("OBSERVE ONLY")
	s.wantText("ben has paused every agent")
	s.gate.Stop()
	s.sync()
	s.wantText("OUT OF DATE")
	s.wantText("touch a")
}

func TestWrappingLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, width := rapid.StringOfN(rapid.RuneFrom([]rune("a b删é")), 1, 3000, -1).Draw(t, "text"), rapid.IntRange(10, 100).Draw(t, "width")
		var joined string
		for i, line := range wrap(bold(text), width) {
			if line = ansi.Strip(line); ansi.StringWidth(line) > width {
				t.Fatalf("%q is too wide", line)
			} else if i > 0 {
				_, line, _ = strings.Cut(line, "↳")
			}
			joined += line
		}
		if joined != text {
			t.Fatalf("got %q", joined)
		}
	})
}
