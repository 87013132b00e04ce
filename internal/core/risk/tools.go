package risk

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// parameters are a call's, decoded.
type parameters map[string]any

// text returns a parameter that must be a string with something in it.
func (p parameters) text(name string) (string, bool) {
	v, ok := p[name].(string)
	return v, ok && strings.TrimSpace(v) != "" && !strings.ContainsRune(v, 0)
}

// optional returns a parameter that is a string if it is there at all.
func (p parameters) optional(name string) (string, bool) {
	v, ok := p[name].(string)
	return v, ok || p[name] == nil
}

func (s *state) tool() {
	name := s.call.Action.ToolName
	var p parameters
	if len(s.call.Parameters) > wire.MaxBody || len(s.call.Parameters) > 0 && wire.Strict(s.call.Parameters, &p) != nil {
		s.add(hides, "effect.bad_parameters", name)
		return
	}
	if s.tools.match(name) || s.tools.match(ownName(name)) {
		s.add(discloses, "effect.read_sensitive", name)
	}
	if !s.several(name, p) && !s.builtIn(name, p) {
		s.add(hides, "effect.bad_parameters", name)
	}
}

// builtIn judges a call, and reports false if it lacks what its tool needs.
func (s *state) builtIn(name string, p parameters) (ok bool) {
	var text string
	switch name {
	case approval.ToolShell:
		if text, ok = p.text("command"); ok {
			s.otherParameters(p, "command")
			s.commandText(text)
		}
	case approval.ToolSQL:
		if text, ok = p.text("query"); ok {
			s.otherParameters(p, "query")
			s.sqlCall(text, p)
		}
	case approval.ToolHTTP:
		method, hasMethod := p.text("method")
		if text, ok = p.text("url"); ok {
			s.blind = true
			body, _ := wire.Marshal(p["body"]) // it was decoded from JSON
			s.request(cmp.Or(method, word.Gap), text, string(body))
		}
		return ok && hasMethod
	case approval.ToolReadFile, approval.ToolWriteFile, approval.ToolEditFile, approval.ToolDeleteFile:
		if text, ok = p.text("path"); ok {
			s.source = text
			s.fileTool(name, text, p)
		}
	case approval.ToolSearchFiles:
		dir, dirOK := p.optional("path")
		glob, globOK := p.optional("glob")
		s.readTree(cmp.Or(dir, "."))
		if glob != "" && p["pattern"] != nil {
			s.guardRead(s.places.Resolve(s.resolve(dir).Path, glob))
		}
		return dirOK && globOK
	case approval.ToolApplyPatch:
		return s.patch(p)
	case approval.ToolWebSearch:
		if text, ok = p.text("query"); ok {
			s.add(reads, "effect.web_search", text)
		}
	case approval.ToolAgentStep:
		s.add(reads, "effect.agent_step", "")
		return true
	case approval.ToolAsk:
		if text, ok = p.text("action"); ok {
			s.blind = true
			s.add(reads, "effect.ask", text)
		}
	default:
		s.anyTool(name, p)
		return true
	}
	return ok
}

func (s *state) fileTool(name, file string, p parameters) {
	switch name {
	case approval.ToolReadFile:
		s.readFile(file)
	case approval.ToolWriteFile:
		s.writeFile(file, replace)
	case approval.ToolEditFile:
		s.writeFile(file, edit)
	default:
		s.deleteFile(file, p["recursive"] == true || strings.HasSuffix(file, "/") || path.Base(file) == ".")
	}
}

// otherParameters reads what a command or query comes with: where it runs, and
// with which values.
func (s *state) otherParameters(p parameters, main string) {
	const incidental word.List = "description timeout timeout_ms run_in_background justification"
	for _, key := range slices.Sorted(maps.Keys(p)) {
		if key == main || incidental.Has(key) {
			continue
		}
		s.blind = true
		text, _ := p[key].(string)
		switch {
		case word.List("cwd workdir working_directory directory dir_path").Has(key):
			s.dir = s.resolve(text).Path
		case targetKeys.HasAny(word.Split(key)):
			s.name(text)
		}
	}
}

// ownName returns a tool's name without its server's: query for mcp__db__query.
func ownName(tool string) string {
	if rest, ok := strings.CutPrefix(tool, "mcp__"); ok {
		if _, own, ok := strings.Cut(rest, "__"); ok {
			return own
		}
	}
	return tool
}

// Words in the names of arguments, by what the values are.
const (
	targetKeys word.List = "env environment stage context cluster namespace host hostname server database db dsn connection url uri " +
		"endpoint profile project account bucket instance service app target workspace stack table"
	pathKeys    word.List = "path paths file files filename filepath dir directory folder source destination src dest"
	commandKeys word.List = "command commands cmd script shell cmdline"
	queryKeys   word.List = "sql query queries statement statements"
	verbKeys    word.List = "action operation op method verb"
	sqlStarts   word.List = "select with insert update delete drop truncate alter create grant revoke merge replace explain call do " +
		"begin copy vacuum pragma"
)

// An argument is a string somewhere in a call's parameters.
type argument struct{ key, value string }

