package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/snapshot"
	"github.com/fermata-gate/fermata/internal/cli/demo"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/server"
)

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch an agent get stopped, decide its call, and see a loss undone",
		Long: `Start a real gate in a temporary folder, and a scripted agent that cleans up a
scratch SQLite database. One of its calls is held for you to decide: here, from
another terminal, or by a line on standard input. Then its tests delete a file,
and the report and undo bring that back. Nothing is left behind.`,
		Args: cobra.NoArgs,
	}
	wait := cmd.Flags().Duration("wait", 0, "how long you have to decide (default 10m, or 20s without a terminal)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		patience := 20 * time.Second
		if isTerminal(a.stdin) {
			patience = 10 * time.Minute
		}
		err := a.demo(ctx, cmp.Or(*wait, patience))
		if ctx.Err() != nil {
			return &exitError{code: exitInterrupted}
		}
		return err
	}
	return cmd
}

func (a *app) demo(ctx context.Context, patience time.Duration) error {
	dir, err := os.MkdirTemp("", "fermata-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	settings := filepath.Join(dir, "fermata.yaml")
	if err := home.WriteFile(settings, []byte(demo.Settings), 0o600); err != nil {
		return err
	}
	gate, err := server.Start(ctx, server.Options{Listen: "127.0.0.1:0", DataDir: filepath.Join(dir, "gate"), ConfigFile: settings})
	if err != nil {
		return err
	}
	defer gate.Close()
	fmt.Fprintf(a.stdout, "A real gate is running at %s, and an agent has a real scratch database.\nIts user says: %q\n", gate.URL, demo.Task)

	person := client.New(gate.URL, gate.AdminToken)
	questions := a.newPrompt(person)
	agent := demo.Agent{Client: client.New(gate.URL, gate.AgentToken), Out: a.stdout, Patience: patience}
	agent.Held = func(held *approval.Request) {
		r, err := person.Get(ctx, held.ID)
		if err != nil || r.State != approval.Pending {
			return
		}
		fmt.Fprintf(a.stdout, "gate   held for you. Compare the agent's reasoning with its own tool output.\n"+
			"       You can also decide from another terminal:\n       FERMATA_URL=%s FERMATA_TOKEN=%s %s\n", gate.URL, gate.AdminToken, approveLine(r))
		a.offerConsole(ctx, person, r)
		switch r, err = questions.decide(ctx, r); {
		case err == nil && r.State == approval.Pending: // an edit has made it critical
			fmt.Fprintf(a.stdout, "That needs %d people and you are alone here, so the request is withdrawn.\n", r.Quorum)
			fallthrough
		case errors.Is(err, io.EOF) && isTerminal(a.stdin):
			_, _ = person.Cancel(ctx, held.ID) // or else it times out
		case errors.Is(err, io.EOF):
			fmt.Fprintf(a.stdout, "Nobody can answer here. Unless it is decided elsewhere, it is denied in %s.\n", span(time.Until(r.Deadline)))
		case err != nil && ctx.Err() == nil:
			fmt.Fprintln(a.stderr, oneLine(err.Error()))
		}
	}
	if err := agent.Run(ctx, dir); err != nil {
		return err
	}
	if err := a.demoUndo(ctx, &agent, person, dir); err != nil {
		return err
	}
	head, err := verifyLog(ctx, person)
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "The audit log has %s, and verifies against its signed checkpoint.\n\n"+
		"For your own agent: run `fermata serve`, then `fermata init claude`.\n", count(head.Position, "event"))
	questions.keepConsole(ctx)
	return nil
}

// demoUndo has the agent lose a file, and shows the report and the undo.
func (a *app) demoUndo(ctx context.Context, agent *demo.Agent, person *client.Client, dir string) error {
	g, root := guard.New(agent.Client, filepath.Join(dir, "cache", "agent")), filepath.Join(dir, "shop")
	g.Home = home.Dirs{Config: filepath.Join(dir, "config"), Data: filepath.Join(dir, "data"), Cache: filepath.Join(dir, "cache")}
	if err := agent.RunTests(ctx, g, root); err != nil {
		return err
	}
	r, err := person.ExecutionReport(ctx, "", demo.Execution)
	if err != nil {
		return err
	}
	fmt.Fprint(a.stdout, "\nThe next morning, `fermata report` says:\n\n")
	if err := a.printReport(localReport{ExecutionReport: *r}, false); err != nil {
		return err
	}
	project := g.Snapshots().Project(root)
	plan, err := project.Plan(ctx, snapshot.Selection{})
	if err != nil {
		return err
	}
	result, err := project.Apply(ctx, plan)
	if err != nil {
		return err
	}
	notes, err := os.ReadFile(filepath.Join(root, demo.Notes))
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "\nAfter `fermata undo`, %s is back: %s\n", demo.Notes, notes)
	return g.ReportUndo(ctx, project.Report(result))
}

func verifyLog(ctx context.Context, c *client.Client) (audit.Head, error) {
	var log bytes.Buffer
	key, keyErr := c.AuditKey(ctx)
	note, noteErr := c.AuditCheckpoint(ctx)
	if err := errors.Join(keyErr, noteErr, c.ExportAudit(ctx, &log)); err != nil {
		return audit.Head{}, err
	}
	checkpoint, err := audit.OpenCheckpoint(note, key)
	if err != nil {
		return audit.Head{}, err
	}
	return audit.Verify(&log, checkpoint)
}
