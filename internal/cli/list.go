package cli

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A personFunc is the body of a command that acts as the person at the keyboard.
type personFunc func(ctx context.Context, c *client.Client, args []string) error

// asPerson makes run a command's RunE.
func (a *app) asPerson(run personFunc) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.personClient()
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
}

func (a *app) listCommand() *cobra.Command {
	filter := client.Filter{State: approval.Pending}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the requests that wait for a person",
		Example: `  fermata list
  fermata list --agent cleanup-bot --env prod --since 7d`,
		Args: cobra.NoArgs,
	}
	enumFlag(cmd, &filter.State, "state", "list those in this state")
	all := cmd.Flags().BoolP("all", "a", false, "list those in any state")
	cmd.MarkFlagsMutuallyExclusive("state", "all")
	cmd.Flags().StringVar(&filter.Agent, "agent", "", "only this agent's")
	cmd.Flags().StringVar(&filter.ExecutionID, "execution", "", "only this execution's")
	enumFlag(cmd, &filter.Environment, "env", "only those in this environment")
	cmd.Flags().StringVar(&filter.Tool, "tool", "", "only calls of this tool")
	cmd.Flags().StringVar(&filter.Approver, "approver", "", "only those that this person approved or decided, in any state")
	since := cmd.Flags().String("since", "", "only those from this `DATE` or time on, or of the last 7d or 12h, in any state")
	until := cmd.Flags().String("until", "", "only those up to the end of this `DATE`, or before this time, in any state")
	limit, asJSON := limitFlag(cmd, 100), jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, _ []string) (err error) {
		if ago := wire.Duration(0); ago.UnmarshalText([]byte(*since)) == nil {
			*since = time.Now().Add(-time.Duration(ago)).Format(time.RFC3339)
		}
		if filter.Since, filter.Until, err = wire.ParsePeriod(*since, *until, time.Local); err != nil {
			return &exitError{exitUsage, err}
		}
		empty, header, row := fmt.Sprintf("No request is %s.", filter.State), requestHeader, requestRow
		aboutThePast := *since+*until+filter.Approver != ""
		if *all || aboutThePast && !cmd.Flags().Changed("state") {
			filter.State, empty = "", "There are no such requests."
		}
		if aboutThePast {
			header, row = historyHeader, historyRow
		}
		requests, err := a.newest(c.List(ctx, filter), *limit)
		if err != nil {
			return err
		}
		return listing[*approval.Request]{header, row, empty}.print(a, requests, *asJSON)
	})
	return cmd
}

const requestHeader = "ID\tSTATE\tRISK\tENV\tAGENT\tAGE\tLEFT\tCALL"

func requestRow(r *approval.Request) []string {
	state, left := string(r.State), ""
	if r.State == approval.Pending {
		left = span(time.Until(r.Deadline))
		if r.Quorum > 1 {
			state += fmt.Sprintf(" %d/%d", len(r.Approvals), r.Quorum)
		}
	}
	return []string{r.ShortID(), state, r.RiskLevel.String(), r.Environment.String(), r.Agent, span(time.Since(r.CreatedAt)), left, view.Title(&r.Call)}
}

const historyHeader = "ID\tSTATE\tRISK\tENV\tAGENT\tPROPOSED\tDECIDED BY\tCALL"

func historyRow(r *approval.Request) []string {
	row := requestRow(r)
	row[5], row[6] = r.CreatedAt.Local().Format("2006-01-02 15:04"), strings.Join(r.Deciders(), ", ")
	return row
}

func (a *app) deadLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dead-letters",
		Short: "List the requests that timed out",
		Long:  `List the requests that timed out, with everyone who was asked. "fermata reopen" puts one back.`,
	}
	limit := limitFlag(cmd, 100)
	get := func(c *client.Client, ctx context.Context) ([]*approval.Request, error) {
		return a.newest(c.DeadLetters(ctx), *limit)
	}
	return listing[*approval.Request]{"ID\tRISK\tAGENT\tTIMED OUT\tASKED\tCALL", func(r *approval.Request) []string {
		return []string{r.ShortID(), r.RiskLevel.String(), r.Agent, stamp(r.UpdatedAt), strings.Join(r.Asked, ","), view.Title(&r.Call)}
	}, "There are no dead letters."}.command(a, cmd, get)
}

func limitFlag(cmd *cobra.Command, limit uint) *uint {
	return cmd.Flags().Uint("limit", limit, "read only the newest `N` requests; 0 for all")
}

// newest collects up to limit requests, and says so if there are more.
func (a *app) newest(list iter.Seq2[*approval.Request, error], limit uint) ([]*approval.Request, error) {
	requests, more, err := collect(list, limit)
	if more {
		fmt.Fprintf(a.stderr, "Only the newest %d were read; --limit 0 reads all.\n", limit)
	}
	return requests, err
}

// collect returns up to limit items of a list, or all of them if that is 0.
func collect[T any](list iter.Seq2[T, error], limit uint) (items []T, more bool, err error) {
	for item, err := range list {
		if err != nil || limit > 0 && uint(len(items)) == limit {
			return items, err == nil, err
		}
		items = append(items, item)
	}
	return items, false, nil
}

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "show ID",
		Short:             "Show all of a request, and how to decide it",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeIDs(approval.Pending),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		r, err := c.Get(ctx, args[0])
		return printResult(a, r, err, *asJSON, a.show)
	})
	return cmd
}

// completeIDs completes the ids of recent requests in the given states.
func (a *app) completeIDs(states ...approval.State) cobra.CompletionFunc {
	const most = 100
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		c, err := a.personClient()
		if err != nil || len(args) > 0 && !strings.Contains(cmd.Use, "ID...") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		c = c.With(client.WithRetry(0), client.WithTimeout(time.Second))
		var ids []cobra.Completion
		for _, state := range states {
			requests, _, _ := collect(c.List(cmd.Context(), client.Filter{State: state, PageSize: most}), most) // a completion has no way to show an error
			for _, r := range requests {
				// Some shells evaluate a completion's description, so it holds none of the agent's text.
				if id := r.ShortID(); strings.HasPrefix(id, typed) && !slices.Contains(args, id) {
					ids = append(ids, cobra.CompletionWithDesc(id, fmt.Sprintf("%s risk, %s ago", r.RiskLevel, span(time.Since(r.CreatedAt)))))
				}
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}
