// Package testenv lets tests depend on programs that a machine may lack.
package testenv

import (
	"os"
	"testing"
)

// Missing skips a test whose outside program is absent. With CI=true it fails
// instead, so that a green run always means that the test ran.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
