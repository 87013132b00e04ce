package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

type files = map[string]string

// A world is a home folder with a project and a store.
type world struct {
	testing.TB
	*Project
	home string
	// ahead is how far the store's clock has been moved on.
	ahead time.Duration
}

func newWorld(t testing.TB, limits policy.Snapshots, content files) *world {
	t.Helper()
	w := &world{TB: t, home: resolve(t.TempDir())}
	w.openStore(filepath.Join(w.home, "data"), limits)
	w.must(os.Mkdir(w.Root, 0o755))
	w.write(content)
	return w
}

func (w *world) openStore(data string, limits policy.Snapshots) {
	store := Open(home.Dirs{Data: data}, limits)
	store.now = func() time.Time { return time.Now().Add(w.ahead) }
	w.Project = store.Project(filepath.Join(w.home, "project"))
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) path(name string) string { return filepath.Join(w.Root, name) }

func (w *world) write(content files) {
	w.Helper()
	for name, text := range content {
		w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
		w.must(os.WriteFile(w.path(name), []byte(text), 0o644))
	}
}

func (w *world) remove(names ...string) {
	w.Helper()
	for _, name := range names {
		w.must(os.RemoveAll(w.path(name)))
	}
}

func (w *world) git(args ...string) {
	w.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		testenv.Missing(w, "git is not installed")
	}
	cmd := exec.Command("git", append([]string{"-C", w.Root, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

// commit makes the project a repository that has all its present files.
func (w *world) commit() {
	w.Helper()
	w.git("init", "-q")
	w.git("add", ".")
	w.git("commit", "-qm", "First")
}

// tree describes every name in the project, with its mode and content.
func (w *world) tree() files {
	w.Helper()
	tree := files{}
	w.walk(func(name string, mode fs.FileMode, content string) { tree[name] = fmt.Sprint(mode, " ", content) })
	return tree
}

// contents returns the text of each regular file in the project.
func (w *world) contents() files {
	w.Helper()
	all := files{}
	w.walk(func(name string, mode fs.FileMode, content string) {
		if mode.IsRegular() {
			all[name] = content
		}
	})
	return all
}

func (w *world) walk(visit func(name string, mode fs.FileMode, content string)) {
	w.Helper()
	w.must(filepath.Walk(w.Root, func(path string, info fs.FileInfo, err error) error {
		var content []byte
		switch {
		case err != nil || path == w.Root:
			return err
		case info.Name() == ".git":
			return fs.SkipDir
		case info.Mode().IsRegular():
			content, err = os.ReadFile(path)
		case info.Mode()&fs.ModeSymlink != 0:
			var target string
			target, err = os.Readlink(path)
			content = []byte(target)
		}
		visit(w.key(path), info.Mode(), string(content))
		return err
	}))
}

func (w *world) wantTree(want files) {
	w.Helper()
	if diff := cmp.Diff(want, w.tree()); diff != "" {
		w.Fatalf("the project differs (-want +got):\n%s", diff)
	}
}

func (w *world) wantContents(want files) {
	w.Helper()
	if diff := cmp.Diff(want, w.contents()); diff != "" {
		w.Fatalf("the files differ (-want +got):\n%s", diff)
	}
}

// begin starts a call of an execution. It may change the named paths or, with none, anything.
func (w *world) begin(execution string, named ...string) *Snapshot {
	w.Helper()
	id := newID()
	c := Call{ID: id, Key: id, Execution: execution, Timeout: time.Hour, Scope: Scope{Whole: len(named) == 0}}
	for _, name := range named {
		c.Paths = append(c.Paths, w.path(name))
	}
	s, err := w.Begin(w.Context(), c)
	w.must(err)
	return s
}

func (w *world) finish(s *Snapshot) *Record {
	w.Helper()
	r, err := w.store.End(w.Context(), s.ID)
	w.must(err)
	return r
}

// call runs change as a call of the execution "run".
func (w *world) call(change func(), named ...string) *Record {
	w.Helper()
	s := w.begin("run", named...)
	change()
	return w.finish(s)
}

func (w *world) undo(sel Selection) *Result {
	w.Helper()
	plan, err := w.Plan(w.Context(), sel)
	w.must(err)
	result, err := w.Apply(w.Context(), plan)
	w.must(err)
	return result
}

var errKilled = errors.New("killed")

// killedAfter runs f, and stops it dead after some steps of an undo. It reports
// whether it came to that. Nothing is tidied up but the lock, as after a real kill.
func (w *world) killedAfter(steps int, f func()) (killed bool) {
	w.store.afterStep = func() {
		if steps--; steps <= 0 {
			panic(errKilled)
		}
	}
	defer func() {
		w.store.afterStep = nil
		p := recover()
		if killed = p != nil; killed && p != any(errKilled) {
			panic(p)
		}
	}()
	f()
	return false
}

// wantLost checks which only copies a record says were lost. Names are sorted, with spaces between.
func (w *world) wantLost(r *Record, want string) {
	w.Helper()
	var lost []string
	for _, f := range r.Report().Files {
		if f.OnlyCopy {
			lost = append(lost, f.Path)
		}
	}
	if got := strings.Join(lost, " "); got != want {
		w.Errorf("the lost only copies are %q, want %q", got, want)
	}
}

// wantLeft checks what an undo left alone, by the key of each reason.
func (w *world) wantLeft(r *Result, want files) {
	w.Helper()
	got := files{}
	for _, left := range r.Left {
		got[string(left.Path)] = strings.TrimPrefix(left.Why.Key, "undo.left_")
	}
	if !maps.Equal(got, want) {
		w.Errorf("left alone: %v, want %v", r.Left, want)
	}
}
