//go:build unix

package main

import (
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
		})
	}
}
