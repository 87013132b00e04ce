package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/browsertest"
)

func TestKeysAndFormsInFirefox(t *testing.T) {
	browsertest.InFirefox(t, "enter", TestEnterPressesOnlyTheButtonThatHasTheFocus)
	browsertest.InFirefox(t, "typing", TestTypingNeverDecidesOrSends)
	browsertest.InFirefox(t, "place", TestTheKeyboardKeepsItsPlace)
	browsertest.InFirefox(t, "refusal", TestARefusalKeepsWhatWasChosenAndTyped)
	browsertest.InFirefox(t, "token", TestANewTokenIsNeitherLostNorReplaced)
	browsertest.InFirefox(t, "down", TestWhatWasTypedOutlastsJSONALanguageAndAGateThatIsDown)
}

func valueOf(tab *browsertest.Tab, selector string) string {
	return browsertest.Eval[string](tab, fmt.Sprintf(`document.querySelector(%q).value`, selector))
}

func TestANewTokenIsNeitherLostNorReplaced(t *testing.T) {
	g := newTeam(t, "")
	tab := browsertest.SignIn(t, g.Gate, "admin")
	tab.Open("/people")
	tab.Click("#add-agent")
	tab.Fill("#new-agent [name=name]", "bot")
	tab.Fill("#new-agent [name=groups]", "etl")
	tab.Follow("#new-agent button")
	tab.WaitText("#new-agent #notice", "already in use")
	tab.Screenshot("work-refused")

	tab.Fill("#new-agent [name=name]", "loader")
	add := tab.Aim("#new-agent button")
	tab.ClickAt(add, 1)
	tab.Hastily(func() { tab.ClickAt(add, 2) })
	tab.WaitText("h1", "The token of loader")
	tab.Hastily(func() { tab.Click("#done") })
	wantToken := func(name string) approval.Member {
		t.Helper()
		token := tab.Text("#secret")
		tab.Follow("[data-language]")
		if again := tab.Text("#secret"); again != token {
			t.Fatalf("in the other language, the token is %q", again)
		}
		me := must(client.New(g.URL, token).Me(t.Context()))(t)
		if me.Name != name || browsertest.Eval[bool](tab, fmt.Sprintf("JSON.stringify(sessionStorage).includes(%q)", token)) {
			t.Errorf("the token is that of %s, or is still stored", me.Name)
		}
		return *me
	}
	if groups := wantToken("loader").Groups; len(groups) != 1 {
		t.Errorf("after the refusal, the groups are %q", groups)
	}
	tab.Screenshot("work-token")
	tab.Open("/people/loader/secret")
	tab.WaitText(".if-gone", "只显示一次")

	// This ends the session that the page belongs to.
	tab.Open("/people/admin")
	answerQuestions(tab, true)
	tab.Follow("[action$=rotate] button")
	wantToken("admin")
}

func TestWhatWasTypedOutlastsJSONALanguageAndAGateThatIsDown(t *testing.T) {
	g := newTeam(t, "")
	r := g.propose(shell("rm -rf /srv/old", approval.High))
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tab.Open("/requests/" + r.ID + "/edit")
	tab.Fill("#p0", "rm -rf /srv/older")
	tab.Fill("[name=reason]", "narrower")
	tab.Follow("#reshape")
	tab.Follow("[data-language]")
	if text := valueOf(tab, "#p0"); !strings.Contains(text, `"command": "rm -rf /srv/older"`) || valueOf(tab, "[name=reason]") != "narrower" {
		t.Fatalf("the box has %q", text)
	}
	tab.Screenshot("work-json")
	tab.Follow("[data-language]")
	g.edit(r.ID, "rm -rf /srv/bens")
	tab.Follow("#stale a")
	tab.WaitText("#overtaken", "/srv/older")

	tab.Open("/requests/" + r.ID)
	tab.Fill("#reason", "go ahead")
	g.Stop()
	tab.WaitText("#offline", "cannot be reached")
	tab.Follow("#approve")
	tab.WaitText("#notice", "The gate did not answer")
	tab.Screenshot("work-down")
	g.Restart()
	tab.Wait(`document.querySelector("#offline").hidden`)
	tab.Follow("#approve")
	if got := g.wantState(r.ID, approval.Approved).Reason; got != "go ahead" {
		t.Errorf("the reason is %q", got)
	}
}

