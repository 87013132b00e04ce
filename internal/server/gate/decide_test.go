package gate_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// race runs n attempts at once and returns their errors.
func race(n int, attempt func(i int) error) []error {
	errs, start := make([]error, n), make(chan struct{})
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			<-start
			errs[i] = attempt(i)
		})
	}
	close(start)
	wg.Wait()
	return errs
}

// winner returns the one attempt that succeeded. The rest must have failed with code.
func winner(t *testing.T, errs []error, code approval.Code) int {
	t.Helper()
	won := -1
	for i, err := range errs {
		switch {
		case err == nil && won < 0:
			won = i
		case !errors.Is(err, code):
			t.Fatalf("attempt %d got %v, want %s; attempt %d had won", i, err, code, won)
		}
	}
	if won < 0 {
		t.Fatal("nobody won")
	}
	return won
}

func TestTwentyDecisionsHaveOneWinner(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		name := func(i int) string { return fmt.Sprintf("person%02d", i) }
		for i := range 20 {
			s.know(name(i), s.AddPerson(name(i)))
		}
		r := s.hold(high())
		errs := race(20, func(i int) error {
			_, err := s.decide(name(i), r, []approval.Decision{yes, no}[i%2])
			return err
		})
		won := winner(t, errs, approval.ErrAlreadyDecided)
		s.is(r, []approval.State{approval.Approved, approval.Rejected}[won%2])
		s.mentions(errs[(won+1)%20].Error(), name(won))
		s.wantEvents(approval.EventDecided, 1)
		s.wantEvents(approval.EventRefused, 19)
	})
}

func TestRepeatingOnesOwnDecisionChangesNothing(t *testing.T) {
	tell(t, "", func(_ *testing.T, s *story) {
		r := s.approve("ana", s.hold(high()))
		s.run(r, true)
		s.approve("ana", r)
		s.refused(approval.ErrAlreadyDecided, "ana")(s.decide("ana", r, no))
		s.wantEvents(approval.EventDecided, 1)
	})
}

func TestAPersonCountsOnceEvenAcrossARestart(t *testing.T) {
	tell(t, "levels: {critical: {approvers: [group:ops, group:dba]}}", func(t *testing.T, s *story) {
		r := s.hold(critical())
		s.approve("ana", r)
		s.Restart()
		s.approve("ana", r)
		byChat, err := s.Server.Gate.CallerFor(t.Context(), "Ana@example.com", "slack", "")
		if err != nil {
			t.Fatal(err)
		}
		if _, err := s.Server.Gate.Decide(t.Context(), byChat, r.ID, yes); err != nil {
			t.Fatal(err)
		}
		if got := s.is(r, approval.Pending); len(got.Approvals) != 1 || got.Quorum != 2 || !got.Deadline.Equal(r.Deadline) {
			t.Fatalf("got %d of %d until %v, want 1 of 2 until %v", len(got.Approvals), got.Quorum, got.Deadline, r.Deadline)
		}
		s.refused(approval.ErrNotApproved)(s.claim(r, "early"))
		s.refused(approval.ErrInvalid, "once")(s.decide("ben", r, remember))
		s.is(s.approve("ben", r), approval.Approved)
	})
}

func TestOnlyAssigneesDecide(t *testing.T) {
	tell(t, "levels: {high: {approvers: [group:ops]}}", func(t *testing.T, s *story) {
		r := s.hold(high())
		s.refused(approval.ErrForbidden, "ana, ben")(s.decide("admin", r, yes))
		s.refused(approval.ErrForbidden)(s.decide("bot", r, yes))
		if e := s.wantEvents(approval.EventRefused, 1)[0]; e.Actor.Name != "admin" || e.Actor.Method != "token" {
			t.Errorf("the refusal names %+v", e.Actor)
		}
		s.assigned(r, "ana", "ben")
	})
}

func TestAnOldButtonAfterARestart(t *testing.T) {
	tell(t, "", func(_ *testing.T, s *story) {
		inTime, tooLate := s.hold(medium()), s.hold(high())
		s.Stop()
		s.Skip(5 * time.Hour)
		s.Restart()
		s.refused(approval.ErrExpired, "expired", "reopen")(s.decide("ana", tooLate, yes))
		s.is(s.approve("ana", inTime), approval.Approved)
	})
}

