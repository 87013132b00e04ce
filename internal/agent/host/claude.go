package host

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/agent/host/transcript"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

type claude struct{ declared }

func (claude) events() setup.Events {
	return setup.Events{
		{Name: "PreToolUse", Stage: setup.Before},
		{Name: "PermissionRequest", Stage: setup.Prompt},
		{Name: "PostToolUse", Stage: setup.After},
		{Name: "PostToolUseFailure", Stage: setup.After},
	}
}

// tool is the table of tools. Those that publish (Artifact, Projects,
// RemoteTrigger) are absent on purpose, and so are put to a person.
func (claude) tool(name string) Tool {
	switch name {
	case "Bash", "PowerShell":
		return Tool{As: approval.ToolShell, PowerShell: name == "PowerShell", Why: "description", Timeout: "timeout", Omit: []string{"run_in_background"}}
	case "Monitor":
		return Tool{As: approval.ToolShell, Why: "description", Omit: []string{"timeout_ms", "persistent"}}
	case "Read":
		return as(approval.ToolReadFile, "file_path", "path")
	case "Write":
		return as(approval.ToolWriteFile, "file_path", "path")
	case "Edit", "MultiEdit":
		return as(approval.ToolEditFile, "file_path", "path")
	case "NotebookEdit":
		return as(approval.ToolEditFile, "notebook_path", "path", "new_source", "new_string")
	case "Grep", "Glob", "LS":
		return as(approval.ToolSearchFiles)
	case "LSP":
		return as(approval.ToolReadFile, "filePath", "path")
	case "WebFetch":
		return fetch("prompt")
	case "WebSearch":
		return as(approval.ToolWebSearch)
	case "ReadMcpResourceTool", "ReadMcpResourceDirTool":
		return as("read_mcp_resource")
	case "ExitPlanMode":
		return Tool{As: approval.ToolAgentStep, EchoArgs: true}
	case "AskUserQuestion":
		return Tool{As: approval.ToolAgentStep, Question: true}
	case "Agent", "Task", "Workflow", "Skill", "SlashCommand", "ToolSearch", "DeferredToolPlaceholder",
		"ListAgents", "SendMessage", "TeamCreate", "TeamDelete", "StructuredOutput", "ReportFindings",
		"TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate",
		"TaskOutput", "TaskStop", "BashOutput", "KillShell",
		"SendUserMessage", "SubagentHandback", "EndConversation", "WaitForMcpServers",
		"EnterPlanMode", "ProposeGoal", "ProposeSkills", "propose_skills", "EnterWorktree", "ExitWorktree",
		"CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "PushNotification", "ReadNotifications",
		"ListMcpResourcesTool", "RefreshMcpTools", "OfferChromeSetup", "ShowOnboardingRolePicker":
		return step()
	}
	return unlisted(name)
}

func (c claude) Decode(data []byte) (Event, error) {
	var p struct {
		payload
		CursorVersion json.RawMessage `json:"cursor_version"`
		Timestamp     json.RawMessage `json:"timestamp"`
	}
	if err := wire.Unmarshal(data, &p); err != nil {
		return Event{}, err
	}
	if p.CursorVersion != nil {
		sender := cursor{declare("cursor")}
		e, err := sender.Decode(data)
		e.Sender = sender
		return e, err
	}
	// VS Code sends a time. Claude Code may one day, so the tool must not look like one of its own: Bash, mcp__db__query.
	foreign := p.Tool != "" && unicode.IsLower(rune(p.Tool[0])) && !strings.HasPrefix(p.Tool, "mcp__") && c.tool(p.Tool).As == unlisted(p.Tool).As
	if sender := (vscode{copilot{declare("copilot")}}); p.Timestamp != nil && foreign {
		return sender.Decode(data)
	}
	e, err := p.event(c.events(), c.tool)
	e.Transcript.Read = transcript.Claude
	e.Project = cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), e.Project) // cwd follows the model's cd
	// The transcript is in projects/NAME below Claude Code's own folder.
	if projects := filepath.Dir(filepath.Dir(p.Transcript)); filepath.Base(projects) == "projects" {
		e.treatNotesAsStep(filepath.Dir(projects), "plans/*.md", "projects/*/memory/*.md")
	}
	switch {
	case e.Name == "ExitWorktree" && string(e.Args["discard_changes"]) == "true":
		e.Tool = as("delete_worktree")
	case e.Name == "Monitor" && e.Args["command"] == nil:
		e.Tool = unlisted(e.Name) // it listens on a WebSocket
	}
	return e, err
}

// toolAnswer and promptAnswer are read by Claude Code and by Codex.
type toolAnswer struct {
	Event    string `json:"hookEventName"`
	Decision string `json:"permissionDecision,omitempty"`
	Reason   string `json:"permissionDecisionReason,omitempty"`
	Input    Args   `json:"updatedInput,omitzero"`
	Context  string `json:"additionalContext,omitempty"`
}

type promptAnswer struct {
	Event    string `json:"hookEventName"`
	Decision struct {
		Behavior string `json:"behavior"`
		Message  string `json:"message,omitempty"`
		Input    Args   `json:"updatedInput,omitzero"`
	} `json:"decision"`
}

func (claude) Encode(stage setup.Stage, a Answer) Reply {
	switch {
	case a.Verdict == NoOpinion && a.Notice != "":
		return Reply{Body: specific(toolAnswer{Event: a.Event, Context: a.Notice})}
	case stage == setup.After || a.Verdict == NoOpinion:
		return Reply{}
	case stage == setup.Prompt:
		return answerPrompt(a)
	case a.Verdict == Approve:
		return Reply{Body: specific(toolAnswer{Event: "PreToolUse", Decision: "allow", Input: a.Args, Context: a.note()})}
	}
	return Reply{Body: specific(toolAnswer{Event: "PreToolUse", Decision: "deny", Reason: a.Message}), Exit: ExitBlock}
}

func answerPrompt(a Answer) Reply {
	p := promptAnswer{Event: "PermissionRequest"}
	if a.Verdict == Approve {
		p.Decision.Behavior, p.Decision.Input = "allow", a.Args
	} else {
		p.Decision.Behavior, p.Decision.Message = "deny", a.Message
	}
	return Reply{Body: specific(p)}
}

// claudeLayout is the shape of a hook in the settings of Claude Code and Codex.
func claudeLayout() setup.Layout {
	return setup.Layout{
		Grouped: true, Typed: true, Command: "command", Timeout: "timeout", Unit: time.Second,
		FailClosed: setup.Setting{Key: "onFailure", Value: `"block"`},
	}
}

func (c claude) Site(m setup.Machine) setup.Site {
	dir := m.Folder(c.Variable, c.Folder)
	file := filepath.Join(dir, "settings.json")
	managed := m.Pick("/etc/claude-code", "/Library/Application Support/ClaudeCode", `C:\Program Files\ClaudeCode`)
	managed = filepath.Join(managed, "managed-settings.json")
	return setup.Site{
		Programs: []string{c.Program},
		Folder:   dir,
		Store:    setup.HookFile{File: file, Events: c.events(), Layout: claudeLayout()},
		Switches: []setup.Switch{
			{Off: setup.Setting{Key: "disableAllHooks", Value: "true"}, Files: []string{
				file, managed, m.InProject(c.Folder, "settings.json"), m.InProject(c.Folder, "settings.local.json"),
			}},
			{Off: setup.Setting{Key: "allowManagedHooksOnly", Value: "true"}, Files: []string{managed}},
		},
	}
}
