package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A trial is the judgement that a call would get if one observed rule were enforced.
type trial struct {
	rule *rule
	Judgement
}

// under returns the judgement in which r takes part.
func (j Judgement) under(r *rule) Judgement {
	for _, t := range j.trials {
		if t.rule == r {
			return t.Judgement
		}
	}
	return j
}

// settleTrials lists the observed rules that would have changed the verdict, or who is asked.
func (j *Judgement) settleTrials() {
	for _, t := range j.trials {
		asks := t.Verdict == approval.Ask
		if t.Verdict == j.Verdict && (!asks || t.Terms.ApproversKey() == j.Terms.ApproversKey()) {
			continue
		}
		outcome := approval.Trial{Rule: t.rule.Name, Verdict: t.Verdict, Why: t.Why}
		if asks {
			outcome.Quorum = t.Terms.Quorum
		}
		j.Trials = append(j.Trials, outcome)
	}
}

// Observes reports whether the verdicts on an agent's calls are only recorded.
func (p *Policy) Observes(agent approval.Principal) bool {
	return p.settings.ObserveOnly || slices.ContainsFunc(p.settings.ObserveAgents, func(selector string) bool { return Roster{}.means(selector, agent) })
}

// AsEnforced lets the call through if its agent is only observed. The built-in
// denials still hold, and so does a question that the agent itself put to a person.
func (j Judgement) AsEnforced() Judgement {
	if j.observing && j.Verdict != approval.Allow && j.Forbidden == nil && !j.requested {
		j.Observed, j.Verdict, j.Why = j.Verdict, approval.Allow, phrase.New("why.observed", string(j.Verdict))
	}
	return j
}

// Unenforced says which parts of the policy are only observed.
func (s *Settings) Unenforced() (notes []approval.Message) {
	if s.ObserveOnly {
		return []approval.Message{phrase.New("check.observe_only")}
	}
	if len(s.ObserveAgents) > 0 {
		notes = append(notes, phrase.New("check.observe_agents", strings.Join(s.ObserveAgents, ", ")))
	}
	for _, r := range s.Rules {
		if r.ObserveOnly {
			notes = append(notes, phrase.New("check.observe_rule", r.Name))
		}
	}
	return notes
}

func (s *Settings) validateObserved() error {
	if i := slices.IndexFunc(s.ObserveAgents, func(selector string) bool { return !validSelector(selector, "group", "team") }); i >= 0 {
		return wire.FieldErrorf(fmt.Sprintf("/observe_agents/%d", i), "%q is not an agent's name, group:NAME or team:NAME", s.ObserveAgents[i])
	}
	return nil
}
