package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/home"
)

const sample = `# Our settings.
environment: Staging
levels:
  high:
    ttl: 4h  # half a working day
    approvers: [group:ops]
    escalation: [lead, oncall:sre]

rules:
  - name: no-home
    when: >
      tool == "shell" &&
      parameters.command contains "${HOME}"
    then: deny
oncall:
  sre:
    rota: {people: [ana, ben], start: 2030-01-07T09:00:00Z}
`

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fermata.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, path string) *File {
	t.Helper()
	f, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestAFileAsPeopleSaveItMeansTheSame(t *testing.T) {
	want := load(t, write(t, sample))
	if want.Policy.Environment != approval.Staging || !strings.Contains(want.Policy.Rules[0].When, "${HOME}") {
		t.Fatalf("got %+v", want)
	}
	for name, text := range map[string]string{
		"CRLF and a BOM": "\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"blank lines":    "\n\n---\n" + sample + "\n\n",
		"no last break":  strings.TrimSpace(sample),
	} {
		if diff := cmp.Diff(want, load(t, write(t, text))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	for _, text := range []string{"", "# nothing yet\n", "---\n"} {
		got := load(t, write(t, text))
		if diff := cmp.Diff(File{}, *got, cmpopts.IgnoreFields(File{}, "Empty")); diff != "" || got.Empty == nil {
			t.Errorf("%q: Empty is %v: %s", text, got.Empty, diff)
		}
	}
}

func TestAChainMayNameAScheduleBeforeAnyIsSetUp(t *testing.T) {
	f := load(t, write(t, "levels: {high: {escalation: [lead, oncall:sre]}}"))
	if diff := cmp.Diff([]string{"lead", "oncall:sre"}, f.Policy.Levels.High.Escalation); diff != "" {
		t.Error(diff)
	}
}

func TestAMistakeNamesItsLine(t *testing.T) {
	for _, c := range [][3]string{
		{"    ttl: 4h ", "    tll: 4h ", ":5: levels.high.tll: unknown key"},
		{"    ttl: 4h ", "    ttl: 4 ", ":5: levels.high.ttl: JSON value must be string"},
		{"environment: Staging", "Environment: staging", ":2: Environment: unknown key"},
		{"Staging", "stage", `:2: environment: unknown environment "stage"`},
		{"then: deny", "then: block", ":14: rules[0].then: unknown verdict"},
		{"tool ==", "tool = =", ":11: rules[0].when: "},
		{"oncall:sre]", "oncall:dba]", `:7: levels.high.escalation[1]: there is no schedule "dba"`},
		{"oncall:\n", "levels:\n", "line 15: mapping key \"levels\" already defined"},
		{"[group:ops]", "[group:ops", "line "},
		{"oncall:\n", "---\noncall:\n", "second YAML document"},
		{"# Our", "own: {paths: [a]}\n#", ":1: own: unknown key"},
		{"# Our", "\xff\xfe#\x00", "not UTF-8"},
		{"# Our", strings.Repeat("#", home.MaxText), "larger than 1 MiB"},
	} {
		text := strings.ReplaceAll(strings.Replace(sample, c[0], c[1], 1), "\n", "\r\n")
		if _, err := Load(write(t, text)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.30q: got %v, want %q", c[1], err, c[2])
		}
	}
}

func TestAliasesCannotBlowAFileUp(t *testing.T) {
	text := "a: &a [x, x, x, x, x, x, x, x, x, x]\n"
	for c := 'b'; c <= 'm'; c++ {
		text += string(c) + ": &" + string(c) + " [" + strings.Repeat("*"+string(c-1)+", ", 9) + "x]\n"
	}
	if _, err := Load(write(t, text)); err == nil || !strings.Contains(err.Error(), "excessive aliasing") {
		t.Errorf("got %v", err)
	}
}

func TestSecretsComeFromTheEnvironmentOrAFile(t *testing.T) {
	path := write(t, "oncall:\n  sre:\n    pagerduty:\n      schedule: ${file:schedule.txt}\n      token: key-${TEST_TOKEN}\n")
	if err := os.WriteFile(filepath.Join(filepath.Dir(path), "schedule.txt"), []byte("P123\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := load(t, path).Unresolved; err == nil || !strings.Contains(err.Error(), ":5: ") || !strings.Contains(err.Error(), "TEST_TOKEN") {
		t.Errorf("with the variable unset: %v", err)
	}
	t.Setenv("TEST_TOKEN", "a: ${b} #c")
	f := load(t, path)
	if got := f.OnCall["sre"].PagerDuty; got.Schedule != "P123" || got.Token != "key-a: ${b} #c" || f.Unresolved != nil {
		t.Errorf("got %+v, %v", got, f.Unresolved)
	}
}

func TestSetSoloChangesOneThing(t *testing.T) {
	for _, text := range []string{sample, "", "# Our settings.", "levels:\n", "levels: {critical: {quorum: 2, approvers: [group:ops]}} # Our settings.\n"} {
		path := write(t, text)
		want := load(t, path)
		want.Policy.Levels.Critical.Quorum, want.Empty = new(1), nil
		for range 2 {
			if err := SetSolo(path); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(want, load(t, path)); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
		if after, _ := os.ReadFile(path); text == sample && strings.Count(string(after), "# ") != 2 {
			t.Errorf("comments were lost:\n%s", after)
		}
	}
	broken := write(t, "levels: [")
	err := SetSolo(broken)
	if after, _ := os.ReadFile(broken); err == nil || string(after) != "levels: [" {
		t.Errorf("a broken file became %q, with %v", after, err)
	}
}
