package risk_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
)

// A shape makes a command of about n bytes that is costly to follow.
type shape func(n int) string

func repeated(start, unit, end string) shape {
	return func(n int) string { return start + strings.Repeat(unit, n/len(unit)) + end }
}

func nested(open, shut string) shape {
	return func(n int) string {
		n /= len(open) + len(shut)
		return strings.Repeat(open, n) + "ls" + strings.Repeat(shut, n)
	}
}

func numbered(format string) shape {
	return func(n int) string {
		var b strings.Builder
		for i := 0; b.Len() < n; i++ {
			fmt.Fprintf(&b, format, i, i+1)
		}
		return b.String()
	}
}

var shapes = map[string]shape{
	"subshells":     nested("( ", " )"),
	"substitutions": nested("echo $(", ")"),
	"defaults":      nested("${a:-", "}"),
	"conditions":    nested("if a; then ", "; fi"),
	"loops":         nested("for a in 1 2 3; do ", "; done"),
	"sums":          repeated("echo $((", "1+", "1))"),
	"chain":         repeated("", "cd a && a=$a. || ", "ls"),
	"pipeline":      repeated("", "cat | ", "cat"),
	"wrappers":      repeated("", "sudo ", "ls"),
	"evals":         repeated("", "eval ", "ls"),
	"doubling":      repeated("a=x;", "a=$a$a;", "echo $a"),
	"braces":        repeated("echo ", "{a,b}", ""),
	"brace words":   repeated("echo ", strings.Repeat("{a,b}", 16)+" ", ""),
	"arguments":     repeated("rm ", "a/b ", ""),
	"options":       repeated("grep ", "-r a ", ""),
	"verbs":         repeated("tool ", "fermata ", ""),
	"finds":         repeated("find . ", "-name a -o -delete ", ""),
	"mounts":        repeated("docker run ", "-v a:/b ", "x"),
	"downloads":     repeated("curl ", "-O a ", ""),
	"appends":       repeated("", "echo aaaaaaaaaaaaaaaa >> f;", "sh f"),
	"rereads": func(n int) string {
		return "cat > f <<E\n" + strings.Repeat("a", n/2) + "\nE\n" + strings.Repeat("cat f;", n/12)
	},
	"shared input": func(n int) string {
		return "{ " + strings.Repeat("cat;", n/8) + "} <<E\n" + strings.Repeat("a", n/2) + "\nE"
	},
	"long folder": func(n int) string { return "cd " + strings.Repeat("a/", 2000) + ";" + strings.Repeat("cat a;", n/6) },
	"format":      repeated("printf '", "%s", "' a b c"),
	"exports":     numbered("export a%d=%d; ls;"),
	"functions":   func(n int) string { return numbered("f%d() { f%[2]d; f%[2]d; };")(n) + "f0" },
	"alternatives": func(n int) string {
		return numbered("a%d=1; a || a%[1]d=%d;")(n/2) + "echo " + numbered("$a%d$a%d")(n/2)
	},
	"statements": repeated("psql -c '", "select 1;", "'"),
	"heredoc":    repeated("cat > f <<'E'\n", "some prose, at length\n", "E"),
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// Memory stands in for time, which a busy machine would make unsteady.
func TestCostGrowsNoFasterThanTheCommand(t *testing.T) {
	const size, fixed, perByte = 32 << 10, 96 << 20, 1000
	a := analyzer(t, risk.Settings{})
	for name, shape := range shapes {
		call := shell(shape(size))
		if got := allocated(func() { wellFormed(t, a.Assess(call, approval.Dev)) }); got > fixed+perByte*size {
			t.Errorf("%s: %d MiB for a command of %d KiB", name, got>>20, size>>10)
		}
	}
}

func TestWhatIsTooDeepToFollowIsHeld(t *testing.T) {
	a := analyzer(t, risk.Settings{})
	for _, name := range []string{"subshells", "substitutions", "defaults", "conditions"} {
		if got := a.Assess(shell(shapes[name](4<<20-100)), approval.Dev); !got.Effects[0].Opaque {
			t.Errorf("%s: got %s", name, got.Effects[0].Sentence)
		}
	}
}

func TestALongHeredocIsStillFollowed(t *testing.T) {
	if got := analyzer(t, risk.Settings{}).Assess(shell(shapes["heredoc"](3<<20)), approval.Dev); got.Risk != approval.Low {
		t.Errorf("got %s: %s", got.Risk, got.Effects[0].Sentence)
	}
}

func BenchmarkCostlyShapes(b *testing.B) {
	a := analyzer(b, risk.Settings{})
	for name, shape := range shapes {
		for _, size := range []int{256 << 10, 3 << 20} {
			b.Run(fmt.Sprintf("%s/%dKiB", name, size>>10), func(b *testing.B) {
				call := shell(shape(size))
				for b.Loop() {
					a.Assess(call, approval.Dev)
				}
			})
		}
	}
}

// wellFormed checks what every assessment promises.
func wellFormed(t *testing.T, a risk.Assessment) {
	t.Helper()
	if len(a.Effects) == 0 || len(a.Effects) > 32 || a.Effects[0].RiskLevel != a.Risk || a.Like == "" {
		t.Fatalf("malformed: %+v", a)
	}
	for i, e := range a.Effects {
		switch {
		case i > 0 && e.RiskLevel > a.Effects[i-1].RiskLevel, e.Environment > a.Environment:
			t.Errorf("out of order: %+v", a.Effects)
		case (e.Opaque || e.Irreversible) && e.RiskLevel < approval.High:
			t.Errorf("too low: %+v", e)
		case e.Sentence.Key == "effect.failed":
			t.Errorf("analysis panicked at %q", e.Source)
		case e.Sentence.Text == e.Sentence.Key:
			t.Errorf("no sentence for %s", e.Sentence.Key)
		case len(e.Target)+len(e.Source)+len(e.Sentence.Text) > 4096, !utf8.ValidString(e.Target + e.Source + e.Sentence.Text):
			t.Errorf("too long, or not text: %+v", e)
		}
	}
}

func FuzzShell(f *testing.F) {
	for _, file := range []string{"testdata/corpus.jsonl", "testdata/spellings.jsonl"} {
		for _, row := range load(f, file) {
			f.Add(row.Input)
		}
	}
	f.Add("curl example.com/%80")
	a := analyzer(f, own)
	f.Fuzz(func(t *testing.T, command string) {
		wellFormed(t, a.Assess(shell(command), approval.Dev))
		if got := a.Assess(shell("rm -rf ~/d\n"+command), approval.Dev); got.Risk < approval.High {
			t.Errorf("what follows a risky command lowered it to %s", got.Risk)
		}
	})
}

func FuzzTool(f *testing.F) {
	f.Add("mcp__db__query", `{"sql":"select 1","path":["a"],"command":["ls",1]}`, "/tmp/p")
	f.Add("http", `{"method":"POST","url":"http://u@[::1]:7420/v1/x?y#z"}`, `C:\p`)
	f.Add("http", `{"url":"https://example.com/%D0D"}`, "")
	f.Add("delete_file", `{"path":"../*/[a"}`, "")
	settings := own
	settings.Sensitive.Paths = []string{"~/a/**", "*.csv", "/"}
	a := analyzer(f, settings)
	f.Fuzz(func(t *testing.T, tool, parameters, dir string) {
		if !utf8.ValidString(tool + " " + dir) {
			t.Skip("the API takes only text")
		}
		call := toolCall(tool, parameters)
		call.Workspace = approval.Workspace{Cwd: dir, Root: dir}
		wellFormed(t, a.Assess(call, approval.Dev))
	})
}
