package inline

import (
	"slices"
	"strings"
)

// A reader makes one pass over a program.
type reader struct {
	language Language
	code     string
	budget   int
	depth    int
	evals    int // how many evals deep the code is

	names map[string]value
	// shadowed holds what names meant before a block that is still open set them.
	shadowed []binding
	// guarded is true on a line whose assignments may not run.
	guarded bool
	starred []string // modules imported with *
	cwd     value
	// calls collects the arguments of the program's own functions, and known
	// holds those of the pass before.
	calls, known map[string]value

	route *route // nil unless the code is a file's

	source string // of the call being read
	offset int    // of source
	// listedAt is the offset of the latest call that listed a folder.
	listedAt int
	acts     []Act
	seen     map[Act]bool
}

func newReader(code string, l Language, known map[string]value) *reader {
	return &reader{
		language: l, code: code, budget: 1<<18 + 8*len(code),
		names: map[string]value{}, seen: map[Act]bool{}, known: known, calls: map[string]value{},
	}
}

// at notes that the call now being read is the code from start to end.
func (r *reader) at(start, end int) {
	if r.source = r.code[start:max(start, end)]; r.evals == 0 {
		r.offset = start
	}
}

type binding struct {
	name string
	was  value
}

// A cursor walks the tokens of one group.
type cursor struct {
	ts []token
	i  int
}

func (c *cursor) peek(ahead int) token {
	if i := c.i + ahead; 0 <= i && i < len(c.ts) {
		return c.ts[i]
	}
	return token{}
}

func (c *cursor) take() token {
	c.i++
	return c.peek(-1)
}

func (c *cursor) accept(texts ...string) bool {
	ok := c.peek(0).is(texts...)
	if ok {
		c.i++
	}
	return ok
}

func (c *cursor) skipNewlines() {
	for c.peek(0).kind == newline {
		c.i++
	}
}

// set gives a name a value. Where the assignment may not run, or blocks are not
// tracked, the name may also keep the one it had.
func (r *reader) set(name string, v value) {
	if was, ok := r.names[name]; ok {
		if r.guarded || r.language >= Ruby {
			v = r.either(was, v)
		}
		r.shadowed = append(r.shadowed, binding{name, was})
	}
	r.names[name] = v
}

// leave ends the block that began when shadowed had that length. It may not
// have run, so what it set may also be what it was.
func (r *reader) leave(mark int) {
	for _, b := range r.shadowed[mark:] {
		r.names[b.name] = r.either(b.was, r.names[b.name])
	}
	r.spend(len(r.shadowed) - mark)
}

// bind assigns v to a name, or its parts to a list or a map of names.
func (r *reader) bind(target []token, v value) {
	if len(target) == 1 && target[0].kind == name {
		r.set(target[0].text, v)
		return
	}
	byKey := false
	if len(target) == 1 && target[0].kind == group {
		target, byKey = target[0].inside, target[0].text == "{"
	}
	position := 0
	for c := (cursor{ts: target}); c.i < len(target); {
		switch t := c.take(); {
		case t.is(","):
			position++
		case t.kind == group:
			r.bind([]token{t}, v.arg(position))
		case t.kind == name && byKey:
			local := t
			if c.accept(":", "as") {
				local = c.take()
			}
			r.bind([]token{local}, r.attribute(v, t.text))
		case t.kind == name:
			r.set(t.text, v.arg(position))
		}
	}
}

// sequence reads statements, or the items of a list, a map or a call: the
// languages write them alike enough for one loop.
func (r *reader) sequence(ts []token) value {
	type block struct{ indent, mark int }
	var (
		blocks []block
		list   value
		key    string
		fresh  = true // at the start of an item
	)
	for c := (&cursor{ts: ts}); c.i < len(ts) && r.spend(1); {
		t := c.peek(0)
		switch {
		case t.kind == newline:
			c.i++
			r.guarded = r.guarded && r.language == JavaScript && (c.peek(-2).is("(", "else"))
			for r.language == Python && len(blocks) > 0 && blocks[len(blocks)-1].indent > t.indent {
				r.leave(blocks[len(blocks)-1].mark)
				blocks = blocks[:len(blocks)-1]
			}
			if n := len(blocks); r.language == Python && c.peek(0).kind != newline && t.indent > 0 && (n == 0 || blocks[n-1].indent < t.indent) {
				blocks = append(blocks, block{t.indent, len(r.shadowed)})
			}
		case c.accept(","):
			key, fresh = "", true
		case fresh && key == "" && r.keyed(c):
			if key = t.text; t.kind == text {
				key = r.interpolate(t).all()[0]
			}
			c.i += 2
		case r.following() && r.offPath(c), r.statement(c):
		default:
			v := r.expression(c)
			if fresh {
				list.items, fresh = append(list.items, item{key, v}), false
			} else { // more than one expression: not understood
				last := &list.items[len(list.items)-1]
				last.value = r.either(value{}, value{texts: last.texts, ref: last.ref})
			}
		}
	}
	return list
}

// keyed reports whether an item starts with its key.
func (r *reader) keyed(c *cursor) bool {
	t, next := c.peek(0), c.peek(1)
	switch {
	case t.kind != name && t.kind != text:
		return false
	case r.language == Python:
		return r.depth > 0 && (next.is("=") || next.is(":") && t.kind == text)
	default:
		return next.is(":") || next.is("=>") && r.language != JavaScript
	}
}

