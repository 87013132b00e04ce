//go:build unix

package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// reportedFiles returns the files of `fermata report --json`, as "change path only_copy".
func (w *world) reportedFiles(args ...string) (files []string) {
	w.Helper()
	var r approval.ExecutionReport
	if err := wire.Unmarshal([]byte(w.fermata(append([]string{"report", "--json"}, args...)...).ends(0)), &r); err != nil {
		w.Fatal(err)
	}
	for _, f := range r.Files {
		files = append(files, fmt.Sprint(f.Change, " ", f.Path, " ", f.OnlyCopy))
	}
	return files
}

// wipeInTests has an allowed test run delete the only copy of notes.txt and make out.txt.
func (w *world) wipeInTests() {
	w.Helper()
	w.write("project/notes.txt", "hours of work\n")
	w.bash("cargo test").silent()
	w.write("project/out.txt", "output\n")
	if err := os.Remove(filepath.Join(w.project, "notes.txt")); err != nil {
		w.Fatal(err)
	}
}

func TestALossIsAnnouncedReportedAndUndone(t *testing.T) {
	t.Parallel()
	notices := make(chan string, 16)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notices <- string(body)
	}))
	defer receiver.Close()
	w := newWorld(t, `channels: [{type: webhook, url: "`+receiver.URL+`", secret: "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3", events: [files.lost]}]`)
	w.fermata("report").ends(1)
	w.wipeInTests()
	w.claude("PostToolUseFailure", "Bash", object{"command": "cargo test"}, "--after").ends(0, "notes.txt")
	wipe := w.requests(approval.Allowed)[0]
	undo := "fermata undo " + wipe.ShortID()
	if notice := <-notices; !strings.Contains(notice, undo) || !strings.Contains(notice, "notes.txt") || strings.Contains(notice, "hours of work") {
		t.Errorf("the notice is %s", notice)
	}

	w.bash("rm -r ../data", "--wait", "50ms").ends(2, "pending, not run")
	held := w.held("data")
	text := w.fermata("report").ends(0, w.project, "fermata approve "+held.ShortID(), undo, "Calls that failed", "1 deleted, 1 created")
	if strings.Index(text, held.ShortID()) > strings.Index(text, undo) {
		t.Errorf("what waits does not come first:\n%s", text)
	}
	if got, want := w.reportedFiles("s"), []string{"deleted notes.txt true", "created out.txt false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	w.fermata("executions", "project").ends(0, w.project)

	w.gate.Stop() // undo needs no gate, and is logged when that is back
	w.fermata("undo", wipe.ShortID(), "--yes").ends(0)
	w.gate.Restart()
	if text := w.fermata("report").ends(0, "put back", "Undos"); strings.Contains(text, undo) || w.read("project/notes.txt") != "hours of work\n" {
		t.Errorf("after the undo:\n%s", text)
	}
	w.fermata("audit", "export").ends(0, approval.EventFilesRestored, approval.EventFilesLost)
	w.fermata("approve", held.ID).ends(0, "no longer waiting", "claude --resume s")
}

func TestWhatRanWithoutTheGateIsInTheReport(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.bash("ls").silent()
	w.gate.Stop()
	w.wipeInTests()
	w.claude("PostToolUse", "Bash", object{"command": "cargo test"}, "--after").ends(0, "notes.txt")
	w.env = append(w.env, "PATH="+bin+":"+os.Getenv("PATH"))
	w.fermata("exec", "--execution", "s", "--", "touch", "made.txt").ends(0)
	w.gate.Restart()
	if got, want := w.reportedFiles(), []string{"created made.txt false", "deleted notes.txt true", "created out.txt false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if n := len(w.requests("")); n != 3 {
		t.Errorf("there are %d requests, want 3", n)
	}
	_, command, _ := strings.Cut(w.fermata("report").ends(0), "fermata undo ")
	w.fermata("undo", strings.Fields(command)[0], "--yes").ends(0)
	if !w.exists("project/notes.txt") {
		t.Error("the report's command did not bring the file back")
	}
}

func TestExecReportsAnAllowedCallsOutcomeAndFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.env = append(w.env, "PATH="+bin+":"+os.Getenv("PATH"), "FERMATA_EXECUTION_ID=nightly-42")
	w.fermata("exec", "--", "sh", "-c", "touch half.txt; exit 3").ends(3)
	w.fermata("report", "night").ends(0, "nightly-42", "created  half.txt", "Calls that failed")
}

func TestTheReportNamesWhatACallLostWhoseEndWasNotSeen(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.wipeInTests()
	w.fermata("report").ends(0, "end was not seen", "deleted  notes.txt", "fermata undo "+w.requests("")[0].ShortID())
}

func TestInitAndDoctorSayWhenNobodyWouldHear(t *testing.T) {
	t.Parallel()
	const solo = "levels: {critical: {quorum: 1}}\n"
	w := newWorld(t, solo)
	w.fermata("init", "claude").ends(0, "nobody would hear of a held call")
	const hook = `{type: webhook, url: "http://127.0.0.1:1/", secret: "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"`
	for channels, want := range map[string]string{
		"":                                     "no channel reaches anyone",
		"{type: desktop}":                      "only on the gate's own desktop",
		hook + ", events: [approval.decided]}": "no channel reaches anyone",
		hook + ", routes: [{min_risk: critical}]}": "whose risk is medium or high",
		hook + "}": "a channel would tell of a held call",
		`{type: mail, host: localhost, port: 1, from: gate@example.com}`: "no channel reaches anyone", // nobody has an address
	} {
		w.gate.SetSettings(solo + "channels: [" + channels + "]")
		w.fermata("doctor").ends(0, want)
	}
}
