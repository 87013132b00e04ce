package host_test

import (
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/core/hosts"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

func TestNoHostCanBeStartedOrSetUpWithoutItsHookUnasked(t *testing.T) {
	p, err := policy.Compile(policy.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	m := setup.Machine{OS: "linux", Home: "/home/dev", Project: "/home/dev/app", Getenv: func(string) string { return "" }}
	for _, h := range hosts.All {
		site := find(t, h.Name).Site(m)
		commands := []string{"HOME=/tmp/empty " + h.Program, "touch " + site.Store.Path()}
		if h.Variable != "" {
			commands = append(commands, h.Variable+"=/tmp/empty "+h.Program, "touch $"+h.Variable+"/settings")
		}
		for _, sw := range site.Switches {
			for _, file := range sw.Files {
				commands = append(commands, "touch "+file)
			}
		}
		for _, command := range commands {
			j := p.Judge(&approval.Call{
				Action: approval.Action{ToolName: approval.ToolShell}, Parameters: wire.Member("command", command),
				Workspace: approval.Workspace{Cwd: m.Project, Root: m.Project, Home: m.Home},
			}, approval.Principal{}, time.Time{})
			if j.Risk < approval.High {
				t.Errorf("%s is only %s", command, j.Risk)
			}
		}
	}
}
