package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/server/backup"
)

// withDataFlags makes cmd work on a gate's data directly, which it finds as `serve` does.
func (a *app) withDataFlags(cmd *cobra.Command, run func(ctx context.Context, site backup.Site, args []string) error) *cobra.Command {
	var site backup.Site
	cmd.Flags().StringVar(&site.DataDir, "data", "", "the gate's data `folder`, as for serve")
	cmd.Flags().StringVar(&site.DB, "db", "", "the gate's PostgreSQL `URL` (or set FERMATA_DB)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		site.DB, site.SigningKeyFile = cmp.Or(site.DB, a.getenv("FERMATA_DB")), a.getenv("FERMATA_SIGNING_KEY_FILE")
		if site.DataDir == "" {
			dirs, err := home.DefaultDirs()
			if err != nil {
				return fmt.Errorf("%w; without a home folder, give --data", err)
			}
			site.DataDir = dirs.Data
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM) // to remove a half-made copy
		defer stop()
		return run(ctx, site, args)
	}
	return cmd
}

func (a *app) backupCommand() *cobra.Command {
	return a.withDataFlags(&cobra.Command{
		Use:   "backup FOLDER",
		Short: "Copy the gate's data and signing key into a new folder",
		Long: `Copy the gate's data and signing key into a new folder, and verify the log.

The copy is of one moment, and the gate may keep running. It holds the signing
key and the parameters of held calls, secrets included: keep it private.`,
		Args: cobra.ExactArgs(1),
	}, func(ctx context.Context, site backup.Site, args []string) error {
		r, err := backup.Create(ctx, site, args[0])
		if err == nil {
			fmt.Fprintf(a.stdout, "Backed up to %s. The log verifies: %s.\n", oneLine(args[0]), count(r.Events, "event"))
		}
		return err
	})
}

func (a *app) restoreCommand() *cobra.Command {
	return a.withDataFlags(&cobra.Command{
		Use:   "restore FOLDER",
		Short: "Restore a backup into a new data folder or an empty database",
		Long: `Restore a backup into a new data folder or an empty PostgreSQL database,
whichever it came from, and verify the log. Existing data is never overwritten.

A backup knows nothing of what happened after it. So the restored gate starts
paused, and every request that was pending or approved goes back to people,
marked as possibly run. "fermata resume --all" ends the pause.`,
		Args: cobra.ExactArgs(1),
	}, func(ctx context.Context, site backup.Site, args []string) error {
		r, err := backup.Restore(ctx, args[0], site)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "Restored, with the signing key in %s. The log verifies: %s.\n", oneLine(site.KeyFile()), count(r.Events, "event"))
		fmt.Fprintln(a.stdout, "The gate is paused, because a restore turns back time. Start it, revoke again the tokens and grants")
		fmt.Fprintln(a.stdout, "that were revoked after the backup, and then run `fermata resume --all`.")
		if r.Open > 0 {
			fmt.Fprintf(a.stdout, "The %s pending or approved will go back to people, marked as possibly run. See `fermata list`.\n", count(r.Open, "request"))
		}
		return nil
	})
}

func (a *app) migrateCommand() *cobra.Command {
	return a.withDataFlags(&cobra.Command{
		Use:   "migrate --db URL",
		Short: "Move a stopped gate from SQLite into an empty PostgreSQL database",
		Args:  cobra.NoArgs,
	}, func(ctx context.Context, site backup.Site, _ []string) error {
		if site.DB == "" {
			return usageErrorf("name the PostgreSQL database with --db or FERMATA_DB")
		}
		r, err := backup.Migrate(ctx, site)
		if err == nil {
			fmt.Fprintf(a.stdout, "Moved into PostgreSQL. The log verifies: %s.\n"+
				"From now on, serve with --db and the key in %s. The SQLite file is retired: nothing can serve or back it up,\n"+
				"and you may delete it. It still holds the parameters of held calls.\n",
				count(r.Events, "event"), oneLine(site.KeyFile()))
		}
		return err
	})
}

func (a *app) archiveCommand() *cobra.Command {
	var age wire.Duration
	cmd := a.withDataFlags(&cobra.Command{
		Use:   "archive FILE --older-than TIME",
		Short: "Move the old part of the log, with its finished requests, into a zip file",
		Long: `Move the old part of the log, with its finished requests, into a new zip file,
and get the space back. With SQLite, stop the gate first.

The file is then the only copy, and the rest of the log verifies only after it:
  fermata audit verify ARCHIVE... audit.zip`,
		Example: "  fermata archive 2026-q1.zip --older-than 90d",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, site backup.Site, args []string) error {
		moved, err := backup.Archive(ctx, site, args[0], time.Now().Add(-time.Duration(age)))
		if moved.Events > 0 {
			fmt.Fprintf(a.stdout, "Moved %s and %s to %s. Keep it: the log verifies only with it.\n",
				count(moved.Events, "event"), count(moved.Requests, "request"), oneLine(args[0]))
		} else if err == nil {
			fmt.Fprintln(a.stdout, "Nothing is that old, so no file was written.")
		}
		return err
	})
	cmd.Flags().Func("older-than", "the least age of what is moved, as a `time` such as 90d", func(text string) error { return age.UnmarshalText([]byte(text)) })
	_ = cmd.MarkFlagRequired("older-than") // it exists
	return cmd
}
