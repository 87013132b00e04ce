//go:build unix

package acceptance

import (
	"bytes"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
)

func TestASavedTokenGoesOnlyToItsOwnGate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if token := r.Header.Get("Authorization"); strings.Contains(token, "fmt_") {
			t.Errorf("%s got a saved token", r.URL)
		}
	}))
	defer other.Close()
	own := w.env
	w.env = slices.Concat(own, []string{"FERMATA_URL=" + other.URL})
	for _, args := range [][]string{{"list"}, {"exec", "--", "fermata", "version"}, {"ask", "deploy"}} {
		p := w.fermata(args...)
		if p.ends(69); !strings.Contains(p.errors.String(), "the saved token is for "+w.gate.URL) {
			t.Errorf("%s said %s", args, &p.errors)
		}
	}
	w.bash("rm -r data").ends(2, denied)
	_ = w.fermata("doctor").Wait() // only what it sends matters here

	w.env = slices.Concat(own, []string{"FERMATA_URL=" + w.gate.URL + "/"})
	w.fermata("list").ends(0)
}

// filesHolding returns the files below some folders whose bytes hold a text.
func filesHolding(text string, folders ...string) (found []string) {
	for _, folder := range folders {
		_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) { // a folder has no bytes
				found = append(found, path)
			}
			return nil
		})
	}
	return found
}

func TestTheHookNeitherSendsNorSpoolsASecretOfAToolsOutput(t *testing.T) {
	t.Parallel()
	const keyLine = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
	long := "removed it\n-----BEGIN PRIVATE KEY-----\n" + keyLine + "\n" + strings.Repeat("and more ", 2000)
	w := newWorld(t, "")
	for _, story := range []struct {
		command, output, secret, kept string
		gateDown                      bool
	}{
		{command: "rm -r ../a", output: long, secret: keyLine, kept: "removed it"},
		{command: "cat .env", output: "DB=correct horse", secret: "correct horse"},
		{command: "rm -r ../b", output: "used API_TOKEN=spooled9pw", secret: "spooled9pw", gateDown: true},
		{command: "printenv DB_PASSWORD", output: "battery staple", secret: "battery staple", gateDown: true},
	} {
		hook := w.bash(story.command)
		r := w.held(story.command)
		w.decide(r, approve)
		hook.ends(0, allowed)
		if story.gateDown {
			w.gate.Stop()
		}
		event := strings.Replace(w.event("PostToolUse", "Bash", object{"command": story.command}), `"done"`, jsonOf(object{"stdout": story.output}), 1)
		w.command(event, "fermata", "hook", "claude", "--after").start().silent()
		if found := filesHolding(story.secret, w.home, w.gate.Options.DataDir); found != nil {
			t.Errorf("the output of %q is in %s", story.command, found)
		}
		if story.gateDown {
			if filesHolding(`"request_id":"`+r.ID+`","report"`, w.home) == nil {
				t.Errorf("the result of %q was not spooled", story.command)
			}
			w.gate.Restart()
		} else if got := string(w.wantState(r, approval.Completed).Result.Output); !strings.Contains(got, story.kept) {
			t.Errorf("of %q people see %.100s", story.command, got)
		}
	}
}
