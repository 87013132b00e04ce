package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/internal/cli/load"
)

// hook times whole hooks on calls that both allow, taking turns. Each runs as a host runs it: its line, in a shell.
func (r *run) hook(ctx context.Context) error {
	home, project := r.folder(), r.folder()
	if _, err := output(home, nil, "npm", "install", "--silent", "--ignore-scripts", "--prefix", home, "cc-safety-net@2.4.5"); err != nil {
		return err
	}
	s, err := load.Serve(r.binary, r.folder(), "")
	if err != nil {
		return err
	}
	defer s.Kill()
	token, err := s.AddAgent(ctx)
	if err != nil {
		return err
	}
	env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "FERMATA_URL=" + s.URL, "FERMATA_TOKEN=" + token}
	lines, err := r.installedLines(home, env)
	if err != nil {
		return err
	}
	before, after := lines["PreToolUse"], lines["PostToolUse"]
	peer := filepath.Join(home, "node_modules", ".bin", "cc-safety-net") + " hook --claude-code"
	once := func(line, event, call string) (time.Duration, string, error) {
		cmd := exec.Command("/bin/sh", "-c", line)
		cmd.Dir, cmd.Env = project, env
		cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":%q,"tool_use_id":"t","tool_name":%s}`, project, event, call))
		start := time.Now()
		out, err := cmd.Output()
		return time.Since(start), string(out), err
	}
	// A hook that failed to look at the call would be quick too.
	for _, line := range []string{strings.Replace(before, "hook claude", "hook claude --wait 1ms", 1), peer} {
		if _, out, _ := once(line, "PreToolUse", `"Bash","tool_input":{"command":"git push --force origin main"}`); !strings.Contains(out, "deny") {
			return fmt.Errorf("%s did not stop a risky call: %q", line, out)
		}
	}
	file := filepath.Join(project, "main.go")
	read := `"Bash","tool_input":{"command":"git status --short"}`
	edit := fmt.Sprintf(`"Edit","tool_input":{"file_path":%q,"old_string":"a","new_string":"b"}`, file)
	times := map[string][]float64{}
	note := func(name, line, event, call string) {
		took, out, failure := once(line, event, call)
		if failure != nil || out != "" {
			err = errors.Join(err, fmt.Errorf("%s did not pass a harmless call: %q, %w", line, out, failure))
		}
		times[name] = append(times[name], ms(took))
	}
	for round := 0; round < 101 && err == nil; round++ {
		note("peer", peer, "PreToolUse", read)
		note("read", before, "PreToolUse", read)
		note("after a read", after, "PostToolUse", read)
		note("edit", before, "PreToolUse", edit)
		err = errors.Join(err, os.WriteFile(file, fmt.Appendln(nil, "package main //", round), 0o600))
		note("after an edit", after, "PostToolUse", edit)
	}
	compare("The hook before a read, p50 in ms", "cc-safety-net", middle(times["peer"]), "Fermata", middle(times["read"]))
	fmt.Printf("After a read %.1f ms; before an edit %.1f ms, and after it %.1f ms\n",
		middle(times["after a read"]), middle(times["edit"]), middle(times["after an edit"]))
	return err
}

// installedLines returns what "fermata init claude" installs in a scratch home, by event.
func (r *run) installedLines(home string, env []string) (map[string]string, error) {
	cmd := exec.Command(r.binary, "init", "claude", "--service=false")
	cmd.Env = env
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("init: %w: %s", err, out)
	}
	var settings struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	data, err := os.ReadFile(filepath.Join(home, ".claude", "settings.json"))
	if err == nil {
		err = json.Unmarshal(data, &settings)
	}
	lines := map[string]string{}
	for event, entries := range settings.Hooks {
		lines[event] = entries[0].Hooks[0].Command
	}
	return lines, err
}
