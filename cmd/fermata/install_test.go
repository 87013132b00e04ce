//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

// TestInstalling follows each way to install, outside the checkout, and then
// holds, approves and runs a command with what was installed.
func TestInstalling(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the program again")
	}
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	for name, way := range map[string]struct{ needs, script string }{
		"from the archive": {"command -v shasum", `
			DIST=$PWD "$0/scripts/release" 1.2.3 ` + runtime.GOOS + "/" + runtime.GOARCH + `
			shasum -c SHA256SUMS
			mkdir bin && tar -xzf fermata_*.tar.gz -C bin --strip-components 1
			bin/fermata version | grep v1.2.3
			for deb in *.deb; do
				[ -f "$deb" ] || continue
				dpkg-deb -x "$deb" deb && cmp deb/usr/bin/fermata bin/fermata
			done`},
		"from git": {`git -C "$0" rev-parse HEAD`, `
			git clone --quiet --depth 1 "file://$0" source
			cd source && GOBIN=$OLDPWD/bin go install ./cmd/fermata
			cd .. && rm -rf source`},
	} {
		t.Run(name, func(t *testing.T) {
			if exec.Command("sh", "-c", way.needs, checkout).Run() != nil {
				testenv.Missing(t, "this fails here: "+way.needs)
			}
			u := newUser(t)
			install := exec.Command("sh", "-ec", way.script, checkout)
			install.Dir = t.TempDir()
			if out, err := install.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			u.program = filepath.Join(install.Dir, "bin", "fermata")

			u.write("photos/cat.jpg", "meow")
			u.serve("127.0.0.1:0")
			agent := u.start("exec", "--", "rm", "-rf", filepath.Join(u.home, "photos"))
			id := agent.says(heldID)
			u.wantFile("photos", true)
			u.run("approve", id)
			agent.exits(0)
			u.wantFile("photos", false)
			if shown := u.run("show", id); !strings.Contains(shown, "completed") {
				t.Errorf("the request is shown as:\n%s", shown)
			}
			u.hookWorksWithOrWithoutItsOwnProgram(name == "from the archive")
		})
	}
}

func (u *user) hookWorksWithOrWithoutItsOwnProgram(quick bool) {
	u.run("init", "claude", "--service=false") // the next init must replace these lines, which have no flags
	u.run("init", "claude", "--wait", "0", "--service=false")
	var settings struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	data, err := os.ReadFile(filepath.Join(u.home, ".claude", "settings.json"))
	if err = errors.Join(err, json.Unmarshal(data, &settings)); err != nil {
		u.t.Fatal(err)
	}
	line := settings.Hooks["PreToolUse"][0].Hooks[0].Command
	if strings.Contains(line, "fermata-hook") != quick {
		u.t.Fatalf("the line is %s", line)
	}
	for _, change := range []func() error{
		func() error { return nil },
		func() error { return os.RemoveAll(u.program + "-hook") },
	} {
		if err := change(); err != nil {
			u.t.Fatal(err)
		}
		for command, want := range map[string]string{"ls": "", "git push --force origin main": "pending, not run"} {
			hook := exec.Command("/bin/sh", "-c", line)
			hook.Env = u.with("FERMATA_RESIDENT=off").env // TestResidents has those
			hook.Stdin = strings.NewReader(fmt.Sprintf(`{"cwd":%q,"tool_name":"Bash","tool_input":{"command":%q}}`, u.home, command))
			if out, err := hook.CombinedOutput(); (err == nil) != (want == "") || !strings.Contains(string(out), want) {
				u.t.Errorf("%s: %v: %s", command, err, out)
			}
		}
	}
	u.run("init", "claude", "--uninstall")
	if data, _ := os.ReadFile(filepath.Join(u.home, ".claude", "settings.json")); strings.Contains(string(data), "fermata") {
		u.t.Errorf("the hook is still there: %s", data)
	}
}
