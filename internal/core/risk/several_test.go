package risk_test

import (
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
)

func TestEveryFileOfAPatchIsJudged(t *testing.T) {
	const harmless = "*** Begin Patch\n*** Update File: main.go\n@@\n-a\n+b\n"
	for _, c := range []struct {
		rest string
		want approval.Risk
	}{
		{"*** Add File: notes.txt\n+*** Delete File: /etc/hosts\n", approval.Low},
		{"*** Move to: app.go\n", approval.Low},
		{"*** Delete File: /etc/hosts\n", approval.High},
		{"  *** Delete File:/etc/hosts \r\n", approval.High},
		{"*** Add File: .claude/settings.json\n+{}\n", approval.High},
		{"*** Move to: /home/dev/.bashrc\n", approval.High},
		{"*** Update File: /home/dev/.config/fermata/fermata.yaml\n", approval.Critical},
	} {
		call := textCall(approval.ToolApplyPatch, "patch", harmless+c.rest+"*** End Patch\n")
		if got := analyzer(t, risk.Settings{}).Assess(call, approval.Dev); got.Risk != c.want {
			t.Errorf("%q is %s, want %s: %v", c.rest, got.Risk, c.want, got.Effects)
		}
	}
	call := textCall(approval.ToolApplyPatch, "patch", "--- a/x\n+++ b/x\n")
	if got := analyzer(t, risk.Settings{}).Assess(call, approval.Dev); !got.Effects[0].Opaque {
		t.Errorf("a patch that names no file has effects %v, want an opaque one", got.Effects)
	}
}

func TestEveryEntryOfAListOfTargetsIsJudged(t *testing.T) {
	for _, c := range []struct {
		tool, parameters string
		want             approval.Risk
	}{
		{approval.ToolReadFile, `{"path":["a.go","docs/*.md"]}`, approval.Auto},
		{approval.ToolReadFile, `{"path":["a.go","/home/dev/.ssh/id_rsa"]}`, approval.High},
		{approval.ToolReadFile, `{"path":["a.go",7]}`, approval.High},
		{approval.ToolReadFile, `{"path":[]}`, approval.High},
		{approval.ToolSearchFiles, `{"path":["cmd","docs"],"pattern":"x"}`, approval.Auto},
		{approval.ToolHTTP, `{"method":"GET","url":["https://example.com/a","https://example.org/b"]}`, approval.Auto},
	} {
		if got := analyzer(t, risk.Settings{}).Assess(toolCall(c.tool, c.parameters), approval.Dev); got.Risk != c.want {
			t.Errorf("%s %s is %s, want %s", c.tool, c.parameters, got.Risk, c.want)
		}
	}
}
