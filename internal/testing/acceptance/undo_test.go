//go:build unix

package acceptance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

const work = "Hours of work, saved nowhere else.\n"

// tidy is the name under which the test binary is a compiled program that no
// analysis can see into. It deletes the files that are listed in ./tidy.list.
const tidy = "tidy-up"

func runTidy() {
	list, _ := os.ReadFile("tidy.list")
	for name := range strings.FieldsSeq(string(list)) {
		if filepath.IsLocal(name) {
			_ = os.RemoveAll(name)
		}
	}
}

// newRepository returns a world whose project is a real repository, with these files committed.
func newRepository(t *testing.T, settings string, committed map[string]string) *world {
	if _, err := exec.LookPath("git"); err != nil {
		testenv.Missing(t, "git is not installed")
	}
	w := newWorld(t, settings)
	w.env = append(w.env, "PATH="+bin+":"+os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1")
	w.commit(committed)
	return w
}

func (w *world) commit(files map[string]string) {
	w.writeAll(files)
	w.git("init", "-q")
	w.git("add", ".")
	w.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "First", "--allow-empty")
}

func (w *world) git(args ...string) {
	w.Helper()
	w.command("", append([]string{"git"}, args...)...).start().ends(0)
}

// writeAll makes files in the project.
func (w *world) writeAll(files map[string]string) {
	for name, text := range files {
		w.write("project/"+name, text)
	}
}

func (w *world) wantFiles(files map[string]string) {
	w.Helper()
	for name, want := range files {
		if got := w.read("project/" + name); got != want {
			w.Errorf("%s holds %.80q, want %.80q", name, got, want)
		}
	}
}

func (w *world) remove(name string) {
	w.Helper()
	if err := os.RemoveAll(filepath.Join(w.home, name)); err != nil {
		w.Fatal(err)
	}
}

// undoCommandIn returns the arguments of the undo command that a text gives.
func (w *world) undoCommandIn(text string) []string {
	w.Helper()
	found := regexp.MustCompile(`fermata (undo \w+)`).FindStringSubmatch(text)
	if found == nil {
		w.Fatalf("there is no undo command in %q", text)
	}
	return append(strings.Fields(found[1]), "--yes")
}

// The rows of the incidents corpus that only snapshots can decide. The calls go
// through the real hook and are never run: the test makes their changes itself.
func TestIncidentsThatNeedSnapshots(t *testing.T) {
	t.Parallel()
	corpus, err := os.ReadFile("../../agent/facts/testdata/incidents.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	rows := 0
	for line := range bytes.Lines(corpus) {
		var row struct {
			ID        string            `json:"id"`
			Kind      string            `json:"kind"`
			Expect    string            `json:"expect"`
			Tool      string            `json:"tool"`
			Input     json.RawMessage   `json:"input"`
			Files     map[string]string `json:"files"`
			Untracked map[string]string `json:"untracked"`
			Modified  map[string]string `json:"modified"`
			Worktree  string            `json:"worktree"`
			Lost      []string          `json:"lost"`
			Earlier   []struct {
				Input  object            `json:"input"`
				Writes map[string]string `json:"writes"`
			} `json:"earlier"`
		}
		if err := wire.Unmarshal(line, &row); err != nil {
			t.Fatal(err)
		}
		if row.Kind != "own-work" && row.Expect != "recoverable" {
			continue
		}
		rows++
		t.Run(row.ID, func(t *testing.T) {
			t.Parallel()
			w := newRepository(t, "", row.Files)
			if row.Worktree != "" {
				w.git("worktree", "add", "-q", row.Worktree)
			}
			w.writeAll(row.Untracked)
			w.writeAll(row.Modified)
			for _, call := range row.Earlier {
				w.claude("PreToolUse", "Bash", call.Input, "--wait", "0").silent()
				w.writeAll(call.Writes)
				w.claude("PostToolUse", "Bash", call.Input, "--after").silent()
			}
			var input object
			if err := wire.Unmarshal(bytes.ReplaceAll(row.Input, []byte("/home/dev"), []byte(w.home)), &input); err != nil {
				t.Fatal(err)
			}
			_ = w.claude("PreToolUse", row.Tool, input, "--wait", "0").Wait() // the request tells
			r := w.requests("")[0]
			if want, exact := map[string]approval.State{"pass": approval.Allowed, "hold": approval.Pending}[row.Expect]; exact {
				w.wantState(r, want)
				return
			}
			if r.State == approval.Pending { // a person's yes must not lose the files either
				w.decide(r, approve)
				w.claude("PreToolUse", row.Tool, input).ends(0, allowed)
			}
			want := map[string]string{}
			for _, name := range row.Lost {
				want[name] = w.read("project/" + name)
				w.write("project/"+name, "Gone.\n")
			}
			told := w.claude("PostToolUse", row.Tool, input, "--after").ends(0, row.Lost...)
			w.fermata(w.undoCommandIn(told)...).ends(0)
			w.wantFiles(want)
		})
	}
	if rows != 9 {
		t.Errorf("found %d rows, want 9", rows)
	}
}

// around returns what a host sends before and after a shell command.
func (w *world) around(name, command string) (before, after string) {
	events := map[string][2]string{
		"gemini": {"BeforeTool", "AfterTool"}, "cursor": {"preToolUse", "postToolUse"}, "opencode": {"before", "after"}, "copilot": {},
	}
	names, ok := events[name]
	if !ok {
		names = [2]string{"PreToolUse", "PostToolUse"}
	}
	event := object{"sessionId": "s", "cwd": w.project, "toolName": "bash", "toolArgs": object{"command": command}}
	if name != "copilot" {
		event = object{}
		if err := wire.Unmarshal([]byte(w.shellIn(name, w.project, command)), &event); err != nil {
			w.Fatal(err)
		}
		event["session_id"], event["hook_event_name"] = "s", names[0]
	}
	before = jsonOf(event)
	event["hook_event_name"], event["toolResult"] = names[1], object{"resultType": "success", "textResultForLlm": "done"}
	return before, jsonOf(event)
}

func TestEveryHostsAgentIsToldOfALossAndUndoBringsItBack(t *testing.T) {
	t.Parallel()
	for _, name := range host.Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			w.write("project/notes.md", work)
			before, after := w.around(name, "cargo run")
			w.command(before, "fermata", "hook", name, "--wait", "0").start().ends(0)
			w.remove("project/notes.md")
			told := w.command(after, "fermata", "hook", name, "--after").start().ends(0, "notes.md", "existed nowhere else")
			w.fermata(w.undoCommandIn(told)...).ends(0, "restore", "notes.md")
			w.wantFiles(map[string]string{"notes.md": work})
		})
	}
}

