package rehearsal

import (
	"cmp"
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

// A Replay is what a candidate policy would have changed.
type Replay struct {
	// Judged counts the requests that were compared. Abridged counts those
	// that could not be, because only part of their call was kept.
	Judged   int `json:"judged"`
	Abridged int `json:"abridged"`
	// Before and After count the verdicts.
	Before map[approval.Verdict]int `json:"before"`
	After  map[approval.Verdict]int `json:"after"`
	// Changes has first what the candidate loosens, since that is what can do harm.
	Changes []Change `json:"changes"`
}

// A Change is a set of like requests that the candidate treats differently.
type Change struct {
	From  Treatment        `json:"from"`
	To    Treatment        `json:"to"`
	Why   approval.Message `json:"why"`
	Count int              `json:"count"`
	// Rejected counts those to which a person said no.
	Rejected int `json:"rejected"`
	// Example is the newest of them.
	Example *approval.Request `json:"example"`
}

// A Treatment is a verdict and, for one that asks, of how many people.
type Treatment struct {
	Verdict approval.Verdict `json:"verdict"`
	Quorum  int              `json:"quorum,omitzero"`
}

// strictness orders treatments: nobody, then more and more people, then never.
func (t Treatment) strictness() int {
	if t.Verdict == approval.Deny {
		return 1 << 30
	}
	return t.Quorum
}

// direction is -1 if the candidate is looser, and 1 if it is stricter.
func (c Change) direction() int { return cmp.Compare(c.To.strictness(), c.From.strictness()) }

// Replay judges the history by candidate. Grants, trust, sampling and pauses are
// left out on both sides, so that only the policies are compared.
func (h *History) Replay(candidate policy.Settings) (*Replay, error) {
	candidate.Own = h.active.Settings().Own
	p, err := policy.Compile(candidate)
	if err != nil {
		return nil, err
	}
	type kind struct {
		from, to   Treatment
		like, rule string
	}
	seen := map[kind]int{}
	out := &Replay{Before: map[approval.Verdict]int{}, After: map[approval.Verdict]int{}}
	for r, err := range h.Requests {
		if err != nil {
			return nil, err
		}
		if r.Abridged {
			out.Abridged++
			continue
		}
		j := p.Judge(h.proposal(r))
		from, to := h.recorded(r), treatmentOf(j)
		out.Judged++
		out.Before[from.Verdict]++
		out.After[to.Verdict]++
		if from == to {
			continue
		}
		k := kind{from, to, r.Like, j.Rule}
		if _, ok := seen[k]; !ok {
			seen[k] = len(out.Changes)
			out.Changes = append(out.Changes, Change{From: from, To: to, Why: j.Why, Example: r})
		}
		c := &out.Changes[seen[k]]
		if c.Count++; r.State == approval.Rejected && r.DecidedByModel == "" {
			c.Rejected++
		}
	}
	slices.SortStableFunc(out.Changes, func(a, b Change) int {
		return cmp.Or(a.direction()-b.direction(), b.Rejected-a.Rejected, b.Count-a.Count)
	})
	return out, nil
}

func treatmentOf(j policy.Judgement) Treatment {
	if j.Verdict == approval.Ask {
		return Treatment{j.Verdict, j.Terms.Quorum}
	}
	return Treatment{Verdict: j.Verdict}
}

// recorded returns how the policy in force at the time treated a request. Where the
// record does not say, the active policy stands in.
func (h *History) recorded(r *approval.Request) Treatment {
	switch {
	case r.State == approval.Denied || r.Observed == approval.Deny:
		return Treatment{Verdict: approval.Deny}
	case r.Observed != "" || slices.Contains([]string{"why.paused", "why.offline", "why.raised"}, r.Why.Key):
		return treatmentOf(h.active.Judge(h.proposal(r)))
	case r.LiftedBy != "":
		return Treatment{approval.Ask, 1} // nothing lifts a larger quorum
	case r.State == approval.Allowed || r.Why.Key == "why.below" || r.Why.Key == "why.rule_allow":
		return Treatment{Verdict: approval.Allow} // though a pause may have held it for a while
	default:
		return Treatment{approval.Ask, r.Quorum}
	}
}
