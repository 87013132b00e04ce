package gate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Execution returns an execution. A person must name the agent if several use the id.
func (g *Gate) Execution(ctx context.Context, c Caller, id, agent string) (e approval.Execution, err error) {
	v, err := g.read(ctx, c, anyone)
	if err != nil {
		return e, err
	}
	if e, err = v.findExecution(ctx, id, agent); err != nil {
		return e, err
	}
	_ = g.Sweep(ctx) // as for a list of requests
	return e, v.describe(ctx, &e)
}

// Executions lists executions, newest first. An agent sees only its own.
func (g *Gate) Executions(ctx context.Context, c Caller, p Paging) (page approval.Page[approval.Execution], err error) {
	v, err := g.read(ctx, c, anyone)
	if err != nil {
		return page, err
	}
	span, err := p.span()
	if err != nil {
		return page, err
	}
	items, next, err := v.db.Executions(ctx, v.onlyAgent(), span)
	for i := 0; err == nil && i < len(items); i++ {
		err = v.describe(ctx, &items[i])
	}
	return pageOf(items, next, func(e *approval.Execution) approval.Execution { return *e }), err
}

func (v *view) findExecution(ctx context.Context, id, agent string) (approval.Execution, error) {
	if err := lifecycle.CheckIdentifier("the execution id", id); err != nil {
		return approval.Execution{}, err
	}
	users, err := v.db.ExecutionAgents(ctx, id)
	users = slices.DeleteFunc(users, func(a string) bool { return !v.sees(a) || a != cmp.Or(agent, a) })
	switch {
	case err != nil:
		return approval.Execution{}, err
	case len(users) == 0:
		return approval.Execution{}, missing(store.ErrNotFound, "execution", id)
	case len(users) > 1:
		return approval.Execution{}, approval.ErrAmbiguous.Errorf("%s each have an execution %q; name the agent", strings.Join(users, " and "), id)
	}
	return approval.Execution{ID: id, Agent: users[0]}, nil
}

// describe fills in where an execution stands.
func (v *view) describe(ctx context.Context, e *approval.Execution) (err error) {
	e.Pending, err = v.db.RequestIDs(ctx, store.Filter{State: approval.Pending, Agent: e.Agent, ExecutionID: e.ID})
	if err == nil {
		e.Reviews, err = v.db.HoldingReviews(ctx, e.Agent, e.ID)
	}
	switch {
	case v.pausedBy(e.Agent, e.ID) != "":
		e.State = approval.Paused
	case len(e.Pending)+len(e.Reviews) > 0:
		e.State = approval.WaitingForReview
	default:
		e.State = approval.Running
	}
	return err
}

// PauseExecution pauses or resumes an execution. While it is paused, its new
// calls are held and its claims fail. Resuming also releases it from a partly
// decided review.
func (g *Gate) PauseExecution(ctx context.Context, c Caller, id, agent string, paused bool) (e approval.Execution, err error) {
	err = g.write(ctx, c, people, func(ctx context.Context, t *txn) error {
		if e, err = t.findExecution(ctx, id, agent); err != nil {
			return err
		}
		if err := t.setPause(ctx, e.Agent, e.ID, paused); err != nil {
			return err
		}
		if !paused {
			if err := t.releaseReviews(ctx, e); err != nil {
				return err
			}
		}
		return t.describe(ctx, &e)
	})
	return e, err
}

// PauseAll is the kill switch: it pauses or resumes every agent. Executions
// that were paused one by one stay paused. It returns the pauses in force.
func (g *Gate) PauseAll(ctx context.Context, c Caller, paused bool) (pauses []approval.Pause, err error) {
	err = g.write(ctx, c, people, func(ctx context.Context, t *txn) error {
		if err := t.setPause(ctx, "", "", paused); err != nil {
			return err
		}
		pauses = t.Pauses
		return nil
	})
	return pauses, err
}

// Pauses returns the pauses in force.
func (g *Gate) Pauses(ctx context.Context, c Caller) ([]approval.Pause, error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return nil, err
	}
	return v.Pauses, nil
}

func (t *txn) setPause(ctx context.Context, agent, execution string, paused bool) error {
	was := slices.ContainsFunc(t.Pauses, func(p approval.Pause) bool { return p.Agent == agent && p.ExecutionID == execution })
	if was == paused {
		return nil
	}
	change, event := t.tx.RemovePause, approval.EventResumed
	if paused {
		change, event = t.tx.AddPause, approval.EventPaused
	}
	if err := change(ctx, approval.Pause{Agent: agent, ExecutionID: execution, By: t.me.Name, Since: t.now}); err != nil {
		return err
	}
	if err := t.log(ctx, approval.Event{Type: event, Subject: approval.Subject{Agent: agent, ExecutionID: execution}}); err != nil {
		return err
	}
	if err := t.refresh(ctx); err != nil || paused {
		return err
	}
	return t.eachPending(ctx, store.Filter{Agent: agent, ExecutionID: execution}, func(r store.Request) error {
		if !r.OnlyPaused {
			return nil
		}
		w, call := t.world(r.Agent, r.ExecutionID), r.Proposed()
		j, _, err := t.weigh(ctx, r.Agent, r.ExecutionID, w.Judge(&call), store.Prior{Precedents: true, Grants: true})
		if err == nil {
			_, err = t.record(ctx, r.Version, r.Resume(j, w))
		}
		return err
	})
}
