package redact_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/internal/core/redact"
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
