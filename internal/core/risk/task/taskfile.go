package task

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// TaskfileNames are the files that the task program looks for, in order.
const TaskfileNames word.List = "Taskfile.yml taskfile.yml Taskfile.yaml taskfile.yaml Taskfile.dist.yml Taskfile.dist.yaml"

// parseYAML returns the top node of a document, or nil.
func parseYAML(text string) *yaml.Node {
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 {
		return nil
	}
	if room := len(text); !merge(&document, &room) {
		return nil
	}
	return document.Content[0]
}

// merge puts the pairs that each << brings in before their mapping's own, so that those win. It
// reports false if that takes more than room nodes, as when each mapping merges the last one twice.
func merge(n *yaml.Node, room *int) bool {
	var merged []*yaml.Node
	for i, child := range n.Content {
		if !merge(child, room) {
			return false
		} else if n.Kind != yaml.MappingNode || i%2 == 0 || n.Content[i-1].Value != "<<" {
			continue
		}
		for _, from := range slices.Backward(items(child)) {
			if from = resolved(from); from.Kind == yaml.MappingNode && *room >= 0 {
				merged, *room = append(merged, from.Content...), *room-len(from.Content)
			}
		}
	}
	if merged != nil {
		n.Content = append(merged, n.Content...)
	}
	return *room >= 0
}

