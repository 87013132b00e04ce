package risk_test

import (
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/risk"
	"github.com/fermata-gate/fermata/internal/wire"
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
