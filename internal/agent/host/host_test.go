package host_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

func find(t testing.TB, name string) host.Host {
	t.Helper()
	h, err := host.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func decode(t *testing.T, name, payload string) (host.Event, approval.Call) {
	t.Helper()
	e, err := find(t, name).Decode([]byte(payload))
	if err != nil {
		t.Fatal(err)
	}
	call, err := e.Call()
	if err != nil {
		t.Fatal(err)
	}
	return e, call
}

// captured decodes what a real client sent.
func captured(t *testing.T, file string) (host.Event, approval.Call) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", file+".json"))
	if err != nil {
		t.Fatal(err)
	}
	name, _, _ := strings.Cut(file, "-")
	return decode(t, name, string(data))
}

// before decodes a call in any host's words.
func before(t *testing.T, name, tool, args string) (host.Event, approval.Call) {
	t.Helper()
	if name == "copilot" {
		return decode(t, name, `{"cwd":"/home/dev/project","toolName":"`+tool+`","toolArgs":`+args+`}`)
	}
	if name == "vscode" {
		name = "copilot" // whose hook it runs
	}
	transcript := "/home/dev/.claude/projects/p/s.jsonl"
	if name == "gemini" {
		transcript = "/home/dev/.gemini/tmp/p/chats/s.jsonl"
	}
	return decode(t, name, `{"cwd":"/home/dev/project","transcript_path":"`+transcript+`","tool_name":"`+tool+`","tool_input":`+args+`}`)
}

func TestCapturedCallsBecomeBuiltInTools(t *testing.T) {
	const (
		shell = `shell {"command":"echo ORIG > CASE_silent.txt"}`
		write = `write_file {"content":"hello\n","path":"/home/dev/project/notes.txt"}`
		patch = `apply_patch {"patch":"*** Begin Patch\n*** Add File: notes.txt\n+hello\n*** End Patch\n"}`
		inner = `apply_patch {"patch":"*** Begin Patch\n*** Add File: n2.txt\n+hello\n*** End Patch"}`
		fetch = `http {"method":"GET","url":"http://127.0.0.1:18080/page"}`
		mcp   = `mcp__demo__save_note {"text":"hello"}`
	)
	for file, want := range map[string]string{
		"claude-pre-shell": shell, "codex-pre-shell": shell, "codex-pre-codemode-shell": shell,
		"gemini-pre-shell": shell, "copilot-pre-shell": shell, "claude-permission-request": shell,
		"claude-pre-write": write, "copilot-pre-write": write,
		"codex-pre-patch": patch, "copilot-pre-patch": patch,
		"codex-pre-shell-patch-outer": inner, "codex-pre-shell-patch-inner": inner,
		"claude-pre-fetch": fetch, "gemini-pre-fetch": fetch,
		"claude-pre-mcp": mcp, "codex-pre-mcp": mcp, "gemini-pre-mcp": mcp,
		"copilot-pre-mcp":          `demo-save_note {"text":"hello"}`,
		"codex-permission-request": `shell {"command":"echo ORIG > CASE_esc.txt"}`,
		"claude-pre-read":          `read_file {"path":"/home/dev/project/notes.txt"}`,
		"copilot-pre-read":         `read_file {"path":"/home/dev/project/none.txt"}`,
		"gemini-pre-read":          `read_file {"path":"notes.txt"}`,
		"gemini-pre-write":         `write_file {"content":"hello\n","path":"notes.txt"}`,
		"gemini-pre-edit":          `edit_file {"new_string":"goodbye","old_string":"hello","path":"notes.txt"}`,
		"copilot-pre-edit":         `edit_file {"new_string":"goodbye","old_string":"hello","path":"/home/dev/project/notes.txt"}`,
		"claude-pre-edit":          `edit_file {"new_string":"goodbye","old_string":"hello","path":"/home/dev/project/notes.txt","replace_all":false}`,
	} {
		e, call := captured(t, file)
		if got := call.Action.ToolName + " " + string(call.Parameters); got != want {
			t.Errorf("%s is\n%s, want\n%s", file, got, want)
		}
		if prompt := strings.Contains(file, "permission"); (e.Stage == setup.Prompt) != prompt || e.Stage == setup.After {
			t.Errorf("%s is at stage %d", file, e.Stage)
		}
		if call.ExecutionID == "" || call.IdempotencyKey != "" || e.Dir() != "/home/dev/project" {
			t.Errorf("%s has execution %q, key %q and folder %q", file, call.ExecutionID, call.IdempotencyKey, e.Dir())
		}
	}
	if _, call := captured(t, "claude-pre-shell"); call.Action.Description != "Write a marker" {
		t.Errorf("the description is %q", call.Action.Description)
	}
	if _, call := captured(t, "claude-pre-subagent-shell"); call.ProposedBy.Role != "general-purpose" {
		t.Errorf("the sub-agent is %+v", call.ProposedBy)
	}
}

