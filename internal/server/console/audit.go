package console

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/dashboard"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

// quickVerify is the longest log that is verified without being asked.
const quickVerify = 20_000

func (c *console) audit(v *visit) error {
	f, err := v.filter()
	if err != nil {
		return err
	}
	limit := int64(quickVerify)
	if v.query("verify") != "" {
		limit = math.MaxInt64
	}
	verification, err := c.Dashboard.VerifyLog(v.ctx, v.caller, limit)
	if err != nil {
		return err
	}
	page, err := c.Dashboard.Events(v.ctx, v.caller, f.Agent, f.Criteria, v.paging())
	if err != nil {
		return err
	}
	return v.render("audit", "nav.audit", struct {
		paged[approval.Event]
		Filter       filter
		Verification dashboard.Verification
	}{paged[approval.Event]{page.Items, v.pager(page.Next, "verify")}, f, verification})
}

func (c *console) auditCSV(v *visit) error {
	f, err := v.filter()
	if err != nil {
		return err
	}
	list := func(p gate.Paging) (approval.Page[approval.Event], error) {
		return c.Dashboard.Events(v.ctx, v.caller, f.Agent, f.Criteria, p)
	}
	const header = "position,time,type,actor,request,agent,execution,environment,tool,call,outcome,reason"
	return downloadCSV(v, "audit.csv", header, list, func(e *approval.Event) []string {
		s, d := e.Subject, cmp.Or(e.Decision, &approval.EventDecision{})
		return []string{
			strconv.FormatInt(e.ID, 10), e.Time.In(f.Zone).Format(time.RFC3339), e.Type, e.Actor.Name,
			s.RequestID, s.Agent, s.ExecutionID, s.Environment.String(), s.Tool, s.Summary, string(d.Outcome), d.Reason,
		}
	})
}
