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
	zone     *time.Location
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
	zone, err := loadZone(s.Timezone)
	if err != nil {
		return nil, err
	}
	p := &Policy{settings: s, analyzer: analyzer, zone: zone}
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
	// Budgets says how the call's budgets stand. Spends must be stored along
	// with the verdict, unless a pause holds the call.
	Budgets []approval.BudgetUse
	Spends  []Spend
	// Trials lists what the observed rules would have changed.
	Trials []approval.Trial

	hits       []hit   // the rules that matched or failed, observed ones included
	trials     []trial // one for each observed rule among those
	matched    []*rule // the rules that this judgement follows
	broken     *rule   // the first rule that failed to evaluate
	overBudget *budgetHold
	refused    *approval.Message // why a person's earlier no applies
	requested  bool              // the agent itself asked for a person
	observing  bool              // the agent's verdicts are only recorded
}

// Judge answers from the call and the time alone: built-in denials, then rules, then the
// environment's threshold. [Policy.ApplyHistory] adds what has happened before.
// Until then nothing is known of the budgets, so a rule that has one asks.
func (p *Policy) Judge(call *approval.Call, agent approval.Principal, now time.Time) Judgement {
	j := Judgement{
		Assessment: p.analyzer.Assess(call, cmp.Or(agent.Environment, p.settings.Environment, approval.Dev)),
		requested:  call.AlwaysAsk || call.Action.ToolName == approval.ToolAsk,
		observing:  p.Observes(agent),
	}
	if call.Target != "" {
		j.Like = wire.Digest(j.Like, call.Target) // a grant for one target covers no other
	}
	if j.Forbidden == nil {
		j.hits = p.match(call, agent, j.Assessment, now)
	}
	enforced := p.followRules(j, call.RiskLevel, nil)
	for _, h := range j.hits {
		if h.ObserveOnly {
			enforced.trials = append(enforced.trials, trial{h.rule, p.followRules(j, call.RiskLevel, h.rule)})
		}
	}
	return enforced
}

// followRules gives j its risk and verdict by the rules that are enforced, and by one observed rule if that is not nil.
func (p *Policy) followRules(j Judgement, declared approval.Risk, observed *rule) Judgement {
	var ruled approval.Risk
	for _, h := range j.hits {
		switch {
		case h.ObserveOnly && h.rule != observed:
		case h.failed:
			j.broken = cmp.Or(j.broken, h.rule)
		default:
			j.matched, ruled = append(j.matched, h.rule), max(ruled, h.Risk)
		}
	}
	j.holdForBudgets(func(h hit) *approval.Message { return new(phrase.New(unchecked, h.Name)) })
	if ruled != 0 && j.broken == nil {
		j.Risk = max(ruled, declared)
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
	if j.broken != nil || j.requested || j.refused != nil || slices.ContainsFunc(j.matched, func(r *rule) bool { return r.Budget != nil }) {
		j.Terms = j.Terms.WithoutTimeoutApproval()
	}
	level, env, askAt := j.Risk.String(), j.Environment.String(), p.AskAt(j.Environment)
	switch {
	case j.Forbidden != nil:
		j.Verdict, j.Why = approval.Deny, *j.Forbidden
	case j.applyRule(approval.Deny):
	case j.broken != nil:
		j.Verdict, j.Why, j.Rule = approval.Ask, phrase.New("why.rule_failed", j.broken.Name), j.broken.Name
	case j.refused != nil:
		j.Verdict, j.Why = approval.Ask, *j.refused
	case j.applyRule(approval.Ask):
	case j.requested:
		j.Verdict, j.Why = approval.Ask, phrase.New("why.requested")
	case j.overBudget != nil:
		j.Verdict, j.Why, j.Rule = approval.Ask, j.overBudget.why, j.overBudget.rule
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

// AskAt is the least risk that needs a person in an environment.
func (p *Policy) AskAt(env approval.Environment) approval.Risk {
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
func (p *Policy) Offline(call *approval.Call, agent approval.Principal, now time.Time) (j Judgement, run, failOpen bool) {
	j = p.Judge(call, agent, now).AsEnforced()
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
	return p.Judge(call, approval.Principal{}, time.Time{}).AllowedRead()
}

// AllowedRead reports whether the call is allowed, and only reads.
func (j Judgement) AllowedRead() bool {
	return j.Verdict == approval.Allow && j.Risk == approval.Auto &&
		!slices.ContainsFunc(j.All, func(e approval.Effect) bool { return e.Action != approval.Read })
}