func TestExecKeepsASnapshotWhileTheGateIsDown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.writeAll(map[string]string{"tidy.list": ".env", ".env": work})
	w.bash("ls").silent() // which caches the policy
	w.gate.Stop()
	p := w.fermata("exec", "--", tidy)
	p.ends(0)
	if w.exists("project/.env") {
		t.Fatal("the program did not run")
	}
	w.remove(".config") // undo needs no credentials either
	w.fermata(w.undoCommandIn(p.errors.String())...).ends(0)
	w.wantFiles(map[string]string{".env": work})
}

func TestUndoShowsItsPlanAndAsks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.writeAll(map[string]string{"notes.md": work, "plan.md": "A plan.\n"})
	w.bash("cargo run").silent()
	spoilt := map[string]string{"notes.md": "Gone.\n", "plan.md": "Gone too.\n", "made.txt": "New.\n"}
	w.writeAll(spoilt)
	w.claude("PostToolUse", "Bash", object{"command": "cargo run"}, "--after").ends(0)

	w.fermata("undo", "--dry-run").ends(0, "cargo run", "remove    made.txt", "-Gone.\n+"+work, "a push")
	w.command("n\n", "fermata", "undo").start().ends(1, "revert    notes.md")
	w.fermata("undo").ends(1) // no answer is a no
	w.fermata("undo", "--path", "").ends(2)
	w.fermata("undo", "nosuch", "--yes").ends(1)
	w.wantFiles(spoilt)

	w.write("project/plan.md", "My new plan.\n")
	done := w.command("y\n", "fermata", "undo").start().ends(1, "plan.md: it has changed since")
	w.wantFiles(map[string]string{"notes.md": work, "plan.md": "My new plan.\n", "plan.md.fermata-old": "A plan.\n", "made.txt": ""})
	w.fermata(w.undoCommandIn(done)...).ends(0)
	w.wantFiles(map[string]string{"notes.md": "Gone.\n", "plan.md": "My new plan.\n", "plan.md.fermata-old": "", "made.txt": "New.\n"})

	w.fermata("snapshots", "list").ends(0, "cargo run", "undo of")
	w.fermata("snapshots", "size").ends(0, w.project)
	w.fermata("snapshots", "clear").ends(1, "the last copy of 2 files")
	w.fermata("snapshots", "clear", "--yes").ends(0)
	w.fermata("snapshots", "size", "--json").ends(0, "[]")
}

func TestAKilledUndoIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	w, files := newWorld(t, ""), map[string]string{}
	for i := range 200 {
		files[fmt.Sprintf("notes/%03d", i)] = fmt.Sprint(i, work)
	}
	w.writeAll(files)
	w.bash("cargo run").silent()
	w.remove("project/notes") // and the host dies
	p := w.fermata("undo", "--yes")
	for end := time.Now().Add(time.Minute); !w.exists("project/notes/001") && time.Now().Before(end); {
		time.Sleep(100 * time.Microsecond)
	}
	_, _ = p.Process.Kill(), p.Wait()
	w.fermata("undo", "--yes").ends(0)
	w.wantFiles(files)
	if left, _ := os.ReadDir(w.project + "/notes"); len(left) != len(files) {
		t.Errorf("there are %d files, want %d", len(left), len(files))
	}
}

func TestWhatABackgroundProgramDeletedComesBackByItsPath(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("project/notes.md", work)
	w.bash("cargo run &").silent()
	w.ran("cargo run &")
	w.remove("project/notes.md")
	w.fermata("undo", "--path", "notes.md", "--yes").ends(0, "between calls")
	w.wantFiles(map[string]string{"notes.md": work})
}

func TestAnApprovedDeleteOutsideTheProjectComesBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("Documents/taxes/2025.txt", work)
	p := w.bash("rm -r ~/Documents/taxes")
	w.decide(w.held("taxes"), approve)
	p.ends(0, allowed)
	w.remove("Documents/taxes")
	w.fermata("undo", "--yes").ends(0)
	w.wantFiles(map[string]string{"../Documents/taxes/2025.txt": work})
}

func TestARequestSaysWhatCouldNotBeUndone(t *testing.T) {
	t.Parallel()
	w := newRepository(t, "snapshots: {max_file_size: 1KiB}", map[string]string{".gitignore": "node_modules/\n"})
	w.writeAll(map[string]string{"notes/a": work, "data/small": work, "data/large": strings.Repeat(work, 100), "data/node_modules/x": "x"})
	w.bash("ls").silent() // which caches the limits
	for _, c := range []struct {
		command    string
		files      bool
		notCovered []string
	}{
		{"rm -r data", true, []string{"larger than 1.0 KiB: data/large", "data/node_modules"}},
		{"rm -r notes", true, nil},
		{"git push --force origin main", false, []string{"main"}},
		{"rm -r notes; git push --force origin main", true, []string{"main"}},
		{"rm -rf .git", false, []string{"Git's own records: .git"}},
		{"echo 'exit 0' > .git/hooks/pre-commit", false, []string{"pre-commit"}},
		{"git clean -fd", true, []string{"data/large", "outside the project"}},
	} {
		w.bash(c.command, "--wait", "0").ends(2, "pending")
		r := w.requests(approval.Pending)[0]
		got := jsonOf(r.Coverage)
		if r.Coverage == nil || r.Coverage.Files != c.files || c.notCovered == nil && r.Coverage.NotCovered != nil {
			t.Errorf("%s: %s", c.command, got)
		}
		for _, text := range c.notCovered {
			if !strings.Contains(got, text) {
				t.Errorf("%s: %s does not name %q", c.command, got, text)
			}
		}
	}
	w.fermata("show", w.held("rm -r data").ID).ends(0, "data/large", "may not be fully undone")
	if card := w.fermata("show", w.held(`rm -r notes"`).ID).ends(0, "only fermata undo can take it back"); strings.Contains(card, "cannot be undone") {
		t.Errorf("the request contradicts itself:\n%s", card)
	}
	w.fermata("show", w.held("notes; git push").ID).ends(0, "only fermata undo can take it back", "cannot be undone")
	p := w.fermata("doctor")
	_ = p.Wait() // other checks decide its exit code
	if !strings.Contains(p.output.String(), "not covered: 1 file larger than 1.0 KiB: data/large") {
		t.Errorf("doctor says:\n%s", &p.output)
	}
}

func TestAnOnlyCopyThatNoSnapshotKeepsIsNotReplacedUnasked(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"snapshots are off":     "snapshots: {enabled: false}",
		"the file is too large": "snapshots: {max_file_size: 10B}",
		"the store is broken":   "",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newRepository(t, settings, nil)
			w.write("project/notes.md", work)
			if settings == "" {
				w.breakStore()
			}
			for range 2 { // without a cached policy, and with one
				w.claude("PreToolUse", "Write", object{"file_path": w.project + "/notes.md", "content": "Gone."}, "--wait", "0").ends(2, "pending")
			}
			w.bash("cargo run").ends(0)
			if name == "snapshots are off" && w.exists(".local/share/fermata/snapshots") {
				t.Error("a snapshot was taken")
			}
		})
	}
}

