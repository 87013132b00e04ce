package cli

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
)

func (a *app) auditCommand() *cobra.Command {
	printing := func(use, short string, run func(context.Context, *client.Client) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: a.asPerson(func(ctx context.Context, c *client.Client, _ []string) error {
			return run(ctx, c)
		})}
	}
	cmd := parentCommand("audit", "Export the audit log, and verify it offline",
		printing("export", "Print the log: an event a line, oldest first", func(ctx context.Context, c *client.Client) error {
			return c.ExportAudit(ctx, a.stdout)
		}),
		printing("bundle", "Print the log, its checkpoint and the key, as one zip file", func(ctx context.Context, c *client.Client) error {
			if isTerminal(a.stdout) {
				return usageErrorf("send it to a file: fermata audit bundle > audit.zip")
			}
			return c.ExportAuditBundle(ctx, a.stdout)
		}),
		printing("checkpoint", "Print a signed note of the log as it stands", func(ctx context.Context, c *client.Client) error {
			note, err := c.AuditCheckpoint(ctx)
			if err == nil {
				_, err = a.stdout.Write(note)
			}
			return err
		}),
		printing("key", "Print the public key that verifies checkpoints", func(ctx context.Context, c *client.Client) error {
			key, err := c.AuditKey(ctx)
			if err == nil {
				_, err = fmt.Fprintln(a.stdout, key)
			}
			return err
		}),
		a.auditVerifyCommand(),
	)
	cmd.Example = `  fermata audit bundle > audit.zip
  fermata audit verify audit.zip
  fermata audit verify audit.zip --key audit.key --checkpoint last-month.checkpoint`
	return cmd
}

func (a *app) auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [ARCHIVE]... FILE [--key FILE] [--checkpoint FILE]",
		Short: "Check an exported log against a checkpoint, without the gate",
		Long: `Check an exported log against a checkpoint, without the gate.

FILE is a bundle, or else an export, which needs both flags. With - for FILE, an
export is read from standard input. A bundle brings its own key and checkpoint;
only ones that you saved earlier show that the whole log was not rewritten.
If the log's start was archived, name the archives first, oldest first.

The exit code is 0 if the log is intact. Otherwise it is 1, and the message
names the place.`,
		Args: cobra.MinimumNArgs(1),
	}
	keyFile := cmd.Flags().String("key", "", "the `FILE` that \"audit key\" wrote")
	noteFile := cmd.Flags().String("checkpoint", "", "a `FILE` that \"audit checkpoint\" wrote")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		var parts []io.Reader
		for ; len(args) > 1; args = args[1:] {
			archive, err := zip.OpenReader(args[0])
			if err != nil {
				return fmt.Errorf("the archive %s: %w", args[0], err)
			}
			defer archive.Close()
			part, err := archive.Open(audit.LogFile)
			if err != nil {
				return fmt.Errorf("the archive %s: %w", args[0], err)
			}
			parts = append(parts, part)
		}
		bundle, notBundle := zip.OpenReader(args[0])
		if notBundle == nil {
			defer bundle.Close()
		}
		// open prefers a file that the person named to the bundle's own.
		open := func(named, inBundle string) (io.ReadCloser, error) {
			switch {
			case named == "-":
				return io.NopCloser(a.stdin), nil
			case named != "":
				return os.Open(named)
			case notBundle != nil:
				return nil, usageErrorf("%s cannot be read as a bundle (%v), and an export needs --key and --checkpoint", args[0], notBundle)
			}
			return bundle.Open(inBundle)
		}
		key, err := readSmallFile(open(*keyFile, audit.KeyFile))
		if err != nil {
			return err
		}
		note, err := readSmallFile(open(*noteFile, audit.CheckpointFile))
		if err != nil {
			return err
		}
		checkpoint, err := audit.OpenCheckpoint(note, string(key))
		if err != nil {
			return err
		}
		export := args[0]
		if notBundle == nil {
			export = ""
		}
		log, err := open(export, audit.LogFile)
		if err != nil {
			return err
		}
		defer log.Close()
		head, err := audit.Verify(io.MultiReader(append(parts, log)...), checkpoint)
		if err != nil {
			return fmt.Errorf("%s does not verify: %w", args[0], err)
		}
		fmt.Fprintf(a.stdout, "The log is intact: %s, of which the checkpoint signs the first %d.\n", count(head.Position, "event"), checkpoint.Position)
		if *keyFile == "" {
			fmt.Fprintf(a.stdout, "That is by the bundle's own key. Compare it with one that you trust, or give --key:\n  %s\n", oneLine(strings.TrimSpace(string(key))))
		}
		return nil
	}
	return cmd
}

// readSmallFile reads a file that has just been opened, and closes it.
func readSmallFile(f io.ReadCloser, err error) ([]byte, error) {
	const limit = 64 << 10
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if len(data) > limit {
		return nil, errors.New("that file is too large to be a key or a checkpoint")
	}
	return data, err
}
