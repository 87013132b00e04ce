package console

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/store"
)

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
	page, err := c.Gate.Executions(v.ctx, v.caller, store.ExecutionQuery{Words: strings.Fields(list.Search), Paused: list.OnlyPaused}, v.paging())
	if err != nil {
		return err
	}
	pauses, err := c.Gate.Pauses(v.ctx, v.caller)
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

func (c *console) pause(v *visit) error {
	v.subject = v.query("agent") + " · " + v.query("id")
	_, err := c.Gate.PauseExecution(v.ctx, v.caller, v.query("id"), v.query("agent"), true)
	return v.finish("/executions", err, "executions.paused")
}

func (c *console) resume(v *visit) error {
	v.subject = v.query("agent") + " · " + v.query("id")
	e, err := c.Gate.PauseExecution(v.ctx, v.caller, v.query("id"), v.query("agent"), false)
	return v.tellResumed("/executions", e, err, "executions.resumed")
}

func (c *console) pauseAll(v *visit) error {
	v.subject = v.locale.Label("executions.all")
	_, err := c.Gate.PauseAll(v.ctx, v.caller, true)
	return v.finish("/executions", err, "executions.paused")
}

func (c *console) resumeAll(v *visit) error {
	v.subject = v.locale.Label("executions.all")
	_, err := c.Gate.PauseAll(v.ctx, v.caller, false)
	return v.tellResumed("/executions", approval.Execution{}, err, "executions.resumed")
}
