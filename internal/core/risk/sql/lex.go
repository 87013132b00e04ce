package sql

import (
	"strings"

	words "github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A lexer cuts text into tokens the way one dialect's client and server would.
type lexer struct {
	text, lower string
	dialect     Dialect
	pos         int
	executable  bool   // inside MySQL's /*! … */
	delimiter   string // as set by MySQL's DELIMITER
	noClient    bool   // the text goes to the server as it is
	escapedEnd  int    // where the last E'…' string ended
	depth       int    // of parentheses, in the statement being collected
}

func newLexer(text string, d Dialect) lexer {
	lower := []byte(text) // ASCII only, so that offsets hold
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	if d == Server {
		return lexer{text: text, lower: string(lower), dialect: PostgreSQL, noClient: true}
	}
	return lexer{text: text, lower: string(lower), dialect: d}
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || c == '_' || c >= 0x80 }

func (l *lexer) at(i int) byte {
	if i < 0 || i >= len(l.lower) {
		return 0
	}
	return l.lower[i]
}

// until returns the index of the first of chars from i, or the text's end.
func (l *lexer) until(i int, chars string) int {
	if n := strings.IndexAny(l.text[i:], chars); n >= 0 {
		return i + n
	}
	return len(l.text)
}

func (l *lexer) atDelimiter(i int) bool {
	return l.delimiter != "" && strings.HasPrefix(l.text[i:], l.delimiter)
}

func (l *lexer) wordEnd(i int) int {
	for c := l.at(i); (isLetter(c) || isDigit(c) || c == '$') && !l.atDelimiter(i); c = l.at(i) {
		i++
	}
	return i
}

// emit returns a token that reaches from the current position to end.
func (l *lexer) emit(k kind, text string, end int) token {
	t := token{kind: k, text: text, start: int32(l.pos), end: int32(end)}
	l.pos = end
	return t
}

func (l *lexer) plain(k kind, end int) token { return l.emit(k, l.lower[l.pos:end], end) }

// unknown stands for text that the caller could not work out.
const unknown = "\uFFFC"

// next returns the next token, of kind 0 at the end. first says whether it would
// start a statement.
func (l *lexer) next(first bool) token {
	if !l.skipSpace(first) {
		return l.plain(invalid, len(l.text))
	}
	i := l.pos
	if i == len(l.text) {
		return token{}
	}
	switch c := l.at(i); {
	case l.atDelimiter(i):
		return l.plain(terminator, i+len(l.delimiter))
	case c == ';':
		return l.plain(terminator, i+1)
	case l.dialect == SQLite && (c == '/' || c == 'g') && l.startsLine(i) && endsBatch(l.text[i:l.until(i, "\n")]):
		return l.plain(terminator, l.until(i, "\n"))
	case l.noClient && c == '\\':
		return l.plain(invalid, i+1)
	case c == '\\', c == '.' && first && l.dialect == SQLite:
		return l.clientCommand()
	case c == '\'' && l.escapedEnd > 0 && continuesString(l.text[l.escapedEnd:i]):
		return l.escaped(i)
	case c == '\'':
		l.escapedEnd = 0
		return l.quoted(literal, i, c, l.dialect == MySQL)
	case c == 'e' && l.at(i+1) == '\'' && l.dialect == PostgreSQL:
		return l.escaped(i + 1)
	case c == '"':
		return l.quoted(quotedName, i, c, l.dialect == MySQL)
	case c == '`' && l.dialect == PostgreSQL:
		return l.plain(invalid, i+1)
	case c == '`':
		return l.quoted(quotedName, i, c, false)
	case c == '[' && l.dialect == SQLite:
		return l.quoted(quotedName, i, ']', false)
	case c == '$' && l.dialect == PostgreSQL:
		return l.dollar()
	case c == '?', strings.IndexByte("$@:#", c) >= 0 && l.wordEnd(i+1) > i+1 && l.at(i-1) != ':':
		return l.parameter()
	case strings.HasPrefix(l.text[i:], unknown):
		return l.plain(parameter, l.wordEnd(i))
	case isDigit(c):
		return l.number()
	case isLetter(c):
		end := max(l.wordEnd(i), i+1)
		if first && !l.noClient {
			if t, ok := l.namedCommand(l.lower[i:end]); ok {
				return t
			}
		}
		return l.plain(word, end)
	}
	switch l.text[i:min(i+2, len(l.text))] {
	case "<=", ">=", "<>", "!=", "==", "||", "&&", "::", ":=":
		return l.plain(symbol, i+2)
	}
	return l.plain(symbol, i+1)
}

func (l *lexer) startsLine(i int) bool {
	for i--; l.at(i) == ' ' || l.at(i) == '\t'; {
		i--
	}
	return i < 0 || l.at(i) == '\n'
}

// endsBatch reports whether sqlite3 takes a line for a semicolon.
func endsBatch(line string) bool {
	line = strings.TrimSpace(line)
	return line == "/" || strings.EqualFold(line, "go")
}

// skipSpace passes over spacing and comments, and reports whether they ended.
func (l *lexer) skipSpace(first bool) bool {
	for l.pos < len(l.text) {
		switch c, next := l.at(l.pos), l.at(l.pos+1); {
		case c == ' ' || '\t' <= c && c <= '\r':
			l.pos++
		case c == '-' && next == '-' && l.dialect == PostgreSQL:
			l.pos = l.until(l.pos, "\r\n")
		case c == '-' && next == '-' && (l.dialect == SQLite || first || l.at(l.pos+2) <= ' '),
			c == '#' && (l.dialect == MySQL || l.dialect == SQLite && first):
			l.pos = l.until(l.pos, "\n")
		case c == '*' && next == '/' && l.executable:
			l.pos, l.executable = l.pos+2, false
		case c == '/' && next == '*':
			if !l.blockComment() {
				return false
			}
		default:
			return true
		}
	}
	return true
}

func (l *lexer) blockComment() bool {
	i := l.pos + 2
	if rest := l.lower[i:]; l.dialect == MySQL && (strings.HasPrefix(rest, "!") || strings.HasPrefix(rest, "m!")) {
		l.pos = l.until(i, "!") + 1
		for isDigit(l.at(l.pos)) { // the least version that runs it
			l.pos++
		}
		l.executable = true
		return true
	}
	for depth := 1; i+1 < len(l.text); i++ {
		switch l.text[i : i+2] {
		case "*/":
			if i, depth = i+1, depth-1; depth == 0 {
				l.pos = i + 1
				return true
			}
		case "/*":
			if l.dialect == PostgreSQL {
				i, depth = i+1, depth+1
			}
		}
	}
	if l.dialect == PostgreSQL {
		return false
	}
	l.pos = len(l.text) // the others run what came before
	return true
}

// quoted reads from the quotation mark at open to its closer.
func (l *lexer) quoted(k kind, open int, closer byte, backslashes bool) token {
	doubled := false
	for i := open + 1; i < len(l.text); i++ {
		switch c := l.text[i]; {
		case c == '\\' && backslashes:
			i++
		case c == closer && closer != ']' && l.at(i+1) == closer:
			i, doubled = i+1, true
		case c == closer:
			text := l.text[open+1 : i]
			if doubled {
				text = strings.ReplaceAll(text, string([]byte{closer, closer}), string(closer))
			}
			return l.emit(k, text, i+1)
		}
	}
	return l.plain(invalid, len(l.text))
}

// escaped reads a string of PostgreSQL in which a backslash escapes.
func (l *lexer) escaped(open int) token {
	t := l.quoted(literal, open, '\'', true)
	l.escapedEnd = int(t.end)
	return t
}

// continuesString reports whether PostgreSQL joins two strings across this gap,
// and so reads the second with the escapes of the first. It does if the gap has
// a line break, and besides only spacing and -- comments.
func continuesString(gap string) bool {
	const spacing = " \t\n\v\f\r"
	rest := strings.TrimLeft(gap, spacing)
	for strings.HasPrefix(rest, "--") && strings.ContainsAny(rest, "\r\n") {
		rest = strings.TrimLeft(rest[strings.IndexAny(rest, "\r\n"):], spacing)
	}
	return rest == "" && strings.ContainsAny(gap, "\r\n")
}

// dollar reads PostgreSQL's $1 or $tag$…$tag$.
func (l *lexer) dollar() token {
	end := l.pos + 1
	for isLetter(l.at(end)) || isDigit(l.at(end)) {
		end++
	}
	if l.at(end) != '$' || isDigit(l.at(l.pos+1)) {
		return l.plain(parameter, end)
	}
	tag := l.text[l.pos : end+1]
	body, _, closed := strings.Cut(l.text[end+1:], tag)
	if !closed {
		return l.plain(invalid, len(l.text))
	}
	return l.emit(literal, body, end+1+len(body)+len(tag))
}

func (l *lexer) parameter() token {
	end := l.wordEnd(l.pos + 1)
	if l.dialect == PostgreSQL && (l.at(l.pos) != ':' || l.noClient) {
		return l.plain(symbol, l.pos+1) // an operator there
	}
	if l.dialect == SQLite && l.at(l.pos) != '?' && l.at(end) == '(' { // $name(anything), quotes included
		if end = l.until(end, ") \t\r\n"); l.at(end) != ')' {
			return l.plain(invalid, end)
		}
		end++
	}
	return l.plain(parameter, end)
}

// number stops before letters, since servers read "1into" as two tokens.
func (l *lexer) number() token {
	end := l.pos
	if l.at(end) == '0' && l.at(end+1) == 'x' {
		return l.plain(number, max(l.wordEnd(end), end+1))
	}
	for isDigit(l.at(end)) || l.at(end) == '.' || l.at(end) == 'e' && isDigit(l.at(end+1)) {
		end++
	}
	return l.plain(number, end)
}

// clientCommand reads a command that starts with a backslash or a dot.
func (l *lexer) clientCommand() token {
	i := l.pos
	end := min(i+2, len(l.text))
	switch name := l.text[i:end]; {
	case l.text[i] == '.':
		end = l.until(i, "\n")
	case l.dialect == SQLite, l.dialect == MySQL && isLetter(l.at(end)):
		return l.plain(invalid, end)
	case l.dialect == MySQL && strings.IndexByte("gGcq", name[len(name)-1]) >= 0, name == `\;`:
		return l.plain(terminator, end)
	case l.dialect == MySQL && name == `\N`:
		return l.emit(word, "null", end)
	case l.dialect == MySQL && strings.IndexByte("!.TP", name[len(name)-1]) >= 0:
		return l.lineCommand()
	case l.dialect == MySQL && name == `\u`:
		end = l.until(end, "\n;\\")
	case l.dialect == MySQL && strings.IndexByte("Wwntphs", name[len(name)-1]) < 0:
		return l.plain(invalid, end)
	case l.dialect == MySQL, name == `\\`:
	case name == `\!`, strings.HasPrefix(l.lower[i:], `\copy`):
		end = l.until(i, "\n")
	default:
		end = l.psqlArguments(end)
	}
	return l.emit(command, l.text[i:end], end)
}

// psqlArguments returns the end of a command's arguments: the line's, or the
// start of another command.
func (l *lexer) psqlArguments(i int) int {
	var quote byte
	for ; i < len(l.text) && l.text[i] != '\n'; i++ {
		switch c := l.text[i]; {
		case c == '\\' && quote == 0:
			return i
		case c == '|' && quote == 0 && piped(l.text[l.pos:i]):
			return l.until(i, "\n")
		case c == '\\' && quote == '\'' && l.at(i+1) != '\n':
			i++
		case c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"' || c == '`'):
			quote = c
		}
	}
	return min(i, len(l.text))
}

// piped reports whether a "|" after this start of a command begins a shell line.
func piped(start string) bool {
	return len(start) <= 64 && words.List(`\o \out \g \gx \w \write`).Has(strings.TrimSpace(start))
}

// lineCommand reads a command of mysql that takes the rest of its line. What
// follows a semicolon may go to the command or to the server, by the client's
// version and options, so such a line is left unread.
func (l *lexer) lineCommand() token {
	end := l.until(l.pos, "\n")
	line := strings.TrimRight(l.text[l.pos:end], "; \t\r")
	if strings.Contains(line, ";") {
		return l.emit(command, `\? `+line, end)
	}
	return l.emit(command, line, end)
}

// namedCommand reads the commands of mysql that are words and need no semicolon.
func (l *lexer) namedCommand(name string) (token, bool) {
	switch name {
	case "system", "source", "tee", "pager":
		return l.lineCommand(), true
	case "use", "connect", "status", "exit", "quit", "warnings", "nowarning", "notee", "nopager":
		end := l.until(l.pos, "\n;\\'\"/#")
		return l.emit(command, l.text[l.pos:end], end), true
	case "delimiter":
		end := l.until(l.pos, "\n")
		fields := strings.Fields(l.text[l.pos:end])
		if len(fields) != 2 || len(fields[1]) > 8 || strings.Trim(fields[1], "$/;|") != "" {
			return l.emit(command, `\? `+l.text[l.pos:end], end), true
		}
		l.delimiter = fields[1]
		return l.plain(terminator, end), true
	}
	return token{}, false
}
