package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/internal/agent/snapshot"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/home"
)

// afterBriefCall returns a project in which a program has deleted the file lost, and more
// files have appeared than a plan usually lists. The last of them is "mine".
func afterBriefCall(t *testing.T) *snapshot.Project {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store := snapshot.Open(home.Dirs{Data: t.TempDir(), Config: t.TempDir(), Cache: t.TempDir()}, policy.Snapshots{})
	project := store.Project(t.TempDir())
	write := func(name string) {
		must(os.WriteFile(filepath.Join(project.Root, name), []byte("the text of "+name), 0o600))
	}
	write("lost")
	_, err := project.Begin(t.Context(), snapshot.Call{Key: "call", Timeout: time.Hour, Scope: snapshot.Scope{Whole: true}})
	must(err)
	for i := range maxPlanLines {
		write(fmt.Sprint("a", i))
	}
	write("mine")
	must(os.Remove(filepath.Join(project.Root, "lost")))
	_, err = store.End(t.Context(), "call")
	must(err)
	return project
}

func TestUndoAsksAboutTheFilesThatACallDidNotName(t *testing.T) {
	for answers, want := range map[string]struct{ restored, kept bool }{
		"y\n":         {restored: true},
		"k\ny\n":      {restored: true, kept: true},
		"Keep\nyes\n": {restored: true, kept: true},
		"K\n":         {kept: true},
		"k\nk\n":      {kept: true},
		"\n":          {kept: true},
	} {
		project, out := afterBriefCall(t), new(strings.Builder)
		a := &app{stdin: strings.NewReader(answers), stdout: out, stderr: out, getenv: func(string) string { return "" }}
		plan, err := project.Plan(t.Context(), snapshot.Selection{})
		if err != nil {
			t.Fatal(err)
		}
		if a.printUndoPlan(project, plan, false); !strings.Contains(out.String(), "? remove    mine\n") || !strings.Contains(out.String(), "  restore   lost") {
			t.Fatalf("the plan is:\n%s", out)
		}
		if listed := undoJSON(&snapshot.Record{Changes: plan.Steps}, nil).Presumed; !slices.Contains(listed, "mine") || slices.Contains(listed, "lost") {
			t.Fatalf("a dry run's JSON has these as presumed: %v", listed)
		}
		if plan, err = a.agreeUndo(t.Context(), project, plan, snapshot.Selection{}); err == nil {
			_, err = project.Apply(t.Context(), plan)
		}
		_, lost := os.Stat(filepath.Join(project.Root, "lost"))
		_, removed := os.Stat(filepath.Join(project.Root, "mine"))
		if (lost == nil) != want.restored || (err == nil) != want.restored || (removed == nil) != want.kept {
			t.Errorf("after %q: %v, %v and %v; want %+v", answers, err, lost, removed, want)
		}
	}
}
