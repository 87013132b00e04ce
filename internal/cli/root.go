// Package cli is the fermata command: its subcommands and their output. It
// holds no rules; whatever it decides or proposes goes through the gate.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/home"
)

// commands lists the subcommands under the headings of the help.
func (a *app) commands() []commandGroup {
	return []commandGroup{
		{"Set up", []*cobra.Command{
			a.serveCommand(),
			a.initCommand(),
			a.doctorCommand(),
			a.demoCommand(),
			a.channelCommand(),
			a.versionCommand(),
		}},
		{"Gate an agent or a script", []*cobra.Command{
			a.execCommand(),
			a.askCommand(),
			a.shadowCommand(),
			a.hookCommand(),
			a.residentCommand(),
			a.mcpCommand(),
			a.teeCommand(),
			a.flushCommand(),
		}},
		{"Decide", []*cobra.Command{
			a.inboxCommand(),
			a.loginCommand(),
			a.listCommand(),
			a.showCommand(),
			a.approveCommand(),
			a.rejectCommand(),
			a.skipCommand(),
			a.editCommand(),
			a.reviewCommand(),
			a.cancelCommand(),
			a.handOverCommand(),
			a.reopenCommand(),
			a.deadLettersCommand(),
			a.grantsCommand(),
		}},
		{"Look back, and take back", []*cobra.Command{
			a.reportCommand(),
			a.undoCommand(),
			a.snapshotsCommand(),
		}},
		{"Policy", []*cobra.Command{
			a.checkCommand(),
			a.policyCommand(),
		}},
		{"Operate", []*cobra.Command{
			a.pauseCommand(),
			a.resumeCommand(),
			a.executionsCommand(),
			a.principalCommand(),
			a.auditCommand(),
			a.benchCommand(),
			a.onCallCommand(),
			a.pruneCommand(),
			a.archiveCommand(),
			a.backupCommand(),
			a.restoreCommand(),
			a.migrateCommand(),
		}},
	}
}

type commandGroup struct {
	title    string
	commands []*cobra.Command
}

// The exit codes. Those above 2 are from sysexits.h.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitUnreachable = 69
	exitPending     = 75
	exitRefused     = 77
)

// An exitError ends the process with a code of its own. With a nil err,
// nothing is printed.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

func usageErrorf(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

// Main runs the command line args, without the program's name, and returns
// the exit code. It catches no signal: a command that must tidy up does that.
func Main(args []string) int {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv}
	return a.run(context.Background(), args)
}

func (a *app) run(ctx context.Context, args []string) int {
	commands := a.commands
	if len(args) > 0 && args[0] == "hook" { // it runs before every tool call, and needs no other
		commands = func() []commandGroup { return []commandGroup{{"Hook", []*cobra.Command{a.hookCommand()}}} }
	}
	root := a.rootCommand(commands())
	root.SetArgs(append([]string{}, args...)) // cobra reads nil as os.Args
	// Cobra checks flags and arguments before it runs anything, so an error
	// from before that point is one of usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	code, hint := exitFailure, ""
	switch e, own := errors.AsType[*exitError](err); {
	case own:
		if code = e.code; e.err == nil {
			return code
		}
	case !started:
		code = exitUsage
	case errors.As(err, new(home.NoGateError)):
		code = exitUnreachable
	case errors.Is(err, client.ErrUnreachable):
		code, hint = exitUnreachable, "Start it with `fermata serve`, or set FERMATA_URL.\n"
		if p, ok := errors.AsType[*approval.Problem](err); ok && p.Code != "" {
			err, hint = p, "" // the gate is running, and has said what is wrong
		}
	}
	if code == exitUsage {
		hint = fmt.Sprintf("See `%s --help`.\n", cmd.CommandPath())
	}
	fmt.Fprintf(a.stderr, "fermata: %s\n%s", redact.Visible(strings.TrimSpace(err.Error())), hint)
	return code
}

func (a *app) rootCommand(commands []commandGroup) *cobra.Command {
	root := &cobra.Command{
		Use:   "fermata",
		Short: "The approval gate for AI agents",
		Long: `Fermata lets an AI agent's harmless tool calls through, and holds the risky
ones until a person decides. New here? Try "fermata demo".

FERMATA_URL and FERMATA_TOKEN name the gate and who you are to it. Without
them, commands use the credentials that "fermata serve" saved.`,
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version(),
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	for _, g := range commands {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title + ":"})
		for _, cmd := range g.commands {
			cmd.GroupID = g.title
			root.AddCommand(cmd)
		}
	}
	return root
}

// parentCommand returns a command that only holds others. Unlike cobra's
// default, it fails on a subcommand that it does not have.
func parentCommand(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(children...)
	return cmd
}
