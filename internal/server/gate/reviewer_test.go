package gate_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/dialect"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/modeltest"
)

const (
	modelKey   = "opaque-model-credential"
	modelYes   = `{"decision":"allow","reason":"Routine."}`
	modelNo    = `{"decision":"deny","reason":"Too broad."}`
	decideHigh = "mode: decide, ceiling: high"
)

// A model answers each question when, and as, the test says.
type model struct {
	url       string
	questions chan question
}

type question struct {
	// sent is the path, the headers and the body.
	sent   string
	answer chan<- string
}

func newModel(t *testing.T) *model {
	m := &model{questions: make(chan question, 16)}
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		answer, d := make(chan string, 1), dialect.Chat
		if strings.HasSuffix(r.URL.Path, "/messages") {
			d = dialect.Messages
		}
		m.questions <- question{fmt.Sprint(r.URL.Path, r.Header, string(body)), answer}
		select {
		case text := <-answer:
			switch text {
			case "502":
				w.Header().Set("X-Should-Retry", "false")
				http.Error(w, "no use for "+modelKey, http.StatusBadGateway)
			case "529":
				w.Header().Set("Retry-After", "0")
				http.Error(w, `{"type":"error","error":{"type":"overloaded_error"}}`, 529)
			default:
				_, _ = io.WriteString(w, modeltest.Whole(d, "Let me see.", text))
			}
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(s.Close)
	m.url = s.URL
	return m
}

func (m *model) settings(more string) string {
	return fmt.Sprintf("auto_review:\n  reviewer: {url: %q, model: judge-1, api_key: %s, %s}\n", m.url+"/v1", modelKey, more)
}

func withModel(t *testing.T, more string) (*story, *model) {
	t.Parallel()
	m := newModel(t)
	return newStory(t, m.settings(more)), m
}

// askModel holds a call, and returns once the model has been asked about it.
func (s *story) askModel(m *model, c approval.Call) (*approval.Request, question) {
	s.t.Helper()
	r := s.hold(c)
	select {
	case q := <-m.questions:
		return r, q
	case <-time.After(20 * time.Second):
		s.t.Fatal("the model was not asked")
		return nil, question{}
	}
}

// heard waits until the model's answer about r is in the log, and checks r's state.
func (s *story) heard(r *approval.Request, want approval.State) *approval.Request {
	s.t.Helper()
	until(s.t, "the model has answered", func() bool {
		return slices.ContainsFunc(append(s.events(approval.EventModelAnswered), s.events(approval.EventDecided)...), func(e approval.Event) bool {
			return e.Subject.RequestID == r.ID && e.Actor.Method == approval.MethodModel
		})
	})
	return s.is(r, want)
}

func (s *story) modelSays(m *model, c approval.Call, answer string, want approval.State) *approval.Request {
	s.t.Helper()
	r, q := s.askModel(m, c)
	q.answer <- answer
	return s.heard(r, want)
}

// unlike returns a medium call that is like no other.
func unlike(name string) approval.Call { return call("frobnicate_"+name, `{}`) }

func TestABusyServiceIsAskedThreeTimes(t *testing.T) {
	s, m := withModel(t, decideHigh)
	for last, want := range map[string]approval.State{modelYes: approval.Approved, "529": approval.Pending} {
		r, q := s.askModel(m, unlike(string(want)))
		q.answer <- "529"
		(<-m.questions).answer <- "529"
		(<-m.questions).answer <- last
		s.heard(r, want)
	}
}

func TestAnAdviserSeesLittleAndDelaysNothing(t *testing.T) {
	for api, sent := range map[string][]string{
		"openai":    {"/v1/chat/completions", "Bearer " + modelKey},
		"anthropic": {"/v1/messages", "X-Api-Key:[" + modelKey, "max_tokens"},
	} {
		t.Run(api, func(t *testing.T) {
			s, m := withModel(t, "instructions: Builds are disposable., api: "+api)
			s.propose(shell("ls"), approval.Allowed)
			c := call("frobnicate", `{"password":"hunter2hunter2"}`)
			c.Action.Description, c.ContextWindow = "PROSE", approval.ContextWindow{
				Reasoning: "PROSE", RiskJustification: "PROSE", ConversationSnippet: "PROSE", OriginalUserRequest: "Log in with hunter2hunter2.",
			}
			c.ContextWindow.RelevantToolOutputs = append(c.ContextWindow.RelevantToolOutputs, []byte(`"PROSE"`))
			r, q := s.askModel(m, c)
			s.mentions(q.sent, append(sent, "frobnicate", "Log in with", "Builds are disposable.")...)
			if strings.Contains(q.sent, "PROSE") || strings.Contains(q.sent, "hunter2") || strings.Contains(q.sent, "temperature") {
				t.Errorf("the model got %s", q.sent)
			}
			q.answer <- modelYes
			s.mentions(fmt.Sprint(s.heard(r, approval.Pending).Notes), "judge-1 would allow", "Routine.")
			if got := s.linked("Let me see.", r.ID); got.Reviewer != approval.OwnReviewer || got.RawText != modelYes {
				t.Errorf("the record is %+v", got)
			}
			edited := s.must(s.decide("ana", r, approval.Decision{Decision: approval.Modify, Parameters: []byte(`{"n":2}`)}))
			if noted(edited, "note.model_allow") {
				t.Error("the opinion outlived the parameters that it was about")
			}
			var policy []byte
			if err := s.as("bot").Send(t.Context(), http.MethodGet, "/v1/policy", nil, &policy); err != nil || strings.Contains(string(policy)+string(s.export()), modelKey) {
				t.Errorf("%v, or the key is in the policy or the log", err)
			}
		})
	}
}

func TestAModelsApprovalIsNoPersons(t *testing.T) {
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		m := newModel(t)
		s := newStory(t, m.settings(decideHigh), db)
		r := s.modelSays(m, low(), modelYes, approval.Approved)
		if r.DecidedBy != "" || len(r.Approvals) != 0 || r.DecidedByModel != "judge-1" {
			t.Errorf("got %+v", r)
		}
		s.refused(approval.ErrAlreadyDecided, "by the model judge-1")(s.decide("ana", r, approval.Decision{Decision: approval.Approve}))
		s.AddPerson("dee") // so that the claim judges the call again
		s.run(r, true)
		s.wantEvents(approval.EventGrantCreated, 0)

		r = s.modelSays(m, low(), modelYes, approval.Approved)
		if r = s.must(s.decide("ana", r, approval.Decision{Decision: approval.Reject})); r.State != approval.Rejected || r.DecidedBy != "ana" || r.DecidedByModel != "" {
			t.Errorf("overruled: %+v", r)
		}

		r = s.modelSays(m, medium(), modelYes, approval.Approved)
		s.SetSettings(m.settings(decideHigh) + "rules: [{name: careful, when: 'true', then: ask}]")
		s.refused(approval.ErrNotApproved)(s.claim(r, "first-attempt-0123456789"))
		if r = s.is(r, approval.Pending); r.DecidedByModel != "" {
			t.Errorf("returned: %+v", r)
		}
		s.verifyLog()
	})
}

