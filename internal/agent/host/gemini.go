package host

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/agent/host/transcript"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

type gemini struct{ declared }

func (gemini) events() setup.Events {
	return setup.Events{{Name: "BeforeTool", Stage: setup.Before}, {Name: "AfterTool", Stage: setup.After}}
}

func (gemini) tool(name string) Tool {
	var t Tool
	switch name {
	case "run_shell_command":
		t = Tool{As: approval.ToolShell, Why: "description", Dir: "dir_path", Omit: []string{"is_background", "delay_ms"}}
	case "read_file":
		t = as(approval.ToolReadFile, "file_path", "path")
	case "read_many_files":
		t = as(approval.ToolReadFile, "include", "path")
	case "write_file":
		t = as(approval.ToolWriteFile, "file_path", "path")
	case "replace":
		t = as(approval.ToolEditFile, "file_path", "path")
		t.Why = "instruction"
	case "glob", "list_directory":
		t = as(approval.ToolSearchFiles, "dir_path", "path")
	case "grep_search", "search_file_content":
		t = as(approval.ToolSearchFiles, "dir_path", "path", "include_pattern", "glob")
	case "web_fetch":
		t = fetch("prompt")
	case "google_web_search":
		t = as(approval.ToolWebSearch)
	case "write_todos", "update_topic", "ask_user", "activate_skill", "invoke_agent", "complete_task",
		"enter_plan_mode", "exit_plan_mode", "get_internal_docs", "list_mcp_resources",
		"list_background_processes", "read_background_output",
		"tracker_add_dependency", "tracker_create_task", "tracker_get_task", "tracker_list_tasks",
		"tracker_update_task", "tracker_visualize":
		t = step()
	default:
		t = unlisted(name)
	}
	t.Omit = append(t.Omit, "wait_for_previous") // for Gemini's scheduler, on any tool
	t.Apply = merge
	return t
}

func (g gemini) Decode(data []byte) (Event, error) {
	var p struct {
		payload
		MCP struct {
			Server string `json:"server_name"`
			Tool   string `json:"tool_name"`
		} `json:"mcp_context"`
	}
	if err := wire.Unmarshal(data, &p); err != nil {
		return Event{}, err
	}
	e, err := p.event(g.events(), g.tool)
	e.Transcript.Read = transcript.Gemini
	if chats := filepath.Dir(p.Transcript); filepath.Base(chats) == "chats" {
		e.treatNotesAsStep(filepath.Dir(chats), "plans/*.md", "*/plans/*.md", "memory/*.md")
	}
	if p.MCP.Tool != "" {
		e.Tool = g.tool("mcp__" + p.MCP.Server + "__" + p.MCP.Tool)
	}
	if e.Name == "web_fetch" && e.Args["prompt"] != nil {
		e.Args["url"], e.Final = urlsIn(e.Args.Text("prompt")), true
	}
	var result struct {
		Content json.RawMessage `json:"llmContent"`
		Error   json.RawMessage `json:"error"`
	}
	if wire.Unmarshal(p.Response, &result) == nil {
		e.Output = result.Content
		e.fail(result.Error)
		// A command that failed has no error, only this line after its output.
		if e.Tool.As == approval.ToolShell && strings.Contains(string(result.Content), `\nExit Code: `) {
			e.Failed = true
		}
	}
	return e, err
}

// urlsIn returns the addresses in prose: one as a string, others as a list.
func urlsIn(prose string) json.RawMessage {
	var urls []string
	for word := range strings.FieldsSeq(prose) {
		if strings.Contains(word, "://") {
			urls = append(urls, word)
		}
	}
	if len(urls) == 1 {
		return Quote(urls[0])
	}
	raw, _ := wire.Marshal(urls) // strings always encode
	return raw
}

