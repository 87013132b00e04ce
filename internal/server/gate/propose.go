package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Propose judges a call and returns its request. Created is false if an earlier request is returned
// instead: one with the same idempotency key, an open one for the same call, or a recent rejection of it.
func (g *Gate) Propose(ctx context.Context, c Caller, call approval.Call) (_ approval.Request, created bool, err error) {
	call, proposalID := withoutProposalID(call)
	p, release, err := g.prepareProposal(ctx, &c, call, g.store.Now())
	if err != nil {
		return approval.Request{}, false, err
	}
	defer release()
	if proposalID != "" && call.IdempotencyKey == "" {
		p.repeatID = g.requestID(c.principal.Name, proposalID)
	}
	p.early = g.prepareVerdict(c, p)
	var v *View
	var r store.Request
	record := func(ctx context.Context, t *Txn) error {
		fresh, err := t.rejudgeIfStale(ctx, p)
		if v = t.View; err == nil {
			r, created, err = t.proposeOnce(ctx, fresh)
		}
		return err
	}
	err = errNeedsDisk
	if p.Judgement.Verdict == approval.Allow && !p.Changes() {
		err = g.writeWith(ctx, g.store.Proposing(p.name(), true), c, Agents, func(ctx context.Context, t *Txn) error {
			if t.epoch != p.epoch || record(ctx, t) != nil || r.State != approval.Allowed {
				return errNeedsDisk // a new policy, a pause or an earlier answer has stepped in
			}
			return nil
		})
	}
	if errors.Is(err, errNeedsDisk) {
		err = g.writeWith(ctx, g.store.Proposing(p.name(), false), c, Agents, record)
	}
	if err != nil {
		return approval.Request{}, false, g.refuseIfPaused(ctx, err, c.principal.Name, call.ExecutionID)
	}
	shown := v.Show(&r.Request)
	if !r.WasHeld() {
		shown.Parameters = call.Parameters // the stored ones are masked, and have the same digest
	}
	return shown, created, nil
}

// errNeedsDisk says that a proposal is more than an allowed read, which alone is answered before the disk has it.
var errNeedsDisk = errors.New("the change must be durable")

// A proposal is a call as judged in one epoch.
type proposal struct {
	lifecycle.Proposal
	epoch string
	// repeatID is the id that every attempt at this proposal would give its request, if there is one.
	repeatID string
	// early is the verdict that it gets if there is no history to change that.
	early *stepResult
}

func (p *proposal) name() store.Proposed {
	return store.Proposed{Agent: p.Agent.Name, Execution: p.Call.ExecutionID, Digest: p.Digest, Like: p.Judgement.Like}
}

// prepareProposal checks and judges an agent's call. Analysis is the costly part of a
// proposal, so it happens before the transaction takes the log's lock.
//
// It waits until there is room for the call. The operation keeps that room through its
// detours, since the analysis is in memory until the end. Without an error, call release then.
func (g *Gate) prepareProposal(ctx context.Context, c *Caller, call approval.Call, now time.Time) (_ proposal, release func(), err error) {
	if err := cmp.Or(Agents.Check(c.principal), lifecycle.CheckCall(&call)); err != nil {
		return proposal{}, nil, err
	}
	if call.Target != "" && call.Target != c.door {
		return proposal{}, nil, approval.ErrInvalid.Errorf("target is set by the gate; to have a target looked up for a call that you run yourself, name it in parameters.target")
	}
	call.Target = c.door
	size := wire.Weight(&call)
	if release, err = g.admission.admit(ctx, c.principal.Name, size); err != nil {
		return proposal{}, nil, err
	}
	c.admitted = size >= store.Bulky
	return judge(c.seen, c.principal, call, now), release, nil
}

// rejudgeIfStale returns p, judged again if the policy, the agent or the time that rules see has changed since.
func (t *Txn) rejudgeIfStale(ctx context.Context, p proposal) (proposal, error) {
	epoch := t.epochAt(t.Now)
	if p.epoch == epoch {
		return p, nil
	}
	fresh, err := outside(ctx, t, wire.Weight(&p.Call), "judge "+epoch,
		func(context.Context) (proposal, error) { return judge(t.config, t.Me, p.Call, t.Now), nil })
	fresh.repeatID = p.repeatID
	return fresh, err
}

func judge(r *config, agent approval.Principal, call approval.Call, now time.Time) proposal {
	j := r.judge(&call, agent, now)
	return proposal{
		Proposal: lifecycle.Proposal{ID: store.NewID(), Agent: agent, Call: call, Judgement: j}.Prepared(),
		epoch:    r.epochAt(now),
	}
}

func (t *Txn) propose(ctx context.Context, p proposal) (r store.Request, created bool, err error) {
	key := p.Call.IdempotencyKey
	if key != "" {
		r, err := t.byKey(ctx, key, p.Digest)
		if ok, err := store.Found(err); err != nil {
			return r, false, err
		} else if ok {
			r, err = t.repeat(ctx, r, p)
			return r, false, err
		}
	}
	related, err := t.Tx.Related(ctx, p.name())
	if err != nil {
		return r, false, err
	}
	// A call that the policy now denies must not join an earlier request.
	if related.Earlier && p.Judgement.Verdict != approval.Deny {
		if r, err = t.earlier(ctx, p); err != nil {
			return r, false, err
		}
		p.Earlier = &r.Request
		// Applying its deadline may have changed the counts, so read them again.
		if related, err = t.Tx.Related(ctx, p.name()); err != nil {
			return r, false, err
		}
	}
	if created = p.Earlier == nil || !r.Answers(&p.Call, t.Now); created {
		r, err = t.recordVerdict(ctx, store.Request{}, p, related, lifecycle.Propose)
	} else if key != "" {
		err = t.Log(ctx, approval.Event{Type: approval.EventRepeated, Subject: r.Subject()})
	}
	if err == nil && key != "" {
		err = t.Tx.AddKey(ctx, t.Me.Name, key, store.Key{Digest: p.Digest, RequestID: r.ID})
	}
	return r, created, err
}