// statement reads the forms that are not expressions, and reports whether it did.
func (r *reader) statement(c *cursor) bool {
	switch t := c.peek(0); {
	case t.is("import", "from") && r.language == Python:
		r.pythonImport(c)
	case t.is("import") && r.language == JavaScript && !c.peek(1).is("(", "."):
		r.moduleImport(c)
	case t.is("def", "function") && c.peek(1).kind == name && c.peek(2).is("("):
		r.define(c.peek(1).text, c.peek(2).inside)
		c.i += 3
	case t.is("for", "foreach"):
		r.loop(c)
	case t.is("if", "elif", "else", "while", "try", "except", "case", "unless"):
		r.guarded = true
		c.i++
	case t.is(";", "const", "let", "var", "my", "our", "local", "with", "return", "assert", "async", "do", "then", "end"):
		c.i++
	default:
		return false
	}
	return true
}

func dotted(c *cursor) string {
	var b strings.Builder
	for (c.peek(0).kind == name && !c.peek(0).is("import", "as") || c.peek(0).is(".")) && b.Len() < maxRef {
		b.WriteString(c.take().text)
	}
	return b.String()
}

func (r *reader) pythonImport(c *cursor) {
	from := ""
	if c.accept("from") {
		from = dotted(c) + "."
	}
	if !c.accept("import") {
		return
	}
	if c.accept("*") && len(r.starred) < 16 {
		r.starred = append(r.starred, from)
	}
	if c.peek(0).is("(") {
		c = &cursor{ts: c.take().inside}
	}
	for more := true; more; more = c.accept(",") {
		imported := dotted(c)
		if strings.Trim(from, ".") == "" {
			r.noteImport(imported)
		} else {
			r.noteImport(strings.TrimSuffix(from, "."))
		}
		if c.accept("as") {
			r.set(c.take().text, value{ref: from + imported})
		} else if root, _, _ := strings.Cut(imported, "."); root != "" {
			r.set(root, r.resolve(from+root))
		}
	}
}

func (r *reader) moduleImport(c *cursor) {
	var targets []token
	for c.i++; c.peek(0).kind != text && c.peek(0).kind != 0 && !c.peek(0).is(";", "."); {
		if t := c.take(); t.kind == group || t.kind == name && !t.is("as", "from") {
			targets = append(targets, t)
		}
	}
	module := r.module(r.interpolate(c.take()))
	for i := range targets {
		r.bind(targets[i:i+1], module)
	}
}

// own marks the ref of a function that the program defines.
const own = "def "

// define binds a function's parameters to all that it is called with.
func (r *reader) define(function string, parameters []token) {
	if len(parameters) == 0 || !parameters[0].is("self", "cls") { // a method hides no function
		r.names[function] = value{ref: own + function}
	}
	args, mark, position := r.known[own+function], len(r.shadowed), 0
	for c := (&cursor{ts: parameters}); c.i < len(parameters); position++ {
		rest := c.accept("*", "...")
		parameter := c.take()
		v := args.arg(position, parameter.text)
		if rest {
			v = value{items: args.items[min(position, len(args.items)):]}
		}
		for c.i < len(parameters) && !c.accept(",") {
			if !c.accept("=") {
				c.i++
			} else if fallback := r.expression(c); v.texts == nil && v.items == nil && position >= len(args.items) {
				v = fallback
			} else {
				v = r.either(v, fallback)
			}
		}
		r.bind([]token{parameter}, v)
	}
	r.leave(mark) // the body may hide a name that is used again after it
}

// loop reads the head of a loop over a collection.
func (r *reader) loop(c *cursor) {
	c.i++
	c.accept("await")
	head := c
	if r.language == JavaScript && c.peek(0).is("(") {
		head = &cursor{ts: c.peek(0).inside}
	}
	start := head.i
	head.accept("const", "let", "var", "my")
	first := head.i
	if r.language == Perl {
		variable := token{kind: name, text: "$_"}
		if head.peek(0).kind == name && head.peek(1).is("(") {
			variable = head.take()
		}
		r.set(variable.text, r.member(r.expression(head)))
		return
	}
	for head.i < first+16 && head.i < len(head.ts) && !head.peek(0).is("in", "of", ";") {
		head.i++
	}
	target := head.ts[first:head.i]
	if !head.accept("in", "of") {
		head.i = start
		return
	}
	r.bind(target, r.member(r.sum(head)))
	if head != c {
		r.sequence(head.ts[min(head.i, len(head.ts)):])
		c.i++
	}
}

// enclosed reads a group. Inside Python's comprehensions the loop comes first.
func (r *reader) enclosed(t token) value {
	if r.depth++; r.depth > maxDepth {
		r.budget = -1
	}
	guarded, mark := r.guarded, len(r.shadowed)
	defer func() { r.depth, r.guarded = r.depth-1, guarded }()
	if r.language == Python {
		if i := slices.IndexFunc(t.inside, func(t token) bool { return t.is("for") }); i >= 0 {
			r.guarded = false
			r.sequence(t.inside[i:])
			v := r.sequence(t.inside[:i]).arg(0)
			r.leave(mark)
			return value{texts: v.all(), isPath: v.isPath, many: true}
		}
	} else if t.text == "{" {
		r.guarded = false
		defer r.leave(mark)
	}
	return r.sequence(t.inside)
}
