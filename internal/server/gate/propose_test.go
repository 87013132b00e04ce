package gate_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server"
)

func TestARestartedAgentJoinsItsApprovedRequest(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		r := s.approve("ana", s.hold(call("frobnicate", `{"a":1,"b":[2]}`)))
		if again := s.propose(call("frobnicate", `{ "b": [2], "\u0061": 1 }`), approval.Approved); again.ID != r.ID {
			t.Fatal("the same call made a second request")
		}
		s.wantEvents(approval.EventRequested, 1)
		s.run(r, true)
		if next := s.hold(call("frobnicate", `{"a":1,"b":[2]}`)); next.ID == r.ID {
			t.Fatal("a call joined a request that had been claimed")
		}
	})
}

func TestWhatDoesNotJoin(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		base := call("frobnicate", `{"id":9007199254740992}`)
		seen := map[string]bool{}
		for i, c := range []approval.Call{
			base,
			call("frobnicate", `{"id":9007199254740993}`),
			with(base, func(c *approval.Call) { c.ExecutionID = "run-2" }),
			with(base, func(c *approval.Call) { c.Workspace.Cwd += "/sub" }),
			with(base, func(c *approval.Call) { c.Environment = approval.Staging }),
			keyed(base, "k"),
		} {
			c.CallID = "the same for all"
			if id := s.hold(c).ID; seen[id] {
				t.Errorf("call %d joined another", i)
			} else {
				seen[id] = true
			}
		}
	})
}

func TestParallelRepeatsMakeOneRequest(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		for _, err := range race(20, func(i int) error {
			_, err := s.as("bot").Propose(t.Context(), []approval.Call{high(), keyed(medium(), "k")}[i%2])
			return err
		}) {
			if err != nil {
				t.Fatal(err)
			}
		}
		s.wantEvents(approval.EventRequested, 2)
	})
}

func TestAnIdempotencyKeyMeansOneCallOfOneAgent(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		r := s.approve("ana", s.hold(keyed(high(), "k")))
		s.run(r, true)
		s.Restart()
		if again := s.propose(keyed(high(), "k"), approval.Completed); again.ID != r.ID || !again.Result.OK {
			t.Errorf("the key gave %s", text(t, again))
		}
		s.refused(approval.ErrIdempotencyConflict)(s.as("bot").Propose(t.Context(), keyed(medium(), "k")))

		s.know("other", s.AddAgent("other"))
		if theirs := s.must(s.as("other").Propose(t.Context(), keyed(high(), "k"))); theirs.ID == r.ID {
			t.Error("another agent's key gave this agent's request")
		}
	})
}

func TestANoIsRemembered(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		r := s.must(s.decide("ana", s.hold(high()), no))
		for i := range 10 {
			again := s.propose([]approval.Call{high(), keyed(high(), fmt.Sprint(i))}[i%2], approval.Rejected)
			if again.ID != r.ID || again.Reason != no.Reason {
				t.Fatalf("retry %d got %s: %s", i, again.ID, again.Reason)
			}
		}
		s.wantEvents(approval.EventRequested, 1)
		s.hold(shell("bash -c 'rm -rf ../old'"))

		s.Advance(5 * time.Minute)
		s.propose(keyed(high(), "1"), approval.Rejected)
		s.hold(high())
	})
}

func TestFeedbackFollowsTheFallback(t *testing.T) {
	tell(t, "", func(_ *testing.T, s *story) {
		for fallback, advice := range map[approval.RejectFallback]string{"": "Stop", approval.Rollback: "undo", approval.LogOnly: "Carry on"} {
			r := s.hold(with(high(), func(c *approval.Call) { c.FallbackOnReject, c.ExecutionID = fallback, string(fallback) }))
			s.mentions(s.must(s.decide("ana", r, no)).Feedback, "ana", no.Reason, advice)
		}
		s.mentions(s.must(s.decide("ana", s.hold(medium()), approval.Decision{Decision: approval.Skip})).Feedback, "Go on without")
	})
}

