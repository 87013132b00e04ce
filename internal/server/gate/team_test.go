package gate_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

func (s *story) deadLetters() (ids []string) {
	s.t.Helper()
	for r, err := range s.as("admin").DeadLetters(s.t.Context()) {
		ids = append(ids, s.must(r, err).ID)
	}
	return ids
}

func TestAChainEndsInTheDeadLettersAndIsReopened(t *testing.T) {
	tell(t, "levels: {high: {ttl: 1h, approvers: [ana], escalation: [ben, gone, cy]}}", func(t *testing.T, s *story) {
		r := s.hold(keyed(high(), "k"))
		s.assigned(r, "ana")
		s.Advance(90 * time.Minute)
		s.assigned(r, "ben")
		s.refused(approval.ErrExpired, "escalated to ben")(s.decide("ana", r, yes))
		s.Advance(59 * time.Minute)
		s.assigned(r, "ben")
		s.Advance(time.Minute)
		s.assigned(r, "cy")
		s.Advance(time.Hour)

		dead := s.is(r, approval.TimedOut)
		if !slices.Equal(dead.Asked, []string{"ana", "ben", "cy"}) || dead.DecidedBy != "" || string(dead.Parameters) != string(r.Parameters) {
			t.Errorf("the dead letter is %s", text(t, dead))
		}
		if e := s.wantEvents(approval.EventTimedOut, 1)[0]; e.Detail["asked"] != "ana,ben,cy" || e.Actor.Method != "system" {
			t.Errorf("its event is %+v", e)
		}
		if got := s.deadLetters(); !slices.Equal(got, []string{r.ID}) {
			t.Errorf("the dead letters are %v", got)
		}

		next := s.must(s.as("cy").Reopen(t.Context(), r.ID))
		if again := s.must(s.as("ana").Reopen(t.Context(), r.ID)); next.ReopenedFrom != r.ID || again.ID != next.ID || s.hold(keyed(high(), "k")).ID != next.ID {
			t.Error("there is not just one successor")
		}
		s.assigned(next, "ana")
		if text(t, s.is(r, approval.TimedOut)) != text(t, dead) || s.deadLetters() != nil {
			t.Error("the old request changed, or is still a dead letter")
		}
		s.run(s.approve("ana", next), true)
		s.refused(approval.ErrConflict)(s.as("ana").Reopen(t.Context(), next.ID))
	})
}

func TestKeepEarlierLeavesTheWindowOpen(t *testing.T) {
	tell(t, "levels: {high: {approvers: [ana], escalation: [ben], keep_earlier: true}}", func(_ *testing.T, s *story) {
		r := s.hold(high())
		s.Advance(4 * time.Hour)
		s.assigned(r, "ana", "ben")
		s.is(s.approve("ana", r), approval.Approved)
	})
}

func TestADecisionRacingTheSweeperTakesEffectOrIsRefused(t *testing.T) {
	tell(t, "levels: {medium: {ttl: 1s}}", func(t *testing.T, s *story) {
		approved := 0
		for i := range 20 {
			r := s.hold(keyed(medium(), fmt.Sprint(i)))
			errs := race(2, func(racer int) (err error) {
				if racer == 0 {
					_, err = s.decide("ana", r, yes)
					return err
				}
				if i%2 == 0 { // let the decision get a head start
					_, _ = s.as("ben").Get(t.Context(), r.ID)
				}
				s.Skip(time.Second)
				return s.Server.Gate.Sweep(t.Context(), gate.System)
			})
			switch {
			case errs[0] == nil && errs[1] == nil:
				s.is(r, approval.Approved)
				approved++
			case errors.Is(errs[0], approval.ErrExpired) && errs[1] == nil:
				s.is(r, approval.TimedOut)
			default:
				t.Fatal(errs)
			}
		}
		s.wantEvents(approval.EventDecided, approved)
		s.wantEvents(approval.EventTimedOut, 20-approved)
	})
}

func TestSilenceApprovesOnlyLowCallsAndOnlyOnThePolicysClock(t *testing.T) {
	tell(t, "levels: {low: {ttl: 1h, on_timeout: approve}, medium: {ttl: 1h}}", func(t *testing.T, s *story) {
		silent, graver := s.hold(low()), s.hold(with(medium(), func(c *approval.Call) { c.FallbackOnTimeout = approval.AutoApprove }))
		hurried := s.hold(with(keyed(low(), "a"), func(c *approval.Call) { c.TimeoutSecs = 1 }))
		strict := s.hold(with(keyed(low(), "b"), func(c *approval.Call) { c.FallbackOnTimeout = approval.AutoDeny }))
		s.Advance(time.Hour)
		for _, r := range []*approval.Request{graver, hurried, strict} {
			s.is(r, approval.TimedOut)
		}
		if e := s.wantEvents(approval.EventDecided, 1)[0]; e.Actor.Method != "system" || e.Detail["on_timeout"] != "approve" {
			t.Errorf("got %+v", e)
		}
		s.run(silent, true)
		s.hold(low()) // and it left no grant
	})
}

