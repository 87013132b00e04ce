package gate

import (
	"context"
	"encoding/base32"
	"maps"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A client that gets no answer to a proposal cannot know whether it arrived. It
// may send it again, or run the call by its cached policy and report that later.
// All of these carry the same proposal id, from which the request's id is derived,
// so that the gate can find what it has already logged.

// withoutProposalID returns the call less its [approval.LabelProposalID], and that id.
func withoutProposalID(call approval.Call) (approval.Call, string) {
	id := call.Labels[approval.LabelProposalID]
	call.Labels = maps.Clone(call.Labels)
	delete(call.Labels, approval.LabelProposalID)
	return call, id
}

// requestID returns the id for the request that a proposal creates. The gate's
// secret goes into it, so that an agent cannot pick one that resembles another's.
func (g *Gate) requestID(agent, proposalID string) string {
	sum := g.opts.Signer.Secret("proposal " + agent + " " + proposalID)
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum)[:store.IDLength])
}

// proposeOnce is propose, except that a repeat of an allowed proposal gets the
// same request, provided that the call would still be allowed.
func (t *Txn) proposeOnce(ctx context.Context, p proposal) (_ store.Request, created bool, err error) {
	if p.repeatID == "" {
		return t.propose(ctx, p)
	}
	r, err := t.DB.Request(ctx, p.repeatID)
	switch seen, err := store.Found(err); {
	case err != nil:
		return r, false, err
	case !seen:
		p.ID = p.repeatID
	case r.State == approval.Allowed && r.Digest == p.Digest && len(r.Budgets) > 0:
		r, err = t.repeat(ctx, r, p) // a second request would be counted too
		return r, false, err
	case r.State == approval.Allowed && r.Digest == p.Digest && p.Judgement.Verdict == approval.Allow && t.pausedBy(r.Agent, p.Call.ExecutionID) == "":
		return r, false, nil
	}
	return t.propose(ctx, p)
}

// RanOffline records a call that a client ran while it could not reach the gate.
func (g *Gate) RanOffline(ctx context.Context, c Caller, run approval.OfflineRun) (shown approval.Request, err error) {
	p, release, err := g.prepareProposal(ctx, &c, run.Call, run.Time)
	if err != nil {
		return shown, err
	}
	defer release()
	if run.ID == "" || run.Time.IsZero() {
		return shown, approval.ErrInvalid.Errorf("id and time are required")
	}
	if err := lifecycle.CheckIdentifier("id", run.ID); err != nil {
		return shown, err
	}
	key := "offline\t" + run.ID // no caller's own key has a tab
	err = g.Write(ctx, c, Agents, func(ctx context.Context, t *Txn) error {
		r, err := t.byKey(ctx, key, "")
		if ok, err := store.Found(err); ok || err != nil {
			shown = t.Show(&r.Request)
			return err
		}
		if r, err = t.recordOffline(ctx, p.Proposal, run, g.requestID(t.Me.Name, run.ID)); err != nil {
			return err
		}
		shown = t.Show(&r.Request)
		return t.Tx.AddKey(ctx, t.Me.Name, key, store.Key{RequestID: r.ID})
	})
	return shown, err
}

// recordOffline logs a run, unless its proposal arrived as request id and was allowed.
func (t *Txn) recordOffline(ctx context.Context, p lifecycle.Proposal, run approval.OfflineRun, id string) (store.Request, error) {
	r, err := t.DB.Request(ctx, id)
	seen, err := store.Found(err)
	if seen {
		r, err = t.advance(ctx, r)
	}
	switch {
	case err != nil || r.State == approval.Allowed:
		return r, err
	case !seen:
		p.ID = id
	case r.State.Open():
		// The call has run, so an approval could only make it run twice.
		if _, err := t.apply(ctx, r, &step{fn: func(r lifecycle.Request, w lifecycle.World) (lifecycle.Change, error) { return r.Cancel(t.Me, w) }}); err != nil {
			return r, err
		}
	}
	return t.Record(ctx, store.Request{}, lifecycle.RanOffline(p, run, t.World(t.Me.Name, run.Call.ExecutionID)))
}
