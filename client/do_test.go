package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

// A stage is a real gate, an agent that reaches it over a breakable link, and a person.
type stage struct {
	*gatetest.Gate
	t             *testing.T
	link          *testenv.Relay
	agent, person *client.Client
	runs          atomic.Int32
}

func newStage(t *testing.T, settings string) *stage {
	t.Parallel()
	g := gatetest.New(t, settings)
	link := testenv.NewRelay(t, g.URL)
	return &stage{Gate: g, t: t, link: link, agent: client.New(link.URL, g.AddAgent("bot")), person: client.New(g.URL, g.AdminToken)}
}

func sql(query string) approval.Call {
	return approval.Call{Action: approval.Action{ToolName: approval.ToolSQL}, Parameters: wire.Member("query", query)}
}

func risky() approval.Call { return sql("DROP TABLE orders") }

func harmless() approval.Call {
	return approval.Call{Action: approval.Action{ToolName: approval.ToolWebSearch}, Parameters: wire.Member("query", "fermata")}
}

// run is a function that counts its runs.
func (s *stage) run(context.Context, json.RawMessage) (any, error) {
	return s.runs.Add(1), nil
}

func (s *stage) decide(id string, choice approval.Choice) {
	if _, err := s.person.Decide(s.t.Context(), id, approval.Decision{Decision: choice, Reason: "my reason"}); err != nil {
		s.t.Error(err)
	}
}

func (s *stage) answer(choice approval.Choice) client.DoOption {
	return client.OnHeld(func(r *approval.Request) { s.decide(r.ID, choice) })
}

func (s *stage) want(id string, state approval.State, runs int32) *approval.Request {
	s.t.Helper()
	r := must[*approval.Request](s.t)(s.person.Get(s.t.Context(), id))
	if r.State != state || s.runs.Load() != runs {
		s.t.Fatalf("the request is %s after %d runs; want %s after %d", r.State, s.runs.Load(), state, runs)
	}
	return r
}

