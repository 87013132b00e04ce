package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
)

func TestNoPageShowsAnotherTeam(t *testing.T) {
	t.Parallel()
	g := newTeam(t, "")
	for member, team := range map[*client.Client]string{g.bot: "db", g.ana: "db", g.ben: "finance"} {
		p := must(member.Me(t.Context()))(t).Principal
		p.Teams = []string{team}
		must(g.admin.UpdatePrincipal(t.Context(), p))(t)
	}
	const mark = "payroll"
	marked := func(command string) *approval.Request {
		c := shell(command, approval.High)
		c.ExecutionID = mark + "-run"
		return g.propose(c)
	}
	held, granted := marked("rm -rf ../"+mark), marked("rm -rf ../"+mark+"-old")
	must(g.ana.Decide(t.Context(), granted.ID, approval.Decision{Decision: approval.Approve, Scope: approval.Remember}))(t)
	review := must(g.bot.SubmitReview(t.Context(), approval.Submission{
		ExecutionID: mark + "-run", Title: mark, Files: []approval.FileChange{{Path: mark + ".txt", Proposed: new("a\n")}},
	}))(t)

	member, outsider := g.signIn("ana"), g.signIn("ben")
	for _, path := range []string{
		"/", "/history", "/history?q=rm", "/history/csv", "/executions", "/grants", "/reviews", "/overview",
		"/requests/" + held.ID, "/requests/" + held.ID + "/edit", "/reviews/" + review.ID,
	} {
		member.get(path).want(t, http.StatusOK, mark)
		if page := outsider.get(path); strings.Contains(page.body, mark) {
			t.Errorf("%s shows another team's call", path)
		}
	}
	outsider.get("/requests/"+held.ID).want(t, http.StatusNotFound)
	outsider.get("/executions/report?id="+mark+"-run").want(t, http.StatusNotFound)
	for _, path := range []string{"/audit", "/audit/csv", "/audit/bundle"} {
		outsider.get(path).want(t, http.StatusForbidden)
	}
}
