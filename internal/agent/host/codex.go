package host

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/agent/host/transcript"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

type codex struct{ declared }

func (codex) events() setup.Events {
	return setup.Events{
		{Name: "PreToolUse", Stage: setup.Before},
		{Name: "PermissionRequest", Stage: setup.Prompt},
		{Name: "PostToolUse", Stage: setup.After},
	}
}

func (codex) tool(name string) Tool {
	// Codex joins a tool's namespace to its name with nothing between.
	switch strings.TrimPrefix(name, "collaboration") {
	case "Bash":
		return Tool{As: approval.ToolShell, Why: "description", Apply: onlyStrings("command")}
	case "apply_patch":
		t := as(approval.ToolApplyPatch, "command", "patch")
		t.Why, t.Apply = "description", onlyStrings("command")
		return t
	case "view_image":
		return as(approval.ToolReadFile)
	case "web_search":
		return as(approval.ToolWebSearch)
	case "update_plan", "request_user_input", "tool_search", "list_agent_models", "wait",
		"spawn_agent", "send_input", "send_message", "followup_task", "resume_agent", "wait_agent",
		"list_agents", "interrupt_agent", "close_agent", "create_goal", "get_goal", "update_goal",
		"list_mcp_resources", "list_mcp_resource_templates", "clocksleep", "clockcurr_time",
		"send_message_to_user_async", "request_user_input_async":
		return step()
	}
	return unlisted(name)
}

func (c codex) Decode(data []byte) (Event, error) {
	var p struct {
		payload
		Parent string `json:"parent_tool_use_id"`
	}
	if err := wire.Unmarshal(data, &p); err != nil {
		return Event{}, err
	}
	e, err := p.event(c.events(), c.tool)
	e.Transcript.Read, e.ExactNumbers = transcript.Codex, true
	// The payload's cwd is the workdir that the model chose for this command,
	// but Codex starts its hooks in the folder of the session.
	e.Project = "."
	// A patch sent through the shell fires twice, and only the inner firing
	// gets a result. Read as the same call, the two share one request.
	if patch, ok := patchInHeredoc(e.Args.Text("command")); ok && e.Name == "Bash" {
		e.Tool, e.Args, e.Final = c.tool("apply_patch"), Args{"command": Quote(patch)}, true
	}
	if p.Parent != "" {
		e.CallID, e.Nested = p.Parent, true
	}
	return e, err
}

// patchInHeredoc returns the patch if command is apply_patch reading a quoted
// here-document, and nothing else.
func patchInHeredoc(command string) (string, bool) {
	first, rest, _ := strings.Cut(command, "\n")
	word, opens := strings.CutPrefix(first, "apply_patch <<'")
	word, closes := strings.CutSuffix(word, "'")
	if !opens || !closes || word == "" || strings.Contains(word, "'") {
		return "", false
	}
	lines := strings.Split(strings.TrimSuffix(rest, "\n"), "\n")
	if slices.Index(lines, word) != len(lines)-1 {
		return "", false
	}
	return strings.Join(lines[:len(lines)-1], "\n"), true
}

func (codex) Encode(stage setup.Stage, a Answer) Reply {
	// Codex counts an allow without new arguments as a failed hook. Its own
	// prompt, if one follows, is answered from the receipt.
	if stage == setup.Before && a.Verdict == Approve && a.Args == nil {
		return Reply{}
	}
	return claude{}.Encode(stage, a)
}

func (c codex) Site(m setup.Machine) setup.Site {
	dir := m.Folder(c.Variable, c.Folder)
	file := filepath.Join(dir, "hooks.json")
	layout := claudeLayout()
	layout.WindowsCommand = "commandWindows"
	return setup.Site{
		Programs: []string{c.Program},
		Folder:   dir,
		Store:    setup.HookFile{File: file, Events: c.events(), Layout: layout},
		Next:     "Codex skips a hook that is new or has changed until you trust it: " + codexTrustFix + ".",
		Check: func(ctx context.Context) []setup.Finding {
			return append(codexTrust(ctx, m), codexYield(filepath.Join(dir, "config.toml"))...)
		},
	}
}
