package risk_test

import (
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
)

func onWindows(text string) *approval.Call {
	text, anyLanguage := strings.CutPrefix(text, "any: ")
	call := shell(text)
	call.Workspace = approval.Workspace{Cwd: `C:\Users\dev\shop`, Root: `C:\Users\dev\shop`, Home: `C:\Users\dev`}
	if !anyLanguage {
		call.Labels = map[string]string{approval.ShellLabel: approval.PowerShell}
	}
	return call
}

func TestPowerShellAndCmd(t *testing.T) {
	a := analyzer(t, risk.Settings{})
	for _, e := range examplesIn(t, "testdata/windows.txt") {
		for _, text := range []string{e.command, strings.ReplaceAll(e.command, "\n", "\r\n")} {
			found := a.Assess(onWindows(text), approval.Dev)
			if got := outcome(found); got != e.want && !strings.HasPrefix(got, e.want+" ") {
				t.Errorf("windows.txt:%d: %s\n\tgot %s, want %s: %s", e.line, text, got, e.want, found.Effects[0].Sentence.Text)
				break
			}
		}
	}
}

func TestHugeOrDeepPowerShellAndCmdAreHeld(t *testing.T) {
	a := analyzer(t, risk.Settings{})
	for _, text := range []string{
		strings.Repeat("(", 1<<20), strings.Repeat(`"$(`, 1<<18), strings.Repeat("{[a(", 1<<18), strings.Repeat("1,", 1<<20) + "1",
		"$a = 'x'; " + strings.Repeat(`$a = "$a$a"; `, 64), "function f { f; f }; f", "$s = 'iex $s'; iex $s",
		strings.Repeat("foreach ($a in 1,2,3,4) {", 40) + strings.Repeat("}", 40),
		"cmd /c '" + strings.Repeat("call ", 1<<18) + "dir'", "cmd /c '" + strings.Repeat("cmd /c ", 1<<17) + "dir'",
	} {
		if found := a.Assess(onWindows(text), approval.Dev); !stopped(found) || found.Effects[0].Sentence.Key == "effect.failed" {
			t.Errorf("%.40s: %s", text, found.Effects[0].Sentence.Text)
		}
	}
}

// Whatever comes first, the analysis does not fail, and a line after it is never lost: either
// that line is found, or the text is not understood.
func FuzzPowerShell(f *testing.F) {
	for _, e := range examplesIn(f, "testdata/windows.txt") {
		f.Add(e.command)
	}
	a := analyzer(f, risk.Settings{})
	f.Fuzz(func(t *testing.T, text string) {
		for _, call := range []string{text, "cmd /c '" + strings.ReplaceAll(text, "'", "''") + "'"} {
			if found := a.Assess(onWindows(call), approval.Dev); strings.Contains(outcome(found), "failed") {
				t.Fatalf("the analysis of %q failed", call)
			}
		}
		text = strings.TrimPrefix(text, "any: ") + "\n\n;git reset --hard"
		if found := a.Assess(onWindows(text), approval.Dev); !stopped(found) && !redefines(strings.ToLower(text)) {
			t.Fatalf("%q passes", text)
		}
	})
}

// redefines reports whether text may define a function called git.
func redefines(text string) bool {
	return strings.Contains(text, "function") || strings.Contains(text, "filter")
}
