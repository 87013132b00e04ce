package host

import (
	_ "embed"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// OpenCode has no command hooks. This plugin, which both of its generations
// load, runs `fermata hook opencode` with a payload shaped like Claude Code's.
//
//go:embed opencode.js
var opencodePlugin string

type opencode struct{ declared }

func (opencode) events() setup.Events {
	return setup.Events{
		{Name: "before", Stage: setup.Before},
		{Name: "prompt", Stage: setup.Prompt},
		{Name: "after", Stage: setup.After},
	}
}

func (opencode) tool(name string) Tool {
	switch name {
	case "bash", "shell":
		return Tool{As: approval.ToolShell, Why: "description", Dir: "workdir", Timeout: "timeout", Omit: []string{"background"}}
	case "read", "lsp":
		return as(approval.ToolReadFile, "filePath", "path")
	case "write":
		return as(approval.ToolWriteFile, "filePath", "path")
	case "edit", "multiedit":
		return as(approval.ToolEditFile, "filePath", "path", "oldString", "old_string", "newString", "new_string")
	case "apply_patch", "patch":
		return as(approval.ToolApplyPatch, "patchText", "patch")
	case "glob", "grep", "list":
		return as(approval.ToolSearchFiles, "include", "glob")
	case "webfetch":
		return fetch("", "timeout")
	case "websearch", "codesearch":
		return as(approval.ToolWebSearch)
	case "opencode_session_move": // makes another folder the project
		return Tool{As: name, AlwaysAsk: true}
	case "execute", // the tools that its script calls fire the hook themselves
		"task", "subagent", "skill", "question", "todowrite", "todoread", "plan_enter", "plan_exit", "invalid",
		"opencode_models", "opencode_list_mcp_resources", "opencode_session_rename",
		"opencode_worktree_create", "opencode_worktree_list":
		return step()
	}
	return unlisted(name)
}

func (o opencode) Decode(data []byte) (Event, error) {
	var p struct {
		payload
		Failed  bool   `json:"failed"`
		Request string `json:"user_request"`
	}
	if err := wire.Unmarshal(data, &p); err != nil {
		return Event{}, err
	}
	e, err := p.event(o.events(), o.tool)
	e.Failed = e.Failed || p.Failed
	e.Transcript.Request = p.Request
	if e.Args["path"] != nil && e.Args["filePath"] == nil {
		delete(e.Tool.Rename, "filePath") // OpenCode 2 already calls it path
	}
	if e.Name == "execute" && mayUseFetch(e.Args.Text("code")) {
		e.Tool = as("execute_script")
	}
	return e, err
}

// mayUseFetch reports whether a script may use fetch, which fires no hook,
// either by name or by one of the usual ways around a name.
func mayUseFetch(code string) bool {
	return slices.ContainsFunc([]string{"fetch", "globalThis", "eval", "Function", "constructor", `\u`}, func(word string) bool {
		return strings.Contains(code, word)
	})
}

func (opencode) Encode(_ setup.Stage, a Answer) Reply {
	type answer struct {
		Verdict string `json:"verdict"`
		Message string `json:"message,omitempty"`
		Args    Args   `json:"args,omitzero"`
	}
	switch a.Verdict {
	case NoOpinion:
		return Reply{Body: answer{Verdict: "pass", Message: a.note()}}
	case Approve:
		return Reply{Body: answer{Verdict: "approve", Args: a.Args}}
	default:
		return Reply{Body: answer{Verdict: "block", Message: a.Message}, Exit: ExitBlock}
	}
}

func (o opencode) Site(m setup.Machine) setup.Site {
	dir := filepath.Join(m.Folder("XDG_CONFIG_HOME", ".config"), "opencode")
	return setup.Site{
		Programs: []string{o.Program},
		Folder:   dir,
		Store:    setup.Plugin{File: filepath.Join(dir, "plugins", "fermata.js"), Source: opencodePlugin},
	}
}
