package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/channel/retry"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

func (a *app) serveCommand() *cobra.Command {
	var o server.Options
	var quiet bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gate",
		Long: `Run the gate, and print each held call with the command that decides it.

A first start makes an admin and a local agent, and saves their credentials
where the other commands find them. If FERMATA_ADMIN_TOKEN is set, that is the
admin's token instead, and nothing is saved outside the data folder.

The settings file is read again whenever it changes.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), o, quiet) },
	}
	f := cmd.Flags()
	f.StringVar(&o.Listen, "listen", home.DefaultListen, "the `address` to serve on")
	f.StringVar(&o.ListenPostgres, "listen-postgres", "", "the `address` at which agents reach the PostgreSQL targets (default: none)")
	f.StringVar(&o.DataDir, "data", "", "the data `folder` (default: in your user's data folder)")
	f.StringVar(&o.DB, "db", "", "a PostgreSQL `URL`, instead of SQLite in the data folder (or set FERMATA_DB)")
	f.StringVar(&o.ConfigFile, "config", "", "the settings `file` (default: fermata.yaml in your user's settings folder, if it exists)")
	f.BoolVar(&quiet, "quiet", false, "do not print held calls")
	return cmd
}

func (a *app) serve(ctx context.Context, o server.Options, quiet bool) error {
	o.AdminToken, o.SigningKeyFile = a.getenv("FERMATA_ADMIN_TOKEN"), a.getenv("FERMATA_SIGNING_KEY_FILE")
	o.DB, o.Log = cmp.Or(o.DB, a.getenv("FERMATA_DB")), slog.New(slog.NewTextHandler(a.stderr, nil))
	// A service may have no home folder, and needs none if it is told everything.
	dirs, err := home.DefaultDirs()
	if err != nil && (o.DataDir == "" || o.AdminToken == "") {
		return fmt.Errorf("%w; without a home folder, give --data and FERMATA_ADMIN_TOKEN", err)
	}
	if o.DataDir = cmp.Or(o.DataDir, dirs.Data); o.ConfigFile == "" && err == nil {
		o.ConfigFile, o.ConfigOptional = dirs.SettingsFile(), true
	}
	o.Desktop = o.AdminToken == "" && o.DataDir == dirs.Data && wantsDesktop(o.DataDir)

	// The live heap is a few megabytes, so the collector would hardly rest. This counts as live and, being
	// untouched, takes no memory. A higher GOGC would do the same, but multiply what large calls take.
	defer runtime.KeepAlive(make([]byte, 24<<20))
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // the gate outlives whoever was reading its output
	s, err := server.Start(ctx, o)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.SaveCredentials(ctx, dirs); err != nil {
		return fmt.Errorf("save the credentials: %w", err)
	}
	fmt.Fprintf(a.stdout, "Fermata is listening on %s, with its data in %s\n", s.URL, o.DataDir)
	if s.PostgresAddress != "" {
		fmt.Fprintf(a.stdout, "Agents reach PostgreSQL targets at postgres://AGENT:TOKEN@%s/TARGET\n", s.PostgresAddress)
	}
	if s.AdminToken != "" {
		fmt.Fprintf(a.stdout, "Saved your credentials in %s\nNext: `fermata init` gates your coding agent; `fermata exec -- COMMAND` gates one command.\n", dirs.CredentialsFile())
	}
	if err := a.announceConsole(ctx, s, s.AgentToken != ""); err != nil {
		return err
	}
	for ; !quiet && ctx.Err() == nil; retry.Sleep(ctx, time.Second) {
		if err := a.announceHeld(ctx, s.Gate); err != nil && ctx.Err() == nil {
			o.Log.Warn("cannot print held calls; trying again", "error", err)
		}
	}
	<-ctx.Done()
	return nil
}

// announceHeld prints the newest requests that wait, then each that comes to
// need a person, until ctx ends.
func (a *app) announceHeld(ctx context.Context, g *gate.Gate) error {
	caughtUp := false
	return g.Follow(ctx, gate.System, gate.FromNow, func(entries []store.Entry) error {
		if !caughtUp {
			caughtUp = true
			page, err := g.Requests(ctx, gate.System, store.Filter{State: approval.Pending}, gate.Paging{Limit: 20})
			if err != nil {
				return err
			}
			for _, r := range slices.Backward(page.Items) {
				a.announce(a.stdout, &r)
			}
		}
		for _, entry := range entries {
			var e approval.Event
			if err := wire.Unmarshal(entry.Line, &e); err != nil {
				return err
			}
			a.announceEvent(ctx, g, e)
		}
		return nil
	})
}

func (a *app) announceEvent(ctx context.Context, g *gate.Gate, e approval.Event) {
	id := e.Subject.RequestID
	switch e.Type {
	case approval.EventRequested, approval.EventEdited, approval.EventEscalated, approval.EventHandedOver, approval.EventReturned:
		if r, err := g.Request(ctx, gate.System, id); err == nil && r.State == approval.Pending {
			a.announce(a.stdout, &r)
		}
	case approval.EventReviewRequested:
		fmt.Fprintf(a.stdout, "Edits by %s: %s\n  To go through them: fermata review %.8s\n", e.Subject.Agent, e.Subject.Summary, e.Subject.ReviewID)
	case approval.EventTimedOut:
		fmt.Fprintf(a.stdout, "Timed out %.8s: %s\n  To put it back: fermata reopen %.8[1]s\n", id, e.Subject.Summary)
	case approval.EventUnknown:
		fmt.Fprintf(a.stdout, "Unknown outcome %.8s: %s\n  It was claimed and no result came, so it may or may not have run. See: fermata show %.8[1]s\n", id, e.Subject.Summary)
	}
}
