package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.switchCommand(&cobra.Command{
		Use:   "pause {EXECUTION | --all}",
		Short: "Hold an execution's calls, or every agent's",
		Long: `Hold every new call of an execution, and its approved calls that have not begun.
With --all this is the kill switch, for every agent. What is running goes on.`,
	}, (*client.Client).Pause, (*client.Client).PauseAll)
}

func (a *app) resumeCommand() *cobra.Command {
	return a.switchCommand(&cobra.Command{
		Use:   "resume {EXECUTION | --all}",
		Short: "End a pause",
		Long: `End a pause. Held calls that need no person go ahead.
--all ends the kill switch; an execution that was paused by itself stays paused.`,
	}, (*client.Client).Resume, (*client.Client).ResumeAll)
}

// switchCommand completes pause or resume. Both end by listing the pauses in force.
func (a *app) switchCommand(
	cmd *cobra.Command,
	one func(c *client.Client, ctx context.Context, agent, id string) (*approval.Execution, error),
	every func(*client.Client, context.Context) error,
) *cobra.Command {
	all := cmd.Flags().Bool("all", false, "every agent")
	agent := cmd.Flags().String("agent", "", "whose execution, if two agents use the same id")
	cmd.MarkFlagsMutuallyExclusive("all", "agent")
	asJSON := jsonFlag(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if *all && len(args) == 0 || !*all && len(args) == 1 {
			return nil
		}
		return usageErrorf("give either one execution or --all")
	}
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) (err error) {
		if *all {
			err = every(c, ctx)
		} else {
			_, err = one(c, ctx, *agent, args[0])
		}
		if err != nil {
			return err
		}
		return a.printPauses(ctx, c, *asJSON)
	})
	return cmd
}

func (a *app) printPauses(ctx context.Context, c *client.Client, asJSON bool) error {
	pauses, err := c.Pauses(ctx)
	if err != nil {
		return fmt.Errorf("listing the pauses: %w", err)
	}
	return listing[approval.Pause]{"PAUSED\tAGENT\tBY\tSINCE", func(p approval.Pause) []string {
		return []string{cmp.Or(p.ExecutionID, "everything"), p.Agent, strings.Join(append([]string{p.By}, p.Also...), ", "), stamp(p.Since)}
	}, "Nothing is paused."}.print(a, pauses, asJSON)
}
