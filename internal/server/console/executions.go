package console

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/store"
)

func (c *console) executionSection() section {
	return section{name: "executions", home: "/executions", routes: routes{
		"GET /executions":             c.executions,
		"GET /executions/report":      c.report,
		"POST /executions/pause":      c.pause(true),
		"POST /executions/resume":     c.pause(false),
		"POST /executions/pause-all":  c.pauseAll(true),
		"POST /executions/resume-all": c.pauseAll(false),
	}}
}

type execution struct {
	approval.Execution
	// OwnPause is true if it was paused by itself, and not only with all others.
	OwnPause bool
}

type executionList struct {
	paged[execution]
	Search     string
	OnlyPaused bool
}

func (c *console) executions(v *visit) error {
	list := executionList{Search: strings.TrimSpace(v.query("q")), OnlyPaused: v.query("paused") != ""}
	page, err := c.gate.Executions(v.ctx, v.caller, store.ExecutionQuery{Words: strings.Fields(list.Search), Paused: list.OnlyPaused}, v.paging())
	if err != nil {
		return err
	}
	pauses, err := c.gate.Pauses(v.ctx, v.caller)
	if err != nil {
		return err
	}
	var items []execution
	for _, e := range page.Items {
		items = append(items, execution{e, slices.ContainsFunc(pauses, func(p approval.Pause) bool {
			return p.Agent == e.Agent && p.ExecutionID == e.ID
		})})
	}
	list.paged = paged[execution]{items, v.pager(page.Next)}
	return v.render("executions", "nav.executions", list)
}

func (c *console) pause(paused bool) handler {
	return func(v *visit) error {
		v.subject = v.query("agent") + " · " + v.query("id")
		e, err := c.gate.PauseExecution(v.ctx, v.caller, v.query("id"), v.query("agent"), paused)
		return v.finishPause(e, err, paused)
	}
}

func (c *console) pauseAll(paused bool) handler {
	return func(v *visit) error {
		v.subject = v.locale.Label("executions.all")
		_, err := c.gate.PauseAll(v.ctx, v.caller, paused)
		return v.finishPause(approval.Execution{}, err, paused)
	}
}

func (v *visit) finishPause(e approval.Execution, err error, paused bool) error {
	if paused {
		return v.finish("/executions", err, "executions.paused")
	}
	return v.tellResumed("/executions", e, err, "executions.resumed")
}
