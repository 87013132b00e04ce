package faults

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// A team has a client for each of the cast, all for one server.
type team map[string]*client.Client

// enrol adds the cast to a gate, and returns their tokens.
func enrol(ctx context.Context, admin *client.Client) map[string]string {
	tokens := map[string]string{}
	for _, name := range append(approvers[:], sceptic, agent) {
		p := approval.Principal{Name: name, Role: approval.RoleApprover}
		if name == agent {
			p.Role = approval.RoleAgent
		}
		tokens[name] = must(admin.AddPrincipal(ctx, p)).Token
	}
	return tokens
}

func newTeam(url string, tokens map[string]string, options ...client.Option) team {
	t := team{}
	for name, token := range tokens {
		t[name] = once(url, token, options...)
	}
	return t
}

func (c call) proposal() approval.Call {
	p := gatetest.Ask(c.key, c.risk)
	p.ExecutionID = c.key
	if c.padding > 0 {
		p.Parameters = must(wire.Marshal(map[string]string{"action": c.key, "padding": strings.Repeat("word ", c.padding/5)}))
	}
	return p
}

func (t team) send(ctx context.Context, s step, id string) (*approval.Request, error) {
	switch s.verb {
	case propose:
		return t[agent].Propose(ctx, s.proposal())
	case approve:
		return t[s.with].Decide(ctx, id, approval.Decision{Decision: approval.Approve})
	case reject:
		return t[sceptic].Decide(ctx, id, approval.Decision{Decision: approval.Reject})
	case cancel:
		return t[agent].Cancel(ctx, id)
	case claim:
		return t[agent].Claim(ctx, id, approval.Claim{ClaimToken: s.with, LeaseSecs: 24 * 60 * 60})
	case report:
		return t[agent].Report(ctx, id, approval.Report{ClaimToken: s.with, OK: new(true)})
	default:
		return t[agent].Get(ctx, id)
	}
}

func (t team) checkpoint(ctx context.Context) audit.Head {
	c := t[sceptic].With(client.WithRetry(10 * time.Second)) // after a cut, a replica finds its connections dead one by one
	return must(audit.OpenCheckpoint(must(c.AuditCheckpoint(ctx)), must(c.AuditKey(ctx))))
}

// A history is all that the clients asked and were told, call by call.
type history struct {
	start time.Time

	mu    sync.Mutex
	steps map[call][]porcupine.Operation
	ids   map[call]string
	// orders has the attempts at each order's refunds.
	orders      map[int64][]porcupine.Operation
	total, lost int
}

func newHistory() *history {
	return &history{start: time.Now(), steps: map[call][]porcupine.Operation{}, ids: map[call]string{}, orders: map[int64][]porcupine.Operation{}}
}

// id returns a call's request, once an answer has named it.
func (h *history) id(c call) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ids[c]
}

// do makes one attempt at a step.
func (h *history) do(ctx context.Context, t team, s step) answer {
	a, _ := h.record(s, func() (*approval.Request, error) { return t.send(ctx, s, h.id(s.call)) })
	return a
}

// record notes an attempt at a step, however it is made.
func (h *history) record(s step, attempt func() (*approval.Request, error)) (a answer, err error) {
	op := porcupine.Operation{Input: s, Call: int64(time.Since(h.start))}
	r, err := attempt()
	op.Return = int64(time.Since(h.start))
	switch {
	case err == nil:
		a = answer{id: r.ID, state: r.State, votes: len(r.Approvals)}
	case errors.Is(err, client.ErrUnreachable):
		op.Return = math.MaxInt64
	default:
		a.refusal = approval.AsProblem(err).Code
	}
	op.Output = a

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.total++; a.lost() {
		h.lost++
	} else if a.id != "" {
		h.ids[s.call] = a.id
	}
	if !a.lost() || s.verb != get { // a lost read says nothing, and would only widen the search
		h.steps[s.call] = append(h.steps[s.call], op)
	}
	return a, err
}

// check reads each call's final state from a gate that is well again. Then it
// wants each call's steps to fit the model in some order that their times
// allow, and the log to tell the same story.
func (h *history) check(t *testing.T, cast team, checkpoints ...audit.Head) {
	t.Helper()
	final := map[call]answer{}
	for _, c := range slices.Collect(maps.Keys(h.steps)) {
		// Proposing again also finds a request whose first answer was lost.
		if final[c] = h.do(t.Context(), cast, step{call: c, verb: propose}); final[c].id == "" {
			t.Fatalf("%s: the final read got %v", c.key, final[c])
		}
	}
	h.retryRefunds(t.Context(), cast)
	stories, events := readLog(t, cast, append(checkpoints, cast.checkpoint(t.Context())))
	failures, outcomes := 0, map[approval.State]int{}
	for c, steps := range h.steps {
		story := stories[final[c].id]
		if err := errors.Join(linearizable(lifeOfACall, withoutLostRepeats(steps)), tells(story, steps, final[c])); err != nil {
			t.Errorf("%s: %v\n%s", c.key, err, transcript(steps, story))
			if failures++; failures == 3 {
				t.FailNow()
			}
		}
		delete(stories, final[c].id)
		outcomes[final[c].state]++
	}
	h.checkBudgets(t, stories)
	for id, story := range stories {
		if len(story) != 1 || story[0].Type != approval.EventDenied {
			t.Errorf("the log has the request %s, which no call accounts for\n%s", id, transcript(nil, story))
		}
	}
	t.Logf("%d calls, %d steps, %d unanswered, %d events; in the end: %v", len(h.steps), h.total, h.lost, events, outcomes)
}

