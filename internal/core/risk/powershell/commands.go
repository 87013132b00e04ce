package powershell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// command judges one stage of a pipeline, and returns what it writes out.
func (e *session) command(n *node, input value) value {
	var args []argument
	for _, part := range n.children[1:] {
		args = append(args, e.arguments(part)...)
	}
	out := unknown()
	if head := n.children[0]; head.kind == scriptNode {
		out = e.invoke(head, e.judgeBlocks(args, input), input)
	} else if name := e.eval(head); e.Spend(32 * len(args)) {
		out = e.call(n, name.text(), args, input)
	}
	for _, part := range n.children[1:] {
		if part.kind == redirectNode {
			out = e.redirect(part, out)
		}
	}
	return out
}

func (e *session) arguments(n *node) []argument {
	switch {
	case n.kind == redirectNode:
		return nil
	case n.kind == scriptNode:
		return []argument{{value: unknown(), given: true, block: n}}
	case n.kind == optionNode && len(n.children) == 0:
		return []argument{{name: n.text}}
	case n.kind == optionNode:
		return []argument{{name: n.text, value: e.eval(n.children[0]), given: true}}
	}
	v := e.eval(n)
	if n.kind == splatNode && len(v.fields) > 0 {
		return v.fields
	}
	return []argument{{value: v, given: true, unknown: n.kind == splatNode}}
}

// judgeBlocks judges the script blocks among args, with $_ as each item of the input. Their values
// become what they write out.
func (e *session) judgeBlocks(args []argument, input value) []argument {
	if len(input.items) == 0 {
		input = unknown()
	}
	for i, arg := range args {
		if arg.block != nil && len(arg.block.children) > 1 {
			args[i].value = e.detached(arg.block)
		} else if arg.block != nil {
			args[i].value = e.each("_", input, arg.block)
		}
	}
	return args
}