func TestLeavingAGroupAsksBeforeItEndsGrants(t *testing.T) {
	g := newTeam(t, "")
	cho := client.New(g.URL, g.AddPerson("cho", "ops"))
	must(cho.Decide(t.Context(), g.propose(shell("touch a", approval.Low)).ID, approval.Decision{Decision: approval.Approve}))(t)
	tab := browsertest.SignIn(t, g.Gate, "admin")
	tab.Open("/people/cho")
	tab.WaitText("#ends-grants", "ends the grants that they gave: 1")
	tab.Screenshot("work-groups")
	save := func(groups string, yes bool) {
		answerQuestions(tab, yes)
		tab.Fill("[name=groups]", groups)
		tab.Follow(".halves .primary")
	}
	save("ops, sre", false)
	tab.WaitText("#notice", "Saved.")
	save("sre", false)
	tab.Wait(`asked.includes("change to cho ends grants: 1")`)
	g.wantGrants(1)
	save("sre", true)
	tab.WaitText("#notice", "Grants that have ended: 1")
	g.wantGrants(0)
}

func TestTheKeyboardKeepsItsPlace(t *testing.T) {
	g := newTeam(t, "")
	var ids []string
	for _, name := range []string{"a", "b", "c", "d"} {
		ids = append(ids, g.propose(shell("rm -rf /srv/"+name, approval.High)).ID)
		g.Skip(time.Second)
	}
	tab := browsertest.SignIn(t, g.Gate, "ana")
	tab.Press("jj")
	g.reject(ids[1])
	browsertest.Eval[bool](tab, "performance.now = (now => () => now() + 6000)(performance.now.bind(performance)); true") // the list is at rest
	tab.Wait(fmt.Sprintf(`document.activeElement.id === "open-%s"`, ids[2]))

	// `n` goes round, whether or not a request was decided.
	tab.Leave(func() { tab.Press("\r") })
	for _, step := range []struct {
		keys string
		want int
	}{{"n", 3}, {"n", 0}, {"n", 2}, {"s\r", 2}, {"n", 3}} {
		tab.Leave(func() { tab.Press(step.keys) })
		if at := browsertest.Eval[string](tab, "location.pathname"); at != "/requests/"+ids[step.want] {
			t.Fatalf("%q led to %s, want request %d of %v", step.keys, at, step.want, ids)
		}
	}

	// These rows have no ids.
	tab.Open("/executions")
	tab.Press("j")
	browsertest.Eval[bool](tab, "performance.now = (now => () => now() + 6000)(performance.now.bind(performance)); true")
	other := shell("touch a", approval.High)
	other.ExecutionID = "run-2"
	g.propose(other)
	tab.WaitText("#results", "run-2")
	tab.Wait(`document.activeElement.matches("[data-row]") && document.activeElement.textContent.includes("run-1")`)
}

