package inline

import (
	"slices"
	"strings"
)

type tokenKind uint8

const (
	name tokenKind = iota + 1
	number
	symbol
	newline
	group   // text is the opening bracket, and inside what it encloses
	text    // a string; inside holds its chunks, and groups for interpolations
	chunk   // literal text within a string
	command // a string that a shell runs
	words   // a string that is a list of words
	pattern // a regular expression; inside holds any code in it
)

type token struct {
	kind       tokenKind
	text       string
	inside     []token
	start, end int
	indent     int // of the line after a newline
}

// is reports whether t is one of these names, symbols or opening brackets.
func (t token) is(texts ...string) bool {
	return (t.kind == name || t.kind == symbol || t.kind == group) && slices.Contains(texts, t.text)
}

type lexer struct {
	code       string
	language   Language
	pos, depth int
	broken     bool
	// resume is where lexing goes on after this line, past its here-documents.
	resume int
}

// lex returns code as a tree of tokens, and whether it was well formed.
func lex(code string, language Language) ([]token, bool) {
	l := lexer{code: code, language: language}
	return l.until(0, false), !l.broken
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }

func (l *lexer) at(i int) byte {
	if i >= len(l.code) {
		return 0
	}
	return l.code[i]
}

func (l *lexer) starts(prefix string) bool { return strings.HasPrefix(l.code[l.pos:], prefix) }

// fail gives up on the rest of the code.
func (l *lexer) fail() { l.pos, l.broken = len(l.code), true }

func (l *lexer) lineEnd(i int) int {
	if n := strings.IndexByte(l.code[i:], '\n'); n >= 0 {
		return i + n
	}
	return len(l.code)
}

func (l *lexer) nameEnd(i int) int {
	for c := l.at(i); isLetter(c) || isDigit(c) || c == '$' && l.language == JavaScript; c = l.at(i) {
		i++
	}
	return i
}

func closerOf(c byte) byte {
	if i := strings.IndexByte("([{<", c); i >= 0 {
		return ")]}>"[i]
	}
	return c
}

// until reads tokens up to and including closer, or to the end if that is 0. In
// a field of an f-string it stops before the format, if there is one.
func (l *lexer) until(closer byte, field bool) []token {
	if l.depth++; l.depth > maxDepth {
		l.fail()
	}
	defer func() { l.depth-- }()
	var ts []token
	var previous token
	for l.pos < len(l.code) {
		switch c := l.code[l.pos]; {
		case field && (c == ':' || c == '}' || c == '!' && l.at(l.pos+1) != '='):
			return ts
		case c == closer && c != 0:
			l.pos++
			return ts
		case c == ')' || c == ']' || c == '}':
			l.fail()
		case c == ' ' || c == '\t' || c == '\f':
			l.pos++
		case l.starts("\\\n"):
			l.pos += 2
		case l.comment():
		default:
			start := l.pos
			t := l.token(previous)
			t.start, t.end = start, l.pos
			if t.kind != newline || closer == 0 || closer == '}' && l.language != Python {
				ts, previous = append(ts, t), t
			}
		}
	}
	l.broken = l.broken || closer != 0
	return ts
}

func (l *lexer) comment() bool {
	switch js := l.language == JavaScript; {
	case js && l.starts("/*"):
		if n := strings.Index(l.code[l.pos+2:], "*/"); n >= 0 {
			l.pos += n + len("/**/")
		} else {
			l.fail()
		}
	case js && l.starts("//"), !js && l.starts("#"), l.starts("#!"):
		ends := [...]string{Python: "\n\r", JavaScript: "\n\r\u2028\u2029", Ruby: "\n", Perl: "\n"}[l.language]
		if n := strings.IndexAny(l.code[l.pos:], ends); n >= 0 {
			l.pos += n
			l.broken = l.broken || l.at(l.pos) >= 0x80 // a line end that editors do not show
		} else {
			l.pos = len(l.code)
		}
	default:
		return false
	}
	return true
}

func (l *lexer) take(kind tokenKind, end int) token {
	t := token{kind: kind, text: l.code[l.pos:end]}
	l.pos = end
	return t
}

func (l *lexer) token(previous token) token {
	c := l.code[l.pos]
	if t, ok := l.quotation(previous); ok {
		return t
	}
	switch {
	case c == '\n' || c == '\r':
		l.pos = max(l.pos+1, l.resume)
		start := l.pos
		for l.at(l.pos) == ' ' || l.at(l.pos) == '\t' {
			l.pos++
		}
		if next := l.at(l.pos); next == '\n' || next == '#' {
			return token{kind: newline, indent: len(l.code)} // a blank line closes no block
		}
		return token{kind: newline, indent: l.pos - start}
	case c == '(' || c == '[' || c == '{':
		l.pos++
		return token{kind: group, text: string(c), inside: l.until(closerOf(c), false)}
	case isDigit(c):
		return l.take(number, l.nameEnd(l.pos))
	case isLetter(c), c == '$' && l.language == JavaScript:
		end := l.nameEnd(l.pos)
		if next := l.at(end); l.language == Ruby && (next == '?' || next == '!') && l.at(end+1) != '=' {
			end++
		}
		return l.take(name, end)
	case (c == '$' || c == '@') && l.language >= Ruby:
		end := l.nameEnd(l.pos + 1)
		if end == l.pos+1 && c == '$' && strings.IndexByte("'\"`#/\\.,&!@?;", l.at(end)) >= 0 {
			end++ // a special variable
		}
		return l.take(name, end)
	}
	for _, op := range [...]string{"===", "!==", "...", "==", "!=", "<=", ">=", "=>", "->", "::", ":=", "+=", "/=", ".=", "=~", "||", "&&", "??", "?.", "&.", "**", "//", "<<"} {
		if l.starts(op) {
			return l.take(symbol, l.pos+len(op))
		}
	}
	return l.take(symbol, l.pos+1)
}
