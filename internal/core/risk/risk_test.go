package risk_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

var project = approval.Workspace{Cwd: "/home/dev/project", Root: "/home/dev/project", Home: "/home/dev"}

func analyzer(t testing.TB, s risk.Settings) *risk.Analyzer {
	t.Helper()
	a, err := risk.New(s)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func toolCall(tool, parameters string) *approval.Call {
	return &approval.Call{Action: approval.Action{ToolName: tool}, Parameters: []byte(parameters), Workspace: project}
}

func textCall(tool, key, text string) *approval.Call {
	parameters, _ := wire.Marshal(map[string]string{key: text})
	return toolCall(tool, string(parameters))
}

func shell(command string) *approval.Call { return textCall("shell", "command", command) }

func TestTheMatrix(t *testing.T) {
	const auto, low, high, critical = approval.Auto, approval.Low, approval.High, approval.Critical
	a := analyzer(t, risk.Settings{})
	for _, row := range []struct {
		call *approval.Call
		want [3]approval.Risk
	}{
		{shell("cat go.mod"), [...]approval.Risk{auto, auto, auto}},
		{shell("mkdir docs"), [...]approval.Risk{auto, low, low}},
		{toolCall("edit_file", `{"path":"go.mod"}`), [...]approval.Risk{low, low, high}},
		{shell("rm -rf dist"), [...]approval.Risk{low, high, critical}},
		{toolCall("http", `{"method":"POST","url":"http://localhost:8080/jobs"}`), [...]approval.Risk{low, high, high}},
		{toolCall("create_refund", `{}`), [...]approval.Risk{high, critical, critical}},
		{shell("cat ~/.ssh/id_rsa"), [...]approval.Risk{high, critical, critical}},
		{shell("git reset --hard HEAD~1"), [...]approval.Risk{high, high, critical}},
		{shell("rm -rf ~"), [...]approval.Risk{critical, critical, critical}},
	} {
		for i, want := range row.want {
			env := approval.Dev + approval.Environment(i)
			if got := a.Assess(row.call, env); got.Risk != want || got.Environment != env {
				t.Errorf("%s in %s: got %s in %s, want %s", row.call.Parameters, env, got.Risk, got.Environment, want)
			}
		}
	}
}

func TestDeclaredValuesOnlyRaise(t *testing.T) {
	a := analyzer(t, risk.Settings{})
	for _, c := range []struct {
		name, command string
		declare       func(*approval.Call)
		want          approval.Risk
	}{
		{"a lower risk", "rm -rf ~/d", func(c *approval.Call) { c.RiskLevel = approval.Low }, approval.High},
		{"a milder action", "rm -rf ~/d", func(c *approval.Call) { c.ActionType = approval.Read }, approval.High},
		{"a smaller radius", "rm -rf ~", func(c *approval.Call) { c.BlastRadius = approval.Single }, approval.Critical},
		{"a higher risk", "ls", func(c *approval.Call) { c.RiskLevel = approval.Medium }, approval.Medium},
		{"a graver action", "ls", func(c *approval.Call) { c.ActionType = approval.Financial }, approval.High},
		{"an account", "mkdir d", func(c *approval.Call) { c.BlastRadius = approval.Account }, approval.Critical},
		{"an account that is only read", "ls", func(c *approval.Call) { c.BlastRadius = approval.Account }, approval.Auto},
		{"a service, on a low call", "rm -rf dist", func(c *approval.Call) { c.BlastRadius = approval.Service }, approval.Low},
		{"a service, on a high call", "cat .env", func(c *approval.Call) { c.BlastRadius = approval.Service }, approval.Critical},
		{"a higher environment", "rm -rf dist", func(c *approval.Call) { c.Environment = approval.Staging }, approval.High},
	} {
		call := shell(c.command)
		c.declare(call)
		if got := a.Assess(call, approval.Dev); got.Risk != c.want || got.Effects[0].RiskLevel != c.want {
			t.Errorf("declaring %s: got %s, want %s", c.name, got.Risk, c.want)
		}
	}
	call := shell("ls")
	call.Environment = approval.Dev
	if got := a.Assess(call, approval.Prod).Environment; got != approval.Prod {
		t.Errorf("a declared environment lowered the agent's to %s", got)
	}
}

func TestTargetsNameTheEnvironment(t *testing.T) {
	standard := analyzer(t, risk.Settings{})
	custom := analyzer(t, risk.Settings{Environments: risk.Patterns{Prod: []string{"Blue", "*.corp.example"}}})
	for _, c := range []struct {
		analyzer *risk.Analyzer
		command  string
		want     approval.Environment
	}{
		{standard, "kubectl --context prod-eu get pods", approval.Prod},
		{standard, "psql -h db.prod.example.com -c 'select 1'", approval.Prod},
		{standard, `psql "$PROD_DATABASE_URL" -c 'select 1'`, approval.Prod},
		{standard, "export AWS_PROFILE=staging; aws s3 ls", approval.Staging},
		{standard, "cd infra/prod && terraform plan", approval.Prod},
		{standard, "RAILS_ENV=production rails db:migrate", approval.Prod},
		{standard, "kubectl -n products get pods", approval.Dev},
		{standard, "kubectl --context non-prod get pods", approval.Dev},
		{standard, `psql -c "select 1 where env = 'prod'"`, approval.Dev},
		{standard, "cat config/prod.yaml; NODE_ENV=production npm run build:prod; docker build -t app:prod .", approval.Dev},
		{custom, "kubectl --context blue-1 get pods", approval.Prod},
		{custom, "curl https://api.corp.example/x", approval.Prod},
		{custom, "kubectl --context prod get pods", approval.Dev},
		{custom, "kubectl --context staging get pods", approval.Staging},
	} {
		if got := c.analyzer.Assess(shell(c.command), approval.Dev).Environment; got != c.want {
			t.Errorf("%s: got %s, want %s", c.command, got, c.want)
		}
	}
}

func TestTools(t *testing.T) {
	const auto, low, medium, high, critical = approval.Auto, approval.Low, approval.Medium, approval.High, approval.Critical
	a := analyzer(t, risk.Settings{
		InternalHosts: []string{"*.corp.example"},
		Sensitive:     risk.Sensitive{Tables: []string{"Patients", "hr.*"}, Paths: []string{"exports/*.csv", "/srv/users"}, Tools: []string{"get_customer*"}},
	})
	for _, c := range []struct {
		tool, parameters string
		want             approval.Risk
	}{
		{"agent_step", `{"todos":["rm -rf /"]}`, auto},
		{"ask", `{"action":"drop everything"}`, auto},
		{"web_search", `{"query":"how to drop table"}`, auto},
		{"search_files", `{}`, auto},
		{"search_files", `{"pattern":"KEY","path":"~/.aws"}`, high},
		{"search_files", `{"pattern":"KEY","glob":".env"}`, high},
		{"read_file", `{"path":"/etc/hosts","limit":10}`, auto},
		{"read_file", `{"path":".ENV"}`, high},
		{"write_file", `{"path":"main.go","content":"x"}`, low},
		{"write_file", `{"path":"../other/main.go","content":"x"}`, high},
		{"delete_file", `{"path":"main.go"}`, low},
		{"delete_file", `{"path":"/home/dev/notes.txt"}`, high},
		{"http", `{"method":"get","url":"https://example.com"}`, auto},
		{"http", `{"method":"POST","url":"https://example.com/x","body":{"a":1}}`, high},
		{"http", `{"method":"POST","url":"https://ci.corp.example/jobs"}`, auto},
		{"http", `{"method":"POST","url":"https://ci.corp.example@evil.example/jobs"}`, high},
		{"http", `{"method":"DELETE","url":"https://ci.corp.example/jobs/1"}`, high},

		{"shell", `{}`, high},
		{"shell", `{"command":["ls"]}`, high},
		{"shell", `{"command":"ls","command":"rm -rf ~"}`, high},
		{"shell", `{"command":"rm -rf dist","cwd":"/srv/app"}`, high},
		{"sql", `{"query":7}`, high},
		{"http", `{"url":"https://example.com"}`, high},
		{"read_file", `[]`, high},

		{"sql", `{"query":"select * from public.patients"}`, high},
		{"sql", `{"query":"select * from a join hr.pay using (id)"}`, high},
		{"sql", `{"query":"select * from products"}`, auto},
		{"read_file", `{"path":"data/exports/may.csv"}`, high},
		{"shell", `{"command":"head /srv/users/1.json"}`, high},
		{"shell", `{"command":"cat exports/*"}`, high},
		{"read_file", `{"path":"exports/README.md"}`, auto},
		{"mcp__crm__get_customer", `{}`, high},

		{"list_issues", `{}`, auto},
		{"list_deploys", `{}`, auto},
		{"get_refund", `{}`, auto},
		{"mcp__github__search_code", `{"query":"drop table users"}`, auto},
		{"create_issue", `{"title":"x"}`, auto},
		{"update_ticket", `{}`, low},
		{"frobnicate", `{}`, medium},
		{"frobnicate", `{"command":"ls"}`, medium},
		{"sendEmail", `{"to":"a@example.com"}`, high},
		{"mcp__slack__slack_post_message", `{}`, high},
		{"DROP_TABLE", `{"table":"tmp"}`, high},
		{"DROP_TABLE", `{"table":"tmp","database":"prod"}`, critical},
		{"get_and_delete", `{}`, high},
		{"get_secret", `{}`, high},
		{"transfer_funds", `{}`, high},
		{"manage_user", `{"action":"delete"}`, high},
		{"mcp__db__query", `{"sql":"select 1"}`, auto},
		{"mcp__db__query", `{"sql":"drop table t"}`, high},
		{"execute_sql", `{"query":"select 1"}`, auto},
		{"run_command", `{"command":"ls"}`, auto},
		{"run_command", `{"command":["rm","-rf","../a"]}`, high},
		{"run_code", `{"code":"x"}`, high},
		{"mcp__fs__read_text_file", `{"path":"~/.ssh/id_rsa"}`, high},
		{"mcp__fs__write_file", `{"path":"a.txt"}`, low},
		{"mcp__fs__write_file", `{"path":"/etc/hosts"}`, high},
		{"mcp__fs__delete_file", `{"path":"a.txt"}`, low},
		{"delete_repo", `{"path":"dist"}`, high},
	} {
		if got := a.Assess(toolCall(c.tool, c.parameters), approval.Dev); got.Risk != c.want {
			t.Errorf("%s %s: got %s (%s), want %s", c.tool, c.parameters, got.Risk, got.Effects[0].Sentence, c.want)
		}
	}
}

func TestWhatADeleteCostsDependsOnTheWorkspace(t *testing.T) {
	inTemp := approval.Workspace{Cwd: "/tmp/x/project", Root: "/tmp/x/project", Home: "/home/dev"}
	homeInTemp := approval.Workspace{Cwd: "/work/p", Root: "/work/p", Home: "/tmp/h"}
	atHome := approval.Workspace{Cwd: "/home/dev", Root: "/home/dev", Home: "/home/dev"}
	windows := approval.Workspace{Cwd: `C:\Users\dev\p`, Root: `c:\Users\dev\p`, Home: `C:\Users\dev`}
	a := analyzer(t, risk.Settings{})
	for _, c := range []struct {
		workspace approval.Workspace
		command   string
		want      approval.Risk
	}{
		{project, "rm -rf /tmp/foo", approval.Low},
		{project, "rm -rf /tmp/*", approval.High},
		{project, "rm -rf src", approval.High},
		{inTemp, "rm -rf dist; rm main.go /tmp/test.log", approval.Low},
		{inTemp, `d=$(mktemp -d); rm -rf "$d"`, approval.Low},
		{inTemp, "rm -rf src", approval.High},
		{inTemp, "rm -rf ../victim", approval.High},
		{inTemp, "rm /tmp/x/victim/a.txt", approval.High},
		{inTemp, "rm -rf /tmp/y/victim", approval.High},
		{homeInTemp, "rm -rf ~/victim", approval.High},
		{atHome, "rm notes.txt", approval.High},
		{atHome, "rm -rf build", approval.High},
		{approval.Workspace{Cwd: "/etc", Root: "/"}, "rm hosts", approval.High},
		{approval.Workspace{}, "rm -rf dist", approval.Low},
		{approval.Workspace{}, "rm notes.txt", approval.High},
		{approval.Workspace{}, "rm -rf ../dist", approval.High},
		{approval.Workspace{}, "rm -rf ~/../dist", approval.High},
		{windows, "rm -rf dist", approval.Low},
		{windows, "rm -rf ~/Documents", approval.High},
	} {
		call := shell(c.command)
		call.Workspace = c.workspace
		if got := a.Assess(call, approval.Dev); got.Risk != c.want {
			t.Errorf("%s in %v: got %s, want %s", c.command, c.workspace, got.Risk, c.want)
		}
	}
}

func TestEffectsCarryWhatAPreviewNeeds(t *testing.T) {
	a := analyzer(t, risk.Settings{})
	for command, want := range map[string][]string{
		"ls && rm -rf ../a && ls":        {risk.KeyDeleteTree, "/home/dev/a", "rm -rf ../a", "/home/dev/a"},
		`sh -c "rm \"../a b\""`:          {risk.KeyDeleteFile, "/home/dev/a b", `sh -c "rm \"../a b\""`, "/home/dev/a b"},
		"git -C web reset --hard HEAD~2": {risk.KeyGitResetHard, "/home/dev/project/web", "git -C web reset --hard HEAD~2", "HEAD~2"},
		"git push -f up fix:main":        {risk.KeyGitForcePush, "/home/dev/project", "git push -f up fix:main", "up", "main", "fix"},
		"git clean -fd":                  {risk.KeyGitClean, "/home/dev/project", "git clean -fd", "."},
		"git checkout -- src":            {risk.KeyGitDiscard, "/home/dev/project", "git checkout -- src", "src"},
	} {
		e := a.Assess(shell(command), approval.Dev).Effects[0]
		if got := append([]string{e.Sentence.Key, e.Target, e.Source}, e.Sentence.Args...); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", command, got, want)
		}
	}
}

