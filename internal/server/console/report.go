package console

import (
	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/report"
)

// reportLines is how many lines of each list the report's page starts with.
const reportLines = 10

type reportView struct {
	approval.ExecutionReport
	Tally []report.Count
	// More counts the lines that were left out of each list.
	More report.Omitted
}

// report shows what an execution did. Its id is in the query, since it may hold any character.
func (c *console) report(v *visit) error {
	r, err := c.Gate.ExecutionReport(v.ctx, v.caller, v.query("id"), v.query("agent"))
	if err != nil {
		return err
	}
	page := reportView{ExecutionReport: r, Tally: report.Tally(r.Files)}
	if v.query("all") == "" {
		page.ExecutionReport, page.More = report.Shorten(r, reportLines)
	}
	return v.render("report", "report.title", page, r.ID)
}
