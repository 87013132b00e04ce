package gate

import (
	"context"
	"encoding/binary"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// weigh adjusts a judgement for what became of like calls. It also returns the
// id of their last run, if its outcome is unknown.
func (v *view) weigh(ctx context.Context, agent, execution string, j policy.Judgement, prior store.Prior) (_ policy.Judgement, unknown string, err error) {
	var past policy.Past
	if v.policy.NeedsPast(j) && (prior.Precedents || prior.Grants || v.policy.Memory() > 0) {
		if past, err = v.past(ctx, agent, execution, j.Like); err != nil {
			return j, "", err
		}
	}
	return v.policy.Weigh(j, past, v.now), past.Unknown, nil
}

func (v *view) past(ctx context.Context, agent, execution, like string) (past policy.Past, err error) {
	runs, err := v.db.Precedents(ctx, agent, like, true, 1)
	if err != nil {
		return past, err
	}
	for _, last := range runs {
		switch last.Fate {
		case lifecycle.Lost:
			past.Unknown = last.RequestID
		case lifecycle.Failed:
			r, err := v.db.Request(ctx, last.RequestID)
			if err != nil {
				return past, err
			}
			past.FailedAt = r.Result.At
		}
	}

	grants, err := v.grantsFor(ctx, agent, execution, like)
	if err != nil {
		return past, err
	}
	for _, g := range grants {
		past.Grants = append(past.Grants, policy.Granted{By: g.GrantedBy, Panel: g.Panel})
	}

	depth := v.policy.Memory()
	if past.Unknown == "" && (len(past.Grants) > 0 || depth > 0) {
		if past.Unknown, err = v.lapsed(ctx, agent, like); err != nil {
			return past, err
		}
	}
	if depth == 0 {
		return past, nil
	}
	fates, err := v.db.Precedents(ctx, agent, like, false, depth)
	for past.Streak < len(fates) && fates[past.Streak].Fate == lifecycle.Succeeded {
		past.Streak++
	}
	past.Setback = len(fates) > 0 && past.Streak == 0
	// The draw is keyed on likeness, so respelling a call does not redraw it.
	lot := v.g.opts.Signer.Secret("sampling " + agent + " " + like)
	past.Draw = float64(binary.BigEndian.Uint32(lot)) / (1 << 32)
	return past, err
}

// lapsed returns the id of a like call whose lease has ended since the last
// sweep, if there is one. It is as unknown as the sweep will record it to be.
func (v *view) lapsed(ctx context.Context, agent, like string) (string, error) {
	ids, err := v.db.Overdue(ctx, v.now, MaxPage)
	for _, id := range ids {
		r, err := v.db.Request(ctx, id)
		if err != nil || r.State == approval.Executing && r.Agent == agent && r.Like == like {
			return id, err
		}
	}
	return "", err
}
