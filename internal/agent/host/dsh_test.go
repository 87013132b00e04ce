package host_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/core/dialect"
	"github.com/fermata-gate/fermata/internal/core/opinion"
	"github.com/fermata-gate/fermata/internal/testing/modeltest"
)

func TestADeepSeekCallMatchesItsReviewExactly(t *testing.T) {
	const arguments = `{"description":"List <it>","command":"ls","workdir":"docs","timeoutMs":1000}`
	review, _ := opinion.Recognise(http.Header{}, []byte(modeltest.Request(dialect.Messages, modeltest.Policy, modeltest.Sections("bash", arguments))))
	match := review.Failed(approval.EndCancelled, "").Match
	e, call := before(t, "dsh", "bash", arguments)
	if call.Action.ToolName != approval.ToolShell || string(call.Parameters) != `{"command":"ls"}` || e.Dir() != "/home/dev/project/docs" ||
		call.Labels[approval.MatchLabel] != match || *call.ModificationAllowed {
		t.Errorf("got %+v in %s, want the match %s", call, e.Dir(), match)
	}
	if _, other := before(t, "dsh", "bash", strings.Replace(arguments, "List", "Show", 1)); other.Labels[approval.MatchLabel] == match {
		t.Error("a call with another description matches too")
	}
}

func TestADeepSeekResultIsReadFromItsText(t *testing.T) {
	for output, failed := range map[string]bool{`done\n`: false, `oops\n[exit code: 1]`: true, `Error: no such folder`: true} {
		if e, _ := decode(t, "dsh", `{"hook_event_name":"PostToolUse","tool_name":"bash","tool_input":{},"tool_response":"`+output+`"}`); e.Failed != failed {
			t.Errorf("%s: failed is %v", output, e.Failed)
		}
	}
}

func TestTheBridgeIsAddedToDeepSeeksPatches(t *testing.T) {
	const mine = "# mine\n- id: llm\n  config: {key: !!js process.env.KEY}\n"
	for _, text := range []string{"[]\n", "# none yet\n[]\n", mine, "\ufeff" + mine, strings.ReplaceAll(mine, "\n", "\r\n")} {
		store, hook := site(t, "dsh", "")
		patches := store.(setup.Bridge).Patches
		put(t, patches, text)
		wantChange(t, true, store.Install, hook)
		installed, _ := os.ReadFile(patches)
		wantChange(t, true, store.Uninstall, hook)
		if after, _ := os.ReadFile(patches); string(after) != text || !strings.Contains(string(installed), "fermata-hooks.json") {
			t.Errorf("%q became %q, and then %q", text, installed, after)
		}
		wantChange(t, true, store.Install, hook)
		put(t, patches, text)
		if _, faults, _ := store.Inspect(hook); len(faults) != 1 {
			t.Errorf("without the entry, the faults are %q", faults)
		}
	}
	for _, text := range []string{"[{id: llm}]\n", "id: llm\n"} {
		store, hook := site(t, "dsh", "")
		put(t, store.(setup.Bridge).Patches, text)
		if _, err := store.Install(hook); err == nil || contents(store) != "" {
			t.Errorf("%q gives %v, and the hooks %q", text, err, contents(store))
		}
	}
}
