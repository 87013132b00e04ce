package gate_test

import (
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

func (s *story) offboard(name string, o approval.Offboarding) approval.Offboarded {
	s.t.Helper()
	done, err := s.as("admin").Offboard(s.t.Context(), name, o)
	if err != nil {
		s.t.Fatal(err)
	}
	return *done
}

// checkup returns what doctor is told about the policy.
func (s *story) checkup() (text string) {
	s.t.Helper()
	var page approval.Page[approval.Message]
	if err := s.as("admin").Send(s.t.Context(), http.MethodGet, "/v1/policy/check", nil, &page); err != nil {
		s.t.Fatal(err)
	}
	for _, m := range page.Items {
		text += m.Text + "\n"
	}
	return text
}

func TestASuccessorStandsInUntilThePolicyIsRewritten(t *testing.T) {
	tell(t, `
levels:
  low: {approvers: ['group:ops']}
  medium: {approvers: [Ana@example.com]}
  high: {approvers: [admin], escalation: [ana]}
rules:
  - {name: schema, when: tool == "migrate", then: ask, approvers: ['group:dba']}
`, func(t *testing.T, s *story) {
		escalating := s.hold(high())
		s.offboard("ana", approval.Offboarding{Successor: "cy"})
		s.assigned(s.hold(medium()), "cy")
		s.assigned(s.hold(low()), "ben") // ops still has a member
		schema := s.hold(call("migrate", `{}`))
		s.assigned(schema, "cy") // and dba has none
		s.Advance(4 * time.Hour)
		s.assigned(escalating, "cy")
		s.mentions(s.checkup(), "levels.medium.approvers", "levels.high.escalation names ana. ana has left, so cy stands in", "rule schema (approvers) names group:dba")
		s.refused(approval.ErrInvalid)(s.as("cy").HandOver(t.Context(), schema.ID, approval.HandOver{To: "ana"}))

		s.offboard("cy", approval.Offboarding{Successor: "ben"})
		s.assigned(s.hold(call("frobnicate", `{"n":2}`)), "ben")

		s.SetSettings("levels: {medium: {approvers: [admin]}}")
		s.assigned(s.hold(call("frobnicate", `{"n":3}`)), "admin")
		if text := s.checkup(); text != "" {
			t.Errorf("doctor still says %s", text)
		}
	})
}

func TestASuccessorCanBeNamedLateAndEndsOnAReturn(t *testing.T) {
	s := newStory(t, "levels: {medium: {approvers: [ana]}}")
	s.join("db", "bot")
	r := s.hold(medium())
	if _, err := s.as("admin").RevokePrincipal(t.Context(), "ana"); err != nil {
		t.Fatal(err)
	}
	s.assigned(r)
	for _, moved := range []int{1, 0} { // the second is a retry
		if done := s.offboard("ana", approval.Offboarding{Successor: "cy"}); done.Moved != moved {
			t.Errorf("got %+v, want %d moved", done, moved)
		}
	}
	s.approve("cy", r)
	s.approve("cy", s.hold(call("frobnicate", `{"n":2}`)))
	if _, err := s.as("admin").RotateToken(t.Context(), "ana"); err != nil {
		t.Fatal(err)
	}
	s.assigned(s.hold(call("frobnicate", `{"n":3}`)), "ana")
}

func TestASuccessorFromAnotherTeamGetsTheTeamsRequests(t *testing.T) {
	s := newStory(t, "")
	s.join("db", "ana", "bot")
	r := s.hold(medium())
	s.offboard("ana", approval.Offboarding{Successor: "cy"})
	s.approve("cy", r)
}

func TestAPartThatWasHandedOverDoesNotCountAgainThroughASuccessor(t *testing.T) {
	s := newStory(t, "levels: {critical: {approvers: [ana, admin]}}")
	r := s.hold(critical())
	s.must(s.as("ana").HandOver(t.Context(), r.ID, approval.HandOver{To: "ben"}))
	s.offboard("ana", approval.Offboarding{Successor: "cy"})
	s.assigned(r, "admin", "ben")
}

func TestOffboardingSaysBeforehandWhatItWillDo(t *testing.T) {
	tell(t, "levels: {medium: {approvers: [ana]}, high: {approvers: [cy]}, critical: {approvers: [ana, ben]}}", func(t *testing.T, s *story) {
		s.must(s.decide("ana", s.hold(call("frobnicate", `{"n":2}`)), remember))
		s.hold(medium())
		s.hold(high())
		needsBoth := s.approve("ben", s.hold(critical()))
		before := s.checkpoint()
		want := approval.Offboarded{Name: "ana", Grants: 1, Places: []string{"levels.medium.approvers", "levels.critical.approvers"}}
		for _, c := range []struct {
			successor       string
			moved, stranded int
		}{{"", 0, 2}, {"cy", 2, 0}, {"ben", 1, 1}} {
			want.Successor, want.Moved, want.Stranded = c.successor, c.moved, c.stranded
			if got := s.offboard("ana", approval.Offboarding{Successor: c.successor, DryRun: true}); !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
		if s.checkpoint() != before {
			t.Error("a dry run changed something")
		}
		if got := s.offboard("ana", approval.Offboarding{Successor: "ben"}); !reflect.DeepEqual(got, want) {
			t.Errorf("it did %+v, after saying %+v", got, want)
		}
		if !noted(s.is(needsBoth, approval.Pending), "note.unreachable") {
			t.Error("the stranded request does not say so")
		}
	})
}

func TestAHandOverThatWouldStrandARequestIsRefused(t *testing.T) {
	s := newStory(t, "levels: {critical: {approvers: [ana, ben]}}")
	r := s.hold(critical())
	toBen := approval.HandOver{To: "ben"}
	s.refused(approval.ErrConflict, "ben has a vote of their own")(s.as("ana").HandOver(t.Context(), r.ID, toBen))
	s.approve("ben", r)
	s.refused(approval.ErrConflict, "ben has already voted")(s.as("ana").HandOver(t.Context(), r.ID, toBen))
	s.must(s.as("ana").HandOver(t.Context(), r.ID, approval.HandOver{To: "cy"}))
	s.is(s.approve("cy", r), approval.Approved)
}

func TestARevokedAgentsWorkEnds(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ctx := t.Context()
		s.know("other", s.AddAgent("other"))
		others := s.must(s.as("other").Propose(ctx, high()))
		pending, approved, rejected := s.hold(high()), s.must(s.decide("ana", s.hold(medium()), remember)), s.must(s.decide("ana", s.hold(low()), no))
		review, err := s.as("bot").SubmitReview(ctx, approval.Submission{ExecutionID: "run-1", Title: "Edits", Files: []approval.FileChange{{Path: "a", Proposed: new("text")}}})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := s.as("admin").RevokePrincipal(ctx, "bot"); err != nil {
			t.Fatal(err)
		}
		s.mentions(s.is(pending, approval.Cancelled).Reason, "revoked")
		s.is(approved, approval.Cancelled)
		s.is(others, approval.Pending)
		s.wantGrants(0)
		s.refused(approval.ErrConflict, "revoked")(s.as("ana").Reopen(ctx, rejected.ID))
		if review, err = s.as("ana").Review(ctx, review.ID); err != nil || review.State != approval.ReviewDiscarded {
			t.Errorf("its review: %+v, %v", review, err)
		}
	})
}

func TestDoctorNamesATeamThatIsTooSmall(t *testing.T) {
	s := newStory(t, "")
	s.join("db", "bot")
	s.mentions(s.checkup(), "levels.critical needs 2 different people, and only 1 can approve for the team db")
	if s.join("db", "ana"); strings.Contains(s.checkup(), "team") {
		t.Error(s.checkup())
	}
}
