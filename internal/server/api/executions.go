package api

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

func (a *api) executionRoutes() []*route {
	g := a.Gate
	pause := func(paused bool) func(*exchange, none) (approval.Execution, error) {
		return func(x *exchange, _ none) (approval.Execution, error) {
			return g.PauseExecution(x.ctx, x.caller, x.id(), x.query.Get("agent"), paused)
		}
	}
	pauseAll := func(paused bool) func(*exchange, none) (approval.Page[approval.Pause], error) {
		return func(x *exchange, _ none) (approval.Page[approval.Pause], error) {
			return onePage(g.PauseAll(x.ctx, x.caller, paused))
		}
	}
	return []*route{
		list("GET /v1/executions", anyone, "List executions, newest first", a.executions).takes("q", "agent", "project", "paused"),
		op("GET /v1/executions/{id}", anyone, "Get an execution", func(x *exchange, _ none) (approval.Execution, error) {
			return g.Execution(x.ctx, x.caller, x.id(), x.query.Get("agent"))
		}).takes("agent"),
		op("GET /v1/executions/{id}/report", anyone, "Get what an execution did, and what it needs from a person", func(x *exchange, _ none) (approval.ExecutionReport, error) {
			return g.ExecutionReport(x.ctx, x.caller, x.id(), x.query.Get("agent"))
		}).takes("agent"),
		op("POST /v1/undos", anyone, "Record that files were put back with fermata undo", withBody(g.RecordUndo)),
		// The request's id already says whose execution is meant.
		op("POST /v1/executions/{id}/approve", person, "Decide one of an execution's requests", byIDWithBody(g.DecideIn)).takes("agent"),
		op("POST /v1/executions/{id}/pause", person, "Pause an execution", pause(true)).takes("agent"),
		op("POST /v1/executions/{id}/resume", person, "Resume an execution", pause(false)).takes("agent"),
		op("POST /v1/pause", person, "Pause every agent", pauseAll(true)),
		op("POST /v1/resume", person, "End the pause of every agent", pauseAll(false)),
		list("GET /v1/pauses", person, "List the pauses in force", func(x *exchange, _ gate.Paging) (approval.Page[approval.Pause], error) {
			return onePage(g.Pauses(x.ctx, x.caller))
		}),
	}
}

func (a *api) executions(x *exchange, p gate.Paging) (page approval.Page[approval.Execution], err error) {
	q := store.ExecutionQuery{Agent: x.query.Get("agent"), Project: x.query.Get("project"), Words: strings.Fields(x.query.Get("q"))}
	if q.Paused, err = strconv.ParseBool(cmp.Or(x.query.Get("paused"), "false")); err != nil {
		return page, approval.ErrInvalid.Errorf("paused must be true or false")
	}
	return a.Gate.Executions(x.ctx, x.caller, q, p)
}
