package gate_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// essay has five sections, of which those named are rewritten.
func essay(rewritten ...int) *string {
	var b strings.Builder
	for i := 1; i <= 5; i++ {
		fmt.Fprintf(&b, "Section %d\nrewritten: %v\n\n", i, slices.Contains(rewritten, i))
	}
	return new(b.String())
}

func fiveEdits() approval.Submission {
	return approval.Submission{ExecutionID: "run-1", Title: "Rewrite", Files: []approval.FileChange{
		{Path: "essay.md", Base: essay(), Proposed: essay(1, 2, 3, 4, 5)},
	}}
}

func choose(choice approval.ItemChoice, feedback string, ids ...string) (d approval.ReviewDecision) {
	for _, id := range ids {
		d.Items = append(d.Items, approval.ItemDecision{ID: id, Decision: choice, Feedback: feedback})
	}
	return d
}

// review returns a check that a call gave a review in this state.
func (s *story) review(want approval.ReviewState) func(*approval.Review, error) *approval.Review {
	return func(r *approval.Review, err error) *approval.Review {
		s.t.Helper()
		if err != nil || r.State != want {
			s.t.Fatalf("got %+v, %v; want a review that is %s", r, err, want)
		}
		return r
	}
}

func (s *story) submit(sub approval.Submission) *approval.Review {
	s.t.Helper()
	return s.review(approval.ReviewPending)(s.as("bot").SubmitReview(s.t.Context(), sub))
}

func (s *story) results(r *approval.Review, path, want string) {
	s.t.Helper()
	if got, err := s.as("bot").ReviewResult(s.t.Context(), r.ID, path); err != nil || string(got) != want {
		s.t.Fatalf("%s is %q, %v; want %q", path, got, err, want)
	}
}

func (s *story) executionIs(want approval.ExecutionState) {
	s.t.Helper()
	if e, err := s.as("bot").Execution(s.t.Context(), "", "run-1"); err != nil || e.State != want {
		s.t.Fatalf("the execution is %+v, %v; want %s", e, err, want)
	}
}

func TestThreeOfFiveAreAcceptedAndTheRestWaitAcrossARestart(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ctx, ana, bot := t.Context(), s.as("ana"), s.as("bot")
		r := s.submit(fiveEdits())
		s.executionIs(approval.WaitingForReview)
		s.review(approval.ReviewPartial)(ana.DecideReview(ctx, r.ShortID(), choose(approval.AcceptItem, "", "1", "3", "5")))
		s.review(approval.ReviewPartial)(bot.ReportApplied(ctx, r.ID, approval.Application{Items: []string{"1", "3", "5"}}))
		s.refused(approval.ErrNotApproved)(bot.ReportApplied(ctx, r.ID, approval.Application{Items: []string{"2"}}))
		s.Restart()
		s.results(r, "essay.md", *essay(1, 3, 5))
		s.executionIs(approval.WaitingForReview)

		var waiting sync.WaitGroup
		var told *approval.Review
		var err error
		waiting.Go(func() { told, err = bot.WaitReview(ctx, r.ID) })
		s.review(approval.ReviewPartial)(ana.DecideReview(ctx, r.ID, choose(approval.RejectItem, "too formal", "2")))
		s.review(approval.ReviewDecided)(s.as("ben").DecideReview(ctx, r.ID, approval.ReviewDecision{Rest: approval.AcceptItem, Comment: "good"}))
		waiting.Wait()
		s.mentions(s.review(approval.ReviewDecided)(told, err).Feedback, "4 of 5", "essay.md:5: rejected by ana: too formal", "ben says: good")
		s.executionIs(approval.Running)
		s.results(r, "essay.md", *essay(1, 3, 4, 5))
		s.review(approval.ReviewApplied)(bot.ReportApplied(ctx, r.ID, approval.Application{Items: []string{"4"}}))
		s.refused(approval.ErrAlreadyDecided)(bot.DiscardReview(ctx, r.ID))
		if e := s.wantEvents(approval.EventReviewDecided, 1)[0]; e.Actor.Name != "ben" || e.Detail["accepted"] != "4" || e.Subject.Digest != r.Digest {
			t.Errorf("logged %+v", e)
		}
	})
}

func TestResumingReleasesAnAgentFromAPartlyDecidedReview(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ctx, ana := t.Context(), s.as("ana")
		r := s.submit(fiveEdits())
		resume := func() {
			if _, err := ana.Resume(ctx, "", "run-1"); err != nil {
				t.Fatal(err)
			}
		}
		resume()
		s.executionIs(approval.WaitingForReview)
		s.review(approval.ReviewPartial)(ana.DecideReview(ctx, r.ID, choose(approval.AcceptItem, "", "1")))
		var waiting sync.WaitGroup
		var err error
		id := r.ID
		waiting.Go(func() { err = s.as("bot").Send(ctx, "GET", "/v1/reviews/"+id+"?wait=60s", nil, r) })
		resume()
		waiting.Wait()
		if s.review(approval.ReviewPartial)(r, err); !r.Released || r.Tally.Pending != 4 {
			t.Fatalf("the agent got %+v", r)
		}
		s.executionIs(approval.Running)
		waiting.Go(func() { r, err = s.as("bot").WaitReviewClosed(ctx, id) })
		s.review(approval.ReviewDecided)(ana.DecideReview(ctx, id, approval.ReviewDecision{Rest: approval.RejectItem}))
		waiting.Wait()
		s.review(approval.ReviewDecided)(r, err)
	})
}

