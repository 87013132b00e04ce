package client_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
)

func TestTheBreakerOpensTriesOnceAndCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts, down := 0, true
		c := client.New("http://gate.test", "token", client.WithRetry(0), through(func(*http.Request) (*http.Response, error) {
			if attempts++; down {
				return nil, errors.New("no route")
			}
			return httptest.NewRecorder().Result(), nil
		}))
		expect := func(calls, wantAttempts int, want error) {
			t.Helper()
			for range calls {
				wantError(t, c.PauseAll(t.Context()), want)
			}
			if attempts != wantAttempts {
				t.Fatalf("%d attempts, want %d", attempts, wantAttempts)
			}
		}
		expect(10, 3, client.ErrUnreachable)
		time.Sleep(5 * time.Second)
		expect(10, 4, client.ErrUnreachable)
		down = false
		time.Sleep(5 * time.Second)
		expect(10, 14, nil)
	})
}

func TestAWaitGivesUpOnALostGateAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		deadline, attempts := time.Now().Add(time.Hour), 0
		c := client.New("http://gate.test", "token", through(func(*http.Request) (*http.Response, error) {
			if attempts++; attempts > 1 {
				return nil, errors.New("no route")
			}
			w := httptest.NewRecorder()
			fmt.Fprintf(w, `{"id": "a", "state": "pending", "deadline": %q}`, deadline.Format(time.RFC3339))
			return w.Result(), nil
		}))
		r, err := c.Wait(t.Context(), "a")
		wantError(t, err, client.ErrUnreachable)
		if late := time.Since(deadline); late < 0 || late > 5*time.Second || r.State != approval.Pending || attempts > 3600 {
			t.Errorf("gave up %v after the deadline, after %d attempts, with a request that is %s", late, attempts, r.State)
		}
	})
}

func TestWhatIsNoGateLetsNothingRun(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"a web page":      func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"an empty object": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
		"a new state":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"state": "fine"}`) },
		"a redirect":      func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
		"a bad gateway":   func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
	} {
		other, s := httptest.NewServer(handler), new(stage)
		_, err := client.New(other.URL, "token", client.WithRetry(0)).Do(t.Context(), harmless(), s.run)
		if other.Close(); err == nil || s.runs.Load() != 0 {
			t.Errorf("%s: %d runs, error %v", name, s.runs.Load(), err)
		}
	}
}

func TestBadSettingsAreNamedAndNotRetried(t *testing.T) {
	for want, c := range map[string]*client.Client{
		"not an http":  client.New("gate.test:7420", "token"),
		"a line break": client.New("http://gate.test", "token\n"),
	} {
		if _, err := c.Me(t.Context()); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, client.ErrUnreachable) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestASilentLinkCountsAsUnreachable(t *testing.T) {
	s := newStage(t, "")
	s.link.Hang()
	_, err := s.agent.With(client.WithRetry(0), client.WithTimeout(50*time.Millisecond)).Me(t.Context())
	wantError(t, err, client.ErrUnreachable)
}

func TestListWalksEveryPage(t *testing.T) {
	s := newStage(t, "")
	var want, got []string
	for i := range 5 {
		want = slices.Insert(want, 0, must[*approval.Request](t)(s.agent.Propose(t.Context(), sql(fmt.Sprint("DROP TABLE t", i)))).ID)
		must[*approval.Request](t)(s.agent.Propose(t.Context(), harmless()))
	}
	for r, err := range s.person.List(t.Context(), client.Filter{State: approval.Pending, PageSize: 2}) {
		got = append(got, must[*approval.Request](t)(r, err).ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEventsResumeWithNoGapAndNoRepeat(t *testing.T) {
	s := newStage(t, "")
	watcher, direct := client.New(s.link.URL, s.AdminToken), client.New(s.URL, s.AddAgent("other"))
	var last int64
	proposed := 0
	for e, err := range watcher.Events(t.Context(), 0) {
		if last++; err != nil || e.ID != last {
			t.Fatalf("got event %d and the error %v, want event %d", e.ID, err, last)
		}
		if e.ID == 1 || e.Type == approval.EventAllowed {
			if proposed++; proposed > 3 {
				return
			}
			s.link.Cut()
			must[*approval.Request](t)(direct.Propose(t.Context(), harmless()))
			s.link.Restore()
		}
	}
}

func TestEventsEndWhenTheGateRefuses(t *testing.T) {
	s := newStage(t, "")
	var errs []error
	for _, err := range client.New(s.URL, "no token of the gate's").Events(t.Context(), client.FromNow) {
		errs = append(errs, err)
	}
	if len(errs) != 1 || !errors.Is(errs[0], approval.ErrUnauthenticated) {
		t.Errorf("got %v", errs)
	}
}

func TestDecidingThroughAnExecution(t *testing.T) {
	s := newStage(t, "")
	call := risky()
	call.ExecutionID = "run/7 ü?"
	r := must[*approval.Request](t)(s.agent.Propose(t.Context(), call))
	if e := must[*approval.Execution](t)(s.person.Execution(t.Context(), "bot", call.ExecutionID)); e.State != approval.WaitingForReview {
		t.Errorf("the execution is %s", e.State)
	}
	must[*approval.Request](t)(s.person.DecideInExecution(t.Context(), "", call.ExecutionID,
		approval.ExecutionDecision{RequestID: r.ID, Decision: approval.Decision{Decision: approval.Approve}}))
	if r = must[*approval.Request](t)(s.agent.Wait(t.Context(), r.ShortID())); r.State != approval.Approved {
		t.Errorf("the request is %s", r.State)
	}
}
