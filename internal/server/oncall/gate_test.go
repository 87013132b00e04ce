package oncall_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server/oncall"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

func TestARequestGoesToWhoIsOnCallOrSaysThatItFellBack(t *testing.T) {
	fake := oncall.NewFake(t, "Ana@example.com")
	settings := func(schedule string) string {
		return fmt.Sprintf(`
levels: {high: {approvers: ["oncall:sre"]}}
oncall: {sre: {pagerduty: {schedule: %s, token: %s, url: %q}, fallback: ["group:ops"]}}`, schedule, oncall.FakeToken, fake.URL)
	}
	g := gatetest.New(t, settings("PUSED"))
	ana, bot := client.New(g.URL, g.AddPerson("ana")), client.New(g.URL, g.AddAgent("bot"))
	g.AddPerson("ben", "ops")
	check := func(story, want string, fallback, failed bool) {
		t.Helper()
		r, err := bot.Propose(t.Context(), gatetest.Ask(story, approval.High))
		if err != nil {
			t.Fatal(err)
		}
		noted := slices.ContainsFunc(r.Notes, func(m approval.Message) bool { return m.Key == "note.on_call" })
		if !slices.Equal(r.Assignees, []string{want}) || noted != fallback {
			t.Errorf("%s: it went to %v, with the notes %v", story, r.Assignees, r.Notes)
		}
		d, err := ana.OnCall(t.Context())
		if err != nil || !slices.Equal(d[0].Approvers, r.Assignees) || d[0].Fallback != fallback || (d[0].Error != "") != failed {
			t.Errorf("%s: the duties are %+v (%v)", story, d, err)
		}
	}
	check("from the first moment", "ana", false, false)

	fake.Set(0, "stranger@example.com")
	g.SetSettings(settings("PSHIFTS"))
	check("on call but no approver", "ben", true, false)

	fake.Set(http.StatusServiceUnavailable)
	g.Restart()
	check("started during an outage", "ben", true, true)
}
