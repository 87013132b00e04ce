package gate

import (
	"context"
	"encoding/binary"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// maxRefusals is how many of an execution's latest rejections a call is compared with.
const maxRefusals = 50

// history returns what bears on a judgement: budgets, refusals, grants and the outcomes of like calls.
// Counted is what the call has taken from budgets already.
func (v *View) history(ctx context.Context, p lifecycle.Proposal, related store.Related, counted []approval.BudgetUse) (history policy.History, err error) {
	j := p.Judgement
	if v.Rules.NeedsHistory(j) && (related.Precedents || related.Grants || v.Rules.HistoryDepth() > 0) {
		if history, err = v.likeCalls(ctx, p); err != nil {
			return history, err
		}
	}
	if related.Rejections && p.Call.ExecutionID != "" && j.Destroys() {
		rejected, err := v.DB.Rejections(ctx, p.Agent.Name, p.Call.ExecutionID, maxRefusals)
		if err != nil {
			return history, err
		}
		for _, r := range rejected {
			history.Refusals = append(history.Refusals, r.Refusal())
		}
	}
	history.Counted = counted
	history.Windows, err = v.windows(ctx, j)
	return history, err
}

// likeCalls returns the part of the history that is about calls like p.
func (v *View) likeCalls(ctx context.Context, p lifecycle.Proposal) (history policy.History, err error) {
	agent, execution, like := p.Agent.Name, p.Call.ExecutionID, p.Judgement.Like
	runs, err := v.DB.Precedents(ctx, agent, like, true, 1)
	if err != nil {
		return history, err
	}
	for _, last := range runs {
		switch last.Fate {
		case lifecycle.FateUnknown:
			history.Unknown = last.RequestID
		case lifecycle.FateFailed:
			r, err := v.DB.Request(ctx, last.RequestID)
			if err != nil {
				return history, err
			}
			history.FailedAt = r.Result.At
		}
	}

	grants, err := v.grantsFor(ctx, agent, execution, like)
	if err != nil {
		return history, err
	}
	for _, g := range grants {
		history.Grants = append(history.Grants, policy.Granted{By: g.GrantedBy, ApproversKey: g.ApproversKey})
	}

	depth := v.Rules.HistoryDepth()
	if history.Unknown == "" && (len(history.Grants) > 0 || depth > 0) {
		if history.Unknown, err = v.withoutResult(ctx, p); err != nil {
			return history, err
		}
	}
	if depth == 0 {
		return history, nil
	}
	fates, err := v.DB.Precedents(ctx, agent, like, false, depth)
	for history.Streak < len(fates) && fates[history.Streak].Fate == lifecycle.FateSucceeded {
		history.Streak++
	}
	history.LastFailed = len(fates) > 0 && history.Streak == 0
	// The random draw depends only on what the call does, so an agent cannot get a new one by rewording it.
	lot := v.g.opts.Signer.Secret("sampling " + agent + " " + like)
	history.Draw = float64(binary.BigEndian.Uint32(lot)) / (1 << 32)
	return history, err
}

// withoutResult returns the id of a claimed like call that has no result and must not be run again
// unasked, if there is one. Either its lease has ended since the last sweep, or a person approved it
// and p is the very same call. An agent that crashes and starts again proposes such a repeat long
// before the lease ends. A new idempotency key says that p is no repeat.
func (v *View) withoutResult(ctx context.Context, p lifecycle.Proposal) (string, error) {
	claimed, err := v.DB.Executing(ctx, p.Agent.Name, p.Judgement.Like)
	for _, r := range claimed {
		if r.Overdue(v.Now) || r.WasHeld() && r.Origin == p.Digest && p.Call.IdempotencyKey == "" {
			return r.ID, nil
		}
	}
	return "", err
}
