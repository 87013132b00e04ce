package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// What shells exit with when they cannot start a command.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// An execResult is what exec reports. The command's output stays where it went.
type execResult struct {
	ExitCode int    `json:"exit_code"`
	Error    string `json:"error,omitempty"`
}

func (a *app) execCommand() *cobra.Command {
	p := &proposal{call: approval.Call{Action: approval.Action{ToolName: approval.ToolShell}}}
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARG...]",
		Short: "Run a command once the gate lets it",
		Long: `Run a command once the gate lets it, report the result, and exit as it did.

If it does not run, the exit code is 77 when it was refused, 69 when the gate
cannot be reached, and 75 while it is pending under --no-wait. Ctrl-C cancels a
request that is still waiting.`,
		Example: `  fermata exec -- rm -rf ../old-release
  fermata exec --env prod -- sh -c 'pg_dump app | gzip > app.sql.gz'`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, argv []string) error { return a.exec(cmd.Context(), p, argv) },
	}
	p.addFlags(cmd)
	cmd.Flags().StringVar(&p.call.IdempotencyKey, "key", "", "an idempotency `KEY`: once it has run, exit as it did and run nothing")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (a *app) exec(ctx context.Context, p *proposal, argv []string) error {
	command, err := shellLine(argv)
	if err != nil {
		return err
	}
	p.call.Parameters = wire.Member("command", command)
	if a.alreadyApproved(ctx, p.call) {
		return a.runApproved(ctx, argv, command)
	}
	g, err := a.guard()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	out, err := a.gateCall(ctx, g, p)
	if err != nil {
		return a.earlierRun(out, err)
	}

	tell := func(text string) {
		if text != "" {
			fmt.Fprintf(a.stderr, "fermata: %s\n", oneLine(text))
		}
	}
	tell(out.Warning)
	out.Ended = func(e guard.Ending) { tell(e.Note) }
	result := execResult{ExitCode: exitInterrupted} // the code to exit with if the command never starts
	err = g.Perform(ctx, out, func(ctx context.Context, parameters json.RawMessage) (any, error) {
		child, err := a.child(argv, command, parameters, out.Message)
		if result.ExitCode = exitCannotRun; err == nil {
			result.ExitCode, err = a.supervise(ctx, child)
		}
		if err != nil {
			result.Error = err.Error()
		} else if result.ExitCode != 0 {
			err = errNonZero
		}
		return result, err
	})
	if lost, ok := errors.AsType[*client.UnreportedError](err); ok {
		return &exitError{result.ExitCode, lost}
	}
	if errors.Is(err, errNonZero) {
		err = nil // the command has printed its own error
	}
	return &exitError{result.ExitCode, err}
}

var errNonZero = errors.New("the command failed")

// earlierRun answers for a key whose command has already run, or returns refusal.
func (a *app) earlierRun(out guard.Outcome, refusal error) error {
	var result execResult
	if out.Request == nil || out.Request.Result == nil || wire.Unmarshal(out.Request.Result.Output, &result) != nil {
		return refusal
	}
	return &exitError{result.ExitCode, fmt.Errorf("not run again: it ran as request %s and exited with %d", out.Request.ShortID(), result.ExitCode)}
}

// shellLine quotes argv as one command, which a shell would split into argv again.
func shellLine(argv []string) (string, error) {
	words := make([]string, len(argv))
	for i, arg := range argv {
		// An = needs quotes only in the first word, and they make flags hard to read.
		plain := strings.ReplaceAll(arg, "=", "x")
		if i == 0 {
			plain = arg
		}
		if quoted, err := syntax.Quote(plain, syntax.LangBash); err == nil && quoted == plain {
			words[i] = arg
		} else if words[i], err = syntax.Quote(arg, syntax.LangBash); err != nil {
			return "", fmt.Errorf("argument %d: %w", i, err)
		}
	}
	return strings.Join(words, " "), nil
}

// child returns the process for what was approved: argv itself or, if a person
// wrote another command, that command in a shell.
func (a *app) child(argv []string, proposed string, approved json.RawMessage, feedback string) (*exec.Cmd, error) {
	var parameters struct {
		Command string `json:"command"`
	}
	// Any other parameter would have been approved and then ignored.
	if wire.Strict(approved, &parameters) != nil || parameters.Command == "" {
		return nil, errors.New("not run: the edited parameters must be a command and nothing else")
	}
	if parameters.Command != proposed {
		fmt.Fprintf(a.stderr, "fermata: %s\nfermata: running instead: %s\n", oneLine(redact.String(feedback)), oneLine(redact.String(parameters.Command)))
		argv = []string{"bash", "-c", "--", parameters.Command} // the dialect that the gate judged
		if _, err := exec.LookPath("bash"); err != nil {
			argv[0] = "sh"
		}
	}
	child := exec.Command(argv[0], argv[1:]...)
	child.Stdin, child.Stdout, child.Stderr = a.stdin, a.stdout, a.stderr
	child.Env = childEnv()
	return child, nil
}

// childEnv returns this process's environment without the gate's tokens.
func childEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return strings.EqualFold(name, "FERMATA_TOKEN") || strings.EqualFold(name, "FERMATA_ADMIN_TOKEN")
	})
}

// supervise runs child to its end, passing signals on, and returns its exit
// code as a shell would. The error is set only if it could not be started.
func (a *app) supervise(ctx context.Context, child *exec.Cmd) (int, error) {
	signals := make(chan os.Signal, 8)
	for _, s := range forwardedSignals {
		if !signal.Ignored(s) { // as under nohup; the child inherits that
			signal.Notify(signals, s)
		}
	}
	defer signal.Stop(signals)
	if err := child.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound, err
	} else if err != nil {
		return exitCannotRun, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = child.Wait() // ProcessState says how it ended
	}()
	for {
		select {
		case s := <-signals:
			// Many programs take a second Ctrl-C to mean "do not tidy up".
			if !sentByTerminal(s) {
				_ = child.Process.Signal(s) // it may have just ended
			}
		case <-done:
			// Killing a migration half-way is worse than a late result, which
			// the gate still takes.
			if cause := context.Cause(ctx); errors.Is(cause, client.ErrClaimLost) {
				fmt.Fprintf(a.stderr, "fermata: while the command ran, %s\n", oneLine(cause.Error()))
			}
			if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return child.ProcessState.ExitCode(), nil
		}
	}
}
