package powershell

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/internal/core/risk/shell"
)

// This file reads characters, words, strings and variables. PowerShell has no fixed list of tokens:
// what a character means depends on whether a command or an expression is being read.

// Limits on what is parsed.
const (
	maxDepth = 200
	maxNodes = 250_000
)

// end is the character past the end of the text.
const end rune = -1

// A parser reads one text. Its first error moves it to the end, where every loop stops.
type parser struct {
	text         string
	at           int
	depth, nodes int
	err          error
	// distinct means that the text has something that no POSIX shell would be given.
	distinct bool
}

func (p *parser) fail(expected string) {
	if p.err == nil {
		p.stop(fmt.Errorf("line %d: expected %s", 1+strings.Count(p.text[:p.at], "\n"), expected))
	}
}

// back returns to an earlier place, to read what follows it in another way.
func (p *parser) back(mark int) {
	if p.err == nil {
		p.at = mark
	}
}

func (p *parser) stop(err error) {
	if p.err == nil {
		p.err = err
	}
	p.at = len(p.text)
}

// enter goes one level deeper, and returns the function that comes back.
func (p *parser) enter() func() {
	if p.depth++; p.depth > maxDepth {
		p.stop(shell.ErrLimit)
	}
	return func() { p.depth-- }
}

// node returns a node for the text from start to here.
func (p *parser) node(k kind, start int, text string, children ...*node) *node {
	if p.nodes++; p.nodes > maxNodes {
		p.stop(shell.ErrLimit)
	}
	return &node{kind: k, text: text, children: children, offset: start, source: p.text[start:p.at]}
}

// peek returns the character n places ahead. PowerShell takes typographic quotes and dashes for
// plain ones, and any Unicode space for a space, so those come back plain.
func (p *parser) peek(n int) rune {
	c, rest := end, p.text[p.at:]
	for ; n >= 0; n-- {
		if rest == "" {
			return end
		}
		var size int
		c, size = utf8.DecodeRuneInString(rest)
		rest = rest[size:]
	}
	switch {
	case c == '\r', c == '\n':
		return '\n'
	case c == '–', c == '—', c == '―':
		return '-'
	case c == '‘', c == '’', c == '‚', c == '‛':
		return '\''
	case c == '“', c == '”', c == '„':
		return '"'
	case unicode.IsSpace(c):
		return ' '
	}
	return c
}

// next consumes a character, and returns it as it is written.
func (p *parser) next() string {
	_, size := utf8.DecodeRuneInString(p.text[p.at:])
	p.at += size
	return p.text[p.at-size : p.at]
}

func (p *parser) sees(s string) bool {
	for i, c := range s {
		if p.peek(i) != c {
			return false
		}
	}
	return true
}

// accept consumes the first of the symbols that comes next, and returns it.
func (p *parser) accept(symbols ...string) string {
	for _, s := range symbols {
		if p.sees(s) {
			for range s {
				p.next()
			}
			return s
		}
	}
	return ""
}

func (p *parser) took(symbols ...string) bool { return p.accept(symbols...) != "" }

func (p *parser) expect(symbol string) {
	if !p.took(symbol) {
		p.fail(symbol)
	}
}

// while consumes the characters that pass a test, and returns them.
func (p *parser) while(test func(rune) bool) string {
	start := p.at
	for c := p.peek(0); c != end && test(c); c = p.peek(0) {
		p.next()
	}
	return p.text[start:p.at]
}

func oneOf(c rune, set string) bool { return c != end && strings.ContainsRune(set, c) }

func endsWord(c rune) bool { return c == end || oneOf(c, " \n&(),;{|}") }

func inName(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) }

// skipSpace passes over spaces, comments and continued lines.
func (p *parser) skipSpace() {
	for {
		switch {
		case strings.HasPrefix(p.text[p.at:], "`\r\n"):
			p.at += 3
		case p.took(" ", "`\n", "` "):
		case p.took("#"):
			p.while(func(c rune) bool { return c != '\n' })
		case p.took("<#"):
			if i := strings.Index(p.text[p.at:], "#>"); i >= 0 {
				p.at += i + 2
			} else {
				p.fail("#>")
			}
		default:
			return
		}
	}
}

// skipLines passes over the ends of lines too.
func (p *parser) skipLines() {
	for p.skipSpace(); p.took("\n"); {
		p.skipSpace()
	}
}

// keyword consumes the next word if it is one of a list, and returns it in lower case.
func (p *parser) keyword(words ...string) string {
	start := p.at
	if found := strings.ToLower(p.while(unicode.IsLetter)); slices.Contains(words, found) && endsWord(p.peek(0)) {
		return found
	}
	p.at = start
	return ""
}

