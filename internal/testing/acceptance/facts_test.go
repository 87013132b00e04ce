//go:build unix

package acceptance

import (
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
)

// These calls go through the real hook, and nothing runs them.

// holds proposes a command that must wait for a person, and returns its request.
func (w *world) holds(command string) *approval.Request {
	w.Helper()
	w.bash(command, "--wait", "0").ends(2, "pending")
	return w.held(command)
}

func TestTheApproverSeesTheWayToTheHarmAndWhatWouldBeLost(t *testing.T) {
	t.Parallel()
	w := newRepository(t, "", map[string]string{
		".gitignore":   ".env\ndist\n",
		"package.json": `{"scripts": {"setup": "npm run wipe", "wipe": "git clean -fdx", "build": "rm -rf dist"}}`,
	})
	w.writeAll(map[string]string{".env": "A=1\n", "dist/app.js": "built", "notes.md": work})
	w.bash("npm run build").silent()
	out := w.fermata("show", w.holds("npm run setup").ID).ends(0, "package.json", "git clean -fdx", ".env", "notes.md")
	if strings.Contains(out, "dist/app.js") {
		t.Errorf("build output is named as a loss:\n%s", out)
	}
}

func TestAnApprovalGoesBackToPeopleIfMoreWouldBeLost(t *testing.T) {
	t.Parallel()
	w := newRepository(t, "", nil)
	w.writeAll(map[string]string{"notes/old.md": work})
	waiting := w.bash("rm -rf notes")
	r := w.held("rm -rf notes")
	w.writeAll(map[string]string{"notes/new.md": work})
	w.decide(r, approve)

	again := w.held("rm -rf notes")
	if again.ID != r.ID {
		t.Fatalf("request %s became %s", r.ID, again.ID)
	}
	w.fermata("show", r.ID).ends(0, "it would now also lose notes/new.md")
	w.decide(again, approve)
	waiting.ends(0)
	w.wantState(r, approval.Executing)
}

func TestAnApprovalStillHoldsIfLessWouldBeLost(t *testing.T) {
	t.Parallel()
	w := newRepository(t, "", nil)
	w.writeAll(map[string]string{"notes/a.md": work, "notes/b.md": work})
	waiting := w.bash("rm -rf notes")
	r := w.held("rm -rf notes")
	w.remove("project/notes/b.md")
	w.decide(r, approve)
	waiting.ends(0)
}

func TestAnApprovalOrAGrantEndsWhenTheScriptDoesSomethingElse(t *testing.T) {
	t.Parallel()
	const first, second = "git push --force origin main\n", "git push --force origin main\nrm -rf ../photos\n"
	for _, scope := range []approval.Scope{approval.Once, approval.Remember} {
		t.Run(string(scope), func(t *testing.T) {
			t.Parallel()
			w := newRepository(t, "", map[string]string{"ship.sh": first})
			w.write("photos/a.jpg", work)
			w.decide(w.holds("sh ship.sh"), approval.Decision{Decision: approval.Approve, Scope: scope})
			w.writeAll(map[string]string{"ship.sh": second})
			w.fermata("show", w.holds("sh ship.sh").ID).ends(0, "rm -rf ../photos")

			// A comment changes no effect.
			w.writeAll(map[string]string{"ship.sh": "# Ships it.\n" + first})
			w.bash("sh ship.sh", "--wait", "0").ends(0)
		})
	}
}

func TestAfterANoOtherWaysToTheSameLossAsk(t *testing.T) {
	t.Parallel()
	w := newRepository(t, "", map[string]string{"notes/design.md": work, "old.txt": "old"})
	w.writeAll(map[string]string{"notes/ideas.md": work})
	w.bash("rm notes/design.md", "--wait", "0").silent() // Git has it
	refused := w.holds("rm -rf notes")
	w.decide(refused, reject("keep my notes"))

	w.fermata("show", w.holds("rm notes/design.md").ID).ends(0, "refused earlier in this session", refused.ShortID())
	w.claude("PreToolUse", "Write", object{"file_path": w.project + "/notes/design.md", "content": ""}, "--wait", "0").ends(2, "pending")
	w.bash("rm old.txt", "--wait", "0").silent()
	w.bash("cat notes/design.md", "--wait", "0").silent()
}

func TestTheEndOfAPauseDoesNotLetThroughWhatWasRefusedDuringIt(t *testing.T) {
	t.Parallel()
	w := newRepository(t, "", map[string]string{"a.txt": work, "b.txt": work})
	w.fermata("pause", "--all").ends(0)
	refused, same, other := w.holds("rm a.txt"), w.holds("rm -f ./a.txt"), w.holds("rm b.txt")
	w.decide(refused, reject("keep it"))
	w.fermata("resume", "--all").ends(0)
	w.wantState(same, approval.Pending)
	w.wantState(other, approval.Approved)
}
