package replay

import (
	"cmp"
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

// A Comparison is how a candidate policy would have treated the recorded calls.
type Comparison struct {
	// Judged counts the requests that were compared. Abridged counts those
	// that could not be, because only part of their call was kept.
	Judged   int `json:"judged"`
	Abridged int `json:"abridged"`
	// Before and After count the verdicts.
	Before map[approval.Verdict]int `json:"before"`
	After  map[approval.Verdict]int `json:"after"`
	// Changes has first what the candidate loosens, since that is what can do harm.
	Changes []Change `json:"changes"`

	// rows has the index in Changes of each kind of change.
	rows map[kind]int
}

// A Change is a set of like requests that the candidate treats differently.
type Change struct {
	From Treatment        `json:"from"`
	To   Treatment        `json:"to"`
	Why  approval.Message `json:"why"`
	// Rule is the rule behind the change, if any.
	Rule  string `json:"rule,omitempty"`
	Count int    `json:"count"`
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

// A kind is what the requests of one [Change] share.
type kind struct {
	from, to          Treatment
	agent, like, rule string
}

func newComparison() *Comparison {
	return &Comparison{Before: map[approval.Verdict]int{}, After: map[approval.Verdict]int{}, rows: map[kind]int{}}
}

// count notes the verdicts on one request.
func (c *Comparison) count(from, to Treatment) {
	c.Judged++
	c.Before[from.Verdict]++
	c.After[to.Verdict]++
}

// list adds one request, the change's example, to the row of its kind.
func (c *Comparison) list(change Change) {
	r := change.Example
	k := kind{change.From, change.To, r.Agent, r.Like, change.Rule}
	if _, ok := c.rows[k]; !ok {
		c.rows[k], c.Changes = len(c.Changes), append(c.Changes, change)
	}
	row := &c.Changes[c.rows[k]]
	if r.CreatedAt.After(row.Example.CreatedAt) {
		row.Example, row.Why = r, change.Why
	}
	if row.Count++; r.State == approval.Rejected && r.DecidedByModel == "" {
		row.Rejected++
	}
}

func (c *Comparison) sorted() *Comparison {
	slices.SortStableFunc(c.Changes, func(a, b Change) int {
		return cmp.Or(a.direction()-b.direction(), b.Rejected-a.Rejected, b.Count-a.Count)
	})
	return c
}

// Replay judges each call by candidate, at the call's own time. Grants, trust, sampling
// and pauses are left out on both sides, so that only the policies are compared.
func (h *History) Replay(candidate policy.Settings) (*Comparison, error) {
	candidate.Own = h.Active.Settings().Own
	p, err := policy.Compile(candidate)
	if err != nil {
		return nil, err
	}
	out, ledger := newComparison(), policy.Ledger{}
	compare := func(r *approval.Request, j policy.Judgement) {
		j = p.Rehearse(j, ledger, r.CreatedAt)
		from, to := h.recorded(r), treatmentOf(j)
		if out.count(from, to); from != to {
			out.list(Change{From: from, To: to, Why: j.Why, Rule: j.Rule, Example: r})
		}
	}
	// Budgets are used up oldest first, so the calls that have one wait until all are read.
	var budgeted []func()
	for r, err := range h.Requests {
		if err != nil {
			return nil, err
		}
		if r.Abridged {
			out.Abridged++
		} else if j := p.Judge(h.proposal(r)); j.HasBudget() {
			budgeted = append(budgeted, func() { compare(r, j) })
		} else {
			compare(r, j)
		}
	}
	for _, compareOne := range slices.Backward(budgeted) {
		compareOne()
	}
	return out.sorted(), nil
}

// Observed compares what happened to each call with what the gate recorded, at
// the time, for its observed agent or for each observed rule.
func (h *History) Observed() (*Comparison, error) {
	out := newComparison()
	for r, err := range h.Requests {
		if err != nil {
			return nil, err
		}
		judged := h.recorded(r)
		happened, strictest := judged, judged
		if r.Observed != "" {
			happened = Treatment{Verdict: approval.Allow}
			why := r.Why
			if j := h.Active.Judge(h.proposal(r)); !r.Abridged && j.Verdict == r.Observed && !j.HasBudget() {
				why = j.Why // the record says only that it was observed
			}
			out.list(Change{From: happened, To: judged, Why: why, Example: r})
		}
		for i, t := range r.Trials {
			to := Treatment{t.Verdict, t.Quorum}
			out.list(Change{From: happened, To: to, Why: t.Why, Rule: t.Rule, Example: r})
			if i == 0 || to.strictness() > strictest.strictness() {
				strictest = to
			}
		}
		out.count(happened, strictest)
	}
	return out.sorted(), nil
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
	case r.Observed == approval.Ask:
		return Treatment{approval.Ask, h.Active.Judge(h.proposal(r)).Terms.Quorum}
	case slices.Contains([]string{"why.paused", "why.offline", "why.raised"}, r.Why.Key):
		return treatmentOf(h.Active.Try(h.proposal(r)))
	case r.LiftedBy != "":
		return Treatment{approval.Ask, 1} // nothing lifts a larger quorum
	case r.State == approval.Allowed || r.Why.Key == "why.below" || r.Why.Key == "why.rule_allow":
		return Treatment{Verdict: approval.Allow} // though a pause may have held it for a while
	default:
		return Treatment{approval.Ask, r.Quorum}
	}
}
