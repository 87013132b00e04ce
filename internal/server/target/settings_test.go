package target_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/internal/server/settings"
)

func TestMistakesInTargetsNameTheirPlaceAndNoCredential(t *testing.T) {
	for text, want := range map[string]string{
		`targets: {a: {environment: prod}}`:                                           "targets.a: a target needs either",
		`targets: {a: {http: "https://h", postgres: "postgres://u:s3cret@h"}}`:        "targets.a: a target needs either",
		`targets: {A b: {http: "https://h"}}`:                                         "a target's name",
		`targets: {a: {postgres: "postgres://u:s3cret/x@h:port/d"}}`:                  "targets.a.postgres: must be like",
		`targets: {a: {http: "u:s3cret@h/v1"}}`:                                       "targets.a.http: must be a URL",
		`targets: {a: {http: "https://h", headers: {Key: "s3cret\n"}}}`:               "targets.a.headers.Key: the value has a line break",
		`targets: {a: {http: "https://h", headers: {Key: s3cret, key: other}}}`:       "given twice",
		`targets: {a: {http: "https://h", agents: ["*"]}}`:                            "targets.a.agents[0]",
		`targets: {a: {http: "https://h", agent: [bot]}}`:                             "unknown key",
		`lookups: [{name: a, tools: [t], url: "https://h"}]`:                          "lookups[0]: a look-up needs",
		`lookups: [{name: a, tools: [t], url: "https://h", secret: "whsec_s3cret!"}]`: "lookups[0].secret",
		`targets: {a: {postgres: "${FERMATA_TEST_UNSET}"}}`:                           "", // commands that need only the policy go on
	} {
		path := filepath.Join(t.TempDir(), "fermata.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var got string
		if _, err := settings.Load(path); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || want == "" && got != "" || strings.Contains(got, "s3cret") {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
