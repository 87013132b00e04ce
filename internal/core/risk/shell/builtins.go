package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// call follows a simple command.
func (p *process) call(c *syntax.CallExpr, streams Streams) (out string) {
	args := p.fields(c.Args...)
	if len(args) == 0 {
		for _, a := range c.Assigns {
			p.assignment(a)
		}
		return ""
	}
	if len(c.Assigns) == 0 {
		return p.dispatch(args, p.source(c), streams)
	}
	// Assignments before a command last for that command alone.
	before := make([]change, len(c.Assigns))
	exported := len(p.exported)
	for i, a := range c.Assigns {
		before[i] = change{a.Name.Value, p.vars[a.Name.Value]}
		p.assignment(a)
		p.export(a.Name.Value)
	}
	out = p.dispatch(args, p.source(c), streams)
	p.restore(before)
	p.exported = p.exported[:exported]
	return out
}

func (p *process) restore(changes []change) {
	for _, c := range slices.Backward(changes) {
		p.store(c.name, c.old)
	}
}

func (p *process) assignment(a *syntax.Assign) {
	name := a.Name.Value
	var v value
	if a.Array != nil {
		for _, element := range a.Array.Elems {
			if element.Index != nil {
				p.substitutions(element.Index)
			}
			v = append(v, p.fields(element.Value)...)
		}
	} else {
		v = value{p.unsplit(a.Value)}
	}
	if a.Index != nil {
		p.substitutions(a.Index)
	}
	switch old, _ := p.lookup(name); {
	case !a.Append && a.Index == nil:
	case a.Array == nil && a.Index == nil:
		old, _ = p.get(name)
		v[0] = strings.Join(old, " ") + v[0]
	default:
		v = slices.Concat(old, v)
	}
	joined := strings.Join(v, " ")
	if p.Spend(len(joined)) {
		p.judge.Assign(name, joined)
		p.assign(name, v...)
	}
}

// declaration follows export, local and their kind.
func (p *process) declaration(c *syntax.DeclClause, streams Streams) string {
	argv := []string{c.Variant.Value}
	var options string
	for _, a := range c.Args {
		if a.Name == nil {
			p.exporting = argv[0] == "export" && options == ""
			fields := p.fields(a.Value)
			p.exporting = false
			for _, arg := range fields {
				if argv = append(argv, arg); strings.HasPrefix(arg, "-") {
					options += arg
				} else if name, v, ok := strings.Cut(arg, "="); ok && syntax.ValidName(name) {
					p.judge.Assign(name, v)
					p.assign(name, v)
					p.export(name)
				}
			}
			continue
		}
		name := a.Name.Value
		argv = append(argv, name)
		if argv[0] == "local" {
			p.locals = append(p.locals, change{name, p.vars[name]})
		}
		if !a.Naked {
			p.assignment(a)
		}
		if strings.Contains(options, "n") && argv[0] != "export" { // another variable's alias
			p.assign(name, word.Gap)
		}
		if argv[0] == "export" || strings.Contains(options, "x") {
			p.export(name)
		}
	}
	if len(argv) == 1 || strings.Contains(options, "p") {
		listing := slices.DeleteFunc(argv[1:], func(arg string) bool { return strings.HasPrefix(arg, "-") })
		return p.judge.Run(Command{Args: append([]string{"printenv"}, listing...), Dir: p.dir(), Source: p.source(c), Via: p.via(p.source(c)), Streams: streams})
	}
	return ""
}

// A function is one that the script defines.
type function struct {
	body    *syntax.Stmt
	text    string
	origin  origin
	certain bool // it is defined on every path, and so hides a program of its name
	called  bool
	running bool
}

func (p *process) declare(c *syntax.FuncDecl) {
	if c.Name == nil {
		return
	}
	if p.functions == nil {
		p.functions = map[string]*function{}
	}
	f := &function{body: c.Body, text: p.text, origin: p.origin, certain: p.branches == 0}
	p.functions[c.Name.Value] = f
	p.declared = append(p.declared, f)
}

func (p *process) invoke(f *function, args []string, streams Streams) string {
	if f.running { // recursion has no bound that can be seen
		p.judge.GiveUp(p.text, ErrLimit)
		return word.Gap
	}
	text, origin, locals := p.text, p.origin, p.locals
	p.text, p.origin, p.locals = f.text, f.origin, []change{{positional, p.vars[positional]}}
	f.called, f.running = true, true
	p.store(positional, variable{args})
	out := p.statement(f.body, streams)
	f.running = false
	p.restore(p.locals)
	p.text, p.origin, p.locals = text, origin, locals
	if p.jump != exits {
		p.jump = noJump
	}
	return out
}

