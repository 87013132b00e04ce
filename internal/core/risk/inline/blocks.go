package inline

import (
	"slices"
	"strings"
)

// indented reports whether a block is told by its indentation. In Ruby that is
// only a custom, but nearly every file follows it.
func (r *reader) indented() bool { return r.language == Python || r.language == Ruby }

// lineStart returns the indentation of the token at the cursor, if it starts its line.
func lineStart(c *cursor) (indent int, ok bool) {
	before := c.peek(-1)
	return before.indent, c.i == 0 || before.kind == newline
}

// block returns the condition or heading of the statement at the cursor, and
// the index of the token after its body.
func (r *reader) block(c *cursor) (head []token, end int) {
	defer func() { r.spend(end - c.i) }()
	start := c.i + 1
	if r.indented() {
		indent, _ := lineStart(c)
		for end = start; end < len(c.ts) && c.ts[end].kind != newline && !c.ts[end].is("then") && (r.language != Python || !c.ts[end].is(":")); {
			end++
		}
		for head = c.ts[start:end]; end < len(c.ts) && (c.ts[end].kind != newline || c.ts[end].indent > indent); {
			end++
		}
		return head, end
	}
	// With braces, the heading is in brackets and the body is a group or one statement.
	for end = start; end < len(c.ts) && !c.ts[end].is(";") && (c.ts[end].kind != newline || c.ts[end-1].is("(", "else", "=>") && end-start < 4); end++ {
		if c.ts[end].is("{") && (c.ts[end-1].is("(", "else", "=>") || c.ts[end-1].kind == name || c.ts[end-1].kind == newline) {
			return head, end + 1
		} else if c.ts[end].is("(") && head == nil {
			head = c.ts[end : end+1]
		}
	}
	return head, end
}

// passOver moves the cursor to end, and notes that the code before it is off the path.
func (r *reader) passOver(c *cursor, end int) {
	r.route.skipped[c.peek(0).start] = c.ts[end-1].end
	c.i = end
}

// offPath passes over the statement at the cursor if it would not run, and reports whether it did.
func (r *reader) offPath(c *cursor) bool {
	t := c.peek(0)
	indent, first := lineStart(c)
	if t.kind != name || r.indented() && !first {
		return false
	}
	switch {
	case t.is("if", "elif", "elsif", "else", "unless", "when"):
		return r.branch(c, indent)
	case t.is("case") && r.language == Ruby:
		head, _ := r.block(c)
		r.route.subjects[indent] = r.sum(&cursor{ts: head})
	case t.is("switch") && c.peek(1).is("(") && c.peek(2).is("{"):
		r.switchStatement(c)
		return true
	case t.is("module", "export") && r.route.ImportedBy != nil && (c.peek(1).is("{") || c.peek(2).is("exports") && c.peek(4).is("{")):
		// Listing a function for export does not call it.
		_, end := r.block(c)
		r.passOver(c, end)
		return true
	default:
		return r.uncalledFunction(c, indent) || r.language == Ruby && r.ruledOut(c)
	}
	return false
}

// ruledOut passes over a line of Ruby whose trailing condition fails, as in: reset if ARGV.include?("--reset").
func (r *reader) ruledOut(c *cursor) bool {
	line := c.ts[c.i:]
	if end := slices.IndexFunc(line, func(t token) bool { return t.kind == newline }); end >= 0 {
		line = line[:end]
	}
	i := slices.IndexFunc(line, func(t token) bool { return t.kind != group && t.is("if", "unless", ";", "=", "do", "then") })
	if !r.spend(len(line)) || i < 1 || !line[i].is("if", "unless") || line[i-1].kind != text && line[i-1].kind != group && line[i-1].kind != name {
		return false
	}
	if holds := r.holds(line[i+1:]); holds == maybe || (holds == yes) == line[i].is("if") {
		return false
	}
	r.passOver(c, c.i+len(line))
	return true
}

func (r *reader) branch(c *cursor, indent int) bool {
	t := c.peek(0)
	// Perl and JavaScript also have an if that is not followed by a body of its own.
	if r.language == Perl && !t.is("else") && !c.peek(2).is("{") || r.language == JavaScript && !t.is("if", "else") {
		return false
	}
	head, end := r.block(c)
	taken := maybe
	switch {
	case r.route.dead[t.start]:
		taken = no
	case t.is("when"):
		taken = r.among(r.route.subjects[indent], r.sequence(head))
	case t.is("unless"):
		taken = -r.holds(head)
	case !t.is("else"):
		taken = r.holds(head)
	}
	if taken == yes || r.route.dead[t.start] {
		next := cursor{ts: c.ts, i: end}
		next.accept(";")
		// An else that is less indented belongs to an outer if.
		if same := next.peek(0).indent == indent || !r.indented(); same {
			if next.skipNewlines(); next.peek(0).is("elif", "elsif", "else", "when") {
				r.route.dead[next.peek(0).start] = true
			}
		}
	}
	if taken == no {
		r.passOver(c, end)
	}
	return taken == no
}