// byKey returns the request that an idempotency key stands for, which is the
// last successor of the one it first got.
func (t *Txn) byKey(ctx context.Context, name, digest string) (store.Request, error) {
	key, err := t.DB.Key(ctx, t.Me.Name, name)
	if err != nil {
		return store.Request{}, err
	}
	if key.Digest != digest {
		return store.Request{}, approval.ErrIdempotencyConflict.Errorf("this idempotency key was used for another call, request %s", key.RequestID)
	}
	r, err := t.DB.Request(ctx, key.RequestID)
	for err == nil {
		var next store.Request
		var ok bool
		next, err = t.DB.Successor(ctx, r.ID)
		if ok, err = store.Found(err); err == nil && !ok {
			return t.advance(ctx, r)
		}
		r = next
	}
	return r, err
}

// earlier returns the earlier request for the same call, with its deadline applied.
func (t *Txn) earlier(ctx context.Context, p proposal) (store.Request, error) {
	r, err := t.DB.Earlier(ctx, t.Me.Name, p.Call.ExecutionID, p.Digest, p.Call.IdempotencyKey == "")
	if err != nil {
		return r, err
	}
	return t.advance(ctx, r)
}

// repeat judges a call again if r, the answer that it got before, would let it run.
func (t *Txn) repeat(ctx context.Context, r store.Request, p proposal) (store.Request, error) {
	if !r.WouldRun(p.Proposal) {
		return r, nil
	}
	// The request stays in its execution. If another repeats the key, a pause of either holds it.
	pausedBy := t.pausedBy(r.Agent, p.Call.ExecutionID)
	p.Call.ExecutionID = r.ExecutionID
	related, err := t.Tx.Related(ctx, p.name())
	if err != nil {
		return r, err
	}
	return t.recordVerdict(ctx, r, p, related, func(p lifecycle.Proposal, w lifecycle.World) (lifecycle.Change, error) {
		w.PausedBy = cmp.Or(w.PausedBy, pausedBy)
		return r.Repeat(p, w)
	})
}

// recordVerdict applies budgets, grants and earlier outcomes to a proposal, and stores the verdict on
// the request that was before, which is zero for a new one.
func (t *Txn) recordVerdict(ctx context.Context, before store.Request, p proposal, related store.Related,
	step func(lifecycle.Proposal, lifecycle.World) (lifecycle.Change, error),
) (store.Request, error) {
	history, err := t.history(ctx, p.Proposal, related, before.Budgets)
	if err != nil {
		return store.Request{}, err
	}
	crowded := related.Pending >= t.Rules.PendingPerAgent()
	if before.Version == 0 && !crowded && p.earlyHolds(history, t.Now) {
		return t.save(ctx, &p.early.change, p.early.record)
	}
	p.Judgement, p.Unknown = t.Rules.ApplyHistory(p.Judgement, history, t.Now), history.Unknown
	change, err := step(p.Proposal, t.World(p.Agent.Name, p.Call.ExecutionID))
	if err != nil {
		return store.Request{}, err
	}
	if change.State == approval.Pending && crowded {
		return store.Request{}, approval.ErrTooMany.Errorf("%s has %d pending requests, which is the limit; wait for decisions or cancel some", p.Agent.Name, related.Pending)
	}
	change.NeedsClaim = p.NeedsClaim()
	return t.Record(ctx, before, change)
}

// Reopen puts a timed-out, rejected or unknown request back to people, as a
// successor. Repeating it returns the same successor.
func (g *Gate) Reopen(ctx context.Context, c Caller, id string) (approval.Request, error) {
	nextID := store.NewID()
	return g.update(ctx, c, People, id, func(ctx context.Context, t *Txn, r store.Request) (store.Request, error) {
		r, err := t.advance(ctx, r)
		if err != nil {
			return r, err
		}
		next, err := t.DB.Successor(ctx, r.ID)
		if ok, err := store.Found(err); ok || err != nil {
			return next, err
		} else if !t.Principal(r.Agent).RevokedAt.IsZero() {
			return r, recorded{approval.ErrConflict.Errorf("%s has been revoked, so nothing could run request %s", r.Agent, r.ShortID())}
		}
		agent, w := t.Principal(r.Agent).Principal, t.World(r.Agent, r.ExecutionID)
		change, err := outside(ctx, t, r.Size(), fmt.Sprintln("reopen", r.Stamp(), w.Epoch),
			func(context.Context) (lifecycle.Change, error) { return r.Reopen(nextID, agent, w) })
		if refusal, ok := errors.AsType[*approval.Problem](err); ok {
			return r, recorded{refusal}
		} else if err != nil {
			return r, err
		}
		if next, err = t.Record(ctx, store.Request{}, change); err != nil {
			return r, err
		}
		return next, t.eraseReopened(ctx, r)
	})
}
