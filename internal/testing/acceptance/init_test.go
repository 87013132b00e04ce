//go:build unix

package acceptance

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

func TestInitFindsTheHostsAndDoctorProvesThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "levels: {critical: {quorum: 1}}")
	w.env = append(w.env, "PATH="+bin+":"+filepath.Join(w.home, "bin"))
	w.write(".claude/settings.json", `{"model": "mine"}`)
	w.write("bin/opencode", "#!/bin/sh\n")
	w.fermata("doctor").ends(1, "no hook is installed", "fix: fermata init claude")

	if out := w.fermata("init").ends(0, "Claude Code: installed", "OpenCode: installed", "The gate answers"); strings.Contains(out, "Codex") {
		t.Errorf("Codex is not here:\n%s", out)
	}
	w.bash("ls").silent()
	w.fermata("doctor").ends(0, "every quorum can be reached", "blocks what it cannot read", "it last fired")

	w.write("project/.claude/settings.local.json", `{"disableAllHooks": true}`)
	w.write(".config/opencode/plugins/fermata.js", strings.ReplaceAll(w.read(".config/opencode/plugins/fermata.js"), bin, "/gone"))
	w.gate.Stop()
	w.fermata("doctor").ends(1, "settings.local.json turns the hook off", "command does not work", "fix: fermata serve")

	w.fermata("init", "--uninstall").ends(0, "removed")
	if got := w.read(".claude/settings.json"); got != `{"model": "mine"}` {
		t.Errorf("the settings are now %s", got)
	}
}

func TestDoctorExplainsAQuorumThatOnePersonCannotReach(t *testing.T) {
	t.Parallel()
	newWorld(t, "").fermata("doctor", "--json").ends(1, `"status":"fail"`, "--solo")
}

func TestInitWithoutAGateSaysWhatToRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.gate.Stop()
	w.fermata("init", "--solo").ends(0, "No coding agent was found", "quorum: 1", "fermata serve")
	if settings := w.read(".config/fermata/fermata.yaml") + w.read("Library/Application Support/fermata/fermata.yaml"); !strings.Contains(settings, "quorum: 1") {
		t.Errorf("the gate's settings are %q", settings)
	}
	w.fermata("init", "claude", "--service").ends(1, "installed the hook", "fermata serve")
	w.fermata("init", "gemini", "--away").ends(2)
	w.write(".codex/hooks.json", "{")
	w.fermata("init", "codex").ends(1)
	if w.exists(".gemini") || w.read(".codex/hooks.json") != "{" {
		t.Error("a refused init changed something")
	}
}

func TestTheInstalledCommandBlocksWhenFermataIsGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	moved := filepath.Join(w.home, "it's here")
	if err := os.Symlink(bin, moved); err != nil {
		t.Fatal(err)
	}
	w.env = append(w.env, "PATH="+moved, "GEMINI_CLI_TRUST_WORKSPACE=true")
	w.fermata("init", "gemini").ends(0)
	w.fermata("doctor", "gemini").ends(1, "blocks what it cannot read")
	if err := os.Remove(moved); err != nil {
		t.Fatal(err)
	}
	line, harmless := w.installedLine(".gemini/settings.json"), w.event("BeforeTool", "read_file", object{"file_path": "a"})
	w.command(harmless, "/bin/sh", "-c", line).start().ends(2)

	// A dev container that shares the settings has its own copy, in another folder.
	w.env = append(w.env, "PATH="+bin)
	w.command(harmless, "/bin/sh", "-c", line).start().ends(0)
}

// installedLine returns the command that a host's settings run before a call.
func (w *world) installedLine(file string) (line string) {
	w.Helper()
	if err := wire.Unmarshal([]byte(regexp.MustCompile(`"command": (".*exit 2.*")`).FindStringSubmatch(w.read(file))[1]), &line); err != nil {
		w.Fatal(err)
	}
	return line
}

