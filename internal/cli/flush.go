package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
)

func (a *app) flushCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "flush [FOLDER]...",
		Short: "Tell the gate what ran while it could not be reached",
		Long: `Send the agent's spool to the gate: the calls that ran without it, and the
results that it missed. The agent's next call starts this by itself. Run it
before you discard a machine.

The spool in a FOLDER that "fermata doctor" names is sent too, as this agent's.`,
		RunE: func(cmd *cobra.Command, folders []string) error {
			g, err := a.guard()
			if err != nil {
				return err
			}
			for _, dir := range folders {
				if _, err := os.Stat(filepath.Join(dir, "spool")); err != nil {
					return usageErrorf("%s holds no spool", dir)
				}
			}
			sent, err := g.Flush(cmd.Context(), folders...)
			fmt.Fprintf(a.stdout, "Spooled records sent: %d.\n", sent)
			return err
		},
	}
}

func flushInBackground() { guard.StartFlush(executable()) }

func executable() string {
	self, _ := os.Executable() // without it, whatever would start it fails
	return self
}

// examineSpool reports what this machine holds that no gate has recorded.
func (a *app) examineSpool(ctx context.Context) (findings []setup.Finding) {
	g, err := a.guard()
	if err != nil {
		return nil
	}
	g.Refresh(ctx) // a new token has yet to learn whose it is
	for _, b := range g.Backlogs() {
		text := fmt.Sprintf("the spool in %s has calls or results that are not in the audit log yet: %d", b.Dir, b.Waiting)
		if b.Waiting > 0 && b.Ours {
			findings = append(findings, setup.Warning(text, "fermata flush, or the agent's next call, sends them"))
		} else if b.Waiting > 0 {
			findings = append(findings, setup.Warning(text, "another token left them; run fermata flush as that agent, or if it was this one: fermata flush "+b.Dir))
		}
		if dir := filepath.Join(b.Dir, "refused"); b.Refused > 0 {
			findings = append(findings, setup.Warning(fmt.Sprintf("spooled records that the gate refused: %d", b.Refused), "read them in "+dir+", then delete that folder"))
		}
	}
	if findings == nil {
		findings = append(findings, setup.Passed("the spool is empty"))
	}
	return findings
}
