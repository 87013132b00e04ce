package host

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

type copilot struct{ declared }

func (copilot) tool(name string) Tool {
	switch name {
	case "bash", "powershell":
		return Tool{As: approval.ToolShell, PowerShell: name == "powershell", Why: "description", Omit: []string{"initial_wait", "mode", "shellId"}}
	case "write_bash", "write_powershell": // types into a running shell
		t := as(approval.ToolShell, "input", "command")
		t.Omit, t.PowerShell = []string{"delay"}, name == "write_powershell"
		return t
	case "view":
		return as(approval.ToolReadFile)
	case "create":
		return as(approval.ToolWriteFile, "file_text", "content")
	case "edit", "str_replace_editor":
		return as(approval.ToolEditFile, "old_str", "old_string", "new_str", "new_string")
	case "apply_patch":
		return as(approval.ToolApplyPatch, "input", "patch")
	case "grep", "rg", "glob":
		return as(approval.ToolSearchFiles, "paths", "path")
	case "web_fetch":
		return fetch("")
	case "web_search":
		return as(approval.ToolWebSearch)
	case "sql", "session_store_sql", // the session's own to-do tables and history
		"task", "task_complete", "skill", "ask_user", "report_intent", "update_todo", "exit_plan_mode",
		"list_agents", "read_agent", "write_agent", "list_bash", "read_bash", "stop_bash", "list_powershell", "read_powershell", "stop_powershell",
		"fetch_copilot_cli_documentation":
		return step()
	}
	return unlisted(name)
}

// Decode tells the stage from the fields, since Copilot names no event.
func (c copilot) Decode(data []byte) (Event, error) {
	var p struct {
		Session    string          `json:"sessionId"`
		Cwd        string          `json:"cwd"`
		Tool       string          `json:"toolName"`
		EditorTool string          `json:"tool_name"`
		Args       json.RawMessage `json:"toolArgs"`
		Error      json.RawMessage `json:"error"`
		Result     *struct {
			Type string `json:"resultType"`
			Text string `json:"textResultForLlm"`
		} `json:"toolResult"`
	}
	if err := wire.Unmarshal(data, &p); err != nil {
		return Event{}, err
	}
	if p.Tool == "" && p.EditorTool != "" {
		return vscode{c}.Decode(data)
	}
	e := Event{Session: p.Session, Cwd: p.Cwd, Project: cmp.Or(p.Cwd, "."), Name: p.Tool, Tool: c.tool(p.Tool)}
	if r := p.Result; r != nil {
		e.Output, e.Failed = Quote(r.Text), r.Type != "success"
		// A command that failed is a success to Copilot, with this last line.
		const exited = "completed with exit code "
		if i := strings.LastIndex(r.Text, exited); i >= 0 && e.Tool.As == approval.ToolShell {
			e.Failed = e.Failed || !strings.HasPrefix(r.Text[i+len(exited):], "0>")
		}
	}
	e.fail(p.Error)
	if e.Output != nil {
		e.Stage = setup.After
	}
	if p.Tool == "apply_patch" && strings.HasPrefix(string(p.Args), `"`) {
		e.Args, e.Final = Args{"input": p.Args}, true
		return e, nil
	}
	var err error
	if e.Args, err = looseArgs(p.Args); p.Tool == "str_replace_editor" {
		// It is view, create and edit in one, and its command says which.
		if command := e.Args.Text("command"); command == "view" || command == "create" {
			e.Tool = c.tool(command)
		}
		e.Tool.Omit = []string{"command"}
	}
	if dir, _, ok := strings.Cut(filepath.ToSlash(e.Args.Text("path")), "/.copilot/session-state/"); ok {
		e.treatNotesAsStep(filepath.Join(dir, ".copilot", "session-state"), "*/plan.md")
	}
	return e, err
}

// looseArgs reads an argument object that may be sent as JSON inside a string.
func looseArgs(raw json.RawMessage) (args Args, err error) {
	var text string
	if wire.Unmarshal(raw, &text) == nil {
		raw = []byte(text)
	}
	if len(raw) > 0 {
		err = wire.Unmarshal(raw, &args)
	}
	return args, err
}

func (copilot) Encode(stage setup.Stage, a Answer) Reply {
	type answer struct {
		Decision string `json:"permissionDecision,omitempty"`
		Reason   string `json:"permissionDecisionReason,omitempty"`
		Args     Args   `json:"modifiedArgs,omitzero"`
		Context  string `json:"additionalContext,omitempty"`
	}
	switch {
	case stage == setup.After && a.Notice != "":
		return Reply{Body: answer{Context: a.Notice}}
	case stage == setup.After || a.Verdict == NoOpinion:
		return Reply{}
	case a.Verdict == Approve:
		return Reply{Body: answer{Decision: "allow", Args: a.Args, Context: a.note()}}
	}
	return Reply{Body: answer{Decision: "deny", Reason: a.Message}, Exit: ExitBlock}
}

func (c copilot) Site(m setup.Machine) setup.Site {
	dir := m.Folder(c.Variable, c.Folder)
	file := filepath.Join(dir, "hooks", "fermata.json")
	return setup.Site{
		Programs: []string{c.Program},
		Folder:   dir,
		Store: setup.HookFile{
			File: file, Versioned: true,
			// permissionRequest is left out: it fires for calls that Copilot
			// would not ask about, and an allow from it is not always heeded.
			Events: setup.Events{
				{Name: "preToolUse", Stage: setup.Before},
				{Name: "postToolUse", Stage: setup.After},
				{Name: "postToolUseFailure", Stage: setup.After},
			},
			Layout: setup.Layout{
				Typed: true, Command: "bash", WindowsCommand: "powershell", Timeout: "timeoutSec", Unit: time.Second,
			},
		},
		Switches: []setup.Switch{{Off: setup.Setting{Key: "disableAllHooks", Value: "true"}, Files: []string{
			file, filepath.Join(dir, "settings.json"), filepath.Join(dir, "config.json"),
			m.InProject(".github", "copilot", "settings.json"), m.InProject(".github", "copilot", "settings.local.json"),
		}}},
	}
}