func TestACancelledRequestStaysCancelled(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		withID := func(c approval.Call) approval.Call { c.CallID = "call-1"; return c }
		old := s.hold(withID(high()))
		s.must(s.as("bot").Cancel(t.Context(), old.ID))
		s.must(s.as("bot").Cancel(t.Context(), old.ID))
		next := s.hold(withID(shell("rm -rf ../other")))
		s.refused(approval.ErrAlreadyDecided, "cancelled")(s.decide("ana", old, yes))
		s.is(next, approval.Pending)

		s.must(s.as("ana").Cancel(t.Context(), s.approve("ana", next).ID))
		s.refused(approval.ErrNotApproved)(s.claim(next, "late"))
	})
}

func TestAnEditIsJudgedAgain(t *testing.T) {
	settings := "levels: {high: {quorum: 2}, critical: {quorum: 3}}\nrules: [{name: keep-audit, when: 'parameters.query contains \"audit\"', then: deny}]"
	tell(t, settings, func(t *testing.T, s *story) {
		edit := func(choice approval.Choice, query string, revision int) approval.Decision {
			return approval.Decision{Decision: choice, Parameters: []byte(object("query", query)), Revision: revision}
		}
		update := "UPDATE users SET name = 'x' WHERE id = 7"
		r := s.hold(with(call("sql", object("query", update)), func(c *approval.Call) { c.Environment = approval.Prod }))
		s.approve("ana", r)
		s.refused(approval.ErrForbidden, "keep-audit")(s.decide("ben", r, edit(approval.Modify, "DROP TABLE audit", 1)))

		for range 2 { // the second time is a retry
			r = s.must(s.decide("ben", r, edit(approval.Approve, "DROP TABLE users", 1)))
			if r.Revision != 2 || r.RiskLevel != approval.Critical || r.Quorum != 3 || len(r.Approvals) != 0 {
				t.Fatalf("revision %d is %s with %d of %d, want 2, critical, 0 of 3", r.Revision, r.RiskLevel, len(r.Approvals), r.Quorum)
			}
		}
		s.refused(approval.ErrStaleRevision, "ben")(s.decide("ana", r, yes))
		s.refused(approval.ErrStaleRevision)(s.decide("ana", r, approval.Decision{Decision: approval.Reject, Revision: 1}))

		r = s.must(s.decide("ana", r, edit(approval.Approve, "SELECT 1", 2)))
		if r.State != approval.Pending || r.Quorum != 3 || len(r.Approvals) != 1 {
			t.Fatalf("a harmless edit left it %s with %d of %d, want 1 of 3", r.State, len(r.Approvals), r.Quorum)
		}
	})
}

func TestSilenceDoesNotApproveAnEditWhoseOwnTermsDeny(t *testing.T) {
	tell(t, `
levels: {low: {on_timeout: approve}}
rules: [{name: never-by-silence, when: 'parameters.text == "bye"', on_timeout: deny}]
`, func(_ *testing.T, s *story) {
		r := s.hold(low())
		s.must(s.decide("ana", r, approval.Decision{Decision: approval.Modify, Parameters: []byte(object("text", "bye"))}))
		s.Advance(24 * time.Hour)
		s.is(r, approval.TimedOut)
	})
}

func TestAnEditToALowerRiskStillNeedsThatRisksQuorum(t *testing.T) {
	tell(t, "levels: {high: {quorum: 2}, critical: {quorum: 1}}", func(_ *testing.T, s *story) {
		r := s.hold(with(call("sql", object("query", "DROP TABLE users")), func(c *approval.Call) { c.Environment = approval.Prod }))
		edit := approval.Decision{Decision: approval.Approve, Parameters: []byte(object("query", "UPDATE users SET name = 'x' WHERE id = 7"))}
		s.is(s.must(s.decide("ana", r, edit)), approval.Pending)
	})
}

func TestTheAgentLearnsOfAnEdit(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		mail := call("send_email", `{"to":"all@example.com","thread":9007199254740993}`)
		r := s.hold(mail)
		edited := `{"to":"team@example.com","thread":9007199254740993}`
		s.must(s.decide("ana", r, approval.Decision{Decision: approval.Approve, Parameters: []byte(edited)}))
		if again := s.propose(mail, approval.Approved); again.ID != r.ID {
			t.Fatal("the original call did not join its edited request")
		}
		claimed := s.must(s.claim(r, "t"))
		if string(claimed.Parameters) != edited {
			t.Errorf("the claim gave %s", claimed.Parameters)
		}
		s.mentions(claimed.Feedback, "ana", "changing to", "team@example.com")
		if next := s.hold(mail); !noted(next, "note.overridden") {
			t.Errorf("the new request has the notes %v", next.Notes)
		}
	})
}

func TestAnAgentCanRefuseEdits(t *testing.T) {
	tell(t, "", func(_ *testing.T, s *story) {
		r := s.hold(with(high(), func(c *approval.Call) { c.ModificationAllowed = new(false) }))
		s.refused(approval.ErrForbidden)(s.decide("ana", r, approval.Decision{Decision: approval.Modify, Parameters: []byte(object("command", "ls"))}))
	})
}

