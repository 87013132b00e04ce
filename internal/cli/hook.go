package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/hook"
	"github.com/fermata-gate/fermata/internal/agent/host"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/agent/receipt"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A mistake in the command line exits with exitUsage, which hosts take for a block.
func (a *app) hookCommand() *cobra.Command {
	o := hook.Local(a.getenv, executable)
	cmd := &cobra.Command{
		Use:   "hook " + strings.Join(host.Names(), "|"),
		Short: "Answer a coding agent's hook",
		Long: `Read a coding agent's hook event on standard input, and answer it in that
agent's words. "fermata init" sets the agent up to run this.

A call that is still pending after --wait is blocked with "pending, not run".
Its request stays open, and the agent's retry joins it.`,
		Args:      cobra.ExactArgs(1),
		ValidArgs: host.Names(),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if o.Host, err = host.Find(args[0]); err != nil {
				return &exitError{exitUsage, err}
			}
			if err := checkHookWait(o.Wait); err != nil {
				return err
			}
			if code := a.serveHook(cmd.Context(), o); code != 0 {
				return &exitError{code: code}
			}
			return nil
		},
	}
	f := cmd.Flags()
	f.DurationVar(&o.Wait, "wait", setup.DefaultWait, "how long to hold a call for a person")
	f.BoolVar(&o.Away, "away", false, "put the agent's own permission prompts to a person at the gate")
	f.BoolVar(&o.After, "after", false, "the call has already run: only report its result")
	return cmd
}

func (a *app) serveHook(ctx context.Context, o hook.Options) int {
	if a.runHook != nil {
		return a.runHook(ctx, o)
	}
	return hook.Serve(ctx, a.stdin, a.stdout, a.stderr, o)
}

func checkHookWait(wait time.Duration) error {
	if wait < 0 || wait > setup.MaxWait {
		return usageErrorf("--wait must be between 0 and %s", span(setup.MaxWait))
	}
	return nil
}

func (a *app) hookInstalled(h host.Host) bool { return hook.Local(a.getenv, executable).Installed(h) }

// alreadyApproved reports whether a hook has just had this command approved,
// as part of the shell call that it runs in.
func (a *app) alreadyApproved(ctx context.Context, call approval.Call) bool {
	c, dir, err := guard.Connect(a.getenv)
	if err != nil || call.IdempotencyKey != "" { // a key must have a request of its own
		return false
	}
	call.Workspace = guard.Workspace("")
	_, ok := receipt.Open(c, dir).Redeem(ctx, receipt.Exec, call)
	return ok
}

// runApproved runs such a command. The hook holds the claim, and reports the result.
func (a *app) runApproved(ctx context.Context, argv []string, command string) error {
	child, err := a.child(argv, command, wire.Member("command", command), "")
	if err != nil {
		return err
	}
	code, err := a.supervise(ctx, child)
	if code == 0 && err == nil {
		return nil
	}
	return &exitError{code, err}
}