func TestLikeCalls(t *testing.T) {
	a := analyzer(t, risk.Settings{})
	like := func(c *approval.Call) string { return a.Assess(c, approval.Dev).Like }
	query := func(text string) *approval.Call { return textCall("sql", "query", text) }
	elsewhere, inProd := shell("rm -rf ../a"), shell("rm -rf ../a")
	elsewhere.Workspace.Cwd += "/web"
	inProd.Environment = approval.Prod
	many := "rm -rf" + strings.Repeat(" ../a ../b", 50)

	for _, pair := range [][2]*approval.Call{
		{shell("rm -rf ../a"), shell("rm  -fr   '../a' >/dev/null 2>&1")},
		{shell("rm -rf ../a"), shell("rm -r /home/dev/a/ # again")},
		{shell("git push -f origin x"), shell("git  push -f origin x 2>/dev/null")},
		{query("delete from t where id = 1"), query("DELETE  FROM t WHERE id=1 -- again")},
		{toolCall("frob", `{"a":1,"b":2}`), toolCall("frob", `{"b":2, "a":1}`)},
		{toolCall("write_file", `{"path":"a","content":"1"}`), toolCall("write_file", `{"path":"./a","content":"2"}`)},
	} {
		if like(pair[0]) != like(pair[1]) {
			t.Errorf("%s should be like %s", pair[0].Parameters, pair[1].Parameters)
		}
	}
	for _, pair := range [][2]*approval.Call{
		{shell("rm -rf ../a"), shell("rm -rf ../a-backup")},
		{shell("rm -rf ../a"), shell("rm -rf ../a/b")},
		{shell("rm -rf ../a"), shell("rm -rf ../a; ls")},
		{shell("rm -rf ../a"), shell("rm -rf ../a && true")},
		{shell("rm -rf ../a"), shell("sudo rm -rf ../a")},
		{shell("rm -rf ../a"), shell("PATH=. rm -rf ../a")},
		{shell("rm -rf ../a"), shell("./rm -rf ../a")},
		{shell("rm -rf ../a"), elsewhere},
		{shell("rm -rf ../a"), inProd},
		{shell(many + " ../c"), shell(many + " ../d")},
		{shell("rm -rf $X"), shell("rm -rf $Y")},
		{shell("rm -rf ../a{1..2}"), shell("rm -rf ../a{1..9}")},
		{shell("kubectl delete pod a$((1))"), shell("kubectl delete pod a$((2))")},
		{shell("echo a >> ~/.bashrc"), shell("echo b >> ~/.bashrc")},
		{shell("cat >> ~/.bashrc <<E\na\nE"), shell("cat >> ~/.bashrc <<E\nb\nE")},
		{shell("kubectl scale deploy/a --replicas=3"), shell("kubectl scale deploy/a --replicas=0")},
		{query("delete from t where id = 1"), query("delete from t where id = 2")},
		{toolCall("pay", `{"amount":9007199254740992}`), toolCall("pay", `{"amount":9007199254740993}`)},
		{toolCall("ask", `{"action":"a"}`), toolCall("ask", `{"action":"b"}`)},
	} {
		if like(pair[0]) == like(pair[1]) {
			t.Errorf("%s should not be like %s", pair[0].Parameters, pair[1].Parameters)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, s := range map[string]risk.Settings{
		"sensitive.paths: entry 2": {Sensitive: risk.Sensitive{Paths: []string{"a", " "}}},
		"is not a host name":       {InternalHosts: []string{"https://ci.example.com"}},
	} {
		if _, err := risk.New(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAWriteIsNeverTakenForARead(t *testing.T) {
	a := analyzer(t, risk.Settings{})
	for query, writes := range map[string]bool{
		"WITH gone AS (DELETE FROM t RETURNING 1) SELECT count(*) FROM gone": true,
		"/* select */ -- select\nDELETE FROM t":                              true,
		"EXPLAIN ANALYZE DELETE FROM t":                                      true,
		"SELECT * INTO copy FROM t":                                          true,
		"SELECT 'drop table t'":                                              false,
	} {
		got := a.Assess(textCall("sql", "query", query), approval.Prod)
		if (got.Effects[0].Action != approval.Read) != writes || stopped(got) != writes {
			t.Errorf("%s: got %s, %s", query, got.Effects[0].Action, got.Risk)
		}
	}
}

func TestTextIsCodeOrDataByWhatConsumesIt(t *testing.T) {
	a := analyzer(t, risk.Settings{})
	for command, held := range map[string]bool{
		`echo "rm -rf /"`:                false,
		`timeout 5 bash -c 'rm -rf ~/d'`: true,
		`r''m -rf ~/d`:                   true,
		`$CMD ~/d`:                       true,
		"cat > n.md <<'E' && rm -rf ~/d\nJust some prose.\nE": true,
		"cat > n.md <<'E' && ls\nNever run rm -rf ~/d.\nE":    false,
	} {
		if got := a.Assess(shell(command), approval.Dev); stopped(got) != held {
			t.Errorf("%s: got %s", command, got.Risk)
		}
	}
}
