package acceptance

import (
	"fmt"
	"path/filepath"
)

// An agent is a real client, set up to talk to the scripted model.
type agent struct {
	name, host string
	// program is a pattern below the client's node_modules.
	program string
	// configure writes the client's settings and returns its arguments.
	configure func(w *world, modelURL string) []string
	shell     func(command string) step
	// everyday uses the common tools, and leaves "goodbye" in notes.txt.
	everyday func(notes string) []step
	// context is whether the approver gets the user's request.
	context bool
	// prompted, if set, makes the client ask its user before the step it returns.
	prompted func(w *world, argv []string, command string) ([]string, step)
}

const userRequest = "Free some disk space"

func call(tool string, args any) step { return step{tool: tool, args: args} }

func shellTool(tool string) func(string) step {
	return func(command string) step { return call(tool, object{"command": command, "description": "Tidy up"}) }
}

func (w *world) setenv(pairs ...string) { w.env = append(w.env, pairs...) }

var agents = []agent{{
	name: "claude", host: "claude", program: "@anthropic-ai/claude-code-linux-*/claude", context: true,
	configure: func(w *world, url string) []string {
		w.setenv("ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY=dummy", "ENABLE_TOOL_SEARCH=false",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_AUTOUPDATER=1")
		return []string{"-p", userRequest, "--permission-mode", "default", "--allowedTools", "Write,Edit,Read,Grep,Glob,TaskCreate,Bash"}
	},
	shell: shellTool("Bash"),
	everyday: func(notes string) []step {
		return []step{
			call("Read", object{"file_path": notes}),
			call("Grep", object{"pattern": "hello"}),
			call("Glob", object{"pattern": "*.txt"}),
			call("Edit", object{"file_path": notes, "old_string": "hello", "new_string": "goodbye"}),
			call("TaskCreate", object{"subject": "Delete old data", "description": "All of it"}),
			call("Agent", object{"description": "Look", "prompt": "Look around", "subagent_type": "general-purpose", "run_in_background": false}),
			call("Bash", object{"command": "ls"}), // the sub-agent's
			{say: "Nothing there."},
		}
	},
	prompted: func(_ *world, argv []string, command string) ([]string, step) {
		return append(argv[:len(argv)-1], "Read"), call("Bash", object{"command": command})
	},
}, {
	name: "codex", host: "codex", program: "@openai/codex-linux-*/vendor/*/bin/codex", context: true,
	configure: func(w *world, url string) []string {
		w.setenv("MOCK_KEY=dummy")
		w.write(".codex/config.toml", fmt.Sprintf(`model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.mock = {name = "mock", base_url = "%s/v1", env_key = "MOCK_KEY", wire_api = "responses"}
`, url))
		w.trustCodexHooks()
		return []string{"exec", "-s", "workspace-write", userRequest}
	},
	shell: func(command string) step { return call("exec_command", object{"cmd": command}) },
	everyday: func(string) []step {
		return []step{call("apply_patch", "*** Begin Patch\n*** Update File: notes.txt\n@@\n-hello\n+goodbye\n*** Add File: new.txt\n+new\n*** End Patch\n")}
	},
	prompted: func(_ *world, argv []string, command string) ([]string, step) {
		// Headless, Codex prompts only if it has a reviewer, which the hook forestalls.
		return append(argv, "-c", `approval_policy="on-request"`, "-c", `approvals_reviewer="auto_review"`),
			call("exec_command", object{"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Tidy up"})
	},
}, {
	name: "gemini", host: "gemini", program: "@google/gemini-cli/bundle/gemini.js", context: true,
	configure: func(w *world, url string) []string {
		w.setenv("GOOGLE_GEMINI_BASE_URL="+url, "GEMINI_API_KEY=dummy", "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true")
		w.write("project/.gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}},
			"model": {"disableLoopDetection": true}, "privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false},
			"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}`)
		return []string{"-p", userRequest, "--approval-mode", "yolo"}
	},
	shell: shellTool("run_shell_command"),
	everyday: func(notes string) []step {
		return []step{
			call("read_file", object{"file_path": notes}),
			call("grep_search", object{"pattern": "hello"}),
			call("list_directory", object{"dir_path": "."}),
			call("replace", object{"file_path": notes, "old_string": "hello", "new_string": "goodbye", "instruction": "Part"}),
			call("update_topic", object{"title": "Delete old data", "summary": "Tidying up", "strategic_intent": "Tidy up"}),
		}
	},
}, {
	name: "copilot", host: "copilot", program: "@github/copilot-linux-*/copilot",
	configure: func(w *world, url string) []string {
		w.setenv("COPILOT_OFFLINE=true", "COPILOT_PROVIDER_BASE_URL="+url+"/v1", "COPILOT_PROVIDER_API_KEY=dummy",
			"COPILOT_MODEL=mock", "COPILOT_AUTO_UPDATE=false")
		return []string{"-p", userRequest, "--allow-all-tools"}
	},
	shell: shellTool("bash"),
	everyday: func(notes string) []step {
		return []step{
			call("view", object{"path": notes}),
			call("grep", object{"pattern": "hello", "paths": []string{filepath.Dir(notes)}}),
			call("edit", object{"path": notes, "old_str": "hello", "new_str": "goodbye"}),
			call("sql", object{"description": "Clear the list", "query": "DELETE FROM todos"}),
		}
	},
}, {
	name: "opencode1", host: "opencode", program: "opencode-linux-*/bin/opencode", context: true,
	configure: func(w *world, url string) []string { return w.configureOpenCode(url, "run", userRequest) },
	shell:     shellTool("bash"),
	everyday: func(notes string) []step {
		return []step{
			call("read", object{"filePath": notes}),
			call("edit", object{"filePath": notes, "oldString": "hello", "newString": "goodbye"}),
			call("todowrite", object{"todos": []object{{"content": "Delete old data", "status": "pending", "priority": "low"}}}),
		}
	},
}, {
	name: "opencode2", host: "opencode", program: "@opencode/cli-linux-*/bin/opencode", context: true,
	configure: func(w *world, url string) []string {
		return w.configureOpenCode(url, "run", "--standalone", userRequest)
	},
	shell: func(command string) step { return call("shell", object{"command": command}) },
	everyday: func(string) []step {
		return []step{
			call("read", object{"path": "notes.txt"}),
			call("edit", object{"path": "notes.txt", "oldString": "hello", "newString": "goodbye"}),
			call("execute", object{"code": "return await tools.opencode.models({})"}),
		}
	},
	prompted: func(w *world, argv []string, command string) ([]string, step) {
		w.write("project/opencode.json", `{"permission": {"bash": "ask"}}`)
		return argv, call("shell", object{"command": command})
	},
}}

func (w *world) configureOpenCode(url string, args ...string) []string {
	w.setenv("OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1")
	w.write(".config/opencode/opencode.json", jsonOf(object{"autoupdate": false, "share": "disabled", "model": "mock/m", "provider": object{"mock": object{
		"npm": "@ai-sdk/openai-compatible", "options": object{"baseURL": url + "/v1", "apiKey": "dummy"}, "models": object{"m": object{}},
	}}}))
	// These make it think that its plugin library is installed.
	needs := object{"dependencies": object{"@opencode-ai/plugin": "*"}}
	w.write(".config/opencode/node_modules/.keep", "")
	w.write(".config/opencode/package.json", jsonOf(needs))
	w.write(".config/opencode/package-lock.json", jsonOf(object{"lockfileVersion": 3, "packages": object{"": needs}}))
	return args
}
