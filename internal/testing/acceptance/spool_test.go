//go:build unix

package acceptance

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
)

func TestALongSpoolIsSentAfterTheHookHasAnsweredAndAfterARotation(t *testing.T) {
	t.Parallel()
	const calls = 40
	w := newWorld(t, "levels: {critical: {quorum: 1}}")
	w.bash("ls").silent()
	w.fermata("doctor").ends(0, "the spool is empty")
	folders, _ := filepath.Glob(w.home + "/.cache/fermata/agents/*")
	if len(folders) != 1 {
		t.Skip("the cache folder is elsewhere on this system")
	}
	for i := range calls {
		w.write(fmt.Sprintf("%s/spool/%d.json", strings.TrimPrefix(folders[0], w.home), i), jsonOf(object{"run": object{
			"id": fmt.Sprint(i), "time": "2027-01-01T00:00:00Z", "call": object{"action": object{"tool_name": "shell"}, "parameters": object{"command": "pwd"}},
		}}))
	}
	rotated, err := w.person.RotateToken(t.Context(), "coder")
	if err != nil {
		t.Fatal(err)
	}
	w.write(".config/fermata/credentials.json", jsonOf(object{"url": w.gate.URL, "person_token": w.gate.AdminToken, "agent_token": rotated.Token}))
	w.fermata("doctor").ends(0, "not in the audit log yet: 40", "the agent's next call")

	w.bash("ls").silent()
	sent := 0
	for e, err := range w.person.Events(t.Context(), 0) {
		if err != nil {
			t.Fatal(err)
		}
		if e.Type == approval.EventOffline {
			if sent++; sent == calls {
				break
			}
		}
	}
	w.fermata("flush").ends(0, "sent: 0") // it waits for the one in the background
	w.fermata("doctor").ends(0, "the spool is empty")
}
