package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/view"
)

func (a *app) approveCommand() *cobra.Command {
	d := approval.Decision{Decision: approval.Approve}
	cmd := &cobra.Command{
		Use:   "approve ID...",
		Short: "Let a held call run",
		Long: `Let a held call run.

Several ids are decided as a batch, with a result for each. A critical or edited
request is never part of a batch: approve it by itself. A batch makes no grant
unless --scope asks for one.`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeIDs(approval.Pending),
	}
	approvalFlags(cmd, &d)
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, ids []string) error {
		if len(ids) > 1 {
			return a.decideBatch(ctx, c, ids, d, *asJSON)
		}
		r, err := c.Get(ctx, ids[0])
		if err != nil {
			return err
		}
		if err := a.nameRevision(ctx, c, r, &d); err != nil {
			return err
		}
		return a.decide(ctx, c, r, d, *asJSON)
	})
	return cmd
}

func approvalFlags(cmd *cobra.Command, d *approval.Decision) {
	enumFlag(cmd, &d.Scope, "scope", "how long like calls are approved too")
	cmd.Flags().StringVar(&d.Reason, "reason", "", "why, for the agent and the audit log")
	cmd.Flags().IntVar(&d.Revision, "revision", 0, "the revision that you read; needed after someone else's edit")
}

// nameRevision fills in the revision that an approval is for, unless that
// would approve someone else's edit unseen.
func (a *app) nameRevision(ctx context.Context, c *client.Client, r *approval.Request, d *approval.Decision) error {
	if d.Revision != 0 {
		return nil
	}
	if r.State == approval.Pending && len(r.Edits) > 0 {
		me, err := c.Me(ctx)
		if err != nil {
			return err
		}
		if by := r.Edits[len(r.Edits)-1].By; by != me.Name {
			a.revision(a.stderr, r)
			return fmt.Errorf("not approved: %s has edited this call. If you agree with it as shown above, add --revision %d", by, r.Revision)
		}
	}
	d.Revision = r.Revision
	return nil
}

// decide sends d on r, and says what came of it.
func (a *app) decide(ctx context.Context, c *client.Client, r *approval.Request, d approval.Decision, asJSON bool) error {
	after, err := c.Decide(ctx, r.ID, d)
	if err != nil {
		return err
	}
	if asJSON {
		return a.printJSON(after)
	}
	if d.Parameters != nil {
		a.revision(a.stdout, after)
	}
	a.printState(after)
	if d.Scope == "" && len(r.Scopes) > 0 && after.RiskLevel == r.RiskLevel {
		d.Scope = r.Scopes[0]
	}
	switch {
	case d.Decision == approval.Approve && after.State != approval.Pending && d.Scope != "" && d.Scope != approval.Once:
		fmt.Fprintf(a.stdout, "This covers %s. See `fermata grants`.\n", scopeMeaning(d.Scope))
	case d.Parameters != nil && after.State == approval.Pending && len(after.Approvals) == 0:
		fmt.Fprintf(a.stdout, "Nobody has approved this revision yet: %s\n", approveLine(after))
	}
	return nil
}

// printState says where a request stands after a command has changed it.
func (a *app) printState(r *approval.Request) {
	fmt.Fprintf(a.stdout, "%s is %s: %s\n", oneLine(r.ShortID()), r.State, view.Title(&r.Call))
	if r.State == approval.Pending {
		fmt.Fprintf(a.stdout, "It is waiting %s.\n", oneLine(waitingFor(r)))
		for _, note := range sentences(r.Notes) {
			fmt.Fprintln(a.stdout, a.palette(a.stdout).warn(note))
		}
	}
	if r.AgentAway != nil {
		fmt.Fprintln(a.stdout, a.palette(a.stdout).warn(oneLine(r.AgentAway.Text)))
	}
}

func (a *app) decideBatch(ctx context.Context, c *client.Client, ids []string, d approval.Decision, asJSON bool) error {
	if d.Revision != 0 {
		return usageErrorf("--revision is about one request; give one id")
	}
	results, err := c.DecideBatch(ctx, approval.Batch{RequestIDs: ids, Decision: d.Decision, Reason: d.Reason, Scope: cmp.Or(d.Scope, approval.Once)})
	if err != nil {
		return err
	}
	failed := 0
	for _, r := range results {
		if !r.OK {
			failed++
		}
	}
	err = listing[approval.BatchResult]{header: "ID\tRESULT", row: func(r approval.BatchResult) []string {
		if r.Error != nil {
			return []string{r.RequestID, "not decided: " + r.Error.Detail}
		}
		return []string{r.RequestID, string(r.State)}
	}}.print(a, results, asJSON)
	for _, r := range results {
		if r.AgentAway != nil && !asJSON {
			fmt.Fprintf(a.stdout, "%s: %s\n", oneLine(r.RequestID), a.palette(a.stdout).warn(oneLine(r.AgentAway.Text)))
		}
	}
	if err == nil && failed > 0 {
		err = fmt.Errorf("%d of %d could not be decided", failed, len(results))
	}
	return err
}

func (a *app) rejectCommand() *cobra.Command {
	return a.refuseCommand("reject", approval.Reject, "Say no to a held call; the agent is given the reason")
}

func (a *app) skipCommand() *cobra.Command {
	return a.refuseCommand("skip", approval.Skip, "Tell the agent to go on without a held call")
}

func (a *app) refuseCommand(name string, choice approval.Choice, short string) *cobra.Command {
	d := approval.Decision{Decision: choice}
	cmd := &cobra.Command{
		Use:               name + " ID [REASON]",
		Short:             short,
		Long:              short + ".\n\nWith --reason, every argument is an id, and several are decided as a batch.",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeIDs(approval.Pending),
	}
	cmd.Flags().StringVar(&d.Reason, "reason", "", "why, for the agent and the audit log")
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		switch {
		case len(args) > 1 && cmd.Flags().Changed("reason"):
			return a.decideBatch(ctx, c, args, d, *asJSON)
		case len(args) > 2:
			return usageErrorf("put the reason in quotes, or give several ids with --reason")
		case len(args) == 2:
			d.Reason = args[1]
		}
		r, err := c.Decide(ctx, args[0], d)
		return printResult(a, r, err, *asJSON, a.printState)
	})
	return cmd
}

func (a *app) cancelCommand() *cobra.Command {
	return a.changeCommand("cancel ID", "Withdraw a request that has not been claimed",
		(*client.Client).Cancel, approval.Pending, approval.Approved)
}

func (a *app) reopenCommand() *cobra.Command {
	return a.changeCommand("reopen ID", "Ask again, as a new request, about one that timed out, was rejected or is unknown",
		(*client.Client).Reopen, approval.TimedOut, approval.Unknown, approval.Rejected)
}

// changeCommand returns a command that applies change to a request in one of the states.
func (a *app) changeCommand(use, short string, change func(*client.Client, context.Context, string) (*approval.Request, error), states ...approval.State) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeIDs(states...)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		r, err := change(c, ctx, args[0])
		return printResult(a, r, err, *asJSON, a.printState)
	})
	return cmd
}

func (a *app) handOverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "hand-over ID PERSON",
		Short:             "Pass your part in a request to another person",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: a.completeIDs(approval.Pending),
	}
	reason, asJSON := cmd.Flags().String("reason", "", "why, for the audit log"), jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		r, err := c.HandOver(ctx, args[0], approval.HandOver{To: args[1], Reason: *reason})
		return printResult(a, r, err, *asJSON, a.printState)
	})
	return cmd
}
