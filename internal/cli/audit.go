package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/audit"
)

func (a *app) auditCommand() *cobra.Command {
	cmd := parentCommand("audit", "Export the audit log, and verify it offline",
		&cobra.Command{
			Use:   "export",
			Short: "Print the log: an event a line, oldest first",
			Args:  cobra.NoArgs,
			RunE: a.asPerson(func(ctx context.Context, c *client.Client, _ []string) error {
				return c.ExportAudit(ctx, a.stdout)
			}),
		},
		&cobra.Command{
			Use:   "checkpoint",
			Short: "Print a signed note of the log as it stands",
			Args:  cobra.NoArgs,
			RunE: a.asPerson(func(ctx context.Context, c *client.Client, _ []string) error {
				note, err := c.AuditCheckpoint(ctx)
				if err == nil {
					_, err = a.stdout.Write(note)
				}
				return err
			}),
		},
		&cobra.Command{
			Use:   "key",
			Short: "Print the public key that verifies checkpoints",
			Args:  cobra.NoArgs,
			RunE: a.asPerson(func(ctx context.Context, c *client.Client, _ []string) error {
				key, err := c.AuditKey(ctx)
				if err == nil {
					_, err = fmt.Fprintln(a.stdout, key)
				}
				return err
			}),
		},
		a.auditVerifyCommand(),
	)
	cmd.Example = `  fermata audit key > audit.key
  fermata audit checkpoint > audit.checkpoint
  fermata audit export > audit.jsonl
  fermata audit verify audit.jsonl --key audit.key --checkpoint audit.checkpoint`
	return cmd
}

func (a *app) auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify FILE --key FILE --checkpoint FILE",
		Short: "Check an exported log against a saved checkpoint, without the gate",
		Long: `Check an exported log against a saved checkpoint, without the gate.

The exit code is 0 if the log is intact. Otherwise it is 1, and the message
names the place. With - for FILE, the log is read from standard input.`,
		Args: cobra.ExactArgs(1),
	}
	keyFile := cmd.Flags().String("key", "", "the `FILE` that \"audit key\" wrote")
	noteFile := cmd.Flags().String("checkpoint", "", "a `FILE` that \"audit checkpoint\" wrote")
	_, _ = cmd.MarkFlagRequired("key"), cmd.MarkFlagRequired("checkpoint") // the flags exist
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		key, err := readSmallFile(*keyFile)
		if err != nil {
			return err
		}
		note, err := readSmallFile(*noteFile)
		if err != nil {
			return err
		}
		checkpoint, err := audit.OpenCheckpoint(note, string(key))
		if err != nil {
			return err
		}
		log := a.stdin
		if args[0] != "-" {
			f, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer f.Close()
			log = f
		}
		head, err := audit.Verify(log, checkpoint)
		if err != nil {
			return fmt.Errorf("%s does not verify: %w", args[0], err)
		}
		fmt.Fprintf(a.stdout, "The log is intact: %s, of which the checkpoint signs the first %d.\n", count(head.Position, "event"), checkpoint.Position)
		return nil
	}
	return cmd
}

func readSmallFile(path string) ([]byte, error) {
	const limit = 64 << 10
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is too large to be a key or a checkpoint", path)
	}
	return data, err
}
