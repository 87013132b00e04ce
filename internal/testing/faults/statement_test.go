package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/store"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// uncached is padding that makes a request too large for the store to keep in memory.
const uncached = 17 << 10

var errInjected = errors.New("an injected failure")

// A point is the nth run of a statement. Counting each statement apart keeps
// the gate's background queries from shifting the others' numbers.
type point struct {
	statement string
	n         int
}

// A failure is what goes wrong at a point.
type failure struct {
	point
	// ran lets the statement take effect first.
	ran bool
	// lasts fails every statement after it too, until a client has been told.
	lasts bool
}

// A saboteur is a [store.Fault] that follows a plan.
type saboteur struct {
	// unpipelined fails all pipelined writes, so that PostgreSQL gets them one by one.
	unpipelined bool
	// files makes it fail the writes and syncs of SQLite's files, and no statement.
	files bool

	mu           sync.Mutex
	plan         failure
	seen         []point
	counts       map[string]int
	struck, down bool
}

func (s *saboteur) fault(statement string, ran bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.counts == nil, s.files && statement != fileWrite && statement != fileSync:
		return nil
	case s.down, s.unpipelined && statement == store.Pipelined:
		return errInjected
	case !ran:
		s.counts[statement]++
		s.seen = append(s.seen, point{statement, s.counts[statement]})
	}
	if !s.struck && statement == s.plan.statement && s.counts[statement] >= s.plan.n && ran == s.plan.ran {
		s.struck, s.down = true, s.plan.lasts
		return errInjected
	}
	return nil
}

// during runs f under a plan. It returns the points that were passed, and whether the failure came.
func (s *saboteur) during(plan failure, f func()) (seen []point, struck bool) {
	s.mu.Lock()
	s.plan, s.seen, s.counts, s.struck = plan, nil, map[string]int{}, false
	s.mu.Unlock()
	f()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts, s.down = nil, false
	return s.seen, s.struck
}

// relent ends a lasting failure.
func (s *saboteur) relent() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = false
}

// A scenario takes one call through its life, trying each step until it is answered.
type scenario struct {
	*history
	t        *testing.T
	cast     team
	saboteur *saboteur
	call     call
}

// insist repeats an attempt while it gets a 503. Meanwhile the request must
// read the same from memory as from the database.
func (s *scenario) insist(attempt func() error) error {
	for range 3 {
		err := attempt()
		if !errors.Is(err, client.ErrUnreachable) {
			return err
		} else if !errors.Is(err, approval.ErrUnavailable) {
			s.t.Fatalf("%s: want a 503, got %v", s.call.key, err)
		}
		if s.saboteur.relent(); s.id(s.call) != "" {
			s.list()
			s.do(s.t.Context(), s.cast, step{call: s.call, verb: get})
		}
	}
	s.t.Fatalf("%s: the gate does not recover", s.call.key)
	return nil
}

// list reads the request as part of a list, which always comes from the database.
func (s *scenario) list() {
	_, _ = s.record(step{call: s.call, verb: get}, func() (*approval.Request, error) {
		for r, err := range s.cast[agent].List(s.t.Context(), client.Filter{ExecutionID: s.call.key}) {
			return r, err
		}
		return nil, approval.ErrNotFound.Errorf("the list is empty")
	})
}

// take leaves judging the answer to the model.
func (s *scenario) take(v verb, with string) {
	next := step{s.call, v, with}
	_ = s.insist(func() error {
		_, err := s.record(next, func() (*approval.Request, error) { return s.cast.send(s.t.Context(), next, s.id(s.call)) })
		return err
	})
}

func (s *scenario) want(what string, want error, attempt func() error) {
	if err := s.insist(attempt); !errors.Is(err, want) {
		s.t.Fatalf("%s: %s: got %v, want %v", s.call.key, what, err, want)
	}
}

func (s *scenario) post(path string) {
	s.want(path, nil, func() error { return s.cast[sceptic].Send(s.t.Context(), http.MethodPost, path, nil, nil) })
}

// wait parks the agent on its request. The function it returns wants the agent
// woken, and not merely finding out when it looks again after five seconds.
func (s *scenario) wait() (woken func()) {
	ctx, stop := context.WithCancel(s.t.Context())
	done := make(chan error, 1)
	go func() {
		for {
			_, err := s.record(step{call: s.call, verb: get}, func() (*approval.Request, error) {
				r := new(approval.Request)
				return r, s.cast[agent].Send(ctx, http.MethodGet, "/v1/requests/"+s.id(s.call)+"?wait=10s", nil, r)
			})
			if s.saboteur.relent(); !errors.Is(err, client.ErrUnreachable) {
				done <- err
				return
			}
		}
	}()
	return func() {
		defer time.AfterFunc(4*time.Second, stop).Stop()
		if err := <-done; err != nil {
			s.t.Fatalf("%s: the waiter was not woken: %v", s.call.key, err)
		}
	}
}

