package report

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
)

func TestAPathsChangesAddUp(t *testing.T) {
	// Each word is one call's change to the same path: ! marks an only copy, and ~ one that was undone.
	for story, want := range map[string]string{
		"created changed":           "created by 1",
		"created deleted":           "",
		"created deleted created":   "created by 2",
		"changed deleted":           "deleted by 1",
		"deleted created":           "changed by 1",
		"deleted! created changed":  "changed! by 0",
		"changed! deleted":          "deleted! by 0",
		"created deleted!":          "deleted! by 1", // the person wrote to it in between
		"deleted!~":                 "deleted!~ by 0",
		"deleted!~ changed":         "changed by 1",
		"changed deleted!~":         "changed by 0",
		"changed!~ changed~":        "changed!~ by 0",
		"changed! changed~ deleted": "deleted! by 0",
	} {
		var outcomes []Outcome
		undo := approval.Undo{ID: "u", Changes: approval.Changes{Files: []approval.ChangedFile{{Path: "f"}}}}
		for i, word := range strings.Fields(story) {
			f := approval.ChangedFile{Path: "f", Change: approval.ChangeKind(strings.TrimRight(word, "!~")), OnlyCopy: strings.Contains(word, "!")}
			outcomes = append(outcomes, Outcome{RequestID: strconv.Itoa(i), OK: true, Changes: approval.Changes{Files: []approval.ChangedFile{f}, Count: 1}})
			if strings.Contains(word, "~") {
				undo.Undone = append(undo.Undone, strconv.Itoa(i))
			}
		}
		b, got := NewBuilder(approval.Execution{}, []approval.Undo{undo}), ""
		for _, o := range outcomes {
			b.AddOutcome(&o)
		}
		for _, f := range b.Report(0).Files {
			got += fmt.Sprint(f.Change, map[bool]string{true: "!"}[f.OnlyCopy], map[bool]string{true: "~"}[f.Undone], " by ", f.RequestID)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", story, got, want)
		}
	}
}

func TestAnAgentAddsNothingToTheCommandThatResumesIt(t *testing.T) {
	for _, c := range []struct{ host, id, root, want string }{
		{"codex", "019a-7f", "/srv/app", "cd /srv/app && codex resume 019a-7f"},
		{"claude", "s", "/srv/a; touch b", "cd '/srv/a; touch b' && claude --resume s"},
		{"claude", "s", "-", "claude --resume s"},
		{"claude", "s; touch b", "/srv", ""},
		{"claude", "--help", "/srv", ""},
		{"touch b", "s", "/srv", ""},
	} {
		call := approval.Call{ExecutionID: c.id, Labels: map[string]string{"host": c.host}, Workspace: approval.Workspace{Root: c.root}}
		if got := Resume(&call); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
