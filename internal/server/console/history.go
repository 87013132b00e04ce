package console

import (
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

type listView struct {
	Filter filter
	Rows   []row
	Pager  pager
}

func (c *console) history(v *visit) error {
	f, err := v.filter()
	if err != nil {
		return err
	}
	page, err := c.Dashboard.Search(v.ctx, v.caller, f.Query, v.paging())
	if err != nil {
		return err
	}
	return v.render("history", "nav.history", listView{f, v.rows(page.Items), v.pager(page.Next)})
}

func (c *console) historyCSV(v *visit) error {
	f, err := v.filter()
	if err != nil {
		return err
	}
	list := func(p gate.Paging) (approval.Page[approval.Request], error) {
		return c.Dashboard.Search(v.ctx, v.caller, f.Query, p)
	}
	const header = "request,proposed,agent,execution,environment,tool,call,risk,state,decided_by,reason"
	return downloadCSV(v, "history.csv", header, list, func(r *approval.Request) []string {
		line, _ := view.Summary(r.Action.ToolName, r.Parameters)
		return []string{
			r.ID, r.CreatedAt.In(f.Zone).Format(time.RFC3339), r.Agent, r.ExecutionID, r.Environment.String(), r.Action.ToolName, line,
			r.RiskLevel.String(), string(r.State), strings.Join(r.Deciders(), ", "), r.Reason,
		}
	})
}

func (c *console) deadLetters(v *visit) error {
	page, err := c.Gate.DeadLetters(v.ctx, v.caller, v.paging())
	if err != nil {
		return err
	}
	return v.render("dead-letters", "nav.dead-letters", listView{Rows: v.rows(page.Items), Pager: v.pager(page.Next)})
}
