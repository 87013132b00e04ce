//go:build unix

package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/internal/agent/hook"
	"github.com/fermata-gate/fermata/internal/agent/hook/relay"
)

// residentCommand runs "fermata hook" again and again in one process, for fermata-hook.
func (a *app) residentCommand() *cobra.Command {
	return &cobra.Command{
		Use:    relay.Command,
		Short:  "Answer the calls that fermata-hook hands over",
		Hidden: true,
		RunE: func(_ *cobra.Command, args []string) error {
			transport := hook.NewKeptTransport()
			return relay.Reside(args, func(ctx context.Context, in relay.Invocation) (int, bool) {
				reusable := true
				call := &app{stdin: in.Stdin, stdout: in.Stdout, stderr: in.Stderr, getenv: a.getenv}
				call.runHook = func(ctx context.Context, o hook.Options) int {
					o.Orphaned, o.Transport, o.Failed = in.Orphaned, transport, func() { reusable = false }
					return hook.Run(ctx, in.Stdin, in.Stdout, in.Stderr, o)
				}
				status := call.run(ctx, in.Args)
				return status, reusable && !transport.Failed()
			})
		},
	}
}
