package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
)

func (a *app) principalCommand() *cobra.Command {
	return parentCommand("principal", "Manage people and agents, and their tokens",
		a.principalAddCommand(),
		a.principalListCommand(),
		a.principalUpdateCommand(),
		a.memberCommand("rotate NAME", "Replace a principal's token", (*client.Client).RotateToken),
		a.memberCommand("revoke NAME", "End a principal's access", (*client.Client).RevokePrincipal),
		a.principalOffboardCommand(),
	)
}

func principalFlags(cmd *cobra.Command, p *approval.Principal) {
	enumFlag(cmd, &p.Role, "role", "what they may do")
	enumFlag(cmd, &p.Environment, "env", "the least environment that an agent's calls are judged in")
	cmd.Flags().StringSliceVar(&p.Groups, "group", nil, "a `GROUP` that they belong to; repeat for more")
	cmd.Flags().StringVar(&p.Email, "email", "", "a person's e-mail `ADDRESS`")
	cmd.Flags().StringVar(&p.Owner, "owner", "", "the `PERSON` who answers for an agent")
	cmd.Flags().StringToStringVar(&p.Labels, "label", nil, "a `NAME=VALUE` for rules to read; repeat for more")
}

func (a *app) principalAddCommand() *cobra.Command {
	p := approval.Principal{Role: approval.RoleApprover}
	cmd := a.memberCommand("add NAME", "Add a person or an agent, and print their token",
		func(c *client.Client, ctx context.Context, name string) (*approval.Member, error) {
			p.Name = name
			return c.AddPrincipal(ctx, p)
		})
	cmd.Example = `  fermata principal add ana --group ops --email ana@example.com
  fermata principal add deploy-bot --role agent --env prod --owner ana`
	principalFlags(cmd, &p)
	return cmd
}

func (a *app) principalUpdateCommand() *cobra.Command {
	var (
		given approval.Principal
		cmd   *cobra.Command
	)
	cmd = a.memberCommand("update NAME", "Change the details that flags are given for",
		func(c *client.Client, ctx context.Context, name string) (*approval.Member, error) {
			members, err := c.Principals(ctx)
			if err != nil {
				return nil, err
			}
			i := slices.IndexFunc(members, func(m approval.Member) bool { return strings.EqualFold(m.Name, name) })
			if i < 0 {
				return nil, fmt.Errorf("there is no principal %q", name)
			}
			p := members[i].Principal
			for flag, apply := range map[string]func(){
				"role":  func() { p.Role = given.Role },
				"env":   func() { p.Environment = given.Environment },
				"group": func() { p.Groups = given.Groups },
				"email": func() { p.Email = given.Email },
				"owner": func() { p.Owner = given.Owner },
				"label": func() { p.Labels = given.Labels },
			} {
				if cmd.Flags().Changed(flag) {
					apply()
				}
			}
			return c.UpdatePrincipal(ctx, p)
		})
	cmd.Long = cmd.Short + ".\n\n--group and --label replace the whole list; --group '' empties it."
	principalFlags(cmd, &given)
	return cmd
}

// memberCommand returns a command that changes one principal and prints it.
func (a *app) memberCommand(use, short string, change func(*client.Client, context.Context, string) (*approval.Member, error)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		m, err := change(c, ctx, args[0])
		switch {
		case err != nil:
			return err
		case *asJSON:
			return a.printJSON(m)
		case m.Token == "":
			return a.printMembers([]approval.Member{*m}, false)
		}
		// Standard output has the token alone, for $(…).
		fmt.Fprintf(a.stderr, "The token of %s (%s) is shown only now. Use it as FERMATA_TOKEN:\n", oneLine(m.Name), m.Role)
		fmt.Fprintln(a.stdout, m.Token)
		return nil
	})
	return cmd
}

func (a *app) principalListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List people and agents", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, _ []string) error {
		members, err := c.Principals(ctx)
		if err != nil {
			return err
		}
		return a.printMembers(members, *asJSON)
	})
	return cmd
}

func (a *app) printMembers(members []approval.Member, asJSON bool) error {
	return listing[approval.Member]{"NAME\tROLE\tACCESS\tGROUPS\tEMAIL\tENV\tOWNER", func(m approval.Member) []string {
		access := "active"
		if !m.RevokedAt.IsZero() {
			access = "revoked"
		}
		return []string{m.Name, string(m.Role), access, strings.Join(m.Groups, ","), m.Email, m.Environment.String(), m.Owner}
	}, "There are no principals."}.print(a, members, asJSON)
}

func (a *app) principalOffboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "offboard NAME --successor PERSON",
		Short: "Revoke a person, and move their pending requests to another",
		Args:  cobra.ExactArgs(1),
	}
	successor, asJSON := cmd.Flags().String("successor", "", "the `PERSON` who takes over"), jsonFlag(cmd)
	_ = cmd.MarkFlagRequired("successor") // the flag exists
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		done, err := c.Offboard(ctx, args[0], approval.Offboarding{Successor: *successor})
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(done)
		}
		fmt.Fprintf(a.stdout, "%s no longer has access; %s moved to %s.\n", oneLine(done.Name), count(done.Moved, "pending request"), oneLine(done.Successor))
		return nil
	})
	return cmd
}
