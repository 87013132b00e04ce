package host

import (
	"path/filepath"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// dsh is DeepSeek Harness, which runs hooks through its bridge for Claude Code's.
type dsh struct{ declared }

const dshBridge = "@deepseek-ai/dsh-hooks-claude-code"

func (dsh) events() setup.Events {
	return setup.Events{
		{Name: "PreToolUse", Stage: setup.Before},
		{Name: "PostToolUse", Stage: setup.After},
	}
}

// tool keeps sandbox_permissions as a parameter: it changes what a call can do.
func (dsh) tool(name string) Tool {
	var t Tool
	switch name {
	case "bash", "pwsh":
		t = Tool{As: approval.ToolShell, PowerShell: name == "pwsh", Why: "description", Dir: "workdir", Timeout: "timeoutMs", Omit: []string{"run_in_background"}}
	case "read", "read_image":
		t = as(approval.ToolReadFile, "file_path", "path")
	case "write":
		t = as(approval.ToolWriteFile, "file_path", "path")
	case "edit":
		t = as(approval.ToolEditFile, "file_path", "path")
	case "glob", "grep":
		t = as(approval.ToolSearchFiles, "include", "glob")
	case "web_search":
		return as(approval.ToolWebSearch)
	case "web_fetch":
		return fetch("")
	case "ask_user_question", "todo_write", "skill", "subagent", "exit_plan_mode":
		return step()
	default:
		return unlisted(name)
	}
	t.Omit = append(t.Omit, "justification")
	return t
}

func (d dsh) Decode(data []byte) (Event, error) {
	var p payload
	if err := wire.Unmarshal(data, &p); err != nil {
		return Event{}, err
	}
	e, err := p.event(d.events(), d.tool)
	e.Final = true // the bridge ignores other arguments, and would run the first
	// The bridge passes on only the text of a result.
	var output string
	if wire.Unmarshal(p.Response, &output) == nil {
		last := output[strings.LastIndex(output, "\n")+1:]
		e.Failed = strings.HasPrefix(output, "Error: ") ||
			e.Tool.As == approval.ToolShell && (strings.HasPrefix(last, "[exit code: ") || strings.HasPrefix(last, "[killed by ") || strings.HasPrefix(last, "[timed out "))
	}
	if arguments, err := wire.Marshal(p.Input); err == nil {
		e.Match = wire.Match(p.Tool, arguments)
	}
	return e, err
}

func (dsh) Encode(stage setup.Stage, a Answer) Reply { return claude{}.Encode(stage, a) }

func (d dsh) Site(m setup.Machine) setup.Site {
	dir := m.Folder(d.Variable, d.Folder)
	layout := claudeLayout()
	layout.FailClosed = setup.Setting{}
	return setup.Site{
		Programs: []string{d.Program},
		Folder:   dir,
		Store: setup.Bridge{
			HookFile: setup.HookFile{File: filepath.Join(dir, "fermata-hooks.json"), Events: d.events(), Layout: layout},
			Patches:  filepath.Join(dir, "cordis.patch.yml"), Plugin: dshBridge,
		},
		Next: "cordis.patch.yml loads it through " + dshBridge + ". Before dsh 0.1.5, add that plugin to each profile.",
	}
}
