//go:build unix

package acceptance

import (
	"os"
	"path/filepath"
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
	var settings struct {
		Hooks map[string][]struct {
			Hooks []map[string]any `json:"hooks"`
		} `json:"hooks"`
	}
	if err := wire.Unmarshal([]byte(w.read(".gemini/settings.json")), &settings); err != nil {
		t.Fatal(err)
	}
	w.command("{}", "/bin/sh", "-c", settings.Hooks["BeforeTool"][0].Hooks[0]["command"].(string)).start().ends(2)
}
