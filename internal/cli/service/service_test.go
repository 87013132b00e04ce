//go:build unix

package service_test

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/cli/service"
)

// managed returns a service whose manager is a script that logs its arguments.
func managed(t *testing.T, system, manager, ending string) (s *service.Service, log func() string) {
	t.Helper()
	home := t.TempDir()
	script := "#!/bin/sh\necho \"$*\" >> \"$0.log\"\n" + ending
	if err := os.WriteFile(filepath.Join(home, manager), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"PATH": home, "XDG_DATA_HOME": "/srv/data"}
	s, err := service.New(setup.Machine{OS: system, Home: home, Getenv: func(name string) string { return env[name] }}, "/opt/R&D 100%/fermata")
	if err != nil {
		t.Fatal(err)
	}
	return s, func() string {
		defer os.Remove(filepath.Join(home, manager+".log"))
		text, _ := os.ReadFile(filepath.Join(home, manager+".log"))
		return string(text)
	}
}

func TestAServiceIsStartedLeftRunningAndRemoved(t *testing.T) {
	for _, c := range []struct{ system, manager, program, load, stop string }{
		{"linux", "systemctl", `ExecStart="/opt/R&D 100%%/fermata" serve`, "--user daemon-reload", "--user disable --now"},
		{"darwin", "launchctl", "<string>/opt/R&amp;D 100%/fermata</string>", "bootstrap gui/", "bootout gui/"},
	} {
		t.Run(c.system, func(t *testing.T) {
			s, log := managed(t, c.system, c.manager, "")
			if err := s.Install(t.Context()); err != nil || !strings.Contains(log(), c.load) {
				t.Fatalf("installing did not load it: %v", err)
			}
			text, _ := os.ReadFile(s.File)
			if !strings.Contains(string(text), c.program) || !strings.Contains(string(text), "/srv/data") {
				t.Errorf("the definition is\n%s", text)
			}
			if err := xml.Unmarshal(text, new(struct{})); c.system == "darwin" && err != nil {
				t.Error(err)
			}
			if err := s.Install(t.Context()); err != nil || strings.Contains(log(), c.load) {
				t.Errorf("installing again restarted it: %v", err)
			}
			if err := s.Uninstall(t.Context()); err != nil || !strings.Contains(log(), c.stop) || s.Installed() {
				t.Errorf("uninstalling did not stop and remove it: %v", err)
			}
		})
	}
}

func TestAServiceThatCannotStartSaysWhyAndIsNotLeftBehind(t *testing.T) {
	s, _ := managed(t, "linux", "systemctl", "echo Failed to connect to bus; exit 1")
	if err := s.Install(t.Context()); err == nil || !strings.Contains(err.Error(), "connect to bus") || s.Installed() {
		t.Errorf("got %v, installed %v", err, s.Installed())
	}
}