func TestOnlyARejectionNamesAPerson(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		expired, rejected := s.hold(high()), s.must(s.decide("ana", s.hold(medium()), no))
		s.Advance(4 * time.Hour)
		if r := s.is(expired, approval.TimedOut); r.DecidedBy != "" || r.Outcome != "timed_out" {
			t.Errorf("the timeout is %s", text(t, r))
		} else {
			s.mentions(r.Feedback, "not a refusal")
		}
		if rejected.DecidedBy != "ana" || rejected.Outcome != "rejected" {
			t.Errorf("the rejection is %s", text(t, rejected))
		}
	})
}

func TestOnePersonNeverFillsTwoSeats(t *testing.T) {
	tell(t, "levels: {high: {approvers: [cy], seats: [group:ops, group:dba]}}", func(_ *testing.T, s *story) {
		r := s.hold(high())
		s.assigned(r, "ana", "ben", "cy")
		s.approve("ana", r) // in both groups
		s.is(s.approve("cy", r), approval.Pending)
		s.is(s.approve("ben", r), approval.Approved) // ana moves over to dba
	})
}

func TestExcludeOwner(t *testing.T) {
	tell(t, "levels: {high: {exclude_owner: true}}", func(t *testing.T, s *story) {
		r := s.hold(high())
		s.assigned(r, "ana", "ben", "cy")
		s.refused(approval.ErrForbidden, "owns")(s.decide("admin", r, yes))
		s.refused(approval.ErrForbidden, "owns")(s.as("ana").HandOver(t.Context(), r.ID, approval.HandOver{To: "admin"}))
	})
}

func TestHandOver(t *testing.T) {
	tell(t, "levels: {critical: {approvers: [group:ops]}}", func(t *testing.T, s *story) {
		r := s.approve("ana", s.hold(critical()))
		s.refused(approval.ErrForbidden, "has voted")(s.as("ana").HandOver(t.Context(), r.ID, approval.HandOver{To: "cy"}))
		s.refused(approval.ErrForbidden)(s.as("admin").HandOver(t.Context(), r.ID, approval.HandOver{To: "cy"}))
		s.refused(approval.ErrInvalid)(s.as("ben").HandOver(t.Context(), r.ID, approval.HandOver{To: "bot"}))
		for range 2 {
			s.must(s.as("ben").HandOver(t.Context(), r.ID, approval.HandOver{To: "cy@example.com"}))
		}
		s.wantEvents(approval.EventHandedOver, 1)
		s.assigned(r, "ana", "cy")
		s.refused(approval.ErrForbidden)(s.decide("ben", r, yes))
		s.is(s.approve("cy", r), approval.Approved)
	})
}

func TestOffboarding(t *testing.T) {
	tell(t, "levels: {high: {approvers: [ana]}, medium: {approvers: [ben]}, critical: {seats: [group:dba, ben]}}", func(t *testing.T, s *story) {
		hers, voted, others := s.hold(high()), s.approve("ana", s.hold(critical())), s.hold(medium())
		s.Advance(20 * time.Minute)
		done, err := s.as("admin").Offboard(t.Context(), "ana", approval.Offboarding{Successor: "cy"})
		if err != nil || done.Moved != 2 || s.wantEvents(approval.EventPrincipalOffboarded, 1)[0].Detail["moved"] != "2" {
			t.Fatal(done, err)
		}
		s.refused(approval.ErrUnauthenticated)(s.decide("ana", hers, yes))
		s.assigned(hers, "cy")
		s.assigned(others, "ben")
		if r := s.is(voted, approval.Pending); len(r.Approvals) != 0 || !r.Deadline.Equal(s.Now().Add(30*time.Minute)) {
			t.Errorf("her vote or the old window remains: %s", text(t, r))
		}
		s.approve("cy", voted)
		s.is(s.approve("ben", voted), approval.Approved)
	})
}

func TestTokens(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		admin, ctx := s.as("admin"), t.Context()
		s.refused(approval.ErrConflict)(admin.AddPrincipal(ctx, approval.Principal{Name: "ANA", Role: approval.RoleApprover}))
		s.refused(approval.ErrConflict)(admin.AddPrincipal(ctx, approval.Principal{Name: "ana2", Role: approval.RoleApprover, Email: "ana@example.com"}))
		s.refused(approval.ErrInvalid)(admin.AddPrincipal(ctx, approval.Principal{Name: "group:ops", Role: approval.RoleApprover}))
		s.refused(approval.ErrInvalid)(admin.UpdatePrincipal(ctx, approval.Principal{Name: "bot", Role: approval.RoleAdmin}))
		s.refused(approval.ErrConflict, "only admin")(admin.RevokePrincipal(ctx, "admin"))
		s.refused(approval.ErrForbidden)(s.as("bot").RotateToken(ctx, "bot"))

		rotated, err := admin.RotateToken(ctx, "bot")
		if err != nil {
			t.Fatal(err)
		}
		s.refused(approval.ErrUnauthenticated)(s.as("bot").Me(ctx))
		s.know("bot", rotated.Token)
		s.propose(shell("ls"), approval.Allowed)
		if _, err := admin.RevokePrincipal(ctx, "bot"); err != nil {
			t.Fatal(err)
		}
		s.refused(approval.ErrUnauthenticated)(s.as("bot").Propose(ctx, shell("ls")))

		members, err := admin.Principals(ctx)
		if err != nil || slices.ContainsFunc(members, func(m approval.Member) bool { return m.Token != "" }) {
			t.Errorf("the list is %+v, %v", members, err)
		}
	})
}
