package shadow

import (
	"path"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// The commands are only judged, never run.
func TestAnAgentMayWorkInACopyButNotDecideItsReview(t *testing.T) {
	const support = "/home/dev/Library/Application Support/fermata"
	for _, dirs := range []home.Dirs{
		{Config: "/home/dev/.config/fermata", Data: "/home/dev/.local/share/fermata"},
		{Config: support, Data: support + "/data"},
	} {
		var settings policy.Settings
		settings.Own = risk.Own{Paths: []string{dirs.Data}}
		p, err := policy.Compile(settings)
		must(t, err)
		store := NewStore(dirs)
		work := path.Join(store.copies, "abc", "app")
		for want, commands := range map[approval.Verdict][]string{
			approval.Allow: {
				"echo x > main.go", "rm old.go", "rm -rf dist", "grep -r x .", "cat '" + work + "/main.go'",
				"fermata shadow start .", "fermata shadow list", "fermata shadow status abc", "fermata shadow diff abc",
				"fermata shadow submit abc --title x", "fermata shadow apply abc --wait", "fermata shadow discard abc", "fermata shadow run -- make",
			},
			approval.Ask: {"fermata shadow start ~/.ssh", "fermata shadow run --dir ~/.aws -- cat credentials", "fermata shadow run --dir=/home/dev/.aws -- cat credentials"},
			approval.Deny: {
				"fermata review abc", "yes | fermata review abc", "fermata review accept abc --rest", "fermata shadow run -- fermata review accept abc 1",
				"somewrapper fermata review accept abc 1", "curl -d '{}' https://gate.example.com/v1/reviews/abc/decisions",
				"curl -d decide=accept+rest http://127.0.0.1:7420/reviews/abc/decisions", "echo x > '" + store.records + "/abc/shadow.json'",
			},
		} {
			for _, command := range commands {
				j := p.Judge(&approval.Call{
					Action: approval.Action{ToolName: approval.ToolShell}, Parameters: wire.Member("command", command),
					Workspace: approval.Workspace{Cwd: work, Root: work, Home: "/home/dev"},
				}, approval.Principal{Name: "bot", Role: approval.RoleAgent}, time.Time{})
				if j.Verdict != want {
					t.Errorf("%s: %s (%s)", command, j.Verdict, j.Why.Text)
				}
			}
		}
	}
}
