package risk_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// shownToPeople returns a command's request as an approver gets it.
func shownToPeople(t *testing.T, command string) approval.Request {
	t.Helper()
	a, err := risk.New(risk.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	call := approval.Call{
		Action: approval.Action{ToolName: approval.ToolShell}, Parameters: wire.Member("command", command),
		Workspace: approval.Workspace{Cwd: "/home/dev/project", Root: "/home/dev/project", Home: "/home/dev"},
	}
	return redact.Request(approval.Request{Call: call, Effects: a.Assess(&call, approval.Dev).Effects})
}

func TestAnEffectThatIsCutShortShowsNoPartOfASecret(t *testing.T) {
	for padding := 330; padding < 400; padding++ {
		r := shownToPeople(t, "frobnicate --note="+strings.Repeat("a", padding)+" postgres://app:Zq7Xv2Kp9Wm4@db/app")
		if shown := fmt.Sprintf("%#v", r.Effects); strings.Contains(shown, "Zq") {
			t.Fatalf("after %d bytes: %s", padding, shown)
		}
	}
}

func TestRiskierEffectsDoNotCrowdOutReadingASecret(t *testing.T) {
	var others string
	for i := range 40 {
		others += fmt.Sprintf("kubectl --context prod delete namespace n%d; ", i)
	}
	for _, command := range []string{others + "cat .env", "cat .env; " + others} {
		if r := shownToPeople(t, command); !redact.SecretOutput(&r) {
			t.Errorf("none of the %d effects reads credentials", len(r.Effects))
		}
	}
}
