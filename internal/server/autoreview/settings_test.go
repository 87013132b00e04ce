package autoreview_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/internal/server/settings"
)

func TestBadSettingsNameTheirCause(t *testing.T) {
	const good = "url: 'http://127.0.0.1/v1', model: m, "
	for reviewer, want := range map[string]string{
		good + "mode: Decide, ceiling: Medium, api: OpenAI": "",
		good + "mode: decide":                               "low, medium or high",
		good + "mode: decide, ceiling: critical":            "low, medium or high",
		good + "mode: auto":                                 "advise or decide",
		good + "api: gemini":                                "openai or anthropic",
		"url: 'http://127.0.0.1'":                           "is required",
		"url: 'http://u:hunter2@127.0.0.1', model: m":       "no credentials",
	} {
		path := filepath.Join(t.TempDir(), "fermata.yaml")
		if err := os.WriteFile(path, []byte("auto_review:\n  reviewer: {"+reviewer+"}\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := settings.Load(path); (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: got %v, want %q", reviewer, err, want)
		}
	}
}