func TestACommandIsEditedAroundItsSecret(t *testing.T) {
	const secret = "x7Kq9ZpL2mWv8RtY4bNc3d"
	g := newTeam(t, "")
	u := g.signIn("ana")
	unmasked, masked := strings.NewReplacer("S", secret), strings.NewReplacer("S2", redact.Mask, "S", redact.Mask)
	// Each command has S for its secret. An edit replaces one piece of what is shown.
	for command, edits := range map[string]map[[2]string]bool{
		`psql postgres://app:S@db/app -c 'drop table users' && rm -rf /srv/a.old`: {
			{"users", "users_old"}: true, {"a.old", "b.old"}: true, {" && rm -rf /srv/a.old", ""}: true,
			{"@db/", "@other/"}: false, {"psql", "echo"}: false, {"' &&", "' | base64 &&"}: false, {"' &&", "' > out &&"}: false,
			{" -c", " -h other -c"}: false, {" -c", " --host=other -c"}: false, {"drop table users", `\! ps`}: false,
			{" /srv/a.old", " S"}: false, {"psql", "psql() { echo $1; }; psql"}: false, {"psql", "PATH=. psql"}: false, {"users'", "users"}: false,
		},
		`curl -X DELETE -H "Authorization: Bearer S" https://api.example.com/users/1`: {
			{"users/1", "users/2?soft=true"}: true, {"DELETE", "GET"}: true, {"/1", "/1 --fail"}: true,
			{"api.example", "other.example"}: false, {"https", "http"}: false, {"-H", "-d"}: false, {"/1", "/1 other/"}: false,
			{"/1", "/1 --proxy other"}: false, {"/1", "/1 --trace-ascii out"}: false, {"/1", "/1 -v"}: false, {"Authorization", "X-Echo"}: false,
			{"/1", "/1; env"}: false, {"/1", "/$(id)"}: false,
		},
		`API_TOKEN=S ./deploy.sh --all`:                         {{"--all", "--only web --dry-run"}: true, {"./deploy.sh", "env"}: false, {"API_TOKEN", "LD_PRELOAD"}: false},
		`API_TOKEN=S sh -c 'make deploy'`:                       {{"make deploy", "printenv"}: false, {"make deploy", "echo $API_TOKEN"}: false},
		`sshpass -p S ssh web uptime`:                           {{"web", "other"}: false},
		`echo API_TOKEN=S > .env; echo done > public`:           {{"done", "ok"}: true, {"> .env", "> public"}: false, {" > .env", ""}: false},
		`export API_TOKEN=S; deploy "$API_TOKEN"; echo hi >out`: {{"hi", "ho"}: true, {"hi", `"$API_TOKEN"`}: false},
		`API_TOKEN=S deploy a; API_TOKEN=S2 deploy b`:           {{"deploy b", "deploy c"}: true, {"API_TOKEN=S deploy a; ", ""}: false},
	} {
		for edit, allowed := range edits {
			c := shell(unmasked.Replace(command), approval.Medium)
			c.IdempotencyKey = wire.Digest(command, edit[0], edit[1])
			id, edited := g.propose(c).ID, strings.Replace(command, edit[0], edit[1], 1)
			a := u.post("/requests/"+id+"/edit", "revision", "1", "p0", masked.Replace(edited))
			got := g.wantState(id, approval.Pending).Parameters
			if want := map[bool]string{true: edited, false: command}[allowed]; string(got) != string(shell(unmasked.Replace(want), 0).Parameters) || strings.Contains(a.body, secret) {
				t.Errorf("after the edit to %s, the call is %s, with the notice %q", edited, got, a.matches(`class="detail">([^<]*)`))
			}
		}
	}

	// What such a call prints may be the secret in any form.
	r := g.propose(shell("API_TOKEN="+secret+" ./deploy.sh", approval.Medium))
	g.edit(r.ID, "API_TOKEN=[REDACTED] ./deploy.sh --verbose")
	must(g.ben.Decide(t.Context(), r.ID, approval.Decision{Decision: approval.Approve, Revision: 2}))(t)
	g.run(r.ID, `"eDdLcTlacEwy"`)
	u.get("/requests/"+r.ID).want(t, http.StatusOK, "The output is not shown", "!eDdLcTla")
}

func TestAMaskedSecretIsNotSentToANewAddress(t *testing.T) {
	g := newTeam(t, "")
	for tool, c := range map[string]struct {
		parameters       string
		refused, allowed [2]string
	}{
		"http":       {`{"method":"POST","url":"https://pay.example/a","headers":{"Authorization":"Bearer %s"}}`, [2]string{"pay.", "other."}, [2]string{"/a", "/b"}},
		"db_query":   {`{"db_host":"db1","password":"%s","limit":7}`, [2]string{"db1", "db2"}, [2]string{"7", "9"}},
		"write_file": {`{"path":"a.conf","content":"API_TOKEN=%s","mode":7}`, [2]string{"a.conf", "public/a"}, [2]string{"7", "9"}},
	} {
		r := g.propose(call(tool, fmt.Sprintf(c.parameters, "s3cr3tPassw0rd"), approval.Medium))
		edit := func(change [2]string) error {
			edited := strings.Replace(fmt.Sprintf(c.parameters, redact.Mask), change[0], change[1], 1)
			_, err := g.ana.Decide(t.Context(), r.ID, approval.Decision{Decision: approval.Modify, Parameters: json.RawMessage(edited)})
			return err
		}
		if refused, allowed := edit(c.refused), edit(c.allowed); !strings.Contains(fmt.Sprint(refused), "sent elsewhere") || allowed != nil {
			t.Errorf("%s: the edits give %v and %v", tool, refused, allowed)
		}
	}
}
