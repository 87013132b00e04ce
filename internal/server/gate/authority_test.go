package gate_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/identity"
)

const onlyAna = "levels: {low: {approvers: [ana]}, medium: {approvers: [ana]}, high: {approvers: [ana, cy]}}\n"

// ok fails the story on an error, whatever came with it.
func (s *story) ok(_ any, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *story) grants(want int) []approval.Grant {
	s.t.Helper()
	grants, err := s.as("admin").Grants(s.t.Context())
	if err != nil || len(grants) != want {
		s.t.Fatalf("there are %d grants, want %d: %v", len(grants), want, err)
	}
	return grants
}

func (s *story) revoke(g approval.Grant) {
	s.t.Helper()
	s.ok(nil, s.as("admin").RevokeGrant(s.t.Context(), g.ID))
}

func in(execution string, c approval.Call) approval.Call {
	c.ExecutionID = execution
	return c
}

func TestADeputyApprovesOnceOnly(t *testing.T) {
	tell(t, onlyAna+"trust: {after: 1}", func(t *testing.T, s *story) {
		handTo := func(name string, c approval.Call) *approval.Request {
			return s.must(s.as("ana").HandOver(t.Context(), s.hold(c).ID, approval.HandOver{To: name}))
		}
		for _, c := range []approval.Call{low(), medium(), high()} {
			r := handTo("ben", c)
			if got := s.must(s.as("ben").Get(t.Context(), r.ID)).Scopes; !slices.Equal(got, []approval.Scope{approval.Once}) {
				t.Errorf("the deputy is offered %v", got)
			}
			for _, scope := range []approval.Scope{approval.Session, approval.Remember} {
				s.refused(approval.ErrInvalid, "handed")(s.decide("ben", r, approval.Decision{Decision: approval.Approve, Scope: scope}))
			}
			s.run(s.approve("ben", r), true)
			s.hold(c) // neither a grant nor trust lets it through
		}
		s.grants(0)

		// Someone whom the policy names needs no hand-over to give a grant.
		s.must(s.decide("cy", handTo("cy", high()), remember))
		s.propose(in("run-2", high()), approval.Allowed)
	})
}

func TestWhoMayCancel(t *testing.T) {
	tell(t, onlyAna, func(t *testing.T, s *story) {
		ctx := t.Context()
		s.ok(s.as("admin").UpdatePrincipal(ctx, approval.Principal{Name: "bot", Role: approval.RoleAgent, Owner: "cy"}))
		for _, who := range []string{"bot", "cy", "ana", "admin"} {
			for _, approved := range []bool{false, true} {
				r := s.hold(medium())
				if approved {
					r = s.approve("ana", r)
				}
				s.refused(approval.ErrForbidden, "ben")(s.as("ben").Cancel(ctx, r.ID))
				s.is(r, r.State)
				s.is(s.must(s.as(who).Cancel(ctx, r.ID)), approval.Cancelled)
			}
		}
		s.wantEvents(approval.EventRefused, 8)
	})
}

func TestWhoMayLiftAPause(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ctx, read := t.Context(), shell("ls")
		s.ok(s.as("admin").UpdatePrincipal(ctx, approval.Principal{Name: "bot", Role: approval.RoleAgent, Owner: "cy"}))
		s.propose(read, approval.Allowed)

		for _, who := range []string{"ana", "admin"} {
			s.ok(nil, s.as("ana").PauseAll(ctx))
			s.refused(approval.ErrForbidden, "ana")(nil, s.as("ben").ResumeAll(ctx))
			s.refused(approval.ErrForbidden, "ana")(nil, s.as("cy").ResumeAll(ctx))
			r := s.hold(read)
			s.ok(nil, s.as(who).ResumeAll(ctx))
			s.run(r, true)
		}
		for _, who := range []string{"ana", "admin", "cy"} {
			s.ok(s.as("ana").Pause(ctx, "bot", "run-1"))
			s.refused(approval.ErrForbidden, "ana")(s.as("ben").Resume(ctx, "bot", "run-1"))
			r := s.hold(read)
			s.ok(s.as(who).Resume(ctx, "bot", "run-1"))
			s.run(r, true)
		}

		// Pausing first, or as well, gives nobody the right to lift another's pause.
		for _, order := range [][]string{{"ben", "admin"}, {"admin", "ben"}} {
			for _, who := range order {
				s.ok(nil, s.as(who).PauseAll(ctx))
			}
			s.refused(approval.ErrForbidden, "admin")(nil, s.as("ben").ResumeAll(ctx))
			r := s.hold(read)
			s.ok(nil, s.as("admin").ResumeAll(ctx))
			s.run(r, true)
		}
	})
}

