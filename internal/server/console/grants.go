package console

import (
	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/view"
)

// A grantRow has the call that was approved, since grants for different calls can cover effects that read alike.
type grantRow struct {
	approval.Grant
	Line, Folder string
}

func (c *console) grants(v *visit) error {
	page, err := c.Gate.Grants(v.ctx, v.caller, v.paging())
	if err != nil {
		return err
	}
	rows := make([]grantRow, len(page.Items))
	for i, grant := range page.Items {
		rows[i].Grant = grant
		if r, err := c.Gate.Request(v.ctx, v.caller, grant.RequestID); err == nil { // the reader may not see it
			rows[i].Line, _ = view.Summary(r.Action.ToolName, r.Parameters)
			rows[i].Folder = r.Workspace.Cwd
		}
	}
	return v.render("grants", "nav.grants", paged[grantRow]{rows, v.pager(page.Next)})
}

func (c *console) revokeGrant(v *visit) error {
	v.subject = v.field("covers") // as the row showed it
	return v.finish("/grants", c.Gate.RevokeGrant(v.ctx, v.caller, v.id()), "grants.revoked")
}