func (s *scenario) run() {
	ctx := s.t.Context()
	s.want("a forbidden call", client.ErrDenied, func() error {
		r, err := s.cast[agent].Propose(ctx, approval.Call{
			Action: approval.Action{ToolName: "forbidden"}, Parameters: []byte("{}"), IdempotencyKey: "not " + s.call.key,
		})
		if err != nil {
			return err
		}
		return &client.RefusedError{Request: r}
	})
	s.take(propose, "")
	woken := s.wait()
	s.take(approve, approvers[0])
	s.take(claim, "too early")
	s.take(approve, approvers[1])
	woken()
	s.post("/v1/pause")
	s.want("a claim while paused", approval.ErrPaused, func() error {
		_, err := s.cast.send(ctx, step{s.call, claim, "paused"}, s.id(s.call))
		return err
	})
	s.post("/v1/resume")
	s.take(claim, "first")
	s.take(claim, "second")
	s.take(report, "first")
}

const forbidding = `rules: [{name: forbidden, when: tool == "forbidden", then: deny}]`

func TestEachStatementMayFailBeforeOrAfterItTakesEffect(t *testing.T) {
	t.Parallel()
	sizes := map[string]int{"cached": 0, "uncached": uncached}
	if *long {
		sizes["bulky"] = 2 * store.Bulky
	}
	for name, padding := range sizes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
				t.Parallel()
				failEachStatement(t, db, &saboteur{unpipelined: padding > 0}, padding)
			})
		})
	}
}

func failEachStatement(t *testing.T, db func(*server.Options), saboteur *saboteur, padding int) {
	g := gatetest.New(t, forbidding, db, quiet, func(o *server.Options) { o.Fault = saboteur.fault })
	cast, h := newTeam(g.URL, enrol(t.Context(), once(g.URL, g.AdminToken))), newHistory()
	run := func(name string, plan failure) ([]point, bool) {
		s := &scenario{h, t, cast, saboteur, call{key: name, risk: approval.Critical, padding: padding}}
		return saboteur.during(plan, s.run)
	}
	run("warming up", failure{})
	points, _ := run("undisturbed", failure{})
	commit := "COMMIT"
	if saboteur.files {
		commit = fileSync
	}
	points = slices.DeleteFunc(points, func(p point) bool {
		few := testing.Short() || padding > 0 && !*long || p.statement == fileWrite && p.n%16 != 1 && !*long
		return few && p.statement != commit
	})
	kinds := []failure{{ran: false}, {ran: true}}
	if *long {
		kinds = append(kinds, failure{lasts: true}, failure{ran: true, lasts: true})
	}
	failures, commits := 0, 0
	for i, p := range points {
		for _, f := range kinds {
			f.point = p
			name := fmt.Sprintf("%d: run %d of %.60s (ran %t, lasts %t)", i, p.n, strings.Join(strings.Fields(p.statement), " "), f.ran, f.lasts)
			// A background query may not come round again. A commit must.
			if _, struck := run(name, f); struck {
				failures++
			} else if p.statement == "COMMIT" {
				t.Errorf("%s: never reached", name)
			}
		}
		if p.statement == commit {
			commits++
		}
	}
	if t.Logf("%d failures at %d points, of which %d are commits", failures, len(points), commits); commits == 0 {
		t.Error("no commit was failed")
	}
	h.check(t, cast)
}

func TestMemoryNeverLagsBehindWhatACommitHasShown(t *testing.T) {
	t.Parallel()
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		afterCommit := make(chan func(), 1)
		g := gatetest.New(t, "", db, func(o *server.Options) {
			o.Fault = func(statement string, ran bool) error {
				if statement == "COMMIT" && ran && len(afterCommit) > 0 {
					(<-afterCommit)()
				}
				return nil
			}
		})
		cast := newTeam(g.URL, enrol(t.Context(), once(g.URL, g.AdminToken)))
		s := &scenario{history: newHistory(), t: t, cast: cast, call: call{key: "call", risk: approval.High}}
		s.take(propose, "")
		afterCommit <- func() {
			s.list()
			s.do(t.Context(), cast, step{call: s.call, verb: get})
		}
		s.take(approve, approvers[0])
		s.check(t, cast)
	})
}
