// Package powershell follows a PowerShell script as far as that can be done without running it.
//
// It works as package shell does, and answers to the same [shell.Judge]. A native program is handed
// over as it is. A cmdlet that works on files or the web is handed over as the POSIX command that
// does the same, so Remove-Item -Recurse is judged by the rules for rm -r. What is not understood
// goes to the judge's GiveUp, and so needs a person.
package powershell

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A Script is parsed text.
type Script struct {
	text string
	root *node
	// Distinct means that the text uses a cmdlet, an assignment or the call operator, and so was
	// not written for a POSIX shell.
	Distinct bool
}

// Parse reads a script. The error names the line at fault, or is [shell.ErrLimit].
func Parse(text string) (*Script, error) {
	root, distinct, err := parse(text)
	if err != nil {
		return nil, err
	}
	return &Script{text: text, root: root, Distinct: distinct}, nil
}

// Suspected is a quick test of whether text that came with no language is worth parsing as PowerShell.
func Suspected(text string) bool {
	for i := 1; i+1 < len(text); i++ {
		if text[i] == '-' && 'a' <= text[i-1] && text[i-1] <= 'z' && 'A' <= text[i+1] && text[i+1] <= 'Z' || text[i] == ':' && text[i+1] == '\\' {
			return true
		}
	}
	return strings.HasPrefix(text, "$") || strings.HasPrefix(text, "& ")
}

// Run follows the script in a new session that was started as c, and returns what it would print.
// file is its path, if it is on disk. c.Args are that path and its arguments.
func (s *Script) Run(w *shell.Walker, j shell.Judge, file, home string, c shell.Command) string {
	e := &session{
		Walker: w, judge: j, home: home, start: c.Dir, dirs: []string{c.Dir}, file: file, text: s.text,
		vars: map[string]value{}, functions: map[string]*function{},
	}
	for _, pair := range c.Env {
		name, text, _ := strings.Cut(pair, "=")
		e.vars["env:"+strings.ToLower(name)] = one(text)
	}
	var args []argument
	for _, arg := range c.Args[min(1, len(c.Args)):] {
		if name, isOption := strings.CutPrefix(arg, "-"); isOption {
			args = append(args, argument{name: name})
		} else {
			args = append(args, argument{value: one(arg), given: true})
		}
	}
	out := e.invoke(s.root, args, one(c.Stdin))
	// A host may keep its session, so a later call could use a function that this one only defines.
	for _, name := range slices.Sorted(maps.Keys(e.functions)) {
		if f := e.functions[name]; !f.called && file == "" {
			e.detached(f.script)
		}
	}
	if !c.Captured {
		e.show(s.root, out)
	}
	return out.lines()
}

// A session is one running PowerShell.
type session struct {
	*shell.Walker
	judge      shell.Judge
	home       string
	start      string // the process's own folder, which .NET uses for relative paths
	file, text string

	// dirs holds every folder that the session may be in, and stack what Push-Location saved.
	dirs  []string
	stack [][]string
	// stranded holds the folders that it stays in if a Set-Location of this statement fails.
	stranded []string

	vars      map[string]value // by name in lower case; the environment's start with "env:"
	functions map[string]*function
	branches  int // how many lie around this point
}

type function struct {
	script *node
	called bool
	// unsure means that it was defined in a branch, so its name may still be a command's.
	unsure bool
}

// maxChoices is the most items that a loop follows one by one, and the most folders that are kept.
const maxChoices = 16

// eval judges a node, and returns its value or what it writes out.
func (e *session) eval(n *node) (v value) {
	v = unknown()
	e.Nest(func() {
		v = e.evalKind(n)
		if size := v.size(); !e.Spend(size) {
			v = unknown()
		}
	})
	return v
}

