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
	if err := agents.admits(c.principal); err != nil {
		return approval.Request{}, false, err
	}
	if err := lifecycle.CheckCall(&call); err != nil {
		return approval.Request{}, false, err
	}
	// Analysis is the costly part, so it happens before the lock is taken, and
	// again under it only if the regime has changed meanwhile.
	p := judge(c.seen, c.principal, call)
	var shown approval.Request
	err = g.write(ctx, c, agents, func(ctx context.Context, t *txn) (err error) {
		if p.epoch != t.epoch {
			p = judge(t.regime, t.me, call)
		}
		var r store.Request
		if r, created, err = t.propose(ctx, p); err != nil {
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
	return shown, created, err
}

// A proposal is a call as judged in one epoch.
type proposal struct {
	lifecycle.Proposal
	epoch string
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
		if ok, err := found(err); ok || err != nil {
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
		r, err = t.start(ctx, p.Proposal, prior)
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

// start creates a request.
func (t *txn) start(ctx context.Context, p lifecycle.Proposal, prior store.Prior) (store.Request, error) {
	var err error
	if p.Judgement, p.Unknown, err = t.weigh(ctx, p.Agent.Name, p.Call.ExecutionID, p.Judgement, prior); err != nil {
		return store.Request{}, err
	}
	change, err := lifecycle.Propose(p, t.world(p.Agent.Name, p.Call.ExecutionID))
	if err != nil {
		return store.Request{}, err
	}
	if change.State == approval.Pending && prior.Pending >= t.policy.PendingPerAgent() {
		return store.Request{}, approval.ErrTooMany.Errorf("%s has %d pending requests, which is the limit; wait for decisions or cancel some", p.Agent.Name, prior.Pending)
	}
	return t.record(ctx, 0, change)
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
		}
		shown = t.show(&next.Request)
		return nil
	})
	return shown, err
}

// RanOffline records a call that a client ran while it could not reach the gate.
func (g *Gate) RanOffline(ctx context.Context, c Caller, run approval.OfflineRun) (shown approval.Request, err error) {
	if err := agents.admits(c.principal); err != nil {
		return shown, err
	}
	if run.ID == "" || run.Time.IsZero() {
		return shown, approval.ErrInvalid.Errorf("id and time are required")
	}
	if err := cmp.Or(lifecycle.CheckIdentifier("id", run.ID), lifecycle.CheckCall(&run.Call)); err != nil {
		return shown, err
	}
	p := judge(c.seen, c.principal, run.Call)
	key := "offline\t" + run.ID // no caller's own key has a tab
	err = g.write(ctx, c, agents, func(ctx context.Context, t *txn) error {
		r, err := t.byKey(ctx, key, "")
		if ok, err := found(err); ok || err != nil {
			shown = t.show(&r.Request)
			return err
		}
		if r, err = t.record(ctx, 0, lifecycle.RanOffline(p.Proposal, run, t.world(t.me.Name, run.Call.ExecutionID))); err != nil {
			return err
		}
		shown = t.show(&r.Request)
		return t.tx.AddKey(ctx, t.me.Name, key, store.Key{RequestID: r.ID})
	})
	return shown, err
}
