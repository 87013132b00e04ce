package web

import (
	"strings"
	"testing"
)

func TestANamedCredentialIsHiddenWhateverSeparatesItsParts(t *testing.T) {
	for _, c := range []struct{ name, value, secret string }{
		{"X-Api-Key", "hunter2x,9z", "hunter2x,9z"},
		{"Authorization", "Bearer hunter2x=9z", "hunter2x=9z"},
		{"Cookie", "org=default; sid=a1b2c3d4e5f6; lang=en", "a1b2c3d4e5f6"},
	} {
		var s secrets
		s.addIfSecret(c.name, c.value)
		if got := s.hideText("bad default key " + c.secret); got != "bad default key "+strings.Repeat("*", len(c.secret)) {
			t.Errorf("%s: %s", c.name, got)
		}
	}
}
