package console_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/testing/browsertest"
)

func TestAnExecutionIsFoundAndItsNightIsReadOnOnePage(t *testing.T) {
	g := newTeam(t, "")
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tests := shell("cargo test", 0)
	tests.AlwaysAsk, tests.ExecutionID, tests.ContextWindow.OriginalUserRequest = false, "night/1?&", "Mend the <b>import</b> tests"
	wipe := g.propose(tests)
	changes := &approval.Changes{Files: []approval.ChangedFile{{Path: "<i>.env", Change: approval.FileDeleted, OnlyCopy: true}}}
	for i := range 30 {
		changes.Files = append(changes.Files, approval.ChangedFile{Path: fmt.Sprintf("src/%d.rs", i), Change: approval.FileChanged})
	}
	must(g.bot.Report(t.Context(), wipe.ID, approval.Report{OK: new(false), Changes: changes}))(t)
	push := shell("git push --force", approval.High)
	push.ExecutionID, push.Labels = tests.ExecutionID, map[string]string{"host": "claude"}
	held := g.propose(push)
	g.propose(shell("ls", approval.Low))
	must(g.ana.Pause(t.Context(), "", "run-1"))(t)
	g.Advance(time.Minute)

	tab.Open(g.URL + "/executions?paused=1")
	if tab.WaitText("#results", "run-1"); tab.Count("#results .row") != 1 {
		t.Errorf("the paused view shows %s", tab.Text("#results"))
	}
	tab.Open(g.URL + "/executions?q=import+srv")
	if tab.WaitText("#results", "Mend the <b>import</b> tests"); tab.Count("#results .row") != 1 {
		t.Errorf("the search shows %s", tab.Text("#results"))
	}
	tab.Screenshot("executions")
	tab.Follow("#results .title")
	tab.WaitText("#about", "/srv/app")
	tab.WaitText("#waiting", "git push --force")
	tab.WaitText("#lost", "<i>.env")
	tab.WaitText("#lost", "fermata undo "+wipe.ShortID())
	tab.WaitText("#files", "and 21 more")
	tab.WaitText("#failed", "cargo test")
	tab.CheckAccessible()
	tab.Screenshot("report")

	must(g.ana.Decide(t.Context(), held.ID, approval.Decision{Decision: approval.Approve}))(t)
	tab.WaitText("#waiting", "approved, not run")
	tab.Follow(`a[href$="all=1"]`)
	tab.WaitText("#files", "src/9.rs")
	g.Advance(time.Minute)
	tab.Follow("#waiting .title")
	tab.WaitText("#request-head", "no longer waiting")
}