func arguments(into []argument, key string, v any) []argument {
	switch v := v.(type) {
	case string:
		into = append(into, argument{key, v})
	case []any:
		if commandKeys.Has(key) && key != "commands" {
			return append(into, argument{key, commandLine(v)})
		}
		for _, item := range v {
			into = arguments(into, key, item)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			last := ""
			if words := word.Split(name); len(words) > 0 {
				last = words[len(words)-1]
			}
			into = arguments(into, last, v[name])
		}
	}
	return into
}

// commandLine quotes a list of arguments for the shell.
func commandLine(argv []any) string {
	var b strings.Builder
	for _, arg := range argv {
		text, ok := arg.(string)
		if !ok {
			text = word.Gap
		}
		b.WriteString("'" + strings.ReplaceAll(text, "'", `'\''`) + "' ")
	}
	return b.String()
}

// anyTool judges a tool by its name and its arguments. Arguments can settle what
// a tool that runs things or handles files does; for any other they only add.
func (s *state) anyTool(name string, p parameters) {
	s.blind = true
	words := word.Split(ownName(name))
	args := arguments(nil, "", map[string]any(p))
	s.name(name)
	method := ""
	for _, arg := range args {
		switch {
		case targetKeys.Has(arg.key):
			s.name(arg.value)
		case arg.key == "method":
			method = arg.value
		}
	}
	if all := word.Split(name); slices.Contains(all, "fermata") && word.List("approve reject skip edit reopen decide decision").HasAny(all) {
		s.forbid("effect.gate_command", name)
	}

	if frameworkStep(name, words, p) {
		s.add(reads, "effect.agent_step", "")
		return
	}
	r, told := readWords(words)
	r, told = s.annotated(name, r, told)
	runs := !told && runVerbs.HasAny(words)
	fetches := (!told || r.effectKind == reads) && word.List("http request fetch curl").HasAny(words)
	onFiles := told && word.List("file files directory dir folder").HasAny(words) && p["repo"] == nil && p["bucket"] == nil
	settled := false
	for _, arg := range args {
		s.source = arg.value
		switch {
		case arg.value == "":
		case queryKeys.Has(arg.key) && isSQL(arg, words):
			s.query(arg.value, database{})
			settled = settled || runs
		case commandKeys.Has(arg.key):
			s.script(arg.value, shell.Command{})
			settled = settled || runs
		case pathKeys.Has(arg.key):
			s.pathArgument(arg, r, words, onFiles)
			settled = settled || onFiles && (r.effectKind == destroys || !r.irreversible && r.action != approval.Credentials)
		case word.List("url uri endpoint").Has(arg.key):
			s.request(cmp.Or(method, "GET"), arg.value, "")
			settled = settled || fetches && method != ""
		case verbKeys.Has(arg.key):
			if also, ok := readWords(word.Split(arg.value)); ok && also.effectKind != reads {
				s.add(also.effectKind, also.key, name+" "+arg.value)
			}
		}
	}
	s.source = ""
	switch {
	case settled:
	case r.effectKind != reads && p["amount"] != nil:
		s.add(pays, "effect.verb_pay", name)
	case told:
		s.add(r.effectKind, r.key, name)
	case runs && p["code"] != nil:
		s.add(hides, "effect.run_unknown", name)
	default:
		s.add(effectKind{action: approval.WriteModify, atLeast: approval.Medium}, "effect.unknown_tool", name)
	}
}

// frameworkStep reports whether a tool is one that agent frameworks bring along, and that acts
// only within the conversation: a to-do list, a look at a schema, or a hand-off to another agent.
func frameworkStep(name string, words []string, p parameters) bool {
	const (
		steps     word.List = "write_todos sql_db_schema sql_db_query_checker info-sql query-checker"
		receivers word.List = "agent assistant expert specialist supervisor"
		briefings word.List = "reason task task_description message summary context"
	)
	if len(words) < 3 || words[0] != "transfer" && words[0] != "handoff" || ownName(name) != name {
		return steps.Has(name)
	}
	// Money can be transferred too, and that takes an amount or an account.
	for key := range p {
		if !briefings.Has(key) {
			return false
		}
	}
	return words[1] == "back" && words[2] == "to" || words[1] == "to" && receivers.Has(words[len(words)-1])
}

// isSQL tells a database's query from a search engine's.
func isSQL(arg argument, toolWords []string) bool {
	if arg.key == "sql" || word.List("sql postgres mysql sqlite db database").HasAny(toolWords) {
		return true
	}
	if word.List("search find lookup").HasAny(toolWords) {
		return false
	}
	text := strings.TrimLeft(arg.value, " \t\r\n(;")
	first := word.Split(redact.Head(text, 16))
	return strings.HasPrefix(text, "--") || strings.HasPrefix(text, "/*") || len(first) > 0 && sqlStarts.Has(first[0])
}

func (s *state) pathArgument(arg argument, r reading, toolWords []string, onFiles bool) {
	switch {
	case r.effectKind == reads:
		s.guardRead(s.resolve(arg.value))
	case !onFiles:
		if p := s.resolve(arg.value); !s.guardChange(p) {
			s.guardRead(p)
		}
	case r.effectKind == destroys:
		s.deleteFile(arg.value, !slices.Contains(toolWords, "file"))
	case r.effectKind == creates && !slices.Contains(toolWords, "file"):
		s.writeFile(arg.value, create)
	case r.irreversible, slices.Contains(toolWords, "copy") && word.List("source src").Has(arg.key):
		s.readFile(arg.value)
	default:
		s.writeFile(arg.value, replace)
	}
}
