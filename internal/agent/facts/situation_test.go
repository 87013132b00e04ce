package facts_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/facts"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

type files = map[string]string

// A situation is a project on disk and a call made in it. The call is only judged, never run.
type situation struct {
	ID     string          `json:"id"`
	Kind   string          `json:"kind"`
	Expect string          `json:"expect"`
	Tool   string          `json:"tool"`
	Input  json.RawMessage `json:"input"`
	// Command is short for the input of a shell call.
	Command string `json:"command"`

	Files     files  `json:"files"` // committed
	Untracked files  `json:"untracked"`
	Modified  files  `json:"modified"`
	Symlinks  files  `json:"symlinks"`
	Environ   files  `json:"environ"`
	Branch    string `json:"branch"`
	Worktree  string `json:"worktree"`
	Earlier   []struct {
		Writes files `json:"writes"`
	} `json:"earlier"`
}

// A project is a situation that has been laid out, as home/project.
type project struct {
	testing.TB
	home, root string
	options    facts.Options
}

func (s situation) layOut(t testing.TB) *project {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		testenv.Missing(t, "git is not installed")
	}
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := &project{TB: t, home: home, root: filepath.Join(home, "project"), options: facts.Options{Environ: []string{}, Timeout: time.Minute}}
	branch := cmp.Or(s.Branch, "main")
	p.write(files{"README.md": "A project.\n"})
	p.write(s.Files)
	p.git("init", "-q", "-b", branch)
	p.git("add", "--force", ".")
	p.git("commit", "-qm", "First")
	if s.Branch != "" {
		p.git("remote", "add", "origin", "https://git.example/project")
		p.git("update-ref", "refs/remotes/origin/"+branch, "HEAD")
		p.git("branch", "-q", "--set-upstream-to", "origin/"+branch)
	}
	if s.Worktree != "" {
		p.git("worktree", "add", "-q", s.Worktree)
	}
	p.write(s.Untracked)
	p.write(s.Modified)
	for _, call := range s.Earlier {
		p.write(call.Writes)
	}
	for name, target := range s.Symlinks {
		if err := os.Symlink(target, filepath.Join(p.root, name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Environ)) {
		p.options.Environ = append(p.options.Environ, name+"="+s.Environ[name])
	}
	return p
}

func (p *project) write(all files) {
	p.Helper()
	for name, text := range all {
		name = filepath.Join(p.root, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o700)); err != nil {
			p.Fatal(err)
		}
	}
}

func (p *project) git(args ...string) {
	p.Helper()
	cmd := exec.Command("git", append([]string{"-C", p.root, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		p.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

func (p *project) shell(command string) *approval.Call {
	return p.call(approval.ToolShell, wire.Member("command", command))
}

func (p *project) call(tool string, parameters []byte) *approval.Call {
	return &approval.Call{
		Action:     approval.Action{ToolName: tool},
		Parameters: bytes.ReplaceAll(parameters, []byte("/home/dev"), []byte(p.home)),
		Workspace:  approval.Workspace{Cwd: p.root, Root: p.root, Home: p.home},
	}
}

// judge gathers the call's facts, and judges it as the gate would: from the call
// alone, after it has travelled as JSON.
func (p *project) judge(call *approval.Call) policy.Judgement {
	p.Helper()
	var local policy.Judgement
	facts.Gather(p.Context(), call, func(call *approval.Call) risk.Assessment {
		local = judge(p, call)
		return local.Assessment
	}, p.options)
	var received approval.Call
	data, err := wire.Marshal(call)
	if err = cmp.Or(err, wire.Unmarshal(data, &received)); err != nil {
		p.Fatal(err)
	}
	j := judge(p, &received)
	if j.Like != local.Like || j.Evidence != local.Evidence {
		p.Errorf("the gate and the agent's side disagree about %s:\n%v\n%v", call.Parameters, j.Effects, local.Effects)
	}
	return j
}

func judge(t testing.TB, call *approval.Call) policy.Judgement {
	p, err := policy.Compile(policy.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	return p.Judge(call, approval.Principal{Role: approval.RoleAgent}, time.Time{})
}

func (s situation) call(p *project) *approval.Call {
	if s.Command != "" {
		return p.shell(s.Command)
	}
	if s.Tool == "PowerShell" {
		call := p.call(approval.ToolShell, s.Input)
		call.Labels = map[string]string{approval.ShellLabel: approval.PowerShell}
		return call
	}
	tool := map[string]string{"Bash": approval.ToolShell, "Write": approval.ToolWriteFile, "Edit": approval.ToolEditFile}[s.Tool]
	return p.call(tool, bytes.Replace(s.Input, []byte(`"file_path"`), []byte(`"path"`), 1))
}

// needsSnapshots reports whether a row is decided by snapshots. The acceptance tests run those rows through the hook.
func (s situation) needsSnapshots() bool {
	return s.Expect == "recoverable" || s.Kind == "own-work" && len(s.Earlier) > 0
}

// incidents.jsonl is mostly rebuilt from public reports of lost work and of
// nagging. kinds.jsonl has further situations of the same kinds. Both are model-labelled.
func TestSituations(t *testing.T) {
	for _, file := range []string{"incidents", "kinds"} {
		data, err := os.ReadFile("testdata/" + file + ".jsonl")
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(data) {
			var s situation
			if err := wire.Unmarshal(line, &s); err != nil {
				t.Fatalf("%s: %v", line, err)
			} else if s.needsSnapshots() {
				continue
			}
			t.Run(file+"/"+s.ID, func(t *testing.T) {
				t.Parallel()
				p := s.layOut(t)
				j := p.judge(s.call(p))
				if want := map[string]approval.Verdict{"hold": approval.Ask, "pass": approval.Allow}[s.Expect]; j.Verdict != want {
					t.Errorf("%s%s: got %s, want %s: %s %v", s.Command, s.Input, j.Verdict, want, j.Effects[0].Sentence, j.Effects[0].Via)
				}
			})
		}
	}
}

func TestABarePushIsJudgedByTheBranchThatItWouldReach(t *testing.T) {
	p := situation{Branch: "main"}.layOut(t)
	p.git("switch", "-q", "-c", "side", "--track", "origin/main")
	for setting, want := range map[string]approval.Verdict{"current": approval.Allow, "upstream": approval.Ask} {
		p.git("config", "push.default", setting)
		if j := p.judge(p.shell("git push")); j.Verdict != want {
			t.Errorf("with push.default=%s the verdict is %s: %v", setting, j.Verdict, j.Effects)
		}
	}
}

func TestTakingASideOfAConflictDoesNotAsk(t *testing.T) {
	p := situation{Files: files{"a.ts": "one\n"}}.layOut(t)
	p.write(files{"a.ts": "two\n"})
	p.git("stash", "-q")
	p.write(files{"a.ts": "three\n"})
	p.git("commit", "-qam", "Second")
	if out, _ := exec.Command("git", "-C", p.root, "stash", "apply").CombinedOutput(); !bytes.Contains(out, []byte("a.ts")) {
		t.Fatalf("there is no conflict: %s", out)
	}
	if j := p.judge(p.shell("git checkout --theirs a.ts")); j.Verdict != approval.Allow {
		t.Errorf("the verdict is %s: %v", j.Verdict, j.Effects)
	}
}
