package risk_test

import (
	"os"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
)

// An example is a line of testdata/programs.txt, with the heading above it.
type example struct {
	line          int
	want, command string
}

func examples(t testing.TB) []example {
	t.Helper()
	data, err := os.ReadFile("testdata/programs.txt")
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