// switchStatement reads the cases of a JavaScript switch that its subject may select.
func (r *reader) switchStatement(c *cursor) {
	subject, body := r.enclosed(c.peek(1)).arg(0), c.peek(2)
	c.i += 3
	var kept []token
	live, matched := true, false
	falling := false // the case before may run on into this one
	for i, t := range body.inside {
		if t.is("case") && i+1 < len(body.inside) {
			fits := maybe
			if label := body.inside[i+1]; label.kind == text {
				fits = r.equal(subject, r.interpolate(label))
			}
			live, matched = falling || fits != no, matched || fits == yes
			falling = live
		} else if t.is("default") {
			live = falling || !matched
			falling = live
		}
		if !live {
			r.route.skipped[t.start] = t.end
			continue
		}
		ends := t.is("break", "return") || t.is("{") && slices.ContainsFunc(t.inside, func(t token) bool { return t.is("break", "return") })
		if kept = append(kept, t); ends && !body.inside[max(0, i-1)].is("(") {
			falling = false
		}
	}
	body.inside = kept
	r.enclosed(body)
}

// uncalledFunction passes over the definition at the cursor if nothing on the path uses its name.
func (r *reader) uncalledFunction(c *cursor, indent int) bool {
	at := *c
	if r.language == Python {
		at.accept("async")
	}
	t, function := at.peek(0), at.peek(1)
	arrow := t.is("const") && at.peek(2).is("=") && (at.peek(4).is("=>") || at.peek(3).is("async") && at.peek(5).is("=>")) &&
		(at.peek(5).is("{") || at.peek(6).is("{"))
	switch {
	case r.route.all, function.kind != name, !arrow && !t.is("def", "function", "sub"), at.peek(2).is("."):
		return false
	case r.depth > 0, c.peek(-1).is("default", "=", "(") || c.peek(-2).is("default", "="):
		return false
	case indent > 0 && r.indented() && (r.route.ImportedBy == nil || strings.HasPrefix(function.text, "__") || function.text == "initialize"):
		return false // a method, which a framework may call
	case r.route.used[function.text], r.chosenCommand(c):
		return false
	}
	r.route.uncalled = append(r.route.uncalled, function.text)
	_, end := r.block(c)
	r.passOver(c, end)
	return true
}

// chosenCommand reports whether the Python function at the cursor is a command,
// as click and typer declare them, that the arguments may choose.
func (r *reader) chosenCommand(c *cursor) bool {
	if r.language != Python || c.i == 0 {
		return false
	}
	// The decorators are the lines that start with @ directly above.
	start := c.peek(0).start
	for i := c.i - 2; i >= 0 && r.spend(1); i-- {
		if i == 0 || c.ts[i-1].kind == newline {
			if !c.ts[i].is("@") {
				break
			}
			start = c.ts[i].start
		}
	}
	decorators := r.code[start:c.peek(0).start]
	if !strings.Contains(decorators, "command") && !strings.Contains(decorators, "callback") && !strings.Contains(decorators, "atexit") {
		return false
	}
	return !strings.Contains(decorators, "command") || !r.spend(len(r.code)/16) || strings.Count(r.code, ".command") == 1 || !r.argumentsKnown() ||
		slices.ContainsFunc(r.route.Args, func(arg string) bool { return arg != "" && arg[0] != '-' && strings.Contains(decorators, arg) })
}

// requestHandler reports whether a call's arguments register a handler with a
// web server, as in app.post("/users", …). Starting the server does not run it.
func (r *reader) requestHandler(args token, method string) bool {
	if !r.following() || r.language != JavaScript || len(args.inside) == 0 {
		return false
	}
	first := args.inside[0]
	routed := first.kind == text && len(first.inside) > 0 && strings.HasPrefix(first.inside[0].text, "/") &&
		slices.ContainsFunc(args.inside, func(t token) bool { return t.is("=>", "function") })
	return method == "createServer" || routed && oneOf(method, "get", "post", "put", "patch", "delete", "all", "use")
}