func (gemini) Encode(stage setup.Stage, a Answer) Reply {
	type output struct {
		Event   string `json:"hookEventName"`
		Input   Args   `json:"tool_input,omitzero"`
		Context string `json:"additionalContext,omitempty"`
	}
	switch {
	case stage == setup.After && a.note() != "":
		// Gemini drops a note that is given before the call.
		return Reply{Body: specific(output{Event: "AfterTool", Context: a.note()})}
	case stage == setup.After:
		return Reply{}
	case a.Verdict == Block:
		return Reply{Body: map[string]string{"decision": "deny", "reason": a.Message}, Exit: ExitBlock}
	case a.Args != nil:
		return Reply{Body: specific(output{Event: "BeforeTool", Input: a.Args})}
	}
	return Reply{}
}

func (g gemini) Site(m setup.Machine) setup.Site {
	dir := filepath.Join(m.Folder(g.Variable), g.Folder)
	file := filepath.Join(dir, "settings.json")
	system := m.Pick("/etc/gemini-cli", "/Library/Application Support/GeminiCli", `C:\ProgramData\gemini-cli`)
	files := []string{file, m.InProject(g.Folder, "settings.json"), filepath.Join(system, "settings.json")}
	return setup.Site{
		Programs: []string{g.Program},
		Folder:   dir,
		Store: setup.HookFile{File: file, Events: g.events(), Comments: true, Layout: setup.Layout{
			Grouped: true, Typed: true, Command: "command", Timeout: "timeout", Unit: time.Millisecond,
		}},
		Switches: []setup.Switch{{Off: setup.Setting{Key: "hooksConfig.enabled", Value: "false"}, Files: files}},
		Next:     "Gemini CLI runs hooks only in folders that you have told it to trust.",
		Check: func(context.Context) []setup.Finding {
			return slices.Concat(geminiDisabled(files), geminiRedaction(m, files), []setup.Finding{geminiTrust(m, dir)})
		},
	}
}

// geminiDisabled finds the hook in the list that `/hooks disable` keeps.
func geminiDisabled(files []string) []setup.Finding {
	for _, file := range files {
		if strings.Contains(setup.Lookup(file, "hooksConfig.disabled"), " hook gemini") {
			return []setup.Finding{setup.Failed(file+" lists the hook as disabled", "remove it from hooksConfig.disabled there")}
		}
	}
	return nil
}

// geminiRedaction finds that the hook would not get the agent's token. Gemini CLI can
// keep variables that look secret from hooks, and always does in GitHub Actions.
func geminiRedaction(m setup.Machine, files []string) []setup.Finding {
	const key = "security.environmentVariableRedaction"
	redacts, spares := m.Getenv("GITHUB_SHA") != "" || m.Getenv("SURFACE") == "Github", false
	for _, file := range files {
		redacts = redacts || setup.Lookup(file, key+".enabled") == "true"
		spares = spares || strings.Contains(strings.ToUpper(setup.Lookup(file, key+".allowed")), `"FERMATA_TOKEN"`)
	}
	if !redacts || spares || m.Getenv("FERMATA_TOKEN") == "" {
		return nil
	}
	return []setup.Finding{setup.Failed("Gemini CLI takes FERMATA_TOKEN out of the hook's environment", `add "FERMATA_TOKEN" to `+key+".allowed in "+files[0])}
}

// geminiTrust looks the project up among the trusted folders, where the rule
// for the nearest folder wins.
func geminiTrust(m setup.Machine, dir string) setup.Finding {
	trusted := m.Getenv("GEMINI_CLI_TRUST_WORKSPACE") == "true" ||
		setup.Lookup(filepath.Join(dir, "settings.json"), "security.folderTrust.enabled") == "false"
	var rules map[string]string
	if !trusted && wire.Unmarshal([]byte(setup.Lookup(filepath.Join(dir, "trustedFolders.json"), "")), &rules) == nil {
		nearest := -1
		for folder, rule := range rules {
			covers := folder
			if rule == "TRUST_PARENT" {
				covers = filepath.Dir(folder)
			}
			if rel, err := filepath.Rel(covers, m.Project); err == nil && filepath.IsLocal(rel) && len(folder) > nearest {
				nearest, trusted = len(folder), rule != "DO_NOT_TRUST"
			}
		}
	}
	if !trusted {
		return setup.Warning(m.Project+" is not a trusted folder, so no hook runs in it", "start gemini there and trust the folder")
	}
	return setup.Passed("this folder is trusted")
}