func (e *session) evalKind(n *node) (v value) {
	switch n.kind {
	case listNode:
		for _, statement := range n.children {
			v = v.then(e.eval(statement))
			e.dirs, e.stranded = union(e.dirs, e.stranded), nil
		}
	case arrayNode:
		for _, item := range n.children {
			v = v.then(e.eval(item))
		}
	case chainNode:
		if v = e.eval(n.children[0]); n.text == "||" {
			e.dirs = union(e.dirs, e.stranded)
		}
		e.branch(func() { v = v.then(e.eval(n.children[1])) })
	case pipelineNode:
		return e.pipeline(n.children)
	case assignNode:
		e.assign(n)
		return value{}
	case branchNode:
		for _, part := range n.children {
			e.branch(func() { v = v.then(e.eval(part)) })
		}
		v = v.blurred()
	case loopNode:
		e.repeat(func() {
			for _, part := range n.children {
				v = v.then(e.eval(part))
			}
		})
		v = v.blurred()
	case eachNode:
		return e.each(n.text, e.eval(n.children[0]), n.children[1])
	case functionNode:
		name := strings.ToLower(n.text)
		if earlier := e.functions[name]; earlier != nil {
			e.giveUp(n, "the function is defined twice")
		}
		e.functions[name] = &function{script: n.children[0], unsure: e.branches > 0}
	case scriptNode:
		return e.detached(n)
	default:
		return e.value(n)
	}
	return v
}

// branch calls f, which may or may not really run. Afterwards, a variable that it changed is unknown.
func (e *session) branch(f func()) (changed bool) {
	if !e.Spend(32 * len(e.vars)) {
		return false
	}
	before, dirs := maps.Clone(e.vars), e.dirs
	e.branches++
	f()
	e.branches--
	for name, now := range e.vars {
		if old, had := before[name]; !had || !old.same(now) {
			e.vars[name] = unknown(old, now)
			changed = changed || had && !old.same(e.vars[name])
		}
	}
	e.dirs = union(dirs, e.dirs)
	return changed || len(e.dirs) > len(dirs)
}

// repeat judges the body of a loop, and again if one round leaves something changed for the next.
func (e *session) repeat(body func()) {
	dirs := len(e.dirs)
	if e.branch(body) {
		if len(e.dirs) > dirs {
			e.dirs = union(e.dirs, []string{word.Gap})
		}
		e.branch(body)
	}
}

// each judges body with a variable set to each of the items.
func (e *session) each(name string, items value, body *node) (out value) {
	name, _ = variableName(name)
	if len(items.items) > maxChoices {
		items = unknown(items)
	}
	outer := e.vars[name]
	for _, item := range items.items {
		current := value{items: []string{item}, files: items.files}
		e.vars[name] = current
		e.repeat(func() {
			e.vars[name] = current
			if body.kind == scriptNode {
				out = out.then(e.eval(body.children[len(body.children)-1]))
			} else {
				out = out.then(e.eval(body))
			}
		})
	}
	if e.vars[name] = unknown(items); name == "_" && outer.items != nil {
		e.vars[name] = outer
	}
	return out
}

// detached judges a script block that may run at any later time, when no variable is known.
func (e *session) detached(script *node) value {
	vars := e.vars
	e.vars = map[string]value{}
	out := e.invoke(script, []argument{{unknown: true}}, unknown())
	for name, v := range vars {
		if _, set := e.vars[name]; set {
			vars[name] = unknown(v)
		}
	}
	e.vars = vars
	e.Spend(32 * len(vars))
	return unknown(out)
}

// invoke judges a script or a function, with its parameters bound to args.
func (e *session) invoke(script *node, args []argument, input value) (out value) {
	last := len(script.children) - 1
	var c cmdlet
	for _, n := range script.children[:last] {
		if n.kind == parameterNode {
			c.positional += word.List(strings.ToLower(n.text) + " ")
		}
	}
	// Without the parameters' types, a switch cannot be told from an option that takes the next word.
	c.valued = c.positional
	bound, ok := c.bind(args)
	run := func() {
		e.vars["args"], e.vars["input"] = unknown(valuesOf(args)...), input
		for _, n := range script.children[:last] {
			name := strings.ToLower(n.text)
			switch v, given := bound[name]; {
			case n.kind != parameterNode:
				e.eval(n)
			case given && ok:
				e.vars[name] = v
			case len(n.children) > 0:
				if e.vars[name] = e.eval(n.children[0]); !ok || input.lines() != "" {
					e.vars[name] = unknown(e.vars["args"], input)
				}
			default:
				e.vars[name] = unknown(e.vars["args"], input)
			}
		}
		out = e.eval(script.children[last])
	}
	if len(e.vars) == 0 || script.offset == 0 {
		run()
	} else {
		e.branch(run) // what it sets is mostly its own, and gone afterwards
	}
	return out
}

