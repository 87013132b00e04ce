package console_test

import (
	"net/http"
	"os"
	"testing"
)

func TestEveryPageSaysThatTheSettingsAreNotInForce(t *testing.T) {
	t.Parallel()
	g := newTeam(t, "environment: prod")
	if err := os.WriteFile(g.Options.ConfigFile, nil, 0o600); err != nil || g.Server.Reload(t.Context()) == nil {
		t.Fatalf("an empty file was accepted (%v)", err)
	}
	ana := g.signIn("ana")
	for _, page := range []string{"/", "/history", "/executions", "/live/frame"} {
		ana.get(page).want(t, http.StatusOK, "The settings file is not in force", "fermata.yaml is empty")
	}
}