func TestAnAgentSeesOnlyItsOwn(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		r := s.approve("ana", s.hold(high()))
		s.know("other", s.AddAgent("other"))
		other, ctx := s.as("other"), t.Context()
		s.refused(approval.ErrNotFound)(other.Get(ctx, r.ID))
		s.refused(approval.ErrNotFound)(other.Get(ctx, r.ShortID()))
		s.refused(approval.ErrNotFound)(other.Cancel(ctx, r.ID))
		s.refused(approval.ErrNotFound)(other.Claim(ctx, r.ID, approval.Claim{ClaimToken: "t"}))
		s.refused(approval.ErrNotFound)(other.Execution(ctx, "bot", "run-1"))
		for _, f := range []client.Filter{{}, {Agent: "bot"}} {
			for r, err := range other.List(ctx, f) {
				t.Fatalf("the list has %v, %v", r, err)
			}
		}

		own := s.must(other.Propose(ctx, medium()))
		for e, err := range other.Events(ctx, 0) {
			if err != nil || e.Subject.RequestID != own.ID {
				t.Fatalf("its first event is %+v, %v", e, err)
			}
			break
		}
		s.refused(approval.ErrAmbiguous, "bot and other")(s.as("ana").Execution(ctx, "", "run-1"))
	})
}

func TestAnAgentCannotLoosenItsTerms(t *testing.T) {
	tell(t, "levels: {high: {approvers: [ana], escalation: [ben, cy]}}", func(t *testing.T, s *story) {
		r := s.hold(with(high(), func(c *approval.Call) {
			c.RiskLevel, c.ActionType, c.FallbackOnTimeout = approval.Low, approval.Read, approval.AutoApprove
			c.EscalationChain, c.TimeoutSecs = []string{"admin", "cy@example.com", "nobody"}, 30*24*3600
		}))
		if r.RiskLevel != approval.High || r.FallbackOnTimeout != approval.Escalate ||
			strings.Join(r.EscalationChain, " ") != "cy ben" || !r.Deadline.Equal(s.Now().Add(4*time.Hour)) {
			t.Errorf("got %s", text(t, r))
		}
	})
}

func TestTheGateProtectsItself(t *testing.T) {
	tell(t, "rules: [{name: anything, when: 'true', then: allow}]\nobserve_only: true", func(_ *testing.T, s *story) {
		s.propose(shell("fermata approve abcd"), approval.Denied)
		s.propose(call("read_file", object("path", "/home/dev/.config/fermata/credentials.json")), approval.Denied)
		s.propose(call("write_file", object("path", s.Options.ConfigFile)), approval.Denied)
		s.propose(shell("cat "+s.Options.DataDir+"/signing.key"), approval.Denied)
		s.SetSettings("{}")
		s.hold(call("edit_file", object("path", "/home/dev/.claude/settings.json")))
	})
}

func TestObserveOnlySaysWhatItDidNotEnforce(t *testing.T) {
	tell(t, "observe_only: true", func(t *testing.T, s *story) {
		r := s.propose(high(), approval.Allowed)
		if r.Observed != approval.Ask || s.wantEvents(approval.EventAllowed, 1)[0].Detail["observed"] != "ask" {
			t.Errorf("got %s", text(t, r))
		}
		s.mentions(r.Reason, "OBSERVE ONLY")
		s.hold(call("ask", object("action", "deploy")))
	})
}

func TestPendingRequestsAreLimitedForEachAgent(t *testing.T) {
	tell(t, "limits: {pending_per_agent: 2}", func(t *testing.T, s *story) {
		first := s.hold(high())
		s.hold(medium())
		s.refused(approval.ErrTooMany)(s.as("bot").Propose(t.Context(), critical()))
		s.hold(high())
		s.propose(shell("ls"), approval.Allowed)
		s.approve("ana", first)
		s.hold(critical())
	})
}

