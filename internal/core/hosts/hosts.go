// Package hosts declares the coding agents that Fermata can gate. Analysis reads
// it to protect their hook settings, and the agent's side to install the hooks.
package hosts

// A Host says what a coding agent is called and where it keeps its settings.
type Host struct {
	// Name is the word after `fermata hook`, and Title the product's name.
	Name, Title string
	// Program is the command that starts it.
	Program string
	// Resume, followed by a session's id, is the argument that continues it.
	Resume string
	// Folder holds its settings, in the home folder or in a project.
	Folder string
	// Variable, if set, is the environment variable that moves those settings.
	Variable string
	// Settings are the files and folders that hold its hooks or can turn them
	// off. Each is a run of path segments in lower case, at any depth.
	Settings [][]string
	// Files are the names of further such files, in any folder.
	Files []string
}

// All lists the hosts. Each also has an adapter in internal/agent/host.
var All = []Host{
	{
		Name: "claude", Title: "Claude Code", Program: "claude", Resume: "--resume ", Folder: ".claude", Variable: "CLAUDE_CONFIG_DIR",
		Settings: [][]string{
			{".claude", "settings.json"}, {".claude", "settings.local.json"}, {".claude", "hooks"}, {".claude", "plugins"},
			{"etc", "claude-code"}, {"application support", "claudecode"},
		},
		Files: []string{"managed-settings.json", ".claude.json"},
	},
	{
		Name: "codex", Title: "Codex", Program: "codex", Resume: "resume ", Folder: ".codex", Variable: "CODEX_HOME",
		Settings: [][]string{{".codex", "hooks.json"}, {".codex", "config.toml"}, {".codex", "requirements.toml"}, {"etc", "codex"}},
	},
	{
		Name: "gemini", Title: "Gemini CLI", Program: "gemini", Resume: "--resume ", Folder: ".gemini", Variable: "GEMINI_CLI_HOME",
		Settings: [][]string{
			{".gemini", "settings.json"}, {".gemini", "trustedfolders.json"}, {".gemini", "extensions"},
			{"etc", "gemini-cli"}, {"application support", "geminicli"},
		},
	},
	{
		Name: "copilot", Title: "Copilot CLI", Program: "copilot", Resume: "--resume=", Folder: ".copilot", Variable: "COPILOT_HOME",
		Settings: [][]string{
			{".copilot", "hooks"}, {".copilot", "settings.json"}, {".copilot", "config.json"},
			{".github", "hooks"}, {".github", "copilot"}, {"etc", "github-copilot"},
		},
	},
	{
		Name: "cursor", Title: "Cursor", Program: "cursor-agent", Resume: "--resume ", Folder: ".cursor",
		Settings: [][]string{{".cursor", "hooks.json"}, {".cursor", "hooks"}, {"etc", "cursor"}},
	},
	{
		Name: "opencode", Title: "OpenCode", Program: "opencode", Resume: "--session ", Folder: ".opencode",
		Settings: [][]string{{".opencode", "plugins"}, {".opencode", "plugin"}, {".config", "opencode"}},
		Files:    []string{"opencode.json", "opencode.jsonc"},
	},
	{
		Name: "dsh", Title: "DeepSeek Harness", Program: "dsh", Folder: ".dsh", Variable: "DSH_HOME",
		Settings: [][]string{{".dsh", "fermata-hooks.json"}, {".dsh", "cordis.patch.yml"}, {".dsh", "profiles"}},
	},
}
