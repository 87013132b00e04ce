package gate

import (
	"cmp"
	"context"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Propose judges a call and returns its request. Created is false if an
// earlier request answers it: by its idempotency key, by joining, or as a
// remembered no.
func (g *Gate) Propose(ctx context.Context, c Caller, call approval.Call) (_ approval.Request, created bool, err error) {
	call, proposalID := withoutProposalID(call)
	p, err := analyse(c, call)
	if err != nil {
		return approval.Request{}, false, err
	}
	var shown approval.Request
	err = g.write(ctx, c, agents, func(ctx context.Context, t *txn) (err error) {
		var r store.Request
		if r, created, err = g.proposeOnce(ctx, t, t.current(p), proposalID); err != nil {
			return err
		}
		if shown = t.show(&r.Request); !r.WasHeld() {
			shown.Parameters = call.Parameters // the stored ones are masked, and have the same digest
		}
		return nil
	})
	if err == nil {
		g.correlate(ctx, &call, &shown)
	}
	return shown, created, g.refuseIfPaused(ctx, err, c.principal.Name, call.ExecutionID)
}

// A proposal is a call as judged in one epoch.
type proposal struct {
	lifecycle.Proposal
	epoch string
}

// analyse checks and judges an agent's call. Analysis is the costly part of a
// proposal, so it happens before the transaction takes the log's lock.
func analyse(c Caller, call approval.Call) (proposal, error) {
	if err := cmp.Or(agents.admits(c.principal), lifecycle.CheckCall(&call)); err != nil {
		return proposal{}, err
	}
	return judge(c.seen, c.principal, call), nil
}

// current returns p, judged again if the policy or the agent has changed since.
func (t *txn) current(p proposal) proposal {
	if p.epoch == t.epoch {
		return p
	}
	return judge(t.regime, t.me, p.Call)
}

func judge(r *regime, agent approval.Principal, call approval.Call) proposal {
	j := r.policy.Judge(&call, agent)
	return proposal{
		Proposal: lifecycle.Proposal{ID: store.NewID(), Agent: agent, Call: call, Judgement: j}.Prepared(),
		epoch:    r.epoch,
	}
}

func (t *txn) propose(ctx context.Context, p proposal) (r store.Request, created bool, err error) {
	key := p.Call.IdempotencyKey
	if key != "" {
		r, err := t.byKey(ctx, key, p.Digest)
		if ok, err := found(err); err != nil {
			return r, false, err
		} else if ok {
			r, err = t.repeat(ctx, r, p)
			return r, false, err
		}
	}
	prior, err := t.db.Prior(ctx, t.me.Name, p.Call.ExecutionID, p.Digest, p.Judgement.Like)
	if err != nil {
		return r, false, err
	}
	// Nothing that went before can help a call that is now denied.
	if prior.Earlier && p.Judgement.Verdict != approval.Deny {
		if r, err = t.earlier(ctx, p); err != nil {
			return r, false, err
		}
		p.Earlier = &r.Request
		// Moving it on may have ended a claim's lease, or a wait.
		if prior, err = t.db.Prior(ctx, t.me.Name, p.Call.ExecutionID, p.Digest, p.Judgement.Like); err != nil {
			return r, false, err
		}
	}
	if created = p.Earlier == nil || !r.Answers(&p.Call, t.now); created {
		r, err = t.conclude(ctx, 0, p.Proposal, prior, lifecycle.Propose)
	} else if key != "" {
		err = t.log(ctx, approval.Event{Type: approval.EventRepeated, Subject: r.Subject()})
	}
	if err == nil && key != "" {
		err = t.tx.AddKey(ctx, t.me.Name, key, store.Key{Digest: p.Digest, RequestID: r.ID})
	}
	return r, created, err
}

// byKey returns the request that an idempotency key stands for, which is the
// last successor of the one it first got.
func (t *txn) byKey(ctx context.Context, name, digest string) (store.Request, error) {
	key, err := t.db.Key(ctx, t.me.Name, name)
	if err != nil {
		return store.Request{}, err
	}
	if key.Digest != digest {
		return store.Request{}, approval.ErrIdempotencyConflict.Errorf("this idempotency key was used for another call, request %s", key.RequestID)
	}
	r, err := t.db.Request(ctx, key.RequestID)
	for err == nil {
		var next store.Request
		var ok bool
		next, err = t.db.Successor(ctx, r.ID)
		if ok, err = found(err); err == nil && !ok {
			return t.advance(ctx, r)
		}
		r = next
	}
	return r, err
}

// earlier returns the request that bears on a repeat of the call.
func (t *txn) earlier(ctx context.Context, p proposal) (store.Request, error) {
	r, err := t.db.Earlier(ctx, t.me.Name, p.Call.ExecutionID, p.Digest, p.Call.IdempotencyKey == "")
	if err != nil {
		return r, err
	}
	return t.advance(ctx, r)
}

// repeat judges a call again if r, the answer that it got before, would let it run.
func (t *txn) repeat(ctx context.Context, r store.Request, p proposal) (store.Request, error) {
	if !r.WouldRun(p.Proposal) {
		return r, nil
	}
	// The request stays in its execution. If another repeats the key, a pause of either holds it.
	pausedBy := t.pausedBy(r.Agent, p.Call.ExecutionID)
	p.Call.ExecutionID = r.ExecutionID
	prior, err := t.db.Prior(ctx, t.me.Name, p.Call.ExecutionID, p.Digest, p.Judgement.Like)
	if err != nil {
		return r, err
	}
	return t.conclude(ctx, r.Version, p.Proposal, prior, func(p lifecycle.Proposal, w lifecycle.World) (lifecycle.Change, error) {
		w.PausedBy = cmp.Or(w.PausedBy, pausedBy)
		return r.Repeat(p, w)
	})
}

// conclude weighs a proposal against grants and earlier calls, and records the
// verdict on the request at version, which is 0 for a new one. Every call that
// is let through without a person passes here.
func (t *txn) conclude(ctx context.Context, version int64, p lifecycle.Proposal, prior store.Prior,
	step func(lifecycle.Proposal, lifecycle.World) (lifecycle.Change, error),
) (store.Request, error) {
	var err error
	if p.Judgement, p.Unknown, err = t.weigh(ctx, p.Agent.Name, p.Call.ExecutionID, p.Judgement, prior); err != nil {
		return store.Request{}, err
	}
	change, err := step(p, t.world(p.Agent.Name, p.Call.ExecutionID))
	if err != nil {
		return store.Request{}, err
	}
	if change.State == approval.Pending && prior.Pending >= t.policy.PendingPerAgent() {
		return store.Request{}, approval.ErrTooMany.Errorf("%s has %d pending requests, which is the limit; wait for decisions or cancel some", p.Agent.Name, prior.Pending)
	}
	change.NeedsClaim = p.NeedsClaim()
	return t.record(ctx, version, change)
}

// Reopen puts a timed-out, rejected or unknown request back to people, as a
// successor. Repeating it returns the same successor.
func (g *Gate) Reopen(ctx context.Context, c Caller, id string) (shown approval.Request, err error) {
	err = g.write(ctx, c, people, func(ctx context.Context, t *txn) error {
		r, err := t.request(ctx, id)
		if err != nil {
			return err
		}
		if r, err = t.advance(ctx, r); err != nil {
			return err
		}
		next, err := t.db.Successor(ctx, r.ID)
		if ok, err := found(err); err != nil {
			return err
		} else if !ok {
			change, refusal := r.Reopen(store.NewID(), t.principal(r.Agent).Principal, t.world(r.Agent, r.ExecutionID))
			if refusal != nil {
				return recorded{refusal}
			}
			if next, err = t.record(ctx, 0, change); err != nil {
				return err
			}
			if err := t.eraseReopened(ctx, r); err != nil {
				return err
			}
		}
		shown = t.show(&next.Request)
		return nil
	})
	return shown, err
}