// variable reads what follows a $ or an @, and returns nil if that is no name.
func (p *parser) variable(k kind) *node {
	start := p.at
	p.next()
	if k == variableNode && p.took("{") {
		name := p.while(func(c rune) bool { return !oneOf(c, "{}`") })
		p.expect("}")
		return p.node(k, start, name)
	}
	from := p.at
	if !p.took("$", "?", "^") {
		p.while(func(c rune) bool { return inName(c) || c == '?' || c == ':' && p.peek(1) != ':' })
	}
	if p.at == from {
		p.at = start
		return nil
	}
	return p.node(k, start, p.text[from:p.at])
}

// pieces collects the parts of a string or a word.
type pieces struct {
	nodes []*node
	plain strings.Builder
}

func (s *pieces) add(n *node) {
	s.nodes = append(s.nodes, &node{kind: literalNode, text: s.plain.String()}, n)
	s.plain.Reset()
}

func (p *parser) join(start int, s *pieces) *node {
	if len(s.nodes) == 0 {
		return p.node(literalNode, start, s.plain.String())
	}
	return p.node(textNode, start, "", append(s.nodes, &node{kind: literalNode, text: s.plain.String()})...)
}

// expand reads one character, escape, variable or $(…) of text in which those count.
func (p *parser) expand(s *pieces) {
	switch {
	case p.sees("$("):
		s.add(p.embedded())
	case p.sees("$"):
		if v := p.variable(variableNode); v != nil {
			s.add(v)
		} else {
			s.plain.WriteString(p.next())
		}
	case p.took("`u{"):
		code, err := strconv.ParseInt(p.while(inName), 16, 32)
		if err != nil || !p.took("}") {
			p.fail("a character's code")
		}
		s.plain.WriteRune(rune(code))
	case p.took("`"):
		c := p.next()
		if c == "" {
			p.fail("a character after `")
		} else if i := strings.Index("0abefnrtv", c); i >= 0 {
			c = "\x00\a\b\x1b\f\n\r\t\v"[i : i+1]
		}
		s.plain.WriteString(c)
	default:
		s.plain.WriteString(p.next())
	}
}

// quoted reads a string in single or double quotes. Inside it, a doubled quote stands for itself.
func (p *parser) quoted(s *pieces) {
	quote := p.peek(0)
	for p.next(); ; {
		switch c := p.peek(0); {
		case c == end:
			p.fail("the end of the string")
			return
		case c == quote:
			if p.next(); p.peek(0) != quote {
				return
			}
			s.plain.WriteString(p.next())
		case quote == '"':
			p.expand(s)
		default:
			s.plain.WriteString(p.next())
		}
	}
}

// embedded reads a $(…) inside a string or a word. PowerShell finds its end by counting brackets,
// quoted or not, and halves doubled quotes in it. Text that this would change is refused.
func (p *parser) embedded() *node {
	n := p.primary()
	open := 0
	for i, c := range n.source {
		if c == '(' {
			open++
		} else if c == ')' {
			if open--; open == 0 && i < len(n.source)-1 {
				break
			}
		}
		if i == len(n.source)-1 && open == 0 && !strings.Contains(n.source, `""`) && !strings.Contains(n.source, "`\"") && !strings.ContainsAny(n.source, "“”„") {
			return n
		}
	}
	p.fail("plainer quoting inside $(…)")
	return n
}

// hereString reads the lines between @' and '@, or between @" and "@.
func (p *parser) hereString(s *pieces) {
	quote := string(p.peek(1))
	p.expect("@" + quote)
	p.while(func(c rune) bool { return c == ' ' })
	if strings.HasPrefix(p.text[p.at:], "\r\n") {
		p.at++
	}
	if p.expect("\n"); p.took(quote + "@") {
		return
	}
	for !p.took("\n\n"+quote+"@", "\n"+quote+"@") {
		switch {
		case p.peek(0) == end:
			p.fail("the end of the string")
			return
		case quote == "'", p.sees("`\n"):
			s.plain.WriteString(p.next())
		default:
			p.expand(s)
		}
	}
}

// word reads an argument that does not start with a quote, though it may hold some.
func (p *parser) word() *node {
	start := p.at
	var s pieces
	for c := p.peek(0); !endsWord(c); c = p.peek(0) {
		if c == '\'' || c == '"' {
			p.quoted(&s)
		} else {
			p.expand(&s)
		}
	}
	if p.at == start {
		p.fail("a word")
	}
	return p.join(start, &s)
}
