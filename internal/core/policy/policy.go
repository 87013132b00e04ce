// Package policy turns a call's risk into a verdict, and says who must decide
// a call that is held. It reads no clock and does no I/O, so the gate,
// `fermata check` and a client that has lost the gate all judge alike.
package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Policy is compiled [Settings]. It is safe for concurrent use.
type Policy struct {
	settings Settings
	analyzer *risk.Analyzer
	rules    []*rule
}

// Compile checks s. A fault at a known place is a [*wire.FieldError].
func Compile(s Settings) (*Policy, error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	analyzer, err := risk.New(s.Settings)
	if err != nil {
		return nil, err
	}
	p := &Policy{settings: s, analyzer: analyzer}
	for i, written := range s.Rules {
		at := fmt.Sprintf("/rules/%d", i)
		if slices.ContainsFunc(p.rules, func(r *rule) bool { return r.Name == written.Name }) {
			return nil, wire.FieldErrorf(at+"/name", "another rule is named %q", written.Name)
		}
		r, err := compileRule(at, written)
		if err != nil {
			return nil, err
		}
		p.rules = append(p.rules, r)
	}
	return p, nil
}

// Settings returns the policy as it was written.
func (p *Policy) Settings() Settings { return p.settings }

// ClaimTTL is how long an approval waits for its claim.
func (p *Policy) ClaimTTL() time.Duration { return p.settings.ClaimTTL.Or(time.Hour) }

// PendingPerAgent is how many pending requests one agent may have.
func (p *Policy) PendingPerAgent() int { return *cmp.Or(p.settings.Limits.PendingPerAgent, new(1000)) }

// A Judgement is the policy's answer to a call.
type Judgement struct {
	risk.Assessment
	Verdict approval.Verdict
	Why     approval.Message
	// Rule names the rule that decided the verdict, or else the first that matched.
	Rule string
	// Terms apply if the call is held, for whatever reason.
	Terms Terms

	// These are set by [Policy.ApplyHistory].
	LiftedBy string
	Observed approval.Verdict

	matched   []*rule
	broken    *rule // the first rule that failed to evaluate
	requested bool  // the agent itself asked for a person
}

// Judge answers from the call alone: built-in denials, then rules, then the
// environment's threshold. [Policy.ApplyHistory] adds what has happened before.
func (p *Policy) Judge(call *approval.Call, agent approval.Principal) Judgement {
	j := Judgement{
		Assessment: p.analyzer.Assess(call, cmp.Or(agent.Environment, p.settings.Environment, approval.Dev)),
		requested:  call.AlwaysAsk || call.Action.ToolName == approval.ToolAsk,
	}
	if call.Target != "" {
		j.Like = wire.Digest(j.Like, call.Target) // a grant for one target covers no other
	}
	if j.Forbidden == nil {
		j.matched, j.broken = p.match(call, agent, j.Assessment)
	}
	var ruled approval.Risk
	for _, r := range j.matched {
		ruled = max(ruled, r.Risk)
	}
	if ruled != 0 && j.broken == nil {
		j.Risk = max(ruled, call.RiskLevel)
	} else {
		j.Risk = max(ruled, j.Risk)
	}
	p.setVerdict(&j)
	return j
}

// setVerdict sets the verdict and terms from j's risk and rules.
func (p *Policy) setVerdict(j *Judgement) {
	j.Terms = p.terms(j.Risk, j.matched)
	if len(j.matched) > 0 {
		j.Rule = j.matched[0].Name
	}
	if j.broken != nil || j.requested {
		j.Terms = j.Terms.WithoutTimeoutApproval()
	}
	level, env, askAt := j.Risk.String(), j.Environment.String(), p.askAt(j.Environment)
	switch {
	case j.Forbidden != nil:
		j.Verdict, j.Why = approval.Deny, *j.Forbidden
	case j.applyRule(approval.Deny):
	case j.broken != nil:
		j.Verdict, j.Why, j.Rule = approval.Ask, phrase.New("why.rule_failed", j.broken.Name), j.broken.Name
	case j.applyRule(approval.Ask):
	case j.requested:
		j.Verdict, j.Why = approval.Ask, phrase.New("why.requested")
	case j.applyRule(approval.Allow):
	case j.Risk >= askAt:
		j.Verdict, j.Why = approval.Ask, phrase.New("why.risk", level, env)
	default:
		j.Verdict, j.Why = approval.Allow, phrase.New("why.below", level, env, askAt.String())
	}
}

// applyRule sets the verdict v if a matching rule gives it, and reports whether one did.
func (j *Judgement) applyRule(v approval.Verdict) bool {
	i := slices.IndexFunc(j.matched, func(r *rule) bool { return r.Then == v })
	if i < 0 {
		return false
	}
	r := j.matched[i]
	j.Verdict, j.Rule, j.Why = v, r.Name, phrase.New("why.rule_"+string(v), r.Name)
	if r.Reason != "" {
		j.Why = phrase.New("why.rule_says", r.Name, r.Reason)
	}
	return true
}

func (p *Policy) askAt(env approval.Environment) approval.Risk {
	switch at := p.settings.AskAt; env {
	case approval.Dev:
		return cmp.Or(at.Dev, approval.Medium)
	case approval.Staging:
		return cmp.Or(at.Staging, approval.Low)
	default:
		return cmp.Or(at.Prod, approval.Low)
	}
}

// Offline says whether a call may run while the gate cannot be reached, and
// whether that is by failing open.
func (p *Policy) Offline(call *approval.Call, agent approval.Principal) (j Judgement, run, failOpen bool) {
	j = p.observe(p.Judge(call, agent))
	failOpen = p.settings.FailOpen && j.Verdict == approval.Ask && j.Grantable() && !j.requested &&
		j.Risk <= approval.Low && j.Environment < approval.Prod
	return j, j.Verdict == approval.Allow || failOpen, failOpen
}

// Reads reports whether a call only reads. With no policy at hand, nothing else runs.
func Reads(call *approval.Call) bool {
	p, err := Compile(Settings{})
	if err != nil {
		return false
	}
	j := p.Judge(call, approval.Principal{})
	return j.Verdict == approval.Allow && j.Risk == approval.Auto &&
		!slices.ContainsFunc(j.All, func(e approval.Effect) bool { return e.Action != approval.Read })
}
