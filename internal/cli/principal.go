package cli

import (
	"context"
	"errors"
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
		memberListing.command(a, &cobra.Command{Use: "list", Short: "List people and agents"}, (*client.Client).Principals),
		a.principalUpdateCommand(),
		a.memberCommand("rotate NAME", "Replace a principal's token", (*client.Client).RotateToken),
		a.memberCommand("revoke NAME", "End a principal's access, with their grants and an agent's open requests", (*client.Client).RevokePrincipal),
		a.principalOffboardCommand(),
	)
}

func principalFlags(cmd *cobra.Command, p *approval.Principal) {
	enumFlag(cmd, &p.Role, "role", "what they may do")
	enumFlag(cmd, &p.Environment, "env", "the least environment that an agent's calls are judged in")
	cmd.Flags().StringSliceVar(&p.Groups, "group", nil, "a `GROUP` that they belong to; repeat for more")
	cmd.Flags().StringSliceVar(&p.Teams, "team", nil, "a `TEAM` that they are in, which limits who sees an agent's calls; repeat for more")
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
  fermata principal add deploy-bot --role agent --env prod --owner ana --team platform
  fermata principal add kim --role auditor`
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
				"team":  func() { p.Teams = given.Teams },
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
	cmd.Long = cmd.Short + ".\n\n--group, --team and --label replace the whole list; --group '' empties it."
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
			return memberListing.print(a, []approval.Member{*m}, false)
		}
		// Standard output has the token alone, for $(…).
		fmt.Fprintf(a.stderr, "The token of %s (%s) is shown only now. Use it as FERMATA_TOKEN:\n", oneLine(m.Name), m.Role)
		fmt.Fprintln(a.stdout, m.Token)
		return nil
	})
	return cmd
}

var memberListing = listing[approval.Member]{"NAME\tROLE\tACCESS\tGROUPS\tEMAIL\tENV\tOWNER\tTEAMS", func(m approval.Member) []string {
	access := "active"
	if m.Successor != "" {
		access = "revoked; succeeded by " + m.Successor
	} else if !m.RevokedAt.IsZero() {
		access = "revoked"
	}
	return []string{m.Name, string(m.Role), access, strings.Join(m.Groups, ","), m.Email, m.Environment.String(), m.Owner, strings.Join(m.Teams, ",")}
}, "There are no principals."}

func (a *app) principalOffboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "offboard NAME --successor PERSON",
		Short: "Revoke a person, and have another take their place",
		Long: `Revoke a person, and have another take their place.

The successor gets the requests that wait for them, and is asked wherever the policy
names them, until you change it. In a terminal, this first says what will happen and
asks. --dry-run without --successor says what revoking the person would do.`,
		Args: cobra.ExactArgs(1),
	}
	var o approval.Offboarding
	cmd.Flags().StringVar(&o.Successor, "successor", "", "the `PERSON` who takes over")
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "only say what would happen")
	yes, asJSON := cmd.Flags().BoolP("yes", "y", false, "do not ask"), jsonFlag(cmd)
	cmd.MarkFlagsOneRequired("successor", "dry-run")
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		if !o.DryRun && !*yes && !*asJSON && isTerminal(a.stdin) {
			plan, err := c.Offboard(ctx, args[0], approval.Offboarding{Successor: o.Successor, DryRun: true})
			if err != nil {
				return err
			}
			if a.printOffboarding(plan, true); !a.confirm(ctx, "\nGo ahead?") {
				return errors.New("nothing was changed; answer y, or add --yes")
			}
		}
		done, err := c.Offboard(ctx, args[0], o)
		return printResult(a, done, err, *asJSON, func(done *approval.Offboarded) { a.printOffboarding(done, o.DryRun) })
	})
	return cmd
}

// printOffboarding says what an offboarding did, or what it would do.
func (a *app) printOffboarding(o *approval.Offboarded, dryRun bool) {
	say := func(did, would string, args ...any) {
		if dryRun {
			did = would
		}
		fmt.Fprintln(a.stdout, oneLine(fmt.Sprintf(did, args...)))
	}
	say("%s no longer has access; %s ended.", "%s would lose access; %s would end.", o.Name, count(o.Grants, "grant"))
	if o.Successor != "" {
		say("%s moved to %s.", "%s would move to %s.", count(o.Moved, "pending request"), o.Successor)
	}
	say("%s stranded, with too few people to approve.", "%s would be stranded, with too few people to approve.", count(o.Stranded, "pending request"))
	switch places := strings.Join(o.Places, ", "); {
	case places == "":
	case o.Successor == "":
		fmt.Fprintf(a.stdout, "These places in the policy would be left with nobody: %s.\n", oneLine(places))
	default:
		say("%s stands in until you rewrite these places in the policy: %s.", "%s would stand in until you rewrite these places in the policy: %s.", o.Successor, places)
	}
}
