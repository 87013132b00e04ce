package inline

import (
	"strconv"
	"strings"
)

// A quoting says how to read the inside of a string.
type quoting struct {
	opener       byte // if it nests, as in q(a(b))
	closer       string
	raw          bool // backslashes stay
	interpolates bool
}

// quotation reads a string, a regular expression or the like, if one starts here.
func (l *lexer) quotation(previous token) (token, bool) {
	c := l.code[l.pos]
	if l.language == Python {
		return l.pythonString()
	}
	// Where a value may start, / and % open a literal; elsewhere they divide.
	value := previous.kind == 0 || previous.kind == newline || previous.kind == symbol && !previous.is("+", "<") ||
		previous.is("return", "typeof", "case", "if", "unless", "elsif", "while", "until", "when", "and", "or", "not",
			"split", "grep", "print", "puts", "match", "scan", "sub", "gsub", "system")
	switch {
	case c == '\'' || c == '"':
		js := l.language == JavaScript
		return l.delimited(text, !js && c == '\'', !js && c == '"'), true
	case c == '`' && l.language == JavaScript:
		return l.delimited(text, false, true), true
	case c == '`':
		return l.delimited(command, false, true), true
	case c == '/' && value:
		return l.regexp(), true
	case l.language == JavaScript:
	case l.starts("<<"):
		return l.hereDocument()
	case l.language == Ruby && c == '%' && (value || previous.end < l.pos && isLetter(l.at(l.pos+1))):
		return l.percent()
	case l.language == Perl && isLetter(c) && !previous.is("->", "::", "sub", "-", "%"):
		return l.perlQuote()
	}
	return token{}, false
}

func (l *lexer) pythonString() (token, bool) {
	i := l.pos
	for i < l.pos+2 && strings.IndexByte("rbfuRBFU", l.at(i)) >= 0 {
		i++
	}
	if l.at(i) != '\'' && l.at(i) != '"' {
		return token{}, false
	}
	prefix, closer := l.code[l.pos:i], l.code[i:i+1]
	if l.at(i+1) == l.at(i) && l.at(i+2) == l.at(i) {
		closer = l.code[i : i+3]
	}
	l.pos = i + len(closer)
	q := quoting{closer: closer, raw: strings.ContainsAny(prefix, "rR"), interpolates: strings.ContainsAny(prefix, "fF")}
	return token{kind: text, inside: l.chunks(q)}, true
}

// delimited reads a string from its opening character.
func (l *lexer) delimited(kind tokenKind, raw, interpolates bool) token {
	if l.pos == len(l.code) {
		l.fail()
		return token{kind: kind}
	}
	c := l.code[l.pos]
	q := quoting{closer: string([]byte{closerOf(c)}), raw: raw, interpolates: interpolates}
	if closerOf(c) != c {
		q.opener = c
	}
	l.pos++
	return token{kind: kind, inside: l.chunks(q)}
}

func (l *lexer) regexp() token {
	if l.language != JavaScript {
		t := l.delimited(pattern, true, l.language == Ruby)
		l.pos = l.nameEnd(l.pos)
		return t
	}
	class := false
	for l.pos++; l.pos < len(l.code) && l.code[l.pos] != '\n'; l.pos++ {
		switch c := l.code[l.pos]; {
		case c == '\\':
			l.pos++
		case c == '[' || c == ']':
			class = c == '['
		case c == '/' && !class:
			l.pos = l.nameEnd(l.pos + 1)
			return token{kind: pattern}
		}
	}
	l.fail()
	return token{kind: pattern}
}

// percent reads Ruby's %w[…] and its kin.
func (l *lexer) percent() (token, bool) {
	i, letter := l.pos+1, byte('Q')
	if isLetter(l.at(i)) {
		i, letter = i+1, l.at(i)
	}
	which := strings.IndexByte("qQwWiIxr", letter)
	if which < 0 || strings.IndexByte(`([{<|!/"'`, l.at(i)) < 0 {
		return token{}, false
	}
	l.pos = i
	raw := strings.IndexByte("qwi", letter) >= 0
	return l.delimited([...]tokenKind{text, text, words, words, words, words, command, pattern}[which], raw, !raw), true
}

// perlQuote reads q(…), s/…/…/ and their kin.
func (l *lexer) perlQuote() (token, bool) {
	end := l.nameEnd(l.pos)
	op := l.code[l.pos:end]
	for l.at(end) == ' ' && l.at(end+1) != '#' {
		end++
	}
	if strings.IndexByte(`([{<|!/"'#~:@%^+,`, l.at(end)) < 0 {
		return token{}, false
	}
	start := l.pos
	l.pos = end
	switch op {
	case "q", "qq":
		return l.delimited(text, op == "q", op == "qq"), true
	case "qw":
		return l.delimited(words, true, false), true
	case "qx":
		return l.delimited(command, false, true), true
	case "m", "qr":
		return l.regexp(), true
	case "s", "tr", "y":
		return l.substitution(), true
	}
	l.pos = start
	return token{}, false
}

// substitution reads s/…/…/. With the flag e, the replacement is code.
func (l *lexer) substitution() token {
	opener := l.code[l.pos]
	l.delimited(pattern, true, false)
	if closerOf(opener) == opener && !l.broken {
		l.pos-- // the middle delimiter also opens the replacement
	} else {
		l.pos = len(l.code) - len(strings.TrimLeft(l.code[l.pos:], " \t\n"))
	}
	start := l.pos
	l.delimited(text, true, false)
	end := l.pos
	flags := l.take(pattern, l.nameEnd(end))
	if l.broken {
		return flags
	}
	evals := strings.Count(flags.text, "e")
	flags.inside = l.section(start+1, end-1, func(inner *lexer) []token {
		if evals == 0 {
			return inner.chunks(quoting{interpolates: true})
		}
		return []token{{kind: group, inside: inner.until(0, false)}}
	})
	l.broken = l.broken || evals > 1
	return flags
}

