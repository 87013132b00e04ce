package host

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// cursor is written from Cursor's documentation, its users' reports and the
// hook runner in @cursor/sdk 1.5.3. It has not been run against the client.
type cursor struct{ declared }

func (cursor) events() setup.Events {
	return setup.Events{
		{Name: "preToolUse", Stage: setup.Before},
		{Name: "postToolUse", Stage: setup.After},
		{Name: "postToolUseFailure", Stage: setup.After},
	}
}

func (cursor) tool(name string) Tool {
	switch name {
	case "Shell":
		return Tool{As: approval.ToolShell, Why: "description", Dir: "cwd", Timeout: "timeout"}
	case "Read":
		return as(approval.ToolReadFile, "file_path", "path")
	case "Write":
		return as(approval.ToolWriteFile, "file_path", "path")
	case "Edit", "StrReplace":
		return as(approval.ToolEditFile, "file_path", "path")
	case "Delete":
		return as(approval.ToolDeleteFile, "file_path", "path")
	case "Grep", "Glob", "List", "LS", "SemanticSearch":
		return as(approval.ToolSearchFiles, "file_path", "path")
	case "WebFetch", "Fetch":
		return fetch("")
	case "FetchMcpResource":
		return as("read_mcp_resource")
	case "WebSearch":
		return as(approval.ToolWebSearch)
	case "Task", "TodoWrite", "AskQuestion", "CreatePlan", "SwitchMode", "ReadLints", "ListMcpResources",
		"WriteShellStdin": // hooks get only the length of what is typed
		return step()
	}
	if tool, ok := strings.CutPrefix(name, "MCP:"); ok {
		return as("mcp__" + tool) // Cursor does not name the server
	}
	return unlisted(name)
}

func (c cursor) Decode(data []byte) (Event, error) {
	var p struct {
		payload
		Input        json.RawMessage `json:"tool_input"`
		Conversation string          `json:"conversation_id"`
		Roots        []string        `json:"workspace_roots"`
		Output       json.RawMessage `json:"tool_output"`
		Failure      json.RawMessage `json:"error_message"`
		Command      json.RawMessage `json:"command"`
		File         json.RawMessage `json:"file_path"`
	}
	if err := wire.Unmarshal(data, &p); err != nil {
		return Event{}, err
	}
	args, err := looseArgs(p.Input)
	if err != nil {
		return Event{}, err
	}
	// The narrower events, which a person may have wired up, take no edits.
	narrow := true
	switch p.Event {
	case "beforeShellExecution":
		p.Tool, args = "Shell", Args{"command": p.Command, "cwd": Quote(p.Cwd)}
	case "beforeReadFile":
		p.Tool, args = "Read", Args{"file_path": p.File}
	case "beforeMCPExecution":
		p.Tool = "MCP:" + p.Tool
	default:
		narrow = false
	}
	if narrow {
		p.Event = "preToolUse"
	}
	e, err := p.event(c.events(), c.tool)
	e.Session, e.Args, e.Output, e.Final = cmp.Or(p.Conversation, p.Session), args, p.Output, narrow
	e.fail(p.Failure)
	if e.Name == "FetchMcpResource" && args.Text("download_path") != "" {
		e.Tool = as(approval.ToolWriteFile, "download_path", "path")
	}
	if e.Tool.Apply = c.apply(e.Name); e.Tool.Apply == nil {
		e.Final = true
	}
	if e.Name == "Shell" && args["working_directory"] != nil {
		e.Tool.Dir = "working_directory" // its name in the documentation
	}
	e.openIn(p.Roots)
	return e, err
}

// apply returns how Cursor applies an edit of a tool's arguments, or nil if it
// ignores one and runs the original.
func (cursor) apply(tool string) func(original, edited Args) Args {
	switch tool {
	case "Shell":
		return onlyStrings("command")
	case "Read", "Write", "Delete", "List", "ReadLints":
		return onlyStrings("file_path")
	case "Grep":
		return onlyStrings("pattern", "file_path")
	case "Fetch":
		return onlyStrings("url")
	}
	if strings.HasPrefix(tool, "MCP:") {
		return merge
	}
	return nil
}

// openIn sets the project to whichever of the editor's open folders the call is
// about, or else to the first of them.
func (e *Event) openIn(roots []string) {
	if e.Project = ""; len(roots) == 0 {
		return
	}
	for i, root := range roots {
		if filepath.VolumeName(strings.TrimPrefix(root, "/")) != "" {
			roots[i] = strings.TrimPrefix(root, "/") // a URL's path, such as /c:/app
		}
	}
	if !filepath.IsAbs(e.Cwd) {
		e.Cwd = roots[0] // Shell repeats a relative folder in its arguments
	}
	subject := e.Args.Text("file_path")
	if !filepath.IsAbs(subject) {
		subject = e.Dir()
	}
	e.Project = roots[max(0, slices.IndexFunc(roots, func(root string) bool {
		rel, err := filepath.Rel(root, subject)
		return err == nil && filepath.IsLocal(rel)
	}))]
}

func (cursor) Encode(stage setup.Stage, a Answer) Reply {
	type answer struct {
		Permission string `json:"permission,omitempty"`
		// The CLI is reported to give the model the user's message only.
		User    string `json:"user_message,omitempty"`
		Agent   string `json:"agent_message,omitempty"`
		Input   Args   `json:"updated_input,omitzero"`
		Context string `json:"additional_context,omitempty"`
	}
	switch {
	case stage == setup.After:
		return Reply{Body: answer{Context: a.note()}}
	case a.Verdict == Block:
		return Reply{Body: answer{Permission: "deny", User: a.Message, Agent: a.Message}}
	}
	// Cursor has no way to say "no opinion": under failClosed, its editor
	// blocks a call whose hook names no permission.
	return Reply{Body: answer{Permission: "allow", Input: a.Args}}
}

func (c cursor) Site(m setup.Machine) setup.Site {
	dir := filepath.Join(m.Home, c.Folder)
	return setup.Site{
		Programs: []string{"cursor", c.Program},
		Folder:   dir,
		Store: setup.HookFile{File: filepath.Join(dir, "hooks.json"), Versioned: true, Events: c.events(), Layout: setup.Layout{
			Command: "command", Timeout: "timeout", Unit: time.Second, HereDocument: true,
			FailClosed: setup.Setting{Key: "failClosed", Value: "true"},
		}},
	}
}
