package host

import (
	"encoding/json"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// vscode is the agent that is built into VS Code. It has no hook of its own: it
// runs those of Copilot CLI and Claude Code, with its own tools and Claude Code's
// formats. It is written from the source of its chat extension, and has not been run.
type vscode struct{ copilot }

func (vscode) Title() string { return "VS Code" }

func (vscode) tool(name string) Tool {
	switch name {
	case "run_in_terminal":
		return Tool{
			As: approval.ToolShell, Why: "explanation", Timeout: "timeout", Omit: []string{"goal", "isBackground", "mode"},
			Apply: onlyStrings("command"),
		}
	case "read_file", "view_image", "read_notebook_cell_output", "copilot_getNotebookSummary":
		return as(approval.ToolReadFile, "filePath", "path")
	case "create_file":
		return as(approval.ToolWriteFile, "filePath", "path")
	case "replace_string_in_file", "multi_replace_string_in_file", "insert_edit_into_file", "edit_notebook_file":
		t := as(approval.ToolEditFile, "filePath", "path", "oldString", "old_string", "newString", "new_string", "code", "new_string", "newCode", "new_string")
		t.Why = "explanation"
		return t
	case "create_directory":
		return as(approval.ToolEditFile, "dirPath", "path")
	case "apply_patch":
		t := as(approval.ToolApplyPatch, "input", "patch")
		t.Why = "explanation"
		return t
	case "grep_search", "file_search", "list_dir", "semantic_search", "search_workspace_symbols", "test_search":
		return as(approval.ToolSearchFiles, "includePattern", "glob")
	case "fetch_webpage":
		t := fetch("query")
		t.Rename = map[string]string{"urls": "url"}
		return t
	case "github_repo":
		return as(approval.ToolWebSearch)
	case "manage_todo_list", "memory", "resolve_memory_file_uri", "tool_search", "switch_agent", "vscode_askQuestions", "task_complete",
		"runSubagent", "search_subagent", "execution_subagent", "get_errors", "get_changed_files", "test_failure", "read_project_structure",
		"get_terminal_output", "await_terminal", "kill_terminal", "terminal_selection", "terminal_last_command", "get_task_output",
		"get_vscode_api", "get_project_setup_info", "get_search_view_results":
		return step()
	}
	return unlisted(name)
}

func (v vscode) Decode(data []byte) (Event, error) {
	var p payload
	if err := wire.Unmarshal(data, &p); err != nil {
		return Event{}, err
	}
	e, err := p.event(claude{}.events(), v.tool)
	// If an edit does not fit a tool's schema, VS Code runs the original. A new command always fits.
	e.Sender, e.Final = v, e.Tool.Apply == nil
	if e.Name == "multi_replace_string_in_file" && err == nil {
		e.Args, err = withFilePaths(e.Args)
	}
	return e, err
}

// withFilePaths adds the files of several replacements to the arguments, as one list.
func withFilePaths(args Args) (Args, error) {
	var replacements []Args
	if err := wire.Unmarshal(args["replacements"], &replacements); err != nil {
		return nil, err
	}
	var paths []json.RawMessage
	for _, r := range replacements {
		paths = append(paths, Quote(r.Text("filePath")))
	}
	list, err := wire.Marshal(paths)
	return merge(args, Args{"filePath": list}), err
}

func (vscode) Encode(stage setup.Stage, a Answer) Reply { return claude{}.Encode(stage, a) }