func TestAReviewsDeadlineAcceptsNothing(t *testing.T) {
	tell(t, "reviews: {ttl: 1h}", func(t *testing.T, s *story) {
		ctx, ana := t.Context(), s.as("ana")
		partly, hurried := s.submit(fiveEdits()), fiveEdits()
		hurried.IdempotencyKey, hurried.TimeoutSecs = "k", 60
		ignored := s.submit(hurried)
		s.review(approval.ReviewPartial)(ana.DecideReview(ctx, partly.ID, choose(approval.AcceptItem, "", "2")))
		s.Advance(time.Minute)
		s.wantEvents(approval.EventReviewExpired, 1)
		s.mentions(s.review(approval.ReviewDiscarded)(s.as("bot").WaitReview(ctx, ignored.ID)).Feedback, "not a no")
		s.results(ignored, "essay.md", *essay())

		s.Skip(time.Hour)
		s.refused(approval.ErrExpired)(ana.DecideReview(ctx, partly.ID, choose(approval.AcceptItem, "", "1")))
		s.refused(approval.ErrExpired)(ana.DecideReview(ctx, partly.ID, approval.ReviewDecision{Rest: approval.AcceptItem}))
		s.review(approval.ReviewDecided)(ana.DecideReview(ctx, partly.ID, choose(approval.AcceptItem, "", "2")))
		s.results(partly, "essay.md", *essay(2))
		s.executionIs(approval.Running)
		s.wantEvents(approval.EventReviewRefused, 2)
		if by := s.wantEvents(approval.EventReviewExpired, 2)[1].Actor.Name; by == "ana" {
			t.Error("the deadline was logged as a person's doing")
		}
	})
}

func TestAnItemIsDecidedOnceAndOnlyByAReviewer(t *testing.T) {
	tell(t, "reviews: {approvers: [group:ops, admin], exclude_owner: true}", func(t *testing.T, s *story) {
		ctx := t.Context()
		r, accept := s.submit(fiveEdits()), choose(approval.AcceptItem, "", "1")
		for _, who := range []string{"bot", "cy", "admin"} {
			s.refused(approval.ErrForbidden)(s.as(who).DecideReview(ctx, r.ID, accept))
		}
		s.know("other", s.AddAgent("other"))
		s.refused(approval.ErrNotFound)(s.as("other").Review(ctx, r.ID))
		s.refused(approval.ErrNotFound)(s.as("other").ReviewResult(ctx, r.ID, "essay.md"))
		s.refused(approval.ErrNotFound)(s.as("other").DiscardReview(ctx, r.ID))
		for listed := range s.as("other").Reviews(ctx, false) {
			t.Errorf("another agent sees %+v", listed)
		}
		s.refused(approval.ErrInvalid, "no item")(s.as("ana").DecideReview(ctx, r.ID, choose(approval.AcceptItem, "", "2", "9")))
		s.review(approval.ReviewPartial)(s.as("ana").DecideReview(ctx, r.ID, accept))
		s.review(approval.ReviewPartial)(s.as("ana").DecideReview(ctx, r.ID, accept))
		s.refused(approval.ErrAlreadyDecided, "ana")(s.as("ben").DecideReview(ctx, r.ID, choose(approval.RejectItem, "", "2", "1")))
		s.wantEvents(approval.EventReviewUpdated, 1)
		if r = s.review(approval.ReviewDiscarded)(s.as("bot").DiscardReview(ctx, r.ID)); r.Items[1].State != approval.ItemWithdrawn {
			t.Errorf("item 2 is %s", r.Items[1].State)
		}
		if s.results(r, "essay.md", *essay()); r.Files[0].Result != r.Files[0].Base {
			t.Error("item 1 is still in the result, though it was discarded unwritten")
		}
		s.refused(approval.ErrAlreadyDecided)(s.as("ana").DecideReview(ctx, r.ID, choose(approval.AcceptItem, "", "2")))
	})
}

