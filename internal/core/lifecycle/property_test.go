package lifecycle

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

func TestMain(m *testing.M) {
	// The same histories every run, unless the command line asks for others.
	_ = flag.Set("rapid.seed", "20")
	_ = flag.Set("rapid.checks", "400")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

var (
	people = []string{"ana", "ben", "cy", "dee"}
	// The commands are data. They span the risks from low to critical.
	commands = []string{"mkdir notes", "sed -i s/a/b/ notes.txt", "rm -rf ../old", "rm -rf /"}
	policies = []string{
		`{}`,
		`{"levels":{"low":{"on_timeout":"approve"},"high":{"approvers":["ana"],"escalation":["ben","cy"]}}}`,
		`{"levels":{"high":{"quorum":2,"exclude_owner":true},"critical":{"seats":["group:ops","cy"]}}}`,
		`{"rules":[{"name":"no-rm","when":"parameters.command startsWith 'rm'","then":"deny"}]}`,
	}
)

// next lists the states that one event may lead to.
var next = map[approval.State][]approval.State{
	approval.Pending:   {approval.Approved, approval.Rejected, approval.Skipped, approval.Cancelled, approval.TimedOut},
	approval.Approved:  {approval.Executing, approval.Cancelled, approval.TimedOut, approval.Denied, approval.Pending},
	approval.Executing: {approval.Completed, approval.Failed, approval.Unknown},
	approval.Unknown:   {approval.Completed, approval.Failed},
}

// A history applies random inputs to one request, and checks the promises after each.
type history struct {
	r      Request
	w      World
	agent  approval.Principal
	claims int
	// approvedBy is who approved each revision, as the test saw it.
	approvedBy map[int][]string
	digests    map[int]string
}

func (h *history) usePolicy(t *rapid.T, choices []string) {
	text := rapid.SampledFrom(choices).Draw(t, "policy")
	var s policy.Settings
	if err := wire.Strict([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	p, err := policy.Compile(s)
	if err != nil {
		t.Fatal(err)
	}
	h.w.Epoch = text
	h.w.Judge = func(c *approval.Call) policy.Judgement { return p.Judge(c, h.agent, h.w.Now) }
}

func parameters(t *rapid.T) []byte {
	return fmt.Appendf(nil, `{"command":%q}`, rapid.SampledFrom(commands).Draw(t, "command"))
}

func newHistory(t *rapid.T) *history {
	h := &history{
		agent:      approval.Principal{Name: "bot", Role: approval.RoleAgent, Owner: "dee", Environment: approval.Staging},
		w:          World{Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), ClaimTTL: time.Hour},
		approvedBy: map[int][]string{}, digests: map[int]string{},
	}
	for i, name := range people {
		h.w.Roster.People = append(h.w.Roster.People, approval.Principal{Name: name, Groups: []string{"ops", "dev"}[i/2:][:1]})
	}
	h.usePolicy(t, policies[:3])
	call := approval.Call{
		Action: approval.Action{ToolName: "shell"}, Parameters: parameters(t), RiskLevel: approval.Low,
		Workspace:         approval.Workspace{Cwd: "/home/dev/p", Root: "/home/dev/p", Home: "/home/dev"},
		TimeoutSecs:       rapid.SampledFrom([]int{0, 0, 600, 30_000}).Draw(t, "timeout"),
		FallbackOnTimeout: rapid.SampledFrom([]approval.TimeoutFallback{"", approval.AutoApprove, approval.Escalate}).Draw(t, "fallback"),
	}
	c, err := Propose(Proposal{ID: "r", Agent: h.agent, Call: call, Judgement: h.w.Judge(&call)}, h.w)
	if err != nil || c.State != approval.Pending {
		t.Fatal(c.State, err)
	}
	h.r = c.Request
	return h
}

func stored(t *rapid.T, r Request) string {
	data, err := wire.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// apply takes a step as the gate would, storing the request only if there are events.
func (h *history) apply(t *rapid.T, step func(Request) (Change, error)) (Change, error) {
	old, before := h.r, stored(t, h.r)
	c, err := step(old)
	if stored(t, old) != before {
		t.Fatal("the step changed its receiver")
	}
	if len(c.Events) == 0 {
		if stored(t, c.Request) != before {
			t.Fatalf("a change with no event:\n%s\n%s", before, stored(t, c.Request))
		}
		return c, err
	}
	h.r = Request{}
	if err := wire.Strict([]byte(stored(t, c.Request)), &h.r); err != nil {
		t.Fatal(err)
	}
	h.check(t, old, c, err)

	if again, err2 := step(h.r); err == nil && (err2 != nil || again.State != c.State || again.Revision != c.Revision || len(again.Approvals) != len(c.Approvals)) {
		t.Fatalf("a retry of a step that gave %s gave %s, %v", c.State, again.State, err2)
	}
	return c, err
}

func (h *history) check(t *rapid.T, old Request, c Change, refusal error) {
	state := old.State
	for _, e := range c.Events {
		if to := e.Subject.State; to != state && !slices.Contains(next[state], to) {
			t.Fatalf("%s went from %s to %s", e.Type, state, to)
		}
		state = e.Subject.State
		if e.Type == approval.EventClaimed {
			h.claims++
		}
		if refusal != nil && e.Type != approval.EventRefused && e.Actor != System {
			t.Fatalf("a refused input caused %s", e.Type)
		}
	}
	voters := c.voters()
	switch limit := c.Declared.Deadline; {
	case state != c.State:
		t.Fatalf("the last event says %s, and the request is %s", state, c.State)
	case h.claims > 1:
		t.Fatal("claimed twice")
	case c.Quorum < old.Quorum:
		t.Fatalf("the quorum fell from %d to %d", old.Quorum, c.Quorum)
	case len(slices.Compact(slices.Sorted(slices.Values(voters)))) != len(voters):
		t.Fatalf("somebody counts twice: %v", voters)
	case c.State.Open() && !limit.IsZero() && c.Due().After(limit):
		t.Fatalf("it is open until %v, past its own deadline %v", c.Due(), limit)
	case c.State == approval.TimedOut && c.DecidedBy != "":
		t.Fatalf("a timeout names %s", c.DecidedBy)
	case c.Overdue(h.w.Now):
		t.Fatalf("it is still overdue, and %s", c.State)
	}
}

func (h *history) decide(t *rapid.T) {
	by := rapid.SampledFrom(people).Draw(t, "by")
	choices := []approval.Choice{approval.Modify, approval.Reject, approval.Skip}
	d := approval.Decision{
		Decision: rapid.SampledFrom(append(slices.Repeat([]approval.Choice{approval.Approve}, 20), choices...)).Draw(t, "decision"),
		Revision: h.r.Revision - rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "behind"),
	}
	if d.Decision == approval.Modify || d.Decision == approval.Approve && rapid.IntRange(0, 4).Draw(t, "edit") == 4 {
		d.Parameters = parameters(t)
	}
	current := h.r.Advance(h.w)
	c, err := h.apply(t, func(r Request) (Change, error) { return r.Decide(by, d, h.w) })
	if err != nil || len(c.Events) == len(current.Events) {
		return
	}
	if current.State != approval.Pending || !slices.Contains(current.Assignees, by) {
		t.Fatalf("%s decided a request that was %s and assigned to %v", by, current.State, current.Assignees)
	}
	if d.Decision == approval.Approve && c.RiskLevel <= current.RiskLevel {
		h.approvedBy[c.Revision], h.digests[c.Revision] = append(h.approvedBy[c.Revision], by), c.Digest
	}
}

func (h *history) claim(t *rapid.T) {
	token, before := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "token"), h.claims
	c, _ := h.apply(t, func(r Request) (Change, error) { return r.Claim(approval.Claim{ClaimToken: token}, h.w) })
	if h.claims == before {
		return
	}
	call := c.Proposed()
	j, approvers := h.w.Judge(&call), slices.Compact(slices.Sorted(slices.Values(h.approvedBy[c.Revision])))
	bySilence := j.Terms.OnTimeout == policy.TimeoutApprove && c.Declared.FallbackOnTimeout != approval.Escalate
	switch {
	case j.Verdict == approval.Deny:
		t.Fatal("claimed though the policy denies it")
	case h.w.PausedBy != "":
		t.Fatal("claimed during a pause")
	case j.Verdict == approval.Ask && !bySilence && (len(approvers) < j.Terms.Quorum || h.digests[c.Revision] != Digest(&call, j.Environment, j.Evidence)):
		t.Fatalf("claimed with the approval of %v, where the policy wants %d", approvers, j.Terms.Quorum)
	}
}

func TestAnyHistoryKeepsThePromises(t *testing.T) {
	reached := map[approval.State]bool{}
	rapid.Check(t, func(t *rapid.T) {
		h := newHistory(t)
		t.Repeat(map[string]func(*rapid.T){
			"":       func(*rapid.T) { reached[h.r.State] = true },
			"decide": h.decide, "decide again": h.decide, "claim": h.claim,
			"report": func(t *rapid.T) {
				report := approval.Report{ClaimToken: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "token"), OK: new(rapid.Bool().Draw(t, "ok"))}
				_, _ = h.apply(t, func(r Request) (Change, error) { return r.Report(report, h.w) })
			},
			"hand over": func(t *rapid.T) {
				from, to := rapid.SampledFrom(people).Draw(t, "from"), rapid.SampledFrom(people).Draw(t, "to")
				_, _ = h.apply(t, func(r Request) (Change, error) { return r.HandOver(from, approval.HandOver{To: to}, h.w) })
			},
			"wait": func(t *rapid.T) {
				h.w.Now = h.w.Now.Add(rapid.SampledFrom([]time.Duration{time.Second, time.Minute, 30 * time.Minute, 4 * time.Hour, 24 * time.Hour}).Draw(t, "time"))
			},
			"something rarer": func(t *rapid.T) {
				switch rapid.IntRange(0, 5).Draw(t, "what") {
				case 0, 1:
					h.usePolicy(t, policies)
				case 2, 3:
					_, _ = h.apply(t, func(r Request) (Change, error) { return r.Advance(h.w), nil })
				case 4:
					h.w.PausedBy = rapid.SampledFrom([]string{"", "ana"}).Draw(t, "paused by")
				default:
					_, _ = h.apply(t, func(r Request) (Change, error) {
						return r.Cancel(approval.Principal{Name: r.Agent, Role: approval.RoleAgent}, h.w)
					})
				}
			},
		})
	})
	for _, name := range approval.Pending.Names() {
		if state := approval.State(name); !reached[state] && state != approval.Allowed {
			t.Errorf("no history reached %s, so the test proves too little", state)
		}
	}
}
