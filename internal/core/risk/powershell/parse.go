package powershell

import (
	"slices"
	"strings"
	"unicode"
)

// A kind says what a node is, and so what its text and children mean.
type kind uint8

const (
	listNode      kind = iota // statements, one after another
	chainNode                 // two pipelines, joined by the text: && or ||
	pipelineNode              // stages
	commandNode               // its name, then arguments and redirections; the text is & or . if one came first
	optionNode                // -text, with a child for -text:value
	redirectNode              // the text is the operator, and the child is the file
	assignNode                // a target and a value; the text is the operator
	branchNode                // parts of an if or a try, each of which may or may not run
	loopNode                  // parts that run any number of times
	eachNode                  // a collection and a body, which sees each item in the variable named by the text
	functionNode              // a script with the text as its name
	scriptNode                // { … }: its parameters, then a list
	parameterNode             // a declared parameter, named by the text, with a child for its default
	literalNode               // the text itself
	numberNode                // any number
	textNode                  // a string made of its children
	variableNode              // $text
	splatNode                 // @text, which stands for several arguments
	arrayNode                 // items
	tableNode                 // @{ … }: keys and values in turn
	typeNode                  // [text], with a child if it converts one
	memberNode                // an object and the name of its property
	methodNode                // an object, the name of its method, and the arguments
	operatorNode              // operands; the text is + if every operator between them is
)

// A node is a part of a parsed script.
type node struct {
	kind     kind
	text     string
	children []*node
	source   string
	offset   int
}

// parse reads a whole script. It knows the language that agents use from day to day, and refuses
// the rest: classes, using, labels, --% and a few rare operators.
func parse(text string) (script *node, distinct bool, err error) {
	p := &parser{text: strings.TrimPrefix(text, "\uFEFF")}
	if strings.ContainsRune(text, 0) {
		p.fail("text without NUL characters")
	}
	if script = p.script(0); p.peek(0) != end {
		p.fail("a statement")
	}
	return script, p.distinct, p.err
}

// script reads optional parameters and then statements.
func (p *parser) script(start int, parameters ...*node) *node {
	p.skipLines()
	var attributes []*node
	for ; p.sees("[") && p.isAttribute(); p.skipLines() {
		attributes = append(attributes, p.typeName())
	}
	if p.keyword("param") != "" {
		p.skipLines()
		parameters = slices.Concat(attributes, p.parameters())
	} else if len(attributes) > 0 {
		p.fail("param")
	}
	body := p.statements()
	return p.node(scriptNode, start, "", append(parameters, body)...)
}

// isAttribute tells [CmdletBinding()] from a type such as [string].
func (p *parser) isAttribute() bool {
	defer func(at int) { p.at = at }(p.at)
	p.next()
	p.while(func(c rune) bool { return inName(c) || c == '.' })
	return p.sees("(")
}

func (p *parser) parameters() (all []*node) {
	p.expect("(")
	for p.skipLines(); !p.sees(")") && p.err == nil; p.skipLines() {
		for ; p.sees("["); p.skipLines() {
			if n := p.typeName(); n.kind != typeNode {
				all = append(all, n)
			}
		}
		start := p.at
		v := p.primary()
		if v.kind != variableNode {
			p.fail("a parameter")
		}
		var initial []*node
		if p.skipLines(); p.took("=") {
			p.skipLines()
			initial = append(initial, p.expression(false))
		}
		all = append(all, p.node(parameterNode, start, v.text, initial...))
		p.skipLines()
		p.took(",")
	}
	p.expect(")")
	return all
}

func (p *parser) statements() *node {
	start := p.at
	var all []*node
	for {
		if p.skipLines(); p.took(";") {
			continue
		}
		if c := p.peek(0); c == end || c == ')' || c == '}' {
			return p.node(listNode, start, "", all...)
		}
		n := p.statement()
		all = append(all, n)
		p.skipSpace()
		// A statement that ends in a block needs nothing between it and the next.
		if c := p.peek(0); c != end && !oneOf(c, "\n;)}") && (n.kind < branchNode || n.kind > functionNode) && !p.took("&") {
			p.fail("the end of the statement")
		}
	}
}

func (p *parser) between(open, closing string) *node {
	p.skipLines()
	p.expect(open)
	n := p.statements()
	p.expect(closing)
	return n
}

func (p *parser) block() *node     { return p.between("{", "}") }
func (p *parser) condition() *node { return p.test(p.between("(", ")")) }