func must[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func through(f roundTripper) client.Option { return client.WithHTTPClient(&http.Client{Transport: f}) }

func TestAnAllowedCallRunsWithItsOwnParameters(t *testing.T) {
	s := newStage(t, "")
	call := harmless()
	call.Parameters = wire.Member("query", strings.Repeat("more than the gate keeps ", 1000))
	_, err := s.agent.Do(t.Context(), call, func(_ context.Context, parameters json.RawMessage) (any, error) {
		if s.runs.Add(1); string(parameters) != string(call.Parameters) {
			t.Errorf("ran with %.80s", parameters)
		}
		return nil, nil
	})
	if err != nil || s.runs.Load() != 1 {
		t.Fatalf("%d runs, error %v", s.runs.Load(), err)
	}
}

func TestEachRefusalHasItsKindAndTheGatesFeedback(t *testing.T) {
	s := newStage(t, `rules: [{name: never, when: 'parameters.query contains "denied"', then: deny}]`)
	for table, c := range map[string]struct {
		held client.DoOption
		want error
	}{
		"denied":    {s.answer(approval.Approve), client.ErrDenied},
		"rejected":  {s.answer(approval.Reject), client.ErrRejected},
		"skipped":   {s.answer(approval.Skip), client.ErrSkipped},
		"cancelled": {client.OnHeld(func(r *approval.Request) { must[*approval.Request](t)(s.person.Cancel(t.Context(), r.ID)) }), client.ErrCancelled},
		"late":      {client.OnHeld(func(*approval.Request) { s.Advance(5 * time.Hour) }), client.ErrTimedOut},
	} {
		r, err := s.agent.Do(t.Context(), sql("DROP TABLE "+table), s.run, c.held)
		wantError(t, err, c.want)
		if r.Feedback == "" || err.Error() != r.Feedback || s.runs.Load() != 0 {
			t.Errorf("%s: error %q, feedback %q, %d runs", table, err, r.Feedback, s.runs.Load())
		}
	}
}

func TestAWaitOutlastsARestartAndACutLink(t *testing.T) {
	s := newStage(t, "")
	var (
		id     string
		mended sync.Once
	)
	agent := s.agent.With(client.WithRetryNotice(func(error) {
		mended.Do(func() {
			s.Restart()
			s.decide(id, approval.Approve)
			s.link.Restore()
		})
	}))
	r := must[*approval.Request](t)(agent.Do(t.Context(), risky(), s.run, client.OnHeld(func(r *approval.Request) {
		id = r.ID
		s.link.Cut()
	})))
	s.want(r.ID, approval.Completed, 1)
}

func TestALinkThatStaysCutRunsNothingThoughAPersonApproves(t *testing.T) {
	s := newStage(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	agent := s.agent.With(client.WithRetryNotice(func(error) { cancel() }))
	r, err := agent.Do(ctx, risky(), s.run, client.OnHeld(func(r *approval.Request) {
		s.link.Cut()
		s.decide(r.ID, approval.Approve)
	}))
	wantError(t, err, client.ErrUnreachable)
	s.want(r.ID, approval.Approved, 0)

	s.link.Restore()
	must[*approval.Request](t)(s.agent.Do(t.Context(), risky(), s.run))
	s.want(r.ID, approval.Completed, 1)
}

func TestEveryFirstAnswerIsLostAndTheCallStillRunsOnce(t *testing.T) {
	s := newStage(t, "")
	lost := map[string]bool{}
	agent := s.agent.With(through(func(req *http.Request) (*http.Response, error) {
		resp, err := http.DefaultTransport.RoundTrip(req)
		if err == nil && !lost[req.URL.Path] {
			lost[req.URL.Path] = true
			resp.Body.Close()
			return nil, errors.New("lost on the way back")
		}
		return resp, err
	}))
	r := must[*approval.Request](t)(agent.Do(t.Context(), risky(), s.run, s.answer(approval.Approve)))
	s.want(r.ID, approval.Completed, 1)
	if len(lost) != 4 {
		t.Errorf("lost the answers of %v; want those of propose, wait, claim and result", lost)
	}
}

func TestACallWhoseRequestAnotherClaimedNeedsItsOwnApproval(t *testing.T) {
	s := newStage(t, "")
	var ids []string
	r := must[*approval.Request](t)(s.agent.Do(t.Context(), risky(), s.run, client.OnHeld(func(r *approval.Request) {
		s.decide(r.ID, approval.Approve)
		if ids = append(ids, r.ID); len(ids) == 1 {
			must[*approval.Request](t)(s.agent.Claim(t.Context(), r.ID, approval.Claim{ClaimToken: "the rival's"}))
		}
	})))
	if len(ids) != 2 || ids[0] == r.ID {
		t.Fatalf("was held as %v and ran as %s", ids, r.ID)
	}
	s.want(ids[0], approval.Executing, 1)
	s.want(r.ID, approval.Completed, 1)
}

func TestAKeyRunsOnceAndGivesEveryCallerTheResult(t *testing.T) {
	s := newStage(t, "")
	call := risky()
	call.IdempotencyKey = "step-3"
	first := must[*approval.Request](t)(s.agent.Propose(t.Context(), call))
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if r, err := s.agent.Do(t.Context(), call, s.run); err != nil || string(r.Result.Output) != "1" {
				t.Errorf("got %+v, %v", r, err)
			}
		})
	}
	s.decide(first.ID, approval.Approve)
	callers.Wait()
	s.want(first.ID, approval.Completed, 1)

	read := harmless()
	read.IdempotencyKey = "step-4"
	must[*approval.Request](t)(s.agent.Do(t.Context(), read, s.run))
	s.want(must[*approval.Request](t)(s.agent.Do(t.Context(), read, s.run)).ID, approval.Allowed, 2)
}

