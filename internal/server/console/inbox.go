package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A row is a request in a list.
type row struct {
	*approval.Request
	View view.View
	Line string
	// Cut is true if the row leaves out part of the call, or of what it would destroy.
	Cut bool
	// Mine is true if the request waits for the reader.
	Mine bool
}

func (v *visit) rows(requests []approval.Request) []row {
	rows := make([]row, len(requests))
	for i := range requests {
		r := &requests[i]
		line, whole := view.Summary(r.Action.ToolName, r.Parameters)
		shown := view.Of(r, v.locale, view.Row)
		rows[i] = row{Request: r, View: shown, Line: line, Cut: !whole || shown.Shortened, Mine: r.Awaits(v.me().Name)}
	}
	return rows
}

// Batchable reports whether the row shows enough to be decided without opening it.
func (r row) Batchable() bool {
	return r.Mine && !r.Cut && r.RiskLevel < approval.Critical && r.Revision == 1
}

// Rememberable reports whether the reader may approve calls like this one for 30 days.
func (r row) Rememberable() bool { return slices.Contains(r.Scopes, approval.Remember) }

// A group is one agent's like requests in one folder.
type group []row

// Batchable reports whether any of the group's rows is.
func (g group) Batchable() bool { return slices.ContainsFunc(g, row.Batchable) }

// groupsOf gathers like requests where the first of them stands.
func groupsOf(rows []row) []group {
	var groups []group
	for _, r := range rows {
		i := slices.IndexFunc(groups, func(g group) bool {
			return g[0].Like == r.Like && g[0].Agent == r.Agent && g[0].RiskLevel == r.RiskLevel && g[0].View.Folder == r.View.Folder
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], r)
	}
	return groups
}

func (c *console) inbox(v *visit) error {
	f, err := v.filter()
	if err != nil {
		return err
	}
	page, err := c.Dashboard.Inbox(v.ctx, v.caller, f.Query, f.Mine, v.paging())
	if err != nil {
		return err
	}
	return v.render("inbox", "nav.inbox", struct {
		Filter filter
		Groups []group
		Pager  pager
	}{f, groupsOf(v.rows(page.Items)), v.pager(page.Next)})
}

// next leads to the request that follows "after" among those that wait for the
// reader, whether or not that one is decided. After the last comes the first.
func (c *console) next(v *visit) error {
	var current approval.Request
	if id := v.query("after"); id != "" {
		var err error
		if current, err = c.Gate.Request(v.ctx, v.caller, id); err != nil {
			return err
		}
	}
	first, passed := "", false
	for p := (gate.Paging{Limit: pageSize}); ; {
		page, err := c.Dashboard.Inbox(v.ctx, v.caller, store.Query{}, true, p)
		if err != nil {
			return err
		}
		for _, r := range page.Items {
			switch {
			case r.ID == current.ID:
				passed = true
			case passed || cmp.Or(cmp.Compare(current.RiskLevel, r.RiskLevel), r.CreatedAt.Compare(current.CreatedAt)) > 0:
				return v.redirect(requestPage(r.ID))
			default:
				first = cmp.Or(first, requestPage(r.ID))
			}
		}
		if p.Cursor = page.Next; page.Next == "" {
			return v.redirect(cmp.Or(first, "/"))
		}
	}
}

// decideBatch needs no revision: the gate refuses a batch for any request that was edited.
// Only the button that says so makes grants: its value is "approved remember".
func (c *console) decideBatch(v *visit) error {
	back := within(v.query("back"))
	b := approval.Batch{RequestIDs: v.r.PostForm["id"], Reason: v.field("reason"), Scope: approval.Once}
	decision, scope, _ := strings.Cut(v.field("decision"), " ")
	if err := cmp.Or(choose(&b.Decision, decision), choose(&b.Scope, scope)); err != nil {
		return err
	}
	results, err := c.Gate.DecideBatch(v.ctx, v.caller, b)
	if err != nil {
		return v.finish(back, err, "")
	}
	return v.tellBatch(back, b, results)
}