func TestSubmittingIsSafeToRepeatAndBounded(t *testing.T) {
	tell(t, "limits: {pending_per_agent: 2}", func(t *testing.T, s *story) {
		sub := fiveEdits()
		for _, sub.IdempotencyKey = range []string{"", "k"} {
			if first, again := s.submit(sub), s.submit(sub); again.ID != first.ID {
				t.Errorf("with the key %q, a repeat made another review", sub.IdempotencyKey)
			}
		}
		sub.Files[0].Proposed = essay(1)
		s.refused(approval.ErrIdempotencyConflict)(s.as("bot").SubmitReview(t.Context(), sub))
		sub.IdempotencyKey = ""
		s.refused(approval.ErrTooMany)(s.as("bot").SubmitReview(t.Context(), sub))
		sub.Files[0].Proposed = new(strings.Repeat("x", approval.MaxReviewBody))
		s.refused(approval.ErrTooLarge, "32 MiB")(s.as("bot").SubmitReview(t.Context(), sub))
		s.wantEvents(approval.EventReviewRequested, 2)
	})
}

func TestPeopleSeeMasksAndTheAgentGetsTheExactBytes(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		const secret = "hunter2hunter2"
		ctx, line := t.Context(), "password="+secret+"\r\n"
		r := s.submit(approval.Submission{ExecutionID: "run-1", Title: line, Files: []approval.FileChange{
			{Path: "env", Proposed: &line},
			{Path: "blob", BaseB64: []byte{}, ProposedB64: []byte{0, 0xff}},
			{Path: "empty", Proposed: new("")},
			{Path: "new", RenamedFrom: "old", Base: new("x"), Proposed: new("x")},
		}})
		s.results(r, "old", "x")
		s.refused(approval.ErrNotFound)(s.as("bot").ReviewResult(ctx, r.ID, "empty"))
		shown := s.review(approval.ReviewDecided)(s.as("ana").DecideReview(ctx, r.ID, approval.ReviewDecision{Rest: approval.AcceptItem, Comment: line}))
		preview, err := s.as("ana").ReviewResult(ctx, r.ID, "env")
		var whole []byte
		if err := errors.Join(err, s.as("ana").Send(ctx, "GET", "/v1/reviews/"+r.ID+"?contents=true", nil, &whole)); err != nil {
			t.Fatal(err)
		}
		if seen := fmt.Sprintf("%+v %s %s %s", shown, preview, whole, s.export()); strings.Contains(seen, secret) {
			t.Errorf("a person can read the secret in %s", seen)
		}
		for path, want := range map[string]string{"env": line, "blob": "\x00\xff", "empty": "", "new": "x"} {
			s.results(r, path, want)
		}
		s.refused(approval.ErrNotFound)(s.as("bot").ReviewResult(ctx, r.ID, "old"))
	})
}

func TestAResultCanOpenAReview(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ctx, bot := t.Context(), s.as("bot")
		req := s.must(s.claim(s.approve("ana", s.hold(medium())), "attempt"))
		report := approval.Report{ClaimToken: "attempt", OK: new(true), RequiresReview: true}
		s.refused(approval.ErrInvalid, "files")(bot.Report(ctx, req.ID, report))
		report.Files = []approval.FileChange{{Path: "../x", Proposed: new("")}}
		s.refused(approval.ErrInvalid, "relative")(bot.Report(ctx, req.ID, report))
		s.is(req, approval.Executing)

		report.Files = fiveEdits().Files
		s.must(bot.Report(ctx, req.ID, report))
		req = s.must(bot.Report(ctx, req.ID, report))
		if r := s.review(approval.ReviewPending)(bot.Review(ctx, s.is(req, approval.Completed).ReviewID)); r.RequestID != req.ID {
			t.Errorf("the review is of request %q", r.RequestID)
		}
		s.executionIs(approval.WaitingForReview)
		report.Files[0].Proposed = essay(1)
		s.refused(approval.ErrAlreadyDecided)(bot.Report(ctx, req.ID, report))
		s.wantEvents(approval.EventReviewRequested, 1)
	})
}

func TestRetentionRemovesTheContentsOfClosedReviews(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ctx := t.Context()
		var closed *approval.Review
		for range 10 { // more than a batch
			closed = s.review(approval.ReviewDecided)(s.as("ana").DecideReview(ctx, s.submit(fiveEdits()).ID, approval.ReviewDecision{Rest: approval.AcceptItem}))
		}
		open := s.submit(fiveEdits())
		s.Advance(2 * time.Hour)
		if _, err := s.as("admin").Prune(ctx, time.Hour); err != nil {
			t.Fatal(err)
		}
		s.results(open, "essay.md", *essay())
		s.refused(approval.ErrExpired, "retention")(s.as("bot").ReviewResult(ctx, closed.ID, "essay.md"))
		for r, err := range s.as("ana").Reviews(ctx, false) {
			if err != nil || r.Pruned == (r.ID == open.ID) {
				t.Fatalf("%+v, %v", r, err)
			}
		}
		if r := s.review(approval.ReviewDecided)(s.as("ana").Review(ctx, closed.ID)); r.Items[0].Diff != "" || r.Items[0].DecidedBy != "ana" {
			t.Errorf("what is left is %+v", r.Items[0])
		}
	})
}
