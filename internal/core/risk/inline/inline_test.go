package inline

import (
	"os"
	"slices"
	"strings"
	"testing"
)

type example struct {
	language   Language
	code, want string
}

func examples(t testing.TB) []example {
	data, err := os.ReadFile("testdata/programs.txt")
	if err != nil {
		t.Fatal(err)
	}
	var all []example
	for _, section := range strings.Split(string(data), "\n== ")[1:] {
		language, rest, _ := strings.Cut(section, "\n")
		code, want, _ := strings.Cut(rest+"\n", "\n--\n")
		l := slices.Index([]string{"python", "javascript", "ruby", "perl"}, language)
		all = append(all, example{Language(l), code, strings.TrimSpace(want)})
	}
	return all
}

func describe(acts []Act) string {
	var lines []string
	for _, a := range acts {
		kind := []string{"", "read", "write", "delete", "delete-tree", "run", "sql", a.Method, "eval"}[a.Kind]
		lines = append(lines, kind+" "+strings.ReplaceAll(strings.TrimSpace(a.Text), unknown, "…"))
	}
	return strings.Join(lines, "\n")
}

func TestWhatProgramsDo(t *testing.T) {
	for _, e := range examples(t) {
		for _, code := range []string{e.code, "\uFEFF" + strings.ReplaceAll(e.code, "\n", "\r\n\r\n")} {
			if got := describe(Read(code, e.language)); got != e.want {
				t.Errorf("%s\n-- got\n%s\n-- want\n%s", code, got, e.want)
				break
			}
		}
	}
}

func TestAnActQuotesItsCall(t *testing.T) {
	if got := Read("x = 1; os.remove('a')  # gone", Python)[0].Source; got != "os.remove('a')" {
		t.Errorf("got %q", got)
	}
}

func TestWhatCannotBeFollowedIsAnEval(t *testing.T) {
	for _, code := range []string{
		"print('unclosed",
		strings.Repeat("(", 2*maxDepth) + strings.Repeat(")", 2*maxDepth),
		strings.Repeat("a = ", 2*maxDepth) + "1",
		"a = 'exec(a)'; exec(a)",
	} {
		if got := describe(Read(code, Python)); got != "eval …" {
			t.Errorf("%.30s: got %q", code, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, e := range examples(f) {
		f.Add(e.code, uint8(e.language))
	}
	f.Fuzz(func(t *testing.T, code string, l uint8) {
		for _, a := range Read(code, Language(l%4)) {
			if a.Kind < ReadFile || a.Kind > Eval || a.Kind != HTTP && a.Method != "" {
				t.Fatalf("malformed: %+v", a)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	const edit = "from pathlib import Path\np = Path('a/b.go')\ns = p.read_text()\nassert 'x' in s\np.write_text(s.replace('x', 'y'))\n"
	b.ReportAllocs()
	for b.Loop() {
		Read(edit, Python)
	}
}

// BenchmarkRepeated shows that the rate holds for 256 KiB of one construct.
func BenchmarkRepeated(b *testing.B) {
	for _, unit := range []string{"a=a+a;", "a=[a,a];b=b or a;", ".f()", "system(a);", "x<<A;", "for ", "'x'+", "a=a+[1];", "if x:\n a='b'\n"} {
		code := "a='x';a" + strings.Repeat(unit, 1<<18/len(unit))
		b.Run(unit, func(b *testing.B) {
			b.SetBytes(4 * int64(len(code)))
			for b.Loop() {
				for l := range Perl + 1 {
					Read(code, l)
				}
			}
		})
	}
}
