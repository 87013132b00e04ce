package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

func (a *app) pruneCommand() *cobra.Command {
	var age wire.Duration
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove the parameters and results of old, finished requests",
		Long: `Remove the parameters, context and results of old, finished requests, for good.
Their summaries, their decisions and the audit log stay.

With retention.parameters in its settings, the gate does this by itself.`,
		Example: "  fermata prune --older-than 90d",
		Args:    cobra.NoArgs,
		RunE: a.asPerson(func(ctx context.Context, c *client.Client, _ []string) error {
			n, err := c.Prune(ctx, time.Duration(age))
			if err == nil || n > 0 {
				fmt.Fprintf(a.stdout, "Pruned %s.\n", count(n, "request"))
			}
			return err
		}),
	}
	cmd.Flags().Func("older-than", "the least `time` since a request last changed, such as 90d (default: retention.parameters)",
		func(text string) error { return age.UnmarshalText([]byte(text)) })
	return cmd
}