var lifeOfACall = porcupine.Model{
	Init: func() any { return model{} },
	Step: func(m, s, a any) (bool, any) { return m.(model).allows(s.(step), a.(answer)) },
}

// withoutLostRepeats keeps only the first of equal steps that got no answer. Such a step can change the
// model only once, and the first can do so whenever a later one could. Each would double the checker's work.
func withoutLostRepeats(steps []porcupine.Operation) []porcupine.Operation {
	seen := map[step]bool{}
	inOrder := slices.SortedFunc(slices.Values(steps), func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	return slices.DeleteFunc(inOrder, func(o porcupine.Operation) (repeat bool) {
		if s := o.Input.(step); o.Output.(answer).lost() {
			repeat, seen[s] = seen[s], true
		}
		return repeat
	})
}

func linearizable(promise porcupine.Model, steps []porcupine.Operation) error {
	switch porcupine.CheckOperationsTimeout(promise, steps, time.Minute) {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		return errors.New("the history is not linearizable")
	default:
		return errors.New("the history is too tangled to check")
	}
}

// readLog verifies the log, which must pass through each checkpoint in turn,
// and returns each request's events and the number of all events.
func readLog(t *testing.T, cast team, checkpoints []audit.Head) (map[string][]approval.Event, int64) {
	t.Helper()
	var log bytes.Buffer
	must(0, cast[sceptic].ExportAudit(t.Context(), &log))
	var chain audit.Verifier
	stories := map[string][]approval.Event{}
	for line := range bytes.Lines(log.Bytes()) {
		var e approval.Event
		if err := errors.Join(chain.Add(bytes.TrimSpace(line)), wire.Unmarshal(line, &e)); err != nil {
			t.Fatalf("the log does not verify: %v", err)
		}
		for len(checkpoints) > 0 && checkpoints[0] == chain.Head() {
			checkpoints = checkpoints[1:]
		}
		if id := e.Subject.RequestID; id != "" {
			stories[id] = append(stories[id], e)
		}
	}
	if len(checkpoints) > 0 {
		t.Fatalf("the log does not hold the checkpoint at position %d", checkpoints[0].Position)
	}
	return stories, chain.Head().Position
}

// tells wants a request's events to hold each acknowledged change once, nothing
// that nobody asked for, and the state that the request ended in.
func tells(story []approval.Event, steps []porcupine.Operation, final answer) error {
	logged := map[string]bool{}
	for _, e := range story {
		if change := changeOf(e); change != "" && logged[change] {
			return fmt.Errorf("the log has %q twice", change)
		} else if change != "" {
			logged[change] = true
		}
	}
	unasked := maps.Clone(logged)
	for _, op := range steps {
		s, a := op.Input.(step), op.Output.(answer)
		change := string(s.verb)
		if s.verb == approve {
			change = s.String()
		}
		if a.id != "" && s.verb != get && !logged[change] {
			return fmt.Errorf("the log lacks the acknowledged %q", change)
		}
		if a.refusal == "" {
			delete(unasked, change)
		}
	}
	if len(unasked) > 0 {
		return fmt.Errorf("the log has %q, which was refused or never asked for", slices.Sorted(maps.Keys(unasked)))
	}
	if logged := story[len(story)-1].Subject.State; logged != final.state {
		return fmt.Errorf("the log ends at %s, and the request is %s", logged, final.state)
	}
	return nil
}

// changeOf names the step that an event records, or is empty for one that may repeat.
func changeOf(e approval.Event) string {
	switch e.Type {
	case approval.EventRefused, approval.EventRenewed:
		return ""
	case approval.EventRequested:
		return string(propose)
	case approval.EventVoted, approval.EventDecided:
		if e.Subject.State == approval.Rejected {
			return string(reject)
		}
		return step{verb: approve, with: e.Actor.Name}.String()
	case approval.EventCancelled:
		return string(cancel)
	case approval.EventClaimed:
		return string(claim)
	case approval.EventCompleted:
		return string(report)
	default:
		return e.Type
	}
}

func transcript(steps []porcupine.Operation, story []approval.Event) string {
	var b strings.Builder
	for _, op := range steps {
		fmt.Fprintf(&b, "  %v to %v: %v: %v\n", time.Duration(op.Call), time.Duration(op.Return), op.Input, op.Output)
	}
	for _, e := range story {
		fmt.Fprintf(&b, "  event %d: %s by %s, then %s\n", e.ID, e.Type, e.Actor.Name, e.Subject.State)
	}
	return b.String()
}