// pipeline passes the output of each stage to the next.
func (e *session) pipeline(stages []*node) (flowing value) {
	for _, stage := range stages {
		switch stage.kind {
		case commandNode:
			flowing = e.command(stage, flowing)
		case redirectNode:
			flowing = e.redirect(stage, flowing)
		default:
			flowing = e.eval(stage)
		}
	}
	return flowing
}

// redirect sends out to a file, and returns what is left for the next stage.
func (e *session) redirect(n *node, out value) value {
	if len(n.children) == 0 {
		return out
	}
	mode, content, left := shell.Write, out, value{}
	if strings.HasSuffix(n.text, ">>") {
		mode = shell.Append
	}
	if !strings.ContainsAny(n.text[:1], ">1*") {
		content, left = unknown(), out
	}
	e.write(n, e.eval(n.children[0]), content, mode)
	return left
}

func (e *session) write(n *node, files, content value, mode shell.Mode) {
	for _, dir := range e.dirs {
		for _, name := range files.items {
			if e.onDisk(n, name) {
				e.judge.Open(shell.File{Name: place.FromWindows(dir, name), Dir: dir, Mode: mode, Content: content.lines(), Source: n.source, Via: e.via(n)})
			}
		}
	}
}

// run hands a command to the judge, once for each folder that it may run in. The files follow args.
func (e *session) run(n *node, input value, args []string, files ...string) (out value) {
	var env []string
	e.Spend(32 * len(e.vars))
	for _, name := range slices.Sorted(maps.Keys(e.vars)) {
		if variable, ok := strings.CutPrefix(name, "env:"); ok {
			env = append(env, strings.ToUpper(variable)+"="+e.vars[name].text())
		}
	}
	for i, dir := range e.dirs {
		c := shell.Command{Args: slices.Clone(args), Env: env, Dir: dir, Source: n.source, Via: e.via(n)}
		c.Stdin, c.Captured = input.lines(), true
		for _, name := range files {
			c.Args = append(c.Args, place.FromWindows(dir, name))
		}
		printed := value{}
		if text := strings.TrimSuffix(e.judge.Run(c), "\n"); text != "" {
			printed.items = strings.Split(text, "\n")
		}
		if i > 0 && !out.same(printed) {
			printed = unknown(out, printed)
		}
		out = printed
	}
	return out
}

// show judges text that reaches the agent, which matters if it holds a secret.
func (e *session) show(n *node, v value) {
	if secrets := unknown(v).text(); secrets != word.Gap {
		e.judge.Run(shell.Command{Args: []string{"echo", secrets}, Dir: e.start, Source: n.source, Via: e.via(n)})
	}
}

func (e *session) via(n *node) []approval.Step {
	if e.file == "" || !e.Spend(n.offset/32) {
		return nil
	}
	return []approval.Step{{File: e.file, Line: 1 + strings.Count(e.text[:min(n.offset, len(e.text))], "\n"), Text: n.source}}
}

// giveUp tells the judge that n does something that cannot be known.
func (e *session) giveUp(n *node, reason string) value {
	e.judge.GiveUp(n.source, errors.New(reason))
	return unknown()
}

func union(a, b []string) []string {
	for _, dir := range b {
		if !slices.Contains(a, dir) {
			a = append(slices.Clip(a), dir)
		}
	}
	if len(a) > maxChoices {
		return []string{word.Gap}
	}
	return a
}