// call judges a command by its name: a function of the script's, a cmdlet, or else a program.
func (e *session) call(n *node, name string, args []argument, input value) value {
	lower := strings.ToLower(name)
	if module, rest, _ := strings.Cut(lower, `\`); strings.HasPrefix(module, "microsoft.powershell.") {
		lower = rest
	}
	args = e.judgeBlocks(args, input)
	f, c := e.functions[lower], findCmdlet(lower)
	if f != nil {
		f.called = true
		if out := e.invoke(f.script, args, input); !f.unsure {
			return out
		}
	}
	if c != nil {
		bound, ok := c.bind(args)
		for _, parameter := range [...]string{"outvariable", "ov", "pipelinevariable", "pv", "errorvariable", "ev", "warningvariable", "wv", "informationvariable", "iv", "variable"} {
			if v, given := bound[parameter]; given {
				defer e.set(n, strings.TrimPrefix(v.text(), "+"), unknown(input))
			}
		}
		if own, _, _ := strings.Cut(string(c.names), " "); ok || c.lenient {
			return e.cmdlet(invocation{n, own, bound, args, input})
		} else if strings.Contains(lower, "-") {
			return e.giveUp(n, "these are not the cmdlet's parameters")
		}
		// Off Windows, aliases such as rm and curl are real programs, with options of their own.
	}
	if n.text == "." {
		// The file runs in this session, and may set any variable.
		for variable, v := range e.vars {
			e.vars[variable] = unknown(v)
		}
	}
	return e.run(n, input, e.native(name, args))
}

// native returns a program's command line, with forward slashes where an argument is plainly a path.
func (e *session) native(name string, args []argument) []string {
	line := []string{strings.ReplaceAll(name, `\`, "/")}
	for _, arg := range args {
		switch {
		case arg.block != nil:
			line = append(line, word.Gap)
		case arg.name != "" && arg.given:
			line = append(line, "-"+arg.name+":"+arg.value.text())
		case arg.name != "":
			line = append(line, "-"+arg.name)
		default:
			for _, item := range arg.value.items {
				if word.List(`.\* ..\* ~\* `+e.home+`*`).Matches(item) && !strings.Contains(item, " ") {
					item = strings.ReplaceAll(item, `\`, "/")
				}
				line = append(line, item)
			}
		}
	}
	return line
}

// An invocation is one use of a cmdlet.
type invocation struct {
	*node
	name string
	parameters
	args  []argument
	input value
}

// paths returns the files that a cmdlet is given, by name or through the pipeline.
func (c invocation) paths() []string {
	return slices.Concat(c.parameters["path"].items, c.input.items)
}

func (e *session) cmdlet(c invocation) value {
	p := c.parameters
	c.input = value{}.then(c.input).then(p["inputobject"])
	everything := unknown(append(valuesOf(c.args), c.input)...)
	switch c.name {
	case "get-childitem", "get-item", "get-content", "select-string":
		return e.read(c)
	case "set-location", "push-location", "pop-location":
		e.changeFolder(c)
	case "get-location":
		return e.location()
	case "join-path":
		rest := slices.Concat(p["childpath"].items, p["additionalchildpath"].items, p[""].items)
		return value{items: c.paths()}.each(func(dir string) string { return strings.Join(append([]string{dir}, rest...), "/") })
	case "split-path":
		if len(c.args) == 1 && len(p) == 1 || len(p) == 2 && p.on("parent") {
			return value{items: c.paths()}.each(parent)
		} else if len(p) == 2 && p.on("leaf") {
			return value{items: c.paths()}.each(leaf)
		}
		return everything
	case "invoke-webrequest":
		return e.request(c)
	case "invoke-expression":
		return e.expression(c)
	case "start-process":
		e.startProcess(c)
	case "foreach-object":
		return e.forEach(c)
	case "where-object":
		return c.input // some of it
	case "select-object":
		if expanded := p["expandproperty"]; len(expanded.items) > 0 {
			return property(c.input, expanded.text())
		} else if len(p[""].items)+len(p["property"].items) == 0 {
			return c.input
		}
		return everything
	case "write-output":
		return value{}.then(p[""]).then(c.input)
	case "write-host":
		e.show(c.node, everything)
	case "new-object":
		if !plainType(typeName(p["typename"].text())) {
			return e.giveUp(c.node, "an object of this type can do anything")
		}
		return everything
	case "format-table":
		return everything
	case "out-null":
		return unknown()
	default:
		if !p.surely("whatif") {
			return e.change(c)
		}
	}
	return value{}
}

func (e *session) forEach(c invocation) (out value) {
	for i, arg := range c.args {
		switch {
		case arg.block != nil:
			out = out.then(arg.value)
		case arg.given && (i == 0 || !strings.HasPrefix(strings.ToLower(c.args[i-1].name), "th") && !strings.HasPrefix(strings.ToLower(c.args[i-1].name), "i")):
			// A name in place of a block is a property or a method, and a method can delete.
			name := strings.ToLower(arg.value.text())
			if !word.Known(name) || !plainMethods.Matches(name) && !word.List("*name *path length count id line* value* key* extension version").Matches(name) {
				return e.giveUp(c.node, "this member can do anything")
			}
			out = out.then(property(c.input, name))
		}
	}
	return out
}

func (e *session) changeFolder(c invocation) {
	if c.name == "pop-location" {
		if last := len(e.stack) - 1; last >= 0 && len(c.args) == 0 {
			e.dirs, e.stack = e.stack[last], e.stack[:last]
		} else {
			e.dirs = []string{word.Gap}
		}
		return
	}
	if c.name == "push-location" {
		e.stack = append(slices.Clip(e.stack), e.dirs)
	}
	name := cmp.Or(strings.Join(c.paths(), " "), e.home)
	if name == "-" || name == "+" || drive(name) != "" || len(c.paths()) > 1 {
		name = word.Gap
	}
	// A cmdlet that fails stops the script only if it is told to.
	stops := strings.EqualFold(cmp.Or(c.parameters["erroraction"].text(), e.vars["erroractionpreference"].text()), "stop")
	var dirs []string
	for _, from := range e.dirs {
		to := e.judge.Join(from, place.FromWindows(from, name))
		if dirs = union(dirs, []string{to}); !stops && e.judge.Missing(to) {
			e.stranded = union(e.stranded, []string{from})
		}
	}
	e.dirs = dirs
}

// request judges Invoke-WebRequest and Invoke-RestMethod as curl.
func (e *session) request(c invocation) value {
	p := c.parameters
	args := []string{"curl", "-X", cmp.Or(p["method"].text(), "GET"), "--url", p["uri"].text()}
	for _, body := range []value{p["body"], p["form"], c.input} {
		if len(body.items) > 0 {
			args = append(args, "--data-raw", body.lines())
		}
	}
	for _, pair := range [...][2]string{{"infile", "-T"}, {"outfile", "-o"}} {
		if name := p[pair[0]].text(); name != "" {
			args = append(args, pair[1], place.FromWindows(e.dirs[0], name))
		}
	}
	for _, header := range p["headers"].fields {
		args = append(args, "-H", header.name+": "+header.value.text())
	}
	return e.run(c.node, value{}, args)
}

// expression judges Invoke-Expression, which runs text in this session.
func (e *session) expression(c invocation) value {
	text := cmp.Or(c.parameters["command"].text(), c.input.lines())
	if !word.Known(text) || !e.Spend(len(text)) {
		return e.run(c.node, value{}, []string{word.Gap})
	}
	script, _, err := parse(text)
	if err != nil {
		e.judge.GiveUp(text, err)
		return unknown()
	}
	return e.eval(script.children[len(script.children)-1])
}

func (e *session) startProcess(c invocation) {
	p := c.parameters
	if dir := p["workingdirectory"]; len(dir.items) > 0 {
		defer func(dirs []string) { e.dirs = dirs }(e.dirs)
		e.changeFolder(invocation{parameters: parameters{"path": dir, "erroraction": one("stop")}})
	}
	// The arguments are joined into one line, which the program splits again.
	var args []argument
	for _, arg := range place.SplitWindows(p["argumentlist"].text()) {
		args = append(args, argument{value: one(arg)})
	}
	var input value
	if file := p["redirectstandardinput"]; len(file.items) > 0 {
		input = e.run(c.node, value{}, []string{"cat", "--"}, file.items...)
	}
	out := e.run(c.node, input, e.native(p["path"].text(), args))
	e.show(c.node, out)
	e.write(c.node, p["redirectstandardoutput"], out, shell.Write)
	e.write(c.node, p["redirectstandarderror"], unknown(), shell.Write)
}