func TestCursorsEventMayBeAHereDocumentOrStartWithABOM(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.fermata("init", "cursor").ends(0)
	line, event := w.installedLine(".cursor/hooks.json"), w.shellIn("cursor", w.project, "ls")
	w.command("", "/bin/sh", "-c", line+" <<'END'\n"+event+"\nEND").start().ends(0, `"allow"`)
	w.command("\uFEFF"+event, "/bin/sh", "-c", line).start().ends(0, `"allow"`)
}

func TestInitRewritesAnEarlierLineAndSaysWhenCodexMustTrustItAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	earlier := func(host string) string {
		return bin + "/fermata hook " + host + " || { echo 'Fermata did not let this call run.' >&2; exit 2; }"
	}
	w.command(w.shellIn("codex", w.project, "ls"), "/bin/sh", "-c", earlier("codex")).start().silent()
	w.write(".codex/hooks.json", jsonOf(object{"hooks": object{"PreToolUse": []object{{"hooks": []object{{"command": earlier("codex")}}}}}}))
	w.fermata("init", "codex").ends(0, "updated the hook", "until you trust it")
	if n := strings.Count(w.read(".codex/hooks.json"), "echo 'Fermata"); n != 1 {
		t.Errorf("the hook is there %d times", n)
	}
	if out := w.fermata("init", "codex").ends(0, "already"); strings.Contains(out, "trust") {
		t.Errorf("nothing changed, yet init says:\n%s", out)
	}
	w.write(".cursor/hooks.json", jsonOf(object{"hooks": object{"preToolUse": []object{{"command": earlier("cursor")}}}}))
	w.fermata("doctor", "cursor").ends(1, "can miss the event", "fermata init cursor")
}

func TestVSCodeIsAskedAboutOnceWhicheverHooksItRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	hook := func(host, command string) *process {
		return w.command(jsonOf(object{
			"timestamp": "2027-01-05T10:00:00Z", "hook_event_name": "PreToolUse", "session_id": "s", "cwd": w.project,
			"tool_name": "run_in_terminal", "tool_input": object{"command": command, "explanation": "Tidy up", "isBackground": false},
		}), "fermata", "hook", host).start()
	}
	waiting := hook("claude", "rm -r ../a")
	w.decide(w.held("rm -r ../a"), reject("Not that"))
	waiting.ends(2, "Not that")

	w.fermata("init", "copilot").ends(0)
	hook("claude", "rm -r ../b").silent()
	w.command(jsonOf(object{
		"timestamp": "2027-01-05T10:00:00Z", "hook_event_name": "PreToolUse", "session_id": "s", "cwd": w.project,
		"tool_name": "mcp_github_delete_repository", "tool_input": object{},
	}), "fermata", "hook", "claude", "--wait", "0").start().silent()
	hook("copilot", "ls").silent()
	waiting = hook("copilot", "rm -r ../b")
	w.decide(w.held("rm -r ../b"), edit(object{"command": "rm -r ../c"}))
	waiting.ends(0, `"hookSpecificOutput"`, `"updatedInput"`, "rm -r ../c", `"isBackground":false`)
}

func TestDoctorSaysThatGeminiWouldDropTheToken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.env = append(w.env, "FERMATA_URL="+w.gate.URL, "FERMATA_TOKEN="+w.gate.AddAgent("remote"))
	for settings, drops := range map[string]bool{`"enabled": true`: true, `"enabled": true, "allowed": ["FERMATA_TOKEN"]`: false, ``: false} {
		w.write(".gemini/settings.json", `{"security": {"environmentVariableRedaction": {`+settings+`}}}`)
		w.fermata("init", "gemini").ends(0)
		doctor := w.fermata("doctor", "gemini")
		_ = doctor.Wait() // its other findings do not matter here
		if strings.Contains(doctor.output.String(), "takes FERMATA_TOKEN out") != drops {
			t.Errorf("with %s, doctor says:\n%s", settings, &doctor.output)
		}
	}
}
