package gate_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

func TestASessionGrantCoversOnlyLikeCalls(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		s.run(s.must(s.decide("ana", s.hold(high()), approval.Decision{Decision: approval.Approve, Scope: approval.Session})), true)
		if r := s.propose(shell("rm   -rf ../old 2>/dev/null"), approval.Allowed); !r.WhitelistHit {
			t.Error("whitelist_hit is false")
		}
		s.hold(shell("rm -rf ../old-backup"))
		s.hold(shell("rm -rf ../old; rm -rf ../new"))
		s.hold(with(high(), func(c *approval.Call) { c.Workspace.Cwd, c.Workspace.Root = "/srv/app", "/srv/app" }))
		s.hold(with(high(), func(c *approval.Call) { c.ExecutionID = "run-2" }))

		grants, err := s.as("ben").Grants(t.Context())
		if err != nil || len(grants) != 1 {
			t.Fatal(grants, err)
		}
		s.mentions(grants[0].Covers[0].Text, "/home/dev/old")
		for range 2 {
			if err := s.as("ben").RevokeGrant(t.Context(), grants[0].ID); err != nil {
				t.Fatal(err)
			}
		}
		s.wantEvents(approval.EventGrantRevoked, 1)
		s.hold(high())
	})
}

func TestASessionGrantNeedsAnExecution(t *testing.T) {
	tell(t, "", func(_ *testing.T, s *story) {
		r := s.hold(with(high(), func(c *approval.Call) { c.ExecutionID = "" }))
		s.refused(approval.ErrInvalid, "execution_id")(s.decide("ana", r, approval.Decision{Decision: approval.Approve, Scope: approval.Session}))
		s.is(r, approval.Pending)
	})
}

func TestALowCallAsksOnlyTheFirstTime(t *testing.T) {
	tell(t, "", func(_ *testing.T, s *story) {
		s.run(s.approve("ana", s.hold(low())), true)
		s.Advance(29 * 24 * time.Hour)
		s.propose(with(low(), func(c *approval.Call) { c.ExecutionID = "run-2" }), approval.Allowed)
		s.Advance(24 * time.Hour)
		s.hold(low())
	})
}

func TestAGrantLapses(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		s.run(s.must(s.decide("ana", s.hold(high()), remember)), true)
		s.run(s.must(s.decide("ben", s.hold(medium()), remember)), true)
		s.SetSettings("levels: {high: {approvers: [cy]}}")
		s.hold(high())
		s.propose(medium(), approval.Allowed)
		if _, err := s.as("admin").RevokePrincipal(t.Context(), "ben"); err != nil {
			t.Fatal(err)
		}
		s.hold(medium())
	})
}

func TestTrustBuildsAndIsWithdrawn(t *testing.T) {
	tell(t, "trust: {after: 2}", func(t *testing.T, s *story) {
		for range 2 {
			s.run(s.approve("ana", s.hold(medium())), true)
			s.run(s.approve("ana", s.hold(high())), true)
		}
		s.must(s.decide("ana", s.hold(high()), approval.Decision{Decision: approval.Skip}))
		s.SetSettings("trust: {after: 2}\nrules: [{name: deletes, when: 'tool == \"shell\"', trust: true}]")
		s.propose(high(), approval.Allowed)

		trusted := s.propose(medium(), approval.Allowed)
		if trusted.LiftedBy != approval.LiftTrust || trusted.WhitelistHit {
			t.Errorf("got %s", text(t, trusted))
		}
		s.must(s.report(trusted, "", false))
		s.run(s.approve("ana", s.hold(medium())), true)
		s.must(s.decide("ana", s.hold(medium()), no))
		s.Advance(time.Hour)
		s.run(s.approve("ana", s.hold(medium())), true)
		s.hold(medium())
	})
}

func TestAFailureRaisesLikeCallsForAWhile(t *testing.T) {
	tell(t, "raise_after_failure: 10m", func(t *testing.T, s *story) {
		s.run(s.approve("ana", s.hold(high())), false)
		if r := s.hold(keyed(high(), "soon")); r.RiskLevel != approval.Critical || r.Quorum != 2 {
			t.Errorf("just after the failure it is %s with a quorum of %d", r.RiskLevel, r.Quorum)
		}
		s.Advance(10 * time.Minute)
		if r := s.hold(keyed(high(), "later")); r.RiskLevel != approval.High {
			t.Errorf("after the cool-down it is %s", r.RiskLevel)
		}
	})
}

func TestARetryCannotRedrawASample(t *testing.T) {
	tell(t, "rules: [{name: half, when: 'true', sample: 0.5}]", func(t *testing.T, s *story) {
		states := map[approval.State]int{}
		for i := range 40 {
			c := call("frobnicate", fmt.Sprintf(`{"n":%d}`, i))
			first := s.must(s.as("bot").Propose(t.Context(), c))
			c.ExecutionID = "another"
			s.propose(c, first.State)
			states[first.State]++
		}
		if states[approval.Allowed] == 0 || states[approval.Pending] == 0 { // one run in 2^39
			t.Errorf("the sample is %v", states)
		}
		s.SetSettings("rules: [{name: none, when: 'true', sample: 0}]")
		s.hold(critical())
	})
}
