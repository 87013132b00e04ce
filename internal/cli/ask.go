package cli

import (
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

func (a *app) askCommand() *cobra.Command {
	p := &proposal{timeout: 5 * time.Minute, call: approval.Call{
		Action:    approval.Action{ToolName: approval.ToolAsk},
		RiskLevel: approval.Medium,
		AlwaysAsk: true,
		// Edits are refused, since the script would go on to run the original anyway.
		ModificationAllowed: new(false),
	}}
	cmd := &cobra.Command{
		Use:   "ask ACTION",
		Short: "Ask a person, anywhere in a script",
		Long: `Put ACTION to a person, unless a grant covers it, and wait for the answer.

The exit code is 0 only on approval: 77 for a no or a timeout, 69 if the gate
cannot be reached.`,
		Example:           `  fermata ask "Switch the traffic to the new cluster" --risk high && ./switch.sh`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			action := strings.Join(args, " ")
			if strings.TrimSpace(action) == "" {
				return usageErrorf("the action is empty")
			}
			p.call.Parameters = wire.Member("action", action)
			g, err := a.guard()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
			defer stop()
			out, err := a.gateCall(ctx, g, p)
			if err != nil {
				return err
			}
			return g.Perform(ctx, out, func(context.Context, json.RawMessage) (any, error) { return nil, nil })
		},
	}
	p.addFlags(cmd)
	return cmd
}
