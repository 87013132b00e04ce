package host

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

const codexTrustFix = "start codex, type /hooks and trust Fermata's entries"

// A codexHook is a hook as Codex itself sees it.
type codexHook struct {
	Event   string `json:"eventName"`
	Command string `json:"command"`
	Enabled bool   `json:"enabled"`
	Trust   string `json:"trustStatus"`
}

// codexTrust asks Codex whether it would run the hooks. Trust is bound to a
// hash that only Codex knows how to compute.
func codexTrust(ctx context.Context, m setup.Machine) []setup.Finding {
	hooks, err := codexHooks(ctx, m)
	if err != nil {
		return []setup.Finding{setup.Warning("could not ask Codex whether it trusts the hook: "+err.Error(), codexTrustFix)}
	}
	loaded := false
	for _, h := range hooks {
		if !strings.Contains(h.Command, " hook codex") {
			continue
		}
		loaded = true
		if h.Trust != "trusted" && h.Trust != "managed" {
			return []setup.Finding{setup.Failed(fmt.Sprintf("Codex skips the %s hook, which is %s", h.Event, h.Trust), codexTrustFix)}
		}
		if !h.Enabled {
			return []setup.Finding{setup.Failed(fmt.Sprintf("the %s hook is disabled", h.Event), "start codex, type /hooks and enable it")}
		}
	}
	if !loaded {
		return []setup.Finding{setup.Failed("Codex does not load the hook",
			"remove `hooks = false` from [features] in config.toml, or ask your administrator about allow_managed_hooks_only")}
	}
	return []setup.Finding{setup.Passed("Codex trusts the hook")}
}

func codexHooks(ctx context.Context, m setup.Machine) ([]codexHook, error) {
	program, ok := m.LookPath("codex")
	if !ok {
		return nil, errors.New("codex is not on PATH")
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "app-server")
	cmd.Dir = m.Project
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
		return nil, err
	}
	defer cmd.Wait() //nolint:errcheck // only its answer matters
	defer in.Close() // which ends it
	defer context.AfterFunc(ctx, func() { out.Close() })()

	if _, err := io.WriteString(in, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"fermata","version":"1"}}}
{"method":"initialized"}
{"id":2,"method":"hooks/list","params":{}}
`); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(out)
	lines.Buffer(nil, wire.MaxBody)
	for lines.Scan() {
		var reply struct {
			ID     int `json:"id"`
			Result struct {
				Data []struct {
					Hooks []codexHook `json:"hooks"`
				} `json:"data"`
			} `json:"result"`
		}
		if wire.Unmarshal(lines.Bytes(), &reply) == nil && reply.ID == 2 {
			if len(reply.Result.Data) == 0 {
				break
			}
			return reply.Result.Data[0].Hooks, nil
		}
	}
	return nil, errors.New("`codex app-server` did not list its hooks")
}

// codexYield warns that in code mode a held call does not hold the model.
func codexYield(config string) []setup.Finding {
	const key = "default_exec_yield_time_ms"
	if text, err := os.ReadFile(config); err == nil && strings.Contains(string(text), key) {
		return nil
	}
	return []setup.Finding{setup.Warning(
		"in code mode, Codex hands control back to the model after 30 s of a hold, and the held call may be dropped",
		"add `"+key+" = 3600000` under [features.code_mode] in "+config)}
}
