// Package service keeps the gate running for one user, under systemd or launchd.
package service

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/internal/agent/host/setup"
)

const (
	unit  = "fermata.service"
	label = "dev.fermata.gate"
)

// A Service is `fermata serve` as the system's service manager knows it.
type Service struct {
	// File defines the service, and Logs says how to read what it prints.
	File, Logs string

	manager    string
	definition []byte
	// These are the manager's arguments, a command each.
	start, reload, stop [][]string
}

// New describes the service that would run program on a machine.
func New(m setup.Machine, program string) (*Service, error) {
	// The gate must use the same folders as the commands in this shell.
	var env [][2]string
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"} {
		if value := m.Getenv(name); value != "" {
			env = append(env, [2]string{name, value})
		}
	}
	var s *Service
	switch m.OS {
	case "linux":
		s = systemd(m, program, env)
	case "darwin":
		s = launchd(m, program, env)
	default:
		return nil, errors.New("a user service needs systemd or launchd")
	}
	manager, ok := m.LookPath(s.manager)
	if !ok {
		return nil, fmt.Errorf("a user service needs %s, which is not on PATH", s.manager)
	}
	s.manager = manager
	return s, nil
}

func systemd(m setup.Machine, program string, env [][2]string) *Service {
	// systemd expands % in any value.
	quote := func(s string) string { return strings.ReplaceAll(strconv.Quote(s), "%", "%%") }
	var b bytes.Buffer
	fmt.Fprintf(&b, "[Unit]\nDescription=Fermata, the approval gate for AI agents\n\n[Service]\nExecStart=%s serve\n", quote(program))
	for _, pair := range env {
		fmt.Fprintf(&b, "Environment=%s\n", quote(pair[0]+"="+pair[1]))
	}
	b.WriteString("Restart=on-failure\nRestartSec=2\n\n[Install]\nWantedBy=default.target\n")
	return &Service{
		File:       filepath.Join(m.Folder("XDG_CONFIG_HOME", ".config"), "systemd", "user", unit),
		Logs:       "journalctl --user -u fermata",
		manager:    "systemctl",
		definition: b.Bytes(),
		reload:     [][]string{{"--user", "daemon-reload"}, {"--user", "try-restart", unit}},
		start:      [][]string{{"--user", "enable", "--now", unit}},
		stop:       [][]string{{"--user", "disable", "--now", unit}},
	}
}

func launchd(m setup.Machine, program string, env [][2]string) *Service {
	text := func(s string) string {
		var b strings.Builder
		_ = xml.EscapeText(&b, []byte(s)) // a Builder takes every write
		return "<string>" + b.String() + "</string>"
	}
	var variables strings.Builder
	for _, pair := range env {
		variables.WriteString("<key>" + pair[0] + "</key>" + text(pair[1]))
	}
	log := filepath.Join(m.Home, "Library", "Logs", "fermata.log")
	file := filepath.Join(m.Home, "Library", "LaunchAgents", label+".plist")
	domain := "gui/" + strconv.Itoa(os.Getuid())
	return &Service{
		File:    file,
		Logs:    "tail " + log,
		manager: "launchctl",
		definition: fmt.Appendf(nil, `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key>%s
  <key>ProgramArguments</key><array>%s<string>serve</string></array>
  <key>EnvironmentVariables</key><dict>%s</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>Umask</key><integer>63</integer>
  <key>StandardOutPath</key>%[4]s
  <key>StandardErrorPath</key>%[4]s
</dict>
</plist>
`, text(label), text(program), variables.String(), text(log)),
		reload: [][]string{{"bootout", domain + "/" + label}, {"bootstrap", domain, file}},
		start:  [][]string{{"kickstart", domain + "/" + label}},
		stop:   [][]string{{"bootout", domain + "/" + label}},
	}
}

// Installed reports whether the service is defined.
func (s *Service) Installed() bool {
	_, err := os.Stat(s.File)
	return err == nil
}

// Install defines the service and starts it, now and at each login. A gate
// that is running is restarted only if the definition changed.
func (s *Service) Install(ctx context.Context) error {
	existed := s.Installed()
	changed, err := setup.Save(s.File, s.definition)
	if err != nil {
		return err
	}
	if !changed && s.run(ctx, s.start) == nil {
		return nil
	}
	// A reload reports an error if nothing was loaded. Starting reports any real fault.
	reload := s.run(ctx, s.reload)
	if err := s.run(ctx, s.start); err != nil {
		if !existed {
			os.Remove(s.File)
		}
		return errors.Join(reload, err)
	}
	return nil
}

// Uninstall stops the service and removes its definition. The gate's data stays.
func (s *Service) Uninstall(ctx context.Context) error {
	err := s.run(ctx, s.stop)
	_, removal := setup.Remove(s.File)
	return errors.Join(err, removal)
}

// run runs every command, and returns the last failure.
func (s *Service) run(ctx context.Context, commands [][]string) (failure error) {
	for _, args := range commands {
		if out, err := exec.CommandContext(ctx, s.manager, args...).CombinedOutput(); err != nil {
			failure = fmt.Errorf("%s %s: %w: %s", filepath.Base(s.manager), strings.Join(args, " "), err, bytes.TrimSpace(out))
		}
	}
	return failure
}
