package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/internal/cli/load"
)

// hook times whole hook processes on a call that both allow, taking turns.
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
	once := func(command string, argv ...string) (time.Duration, string, error) {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir = project
		cmd.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "FERMATA_URL=" + s.URL, "FERMATA_TOKEN=" + token}
		cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":"PreToolUse",`+
			`"tool_name":"Bash","tool_input":{"command":%q},"tool_use_id":"t"}`, project, command))
		start := time.Now()
		out, err := cmd.Output()
		return time.Since(start), string(out), err
	}
	hooks := [][]string{
		{r.binary, "hook", "claude", "--wait", "1ms"},
		{filepath.Join(home, "node_modules", ".bin", "cc-safety-net"), "hook", "--claude-code"},
	}
	times := make([][]float64, len(hooks))
	for round := range 101 {
		for i, argv := range hooks {
			// A hook that failed to look at the call would be quick too.
			if round == 0 {
				if _, out, _ := once("git reset --hard", argv...); !strings.Contains(out, "deny") {
					return fmt.Errorf("%s did not stop a risky call: %q", argv[0], out)
				}
			}
			took, out, err := once("git status --short", argv...)
			if err != nil || out != "" {
				return fmt.Errorf("%s did not pass a harmless call: %q, %w", argv[0], out, err)
			}
			times[i] = append(times[i], ms(took))
		}
	}
	compare("Whole hook process, allowed call, p50 in ms", "cc-safety-net", middle(times[1]), "Fermata", middle(times[0]))
	return nil
}
