package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/snapshot"
	"github.com/fermata-gate/fermata/internal/core/report"
	"github.com/fermata-gate/fermata/internal/home"
)

// A localReport is an execution's report, with what only this machine knows.
type localReport struct {
	approval.ExecutionReport
	// Unseen has the calls whose end nobody reported, as when their host died.
	Unseen []unseenCall `json:"unseen,omitempty"`
}

// An unseenCall has the changes that were found some time after a call began.
type unseenCall struct {
	Summary string           `json:"summary"`
	Changes approval.Changes `json:"changes"`
	Command string           `json:"command"`
}

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [EXECUTION]",
		Short: "Say what an agent's run did, and what it needs from you",
		Long: `Say what an execution did: what waits for you or timed out, the only copies that
it lost and how to bring them back, the files that it changed, the calls that
failed, and what was approved or refused.

Without an id, that is the execution that last made a call in this project or,
if there is none, anywhere. "fermata executions" lists the others.`,
		Args: cobra.MaximumNArgs(1),
	}
	agent := cmd.Flags().String("agent", "", "whose execution, if two agents use the same id")
	all, asJSON := cmd.Flags().Bool("all", false, "list everything, not only what fits a screen"), jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		if slices.Contains(args, "") {
			return usageErrorf("the execution's id cannot be empty")
		}
		a.sendSpool(ctx)
		r, err := fetchReport(ctx, c, *agent, args)
		if errors.Is(err, client.ErrUnreachable) {
			return fmt.Errorf("%w; `fermata snapshots list` and `fermata undo` work without it", err)
		} else if err != nil {
			return err
		}
		local := localReport{*r, a.unseenCalls(ctx, r)}
		if *asJSON {
			return a.printJSON(local)
		}
		return a.printReport(local, *all)
	})
	return cmd
}

// sendSpool tells the gate what ran here without it, so that a report has that too.
func (a *app) sendSpool(ctx context.Context) {
	g, err := a.guard()
	if err != nil || !slices.ContainsFunc(g.Backlogs(), func(b guard.Backlog) bool { return b.Ours && b.Waiting > 0 }) {
		return
	}
	if _, err := g.Flush(ctx); err != nil && !errors.Is(err, client.ErrUnreachable) {
		fmt.Fprintf(a.stderr, "fermata: some calls that ran without the gate are missing here: %s\n", oneLine(err.Error()))
	}
}

// fetchReport returns the report of the execution that args names by its id or
// the start of it, or else of the latest.
func fetchReport(ctx context.Context, c *client.Client, agent string, args []string) (*approval.ExecutionReport, error) {
	if len(args) == 0 {
		e, err := latestExecution(ctx, c, agent)
		if err != nil {
			return nil, err
		}
		return c.ExecutionReport(ctx, e.Agent, e.ID)
	}
	r, missing := c.ExecutionReport(ctx, agent, args[0])
	if !errors.Is(missing, approval.ErrNotFound) {
		return r, missing
	}
	found, _, err := collect(c.SearchExecutions(ctx, client.ExecutionFilter{Agent: agent, Search: args[0]}), 0)
	switch found = slices.DeleteFunc(found, func(e approval.Execution) bool { return !strings.HasPrefix(e.ID, args[0]) }); {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("%w; `fermata executions` lists them", missing)
	case len(found) > 1:
		return nil, approval.ErrAmbiguous.Errorf("more than one execution starts with %q; give more of the id", args[0])
	}
	return c.ExecutionReport(ctx, found[0].Agent, found[0].ID)
}

// latestExecution returns the recent execution that last made a call in the
// current project or, if none did, anywhere.
func latestExecution(ctx context.Context, c *client.Client, agent string) (approval.Execution, error) {
	here := report.Project(&approval.Call{Workspace: guard.Workspace("")})
	for _, project := range []string{here, ""} {
		recent, _, err := collect(c.SearchExecutions(ctx, client.ExecutionFilter{Agent: agent, Project: project}), recentExecutions)
		if err != nil {
			return approval.Execution{}, err
		} else if len(recent) > 0 {
			return slices.MaxFunc(recent, func(a, b approval.Execution) int { return a.LastCallAt.Compare(b.LastCallAt) }), nil
		}
	}
	return approval.Execution{}, errors.New("there is no execution yet: a coding agent's session is one, and `fermata exec --execution ID` starts one")
}

// unseenCalls returns the execution's calls on this machine whose end was not
// seen and after which files changed. The gate has never heard of those changes.
func (a *app) unseenCalls(ctx context.Context, r *approval.ExecutionReport) (unseen []unseenCall) {
	project, err := a.projectToUndo(snapshot.Selection{Execution: r.ID})
	if err != nil || !project.Holds(snapshot.Selection{Execution: r.ID}) {
		return nil // it ran on another machine
	}
	records, _ := project.Records(ctx) // doctor and undo name a damaged one
	for _, record := range records {
		if changes := record.Report(); record.Execution == r.ID && record.EndUnseen && !record.Undone && changes.Count > 0 {
			unseen = append(unseen, unseenCall{record.Summary, changes, "fermata undo " + record.ShortID() + " --dry-run"})
		}
	}
	return unseen
}

// logUndo has an undo recorded in the audit log, now or when the gate is back.
// The files are back either way, so a failure is only mentioned.
func (a *app) logUndo(ctx context.Context, project *snapshot.Project, result *snapshot.Result) {
	if len(result.Changes) == 0 {
		return
	}
	g, err := a.guard()
	if err == nil {
		g.Background = flushInBackground
		err = g.ReportUndo(context.WithoutCancel(ctx), project.Report(result))
	}
	if err != nil && !errors.Is(err, home.ErrNoCredentials) {
		fmt.Fprintf(a.stderr, "fermata: this undo is not in the audit log: %s\n", oneLine(err.Error()))
	}
}
