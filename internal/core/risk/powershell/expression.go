package powershell

import (
	"strings"
	"unicode"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

const (
	unaryOperators word.List = "-not -bnot -join -split"
	units          word.List = "kb mb gb tb pb l d"
)

// expression reads operands and the operators between them. Only the value of a sum is worked
// out, so no precedence is needed but that of the comma, which binds tighter.
func (p *parser) expression(commas bool) *node {
	start := p.at
	operands, operator := []*node{p.array(commas)}, "+"
	for {
		mark := p.at
		p.skipSpace()
		found := p.operator()
		if found == "" {
			p.back(mark)
			break
		} else if found != "+" {
			operator = found
		}
		p.skipLines()
		operands = append(operands, p.array(commas))
	}
	if len(operands) == 1 {
		return operands[0]
	}
	return p.node(operatorNode, start, operator, operands...)
}

func (p *parser) operator() string {
	switch {
	case p.peek(1) == '=', p.sees("??="), p.startsRedirection():
		return ""
	case p.sees("-") && unicode.IsLetter(p.peek(1)):
		return p.accept("-") + p.while(unicode.IsLetter)
	}
	return p.accept("+", "-", "*", "/", "%", "..", "??", "? ", ": ")
}

func (p *parser) array(commas bool) *node {
	if commas {
		return p.commaList(p.unary)
	}
	return p.unary()
}

// commaList reads one item, or several with commas between them, which make an array.
func (p *parser) commaList(item func() *node) *node {
	start := p.at
	items := []*node{item()}
	for {
		mark := p.at
		if p.skipSpace(); !p.took(",") {
			p.back(mark)
			break
		}
		p.skipLines()
		items = append(items, item())
	}
	if len(items) == 1 {
		return items[0]
	}
	return p.node(arrayNode, start, "", items...)
}

func (p *parser) unary() *node {
	defer p.enter()()
	start := p.at
	switch prefix := p.accept("++", "--", "-", "+", "!", ","); prefix {
	case "":
	case "++", "--":
		return p.node(assignNode, start, prefix, p.unary(), p.node(numberNode, start, ""))
	default:
		if prefix == "-" {
			prefix += strings.ToLower(p.while(unicode.IsLetter))
		}
		if prefix != "-" && prefix[0] == '-' && !unaryOperators.Has(prefix) {
			p.fail("a value")
		}
		p.skipLines()
		return p.node(operatorNode, start, "unary", p.unary())
	}
	if !p.sees("[") {
		return p.suffixes(p.primary())
	}
	t := p.typeName()
	mark := p.at
	if p.skipSpace(); oneOf(p.peek(0), "$(@[{\"'") || unicode.IsDigit(p.peek(0)) && !p.startsRedirection() {
		return p.node(typeNode, start, t.text, append(t.children, p.unary())...)
	}
	p.back(mark)
	return p.suffixes(t)
}

// typeName reads [System.IO.File], or an attribute such as [Parameter(Mandatory = $true)].
func (p *parser) typeName() *node {
	start := p.at
	p.expect("[")
	open := 0
	name := p.while(func(c rune) bool {
		switch c {
		case '[':
			open++
		case ']':
			open--
		}
		return open >= 0 && (inName(c) || oneOf(c, ".+[], "))
	})
	if !p.took("(") {
		p.expect("]")
		return p.node(typeNode, start, name)
	}
	var arguments []*node
	for p.skipLines(); !p.sees(")") && p.err == nil; p.skipLines() {
		if unicode.IsLetter(p.peek(0)) {
			p.while(inName)
		} else if !p.took(",", "=") {
			arguments = append(arguments, p.expression(false))
		}
	}
	p.expect(")]")
	return p.node(operatorNode, start, "test", arguments...)
}

func (p *parser) primary() *node {
	defer p.enter()()
	start := p.at
	var s pieces
	switch c := p.peek(0); {
	case p.took("$(", "@(", "("):
		n := p.statements()
		p.expect(")")
		return p.node(listNode, start, "", n.children...)
	case p.took("@{"):
		return p.table(start)
	case c == '{':
		return p.scriptBlock()
	case c == '\'', c == '"':
		p.quoted(&s)
		return p.join(start, &s)
	case p.sees("@'"), p.sees(`@"`):
		p.hereString(&s)
		return p.join(start, &s)
	case c == '$':
		if v := p.variable(variableNode); v != nil {
			return v
		}
	default:
		if n := p.number(); n != nil {
			return n
		}
	}
	p.fail("a value")
	return p.node(listNode, start, "")
}

// number reads 42, 1.5, 0xff or 10MB. It returns nil for a word that only starts like one, such as 7z.
func (p *parser) number() *node {
	start := p.at
	digit := func(c rune) bool { return '0' <= c && c <= '9' }
	digits := p.while(digit)
	if digits == "0" && p.took("x", "X") {
		p.while(func(c rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, c) })
	} else if p.sees(".") && (digit(p.peek(1)) || digits != "" && endsWord(p.peek(1))) {
		p.next()
		p.while(digit)
	}
	found := p.at > start
	if unit := strings.ToLower(p.while(inName)); found && (unit == "" || units.Has(unit)) &&
		(endsWord(p.peek(0)) || oneOf(p.peek(0), "]+-*/%=>#<!") || p.sees("..")) {
		return p.node(numberNode, start, "")
	}
	p.at = start
	return nil
}

func (p *parser) table(start int) *node {
	var entries []*node
	for p.skipLines(); !p.sees("}") && p.err == nil; p.skipLines() {
		if p.took(";") {
			continue
		}
		entries = append(entries, p.name(p.unary))
		p.skipSpace()
		p.expect("=")
		p.skipLines()
		entries = append(entries, p.statement())
	}
	p.expect("}")
	return p.node(tableNode, start, "", entries...)
}

// name reads a bare name, or else a value that is used as one.
func (p *parser) name(value func() *node) *node {
	start := p.at
	if c := p.peek(0); c == '_' || unicode.IsLetter(c) {
		name := p.while(inName)
		return p.node(literalNode, start, name)
	}
	return value()
}

// suffixes reads the members, calls and indexes that follow a value with no space between.
func (p *parser) suffixes(n *node) *node {
	start := n.offset
	for range maxDepth {
		switch {
		case p.sees(".") && (inName(p.peek(1)) || oneOf(p.peek(1), "$(\"'")), p.sees("::"):
			p.took(".", "::")
			parts := []*node{n, p.name(p.primary)}
			switch {
			case p.sees("{"):
				n = p.node(methodNode, start, "", append(parts, p.scriptBlock())...)
			case p.took("("):
				for p.skipLines(); !p.sees(")") && p.err == nil; p.skipLines() {
					if !p.took(",") {
						parts = append(parts, p.expression(false))
					}
				}
				p.expect(")")
				n = p.node(methodNode, start, "", parts...)
			default:
				n = p.node(memberNode, start, "", parts...)
			}
		case p.took("["):
			p.skipLines()
			index := p.expression(true)
			p.skipLines()
			p.expect("]")
			n = p.node(operatorNode, start, "index", n, index)
		case n.kind == variableNode && p.took("++", "--"):
			return p.node(assignNode, start, "++", n, p.node(numberNode, start, ""))
		case p.sees(".") && !p.sees("..") && !oneOf(p.peek(1), " \n") && p.peek(1) != end, p.sees("?."), p.sees("?["):
			p.fail("a member's name")
		default:
			return n
		}
	}
	p.fail("fewer members in a row")
	return n
}