// dispatch runs a function, a builtin that changes the shell, or a program.
func (p *process) dispatch(args []string, source string, streams Streams) (out string) {
	if f := p.functions[args[0]]; f != nil {
		if out = p.invoke(f, args[1:], streams); f.certain {
			return out
		}
		p.jump = noJump
	}
	for len(args) > 1 && word.List("builtin command").Has(args[0]) && !strings.HasPrefix(args[1], "-") {
		args = args[1:]
	}
	c := Command{Args: args, Env: p.environment(), Dir: p.dir(), Source: source, Via: p.via(source), Streams: streams}
	operands := args[1:]
	for len(operands) > 0 && len(operands[0]) > 1 && operands[0][0] == '-' {
		operands = operands[1:]
	}
	switch args[0] {
	case "eval":
		text := strings.Join(operands, " ")
		p.guarded = p.guarded || !word.Known(text)
		return p.evaluate(text, streams)
	case "source", ".":
		return p.load(c, operands)
	case "cd", "pushd", "popd":
		p.changeFolder(args[0], operands)
	case "read", "mapfile", "readarray", "getopts":
		p.read(args, streams.Stdin)
	case "trap":
		if len(operands) > 1 && operands[0] != "-" {
			p.traps = append(p.traps, operands[0])
			p.subshell(func() { p.evaluate(operands[0], Streams{}) })
		}
	case "alias":
		for _, definition := range operands {
			_, text, _ := strings.Cut(definition, "=")
			p.subshell(func() { p.evaluate(text+" "+unknownArgument, Streams{}) })
		}
	case "unset":
		for _, name := range operands {
			if delete(p.functions, name); syntax.ValidName(name) {
				p.assign(name, "")
			}
		}
	case "shift":
		p.shift(operands)
	case "set":
		if i := slices.Index(args, "--"); i >= 0 {
			p.assign(positional, args[i+1:]...)
		} else if len(args) > 1 && !strings.ContainsAny(redact.Head(args[1], 1), "-+") {
			p.assign(positional, args[1:]...)
		}
	case "printf":
		if len(args) > 3 && args[1] == "-v" && syntax.ValidName(args[2]) {
			c.Args, c.Captured = append([]string{"printf"}, args[3:]...), true
			p.assign(args[2], p.judge.Run(c))
			return ""
		}
	}
	out += p.judge.Run(c)
	p.control(args)
	return out
}

// load follows a file that is run in this shell.
func (p *process) load(c Command, operands []string) string {
	if len(operands) == 0 {
		return ""
	}
	text := c.Stdin
	if operands[0] != "/dev/stdin" {
		text = p.open(File{Name: operands[0], Dir: c.Dir, Mode: Load, Source: c.Source, Via: c.Via})
	}
	if text != word.Stored {
		return p.evaluate(strings.ReplaceAll(text, word.Stored, "\n"), c.Streams)
	}
	file := p.judge.Join(c.Dir, operands[0])
	if file == p.file || slices.ContainsFunc(p.loaded, func(s approval.Step) bool { return s.File == file }) {
		return "" // files that load each other
	}
	text, ok := p.judge.Script(file)
	if !ok {
		p.guarded = true
		return ""
	}
	defer func(outer origin) { p.origin = outer }(p.origin)
	if c.Via == nil && !p.inProject {
		c.Via = []approval.Step{{Text: c.Source}}
	}
	if p.origin = (origin{file: file, loaded: c.Via}); len(operands) > 1 {
		defer p.store(positional, p.vars[positional])
		p.store(positional, variable{operands[1:]})
	}
	out := p.script(text, c.Streams)
	if p.jump != exits || !p.inProject {
		p.jump = noJump
	}
	return out
}

func (p *process) changeFolder(builtin string, operands []string) {
	from := p.dir()
	to := word.Gap
	stack, _ := p.lookup(folderStack)
	switch {
	case builtin == "popd" && len(stack) > 0:
		to = stack[len(stack)-1]
		p.assign(folderStack, stack[:len(stack)-1]...)
	case builtin == "cd" && len(operands) == 0:
		home, _ := p.get("HOME")
		to = strings.Join(home, " ")
	case len(operands) > 0 && operands[0] == "-":
		previous, _ := p.get("OLDPWD")
		to = strings.Join(previous, " ")
	case len(operands) > 0:
		if to = p.judge.Join(from, operands[0]); p.judge.Missing(to) {
			p.stranded = p.union(p.stranded, variable{{from}})
		}
	}
	if builtin == "pushd" && p.Spend(len(stack)) {
		p.assign(folderStack, append(slices.Clip(stack), from)...)
	}
	p.assign("OLDPWD", from)
	p.assign(workingFolder, to)
}

// read gives the variables of read or mapfile the lines of the input.
func (p *process) read(args []string, stdin string) {
	var names []string
	for i, arg := range args[1:] {
		if syntax.ValidName(arg) && !word.List("-p -d -n -t -u").Has(args[i]) || args[0] != "read" && syntax.ValidName(arg) {
			names = append(names, arg)
		}
	}
	if len(names) == 0 {
		names = []string{"REPLY"}
	}
	p.Spend(len(stdin))
	lines := strings.FieldsFunc(stdin, func(r rune) bool { return r == '\n' })
	for i, name := range names {
		var v variable
		switch {
		case len(lines) == 0 || args[0] == "getopts" || args[0] == "read" && len(lines) > maxValues:
			v = variable{{word.Gap}}
		case args[0] != "read":
			v = variable{lines}
		default:
			for _, line := range lines {
				p.Spend(len(line))
				if fields := p.split(line); len(names) > 1 && len(fields) == len(names) {
					line = fields[i]
				} else if len(names) > 1 {
					line = word.Gap
				}
				v = append(v, value{line})
			}
		}
		p.store(name, v)
	}
}

func (p *process) shift(operands []string) {
	args, known := p.lookup(positional)
	n, err := strconv.Atoi(append(slices.Clip(operands), "1")[0])
	switch rest, parsed := p.lookup(unreadOptions); {
	case !known:
	case parsed && err != nil: // shift $((OPTIND - 1))
		p.assign(positional, rest...)
	case err != nil || n < 0 || slices.Contains(args[:min(n, len(args))], unknownArgument):
		p.assign(positional, unknownArgument)
	default:
		p.assign(positional, args[min(n, len(args)):]...)
	}
}
