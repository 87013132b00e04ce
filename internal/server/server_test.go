package server

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

func start(t testing.TB, o Options) *Server {
	t.Helper()
	o.Listen = "127.0.0.1:0"
	s, err := Start(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func save(t *testing.T, path, text string) string {
	t.Helper()
	if err := home.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAStartThatFailsNamesTheCauseAndMakesNothing(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	dir := t.TempDir()
	for cause, o := range map[string]Options{
		"--listen":         {Listen: busy.Addr().String()},
		":2: levles":       {ConfigFile: save(t, filepath.Join(dir, "a.yaml"), "\nlevles: {}")},
		"NO_SUCH_VARIABLE": {ConfigFile: save(t, filepath.Join(dir, "b.yaml"), "internal_hosts: ['${NO_SUCH_VARIABLE}']")},
		"missing.yaml":     {ConfigFile: filepath.Join(dir, "missing.yaml")},
	} {
		o.DataDir = filepath.Join(dir, "data")
		if _, err := Start(t.Context(), o); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
		if _, err := os.Stat(o.DataDir); err == nil {
			t.Fatalf("%s: the data folder was made", cause)
		}
	}
}

func TestALostSigningKeyIsNotReplaced(t *testing.T) {
	o := Options{Listen: "127.0.0.1:0", DataDir: t.TempDir()}
	key := filepath.Join(o.DataDir, SigningKeyFile)
	if err := start(t, o).Close(); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(key); err != nil {
		t.Fatal(err)
	}
	_, err := Start(t.Context(), o)
	if _, made := os.Stat(key); err == nil || !strings.Contains(err.Error(), "is missing") || made == nil {
		t.Errorf("got %v; a new key was made: %v", err, made == nil)
	}
}

// lines is a log that a test can wait on.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func (l lines) await(text string) {
	for line := range l {
		if strings.Contains(line, text) {
			return
		}
	}
}

func environment(ctx context.Context, s *Server) approval.Environment {
	p, _ := s.Gate.Policy(ctx, gate.System)
	return p.Settings.Environment
}

func TestSettingsReloadAndABadFileKeepsTheOld(t *testing.T) {
	log, dir := make(lines, 100), t.TempDir()
	o := Options{
		DataDir: dir, ConfigFile: filepath.Join(dir, "fermata.yaml"), ConfigOptional: true,
		Log: slog.New(slog.NewTextHandler(log, nil)),
	}
	s := start(t, o)
	save(t, o.ConfigFile, "environment: prod")
	log.await("policy_version=1")
	save(t, o.ConfigFile, "environment: dev\nrules: [{name: a, when: 'tool ==', then: deny}]")
	log.await("fermata.yaml:2: rules[0].when")
	if got := environment(t.Context(), s); got != approval.Prod {
		t.Errorf("after a bad file the environment is %q", got)
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if got := environment(t.Context(), start(t, Options{DataDir: dir})); got != approval.Prod {
		t.Errorf("after a start with no settings the environment is %q", got)
	}
}

func TestCredentialsFollowTheGateThatStartedLast(t *testing.T) {
	user, first, second := home.Dirs{Config: t.TempDir()}, t.TempDir(), t.TempDir()
	for _, dir := range []string{first, second, first} {
		s := start(t, Options{DataDir: dir})
		if err := s.SaveCredentials(t.Context(), user); err != nil {
			t.Fatal(err)
		}
		saved, err := user.LoadCredentials()
		if err != nil || saved.URL != s.URL {
			t.Fatalf("saved %+v, %v", saved, err)
		}
		for token, role := range map[string]approval.Role{saved.PersonToken: approval.RoleAdmin, saved.AgentToken: approval.RoleAgent} {
			if c, err := s.Gate.Authenticate(t.Context(), token); err != nil || c.Principal().Role != role {
				t.Errorf("the saved %s is %+v, %v", role, c.Principal(), err)
			}
		}
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
	}
	for _, path := range []string{user.CredentialsFile(), filepath.Join(first, DatabaseFile), filepath.Join(first, SigningKeyFile)} {
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}

	elsewhere := home.Dirs{Config: t.TempDir()}
	s := start(t, Options{DataDir: t.TempDir(), AdminToken: "given"})
	if err := s.SaveCredentials(t.Context(), elsewhere); err != nil {
		t.Fatal(err)
	}
	if _, err := elsewhere.LoadCredentials(); err == nil {
		t.Error("with a given admin token, credentials were saved outside the data folder")
	}
}
