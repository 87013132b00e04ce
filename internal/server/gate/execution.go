package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// Execution returns an execution. A person must name the agent if several use the id.
func (g *Gate) Execution(ctx context.Context, c Caller, id, agent string) (e approval.Execution, err error) {
	v, err := g.Read(ctx, c, Anyone)
	if err != nil {
		return e, err
	}
	if e, err = v.findExecution(ctx, id, agent); err != nil {
		return e, err
	}
	_ = g.Sweep(ctx, System) // as for a list of requests
	return e, v.fillState(ctx, &e)
}

// maxExecutionWords is how many words a search of executions may have.
const maxExecutionWords = 8

// Executions lists the executions that q selects, newest first. An agent sees only its own.
func (g *Gate) Executions(ctx context.Context, c Caller, q store.ExecutionQuery, p Paging) (page approval.Page[approval.Execution], err error) {
	v, span, err := g.ReadPage(ctx, c, Anyone, p)
	// A long paste is searched for by its start.
	q.Words = strings.Fields(redact.Head(strings.Join(q.Words[:min(len(q.Words), maxExecutionWords)], " "), 512))
	err = cmp.Or(err, lifecycle.CheckIdentifier("agent", q.Agent), lifecycle.CheckIdentifier("project", q.Project),
		lifecycle.CheckIdentifier("a search", strings.Join(q.Words, " ")))
	if err != nil {
		return page, err
	}
	items, next, err := v.DB.Executions(ctx, q, span)
	for i := 0; err == nil && i < len(items); i++ {
		err = v.fillState(ctx, &items[i])
	}
	return approval.Page[approval.Execution]{Items: items, Next: Cursor(next)}, err
}

func (v *View) findExecution(ctx context.Context, id, agent string) (approval.Execution, error) {
	if err := lifecycle.CheckIdentifier("the execution id", id); err != nil {
		return approval.Execution{}, err
	}
	db := v.Seen()
	stored, err := db.ExecutionID(ctx, id)
	if err != nil {
		return approval.Execution{}, err
	}
	users, err := db.ExecutionAgents(ctx, stored)
	users = slices.DeleteFunc(users, func(a string) bool { return a != cmp.Or(agent, a) })
	switch {
	case err != nil:
		return approval.Execution{}, err
	case len(users) == 0:
		return approval.Execution{}, Missing(store.ErrNotFound, "execution", id)
	case len(users) > 1:
		return approval.Execution{}, approval.ErrAmbiguous.Errorf("%s each have an execution %q; name the agent", strings.Join(users, " and "), id)
	}
	return v.DB.Execution(ctx, users[0], stored)
}

// fillState fills in where an execution stands, and masks its id for all but its agent.
func (v *View) fillState(ctx context.Context, e *approval.Execution) (err error) {
	e.Pending, err = v.DB.RequestIDs(ctx, store.Filter{State: approval.Pending, Agent: e.Agent, ExecutionID: e.ID})
	if err == nil {
		e.Reviews, err = v.DB.BlockingReviews(ctx, e.Agent, e.ID)
	}
	switch {
	case v.pausedBy(e.Agent, e.ID) != "":
		e.State = approval.Paused
	case len(e.Pending)+len(e.Reviews) > 0:
		e.State = approval.WaitingForReview
	default:
		e.State = approval.Running
	}
	if v.Me.Name != e.Agent {
		e.ID = redact.Name(e.ID)
	}
	return err
}

// PauseExecution pauses or resumes an execution. While it is paused, its new
// calls are held and its claims fail. Resuming also releases it from a partly
// decided review.
func (g *Gate) PauseExecution(ctx context.Context, c Caller, id, agent string, paused bool) (e approval.Execution, err error) {
	err = g.writePause(ctx, c, People, paused, func(ctx context.Context, t *Txn) error {
		if e, err = t.findExecution(ctx, id, agent); err != nil {
			return err
		}
		if paused {
			err = t.pause(ctx, e.Agent, e.ID)
		} else {
			err = t.resumeExecution(ctx, e)
		}
		return err
	})
	if err != nil {
		return e, err
	} else if !paused {
		g.releaseBriefly(ctx)
	}
	return g.Execution(ctx, c, e.ID, e.Agent)
}

