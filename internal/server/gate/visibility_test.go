package gate_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server/dashboard"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// change updates a principal.
func (s *story) change(name string, edit func(*approval.Principal)) {
	s.t.Helper()
	me, err := s.as(name).Me(s.t.Context())
	if err == nil {
		edit(&me.Principal)
		_, err = s.as("admin").UpdatePrincipal(s.t.Context(), me.Principal)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

// join puts principals in one team, and in no other.
func (s *story) join(team string, names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.change(name, func(p *approval.Principal) { p.Teams = []string{team} })
	}
}

func (s *story) caller(name string) gate.Caller {
	s.t.Helper()
	c, err := s.Server.Gate.CallerFor(s.t.Context(), name, "test", "")
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

// seenBy checks who, of ana, ben and cy, can get a request, and that their lists agree.
func (s *story) seenBy(r *approval.Request, want ...string) {
	s.t.Helper()
	for _, name := range []string{"ana", "ben", "cy"} {
		listed := false
		for item, err := range s.as(name).List(s.t.Context(), client.Filter{}) {
			listed = listed || s.must(item, err).ID == r.ID
		}
		if _, err := s.as(name).Get(s.t.Context(), r.ID); (err == nil) != listed || listed != slices.Contains(want, name) {
			s.t.Fatalf("for %s it is listed: %v, and getting it gives %v; it should be seen by %v", name, listed, err, want)
		}
	}
}

func (s *story) wantGrants(n int) {
	s.t.Helper()
	if grants, err := s.as("admin").Grants(s.t.Context()); err != nil || len(grants) != n {
		s.t.Fatalf("want %d grants, got %v, %v", n, grants, err)
	}
}

func TestWhereThePolicyNamesNobodyTheTeamIsAsked(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		earlier, waiting := s.approve("admin", s.hold(medium())), s.hold(high())
		s.seenBy(earlier, "ana", "ben", "cy")
		s.join("db", "ana", "bot")
		s.join("finance", "ben")
		s.seenBy(earlier, "ana")
		s.seenBy(waiting, "ana")
		s.assigned(waiting, "admin", "ana")
		s.refused(approval.ErrNotFound)(s.decide("ben", waiting, yes))

		s.must(s.as("ana").HandOver(t.Context(), waiting.ID, approval.HandOver{To: "ben"}))
		s.seenBy(s.approve("ben", waiting), "ana", "ben")
		s.seenBy(earlier, "ana")
	})
}

func TestWhatIsPutToSomeoneIsSeenOutsideTheTeam(t *testing.T) {
	tell(t, "levels: {high: {approvers: ['group:dba'], escalation: ['team:finance']}}", func(t *testing.T, s *story) {
		s.join("db", "bot")
		s.join("finance", "ben")
		r, other := s.hold(high()), s.hold(medium())
		s.seenBy(r, "ana")
		s.change("cy", func(p *approval.Principal) { p.Groups = []string{"DBA"} })
		s.seenBy(r, "ana", "cy")
		s.Advance(4 * time.Hour)
		s.seenBy(r, "ana", "ben", "cy")
		s.must(s.decide("ben", r, remember))
		s.seenBy(other)

		var types []string
		for e, err := range s.as("ben").Events(t.Context(), 0) {
			if err != nil || e.Subject.RequestID != r.ID && e.Type != approval.EventPolicyLoaded {
				t.Fatalf("ben's stream has %+v, %v", e, err)
			}
			if types = append(types, e.Type); e.Type == approval.EventGrantCreated {
				break
			}
		}
		if !slices.Contains(types, approval.EventRequested) {
			t.Errorf("ben's stream has only %v", types)
		}
		grants, err := s.as("ben").Grants(t.Context())
		if err != nil || len(grants) != 1 {
			t.Fatalf("ben's own grant: %v, %v", grants, err)
		}
		s.refused(approval.ErrNotFound)(nil, s.as("cy").RevokeGrant(t.Context(), grants[0].ID))
	})
}

