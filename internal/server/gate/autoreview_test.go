package gate_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

const keepRecords = "auto_review: {keep: 2d}\n"

// eachShelf runs a story with records in memory, and in each database.
func eachShelf(t *testing.T, run func(*testing.T, *story)) {
	t.Run("memory", func(t *testing.T) { run(t, newStory(t, "")) })
	t.Run("kept", func(t *testing.T) { tell(t, keepRecords, run) })
}

func reviewOf(id string, c approval.Call, verdict approval.Opinion) *approval.AutoReview {
	return &approval.AutoReview{
		ID: id, Reviewer: "dsh/sections", Verdict: verdict, Ending: approval.EndStop, Reasoning: id,
		Tool: c.Action.ToolName, Arguments: c.Parameters, Match: wire.Match(c.Action.ToolName, c.Parameters),
		Context: &approval.AutoReviewContext{Policy: "REVIEW_POLICY"},
	}
}

func (s *story) tee(record *approval.AutoReview) {
	s.t.Helper()
	if err := s.as("bot").TeeReport(s.t.Context(), approval.TeeReport{Tee: "t", Suspected: 2, Record: record}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *story) autoReviews(execution string) *approval.AutoReviews {
	s.t.Helper()
	page, err := s.as("ana").AutoReviews(s.t.Context(), execution, "")
	if err != nil {
		s.t.Fatal(err)
	}
	return page
}

// linked checks the request of the record that reviewOf made under a name.
func (s *story) linked(name, request string) approval.AutoReview {
	s.t.Helper()
	for _, r := range s.autoReviews("").Items {
		if r.Reasoning == name {
			if r.RequestID != request {
				s.t.Errorf("%s is linked to %q, want %q", name, r.RequestID, request)
			}
			return r
		}
	}
	s.t.Fatalf("there is no record %s", name)
	return approval.AutoReview{}
}

func TestARecordFindsItsCallInEitherOrderAndGrantsNothing(t *testing.T) {
	eachShelf(t, func(t *testing.T, s *story) {
		s.tee(reviewOf("before", high(), "allow"))
		s.tee(reviewOf("before", high(), "allow")) // sent again
		held := s.hold(with(high(), func(c *approval.Call) { c.CallID = "c1" }))
		want := approval.AutoReviewLink{RequestID: held.ID, ExecutionID: "run-1", CallID: "c1", Downstream: approval.Ask}
		if got := s.linked("before", held.ID); got.AutoReviewLink != want || got.Verdict != "allow" || got.RequestState != approval.Pending || got.Match != "" {
			t.Errorf("got %+v", got)
		}

		passed := s.propose(shell("ls"), approval.Allowed)
		s.tee(reviewOf("failure", shell("ls"), "failed"))
		s.tee(reviewOf("another call", shell("ls "), "deny"))
		s.tee(reviewOf("after", call("shell", `{ "command": "ls" }`), "deny"))
		s.tee(reviewOf("retry", shell("ls"), "deny"))
		if got := s.linked("after", passed.ID); got.Downstream != approval.Allow || got.Verdict != "deny" {
			t.Errorf("got %+v", got)
		}
		s.linked("failure", "")
		s.linked("another call", "")
		s.linked("retry", "")
		if all, own := s.autoReviews(""), s.autoReviews("run-1"); len(all.Items) != 5 || len(own.Items) != 2 || all.Suspected != 2 {
			t.Errorf("all: %+v\nthe execution's: %+v", all, own)
		}
	})
}

func TestTwoCandidatesMeanNoLinkForGood(t *testing.T) {
	eachShelf(t, func(t *testing.T, s *story) {
		s.tee(reviewOf("one", shell("ls"), "allow"))
		s.tee(reviewOf("two", shell("ls"), "allow"))
		s.propose(shell("ls"), approval.Allowed)
		s.propose(shell("ls"), approval.Allowed)
		s.tee(reviewOf("three", shell("ls"), "allow"))
		s.linked("three", s.propose(shell("ls"), approval.Allowed).ID)

		s.propose(shell("pwd"), approval.Allowed)
		s.propose(shell("pwd"), approval.Allowed)
		s.tee(reviewOf("of which", shell("pwd"), "allow"))
		s.propose(shell("pwd"), approval.Allowed)
		for _, name := range []string{"one", "two", "of which"} {
			if !s.linked(name, "").Ambiguous {
				t.Errorf("%s is not ambiguous", name)
			}
		}
	})
}

func TestNoLinkCrossesTimeSessionsOrAgents(t *testing.T) {
	eachShelf(t, func(_ *testing.T, s *story) {
		s.tee(reviewOf("old", shell("ls"), "allow"))
		s.Advance(2 * time.Minute)
		elsewhere := reviewOf("elsewhere", shell("ls"), "allow")
		elsewhere.Session = "run-2"
		s.tee(elsewhere)
		s.propose(shell("ls"), approval.Allowed)

		s.know("other", s.AddAgent("other"))
		if err := s.as("other").TeeReport(s.t.Context(), approval.TeeReport{Tee: "t", Record: reviewOf("foreign", shell("ls"), "allow")}); err != nil {
			s.t.Fatal(err)
		}
		for _, name := range []string{"old", "elsewhere", "foreign"} {
			s.linked(name, "")
		}
	})
}

func TestARecordIsOnlyAClaim(t *testing.T) {
	s := newStory(t, "")
	held := s.hold(high())
	forged := reviewOf("forged", call("login", `{"password":"hunter2hunter2"}`), "allow")
	forged.Agent, forged.RequestID, forged.RawText = "other", held.ID, strings.Repeat("hunter2hunter2 ", 1<<16)
	s.tee(forged)
	got, err := s.as("ana").AutoReview(t.Context(), s.linked("forged", "").ID[:8])
	doc, _ := json.Marshal(got)
	if err != nil || got.Agent != "bot" || !got.Abridged || got.Context.Policy != "REVIEW_POLICY" || strings.Contains(string(doc), "hunter2") {
		t.Errorf("%v: %.500s", err, doc)
	}
	forged.Reviewer = approval.OwnReviewer
	s.refused(approval.ErrInvalid, "reviewer")(nil, s.as("bot").TeeReport(t.Context(), approval.TeeReport{Tee: "t", Record: forged}))
	s.is(held, approval.Pending)
}

func TestAnEmptyListSaysWhy(t *testing.T) {
	eachShelf(t, func(t *testing.T, s *story) {
		want := func(execution, reason string) {
			t.Helper()
			if got := s.autoReviews(execution).EmptyReason; got != reason {
				t.Errorf("the reason is %q, want %q", got, reason)
			}
		}
		want("", approval.EmptyNotSetUp)
		s.tee(nil)
		want("run-1", approval.EmptyNothing)
		s.propose(shell("ls"), approval.Allowed)
		want("run-1", approval.EmptyNotUsed)
		want("", approval.EmptyNothing)
		s.Advance(time.Minute)
		want("run-1", approval.EmptyTeeLost)
	})
}

func TestTheBufferIsBoundedAndGoesWithARestart(t *testing.T) {
	s := newStory(t, "")
	for i := range 205 {
		s.tee(reviewOf(fmt.Sprint(i), shell("ls"), "allow"))
	}
	last, err := s.as("ana").AutoReviews(t.Context(), "", s.autoReviews("").Next)
	if err != nil || last.Next != "" || len(last.Items) != 100 || last.Items[99].Reasoning != "5" {
		t.Fatalf("the second page: %v, %d records", err, len(last.Items))
	}
	s.Restart()
	if got := s.autoReviews(""); len(got.Items) != 0 {
		t.Errorf("%d records are left", len(got.Items))
	}
}

// until waits for what a background worker does, and that has no event.
func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for limit := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func TestKeptRecordsOutliveARestartButNotTheirTime(t *testing.T) {
	tell(t, keepRecords, func(t *testing.T, s *story) {
		s.tee(reviewOf("old", shell("ls"), "allow"))
		s.Advance(24 * time.Hour)
		s.tee(reviewOf("new", shell("ls"), "allow"))
		s.Restart()
		s.linked("old", "")
		s.Advance(25 * time.Hour)
		until(t, "the old record has gone", func() bool { return len(s.autoReviews("").Items) == 1 })
		s.linked("new", "")
		s.Advance(24 * time.Hour)
		until(t, "the tee is forgotten too", func() bool { return s.autoReviews("").EmptyReason == approval.EmptyNotSetUp })
	})
}

func withReplica(t *testing.T, settings string) (*story, *gatetest.Gate) {
	s := newStory(t, settings, func(o *server.Options) { o.DB = pgtest.URL(t) })
	return s, s.Replica()
}

func TestReplicasLinkThroughTheDatabase(t *testing.T) {
	s, replica := withReplica(t, keepRecords)
	token := s.AddAgent("roamer")
	s.know("bot", token)
	s.tee(nil)
	there := client.New(replica.URL, token)
	n := 0
	until(t, "the replica has heard of the tee", func() bool {
		n++
		c := shell(fmt.Sprint("echo ", n))
		r := s.must(there.Propose(t.Context(), c))
		s.tee(reviewOf(r.ID, c, "allow"))
		return s.autoReviews("").Items[0].RequestID == r.ID
	})
}