func TestLittleIsKeptOfAnAllowedCall(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		c := keyed(call("write_file", `{"path":"notes.txt","content":"`+strings.Repeat("words ", 20_000)+`"}`), "k")
		for range 2 {
			if r := s.propose(c, approval.Allowed); string(r.Parameters) != string(c.Parameters) {
				t.Fatal("the agent did not get its parameters back whole")
			}
		}
		kept := s.is(s.propose(c, approval.Allowed), approval.Allowed)
		if size := len(text(t, kept)); size > 8<<10 || !kept.Abridged {
			t.Errorf("%d bytes were kept; abridged: %v", size, kept.Abridged)
		}
		s.mentions(string(kept.Parameters), "notes.txt")
	})
}

func TestTheDelegationChainReachesTheInbox(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		chain := []approval.AgentLabel{{AgentID: "planner"}, {AgentID: "researcher"}}
		s.hold(with(high(), func(c *approval.Call) { c.DelegationChain, c.ProposedBy.AgentID = chain, "admin" }))
		for r, err := range s.as("ana").List(t.Context(), client.Filter{State: approval.Pending}) {
			if err != nil || r.Agent != "bot" || len(r.DelegationChain) != 2 {
				t.Fatalf("got %+v, %v", r, err)
			}
			return
		}
		t.Fatal("the inbox is empty")
	})
}

func TestAnOfflineRunIsRecordedOnce(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		for range 2 {
			s.must(s.as("bot").ReportOffline(t.Context(), approval.OfflineRun{ID: "1", Time: s.Now(), Call: low(), FailOpen: true}))
		}
		if e := s.wantEvents(approval.EventOffline, 1)[0]; e.Detail["under"] != "fail_open" {
			t.Errorf("got %+v", e)
		}
	})
}

func TestAProposalIsWorkedOutBeforeTheLockUnlessItWaitsTooLongForIt(t *testing.T) {
	t.Parallel()
	var s *story
	var delay atomic.Int64
	s = newStory(t, "", func(o *server.Options) {
		o.Fault = func(statement string, ran bool) error {
			if ran && strings.HasPrefix(statement, "BEGIN") && delay.Load() > 0 {
				s.Skip(time.Duration(delay.Swap(0)))
			}
			return nil
		}
	})
	s.propose(shell("ls"), approval.Allowed) // which loads the principals that were just added
	const short, long = 100 * time.Millisecond, time.Minute
	for wait, want := range map[time.Duration]time.Duration{short: 0, long: long} {
		sent := s.Now()
		delay.Store(int64(wait))
		if got := s.hold(shell("rm -rf ../" + wait.String())).CreatedAt.Sub(sent); got != want {
			t.Errorf("after waiting %v for the lock, the request dates from %v after it was sent, want %v", wait, got, want)
		}
	}
	for _, c := range []approval.Call{high(), shell("touch notes.md")} {
		c.Deadline = s.Now().Add(short / 2)
		delay.Store(int64(short))
		if r, err := s.as("bot").Propose(t.Context(), c); !errors.Is(err, approval.ErrInvalid) {
			t.Errorf("%s, whose deadline passed meanwhile, got %v and %v", c.Parameters, r, err)
		}
	}
}

func TestAWaitSeesWhatAnotherReplicaDecidedJustBefore(t *testing.T) {
	s, replica := withReplica(t, "")
	for i := range 20 {
		r := s.hold(shell(fmt.Sprint("rm -rf ../", i)))
		s.must(client.New(replica.URL, s.AdminToken).Decide(t.Context(), r.ID, yes))
		if i%2 == 0 {
			s.is(r, approval.Approved) // a round trip, during which the first replica usually hears of it
		}
		if err := s.as("bot").Send(t.Context(), "GET", "/v1/requests/"+r.ID+"?wait=30s", nil, r); err != nil || r.State != approval.Approved {
			t.Fatalf("the wait ended with %s and %v", r.State, err)
		}
	}
}