func TestOnlyThoseConcernedReleaseOrDiscardAReview(t *testing.T) {
	tell(t, "reviews: {approvers: [ana]}", func(t *testing.T, s *story) {
		ctx := t.Context()
		r, err := s.as("bot").SubmitReview(ctx, approval.Submission{ExecutionID: "run-1", Title: "two files", Files: []approval.FileChange{
			{Path: "a.txt", Proposed: new("a\n")}, {Path: "b.txt", Proposed: new("b\n")},
		}})
		s.ok(r, err)
		var first approval.ReviewDecision
		s.ok(nil, json.Unmarshal([]byte(`{"items":[{"id":"`+r.Items[0].ID+`","decision":"accept"}]}`), &first))
		s.ok(s.as("ana").DecideReview(ctx, r.ID, first))
		s.refused(approval.ErrForbidden)(s.as("ben").DiscardReview(ctx, r.ID))
		s.refused(approval.ErrForbidden)(s.as("ben").Resume(ctx, "bot", "run-1"))

		s.ok(s.as("admin").Pause(ctx, "bot", "run-1"))
		if e, err := s.as("ana").Resume(ctx, "bot", "run-1"); err != nil || e.State != approval.Paused || len(e.Reviews) > 0 {
			t.Fatalf("a reviewer must release the review and leave the pause: %+v, %v", e, err)
		}
		s.ok(s.as("ana").DiscardReview(ctx, r.ID))
	})
}

func TestARevokedAdminTokenNeverComesBack(t *testing.T) {
	t.Parallel()
	s, ctx := newStory(t, ""), t.Context()
	s.know("boss", s.Add(approval.Principal{Name: "boss", Role: approval.RoleAdmin}))
	startWith := func(token string) (*approval.Member, error) {
		s.Options.AdminToken = token
		s.Restart()
		return client.New(s.URL, token).Me(ctx)
	}
	first, second := s.AdminToken, identity.NewToken()
	s.ok(s.as("boss").Offboard(ctx, "admin", approval.Offboarding{Successor: "boss"}))
	s.refused(approval.ErrUnauthenticated)(startWith(first))

	s.ok(startWith(second))
	s.know("admin", second)
	if e := s.wantEvents(approval.EventPrincipalRotated, 1)[0]; e.Detail["restored"] != "true" || e.Detail["via"] != "FERMATA_ADMIN_TOKEN" {
		t.Errorf("the log does not say how the admin came back: %v", e.Detail)
	}
	s.refused(approval.ErrUnauthenticated)(startWith(first))
	s.ok(s.as("admin").Me(ctx))

	// A token that was replaced is as dead as one that was revoked.
	s.ok(s.as("boss").RotateToken(ctx, "admin"))
	s.refused(approval.ErrUnauthenticated)(startWith(second))
}

func TestASignInLinkEndsWithItsMakersAccessOrANewerLink(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ctx := t.Context()
		link := func(maker, person string) string {
			l, err := s.as(maker).SignInLink(ctx, approval.LinkOrder{Name: person})
			s.ok(l, err)
			u, err := url.Parse(l.URL)
			s.ok(u, err)
			return u.Fragment
		}
		older, newer, others := link("admin", "ana"), link("ana", "ana"), link("admin", "ben")
		s.refused(approval.ErrUnauthenticated)(s.Server.Identity.Redeem(ctx, older))
		s.ok(s.Server.Identity.Redeem(ctx, newer))

		for name, lose := range map[string]func(string) (any, error){
			"revoked": func(name string) (any, error) { return s.as("admin").RevokePrincipal(ctx, name) },
			"offboarded": func(name string) (any, error) {
				return s.as("admin").Offboard(ctx, name, approval.Offboarding{Successor: "cy"})
			},
			"rotated": func(name string) (any, error) { return s.as("admin").RotateToken(ctx, name) },
			"demoted": func(name string) (any, error) {
				return s.as("admin").UpdatePrincipal(ctx, approval.Principal{Name: name, Role: approval.RoleApprover})
			},
		} {
			s.know(name, s.Add(approval.Principal{Name: name, Role: approval.RoleAdmin}))
			invitation := link(name, "ana")
			s.ok(lose(name))
			s.refused(approval.ErrUnauthenticated)(s.Server.Identity.Redeem(ctx, invitation))
		}
		s.ok(s.Server.Identity.Redeem(ctx, others))
	})
}

func TestARepeatedKeyIsJudgedAgain(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ctx := t.Context()
		s.must(s.decide("ana", s.hold(high()), remember))
		granted := keyed(high(), "granted")
		first := s.propose(granted, approval.Allowed)
		s.propose(granted, approval.Allowed)
		s.revoke(s.grants(1)[0])
		if r := s.hold(granted); r.ID != first.ID || !noted(r, "note.allowed_before") {
			t.Errorf("want the same request, with a warning: %+v", r)
		}
		// A client that takes no claim may have been running it meanwhile.
		s.is(s.must(s.report(first, "", true)), approval.Completed)

		paused := keyed(shell("touch notes.txt # password=hunter2hunter2"), "paused")
		s.propose(paused, approval.Allowed)
		s.ok(nil, s.as("ana").PauseAll(ctx))
		r := s.hold(paused)
		s.ok(nil, s.as("ana").ResumeAll(ctx))
		s.mentions(string(s.must(s.claim(r, "attempt")).Parameters), "hunter2hunter2")

		denied, read, done := keyed(shell("touch a"), "denied"), keyed(shell("cat a"), "read"), keyed(shell("touch b"), "done")
		s.propose(denied, approval.Allowed)
		s.must(s.report(s.propose(read, approval.Allowed), "", false)) // a client would try it again
		s.must(s.report(s.propose(done, approval.Allowed), "", true))
		s.SetSettings(`rules: [{name: no-shell, when: 'tool == "shell"', then: deny}]`)
		s.propose(denied, approval.Denied)
		s.propose(read, approval.Denied)
		if s.propose(done, approval.Allowed).Result == nil {
			t.Error("a call that has run must keep its result")
		}
	})
}

