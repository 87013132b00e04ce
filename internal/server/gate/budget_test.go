package gate_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

func refundRule(budget string) string {
	return `rules:
  - {name: small-refunds, when: 'tool == "issue_refund" && parameters.amount <= 100', then: allow, budget: ` + budget + "}\n"
}

func refund(order string, amount any) approval.Call {
	return call("issue_refund", fmt.Sprintf(`{"order":%q,"amount":%v}`, order, amount))
}

// shown returns the lines of a request's card as a person gets them.
func (s *story) shown(r *approval.Request, size view.Size) string {
	var texts []string
	for _, section := range view.Of(s.is(r, r.State), phrase.English, size).Sections {
		for _, l := range section.Lines {
			texts = append(texts, l.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func TestABudgetHoldsUnderARaceOnEveryReplicaAndThroughARestart(t *testing.T) {
	tell(t, refundRule("{per: 24h, calls: 20, sum: parameters.amount, max: 500, by: parameters.order}"), func(t *testing.T, s *story) {
		second, token := s.URL, s.AddAgent("other")
		if s.Options.DB != "" {
			second = s.Replica().URL
		}
		agents := []*client.Client{s.as("bot"), client.New(second, token)}
		var passed atomic.Int64
		var racing sync.WaitGroup
		for i := range 60 {
			racing.Go(func() {
				if r, err := agents[i%2].Propose(t.Context(), keyed(refund("A-1", 99), fmt.Sprint(i))); err != nil {
					t.Error(err)
				} else if r.State == approval.Allowed {
					passed.Add(1)
				}
			})
		}
		if racing.Wait(); passed.Load() != 5 {
			t.Fatalf("%d refunds of 99 passed a budget of 500", passed.Load())
		}

		s.Restart()
		s.mentions(s.shown(s.hold(refund("A-1", 5.01)), view.Card), "past its budget of 500 in 24h", "5 of 20 calls and 495 of 500", "5.01", `"A-1"`)
		s.propose(refund("A-2", 99), approval.Allowed)
		s.Advance(12 * time.Hour)
		s.propose(refund("A-1", 5), approval.Allowed)
		s.Advance(12*time.Hour - time.Microsecond)
		s.hold(refund("A-1", 1))
		s.Advance(time.Microsecond)
		if use := s.propose(refund("A-1", 100), approval.Allowed).Budgets[0]; use.Calls != 1 || use.Sum != "5" {
			t.Errorf("a day later: %+v", use)
		}
	})
}

func TestARetryCountsOnce(t *testing.T) {
	tell(t, refundRule("{per: 1h, calls: 2}"), func(t *testing.T, s *story) {
		byKey := keyed(refund("A", 1), "k")
		byID := with(refund("B", 1), func(c *approval.Call) { c.Labels = map[string]string{approval.LabelProposalID: "p"} })
		first, second := s.propose(byKey, approval.Allowed), s.propose(byID, approval.Allowed)
		for range 3 {
			if s.propose(byKey, approval.Allowed).ID != first.ID || s.propose(byID, approval.Allowed).ID != second.ID {
				t.Fatal("a retry made a request")
			}
		}
		if use := s.hold(refund("C", 1)).Budgets[0]; use.Calls != 2 {
			t.Errorf("two calls and their retries: %+v", use)
		}
		s.know("other", s.AddAgent("other"))
		if r := s.must(s.as("other").Propose(t.Context(), byKey)); r.State != approval.Allowed {
			t.Errorf("another agent has a budget of its own, and got %s", r.Reason)
		}

		// Answers cannot be saved up: a claim in a later window counts there.
		s.Advance(time.Hour)
		s.must(s.as("bot").Claim(t.Context(), first.ID, approval.Claim{ClaimToken: "t", Call: &byKey}))
		s.propose(refund("D", 1), approval.Allowed)
		s.hold(byID)
	})
}

func TestOnlyAPersonTakesACallPastItsBudget(t *testing.T) {
	const lenient = "ask_at: {dev: low}\ntrust: {after: 1}\nlevels: {low: {on_timeout: approve}}\n"
	tell(t, lenient+"rules: [{name: low, when: 'true', risk: low}]", func(_ *testing.T, s *story) {
		s.run(s.must(s.decide("ana", s.hold(refund("A", 1)), remember)), true)
		s.SetSettings(lenient + strings.Replace(refundRule("{per: 30d, calls: 1}"), "then:", "risk: low, then:", 1))
		s.propose(refund("A", 1), approval.Allowed)

		r := s.hold(refund("A", 1)) // in spite of the grant and of trust
		s.refused(approval.ErrInvalid, "budget")(s.decide("ana", r, remember))
		s.run(s.approve("ana", r), true)
		r = s.hold(refund("A", 1))
		s.Advance(24 * time.Hour)
		s.is(r, approval.TimedOut)
	})
}

func TestCallsHeldByAPauseAreCountedWhenItEnds(t *testing.T) {
	tell(t, refundRule("{per: 1h, calls: 2}"), func(t *testing.T, s *story) {
		counted := keyed(refund("A", 1), "k")
		s.propose(counted, approval.Allowed)
		s.must(nil, s.as("admin").PauseAll(t.Context()))
		held := []*approval.Request{s.hold(counted), s.hold(refund("B", 1)), s.hold(refund("C", 1))}
		s.must(nil, s.as("admin").ResumeAll(t.Context()))
		s.AddPerson("dee") // any change makes a claim look at the policy again
		s.run(held[0], true)
		s.run(held[1], true)
		s.mentions(s.is(held[2], approval.Pending).Reason, "used up its budget")
	})
}

func TestOldEntriesAreDeletedAndTheRestStillAddUp(t *testing.T) {
	tell(t, refundRule("{per: 40d, sum: parameters.amount, max: 100}"), func(t *testing.T, s *story) {
		const day = 24 * time.Hour
		s.propose(refund("A", 60), approval.Allowed)
		s.Advance(6 * day)
		s.propose(refund("A", 30), approval.Allowed)
		s.Advance(35 * day)
		s.must(nil, s.Server.Gate.DropOldSpends(t.Context(), gate.System))
		s.SetSettings(refundRule("{per: 100d, sum: parameters.amount, max: 100}"))
		if use := s.hold(refund("A", 71)).Budgets[0]; use.Calls != 1 || use.Sum != "30" {
			t.Errorf("got %+v", use)
		}
	})
}

func TestASecretInByIsMasked(t *testing.T) {
	tell(t, refundRule("{per: 1h, calls: 1, by: parameters.api_key}"), func(t *testing.T, s *story) {
		c := call("issue_refund", `{"amount":1,"api_key":"Zq8Lm3Vt7Kp2Xw9R"}`)
		for _, state := range []approval.State{approval.Allowed, approval.Pending} {
			if seen := text(t, s.is(s.propose(c, state), state)); strings.Contains(seen+string(s.export()), "Zq8Lm3Vt7Kp2Xw9R") {
				t.Errorf("people see %s", seen)
			}
		}
	})
}

func TestAClaimIsJudgedAtItsOwnTime(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		const settings = `timezone: Asia/Tokyo
rules:
  - {name: freeze, when: 'now.hour >= 18 && tool == "shell"', then: deny}
  - {name: evening, when: 'now.hour >= 18', then: ask, quorum: 2}`
		s.SetSettings(settings)
		s.Advance(s.Now().Truncate(24 * time.Hour).Add(32*time.Hour + 50*time.Minute).Sub(s.Now())) // 17:50 in Tokyo
		frozen, doubled := s.approve("ana", s.hold(high())), s.approve("ana", s.hold(medium()))
		free := keyed(call("write_file", `{"path":"notes","content":""}`), "k")
		allowed := s.propose(free, approval.Allowed)

		s.Advance(10 * time.Minute)
		s.refused(approval.ErrNotApproved)(s.claim(frozen, "t"))
		s.mentions(s.is(frozen, approval.Denied).Reason, "freeze")
		s.refused(approval.ErrNotApproved)(s.claim(doubled, "t"))
		s.run(s.approve("ben", doubled), true)
		s.refused(approval.ErrNotApproved)(s.as("bot").Claim(t.Context(), allowed.ID, approval.Claim{ClaimToken: "t", Call: &free}))
	})
}

func TestOneAgentIsObservedWhileTheRestIsEnforced(t *testing.T) {
	tell(t, "observe_agents: [group:trial]", func(t *testing.T, s *story) {
		s.hold(high())
		s.know("bot", s.Add(approval.Principal{Name: "new", Role: approval.RoleAgent, Groups: []string{"trial"}}))
		if r := s.propose(high(), approval.Allowed); r.Observed != approval.Ask {
			t.Errorf("got %s", text(t, r))
		}
		s.propose(shell("fermata approve abcd"), approval.Denied)
	})
}

func TestAnObservedRuleIsRecordedAndChangesNothing(t *testing.T) {
	const settings = `rules:
  - {name: no-ls, when: 'parameters.command == "ls"', then: deny, observe_only: true}
  - {name: two, when: 'tool == "frobnicate"', quorum: 2, risk: critical, observe_only: true}
  - {name: faulty, when: 'tool == "list_things" && parameters.n > 1', then: deny, observe_only: true}
  - {name: refunds, when: 'tool == "issue_refund"', then: allow, budget: {per: 1h, calls: 1}, observe_only: true}`
	tell(t, settings, func(t *testing.T, s *story) {
		s.mentions(s.shown(s.propose(shell("ls"), approval.Allowed), view.Page), "With the rule no-ls enforced, this would have been denied")
		if got := s.wantEvents(approval.EventAllowed, 1)[0].Detail["trials"]; got != "no-ls:deny" {
			t.Errorf("the log has %q", got)
		}
		r := s.hold(medium())
		s.mentions(s.shown(r, view.Page), "approvals needed: 2")
		s.run(s.approve("ana", r), true)
		s.mentions(s.shown(s.propose(call("list_things", "{}"), approval.Allowed), view.Page), "faulty could not be evaluated")
		s.mentions(s.shown(s.hold(refund("A", 1)), view.Page), "would have passed")
		if r := s.hold(refund("B", 1)); len(r.Trials) > 0 || r.Budgets[0].Calls != 1 {
			t.Errorf("past the observed budget: %s", text(t, r))
		}
	})
}

func TestATinyAmountDoesNotSpoilItsBudget(t *testing.T) {
	tell(t, refundRule("{per: 24h, sum: parameters.amount, max: 100}"), func(_ *testing.T, s *story) {
		s.propose(refund("A", "1e-99"), approval.Allowed)
		s.propose(refund("B", 99), approval.Allowed)
		s.hold(refund("C", 1))
	})
}
