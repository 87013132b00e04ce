package guard

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

func git(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

// project returns a repository whose main branch has dropped a commit that the
// remote has and added one of its own, with a changed and an untracked file.
func project(t *testing.T) string {
	if _, err := exec.LookPath("git"); err != nil {
		testenv.Missing(t, "git is not installed")
	}
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	write(t, dir, "src/a.go", "src/b.go", "docs/c.md", "docs/.hidden")
	git(t, dir, "init", "-q", "-b", "main")
	git(t, dir, "add", ".")
	git(t, dir, "commit", "-qm", "First")
	git(t, dir, "commit", "-qm", "Theirs", "--allow-empty")
	git(t, dir, "update-ref", "refs/remotes/origin/main", "HEAD")
	git(t, dir, "commit", "-qm", "Ours", "--allow-empty", "--amend")
	write(t, dir, "src/a.go", "src/new.go")
	return dir
}

// previewOf returns the facts about a command, with DIR for dir and no commit ids.
func previewOf(t *testing.T, dir, command string, budget time.Duration) string {
	call := shell(command)
	call.Workspace = approval.Workspace{Cwd: dir, Root: dir, Home: "/home/u"}
	var facts []string
	for _, m := range impact(t.Context(), New(nil, t.TempDir()).judge(&call).Effects, budget) {
		facts = append(facts, strings.ReplaceAll(m.Text, dir, "DIR"))
	}
	return regexp.MustCompile(`\b[0-9a-f]{7,} `).ReplaceAllString(strings.Join(facts, "\n"), "")
}

func TestThePreviewSaysWhatWouldBeLost(t *testing.T) {
	dir := project(t)
	if err := os.Symlink("src", filepath.Join(dir, "docs", ".link")); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]string{
		"rm -rf src":                   "DIR/src holds 3 file(s), 20 B.\n2 file(s) with uncommitted changes would lose them: src/a.go, src/new.go",
		"rm src/b.go":                  "DIR/src/b.go holds 1 file(s), 5 B.",
		"rm -rf docs/*":                "DIR/docs/* holds 1 file(s), 5 B.",
		"rm -rf docs/.link":            "DIR/docs/.link is a link to src.",
		"rm -rf gone":                  "Nothing is at DIR/gone now.",
		`rm -rf "$SOMEWHERE"`:          "",
		"ssh host rm -rf " + dir:       "",
		"git reset --hard HEAD~1":      "1 file(s) with uncommitted changes would lose them: src/a.go\n1 commit(s) would leave the branch: Ours",
		"git push --force":             "origin/main, as last fetched, would lose 1 commit(s): Theirs",
		"git push -f origin main:main": "origin/main, as last fetched, would lose 1 commit(s): Theirs",
		"git clean -fd src":            "1 untracked file(s) would go, not counting ignored ones: src/new.go",
		"git checkout -- src":          "1 file(s) with uncommitted changes would lose them: src/a.go",
	} {
		if got := previewOf(t, dir, command, time.Minute); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", command, got, want)
		}
	}
	if got, want := previewOf(t, dir, "rm -rf "+dir, time.Minute), "DIR has 1 commit(s) that are on no remote: Ours"; !strings.Contains(got, want) {
		t.Errorf("the whole repository\n got: %s\nwant: %s", got, want)
	}
}

func TestThePreviewRunsNothingThatTheRepositoryOrTheCallNames(t *testing.T) {
	dir, marks := project(t), t.TempDir()
	mark := func(name string) string { return "touch " + filepath.Join(marks, name) }
	for key, value := range map[string]string{
		"core.fsmonitor":        mark("monitor") + "; false",
		"core.pager":            mark("pager"),
		"filter.One.clean":      mark("clean") + "; cat",
		"filter.One.required":   "true",
		"filter.t.w.o.process":  mark("process"),
		"filter.t.w.o.required": "false",
	} {
		git(t, dir, "config", key, value)
	}
	for name, text := range map[string]string{
		".git/info/attributes":         "*.go filter=One\n*.md filter=t.w.o\n",
		".git/hooks/post-index-change": "#!/bin/sh\n" + mark("hook") + "\n",
		// The same size as before, so that git must read them to compare.
		"src/b.go":  "TEXT\n",
		"docs/c.md": "TEXT\n",
	} {
		write(t, dir, name)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	got := previewOf(t, dir, "git reset --hard; rm -rf src $("+mark("call")+")", time.Minute)
	if !strings.Contains(got, "docs/c.md, src/a.go, src/b.go") {
		t.Errorf("the preview is %q", got)
	}
	if ran, _ := os.ReadDir(marks); len(ran) > 0 {
		t.Errorf("the preview ran %v", ran)
	}
	_ = exec.Command("git", "-C", dir, "status").Run() // fails, since the filters are no filters
	if ran, _ := os.ReadDir(marks); len(ran) == 0 {
		t.Error("a plain git status ran nothing either, so this test shows nothing")
	}
}

func TestAPreviewOutOfTimeSaysSo(t *testing.T) {
	if got := previewOf(t, t.TempDir(), "rm -rf src", 0); !strings.Contains(got, "incomplete") {
		t.Errorf("got %q", got)
	}
}