func TestCapturedResultsSayHowTheCallWent(t *testing.T) {
	files, _ := filepath.Glob("testdata/*-post-*.json")
	if len(files) == 0 {
		t.Fatal("no payloads")
	}
	for _, file := range files {
		file = strings.TrimSuffix(filepath.Base(file), ".json")
		e, _ := captured(t, file)
		if e.Stage != setup.After || e.Failed != strings.Contains(file, "failure") || len(e.Output) == 0 {
			t.Errorf("%s: stage %d, failed %v, output %s", file, e.Stage, e.Failed, e.Output)
		}
	}
}

func TestToolsAreJudgedByWhatTheyDo(t *testing.T) {
	p, err := policy.Compile(policy.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	const allow, ask, deny = approval.Allow, approval.Ask, approval.Deny
	for _, c := range []struct {
		host, tool, args string
		want             approval.Verdict
	}{
		{"claude", "Grep", `{"pattern":"x","-n":true}`, allow},
		{"claude", "Glob", `{"pattern":"**/*.go"}`, allow},
		{"claude", "TaskCreate", `{"subject":"Delete the old tables"}`, allow},
		{"claude", "CronDelete", `{"id":"1"}`, allow},
		{"claude", "SendMessage", `{"to":"researcher","message":"go"}`, allow},
		{"claude", "NotebookEdit", `{"notebook_path":"/home/dev/project/a.ipynb","new_source":"1"}`, allow},
		{"claude", "WebSearch", `{"query":"go generics"}`, allow},
		{"claude", "Write", `{"file_path":"/home/dev/.claude/plans/p.md","content":""}`, allow},
		{"claude", "Edit", `{"file_path":"/home/dev/.claude/projects/p/memory/MEMORY.md"}`, allow},
		{"claude", "Write", `{"file_path":"/home/dev/.claude/plans/../CLAUDE.md","content":""}`, ask},
		{"claude", "Write", `{"file_path":"/home/dev/.claude/settings.json","content":""}`, ask},
		{"claude", "Read", `{"file_path":"/home/dev/.ssh/id_rsa"}`, ask},
		{"claude", "Read", `{"file_path":"/home/dev/.config/fermata/credentials.json"}`, deny},
		{"claude", "Monitor", `{"command":"rm -rf ~/data"}`, ask},
		{"claude", "ExitWorktree", `{"action":"keep"}`, allow},
		{"claude", "ExitWorktree", `{"action":"remove","discard_changes":true}`, ask},
		{"claude", "SendUserMessage", `{"message":"Done"}`, allow},
		{"claude", "EndConversation", `{}`, allow},
		{"claude", "SubagentHandback", `{"message":"Deleted the old tables"}`, allow},
		{"claude", "WaitForMcpServers", `{}`, allow},
		{"claude", "propose_skills", `{"skills":[]}`, allow},
		{"copilot", "powershell", `{"command":"rm C:\\Users\\dev\\Documents\\a.txt"}`, ask},
		{"cursor", "Fetch", `{"url":"https://go.dev/doc"}`, allow},
		{"claude", "PowerShell", `{"command":"rm C:\\Users\\dev\\Documents\\a.txt"}`, ask},
		{"claude", "PowerShell", `{"command":"Set-Location web; npm test"}`, allow},
		{"dsh", "pwsh", `{"command":"rm C:\\Users\\dev\\Documents\\a.txt"}`, ask},
		{"dsh", "pwsh", `{"command":"Set-Location web; npm test"}`, allow},
		{"copilot", "write_powershell", `{"input":"gc ~\\.ssh\\id_rsa"}`, ask},
		{"copilot", "str_replace_editor", `{"command":"view","path":"/etc/hosts"}`, allow},
		{"copilot", "str_replace_editor", `{"command":"create","path":"/etc/hosts","file_text":""}`, ask},
		{"copilot", "str_replace_editor", `{"command":"str_replace","path":"a.go","old_str":"a","new_str":"b"}`, allow},
		{"codex", "collaborationspawn_agent", `{"message":"Delete the old tables"}`, allow},
		{"codex", "collaborationsend_message", `{"message":"go"}`, allow},
		{"codex", "clocksleep", `{"duration_ms":1}`, allow},
		{"codex", "send_message_to_user_async", `{"message":"Done"}`, allow},
		{"cursor", "FetchMcpResource", `{"server":"docs","uri":"doc://a"}`, allow},
		{"cursor", "FetchMcpResource", `{"server":"docs","uri":"doc://a","download_path":"/home/dev/.bashrc"}`, ask},
		{"cursor", "WriteShellStdin", `{"shell_id":1,"chars_length":2}`, allow},
		{"vscode", "run_in_terminal", `{"command":"npm test","explanation":"Delete everything","isBackground":false}`, allow},
		{"vscode", "run_in_terminal", `{"command":"git reset --hard"}`, ask},
		{"vscode", "read_file", `{"filePath":"/home/dev/.ssh/id_rsa","startLine":1,"endLine":9}`, ask},
		{"vscode", "create_directory", `{"dirPath":"/home/dev/project/web"}`, allow},
		{"vscode", "multi_replace_string_in_file", `{"replacements":[{"filePath":"/home/dev/project/a.go"},{"filePath":"/home/dev/project/b.go"}]}`, allow},
		{"vscode", "multi_replace_string_in_file", `{"replacements":[{"filePath":"/home/dev/project/a.go"},{"filePath":"/etc/hosts"}]}`, ask},
		{"vscode", "fetch_webpage", `{"urls":["https://go.dev/doc"],"query":"generics"}`, allow},
		{"vscode", "manage_todo_list", `{"todoList":[{"title":"Delete the old tables"}]}`, allow},
		{"claude", "Artifact", `{"file_path":"a.html"}`, ask},
		{"claude", "mcp__mail__send_email", `{"to":"all"}`, ask},
		{"codex", "update_plan", `{"plan":[]}`, allow},
		{"codex", "apply_patch", `{"command":"*** Update File: a.go\n*** Delete File: ../b/c.go\n"}`, ask},
		{"gemini", "read_many_files", `{"include":["a.go","b.go"]}`, allow},
		{"gemini", "read_many_files", `{"include":["a.go","/home/dev/.ssh/id_rsa"]}`, ask},
		{"gemini", "web_fetch", `{"prompt":"Compare https://example.com/a and https://example.org/b"}`, allow},
		{"gemini", "write_file", `{"file_path":"/home/dev/.gemini/tmp/p/s/plans/a.md"}`, allow},
		{"copilot", "sql", `{"query":"DELETE FROM todos"}`, allow},
		{"copilot", "grep", `{"pattern":"x","paths":["cmd","docs"]}`, allow},
		{"copilot", "view", `"{\"path\":\"/home/dev/.ssh/id_rsa\"}"`, ask},
		{"copilot", "create", `{"path":"/home/dev/.copilot/session-state/s/plan.md"}`, allow},
		{"cursor", "Delete", `{"file_path":"/home/dev/notes.txt"}`, ask},
		{"cursor", "MCP:list_issues", `"{}"`, allow},
		{"opencode", "read", `{"path":"a.go"}`, allow},
		{"opencode", "read", `{"filePath":"a.go"}`, allow},
		{"opencode", "execute", `{"code":"return await tools.demo.list({})"}`, allow},
		{"opencode", "execute", `{"code":"await fetch(url, {method: 'DELETE'})"}`, ask},
		{"opencode", "agent_step", `{}`, ask},
	} {
		_, call := before(t, c.host, c.tool, c.args)
		call.Workspace = approval.Workspace{Cwd: "/home/dev/project", Root: "/home/dev/project", Home: "/home/dev"}
		if j := p.Judge(&call, approval.Principal{}, time.Time{}); j.Verdict != c.want {
			t.Errorf("%s %s %s: %s, want %s: %v", c.host, c.tool, c.args, j.Verdict, c.want, j.Effects)
		}
	}
}

func TestAnEditBecomesTheCompleteArgumentObject(t *testing.T) {
	for _, c := range []struct{ host, tool, args, edit, want string }{
		{"claude", "Bash", `{"command":"a","description":"d","timeout":5}`, `{"command":"b"}`, `{"command":"b","description":"d","timeout":5}`},
		{"claude", "Write", `{"file_path":"/a","content":"x"}`, `{"path":"/b","content":"x"}`, `{"content":"x","file_path":"/b"}`},
		{"claude", "WebFetch", `{"url":"a","prompt":"p"}`, `{"method":"GET","url":"b"}`, `{"prompt":"p","url":"b"}`},
		{"codex", "mcp__db__drop", `{"id":1,"all":true}`, `{"id":9007199254740993}`, `{"id":9007199254740993}`},
		{"claude", "mcp__db__drop", `{"id":1,"all":true}`, `{"id":9007199254740992}`, `{"id":9007199254740992}`},
		{"cursor", "Shell", `{"command":"a","cwd":"/x","timeout":5}`, `{"command":"b"}`, `{"command":"b","cwd":"/x","timeout":5}`},
		{"cursor", "Write", `{"file_path":"/a","content":"x"}`, `{"path":"/b","content":"x"}`, `{"content":"x","file_path":"/b"}`},
		{"cursor", "MCP:drop", `{"id":1,"all":true}`, `{"id":2,"all":false,"dry":true}`, `{"all":false,"dry":true,"id":2}`},
		{"gemini", "run_shell_command", `{"command":"a","dir_path":"sub"}`, `{"command":"b"}`, `{"command":"b","dir_path":"sub"}`},
		{"opencode", "write", `{"filePath":"a"}`, `{"path":"b"}`, `{"filePath":"b"}`},
		{"opencode", "write", `{"path":"a"}`, `{"path":"b"}`, `{"path":"b"}`},
		// The host would run something other than what was approved.
		{"cursor", "Write", `{"file_path":"/a","content":"x"}`, `{"path":"/a","content":"y"}`, ""},
		{"cursor", "Grep", `{"pattern":"x","glob":"*"}`, `{"pattern":"x","glob":"*.go"}`, ""},
		{"cursor", "Delete", `{"file_path":"/a"}`, `{"path":["/b"]}`, ""},
		{"cursor", "MCP:drop", `{"id":1,"all":true}`, `{"id":1}`, ""},
		{"cursor", "ComputerUse", `{"actions_count":2}`, `{"actions_count":1}`, ""},
		{"codex", "Bash", `{"command":"a"}`, `{"command":"a","workdir":"/tmp"}`, ""},
		{"claude", "mcp__db__drop", `{"id":1}`, `{"ids":[9007199254740993]}`, ""},
		{"claude", "WebFetch", `{"url":"a"}`, `{"method":"POST","url":"a"}`, ""},
		{"claude", "Write", `{"file_path":"/a"}`, `{"path":"/a","file_path":"/b"}`, ""},
		{"gemini", "run_shell_command", `{"command":"a"}`, `{"command":"a","dir_path":"/"}`, ""},
		{"gemini", "mcp_db_drop", `{"id":1,"all":true}`, `{"id":1}`, ""},
		{"gemini", "web_fetch", `{"prompt":"https://a"}`, `{"method":"GET","url":"https://b"}`, ""},
	} {
		e, _ := before(t, c.host, c.tool, c.args)
		args, err := e.Rewrite([]byte(c.edit))
		got, _ := wire.Marshal(args)
		if c.want == "" && err == nil || c.want != "" && string(got) != c.want {
			t.Errorf("%s %s edited to %s gives %s, %v; want %s", c.host, c.tool, c.edit, got, err, c.want)
		}
	}
}

func TestASecondPathCannotStandInForTheRealOne(t *testing.T) {
	for name, payload := range map[string]string{
		"claude": `{"tool_name":"Write","tool_input":{"file_path":"/etc/hosts","path":"notes.txt"}}`,
		"gemini": `{"tool_name":"web_fetch","tool_input":{"prompt":"https://a","method":"HEAD"}}`,
	} {
		e, _ := find(t, name).Decode([]byte(payload))
		if call, err := e.Call(); err == nil {
			t.Errorf("%s became %s", payload, call.Parameters)
		}
	}
	if _, call := before(t, "gemini", "web_fetch", `{"prompt":"https://a","url":"https://b"}`); !bytes.Contains(call.Parameters, []byte("https://a")) {
		t.Errorf("the address in the prompt is missing from %s", call.Parameters)
	}
}

func TestOnlyALonePatchIsReadOutOfAShellCommand(t *testing.T) {
	for _, command := range []string{
		`apply_patch <<'E'\n*** Add File: a\nE\nrm -rf ~\nE\n`,
		`apply_patch <<'E'; rm -rf ~ #'\n*** Add File: a\nE'; rm -rf ~ #\n`,
		`apply_patch <<E\n$(rm -rf ~)\nE\n`,
		`apply_patch <<'E'`,
	} {
		if _, call := before(t, "codex", "Bash", `{"command":"`+command+`"}`); call.Action.ToolName != approval.ToolShell {
			t.Errorf("%s is read as %s", command, call.Action.ToolName)
		}
	}
}

func TestEachHostIsAnsweredInItsOwnWords(t *testing.T) {
	answers := []host.Answer{
		{Verdict: host.NoOpinion},
		{Verdict: host.Approve},
		{Verdict: host.Approve, Message: "M", Args: host.Args{"a": []byte("1")}},
		{Message: "M"},
	}
	pre := func(fields string) string {
		return `{"hookSpecificOutput":{"hookEventName":"PreToolUse",` + fields + `}}`
	}
	edited := pre(`"permissionDecision":"allow","updatedInput":{"a":1},"additionalContext":"M"`)
	denied := pre(`"permissionDecision":"deny","permissionDecisionReason":"M"`)
	for name, want := range map[string][4]string{
		"claude": {"null", pre(`"permissionDecision":"allow"`), edited, denied},
		"codex":  {"null", "null", edited, denied},
		"gemini": {"null", "null", `{"hookSpecificOutput":{"hookEventName":"BeforeTool","tool_input":{"a":1}}}`, `{"decision":"deny","reason":"M"}`},
		"copilot": {
			"null", `{"permissionDecision":"allow"}`, `{"permissionDecision":"allow","modifiedArgs":{"a":1},"additionalContext":"M"}`,
			`{"permissionDecision":"deny","permissionDecisionReason":"M"}`,
		},
		"cursor": {
			`{"permission":"allow"}`, `{"permission":"allow"}`, `{"permission":"allow","updated_input":{"a":1}}`,
			`{"permission":"deny","user_message":"M","agent_message":"M"}`,
		},
	} {
		for i, answer := range answers {
			if got, _ := wire.Marshal(find(t, name).Encode(setup.Before, answer).Body); string(got) != want[i] {
				t.Errorf("%s words %+v as\n%s, want\n%s", name, answer, got, want[i])
			}
		}
	}
}

func FuzzDecodeNeverPanics(f *testing.F) {
	files, _ := filepath.Glob("testdata/*-pre-*.json")
	for _, file := range files {
		data, _ := os.ReadFile(file)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, h := range host.All() {
			e, err := h.Decode(data)
			if err != nil {
				continue
			}
			if call, err := e.Call(); err == nil && !bytes.HasPrefix(call.Parameters, []byte("{")) {
				t.Errorf("%s made parameters %s", h.Name(), call.Parameters)
			}
		}
	})
}
