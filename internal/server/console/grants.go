package console

import "github.com/fermata-gate/fermata/approval"

func (c *console) grantSection() section {
	return section{name: "grants", home: "/grants", routes: routes{
		"GET /grants":              c.grants,
		"POST /grants/{id}/revoke": c.revokeGrant,
	}}
}

func (c *console) grants(v *visit) error {
	page, err := c.gate.Grants(v.ctx, v.caller, v.paging())
	if err != nil {
		return err
	}
	return v.render("grants", "nav.grants", paged[approval.Grant]{page.Items, v.pager(page.Next)})
}

func (c *console) revokeGrant(v *visit) error {
	v.subject = v.field("covers") // as the row showed it
	return v.finish("/grants", c.gate.RevokeGrant(v.ctx, v.caller, v.id()), "grants.revoked")
}
