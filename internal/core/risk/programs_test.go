package risk_test

import (
	"os"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// An example is a line of testdata/programs.txt, with the heading above it.
type example struct {
	line          int
	want, command string
}

func examples(t testing.TB) []example { return examplesIn(t, "testdata/programs.txt") }

func examplesIn(t testing.TB, file string) []example {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var all []example
	want := ""
	for i, line := range strings.Split(string(data), "\n") {
		if heading, ok := strings.CutPrefix(line, "== "); ok {
			want = heading
		} else if line != "" && line[0] != '#' {
			all = append(all, example{i + 1, want, strings.ReplaceAll(line, "⏎", "\n")})
		}
	}
	return all
}

// outcome returns a verdict and the sentence of the highest effect, as a heading has them.
func outcome(a risk.Assessment) string {
	verdict := "pass "
	if stopped(a) {
		verdict = "hold "
	}
	return verdict + strings.TrimPrefix(a.Effects[0].Sentence.Key, "effect.")
}

func TestWhatProgramsDo(t *testing.T) {
	a := analyzer(t, risk.Settings{})
	for _, e := range examples(t) {
		if got := outcome(a.Assess(shell(e.command), approval.Dev)); got != e.want {
			t.Errorf("programs.txt:%d: %s\n\tgot %s, want %s", e.line, e.command, got, e.want)
		}
	}
}

// A rule that no example reaches is untested, or hidden by a rule above it.
func TestEveryRowAndRuleHasAnExample(t *testing.T) {
	reached := map[any]bool{}
	for _, e := range examples(t) {
		for _, args := range simpleCommands(t, e.command) {
			// Any later argument may be the program that a wrapper or interpreter runs.
			for i := range args {
				u := program.Table{}.Read(args[i:])
				for _, row := range u.Rows() {
					reached[row] = true
				}
				if u.Rule != nil {
					reached[u.Rule] = true
				} else if u.Listed {
					reached[&u.Row.Else] = true
				}
				if !u.Does().Wraps() && u.Listed {
					break
				}
			}
		}
	}
	var check func(path string, rows []program.Program)
	check = func(path string, rows []program.Program) {
		for i := range rows {
			row := &rows[i]
			first, _, _ := strings.Cut(string(row.Names), " ")
			if row.Else == program.AgentHost {
				continue // these rows are made from package hosts, and tested with the built-in denials
			}
			if !reached[row] || row.Else != 0 && !reached[&row.Else] {
				t.Errorf("no example reaches the row, or the Else, of: %s%s", path, first)
			}
			for _, rules := range [][]program.Rule{row.Rules, row.Shared} {
				for j := range rules {
					if !reached[&rules[j]] {
						reached[&rules[j]] = true // report a shared rule once
						t.Errorf("no example reaches the rule: %s%s %s", path, first, rules[j].When)
					}
				}
			}
			check(path+first+" ", row.Commands)
		}
	}
	for _, rows := range program.Families() {
		check("", rows)
	}
}

// simpleCommands returns the arguments of each command in a script, without their quotes.
func simpleCommands(t *testing.T, script string) [][]string {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	var commands [][]string
	syntax.Walk(file, func(n syntax.Node) bool {
		if call, ok := n.(*syntax.CallExpr); ok {
			var args []string
			for _, w := range call.Args {
				args = append(args, strings.Trim(script[w.Pos().Offset():w.End().Offset()], `'"`))
			}
			commands = append(commands, args)
		}
		return true
	})
	return commands
}

// teamPrograms is the example in docs/risk.md, and more.
const teamPrograms = `{"programs": [
	{"names": "shopctl", "remote": true, "valued": "--region", "dry": "--plan", "output": "--report",
	 "commands": [{"names": "sql", "language": "postgresql", "code": "-c", "else": "sql_client"}],
	 "rules": [
		{"when": "orders list|show", "does": "inspects"},
		{"when": "reindex --from-scratch", "does": "destroys"},
		{"when": "with-creds", "does": "runs"}],
	 "else": "changes"},
	{"names": ["Deploy-Preview.sh", "acme-*"], "else": "builds"},
	{"names": "kubectl", "rules": [{"when": "ctx", "does": "inspects"}]},
	{"names": "docker", "else": "inspects"},
	{"names": "fermata-*", "else": "inspects"}
]}`

func TestATeamAddsItsOwnPrograms(t *testing.T) {
	// The rows reach an agent as JSON, so they are written out and read again first.
	var written, cached risk.Settings
	if err := wire.Strict([]byte(teamPrograms), &written); err != nil {
		t.Fatal(err)
	}
	data, err := wire.Marshal(written)
	if err != nil {
		t.Fatal(err)
	}
	if err := wire.Strict(data, &cached); err != nil {
		t.Fatal(err)
	}
	a := analyzer(t, cached)
	for command, want := range map[string]string{
		"shopctl --region eu orders list":        "pass verb_read",
		"./bin/shopctl reindex --from-scratch":   "hold verb_delete",
		"shopctl reindex --from-scratch --plan":  "pass rehearse",
		"shopctl reindex":                        "hold change_remote",
		"shopctl orders list --report ~/.bashrc": "hold change_settings",
		"shopctl sql -c 'DROP TABLE orders'":     "hold sql.drop",
		"shopctl with-creds rm -rf src":          "hold delete_tree",
		"sudo shopctl reindex --from-scratch":    "hold verb_delete",
		"./deploy-preview.sh":                    "pass work",
		"bash deploy-preview.sh":                 "pass work",
		"acme-cache purge":                       "pass work",
		"kubectl -n shop ctx":                    "pass verb_read",
		"kubectl delete pod web":                 "hold verb_delete",
		"docker exec db dropdb shop":             "hold destroy_service",
		"fermata-1 approve 7":                    "hold gate_command",
		"acme-cache ~/.config/fermata/x":         "hold gate_files",
	} {
		if got := outcome(a.Assess(shell(command), approval.Dev)); got != want {
			t.Errorf("%s: got %s, want %s", command, got, want)
		}
	}
}

// Every row that a team can write must be safe to judge by, whatever its reader expects.
func TestNoRowOfATeamsBreaksTheAnalysis(t *testing.T) {
	readers := "by_verbs by_remote_verbs reveals runs_tasks scaffolds lists shows formats creates overwrites removes copies moves syncs " +
		"sql_client console runs runs_text runs_over runs_in"
	for reader := range strings.FieldsSeq(readers) {
		for _, more := range []string{"", `"language": "package.json",`, `"language": "python", "roles": "code",`} {
			var s risk.Settings
			row := `{"programs": [{"names": "acme", ` + more + `"rules": [{"when": "go", "does": "builds ` + reader + `"}], "else": "` + reader + `"}]}`
			if err := wire.Strict([]byte(row), &s); err != nil {
				t.Fatal(err)
			}
			for _, command := range []string{"acme", "acme go", "acme --", "acme -x", "acme '' go", `acme go 'Artisan::call("a")' b`} {
				if got := outcome(analyzer(t, s).Assess(shell(command), approval.Dev)); got == "hold failed" {
					t.Errorf("%s fails by %s", command, row)
				}
			}
		}
	}
}
