package console

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/dashboard"
)

// trialProject is where a tried command is taken to run, unless the person names a folder.
const trialProject = "/home/you/project"

type policyView struct {
	policy.Snapshot
	Warnings []approval.Message
	Agents   []approval.Member
	Outline  dashboard.Outline

	// What was asked.
	Text, Tool, As, Project string
	Environment             approval.Environment
	// The answer, if anything was.
	Judgement *policy.Judgement
	View      view.View
	Blocks    []block
}

func (c *console) policy(v *visit) (err error) {
	page := policyView{Project: cmp.Or(strings.TrimSpace(v.field("folder")), trialProject), Text: v.field("text"), Tool: v.field("tool"), As: v.field("agent")}
	if page.Snapshot, err = c.Gate.Policy(v.ctx, v.caller); err != nil {
		return err
	}
	if page.Warnings, err = c.Dashboard.CheckPolicy(v.ctx, v.caller); err != nil {
		return err
	}
	if page.Outline, err = c.Dashboard.Outline(v.ctx, v.caller); err != nil {
		return err
	}
	if page.Agents, err = v.members(isAgent); err != nil {
		return err
	}
	if !v.reads() {
		if err := c.try(v, &page); err != nil {
			v.explain(err)
		}
	}
	return v.render("policy", "nav.policy", page)
}

func (c *console) try(v *visit, page *policyView) error {
	tool, parameter := approval.ToolShell, "command"
	if page.Tool == approval.ToolSQL {
		tool, parameter = approval.ToolSQL, "query"
	}
	parameters, err := wire.Marshal(map[string]string{parameter: page.Text})
	if len(parameters) > wire.MaxBody {
		err = approval.ErrTooLarge.Errorf("a call may be at most %d MiB", wire.MaxBody>>20)
	}
	if err = cmp.Or(err, choose(&page.Environment, v.field("environment"))); err != nil {
		return err
	}
	if !place.OnDisk(page.Project) {
		return refusal{http.StatusBadRequest, "error.folder"}
	}
	call := approval.Call{
		Action: approval.Action{ToolName: tool}, Parameters: parameters, Environment: page.Environment,
		Workspace: approval.Workspace{Cwd: page.Project, Root: page.Project, Home: place.UsualHome(page.Project)},
	}
	j, err := c.Dashboard.DryRun(v.ctx, v.caller, page.As, call)
	if err != nil {
		return err
	}
	shown := redact.Request(approval.Request{Call: call, Effects: j.Effects}) // as an approver would see it
	page.Judgement, page.View = &j, view.Of(&shown, v.locale, view.Page)
	page.Blocks = blocksOf(page.View, shown.Effects)
	return nil
}