func TestWhatAModelMayNotSettle(t *testing.T) {
	s, m := withModel(t, "mode: decide, ceiling: medium")
	for _, c := range []approval.Call{
		high(), critical(), gatetest.Ask("Ship it?", approval.Medium), with(unlike("asked"), func(c *approval.Call) { c.AlwaysAsk = true }),
	} {
		if r := s.modelSays(m, c, modelYes, approval.Pending); !noted(r, "note.model_allow") {
			t.Errorf("%s has the notes %v", c.Parameters, r.Notes)
		}
	}
	s.must(s.claim(s.modelSays(m, medium(), modelYes, approval.Approved), "first-attempt-0123456789"))
	s.Advance(20 * time.Minute) // and its outcome is unknown
	s.modelSays(m, medium(), modelYes, approval.Pending)

	r, q := s.askModel(m, unlike("refused"))
	s.must(s.decide("ana", r, approval.Decision{Decision: approval.Reject}))
	q.answer <- modelYes
	s.heard(r, approval.Rejected)
	s.Advance(10 * time.Minute)
	s.modelSays(m, unlike("refused"), modelYes, approval.Pending)

	for name, meanwhile := range map[string]func(*approval.Request){
		"edited": func(r *approval.Request) {
			s.must(s.decide("ana", r, approval.Decision{Decision: approval.Modify, Parameters: []byte(`{"n":2}`)}))
		},
		"demoted": func(*approval.Request) { s.SetSettings(m.settings("mode: advise")) },
		"stricter": func(*approval.Request) {
			s.SetSettings(m.settings(decideHigh) + "rules: [{name: careful, when: 'true', then: ask}]")
		},
		"paused": func(*approval.Request) {
			if err := s.as("ana").Send(t.Context(), http.MethodPost, "/v1/executions/paused/pause", nil, nil); err != nil {
				t.Fatal(err)
			}
		},
	} {
		s.SetSettings(m.settings(decideHigh))
		r, q := s.askModel(m, with(unlike(name), func(c *approval.Call) { c.ExecutionID = name }))
		meanwhile(r)
		q.answer <- modelYes
		s.heard(r, approval.Pending)
	}
}