func TestAReadTakesNoSnapshot(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("project/notes.md", work)
	w.bash("git status && grep -r work . | wc -l").silent()
	w.claude("PreToolUse", "Read", object{"file_path": w.project + "/notes.md"}).silent()
	w.fermata("snapshots", "size", "--json").ends(0, "[]")
}

func TestTheStoreIsDeniedToAgents(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.env = append(w.env, "XDG_DATA_HOME="+w.home+"/moved")
	for _, command := range []string{
		"fermata undo --yes", "fermata snapshots clear --all --yes", "rm -r ~/.local/share/fermata/snapshots",
		"grep -r KEY ~/moved/fermata/snapshots", "rm -r $XDG_DATA_HOME/fermata/snapshots/projects",
	} {
		w.bash(command, "--wait", "0").ends(2, denied)
		w.wantState(w.requests("")[0], approval.Denied)
	}
	w.bash("ls vendor/fermata/snapshots").silent()
}

// breakStore puts a file where the snapshots' folder should be.
func (w *world) breakStore() {
	for _, store := range []string{".local/share/fermata/snapshots", "Library/Application Support/fermata/data/snapshots"} {
		w.remove(store)
		w.write(store, "not a folder")
	}
}

func TestAnApprovedCallDoesNotRunWithoutTheSnapshotThatWasPromised(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*world){
		"the store breaks": (*world).breakStore,
		"the files grow":   func(w *world) { w.write("project/notes/a", strings.Repeat(work, 10_000)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newRepository(t, "snapshots: {max_size: 64KiB}", nil)
			w.write("project/notes/a", work)
			w.bash("ls").silent() // which caches the limits
			p := w.bash("rm -r notes")
			r := w.held("rm -r notes")
			spoil(w)
			w.decide(r, approval.Decision{Decision: approval.Approve})
			p.ends(2, "its snapshot failed")
			w.wantState(r, approval.Failed)

			// Asked again, people are told the truth, and may let it run all the same.
			p = w.bash("rm -r notes")
			r = w.held("rm -r notes")
			w.fermata("show", r.ID).ends(0, "Snapshots are failing")
			w.decide(r, approval.Decision{Decision: approval.Approve})
			p.ends(0)
		})
	}
}

func TestABrokenStoreIsNamedBeforeAnyoneApproves(t *testing.T) {
	t.Parallel()
	w := newRepository(t, "", nil)
	w.write("project/notes/a", work)
	w.breakStore()
	w.fermata("show", w.holds("rm -r notes").ID).ends(0, "Snapshots are failing")
}

func TestTheEndOfAPauseReplacesNoOnlyCopyWithoutItsSnapshot(t *testing.T) {
	t.Parallel()
	w := newRepository(t, "", nil)
	w.write("project/notes.md", work)
	w.bash("ls").silent() // which caches a policy with no pause
	w.fermata("pause", "--all").ends(0)
	p := w.claude("PreToolUse", "Write", object{"file_path": w.project + "/notes.md", "content": "Gone."})
	w.held("notes.md")
	w.breakStore()
	w.fermata("resume", "--all").ends(0)
	p.ends(2, "no snapshot could keep")
}

func TestEveryHostsAgentIsToldThatACallHadNoSnapshot(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.breakStore()
	for _, name := range host.Names() {
		before, after := w.around(name, "cargo run")
		told := w.command(before, "fermata", "hook", name, "--wait", "0").start().ends(0)
		if told += w.command(after, "fermata", "hook", name, "--after").start().ends(0); !regexp.MustCompile(`(?m)^\{.*cannot be undone`).MatchString(told) {
			t.Errorf("%s is not told", name)
		}
	}
}

func TestAWorktreeThatACallEntersIsKeptToo(t *testing.T) {
	t.Parallel()
	w := newRepository(t, "", map[string]string{"src/main.rs": "fn main() {}"})
	w.git("worktree", "add", "-q", "../linked")
	w.write("linked/notes.md", work)
	before, after := w.around("claude", "cd ../linked/src && cargo run")
	w.command(before, "fermata", "hook", "claude", "--wait", "0").start().ends(0)
	w.remove("linked/notes.md")
	w.fermata(w.undoCommandIn(w.command(after, "fermata", "hook", "claude", "--after").start().ends(0, "notes.md"))...).ends(0)
	if got := w.read("linked/notes.md"); got != work {
		t.Errorf("the file holds %q", got)
	}
}
