package filetree

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

func TestAWalkIgnoresWhatGitDoes(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		testenv.Missing(t, "git is not installed")
	}
	root := t.TempDir()
	write := func(name, text string) {
		name = filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	git := func(args ...string) string {
		out, err := exec.Command("git", append([]string{"-C", root, "-c", "core.excludesFile=" + os.DevNull}, args...)...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	git("init", "--quiet")
	for _, dir := range []string{"", "a/", "b/", "a/a/", "a/b/", "a/a/b/", "[x]/"} {
		for _, name := range []string{"x.go", "y.log", "c", "{c,d}", "#h"} {
			write(dir+name, "")
		}
	}
	patterns := strings.Fields(`* */ *.go *.log a a/ /a b/ /c c/ a/b a/* a/** **/a/b a/**/c **/b/** [!x].* ?.go {c,d} \#h [ a**b x** /*`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		var texts []string
		for _, file := range []string{".gitignore", "a/.gitignore", "[x]/.gitignore", ".git/info/exclude"} {
			text := ""
			for range random.IntN(4) {
				text += []string{"", "", "!"}[random.IntN(3)] + patterns[random.IntN(len(patterns))] + []string{"\n", "\r\n", "  \n"}[random.IntN(3)]
			}
			write(file, text)
			texts = append(texts, text)
		}
		var mu sync.Mutex
		var got []string
		ignore := NewIgnore(root, ReadOuterRules(root, root))
		err := Walker{Root: root, Visit: func(f *Folder) error {
			for _, e := range f.Entries {
				if e.Mode.IsDir() && e.Name != ".git" {
					_ = f.Enter(e)
				} else if !e.Mode.IsDir() && !ignore.Ignored(f.Join(e.Name), false) {
					mu.Lock()
					got = append(got, f.Join(e.Name))
					mu.Unlock()
				}
			}
			return f.Err
		}}.Walk(t.Context())
		want := strings.FieldsFunc(git("ls-files", "-z", "--others", "--exclude-standard"), func(r rune) bool { return r == 0 })
		slices.Sort(got)
		slices.Sort(want)
		if diff := cmp.Diff(strings.Join(want, "\n"), strings.Join(got, "\n")); diff != "" || err != nil {
			t.Fatalf("with the rules %q: %v\n%s", texts, err, diff)
		}
	}
}
