package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
)

func (a *app) grantsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "grants", Short: "List or revoke remembered approvals"}
	grants := listing[approval.Grant]{"ID\tAGENT\tSCOPE\tENV\tBY\tLEFT\tCOVERS", func(g approval.Grant) []string {
		return []string{
			fmt.Sprintf("%.8s", g.ID), g.Agent, string(g.Scope) + prefixed(" ", g.ExecutionID), g.Environment.String(),
			g.GrantedBy, span(time.Until(g.ExpiresAt)), g.Tool + ": " + strings.Join(sentences(g.Covers), " "),
		}
	}, "There are no grants."}
	cmd.AddCommand(&cobra.Command{
		Use:   "revoke ID...",
		Short: "End grants, so that their calls ask again",
		Args:  cobra.MinimumNArgs(1),
		RunE: a.asPerson(func(ctx context.Context, c *client.Client, ids []string) error {
			for _, id := range ids {
				if err := c.RevokeGrant(ctx, id); err != nil {
					return err
				}
				fmt.Fprintf(a.stdout, "Revoked the grant %s.\n", oneLine(id))
			}
			return nil
		}),
	})
	return grants.command(a, cmd, (*client.Client).Grants)
}