// section reads a part of the code whose end is already known.
func (l *lexer) section(start, end int, read func(*lexer) []token) []token {
	const weight = maxDepth / 4 // each level reads its text again
	inner := lexer{code: l.code[:end], language: l.language, pos: start, depth: l.depth + weight}
	ts := read(&inner)
	l.broken = l.broken || inner.broken
	return ts
}

func (l *lexer) hereDocument() (token, bool) {
	i := l.pos + len("<<")
	if l.at(i) == '~' || l.at(i) == '-' {
		i++
	}
	quote := l.at(i)
	quoted := quote == '\'' || quote == '"' || quote == '`'
	if quoted {
		i++
	}
	end := l.nameEnd(i)
	tag := l.code[i:end]
	if tag == "" || quoted && l.at(end) != quote || !quoted && (quote < 'A' || quote > 'Z') {
		return token{}, false
	}
	if l.pos = end; quoted {
		l.pos++
	}
	start := l.resume
	if start <= l.pos {
		start = l.lineEnd(l.pos) + 1
	}
	t := token{kind: text}
	if quote == '`' {
		t.kind = command
	}
	for line := start; line < len(l.code); line = l.lineEnd(line) + 1 {
		if strings.TrimSpace(l.code[line:l.lineEnd(line)]) == tag {
			l.resume = l.lineEnd(line)
			l.resume = min(l.resume+1, len(l.code))
			t.inside = l.section(start, line, func(inner *lexer) []token {
				return inner.chunks(quoting{raw: quote == '\'', interpolates: quote != '\''})
			})
			return t, true
		}
	}
	l.fail()
	return t, true
}

// chunks reads the inside of a string and its closer. With no closer, it reads
// to the end.
func (l *lexer) chunks(q quoting) []token {
	var parts []token
	var b []byte
	for nesting := 0; l.pos < len(l.code); {
		c := l.code[l.pos]
		if q.closer != "" && c == q.closer[0] && l.starts(q.closer) {
			if nesting--; nesting < 0 {
				l.pos += len(q.closer)
				return append(parts, token{kind: chunk, text: string(b)})
			}
		} else if c == q.opener && c != 0 {
			nesting++
		}
		if c == '\\' && l.pos+1 < len(l.code) {
			b = l.escape(b, q)
			continue
		}
		if q.interpolates {
			if l.language == Python && (l.starts("{{") || l.starts("}}")) {
				l.pos++
			} else if code, ok := l.interpolation(); ok {
				parts, b = append(parts, token{kind: chunk, text: string(b)}, token{kind: group, inside: code}), b[:0]
				continue
			}
		}
		b = append(b, c)
		l.pos++
	}
	l.broken = l.broken || q.closer != ""
	return append(parts, token{kind: chunk, text: string(b)})
}

func (l *lexer) escape(b []byte, q quoting) []byte {
	next := l.code[l.pos+1]
	switch {
	case l.language == Python && q.interpolates && (next == '{' || next == '}'):
		l.pos++
		return append(b, '\\')
	case l.language == Python && l.starts(`\N{`) && !q.raw:
		l.pos += len(`\N{`)
		return append(b, unknown...)
	case q.raw:
		l.pos += 2
		return append(b, '\\', next)
	}
	if r, _, rest, err := strconv.UnquoteChar(l.code[l.pos:], 0); err == nil {
		l.pos = len(l.code) - len(rest)
		return append(b, string(r)...)
	}
	l.pos += 2
	switch {
	case next == '\n':
		return b
	case isDigit(next) || next == 'x' || next == 'u': // a form of number that Go does not have
		return append(b, unknown...)
	case l.language == Python && next != '\'' && next != '"':
		return append(b, '\\', next)
	}
	return append(b, next)
}

// interpolation reads the code that a string embeds here, if it does.
func (l *lexer) interpolation() ([]token, bool) {
	switch l.language {
	case Python:
		if l.starts("{") {
			return l.field(), true
		}
	case JavaScript, Ruby:
		if l.language == JavaScript && l.starts("${") || l.language == Ruby && l.starts("#{") {
			l.pos += 2
			return l.until('}', false), true
		}
	case Perl:
		if l.starts("${") || l.starts("@{") {
			l.pos += 2
			code := l.until('}', false)
			if len(code) == 1 && code[0].kind == name {
				code[0].text = "$" + code[0].text
			}
			return code, true
		}
		if next := l.at(l.pos + 1); l.starts("$") && (isLetter(next) || isDigit(next)) {
			code := []token{l.take(name, l.nameEnd(l.pos+1))}
			if l.starts("{") {
				code = append(code, l.token(token{}))
			}
			return code, true
		}
	}
	return nil, false
}

// field reads {value:format} in an f-string. The format may hold fields too.
func (l *lexer) field() []token {
	l.pos++
	code := l.until('}', true)
	for l.pos < len(l.code) && l.code[l.pos] != '}' {
		if l.code[l.pos] != '{' {
			l.pos++
			continue
		}
		l.pos++
		code = append(code, token{kind: symbol, text: ";"}, token{kind: group, text: "(", inside: l.until('}', false)})
	}
	l.pos = min(l.pos+1, len(l.code))
	return code
}