func TestRepeatedDenialsGoToAPerson(t *testing.T) {
	s, m := withModel(t, decideHigh)
	var r *approval.Request
	for _, name := range []string{"a", "b", "c"} {
		r = s.modelSays(m, unlike(name), modelNo, approval.Rejected)
	}
	if s.mentions(r.Feedback, "automatic reviewer"); strings.Contains(r.Feedback, "Too broad") {
		t.Errorf("the agent's model is told %q", r.Feedback)
	}
	if got := s.modelSays(m, unlike("d"), modelYes, approval.Pending); !noted(got, "note.model_breaker") {
		t.Errorf("the notes are %v", got.Notes)
	}
	s.refused(approval.ErrAlreadyDecided, "fermata reopen")(s.decide("ana", r, approval.Decision{Decision: approval.Approve}))
	s.run(s.approve("ana", s.must(s.as("ana").Reopen(t.Context(), r.ID))), true)
	s.Advance(61 * time.Minute)
	s.modelSays(m, unlike("e"), modelYes, approval.Approved)
}

func TestDenialsThatSettledNothingCountToo(t *testing.T) {
	s, m := withModel(t, "mode: decide, ceiling: medium")
	s.modelSays(m, high(), modelNo, approval.Pending) // above the ceiling, so it does not
	s.modelSays(m, with(unlike("a"), func(c *approval.Call) { c.AlwaysAsk = true }), modelNo, approval.Pending)
	r, q := s.askModel(m, unlike("b"))
	s.must(s.as("bot").Cancel(t.Context(), r.ID))
	q.answer <- modelNo
	s.heard(r, approval.Cancelled)
	s.modelSays(m, unlike("c"), modelNo, approval.Rejected)
	s.modelSays(m, unlike("d"), modelYes, approval.Pending)
}

func TestAModelThatFailsLeavesItToAPerson(t *testing.T) {
	s, m := withModel(t, decideHigh)
	want := func(r *approval.Request, verdict approval.Opinion, ending approval.Ending) {
		t.Helper()
		got := s.autoReviews("").Items[0]
		if got.RequestID != r.ID || got.Verdict != verdict || got.Ending != ending || strings.Contains(got.Fault, modelKey) || !noted(r, "note.model_"+string(verdict)) {
			t.Errorf("the record is %+v, and the notes %v", got, r.Notes)
		}
		s.run(s.approve("ana", r), true)
	}
	want(s.modelSays(m, medium(), "502", approval.Pending), "failed", approval.EndError)
	for _, reply := range []string{`{"decision":"deny","DECISION":"allow"}`, `{"decision":"deny","decision":"allow"}`, "Sure: " + modelYes, `{"decision":"ALLOW"}`, "",
		`{"decision":"allow"}`, `{"decision":"allow","reason":" "}`} {
		want(s.modelSays(m, medium(), reply, approval.Pending), "error", approval.EndStop)
	}
	want(s.heard(s.hold(call("frobnicate", object("text", strings.Repeat("word ", 20_000)))), approval.Pending), "failed", approval.EndNotSent)
	s.SetSettings(m.settings(decideHigh + ", timeout: 50ms"))
	want(s.heard(s.hold(medium()), approval.Pending), "failed", approval.EndTimeout)
}

func TestARestartLeavesTheRequestWithPeople(t *testing.T) {
	s, m := withModel(t, decideHigh)
	r, _ := s.askModel(m, unlike("first"))
	s.Restart()
	s.modelSays(m, unlike("second"), modelYes, approval.Approved)
	s.wantEvents(approval.EventModelAsked, 2)
	s.approve("ana", s.is(r, approval.Pending))
}

func TestOneReplicaAsks(t *testing.T) {
	m := newModel(t)
	s, _ := withReplica(t, m.settings(decideHigh)+"  keep: 1d\n")
	var asked []question
	for _, name := range []string{"a", "b", "c", "d"} {
		_, q := s.askModel(m, unlike(name))
		s.mentions(q.sent, "frobnicate_"+name)
		asked = append(asked, q)
	}
	for _, q := range asked {
		q.answer <- modelYes
	}
	until(t, "all are decided", func() bool { return len(s.events(approval.EventDecided)) == len(asked) })
	if s.wantEvents(approval.EventModelAsked, len(asked)); len(m.questions) != 0 {
		t.Errorf("the model was asked %d times too often", len(m.questions))
	}
}
