package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/cli/rehearsal"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/replay"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/server/channel/builtin"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

// historyLimit is how many requests replay and suggest read unless told otherwise.
const historyLimit = 10_000

func (a *app) policyCommand() *cobra.Command {
	return parentCommand("policy", "Check, test and improve the policy",
		a.policyCheckCommand(), a.policyTestCommand(), a.policyReplayCommand(), a.policyObservedCommand(), a.policySuggestCommand())
}

// settingsArgument lets cmd take the settings file as its argument or by --config.
func settingsArgument(cmd *cobra.Command) *string {
	path := settingsFlag(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 1 || len(args) == 1 && *path != "" {
			return usageErrorf("give one settings file")
		} else if len(args) == 1 {
			*path = args[0]
		}
		return nil
	}
	return path
}

func (a *app) policyCheckCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check [FILE]", Short: "Check a settings file; a fault is named with its line"}
	path := settingsArgument(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		file, path, err := loadSettings(*path)
		if err == nil && file.Unresolved == nil {
			err = cmp.Or(file.Empty, builtin.Check(path, file))
		}
		if err != nil {
			return err
		}
		if path == "" {
			fmt.Fprintln(a.stdout, "There is no settings file, so the default policy applies.")
			return nil
		}
		fmt.Fprintf(a.stdout, "%s is valid, with %s.\n", oneLine(path), count(len(file.Policy.Rules), "rule"))
		for _, warning := range warningsAbout(file) {
			fmt.Fprintln(a.stderr, a.palette(a.stderr).warn("Warning: "+oneLine(warning)))
		}
		return nil
	}
	return cmd
}

func warningsAbout(file *settings.File) []string {
	var warnings []string
	if file.Unresolved != nil {
		warnings = append(warnings, "the gate would not start in this environment: "+file.Unresolved.Error())
	}
	notes := file.Policy.Unenforced()
	if p, err := policy.Compile(file.Policy); err == nil { // loading the file has reported any fault
		notes = append(notes, p.Bypasses()...)
	}
	for _, note := range notes {
		warnings = append(warnings, note.Text)
	}
	if file.Policy.FailOpen {
		warnings = append(warnings, "with fail_open, low-risk calls outside prod run unasked while the gate cannot be reached.")
	}
	return warnings
}

func (a *app) policyTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test CASES...",
		Short: "Run files of cases against the policy; exit 1 if any fails",
		Example: `  # cases.yaml
  cases:
    - {shell: git status, verdict: allow}
    - {sql: DROP TABLE users, environment: prod, verdict: ask, quorum: 2}

  fermata policy test cases.yaml --config fermata.yaml`,
		Args: cobra.MinimumNArgs(1),
	}
	path, asJSON := settingsFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, files []string) error {
		p, err := loadPolicy(*path)
		if err != nil {
			return err
		}
		var results []rehearsal.Result
		for _, file := range files {
			suite, err := rehearsal.LoadSuite(file)
			if err != nil {
				return err
			}
			results = append(results, suite.Run(p)...)
		}
		failed := 0
		for _, r := range results {
			if !r.Passed {
				if failed++; !*asJSON {
					fmt.Fprintf(a.stdout, "FAIL %s\n     %s\n     %s\n", oneLine(r.Name), oneLine(r.Failure), oneLine(r.Why.Text))
				}
			}
		}
		if *asJSON {
			err = listing[rehearsal.Result]{}.print(a, results, true)
		} else if failed == 0 {
			fmt.Fprintf(a.stdout, "%s passed.\n", count(len(results), "case"))
		}
		if failed > 0 {
			return fmt.Errorf("%d of %s failed", failed, count(len(results), "case"))
		}
		return err
	}
	return cmd
}

func (a *app) policyReplayCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "replay [FILE]", Short: "Show what a settings file would have changed over the recorded calls"}
	path, limit, asJSON := settingsArgument(cmd), limitFlag(cmd, historyLimit), jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, _ []string) error {
		file, _, err := loadSettings(*path)
		if err != nil {
			return err
		}
		history, err := rehearsal.ReadHistory(ctx, c, *limit)
		if err != nil {
			return err
		}
		comparison, err := history.Replay(file.Policy)
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(comparison)
		}
		for _, note := range file.Policy.Unenforced() {
			fmt.Fprintln(a.stderr, oneLine(note.Text))
		}
		fmt.Fprintf(a.stdout, "Replayed the newest %s. Left out as abridged (only part was kept): %d.\n", count(comparison.Judged, "call"), comparison.Abridged)
		return a.printComparison(comparison)
	})
	return cmd
}

func (a *app) policyObservedCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "observed", Short: "Show what the observed agents and rules would have met, had they been enforced", Args: cobra.NoArgs}
	limit, asJSON := limitFlag(cmd, historyLimit), jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, _ []string) error {
		history, err := rehearsal.ReadHistory(ctx, c, *limit)
		if err != nil {
			return err
		}
		comparison, err := history.Observed()
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(comparison)
		}
		fmt.Fprintf(a.stdout, "Of the newest %s, had everything been enforced:\n", count(comparison.Judged, "call"))
		return a.printComparison(comparison)
	})
	return cmd
}

func (a *app) printComparison(c *replay.Comparison) error {
	for _, v := range []approval.Verdict{approval.Allow, approval.Ask, approval.Deny} {
		fmt.Fprintf(a.stdout, "  %-5s %d -> %d\n", v, c.Before[v], c.After[v])
	}
	fmt.Fprintln(a.stdout)
	return listing[replay.Change]{"WAS\tWOULD BE\tCALLS\tREJECTED\tEXAMPLE\tAGENT\tCALL\tWHY", func(c replay.Change) []string {
		r := c.Example
		return []string{treatment(c.From), treatment(c.To), strconv.Itoa(c.Count), strconv.Itoa(c.Rejected), r.ShortID(), r.Agent, view.Title(&r.Call), c.Why.Text}
	}, "Nothing would have changed."}.print(a, c.Changes, false)
}

func treatment(t replay.Treatment) string {
	if t.Quorum > 1 {
		return fmt.Sprintf("ask %d people", t.Quorum)
	}
	return string(t.Verdict)
}

func (a *app) policySuggestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suggest",
		Short: "Print rules for what people always approve; nothing is applied",
		Args:  cobra.NoArgs,
	}
	least := cmd.Flags().Uint16("min", replay.UsualApprovals, "suggest a rule after `N` approvals")
	limit, asJSON := limitFlag(cmd, historyLimit), jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, _ []string) error {
		history, err := rehearsal.ReadHistory(ctx, c, *limit)
		if err != nil {
			return err
		}
		suggestions, err := history.Suggest(int(*least))
		switch {
		case err != nil:
			return err
		case *asJSON:
			return listing[replay.Suggestion]{}.print(a, suggestions, true)
		case len(suggestions) == 0:
			fmt.Fprintf(a.stderr, "There is nothing to suggest: no call that a rule could cover has %s and a clean record.\n", count(int(*least), "approval"))
		default:
			fmt.Fprint(a.stdout, "# Nothing has been applied. Copy the rules that you agree with into the settings.\n", replay.YAML(suggestions))
		}
		return nil
	})
	return cmd
}
