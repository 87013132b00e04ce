package gate_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

func TestTwentyClaimsHaveOneWinner(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		r := s.approve("ana", s.hold(high()))
		won := fmt.Sprint(winner(t, race(20, func(i int) error {
			_, err := s.claim(r, fmt.Sprint(i))
			return err
		}), approval.ErrAlreadyClaimed))
		s.refused(approval.ErrAlreadyClaimed)(s.report(r, "another", true))
		s.must(s.report(r, won, true))
		s.must(s.report(r, won, true))
		s.refused(approval.ErrAlreadyClaimed)(s.claim(r, won))
		s.wantEvents(approval.EventClaimed, 1)
		s.wantEvents(approval.EventCompleted, 1)
	})
}

func TestAClaimWithNoResultIsUnknownAndNeverRerunsUnasked(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		r := s.must(s.decide("ana", s.hold(high()), remember))
		s.must(s.claim(r, "t"))
		s.Advance(14 * time.Minute)
		s.must(s.claim(r, "t"))
		s.Advance(14 * time.Minute)
		s.is(r, approval.Executing)
		s.Advance(time.Minute)
		s.wantEvents(approval.EventUnknown, 1)
		s.refused(approval.ErrAlreadyClaimed, "unknown")(s.claim(r, "t"))

		again := s.hold(with(shell("rm  -rf  ../old"), func(c *approval.Call) { c.ExecutionID = "run-2" }))
		if !noted(again, "note.may_have_run") {
			t.Errorf("the notes are %v", again.Notes)
		}
		s.must(s.decide("ana", again, no))
		s.hold(with(high(), func(c *approval.Call) { c.ExecutionID = "run-3" }))

		s.is(s.must(s.report(r, "t", true)), approval.Completed)
		s.propose(high(), approval.Allowed)
	})
}

func TestAGrantCoversNothingFromTheMomentALeaseEnds(t *testing.T) {
	tell(t, "", func(_ *testing.T, s *story) {
		s.must(s.claim(s.must(s.decide("ana", s.hold(high()), remember)), "t"))
		s.Skip(15 * time.Minute)
		s.hold(high())
	})
}

func TestAGrantDoesNotCoverTheSameCallWhileItsApprovedRunHasNoResult(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		r := s.must(s.decide("ana", s.hold(high()), remember))
		s.must(s.claim(r, "t"))
		restarted := s.hold(with(high(), func(c *approval.Call) { c.ExecutionID = "run-2" }))
		if !noted(restarted, "note.may_have_run") {
			t.Errorf("the notes are %v", restarted.Notes)
		}
		s.propose(keyed(high(), "another step"), approval.Allowed)
		s.must(s.report(r, "t", true))
		s.propose(high(), approval.Allowed)
	})
}

func TestAnUnclaimedApprovalTimesOut(t *testing.T) {
	tell(t, "", func(_ *testing.T, s *story) {
		r := s.approve("ana", s.hold(high()))
		s.Skip(time.Hour)
		s.refused(approval.ErrExpired)(s.claim(r, "t"))
		s.is(r, approval.TimedOut)
	})
}

func TestTheClaimChecksThePolicyAgain(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		approved := func(dir string) *approval.Request { return s.approve("ana", s.hold(shell("rm -rf ../"+dir))) }
		denied, doubled, moved, untouched := approved("a"), approved("b"), approved("c"), approved("d")
		s.SetSettings(`
rules:
  - {name: not-a, when: 'parameters.command endsWith "a"', then: deny}
  - {name: two-for-b, when: 'parameters.command endsWith "b"', quorum: 2}
  - {name: cy-for-c, when: 'parameters.command endsWith "c"', approvers: [cy]}
`)
		for _, r := range []*approval.Request{denied, doubled, moved} {
			s.refused(approval.ErrNotApproved)(s.claim(r, "t"))
		}
		s.mentions(s.is(denied, approval.Denied).Reason, "not-a")
		if r := s.is(doubled, approval.Pending); len(r.Approvals) != 1 || r.Quorum != 2 {
			t.Errorf("it has %d of %d, want 1 of 2", len(r.Approvals), r.Quorum)
		}
		s.assigned(moved, "cy")
		s.run(s.approve("ben", doubled), true)
		s.run(s.approve("cy", moved), true)
		s.run(untouched, true)
	})
}

func TestAWaiterWakesOnTheDecision(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		for i := range 20 {
			r := s.hold(keyed(high(), fmt.Sprint(i)))
			for _, err := range race(2, func(i int) error {
				if i == 0 {
					_, err := s.decide("ana", r, yes)
					return err
				}
				got, err := s.as("bot").Wait(t.Context(), r.ID)
				if err == nil && got.State != approval.Approved {
					err = fmt.Errorf("woke to %s", got.State)
				}
				return err
			}) {
				if err != nil {
					t.Fatal(err)
				}
			}
		}
		s.wantEvents(approval.EventClaimed, 0)
	})
}

func TestAPauseHoldsNewCallsAndClaims(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ctx := t.Context()
		state := func(want approval.ExecutionState) func(*approval.Execution, error) {
			return func(e *approval.Execution, err error) {
				t.Helper()
				if err != nil || e.State != want {
					t.Fatalf("got %+v, %v; want %s", e, err, want)
				}
			}
		}
		approved := s.hold(high())
		state(approval.WaitingForReview)(s.as("bot").Execution(ctx, "", "run-1"))
		s.refused(approval.ErrNoWaiter)(s.as("ana").DecideInExecution(ctx, "", "run-2", approval.ExecutionDecision{RequestID: approved.ID, Decision: yes}))
		s.must(s.as("ana").DecideInExecution(ctx, "", "run-1", approval.ExecutionDecision{RequestID: approved.ID, Decision: yes}))
		state(approval.Running)(s.as("bot").Execution(ctx, "", "run-1"))

		state(approval.Paused)(s.as("ana").Pause(ctx, "", "run-1"))
		harmless, risky := s.hold(shell("ls")), s.hold(medium())
		s.refused(approval.ErrPaused, "ana")(s.claim(approved, "t"))
		s.propose(with(shell("ls"), func(c *approval.Call) { c.ExecutionID = "run-2" }), approval.Allowed)

		if err := s.as("ben").PauseAll(ctx); err != nil {
			t.Fatal(err)
		}
		s.Restart()
		s.hold(with(shell("ls"), func(c *approval.Call) { c.ExecutionID = "" }))
		state(approval.Paused)(s.as("ana").Resume(ctx, "", "run-1"))
		s.is(harmless, approval.Pending)

		if err := s.as("ben").ResumeAll(ctx); err != nil {
			t.Fatal(err)
		}
		s.is(risky, approval.Pending)
		s.run(harmless, true)
		s.run(approved, true)
	})
}
