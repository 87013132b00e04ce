package gate_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

func bulky(n int) approval.Call {
	return call("frobnicate", fmt.Sprintf(`{"n":%d,"password":"hunter2hunter2","text":%q}`, n, strings.Repeat("word ", store.Bulky)))
}

func TestALargeCallLivesLikeAnyOther(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ctx, bot, ana := t.Context(), s.as("bot"), s.as("ana")
		first := s.hold(bulky(1))
		if joined := s.hold(bulky(1)); joined.ID != first.ID {
			t.Errorf("the same call made the requests %s and %s", first.ID, joined.ID)
		}
		s.must(ana.Decide(ctx, first.ID, approval.Decision{Decision: approval.Reject, Reason: "not hunter2hunter2"}))
		r := s.must(ana.Reopen(ctx, first.ID))
		edited := strings.Replace(string(r.Parameters), `"n":1`, `"n":2`, 1)
		s.must(ana.Decide(ctx, r.ID, approval.Decision{Decision: approval.Approve, Parameters: []byte(edited), Revision: 1}))
		s.Restart()

		var claims sync.WaitGroup
		var winners atomic.Int32
		for i := range 8 {
			claims.Go(func() {
				token := fmt.Sprint("attempt ", i)
				claimed, err := bot.Claim(ctx, r.ID, approval.Claim{ClaimToken: token})
				if err == nil {
					winners.Add(1)
					_, err = bot.Report(ctx, r.ID, approval.Report{ClaimToken: token, OK: new(true)})
				}
				if err == nil && string(claimed.Parameters) != string(bulky(2).Parameters) || err != nil && !errors.Is(err, approval.ErrAlreadyClaimed) {
					t.Errorf("a claim got %v, or other parameters than were approved", err)
				}
			})
		}
		if claims.Wait(); winners.Load() != 1 {
			t.Errorf("%d claims won", winners.Load())
		}
		for _, id := range []string{first.ID, r.ID} {
			if kept := s.must(bot.Get(ctx, id)); strings.Contains(string(kept.Parameters)+kept.Reason, "hunter2") || len(kept.Parameters) < store.Bulky {
				t.Errorf("the %s request keeps %.100s, with the reason %q", kept.State, kept.Parameters, kept.Reason)
			}
		}
	})
}

func TestNoTransactionWritesOrDeletesMoreThanOnePartOfALargeCall(t *testing.T) {
	t.Parallel()
	var inOne, most, total atomic.Int32
	s, ctx := newStory(t, "", func(o *server.Options) {
		o.Fault = func(statement string, ran bool) error {
			if statement == "COMMIT" {
				inOne.Store(0)
			} else if ran && (strings.Contains(statement, "INTO call_parts") || strings.Contains(statement, "DELETE FROM call_parts")) {
				most.Store(max(most.Load(), inOne.Add(1)))
				total.Add(1)
			}
			return nil
		}
	}), t.Context()
	text := strings.Repeat("字é ", 1<<17)
	r := s.hold(call("frobnicate", object("text", text)))
	s.must(s.as("ana").Decide(ctx, r.ID, approval.Decision{Decision: approval.Approve, Parameters: []byte(object("text", text+"!")), Revision: 1}))
	s.must(s.claim(r, "attempt"))
	s.must(s.as("bot").Report(ctx, r.ID, approval.Report{ClaimToken: "attempt", OK: new(true), Output: []byte(object("out", text))}))
	s.Skip(lifecycle.SecretLife + time.Hour)
	if err := s.Server.Gate.EraseSecrets(ctx, gate.System); err != nil {
		t.Fatal(err)
	}
	if most.Load() != 1 || total.Load() < 50 {
		t.Errorf("of %d statements about parts, %d shared a transaction", total.Load(), most.Load())
	}
	if kept := s.must(s.as("bot").Get(ctx, r.ID)); string(kept.Parameters) != object("text", text+"!") || string(kept.Result.Output) != object("out", text) {
		t.Errorf("the request keeps %.50s, and the output %.50s", kept.Parameters, kept.Result.Output)
	}
}

