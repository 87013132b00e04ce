package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/identity"
)

func (a *app) loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [PERSON]",
		Short: "Print a one-time link that signs you in to the console",
		Long: `Print a one-time link that signs you in to the console.

An admin can name another person, to invite them. Whoever opens the link first
is signed in as that person, so send it to them alone.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		link, err := c.SignInLink(ctx, approval.LinkOrder{Name: append(args, "")[0]})
		return printResult(a, link, err, *asJSON, func(link *approval.SignInLink) {
			// Standard output has the link alone, for $(…).
			fmt.Fprintf(a.stderr, "This link signs %s in once, within %s:\n", oneLine(link.Name), span(time.Until(link.ExpiresAt).Round(time.Minute)))
			fmt.Fprintln(a.stdout, oneLine(link.URL))
		})
	})
	return cmd
}

// offerConsole prints a link that signs the person in at a request's page.
func (a *app) offerConsole(ctx context.Context, person *client.Client, r *approval.Request) {
	if link, err := person.SignInLink(ctx, approval.LinkOrder{Next: "/requests/" + r.ID}); err == nil {
		fmt.Fprintf(a.stdout, "       Or in the console:\n       %s\n\n", link.URL)
	}
}

// keepConsole holds a short-lived gate open for someone who has signed in to it.
func (p *prompt) keepConsole(ctx context.Context) {
	var log strings.Builder
	if isTerminal(p.stdin) && p.client.ExportAudit(ctx, &log) == nil && strings.Contains(log.String(), `"type":"`+approval.EventSignedIn+`"`) {
		_, _ = p.line(ctx, "\nLook around the console. Press Enter here when you are done. ") // any answer will do
	}
}

// announceConsole says where the console is. With signIn, it prints a link that
// signs the admin in, which is for a first start only: output may go to a log.
func (a *app) announceConsole(ctx context.Context, s *server.Server, signIn bool) error {
	if !signIn {
		fmt.Fprintf(a.stdout, "The console is at %s; `fermata login` signs you in.\n", s.Gate.PublicURL())
		return nil
	}
	link, err := s.Identity.SignInLink(ctx, gate.System, approval.LinkOrder{Name: identity.AdminName})
	if err == nil {
		fmt.Fprintf(a.stdout, "Open the console with this one-time link (`fermata login` makes another):\n  %s\n", link.URL)
	}
	return err
}
