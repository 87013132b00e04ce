package inline

import (
	"slices"
	"strings"
)

// maxRef bounds the length of a ref, so that long chains of calls stay cheap.
const maxRef = 256

// expression reads one expression, and at least one token.
func (r *reader) expression(c *cursor) value {
	defer func() { r.depth-- }()
	if r.depth++; r.depth > maxDepth {
		r.budget = -1
	}
	if !r.spend(1) {
		c.i = len(c.ts)
		return value{}
	}
	if v, ok := r.assignment(c); ok {
		return v
	}
	v := r.sum(c)
	for {
		switch {
		case r.language == Python && c.accept("as"):
			r.bind([]token{c.take()}, v)
		case c.accept("or", "||", "??"):
			r.guarded = true
			v = r.either(v, r.expression(c))
		case r.language == Python && c.accept("if"):
			if r.expression(c); c.accept("else") {
				v = r.either(v, r.expression(c))
			}
		case c.accept("?"):
			r.guarded = true
			if v = r.expression(c); c.accept(":") {
				v = r.either(v, r.expression(c))
			}
		case c.accept("and", "&&"):
			r.guarded = true
			r.sum(c)
			v = value{}
		case c.accept("==", "===", "!=", "!==", "<", ">", "<=", ">=", "=~", "-", "*", "in", "is"):
			r.sum(c)
			v = value{}
		default:
			return v
		}
	}
}

func (r *reader) assignment(c *cursor) (value, bool) {
	if c.peek(0).is("self", "this") && c.peek(1).is(".") && c.peek(2).kind == name && c.peek(3).is("=") {
		field := c.peek(0).text + "." + c.peek(2).text
		c.i += 4
		v := r.expression(c)
		r.set(field, v)
		return v, true
	}
	n := 1 // tokens in the target
	if r.language == Python || r.language == Ruby {
		for r.depth == 1 && n < 16 && c.peek(n).is(",") && c.peek(n+1).kind == name {
			n += 2
		}
		if n == 1 && c.peek(1).is(":") && c.peek(2).kind == name && c.peek(3).is("=") && r.depth == 1 && !r.guarded { // annotated
			n = 3
		}
	}
	first, op := c.peek(0), c.peek(n)
	if first.kind != name && first.kind != group || !op.is("=", ":=", "+=", ".=", "/=") {
		return value{}, false
	}
	target := c.ts[c.i : c.i+n]
	if c.peek(1).is(":") {
		target = target[:1]
	}
	c.i += n + 1
	c.skipNewlines()
	if r.language == JavaScript && first.kind == name {
		c.accept("async")
		if c.peek(0).is("(") && c.peek(1).is("=>") || c.peek(0).kind == name && c.peek(1).is("=>") {
			parameters := c.peek(0).inside
			if c.peek(0).kind == name {
				parameters = c.ts[c.i : c.i+1]
			}
			r.define(first.text, parameters)
			c.i += 2
			return value{}, true
		}
	}
	v := r.expression(c)
	if len(target) > 1 && c.peek(0).is(",") {
		v = value{items: []item{{value: v}}}
		for c.accept(",") {
			v.items = append(v.items, item{value: r.expression(c)})
		}
	}
	if !op.is("=", ":=") {
		v = r.operate(op.text[:1], r.names[first.text], v)
	}
	r.bind(target, v)
	return v, true
}

// sum reads the operators that put strings, paths and lists together.
func (r *reader) sum(c *cursor) value {
	v := r.operand(c)
	for c.accept("+", "/", "%") || r.language == Perl && c.accept(".") {
		op := c.peek(-1).text
		c.skipNewlines()
		v = r.operate(op, v, r.operand(c))
	}
	return v
}

func (r *reader) operate(op string, a, b value) value {
	switch {
	case op == "%":
		if len(b.items) == 0 {
			b = value{items: []item{{value: b}}}
		}
		return r.format(a, b, "%", "sdrf")
	case op == "+" && len(a.items)+len(b.items) > 0:
		return r.extend(a, b)
	case len(a.texts)+len(b.texts) == 0:
		return value{}
	case op == "/" || op == "+" && a.isPath && r.language == Ruby:
		return pathOf(r.combine(a, b, within))
	}
	return r.combine(a, b, concat)
}

// extend joins two lists, either of which may be unknown.
func (r *reader) extend(a, b value) value {
	items := func(v value) []item {
		if len(v.items) == 0 || len(v.items) > maxItems {
			return []item{{value: value{texts: v.texts}}}
		}
		return v.items
	}
	r.spend(4 * (len(a.items) + len(b.items)))
	return value{items: slices.Concat(items(a), items(b))}
}