func TestAKeyedChangeRunsOnceUnderThePolicyOfThatMoment(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ctx, bot, c := t.Context(), s.as("bot"), keyed(shell("touch a # password=hunter2hunter2"), "once")
		var runs atomic.Int32
		var attempts sync.WaitGroup
		for range 8 {
			attempts.Go(func() {
				r, err := bot.Do(ctx, c, func(_ context.Context, parameters json.RawMessage) (any, error) {
					runs.Add(1)
					s.mentions(string(parameters), "hunter2hunter2")
					return "made", nil
				})
				if err != nil || r.State != approval.Allowed || string(r.Result.Output) != `"made"` {
					t.Errorf("every attempt must get the one result: %+v, %v", r, err)
				}
			})
		}
		if attempts.Wait(); runs.Load() != 1 {
			t.Fatalf("it ran %d times", runs.Load())
		}

		// An attempt that dies is not followed by another, and what is kept of
		// its call is masked, so it cannot be reopened either.
		c.IdempotencyKey = "dies"
		r := s.propose(c, approval.Allowed)
		s.ok(bot.Acquire(ctx, c, r))
		s.Advance(time.Hour)
		s.propose(c, approval.Unknown)
		s.refused(approval.ErrConflict)(s.as("ana").Reopen(ctx, r.ID))

		c.IdempotencyKey = "late"
		r = s.propose(c, approval.Allowed)
		s.SetSettings(`rules: [{name: no-shell, when: 'tool == "shell"', then: deny}]`)
		if permit, err := bot.Acquire(ctx, c, r); err == nil || permit.Request.State != approval.Denied {
			t.Fatalf("a rule that came after the proposal must stop it: %+v, %v", permit.Request, err)
		}
	})
}

func TestLikeCallsHaveOneGrant(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		batch := approval.Batch{Decision: approval.Approve}
		for _, execution := range []string{"a", "b", "c"} {
			batch.RequestIDs = append(batch.RequestIDs, s.hold(in(execution, low())).ID)
		}
		s.ok(s.as("ana").DecideBatch(t.Context(), batch))
		s.revoke(s.grants(1)[0])
		s.hold(in("d", low()))

		// Each execution has its own session grant, until a wider one replaces them.
		session := approval.Decision{Decision: approval.Approve, Scope: approval.Session}
		a, b, c, d := s.hold(in("a", high())), s.hold(in("b", high())), s.hold(in("c", high())), s.hold(in("d", high()))
		s.must(s.decide("ana", a, session))
		s.must(s.decide("ana", b, session))
		s.grants(2)
		s.must(s.decide("ben", c, remember))
		s.must(s.decide("ana", d, session))
		s.revoke(s.grants(1)[0])
		s.hold(keyed(in("a", high()), "again"))
	})
}

// rewrite changes a stopped gate's SQLite file into what an earlier version would have stored.
func (s *story) rewrite(query string) {
	s.t.Helper()
	s.Stop()
	db, err := sql.Open("sqlite", filepath.Join(s.Options.DataDir, server.DatabaseFile))
	s.ok(db, err)
	s.ok(db.ExecContext(s.t.Context(), query))
	s.ok(nil, db.Close())
	s.Restart()
}

func TestWhatWasStoredEarlierOutlivesNoAuthority(t *testing.T) {
	t.Parallel()
	s, ctx := newStory(t, onlyAna), t.Context()
	s.must(s.decide("ana", s.hold(high()), remember))
	s.rewrite(`INSERT INTO grants SELECT -seq, 'twin' || substr(id, 5), agent, like_key, granted_by, expires_at, revoked,
		replace(doc, id, 'twin' || substr(id, 5)) FROM grants`)
	s.revoke(s.grants(2)[0])
	s.grants(0)

	r := s.must(s.as("ana").HandOver(ctx, s.hold(in("run-3", high())).ID, approval.HandOver{To: "ben"}))
	s.must(s.decide("cy", r, remember))
	s.propose(in("run-2", high()), approval.Allowed)
	s.rewrite(`UPDATE grants SET doc = replace(doc, '"granted_by":"cy"', '"granted_by":"ben"')`)
	s.hold(in("run-2", high()))

	s.know("boss", s.Add(approval.Principal{Name: "boss", Role: approval.RoleAdmin}))
	s.ok(s.as("boss").RevokePrincipal(ctx, "admin"))
	s.rewrite(`DELETE FROM retired_tokens`)
	s.Restart()
	s.refused(approval.ErrUnauthenticated)(s.as("admin").Me(ctx))
	s.Options.AdminToken = identity.NewToken()
	s.Restart()
	s.ok(client.New(s.URL, s.Options.AdminToken).Me(ctx))
}