func TestCountsAndSearchesAreEachReadersOwn(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ctx, board := t.Context(), dashboard.New(s.Server.Gate)
		s.hold(high())
		s.propose(shell("ls"), approval.Allowed)
		want := func(name string, n int) {
			t.Helper()
			status, err1 := board.Status(ctx, s.caller(name))
			overview, err2 := board.Overview(ctx, s.caller(name))
			found, err3 := board.Search(ctx, s.caller(name), store.Query{Words: []string{"old"}}, gate.Paging{})
			if err1 != nil || err2 != nil || err3 != nil {
				t.Fatal(err1, err2, err3)
			}
			var held, allowed int
			for _, day := range overview.Days {
				held, allowed = held+day.Held, allowed+day.Allowed
			}
			if got := []int{status.Pending, held, allowed, overview.Sample, len(found.Items)}; slices.Min(got) != n || slices.Max(got) != n || overview.OldestPending.IsZero() != (n == 0) {
				t.Errorf("%s counts %v, want %d of each", name, got, n)
			}
		}
		want("ben", 1)
		s.join("db", "ana", "bot")
		want("ana", 1)
		want("ben", 0)
		want("admin", 1)
		s.join("db", "ben")
		want("ben", 1)
	})
}

func TestANamedReviewerSeesEveryTeamsReviews(t *testing.T) {
	tell(t, "reviews: {approvers: [cy]}", func(t *testing.T, s *story) {
		s.join("db", "ana", "bot")
		r, err := s.as("bot").SubmitReview(t.Context(), approval.Submission{ExecutionID: "run-1", Title: "Edits", Files: []approval.FileChange{{Path: "a", Proposed: new("text")}}})
		if err != nil {
			t.Fatal(err)
		}
		s.refused(approval.ErrNotFound)(s.as("ben").Review(t.Context(), r.ID))
		for _, name := range []string{"ana", "cy"} {
			if seen, err := s.as(name).Review(t.Context(), r.ID); err != nil || len(seen.Items) != 1 {
				t.Errorf("%s got %v, %v", name, seen, err)
			}
		}
	})
}

func TestResumingEverythingReachesWhatOneCannotSee(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		s.join("db", "bot")
		if err := s.as("ben").PauseAll(t.Context()); err != nil {
			t.Fatal(err)
		}
		r := s.hold(shell("ls"))
		if err := s.as("ben").ResumeAll(t.Context()); err != nil {
			t.Fatal(err)
		}
		s.seenBy(s.is(r, approval.Approved))
	})
}

func TestGrantsEndWhenTheirGiverLosesSightOfTheAgent(t *testing.T) {
	s := newStory(t, "")
	s.join("db", "ana", "ben", "bot")
	s.must(s.decide("ana", s.hold(medium()), remember))
	s.must(s.decide("ben", s.hold(high()), remember))
	s.change("bot", func(p *approval.Principal) { p.Teams = []string{"db", "web"} })
	s.wantGrants(2)
	s.join("finance", "ana")
	s.wantGrants(1)
	s.join("web", "bot")
	s.wantGrants(0)
}

func TestAnAuditorIsNeverAskedAndChangesNothing(t *testing.T) {
	s, ctx := newStory(t, "levels: {critical: {approvers: ['group:ops', cy]}}"), t.Context()
	s.must(s.decide("ana", s.hold(medium()), remember))
	r := s.approve("ana", s.hold(critical()))
	s.change("ana", func(p *approval.Principal) { p.Role = approval.RoleAuditor })
	s.assigned(r, "ben", "cy")
	if s.wantGrants(0); len(s.is(r, approval.Pending).Approvals) != 0 {
		t.Error("the auditor's vote still counts")
	}
	s.refused(approval.ErrForbidden, "auditor")(s.decide("ana", r, no))
	s.refused(approval.ErrInvalid)(s.as("ben").HandOver(ctx, r.ID, approval.HandOver{To: "ana"}))
	s.refused(approval.ErrInvalid)(s.as("admin").Offboard(ctx, "ben", approval.Offboarding{Successor: "ana"}))
	s.Skip(time.Hour)
	if got := s.must(s.as("ana").Get(ctx, r.ID)); got.State != approval.TimedOut {
		t.Errorf("past its deadline, the auditor reads it as %s", got.State)
	}
	if _, err := s.as("ana").RotateToken(ctx, "ana"); err != nil {
		t.Error(err)
	}
}
