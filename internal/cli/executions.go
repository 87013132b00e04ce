package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// recentExecutions is how many executions are listed, or searched for the latest, by default.
const recentExecutions = 100

func (a *app) executionsCommand() *cobra.Command {
	var filter client.ExecutionFilter
	cmd := &cobra.Command{
		Use:   "executions [WORD]...",
		Short: "List the agents' recent runs and chat sessions",
		Long: `List the agents' runs and chat sessions, the latest to start first. With words,
list those whose id, agent, project or task has them all. "fermata report" says
what one of them did.`,
	}
	cmd.Flags().StringVar(&filter.Agent, "agent", "", "list only this agent's")
	limit := cmd.Flags().Uint("limit", recentExecutions, "the most to list; 0 for all")
	paused, asJSON := cmd.Flags().Bool("paused", false, "list the pauses in force instead"), jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, words []string) error {
		if *paused && (len(words) > 0 || filter.Agent != "") {
			return usageErrorf("--paused lists every pause, and takes no words or --agent")
		} else if *paused {
			return a.printPauses(ctx, c, *asJSON)
		}
		filter.Search = strings.Join(words, " ")
		executions, more, err := collect(c.SearchExecutions(ctx, filter), *limit)
		if err != nil {
			return err
		} else if more {
			defer fmt.Fprintln(a.stderr, "There are more: add words to search for, or raise --limit.")
		}
		return listing[approval.Execution]{"EXECUTION\tAGENT\tSTATE\tPENDING\tLAST CALL\tPROJECT\tTASK", func(e approval.Execution) []string {
			return []string{e.ID, e.Agent, string(e.State), strconv.Itoa(len(e.Pending)), shortStamp(e.LastCallAt), e.Project, redact.Line(e.Task, 60)}
		}, "There are no such executions."}.print(a, executions, *asJSON)
	})
	return cmd
}

// shortStamp gives a time to the minute, in the reader's zone.
func shortStamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("Jan 2 15:04")
}
