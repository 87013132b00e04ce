// Package testenv lets tests depend on programs that a machine may lack.
package testenv

import (
	"os"
	"os/exec"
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

// PowerShell returns the path of pwsh: the machine's, or else the one that the test script installs.
// Starting it is slow, so short runs skip the test.
func PowerShell(t testing.TB) string {
	t.Helper()
	if testing.Short() {
		t.Skip("it only waits for PowerShell")
	}
	path, err := exec.LookPath("pwsh")
	for up := "../"; err != nil && len(up) < 30; up += "../" { // a test runs in its package's folder
		path, err = exec.LookPath(up + ".cache/powershell/bin/pwsh")
	}
	if err != nil {
		Missing(t, "PowerShell is not installed")
	}
	return path
}
