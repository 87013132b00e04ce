package redact_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

func TestACutAnywhereLeavesNoPartOfASecret(t *testing.T) {
	const secret = "Zq7Xv2Kp9Wm4Rt6Yb8Nc3Hd5Jf1Lg0Ss"
	for _, text := range []string{
		"psql postgres://app:" + secret + "@db.example.com/app 世界世界",
		"git push https://ghp_" + secret + "@github.com/a/b",
		"curl -H 'X: eyJ" + secret + "." + secret + "." + secret + "' example.com",
		"-----BEGIN PRIVATE KEY-----\n" + secret + secret + "\n" + secret + "\n-----END PRIVATE KEY-----",
	} {
		for n := len(redact.Ellipsis); n < len(text); n++ {
			got := redact.Clip(text, n)
			if strings.Contains(got, secret[:2]) || len(got) > n || !utf8.ValidString(got) || !strings.HasSuffix(got, redact.Ellipsis) {
				t.Fatalf("Clip(%q, %d) = %q", text, n, got)
			}
		}
		if got := redact.Clip(text, len(text)); got != text {
			t.Errorf("a text that fits became %q", got)
		}
	}
}

func TestAnExcerptIsMaskedBeforeItIsCut(t *testing.T) {
	const line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
	padding := `"` + strings.Repeat("and more ", 2000) + `"`
	for name, story := range map[string]struct{ output, parameters, secret string }{
		"a key in a string":   {`{"stdout":"found\n-----BEGIN PRIVATE KEY-----\n` + line + `\n","rest":` + padding + `}`, `{}`, line},
		"a key as lines":      {`{"found":["+-----BEGIN RSA PRIVATE KEY-----","+` + line + `","+` + line + `"],"rest":` + padding + `}`, `{}`, line},
		"a secret by its key": {`{"found":{"password":"open sesame"},"rest":` + padding + `}`, `{}`, "sesame"},
		"a repeated key":      {`{"found":1,"found":"token=hunter2hunter2"}`, `{}`, "hunter2"},
		"a parameter, bare":   {`["found hunter2hunter2",` + padding + `]`, `{"command":"mysql -phunter2hunter2"}`, "hunter2"},
	} {
		got := redact.Excerpt([]byte(story.output), []byte(story.parameters), 8<<10)
		var text string
		if err := wire.Strict(got, &text); err != nil || len(text) > 8<<10 || strings.Contains(text, story.secret) || !strings.Contains(text, "found") {
			t.Errorf("%s: %v: %.200s", name, err, got)
		}
	}
}

func TestAKeysFirstLineHidesNothingOutsideItsList(t *testing.T) {
	for _, parameters := range []string{
		`{"note":"-----BEGIN PRIVATE KEY-----","bucket":"Production2024Backups"}`,
		`{"a":["-----BEGIN PRIVATE KEY-----"],"b":["Production2024Backups"]}`,
		`["-----BEGIN PRIVATE KEY-----","rm","Production2024Backups"]`,
	} {
		if got := redact.JSON([]byte(parameters)); string(got) != parameters {
			t.Errorf("%s became %s", parameters, got)
		}
	}
}

func TestASecretIsFoundAfterAnEscapeAndUnderAQualifiedName(t *testing.T) {
	const token = "ghp_Zq7Xv2Kp9Wm4Rt6Yb8Nc3Hd5Jf1Lg0Ss"
	for before, secret := range map[string]string{
		"\x1b[32m": token, "\x1b[01;31m": token, "\x1b[K": token, "?q=token%20": token, "run-": token, "job_": token,
		"DB_PASSWORD_PROD=": "hunter2", "SECRET_KEY_2=": "hunter2", "password1=": "hunter2", "DB_PW=": "hunter2",
		"GITHUB_PAT=": token[4:], `ok\nmysql -p`: "hunter2", `ok\npass=`: "hunter2",
		`ok\n-----BEGIN PRIVATE KEY-----\n`: token[4:], "------BEGIN PRIVATE KEY-----\n-": token[4:],
	} {
		if got := redact.String(before + secret); got != before+redact.Mask {
			t.Errorf("after %q: %q", before, got)
		}
	}
	for _, plain := range []string{"pat=build2", "NODE_ENV_PROD=true1", "PASSWORD_FILE_PROD=pw.txt", "task-sk-learn"} {
		if got := redact.String(plain); got != plain {
			t.Errorf("%q became %q", plain, got)
		}
	}
	if got := redact.JSON([]byte(`[["Authorization","Bearer hunter2"]]`)); strings.Contains(string(got), "hunter2") {
		t.Errorf("a list of headers became %s", got)
	}
}