// operand reads a value with the attributes, calls and indexes that follow it.
func (r *reader) operand(c *cursor) value {
	for c.accept("await", "new", "not", "!", "*", "**", "...", "&", "\\", "my") {
		continue
	}
	first := c.peek(0)
	v := r.primary(c)
	var receiver value // of the method that v is
	method := ""
	for r.spend(1) {
		if c.peek(0).kind == newline && c.peek(1).is(".", "?.", "->") {
			c.i++
		}
		t := c.peek(0)
		called := false
		var args value
		switch {
		case (t.is("?.", "&.", "::") || t.is(".") && r.language != Perl || t.is("->") && r.language == Perl) && c.peek(1).kind == name:
			receiver, method = v, c.peek(1).text
			v = r.attribute(v, method)
			c.i += 2
			// Ruby and Perl call a method by naming it.
			if called = r.language >= Ruby && !t.is("::") && !c.peek(0).is("("); !called {
				continue
			}
			args = r.bareArguments(c)
		case t.kind == text && r.language == JavaScript && oneOf(v.ref, "$", "zx.$", "bun.$", "execa.$"): // $`rm -rf old`
			line := r.interpolate(c.take())
			r.at(first.start, t.end)
			r.act(Run, line)
			v = value{}
			continue
		case t.is("("):
			called, args = true, r.arguments(c.take(), receiver, method)
		case t.is("[") && (r.language < Ruby || t.start == c.peek(-1).end), t.is("{") && r.language == Perl && strings.HasPrefix(first.text, "$"):
			v, method = r.index(v, c.take()), ""
			continue
		case r.language >= Ruby && c.peek(-1).kind == name && v.ref != "" && first.kind == name && isLetter(first.text[0]) && startsValue(t):
			called, args = true, r.bareArguments(c)
		}
		if !called {
			break
		}
		r.at(first.start, c.peek(-1).end)
		if first.kind == name && (method == "append" || method == "push" || method == "extend") && len(r.names[first.text].items) > 0 {
			r.set(first.text, r.extend(receiver, value{items: listOf(args.positional())}))
		}
		v = r.call(call{function: v, receiver: receiver, method: method, args: args, narrowed: c.peek(1).is("where") || c.peek(2).is("where")})
		r.rubyBlock(c, receiver, v)
		receiver, method = value{}, ""
	}
	return v
}

func listOf(values []value) []item {
	items := make([]item, len(values))
	for i, v := range values {
		items[i].value = v
	}
	return items
}

func startsValue(t token) bool {
	return t.kind == text || t.kind == words || t.kind == command || t.kind == number || t.is("[") ||
		t.kind == name && !t.is("if", "unless", "do", "end", "or", "and", "for", "foreach", "while", "then", "else", "x", "eq", "ne")
}

// bareArguments reads arguments that Ruby and Perl allow without parentheses.
func (r *reader) bareArguments(c *cursor) value {
	var args value
	if !startsValue(c.peek(0)) || c.peek(0).start == c.peek(-1).end && c.peek(0).is("[") {
		return args
	}
	for more := true; more; more = c.accept(",") {
		c.skipNewlines()
		key := ""
		if r.keyed(c) {
			key = c.take().text
			c.i++
		}
		v := r.nested(func() value { return r.sum(c) })
		args.items = append(args.items, item{key, v})
	}
	return args
}

// nested runs read one level deeper, within the limit.
func (r *reader) nested(read func() value) value {
	defer func() { r.depth-- }()
	if r.depth++; r.depth > maxDepth {
		r.budget = -1
		return value{}
	}
	return read()
}

// arguments reads a call's. A callback's parameter is a member of the receiver.
func (r *reader) arguments(t token, receiver value, method string) value {
	if r.requestHandler(t, method) {
		r.route.skipped[t.start] = t.end
		return value{}
	}
	if c := (cursor{ts: t.inside}); r.language == JavaScript {
		c.accept("async")
		c.accept("function")
		if parameter := c.take(); c.peek(0).is("=>") || c.peek(-2).is("function") {
			if parameter.is("(") && len(parameter.inside) > 0 {
				parameter = parameter.inside[0]
			}
			defer r.leave(len(r.shadowed))
			if method == "then" {
				r.bind([]token{parameter}, receiver)
			} else {
				r.bind([]token{parameter}, r.member(receiver))
			}
		}
	}
	return r.enclosed(t)
}

