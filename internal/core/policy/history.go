package policy

import (
	"slices"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// A History is what has become of calls like the one being judged.
type History struct {
	// Unknown is the id of the last run, if it never reported a result.
	Unknown string
	// Streak counts the newest runs in a row that were approved and succeeded.
	Streak int
	// LastFailed is true if the newest was rejected or failed.
	LastFailed bool
	// FailedAt is when one last failed.
	FailedAt time.Time
	// Grants are the standing grants for them.
	Grants []Granted
	// Draw is the random number in [0, 1) for sampling. It is the same at every retry, and unknown to the agent.
	Draw float64
	// Windows has an entry for each of [Judgement.Accounts].
	Windows map[Account]Window
	// Refusals are those of the call's execution.
	Refusals []Refusal
	// Counted is what an earlier answer to this same call took from its budgets.
	Counted []approval.BudgetUse
}

// Granted is the part of a grant that decides whether it applies.
type Granted struct{ By, ApproversKey string }

// NeedsHistory reports whether grants or earlier outcomes could change j.
func (p *Policy) NeedsHistory(j Judgement) bool {
	return j.Verdict == approval.Ask || j.Verdict == approval.Allow && (p.settings.RaiseAfterFailure != 0 || len(j.trials) > 0)
}

// Grantable reports whether anything but a fresh decision may let such a call
// through: not if it is critical, needs several people, broke a rule, may be past a budget, or was refused in other words.
func (j Judgement) Grantable() bool {
	return j.Risk < approval.Critical && j.Terms.Quorum == 1 && j.broken == nil && j.overBudget == nil && j.refused == nil
}

// ApplyHistory adjusts a judgement for earlier calls. A budget that has room lets its rule allow. A recent
// failure raises the risk. A grant, trust or sampling may then turn an ask into an allow.
func (p *Policy) ApplyHistory(j Judgement, history History, now time.Time) Judgement {
	return j.adjusted(history, now, func(j Judgement) Judgement {
		return p.applyOutcomes(p.applyRefusals(p.applyBudgets(j, history, now), history.Refusals), history, now)
	}).AsEnforced()
}

// adjusted applies adjust to j and to each of its trials, and then works out what is to be recorded.
func (j Judgement) adjusted(history History, now time.Time, adjust func(Judgement) Judgement) Judgement {
	j = adjust(j)
	j.trials = slices.Clone(j.trials)
	for i, t := range j.trials {
		j.trials[i].Judgement = adjust(t.Judgement)
	}
	j.settleTrials()
	j.settleBudgets(history, now)
	return j
}

func (p *Policy) applyOutcomes(j Judgement, history History, now time.Time) Judgement {
	if j.Verdict != approval.Deny && j.Risk < approval.Critical &&
		now.Sub(history.FailedAt) < p.settings.RaiseAfterFailure.Or(0) {
		j.Risk++
		p.setVerdict(&j)
		if j.Why.Key == "why.risk" {
			j.Why = phrase.New("why.raised", j.Risk.String())
		}
	}
	if history.Unknown != "" {
		j.Terms = j.Terms.WithoutTimeoutApproval()
	} else if j.Verdict == approval.Ask && j.Grantable() {
		if by, why := p.lift(j, history); by != "" {
			j.Verdict, j.LiftedBy, j.Why = approval.Allow, by, why
		}
	}
	return j
}

func (p *Policy) lift(j Judgement, history History) (by string, why approval.Message) {
	for _, g := range history.Grants {
		if g.ApproversKey == j.Terms.ApproversKey() {
			return approval.LiftGrant, phrase.New("why.grant", g.By)
		}
	}
	if j.requested || history.LastFailed {
		return "", why
	}
	trustable := j.Risk <= approval.Medium || slices.ContainsFunc(j.matched, func(r *rule) bool { return r.Trust })
	if n := p.settings.Trust.After; n > 0 && history.Streak >= n && trustable {
		return approval.LiftTrust, phrase.New("why.trust", strconv.Itoa(n))
	}
	if r := j.sampler(); r != nil && history.Draw >= *r.Sample {
		return approval.LiftSampling, phrase.New("why.sampling", r.Name)
	}
	return "", why
}

// sampler returns the matching rule with the largest sample, or nil if none
// has one or another rule asks about every call.
func (j Judgement) sampler() *rule {
	var largest *rule
	for _, r := range j.matched {
		switch {
		case r.Sample == nil && r.Then == approval.Ask:
			return nil
		case r.Sample != nil && (largest == nil || *r.Sample > *largest.Sample):
			largest = r
		}
	}
	return largest
}

// HistoryDepth returns how many fates of like calls trust and sampling look back on.
// It is zero if both are off.
func (p *Policy) HistoryDepth() int {
	if slices.ContainsFunc(p.rules, func(r *rule) bool { return r.Sample != nil }) {
		return max(p.settings.Trust.After, 1)
	}
	return p.settings.Trust.After
}