func TestALargeCallThatCouldNotBeStoredLeavesNoSecretBehind(t *testing.T) {
	t.Parallel()
	var parts atomic.Int32
	s := newStory(t, "", func(o *server.Options) {
		o.Fault = func(statement string, ran bool) error {
			if strings.Contains(statement, "INSERT INTO requests") {
				return errors.New("no request can be stored")
			} else if ran && strings.Contains(statement, "INTO call_parts") {
				parts.Add(1)
			}
			return nil
		}
	})
	if _, err := s.as("bot").With(client.WithRetry(0)).Propose(t.Context(), bulky(1)); err == nil || parts.Load() < 2 {
		t.Fatalf("the proposal gave %v after %d parts", err, parts.Load())
	}
	s.Stop()
	files, _ := filepath.Glob(filepath.Join(s.Options.DataDir, "*.db*"))
	for _, file := range files {
		if data, err := os.ReadFile(file); err != nil || bytes.Contains(data, []byte("hunter2")) {
			t.Errorf("%s keeps the secret, or cannot be read: %v", file, err)
		}
	}
}

// counting counts the statements that have a text in them.
func counting(text string, n *atomic.Int32) func(*server.Options) {
	return func(o *server.Options) {
		o.Fault = func(statement string, ran bool) error {
			if ran && strings.Contains(statement, text) {
				n.Add(1)
			}
			return nil
		}
	}
}

func TestACallWithNoSecretIsWrittenOnceAndTheRestIsStillMasked(t *testing.T) {
	t.Parallel()
	var writes atomic.Int32
	s, ctx := newStory(t, "", counting("INTO calls", &writes)), t.Context()
	const secret = "PGPASSWORD=hunter2hunter2"
	id := s.hold(high()).ID
	decided := s.must(s.as("ana").Decide(ctx, id, approval.Decision{Decision: approval.Approve, Reason: "use " + secret}))
	s.must(s.as("bot").Claim(ctx, id, approval.Claim{ClaimToken: "attempt"}))
	s.must(s.as("bot").Report(ctx, id, approval.Report{ClaimToken: "attempt", OK: new(true), Output: []byte(`"` + secret + `"`)}))
	done := s.must(s.as("ben").Get(ctx, id))
	if shown := fmt.Sprintf("%s %v %s", decided.Reason, done.Approvals, done.Result.Output); strings.Contains(shown, "hunter2") || writes.Load() != 1 {
		t.Errorf("the call was written %d times, and people see %s", writes.Load(), shown)
	}
}

func TestABacklogIsReleasedEvenIfTheGateDiesWhileResuming(t *testing.T) {
	t.Parallel()
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		var broken atomic.Bool
		s, ctx := newStory(t, "", db, func(o *server.Options) {
			o.Fault = func(statement string, _ bool) error {
				if broken.Load() && strings.Contains(statement, "paused IS NOT NULL") {
					return errors.New("the gate got no further")
				}
				return nil
			}
		}), t.Context()
		if err := s.as("ana").PauseAll(ctx); err != nil {
			t.Fatal(err)
		}
		var backlog []*approval.Request
		for i := range 40 {
			padding := strings.Repeat("word ", i%10/9*store.Bulky)
			backlog = append(backlog, s.hold(call("write_file", fmt.Sprintf(`{"path":"notes/%d","content":%q}`, i, padding))))
		}
		risky := s.hold(high())
		broken.Store(true)
		if err := s.as("ana").ResumeAll(ctx); err != nil {
			t.Fatal(err)
		}
		s.is(backlog[0], approval.Pending)
		s.Stop()
		broken.Store(false)
		s.Restart()
		until(t, "the last is released", func() bool { return s.must(s.as("bot").Get(ctx, backlog[39].ID)).State == approval.Approved })
		for _, r := range backlog {
			s.is(r, approval.Approved)
		}
		s.is(risky, approval.Pending)
	})
}

func TestAnotherAgentsCallsDoNotWakeAStream(t *testing.T) {
	t.Parallel()
	const streams, calls = 20, 50
	var looks atomic.Int32
	s := newStory(t, "", counting("AND seq <= $2 ORDER BY seq", &looks))
	other := client.New(s.URL, s.AddAgent("other"))
	heard := make(chan string, streams)
	for range streams {
		go func() {
			for e := range other.Events(t.Context(), 0) {
				heard <- e.Subject.Agent
				return
			}
		}()
	}
	until(t, "all streams are open", func() bool { return looks.Load() >= streams })
	for range calls {
		s.propose(shell("ls"), approval.Allowed)
	}
	if n := looks.Load(); n > streams*calls/5 {
		t.Errorf("%d streams looked %d times during %d calls", streams, n, calls)
	}
	s.must(other.Propose(t.Context(), shell("ls")))
	for range streams {
		if agent := <-heard; agent != "other" {
			t.Errorf("a stream heard of %q", agent)
		}
	}
}
