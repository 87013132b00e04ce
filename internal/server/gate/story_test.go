package gate_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// A story drives a real server over HTTP, with the agent "bot" and the people
// "admin", "ana", "ben" (both in ops) and "cy". At its end the log must verify.
type story struct {
	*gatetest.Gate
	t       *testing.T
	clients map[string]*client.Client
}

func newStory(t *testing.T, settings string, options ...func(*server.Options)) *story {
	t.Helper()
	s := &story{Gate: gatetest.New(t, settings, options...), t: t, clients: map[string]*client.Client{}}
	s.know("admin", s.AdminToken)
	s.know("bot", s.Add(approval.Principal{Name: "bot", Role: approval.RoleAgent, Owner: "admin"}))
	s.know("ana", s.AddPerson("ana", "ops", "dba"))
	s.know("ben", s.AddPerson("ben", "ops"))
	s.know("cy", s.AddPerson("cy"))
	return s
}

// tell runs a story on each database.
func tell(t *testing.T, settings string, run func(*testing.T, *story)) {
	t.Parallel()
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		s := newStory(t, settings, db)
		run(t, s)
		s.verifyLog()
	})
}

func (s *story) know(name, token string) {
	s.clients[name] = client.New(s.URL, token, client.WithRetry(2*time.Second))
}

func (s *story) as(name string) *client.Client { return s.clients[name] }

func call(tool, parameters string) approval.Call {
	return approval.Call{
		Action: approval.Action{ToolName: tool}, Parameters: json.RawMessage(parameters), ExecutionID: "run-1",
		Workspace: approval.Workspace{Cwd: "/home/dev/project", Root: "/home/dev/project", Home: "/home/dev"},
	}
}

func shell(command string) approval.Call { return call("shell", object("command", command)) }

func object(key, value string) string {
	data, _ := wire.Marshal(map[string]string{key: value})
	return string(data)
}

// The calls that stories are about, one of each risk. They are never run.
func medium() approval.Call { return call("frobnicate", `{"n":1}`) }
func high() approval.Call   { return shell("rm -rf ../old") }
func low() approval.Call {
	return with(call("create_note", `{"text":"hello"}`), func(c *approval.Call) { c.Environment = approval.Prod })
}
func critical() approval.Call {
	return with(high(), func(c *approval.Call) { c.Environment = approval.Prod })
}

func with(c approval.Call, change func(*approval.Call)) approval.Call {
	change(&c)
	return c
}

func keyed(c approval.Call, key string) approval.Call {
	c.IdempotencyKey = key
	return c
}

func (s *story) must(r *approval.Request, err error) *approval.Request {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
	return r
}

func (s *story) propose(c approval.Call, want approval.State) *approval.Request {
	s.t.Helper()
	r := s.must(s.as("bot").Propose(s.t.Context(), c))
	if r.State != want {
		s.t.Fatalf("proposed %s: it is %s (%s), want %s", c.Parameters, r.State, r.Reason, want)
	}
	return r
}

func (s *story) hold(c approval.Call) *approval.Request {
	s.t.Helper()
	return s.propose(c, approval.Pending)
}

func (s *story) decide(who string, r *approval.Request, d approval.Decision) (*approval.Request, error) {
	return s.as(who).Decide(s.t.Context(), r.ID, d)
}

var (
	yes      = approval.Decision{Decision: approval.Approve}
	no       = approval.Decision{Decision: approval.Reject, Reason: "that folder is in use"}
	remember = approval.Decision{Decision: approval.Approve, Scope: approval.Remember}
)

func (s *story) approve(who string, r *approval.Request) *approval.Request {
	s.t.Helper()
	return s.must(s.decide(who, r, yes))
}

func (s *story) claim(r *approval.Request, token string) (*approval.Request, error) {
	return s.as("bot").Claim(s.t.Context(), r.ID, approval.Claim{ClaimToken: token})
}

func (s *story) report(r *approval.Request, token string, ok bool) (*approval.Request, error) {
	return s.as("bot").Report(s.t.Context(), r.ID, approval.Report{ClaimToken: token, OK: &ok})
}

// run claims an approved request and reports its result.
func (s *story) run(r *approval.Request, ok bool) {
	s.t.Helper()
	s.must(s.claim(r, "attempt"))
	s.must(s.report(r, "attempt", ok))
}

// is returns the request as a person sees it now, which must be in this state.
func (s *story) is(r *approval.Request, want approval.State) *approval.Request {
	s.t.Helper()
	got := s.must(s.as("admin").Get(s.t.Context(), r.ID))
	if got.State != want {
		s.t.Fatalf("the request is %s (%s), want %s", got.State, got.Reason, want)
	}
	return got
}

// refused returns a check that a call failed with this code, mentioning these words.
func (s *story) refused(code approval.Code, words ...string) func(any, error) {
	return func(_ any, err error) {
		s.t.Helper()
		if !errors.Is(err, code) {
			s.t.Fatalf("got %v, want %s", err, code)
		}
		s.mentions(err.Error(), words...)
	}
}

func (s *story) mentions(text string, words ...string) {
	s.t.Helper()
	for _, w := range words {
		if !strings.Contains(text, w) {
			s.t.Errorf("%q does not mention %q", text, w)
		}
	}
}

func (s *story) assigned(r *approval.Request, want ...string) {
	s.t.Helper()
	if got := s.is(r, approval.Pending).Assignees; !slices.Equal(got, want) {
		s.t.Fatalf("assigned to %v, want %v", got, want)
	}
}

func noted(r *approval.Request, key string) bool {
	return slices.ContainsFunc(r.Notes, func(m approval.Message) bool { return m.Key == key })
}

func (s *story) export() []byte {
	s.t.Helper()
	var b bytes.Buffer
	if err := s.as("admin").ExportAudit(s.t.Context(), &b); err != nil {
		s.t.Fatal(err)
	}
	return b.Bytes()
}

// events returns the logged events of a type.
func (s *story) events(eventType string) []approval.Event {
	s.t.Helper()
	var events []approval.Event
	for line := range bytes.Lines(s.export()) {
		var e approval.Event
		if err := wire.Strict(line, &e); err != nil {
			s.t.Fatal(err)
		}
		if e.Type == eventType {
			events = append(events, e)
		}
	}
	return events
}

func (s *story) wantEvents(eventType string, n int) []approval.Event {
	s.t.Helper()
	events := s.events(eventType)
	if len(events) != n {
		s.t.Fatalf("the log has %d %s events, want %d", len(events), eventType, n)
	}
	return events
}

func (s *story) checkpoint() audit.Head {
	s.t.Helper()
	note, err := s.as("admin").AuditCheckpoint(s.t.Context())
	key, err2 := s.as("admin").AuditKey(s.t.Context())
	head, err3 := audit.OpenCheckpoint(note, key)
	if err := errors.Join(err, err2, err3); err != nil {
		s.t.Fatal(err)
	}
	return head
}

func (s *story) verifyLog() {
	s.t.Helper()
	head := s.checkpoint()
	if _, err := audit.Verify(bytes.NewReader(s.export()), head); err != nil {
		s.t.Fatal(err)
	}
}