// test wraps a node whose value is only looked at, and not written out.
func (p *parser) test(n *node) *node { return p.node(operatorNode, n.offset, "test", n) }

// following consumes one of the keywords that can continue a statement, even on a later line.
func (p *parser) following(words ...string) string {
	mark := p.at
	p.skipLines()
	found := p.keyword(words...)
	if found == "" {
		p.back(mark)
	}
	return found
}

func (p *parser) statement() *node {
	defer p.enter()()
	start := p.at
	switch p.keyword("if", "try", "trap", "begin", "process", "end", "while", "for", "do", "foreach", "switch", "function", "filter",
		"return", "throw", "exit", "break", "continue", "class", "enum", "using", "data", "workflow", "configuration", "dynamicparam", "param") {
	case "":
		return p.chain()
	case "if":
		parts := []*node{p.condition(), p.block()}
		for p.following("elseif") != "" {
			parts = append(parts, p.condition(), p.block())
		}
		if p.following("else") != "" {
			parts = append(parts, p.block())
		}
		return p.node(branchNode, start, "", parts...)
	case "try":
		parts := []*node{p.block()}
		for p.following("catch", "finally") != "" {
			for p.skipLines(); p.sees("["); p.skipLines() {
				p.typeName()
				p.skipSpace()
				p.took(",")
			}
			parts = append(parts, p.block())
		}
		return p.node(branchNode, start, "", parts...)
	case "trap", "begin", "process", "end":
		return p.node(loopNode, start, "", p.block())
	case "while", "for":
		return p.node(loopNode, start, "", p.condition(), p.block())
	case "do":
		body := p.block()
		if p.following("while", "until") == "" {
			p.fail("while or until")
		}
		return p.node(loopNode, start, "", body, p.condition())
	case "foreach":
		return p.foreach(start)
	case "switch":
		return p.switchCases(start)
	case "function", "filter":
		p.skipSpace()
		name := p.word().text
		var parameters []*node
		if p.skipLines(); p.sees("(") {
			parameters = p.parameters()
			p.skipLines()
		}
		return p.node(functionNode, start, name[strings.IndexByte(name, ':')+1:], p.scriptBlock(parameters...))
	case "return", "throw", "exit", "break", "continue":
		// What comes after these is judged too, as if it could still run.
		if p.skipSpace(); p.peek(0) == end || oneOf(p.peek(0), "\n;)}") {
			return p.node(listNode, start, "")
		}
		return p.chain()
	}
	p.back(start)
	p.fail("a statement of everyday PowerShell")
	return p.node(listNode, start, "")
}

func (p *parser) foreach(start int) *node {
	p.skipLines()
	p.expect("(")
	p.skipLines()
	v := p.primary()
	if v.kind != variableNode || p.following("in") == "" {
		p.fail("a variable and in")
	}
	p.skipLines()
	items := p.chain()
	p.skipLines()
	p.expect(")")
	return p.node(eachNode, start, v.text, items, p.block())
}

func (p *parser) switchCases(start int) *node {
	for p.skipLines(); p.took("-"); p.skipLines() {
		p.while(unicode.IsLetter)
	}
	items := p.between("(", ")")
	p.skipLines()
	p.expect("{")
	var cases []*node
	for p.skipLines(); !p.sees("}") && p.err == nil; p.skipLines() {
		if !p.took(";") {
			cases = append(cases, p.test(p.argument()), p.block())
		}
	}
	p.expect("}")
	return p.node(eachNode, start, "_", items, p.node(branchNode, start, "", cases...))
}

func (p *parser) scriptBlock(parameters ...*node) *node {
	start := p.at
	p.expect("{")
	n := p.script(start, parameters...)
	p.expect("}")
	n.source = p.text[start:p.at]
	return n
}

// chain reads an assignment, or pipelines joined by && and ||.
func (p *parser) chain() *node {
	defer p.enter()()
	start := p.at
	first := p.pipeline()
	p.skipSpace()
	if operator := p.accept("&&", "||"); operator != "" {
		p.skipLines()
		return p.node(chainNode, start, operator, first, p.chain())
	}
	return first
}

func (p *parser) pipeline() *node {
	start := p.at
	var stages []*node
	if p.startsExpression() {
		value := p.expression(true)
		p.skipSpace()
		if operator := p.accept("=", "+=", "-=", "*=", "/=", "%=", "??="); operator != "" {
			p.distinct = true
			p.skipLines()
			return p.node(assignNode, start, operator, value, p.statement())
		}
		stages = append(stages, value)
		for ; p.startsRedirection(); p.skipSpace() {
			stages = append(stages, p.redirection())
		}
	} else {
		stages = append(stages, p.command())
	}
	for {
		mark := p.at
		if p.skipLines(); p.sees("||") || !p.took("|") {
			p.back(mark)
			return p.node(pipelineNode, start, "", stages...)
		}
		p.skipLines()
		stages = append(stages, p.command())
	}
}