func resolved(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// pairs calls f with each key and value of a mapping.
func pairs(n *yaml.Node, f func(key string, value *yaml.Node)) {
	if n = resolved(n); n != nil && n.Kind == yaml.MappingNode {
		for i := 0; i+1 < len(n.Content); i += 2 {
			f(n.Content[i].Value, resolved(n.Content[i+1]))
		}
	}
}

func member(n *yaml.Node, key string) (found *yaml.Node) {
	pairs(n, func(k string, value *yaml.Node) {
		if k == key {
			found = value
		}
	})
	return found
}

// items returns the entries of a list. Anything else is a list of one.
func items(n *yaml.Node) []*yaml.Node {
	if n = resolved(n); n == nil {
		return nil
	} else if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

func scalar(n *yaml.Node) string {
	if n = resolved(n); n != nil && n.Kind == yaml.ScalarNode {
		return n.Value
	}
	return ""
}

// A taskfile is one file of tasks, the first or an included one.
type taskfile struct {
	*planner
	file, dir string
	top       *yaml.Node
	size      int
	vars      map[string]string
	root      *taskfile
}

// Taskfile plans the tasks that args name, from the Taskfile at file. An argument
// such as NAME=value sets a variable, and extra are those after "--".
func Taskfile(file string, args, extra []string, source Source) Plan {
	p := &planner{source: source}
	given := map[string]string{"CLI_ARGS": Quote(extra), "ROOT_DIR": path.Dir(file)}
	var names []string
	for _, arg := range args {
		if name, value, ok := strings.Cut(arg, "="); ok {
			given[name] = value
		} else {
			names = append(names, arg)
		}
	}
	if len(names) == 0 {
		names = []string{"default"}
	}
	if t := p.openTaskfile(file, path.Dir(file), given, given); t != nil {
		t.root = t
		for _, name := range names {
			t.run(name, nil)
		}
	}
	return p.Plan
}

// openTaskfile reads a file whose variables are added to those inherited. It cannot change those that are fixed.
func (p *planner) openTaskfile(file, dir string, inherited, fixed map[string]string) *taskfile {
	text, ok := p.open(file)
	if !ok {
		return nil
	}
	t := &taskfile{planner: p, file: file, dir: dir, top: parseYAML(text), size: len(text)}
	t.vars = t.with(inherited, member(t.top, "vars"), fixed)
	t.vars["TASKFILE_DIR"] = path.Dir(file)
	return t
}

// with returns vars and those that a vars section defines, but for any that are fixed.
func (t *taskfile) with(vars map[string]string, section *yaml.Node, fixed map[string]string) map[string]string {
	t.spend(32 * len(vars))
	vars = maps.Clone(vars)
	pairs(section, func(name string, value *yaml.Node) {
		if _, ok := fixed[name]; ok {
			return
		} else if command := scalar(member(value, "sh")); command != "" {
			vars[name] = "$(" + t.expand(command, vars) + ")"
		} else if value.Kind == yaml.ScalarNode {
			vars[name] = t.expand(value.Value, vars)
		} else {
			vars[name] = word.Gap
		}
	})
	return vars
}

// expand fills in {{.NAME}}, with or without a default.
func (t *taskfile) expand(text string, vars map[string]string) string {
	if !t.spend(len(text)) {
		return word.Gap
	}
	return t.fill(text, func(expression string) string {
		expression, fallback, hasDefault := strings.Cut(expression, "| default ")
		name, isVariable := strings.CutPrefix(strings.TrimSpace(expression), ".")
		if value, ok := vars[name]; ok && isVariable {
			return value
		} else if !isVariable || !syntax.ValidName(name) {
			return word.Gap
		} else if value, ok := t.source.Variable(name); ok {
			return value
		} else if hasDefault && strings.HasPrefix(fallback, `"`) {
			return strings.Trim(fallback, `"`)
		}
		return "${" + name + "}"
	})
}

// run plans one task. passed are the variables that its caller gives it.
func (t *taskfile) run(name string, passed map[string]string) {
	if !t.spend(t.size / 16) { // for searching the file
		return
	}
	if rest, ok := strings.CutPrefix(name, ":"); ok {
		t.root.run(rest, passed)
		return
	}
	definition := member(member(t.top, "tasks"), name)
	pairs(member(t.top, "tasks"), func(_ string, other *yaml.Node) {
		aliases := items(member(other, "aliases"))
		if definition == nil && t.spend(len(aliases)) && slices.ContainsFunc(aliases, func(n *yaml.Node) bool { return scalar(n) == name }) {
			definition = other
		}
	})
	if definition == nil {
		t.runIncluded(name, passed)
		return
	}
	vars := maps.Clone(t.vars)
	maps.Copy(vars, passed)
	vars = t.with(vars, member(definition, "vars"), nil)
	c := Command{Dir: join(t.dir, t.expand(scalar(member(definition, "dir")), vars))}
	for _, section := range []*yaml.Node{member(t.top, "env"), member(definition, "env")} {
		pairs(section, func(name string, value *yaml.Node) {
			c.Env = append(c.Env, name+"="+cmp.Or(t.expand(scalar(value), vars), word.Gap))
		})
	}
	for _, dependency := range items(member(definition, "deps")) {
		t.call(cmp.Or(scalar(dependency), scalar(member(dependency, "task"))), dependency, vars)
	}
	commands := slices.Concat(items(member(definition, "cmds")), items(member(definition, "cmd")))
	if definition.Kind != yaml.MappingNode {
		commands = items(definition)
	}
	for _, entry := range commands {
		entry = cmp.Or(member(entry, "defer"), entry)
		if other := scalar(member(entry, "task")); other != "" {
			t.call(other, entry, vars)
			continue
		}
		text := cmp.Or(scalar(entry), scalar(member(entry, "cmd")))
		c.Text = t.expand(text, vars)
		t.add(c, approval.Step{File: t.file, Line: entry.Line, Text: strings.TrimSpace(text)})
	}
}

// call plans the task that entry refers to.
func (t *taskfile) call(name string, entry *yaml.Node, vars map[string]string) {
	t.through(approval.Step{File: t.file, Line: entry.Line, Text: "task: " + name}, func() {
		passed := map[string]string{}
		all := t.with(vars, member(entry, "vars"), nil)
		pairs(member(entry, "vars"), func(name string, _ *yaml.Node) { passed[name] = all[name] })
		t.run(t.expand(name, vars), passed)
	})
}

// runIncluded plans a task such as db:reset, from the file that is included as db.
func (t *taskfile) runIncluded(name string, passed map[string]string) {
	namespace, rest, _ := strings.Cut(name, ":")
	entry := member(member(t.top, "includes"), namespace)
	if entry == nil {
		t.Partial = true
		return
	}
	file := join(path.Dir(t.file), t.expand(cmp.Or(scalar(entry), scalar(member(entry, "taskfile"))), t.vars))
	if !word.List(".yml .yaml").Has(path.Ext(file)) {
		file += "/Taskfile.yml"
	}
	t.through(approval.Step{File: t.file, Line: entry.Line, Text: "includes: " + namespace}, func() {
		if included := t.openTaskfile(file, join(t.dir, scalar(member(entry, "dir"))), t.with(t.vars, member(entry, "vars"), nil), nil); included != nil {
			included.root = t.root
			included.run(cmp.Or(rest, "default"), passed)
		}
	})
}