// PauseAll is the kill switch: it pauses or resumes every agent. Executions
// that were paused one by one stay paused. It returns the pauses in force.
func (g *Gate) PauseAll(ctx context.Context, c Caller, paused bool) (pauses []approval.Pause, err error) {
	err = g.writePause(ctx, c, People, paused, func(ctx context.Context, t *Txn) error {
		change := t.resume
		if paused {
			change = t.pause
		}
		err := change(ctx, "", "")
		pauses = t.shownPauses()
		return err
	})
	if err == nil && !paused {
		g.releaseBriefly(ctx)
	}
	return pauses, err
}

// Pauses returns the pauses in force.
func (g *Gate) Pauses(ctx context.Context, c Caller) ([]approval.Pause, error) {
	v, err := g.Read(ctx, c, People)
	if err != nil {
		return nil, err
	}
	return v.shownPauses(), nil
}

// shownPauses returns the pauses as people may see them.
func (v *View) shownPauses() []approval.Pause {
	pauses := slices.DeleteFunc(slices.Clone(v.Pauses), func(p approval.Pause) bool { return p.Agent != "" && !v.Sees(p.Agent) })
	for i := range pauses {
		pauses[i].ExecutionID = redact.Name(pauses[i].ExecutionID)
	}
	return pauses
}

// pauseOf returns the pause of one execution, or with no execution that of every
// agent, and the people who set it. There are none if it is not in force.
func (v *View) pauseOf(agent, execution string) (approval.Pause, []string) {
	for _, p := range v.Pauses {
		if p.Agent == agent && p.ExecutionID == execution {
			return p, append([]string{p.By}, p.Also...)
		}
	}
	return approval.Pause{Agent: agent, ExecutionID: execution, Since: v.Now}, nil
}

// putPause stores who holds a pause now, with its event. With nobody, the pause ends.
func (t *Txn) putPause(ctx context.Context, p approval.Pause, holders []string, eventType string) error {
	if err := t.Tx.RemovePause(ctx, p); err != nil {
		return err
	}
	e := approval.Event{Type: eventType, Subject: approval.Subject{Agent: p.Agent, ExecutionID: p.ExecutionID}}
	if len(holders) > 0 {
		p.By, p.Also = holders[0], holders[1:]
		if eventType == approval.EventResumed {
			e.Detail = map[string]string{"still_paused_by": strings.Join(holders, ",")}
		}
		if err := t.Tx.AddPause(ctx, p); err != nil {
			return err
		}
	}
	if err := t.Log(ctx, e); err != nil {
		return err
	}
	return t.refresh(ctx)
}

// pause adds the caller to those who hold a pause. Each is remembered, or
// whoever paused first could lift what an admin had asked for afterwards.
func (t *Txn) pause(ctx context.Context, agent, execution string) error {
	p, holders := t.pauseOf(agent, execution)
	if slices.Contains(holders, t.Me.Name) {
		return nil
	}
	return t.putPause(ctx, p, append(holders, t.Me.Name), approval.EventPaused)
}

// resumeExecution releases an execution from its partly decided reviews and
// lifts its pause. A caller who may do only one of the two gets that one.
func (t *Txn) resumeExecution(ctx context.Context, e approval.Execution) error {
	_, holders := t.pauseOf(e.Agent, e.ID)
	released, reviewErr := t.g.opts.Reviews.Release(ctx, t, e)
	if reviewErr != nil && (len(holders) == 0 || !errors.Is(reviewErr, approval.ErrForbidden)) {
		return reviewErr
	}
	err := t.resume(ctx, e.Agent, e.ID)
	if _, refused := errors.AsType[recorded](err); refused && released {
		return nil
	}
	return err
}

// resume lifts a pause. An admin lifts it for everyone, and so does the owner of
// the execution's agent. Anyone else takes back only their own part in it.
// The calls that it held are left to [Gate.Release].
func (t *Txn) resume(ctx context.Context, agent, execution string) error {
	p, holders := t.pauseOf(agent, execution)
	var others []string
	if t.Me.Role != approval.RoleAdmin && (agent == "" || t.Principal(agent).Owner != t.Me.Name) {
		others = slices.DeleteFunc(slices.Clone(holders), func(name string) bool { return name == t.Me.Name })
	}
	if len(others) < len(holders) {
		if err := t.putPause(ctx, p, others, approval.EventResumed); err != nil {
			return err
		}
	}
	if len(others) > 0 {
		return recorded{approval.ErrForbidden.Errorf("this stays paused by %s; a pause is lifted by whoever set it, an admin or, for one execution, the agent's owner", strings.Join(others, " and "))}
	}
	return nil
}