// rubyBlock binds the parameter of a block that follows a call.
func (r *reader) rubyBlock(c *cursor, receiver, result value) {
	if r.language != Ruby {
		return
	}
	head := cursor{ts: c.peek(0).inside}
	if c.peek(0).is("do") {
		head = cursor{ts: c.ts, i: c.i + 1}
	}
	if c.peek(0).is("do", "{") && head.accept("|") && head.peek(0).kind == name {
		switch {
		case receiver.many || len(receiver.items) > 0:
			result = r.member(receiver)
		case result.many:
			result = r.member(result)
		}
		r.set(head.take().text, result)
	}
}

func (r *reader) primary(c *cursor) value {
	switch t := c.take(); t.kind {
	case name:
		if r.language == JavaScript && t.is("if", "while", "switch", "catch") {
			return value{}
		}
		return r.lookup(t.text)
	case number:
		return str(t.text)
	case text:
		v := r.interpolate(t)
		for r.language == Python && c.peek(0).kind == text {
			v = r.combine(v, r.interpolate(c.take()), concat)
		}
		return v
	case words:
		var list value
		for word := range strings.FieldsSeq(r.interpolate(t).all()[0]) {
			list.items = append(list.items, item{value: str(word)})
		}
		return list
	case command:
		line := r.interpolate(t)
		r.at(t.start, t.end)
		r.act(Run, line)
	case pattern:
		r.interpolate(t)
		return value{ref: "RegExp()"}
	case group:
		v := r.enclosed(t)
		if n := len(t.inside); t.text == "(" && len(v.items) == 1 && !t.inside[n-1].is(",") {
			return v.items[0].value
		}
		return v
	case symbol:
		if r.language == Ruby && t.is(":") && c.peek(0).kind == name {
			return str(c.take().text)
		}
	}
	return value{}
}

func (r *reader) lookup(name string) value {
	v, ok := r.names[name]
	if v.ref != "" || len(v.texts)+len(v.items) > 0 {
		return v
	}
	if !ok && len(name) > maxRef {
		return value{}
	}
	return r.resolve(name)
}

func (r *reader) interpolate(t token) value {
	if len(t.inside) == 1 && t.inside[0].kind == chunk {
		return str(t.inside[0].text)
	}
	v := str("")
	for _, part := range t.inside {
		next := str(part.text)
		if part.kind == group {
			next = r.enclosed(part).arg(0)
		}
		v = r.combine(v, next, concat)
	}
	v.isPath = false
	return v
}

func (r *reader) index(v value, t token) value {
	args := r.enclosed(t)
	key, known := args.arg(0).exact()
	if r.language == Perl && len(t.inside) == 1 && t.inside[0].kind == name {
		key, known = t.inside[0].text, true
	}
	switch found, ok := v.named(key); {
	case isEnvironment(v.ref):
		return r.variable(key)
	case strings.HasSuffix(v.ref, ".parents") && known && len(key) == 1 && isDigit(key[0]): // Path(__file__).parents[1]
		for range key[0] - '0' + 1 {
			v = r.apply(v, parent)
		}
		return pathOf(v)
	case v.ref == argumentList && len(t.inside) == 2 && t.inside[1].is(":") && len(t.inside[0].text) == 1 && t.inside[0].kind == number: // argv[1:]
		v.items = v.items[min(int(t.inside[0].text[0]-'0'), len(v.items)-1):]
		return v
	case v.ref == "Dir":
		return r.matches(args.arg(0))
	case known && ok && key != "":
		return found
	case known && len(key) == 1 && isDigit(key[0]) && len(v.items) > 0:
		return v.arg(int(key[0] - '0'))
	case len(t.inside) == 1 && (v.many || len(v.items) > 0 && v.items[0].key == ""):
		return r.member(v)
	case known && (r.language == JavaScript || v.ref == "__builtins__" || strings.HasSuffix(v.ref, ".__dict__")):
		return r.attribute(value{ref: strings.TrimSuffix(v.ref, ".__dict__")}, key)
	case known && v.ref == "sys.modules":
		return value{ref: key}
	}
	return r.attribute(value{ref: v.ref}, unknown)
}

// format fills the placeholders of a template, which run from open to one of ends.
func (r *reader) format(template, args value, open, ends string) value {
	rest, ok := template.exact()
	if !ok {
		return value{}
	}
	v := str("")
	for n := 0; r.spend(1); n++ {
		before, after, found := strings.Cut(rest, open)
		end := strings.IndexAny(after, ends)
		if !found || end < 0 {
			break
		}
		arg := args.arg(n)
		if field := after[:end]; field != "" {
			if arg, _ = args.named(field); len(field) == 1 && isDigit(field[0]) {
				arg = args.arg(int(field[0] - '0'))
			}
		}
		v, rest = r.combine(r.combine(v, str(before), concat), value{texts: arg.texts}, concat), after[end+1:]
	}
	return r.combine(v, str(rest), concat)
}
