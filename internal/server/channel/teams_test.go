package channel_test

import (
	"testing"

	"github.com/fermata-gate/fermata/approval"
	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
)

func (w *world) moveAgentTo(teams ...string) {
	must(w.admin.UpdatePrincipal(w.Context(), approval.Principal{Name: "bot", Role: approval.RoleAgent, Teams: teams}))
}

func TestARoomHearsOnlyOfTheTeamsThatItsRouteNames(t *testing.T) {
	w := parallelWorld(t, chats["slack"], ", routes: [{to: CALL}, {to: CDB, teams: [db]}]")
	w.ask("of no team", approval.High)
	w.moveAgentTo("DB")
	w.ask("of the databases", approval.High)
	w.moveAgentTo("finance")
	w.ask("of the money", approval.High)
	must(w.agent.SubmitReview(w.Context(), approval.Submission{ExecutionID: "run", Title: "the ledger", Files: []approval.FileChange{{Path: "a", Proposed: new("text")}}}))
	w.flush()

	w.has(w.shownTo("CALL"), "of no team")
	w.lacks(w.shownTo("CALL"), "of the databases", "of the money", "the ledger")
	w.has(w.shownTo("CDB"), "of the databases")
	w.lacks(w.shownTo("CDB"), "of no team", "of the money", "the ledger")
	// With no room to hear of it, its approver is told directly.
	w.has(w.shownTo(ana), "of the money")
	w.lacks(w.shownTo(ana), "of no team", "of the databases")
	w.lacks(w.shownTo(ben), "of the money", "the ledger")
}

func TestAnAnswerInARoomKeepsToTheTeam(t *testing.T) {
	w := parallelWorld(t, chats["slack"], ", to: CALL")
	w.moveAgentTo("db")
	first, second := w.ask("first", approval.High), w.ask("second", approval.High)
	w.has(w.do(ct.Act{From: ana, Room: "CALL", Text: "~~y"}), "Nothing was decided", second.ShortID())
	w.has(w.do(ct.Act{From: ana, Room: "CALL", Text: "~~n " + first.ShortID()}), first.ShortID())
	w.want(first, approval.Rejected)
	if said := w.shownTo("CALL"); said != "" {
		t.Errorf("the room was told %s", said)
	}
	w.lacks(w.say(ben, "~~y "+second.ID), "second", "ana")
	w.want(second, approval.Pending)
}