func (p *parser) startsExpression() bool {
	mark := p.at
	isNumber := p.number() != nil
	p.at = mark
	return isNumber && !p.startsRedirection() || oneOf(p.peek(0), "$(@[{\"'+-!,")
}

func (p *parser) command() *node {
	start := p.at
	var parts []*node
	operator := ""
	switch {
	case p.sees("&") || p.sees(".") && (endsWord(p.peek(1)) || oneOf(p.peek(1), "$\"'")):
		operator = p.next()
		p.distinct = p.distinct || operator == "&"
		parts = append(parts, p.operand())
	case p.startsExpression() || oneOf(p.peek(0), ":<>]") || p.startsRedirection():
		p.fail("a command")
	default:
		parts = append(parts, p.word())
		if p.distinct = p.distinct || IsCmdlet(parts[0].text); parts[0].kind != literalNode {
			p.fail("& before a name with a variable in it")
		}
	}
	options := true // until a lone --
	for last := p.at; ; last = p.at {
		switch p.skipSpace(); {
		case p.peek(0) == end || oneOf(p.peek(0), "\n;)}|&"):
			p.back(last)
			return p.node(commandNode, start, operator, parts...)
		case p.startsRedirection():
			parts = append(parts, p.redirection())
		case options && p.sees("-") && (unicode.IsLetter(p.peek(1)) || oneOf(p.peek(1), "_?")):
			parts = append(parts, p.option())
		default:
			options = options && (!p.sees("--") || !endsWord(p.peek(2)))
			parts = append(parts, p.arguments())
		}
	}
}

// operand reads the argument of & or >.
func (p *parser) operand() *node {
	if p.skipSpace(); p.sees("-") {
		p.fail("a name")
	}
	return p.argument()
}

func (p *parser) startsRedirection() bool {
	return p.sees(">") || oneOf(p.peek(0), "123456*") && p.peek(1) == '>'
}

func (p *parser) redirection() *node {
	start := p.at
	p.took("1", "2", "3", "4", "5", "6", "*")
	if operator := p.accept(">&1", ">>", ">"); operator != ">&1" {
		operator = p.text[start:p.at]
		return p.node(redirectNode, start, operator, p.operand())
	}
	return p.node(redirectNode, start, "")
}

func (p *parser) option() *node {
	start := p.at
	p.next()
	name := p.while(func(c rune) bool { return !endsWord(c) && !oneOf(c, ".[:'\"`") })
	switch {
	case p.sees("`"), strings.Contains(name, "$") && oneOf(p.peek(0), "'\""):
		p.fail("quotes around the whole argument")
	case oneOf(p.peek(0), "'\""):
		p.back(start)
		return p.arguments()
	case p.took(":"):
		p.skipSpace()
		return p.node(optionNode, start, name, p.arguments())
	}
	return p.node(optionNode, start, name)
}

// arguments reads one argument of a command, which commas can make a list.
func (p *parser) arguments() *node { return p.commaList(p.argument) }

// argument reads a value where a bare word is a string.
func (p *parser) argument() *node {
	start := p.at
	switch c := p.peek(0); {
	case c == '<', c == ']', c == '.' && oneOf(p.peek(1), "$\"'"), p.sees("--%"), p.startsRedirection():
		p.fail("an argument")
	case oneOf(c, "({\"'"), oneOf(c, "$@") && p.peek(1) == '(', c == '@' && oneOf(p.peek(1), "{\"'"):
		return p.suffixes(p.primary())
	case c == '$':
		// In $dir\src the variable is only the start of a word.
		if v := p.variable(variableNode); v != nil && (endsWord(p.peek(0)) || oneOf(p.peek(0), ".[=")) {
			return p.suffixes(v)
		} else if v != nil && p.sees("::") {
			p.fail("brackets around the member")
		}
	case c == '@':
		if v := p.variable(splatNode); v != nil && endsWord(p.peek(0)) {
			return v
		} else if v != nil && !p.sees("/") { // @scope/package is a word
			p.fail("quotes around a word that starts with @")
		}
	}
	p.back(start)
	return p.word()
}
