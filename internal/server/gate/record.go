package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/report"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Log appends an event, in the caller's name unless it has an actor.
func (t *Txn) Log(ctx context.Context, e approval.Event) error {
	_, err := t.Append(ctx, e)
	return err
}

// Append is [Txn.Log], and also returns the event's position.
func (t *Txn) Append(ctx context.Context, e approval.Event) (int64, error) {
	e.Actor = cmp.Or(e.Actor, t.Actor)
	e.Subject.ExecutionID, e.Subject.Tool = redact.Name(e.Subject.ExecutionID), redact.Name(e.Subject.Tool)
	return t.Tx.Append(ctx, e)
}

// Record stores a change to a request, with its events, any grant and what it takes from budgets. Before is
// zero for a new request. It is the only way that a request gets written.
func (t *Txn) Record(ctx context.Context, before store.Request, c lifecycle.Change) (store.Request, error) {
	if c.NeedsFindings() {
		f, err := t.findings(&c.Request)
		if err != nil {
			return store.Request{}, err
		}
		c.SetFindings(f)
	}
	r := before
	if len(c.Events) == 0 {
		r.Request = c.Request
		return r, nil
	}
	record, err := t.encode(ctx, &before, &c)
	if err != nil {
		return r, err
	}
	return t.save(ctx, &c, record)
}

// save is [Txn.Record] for a change that is already encoded.
func (t *Txn) save(ctx context.Context, c *lifecycle.Change, record *store.Record) (r store.Request, err error) {
	var position int64
	for _, e := range c.Events {
		if position, err = t.Append(ctx, e); err != nil {
			return r, err
		}
	}
	saved, err := t.Tx.SaveRequest(ctx, record, position)
	if err != nil {
		return r, err
	}
	r = *saved
	r.Request = c.Request // with any secrets, which the agent's answer has
	if err := t.g.opts.Outbox.QueueChange(ctx, t.Tx, c, position, t.Roster()); err != nil {
		return r, err
	}
	for _, s := range c.Spends {
		if err := t.Tx.AddSpend(ctx, s, c.Agent, c.ID); err != nil {
			return r, err
		}
	}
	if c.Grant != "" {
		return r, t.grant(ctx, &c.Request, c.Grant)
	}
	return r, nil
}

// encode masks the events of a change, and returns what to store of its request.
func (t *Txn) encode(ctx context.Context, before *store.Request, c *lifecycle.Change) (*store.Record, error) {
	size := before.Size() + wire.Weight(c.Result) + wire.Weight(c.Undo) + t.inputSize
	if before.Version == 0 || !before.WasHeld() {
		size += wire.Weight(&c.Call)
	}
	if size < store.Bulky {
		return encode(before, c)
	}
	type encoded struct {
		change lifecycle.Change
		record *store.Record
	}
	from, own, stage := *before, *c, t.stager(size)
	e, err := outside(ctx, t, size, t.changeKey(before, c), func(ctx context.Context) (encoded, error) {
		record, err := encode(&from, &own)
		if err == nil {
			err = stage(ctx, &record.Call)
		}
		return encoded{own, record}, err
	})
	c.Request, c.Events = e.change.Request, e.change.Events
	return e.record, err
}

func encode(before *store.Request, c *lifecycle.Change) (*store.Record, error) {
	c.Events = slices.Clone(c.Events)
	for i, e := range c.Events {
		c.Events[i] = maskEvent(e, &c.Request)
	}
	return store.Encode(before, &c.Request)
}

// changeKey is equal for two attempts at a change that differ only in their times, and in
// how much of a budget was seen to be used. The first attempt then stands for the second.
func (t *Txn) changeKey(before *store.Request, c *lifecycle.Change) string {
	key := fmt.Sprintln("encode", before.Stamp(), t.epochAt(t.Now), c.Reason, c.Notes, c.Grantable, c.Grant, c.Assignees, len(c.Spends))
	for _, e := range c.Events {
		key += fmt.Sprintln(e.Type, e.Subject, e.Detail)
	}
	return key
}

// maskEvent hides secrets in the reasons that people wrote, including secrets that they copied from the
// call. Nothing can be removed from the log afterwards.
func maskEvent(e approval.Event, r *lifecycle.Request) approval.Event {
	mask := func(text string) string {
		return redact.Request(approval.Request{Call: approval.Call{Parameters: r.Parameters}, Reason: text}).Reason
	}
	if e.Decision != nil && e.Decision.Reason != "" {
		e.Decision = new(*e.Decision)
		e.Decision.Reason = mask(e.Decision.Reason)
	}
	if reason, ok := e.Detail["reason"]; ok {
		e.Detail = maps.Clone(e.Detail)
		e.Detail["reason"] = mask(reason)
	}
	return e
}

// advance applies the time that has passed to r.
func (t *Txn) advance(ctx context.Context, r store.Request) (store.Request, error) {
	return t.Record(ctx, r, r.Advance(t.World(r.Agent, r.ExecutionID)))
}

// Request loads a request by its id or a prefix of it. One that the caller may not see is "not found".
func (v *View) Request(ctx context.Context, prefix string) (r store.Request, err error) {
	db := v.Seen()
	id, err := db.RequestID(ctx, prefix)
	if err == nil {
		r, err = db.Request(ctx, id)
	}
	return r, Missing(err, "request", prefix)
}

// Show returns a request as the caller may see it: whole for its agent, and
// masked for everyone else.
func (v *View) Show(r *lifecycle.Request) approval.Request {
	shown := r.View(v.Roster(), v.Me.Name)
	if v.Me.Name == r.Agent {
		return shown
	}
	if shown = r.Mask(shown, redact.Request); v.agentGone(r) {
		shown.AgentAway = report.AgentAway(&shown, v.Now)
	}
	return shown
}

// EachRequest visits the requests that f selects, one in memory at a time.
func (v *View) EachRequest(ctx context.Context, f store.Filter, visit func(store.Request) error) error {
	ids, err := v.DB.RequestIDs(ctx, f)
	if err != nil {
		return err
	}
	for _, id := range ids {
		r, err := v.DB.Request(ctx, id)
		if err != nil {
			return err
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}

// ShowPage returns stored requests as a page for the caller.
func (v *View) ShowPage(requests []lifecycle.Request, next int64) approval.Page[approval.Request] {
	return PageOf(requests, next, v.Show)
}
