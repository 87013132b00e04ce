package rehearsal_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/cli/rehearsal"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/replay"
)

// failures runs cases against settings.
func failures(t *testing.T, settings, cases string) (failures []string) {
	t.Helper()
	p, err := policy.Compile(policyOf(t, settings))
	check(t, err)
	suite, err := rehearsal.LoadSuite(file(t, cases))
	check(t, err)
	for _, r := range suite.Run(p) {
		if !r.Passed {
			_, failure, _ := strings.Cut(r.Failure, "file.yaml:")
			failures = append(failures, failure)
		}
	}
	return failures
}

func TestEveryRecipeDoesWhatItsCasesSay(t *testing.T) {
	page, err := os.ReadFile("../../../docs/policy-recipes.md")
	check(t, err)
	yamlBlock := regexp.MustCompile("(?s)```yaml\n(.*?)```")
	for _, recipe := range strings.Split(string(page), "\n## ")[1:] {
		name, _, _ := strings.Cut(recipe, "\n")
		t.Run(name, func(t *testing.T) {
			blocks := yamlBlock.FindAllStringSubmatch(recipe, -1)
			if len(blocks) != 2 {
				t.Fatalf("it has %d blocks, want settings and cases", len(blocks))
			}
			for _, failure := range failures(t, blocks[0][1], blocks[1][1]) {
				t.Error(failure)
			}
			if failures(t, "{}", blocks[1][1]) == nil {
				t.Error("its cases pass without its settings")
			}
		})
	}
}

func TestCasesSetTheTimeAndSpendBudgets(t *testing.T) {
	got := failures(t, `timezone: Asia/Shanghai
rules: [{name: mornings, when: now.hour == 9, then: allow, budget: {per: 1h, calls: 3}}]`, `now: 2027-03-19 09:00:00
cases:
  - {tool: frobnicate, verdict: allow}
  - {tool: frobnicate, now: 2027-03-19T01:30:00Z, repeat: 5, verdict: allow}
  - {tool: frobnicate, now: 2027-03-20 9:05, verdict: allow, observed: deny}
  - {tool: frobnicate, now: 19/03/2027, verdict: ask}`)
	want := []string{
		"4: cases[1]: at call 3 of 5, the verdict is ask, not allow",
		"5: cases[2]: the observed verdict is none, not deny",
		`6: cases[3]: now: "19/03/2027" is not a time such as 2027-03-15 14:30, or 2027-03-15T14:30:00+08:00`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func changes(t *testing.T, c *replay.Comparison, err error) (got []string) {
	t.Helper()
	check(t, err)
	for _, c := range c.Changes {
		got = append(got, fmt.Sprintf("%s>%s %d %s %s", c.From.Verdict, c.To.Verdict, c.Count, c.Example.Parameters, c.Rule))
	}
	return got
}

func TestReplaySpendsBudgetsInOrderAndAtEachCallsTime(t *testing.T) {
	const active = `rules: [{name: few, when: 'true', then: allow, budget: {per: 1h, calls: 3}}]`
	o := newOffice(t, active)
	o.Advance(o.Now().Truncate(24 * time.Hour).Add(24 * time.Hour).Sub(o.Now()))
	for i := range 4 {
		o.live(shell(fmt.Sprint("ls ", i)), yes)
	}
	o.Advance(time.Hour)
	o.live(shell("ls 4"), yes)
	for candidate, want := range map[string][]string{
		active:                               nil,
		strings.Replace(active, "3", "2", 1): {`allow>ask 1 {"command":"ls 2"} few`},
		`rules: [{name: late, when: now.hour == 1, then: deny}]`: {`ask>allow 1 {"command":"ls 3"} `, `allow>deny 1 {"command":"ls 4"} late`},
	} {
		comparison, err := o.history(0).Replay(policyOf(t, candidate))
		if got := changes(t, comparison, err); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", candidate, got)
		}
	}
}

func TestObservedListsWhatWouldHaveHappened(t *testing.T) {
	o := newOffice(t, `{observe_agents: [bot], rules: [{name: no-ls, when: 'parameters.command == "ls"', then: deny, observe_only: true}]}`)
	o.live(shell("ls"), yes, yes)
	o.live(shell("pwd"), yes)
	o.live(shell("rm -rf ../x"), yes)
	comparison, err := o.history(0).Observed()
	want := []string{`allow>deny 2 {"command":"ls"} no-ls`, `allow>ask 1 {"command":"rm -rf ../x"} `}
	if got := changes(t, comparison, err); !slices.Equal(got, want) || comparison.Before[approval.Allow] != 4 || comparison.After[approval.Allow] != 1 {
		t.Errorf("got %q, %v, %v", got, comparison.Before, comparison.After)
	}
}