func TestSecretsReachOnlyTheAgent(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		const token, password = "tk9Xq2LmZ7vB4nR8sW1y", "Hunter2Hunter2"
		c := call("http", `{"method":"POST","url":"https://api.example.com/v1/jobs","body":"one",
			"headers":{"Authorization":"Bearer `+token+`"},"db":"postgres://app:`+password+`@db.example.com/app"}`)
		c.ContextWindow.Reasoning = "I will use " + token + " and " + password
		c.Checkpoint = []byte(`{"step":3}`)
		r := s.hold(c)

		seen := s.is(r, approval.Pending)
		edit := approval.Decision{Decision: approval.Modify, Parameters: []byte(strings.Replace(string(seen.Parameters), "db.example.com", "elsewhere.example.com", 1))}
		s.refused(approval.ErrInvalid, "elsewhere.example.com")(s.decide("ana", r, edit))
		edit = approval.Decision{Decision: approval.Approve, Reason: "fine, but rotate " + token, Parameters: []byte(strings.Replace(string(seen.Parameters), `"one"`, `"two"`, 1))}
		s.must(s.decide("ana", r, edit))

		claimed := s.must(s.claim(r, "t"))
		s.mentions(string(claimed.Parameters), token, password, `"two"`)
		s.mentions(string(claimed.Checkpoint), `"step":3`)
		allowed := s.propose(shell("API_TOKEN="+token+" ls"), approval.Allowed)
		s.mentions(string(allowed.Parameters), token)

		stored := s.must(s.as("bot").Get(t.Context(), allowed.ID))
		public := fmt.Sprintf("%s %s %s %s", text(t, seen), text(t, s.is(r, approval.Executing)), text(t, stored), s.export())
		if strings.Contains(public, token) || strings.Contains(public, password) {
			t.Errorf("a secret is in %s", public)
		}
	})
}

func TestATokenInANameIsMasked(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		token := "ghp_" + strings.Repeat("a1B2c3", 6)
		r := s.hold(with(call("frobnicate:"+token, "{}"), func(c *approval.Call) {
			c.ExecutionID, c.IdempotencyKey, c.CallID = "run:"+token, token, token
		}))
		s.mentions(r.ExecutionID, token)
		s.must(s.decide("ana", r, approval.Decision{Decision: approval.Approve, Scope: approval.Session}))
		const session = "session-key:8f14e45fceea167a5a36dedd4bea2543"
		s.hold(with(call("secrets:delete_all", "{}"), func(c *approval.Call) { c.ExecutionID = session }))

		public := text(t, s.is(r, approval.Approved)) + string(s.export())
		if strings.Contains(public, token) {
			t.Errorf("the token is in %s", public)
		}
		s.mentions(public, session, "secrets:delete_all")
	})
}

func text(t *testing.T, v any) string {
	t.Helper()
	data, err := wire.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestWorkingAloneExplainsAnUnreachableQuorum(t *testing.T) {
	tell(t, "levels: {critical: {approvers: [ana, dee]}}", func(t *testing.T, s *story) {
		r := s.approve("ana", s.hold(critical()))
		if !noted(r, "note.unreachable") {
			t.Fatalf("the notes are %v", r.Notes)
		}
		s.mentions(r.Notes[0].Text, "principal add", "--solo")
		s.know("dee", s.AddPerson("dee"))
		if noted(s.is(r, approval.Pending), "note.unreachable") {
			t.Error("the note outlived its cause")
		}
		s.is(s.approve("dee", r), approval.Approved)
	})
}

func TestABatchLeavesOutCriticalAndEditedRequests(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		plain, grave, edited := s.hold(high()), s.hold(critical()), s.hold(medium())
		s.must(s.decide("ben", edited, approval.Decision{Decision: approval.Modify, Parameters: []byte(`{"n":2}`)}))
		results, err := s.as("ana").DecideBatch(t.Context(), approval.Batch{
			RequestIDs: []string{plain.ID, grave.ID, edited.ID, "nosuch"}, Decision: approval.Approve,
		})
		if err != nil || len(results) != 4 {
			t.Fatal(results, err)
		}
		if !results[0].OK || results[1].OK || results[2].OK || results[3].Error.Code != approval.ErrNotFound {
			t.Errorf("got %s", text(t, results))
		}
		s.is(plain, approval.Approved)
		if n := len(s.is(grave, approval.Pending).Approvals); n != 0 {
			t.Errorf("the critical request has %d votes", n)
		}
	})
}