func TestAFailureIsReportedAndUndoneAndItsKeyIsSpent(t *testing.T) {
	s := newStage(t, "")
	call := risky()
	call.IdempotencyKey = "step-3"
	errDisk, errUndo := errors.New("disk full"), errors.New("no backup")
	r, err := s.agent.Do(t.Context(), call, func(context.Context, json.RawMessage) (any, error) { return nil, errDisk },
		s.answer(approval.Approve), client.WithUndo(func(context.Context) error { return errUndo }))
	wantError(t, err, errDisk)
	wantError(t, err, errUndo)
	r = s.want(r.ID, approval.Failed, 0)
	if !strings.Contains(string(r.Result.Output), "disk full") || r.Undo == nil || r.Undo.OK {
		t.Errorf("result %s, undo %+v", r.Result.Output, r.Undo)
	}
	_, err = s.agent.Do(t.Context(), call, s.run)
	wantError(t, err, client.ErrTaken)
	s.want(r.ID, approval.Failed, 0)
}

func TestARejectionUndoesOnlyUnderRollbackAndOnlyOnce(t *testing.T) {
	s := newStage(t, "")
	undone := 0
	undo := client.WithUndo(func(context.Context) error { undone++; return nil })
	rollback := sql("DROP TABLE invoices")
	rollback.FallbackOnReject = approval.Rollback
	for i, call := range []approval.Call{risky(), rollback, rollback} {
		r, err := s.agent.Do(t.Context(), call, s.run, s.answer(approval.Reject), undo)
		wantError(t, err, client.ErrRejected)
		if undone != min(i, 1) || (r.Undo != nil) != (i > 0) {
			t.Errorf("call %d: undone %d times, recorded as %+v", i, undone, r.Undo)
		}
	}
}

func TestAPanicIsReportedAndPassedOn(t *testing.T) {
	s := newStage(t, "")
	held := must[*approval.Request](t)(s.agent.Propose(t.Context(), risky()))
	defer func() {
		if v := recover(); v != "boom" {
			t.Errorf("recovered %v", v)
		}
		s.want(held.ID, approval.Failed, 0)
	}()
	_, _ = s.agent.Do(t.Context(), risky(), func(context.Context, json.RawMessage) (any, error) { panic("boom") }, s.answer(approval.Approve))
}

func TestTheLeaseIsRenewedAndItsLossStopsTheFunction(t *testing.T) {
	s := newStage(t, "")
	r, err := s.agent.Do(t.Context(), risky(), func(ctx context.Context, _ json.RawMessage) (any, error) {
		for e, err := range s.person.Events(ctx, 0) {
			if err != nil {
				return nil, errors.New("stopped before any renewal")
			} else if e.Type == approval.EventRenewed {
				break
			}
		}
		s.Advance(time.Minute)
		<-ctx.Done()
		return nil, context.Cause(ctx)
	}, s.answer(approval.Approve), client.WithLease(2*time.Second))
	wantError(t, err, client.ErrClaimLost)
	s.want(r.ID, approval.Failed, 0) // the late result still resolves it
}

func TestAPauseHoldsAnApprovedCallUntilItEnds(t *testing.T) {
	s := newStage(t, "")
	sawPause := false
	r := must[*approval.Request](t)(s.agent.Do(t.Context(), risky(), s.run, client.OnHeld(func(r *approval.Request) {
		if sawPause = r.State == approval.Approved; sawPause {
			s.want(r.ID, approval.Approved, 0)
			wantError(t, s.person.ResumeAll(t.Context()), nil)
			return
		}
		s.decide(r.ID, approval.Approve)
		wantError(t, s.person.PauseAll(t.Context()), nil)
	})))
	if s.want(r.ID, approval.Completed, 1); !sawPause {
		t.Error("the pause was not noticed")
	}
}

func TestAResultThatCannotBeDeliveredDoesNotInviteARetry(t *testing.T) {
	s := newStage(t, "")
	r, err := s.agent.With(client.WithRetry(0)).Do(t.Context(), risky(), func(ctx context.Context, p json.RawMessage) (any, error) {
		s.link.Cut()
		return s.run(ctx, p)
	}, s.answer(approval.Approve))
	lost, ok := errors.AsType[*client.UnreportedError](err)
	if !ok || errors.Is(err, client.ErrUnreachable) {
		t.Fatalf("got %v", err)
	}
	s.link.Restore()
	must[*approval.Request](t)(s.agent.Report(t.Context(), lost.RequestID, lost.Report))
	s.want(r.ID, approval.Completed, 1)
}
