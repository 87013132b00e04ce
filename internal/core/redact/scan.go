package redact

import (
	"slices"
	"strings"
)

// A scanner finds secrets in one pass over a text.
type scanner struct {
	text  string
	spans []span
	// shapesOnly is true if no word makes a secret of the value after it.
	shapesOnly bool
	// source is true in the text of a program.
	source bool
	// Values and tokens are looked for only past what earlier tries have read,
	// which keeps the pass linear.
	valuesFrom, tokensFrom int
	// passwordFlag is the short flag that takes a password in this command.
	passwordFlag string
	// operands is true in a command that would act on any word as a file or a
	// program, whatever stands before that word.
	operands bool
	// slots holds the offsets of variables that are used as a secret.
	slots []int
}

// find returns the secrets in text, which is the value of name if it has one.
func find(text, name string) []span {
	s := scanner{text: text}
	if name == keyLine {
		s.keyBody(0)
	} else if h := hintOf(name); h != ordinary {
		s.field(h)
	}
	return s.scan()
}

// keyLine is the name of a text that continues a private key. No JSON key can
// have this name, since it is not UTF-8.
const keyLine = "\xff"

// opensKey reports whether text ends with the first line of a private key.
func opensKey(text string) bool {
	return strings.HasSuffix(strings.TrimSpace(text), "PRIVATE KEY-----") &&
		strings.LastIndex(text, "-----BEGIN") > strings.LastIndex(text, "-----END")
}

func (s *scanner) scan() []span {
	text := s.text
	for i := s.covered(); i < len(text); i = max(i, s.covered()) {
		switch c := text[i]; {
		case isWord(c):
			end := s.skip(i, isWord)
			s.word(i, end)
			i = end
			continue
		case c == ':' && strings.HasPrefix(text[i:], "://"):
			s.url(i + 3)
		case c == ';', c == '|', c == '&', c == '\n' && s.at(i-1) != '\\':
			s.passwordFlag, s.operands = "", false
		}
		i++
	}
	return s.withoutWhatRuns()
}

func (s *scanner) at(i int) byte {
	if i < 0 || i >= len(s.text) {
		return 0
	}
	return s.text[i]
}

func (s *scanner) skip(i int, class func(byte) bool) int {
	for i < len(s.text) && class(s.text[i]) {
		i++
	}
	return i
}

// quote steps over a quotation mark at i, escaped or not.
func (s *scanner) quote(i int) (next int, found bool) {
	if s.at(i) == '\\' && isQuote(s.at(i+1)) {
		return i + 2, true
	}
	if isQuote(s.at(i)) {
		return i + 1, true
	}
	return i, false
}

// covered returns the end of the last secret.
func (s *scanner) covered() int {
	if len(s.spans) == 0 {
		return 0
	}
	return s.spans[len(s.spans)-1].end
}

// mask records a secret. A "--" in it stays visible: SQL reads a comment there.
func (s *scanner) mask(start, end int, variable string) {
	if start < s.covered() {
		return
	}
	for part := range strings.SplitSeq(s.text[start:end], "--") {
		if part != "" {
			s.spans = append(s.spans, span{start, start + len(part), variable})
		}
		start += len(part) + len("--")
	}
}

// word looks at one word and at what it introduces.
func (s *scanner) word(start, end int) {
	w := s.text[start:end]
	if s.tokenIn(start, end) || s.shapesOnly {
		return
	}
	// Text often arrives encoded twice, with each line break spelt \n.
	if s.at(start-1) == '\\' && w[0] == 'n' && len(w) > 1 {
		start, w = start+1, w[1:]
	}
	if strings.HasSuffix(w, "-----BEGIN") { // a diff may put another "-" in front
		s.pem(end)
		return
	}
	switch w {
	case "rm", "rmdir", "unlink", "shred", "mv", "cp", "chmod", "chown", "truncate", "kill", "pkill", "eval":
		s.operands = true
	case "curl", "wget":
		s.passwordFlag = "-u"
	case "mysql", "mysqldump", "mysqladmin", "mariadb", "mariadb-dump":
		s.passwordFlag = "-p…"
	case "sshpass", "login", "mongo", "mongosh", "mongodump", "mongorestore":
		s.passwordFlag = "-p"
	case "redis-cli", "valkey-cli":
		s.passwordFlag = "-a"
	case "sqlcmd":
		s.passwordFlag = "-P"
	case "BY", "by":
		if oneOf(s.text[max(0, start-len("identified ")):start], "identified ", "_password ") {
			s.sqlPassword(end)
		}
	default:
		if w[0] != '-' || !s.passwordOption(start, end) {
			s.named(w, end)
		}
	}
}

// tokenIn masks a token that is a word or the end of one, as in "run-ghp_…", or
// that follows an escape.
func (s *scanner) tokenIn(start, end int) bool {
	if after := s.pastEscape(start); s.token(start) || after > start && after < end && s.token(after) {
		return true
	}
	for i := start + 1; i < end; i++ {
		if !isAlnum(s.text[i-1]) && s.token(i) {
			return true
		}
	}
	return false
}

// pastEscape steps over the end of an escape that a word at i starts with: the
// "n" of \n, the "20" of %20, or the "32m" of a terminal's colour.
func (s *scanner) pastEscape(i int) int {
	switch s.at(i - 1) {
	case '\\':
		return i + 1
	case '%':
		return i + 2
	case '[', ';':
		if last := s.skip(i, isDigit); s.at(last) == 'm' || s.at(last) == 'K' {
			return last + 1
		}
	}
	return i
}

func (s *scanner) token(i int) bool {
	if i < s.tokensFrom {
		return false
	}
	n, read := tokenLength(s.text[i:])
	s.tokensFrom = i + read
	if n > 0 {
		s.mask(i, i+n, "")
	}
	return n > 0
}

// passwordOption reads a flag that only some programs take a password with.
func (s *scanner) passwordOption(start, end int) bool {
	w := s.text[start:end]
	switch flag := s.passwordFlag; {
	case flag == "-u" && !isInert(s.at(end)) && (w == "--user" || w == "--proxy-user" || w[len(w)-1] == 'u' && s.at(start+1) != '-'):
		i, quoted := s.quote(s.skip(end+1, isBlank))
		user := s.skip(i, func(c byte) bool { return c != ':' && (isInert(c) || c == '$') })
		if s.at(user) == ':' {
			s.value(user+1, slot{hint: password, quoted: quoted})
		}
	case flag == "-p…" && strings.HasPrefix(w, "-p"):
		s.argument(start+2, slot{hint: password})
	case flag == w:
		s.passwordFlag = "" // the next -p belongs to the program that this one runs
		s.argument(s.skip(end, isBlank), slot{hint: password})
	default:
		return false
	}
	return true
}

// named reads the value that follows a name, if the name hints at a secret.
func (s *scanner) named(name string, end int) {
	h := hintOf(name)
	if h == ordinary {
		return
	}
	after, _ := s.quote(end)
	if after > end && s.at(after) == ']' {
		after++
	}
	op := s.skip(after, isBlank)
	if c := s.at(op); (c == '?' || c == '+') && s.at(op+1) == '=' { // as in a Makefile
		op++
	}
	switch c := s.at(op); {
	case c == '=' && op == end && s.at(op+1) != '>':
		s.argument(op+1, slot{hint: h, variable: name})
	case c == '=' || c == ':':
		if next := s.at(op + 1); c == ':' && next == '=' || c == '=' && next == '>' {
			op++
		}
		s.argument(s.skip(op+1, isBlank), slot{hint: h, variable: name, loose: true})
	case op == end:
	case strings.HasPrefix(name, "--") && !strings.HasPrefix(name, "--no-") && s.at(op) != '-':
		if name == "--secret" { // usually names one
			h = perhaps
		}
		s.argument(op, slot{hint: h})
	case oneOf(name, "password") && after == end:
		s.sqlPassword(end)
	case oneOf(name, "bearer"):
		s.value(op, slot{hint: perhaps})
	case strings.Contains(name, "_"): // as in `aws configure set aws_secret_access_key …`
		s.argument(op, slot{hint: perhaps})
	}
}

func (s *scanner) sqlPassword(i int) {
	if i, quoted := s.quote(s.skip(i, isBlank)); quoted {
		s.value(i, slot{hint: password, quoted: true})
	}
}

// url reads what follows "://": a password, or a webhook's secret path.
func (s *scanner) url(start int) {
	end := s.skip(start, func(c byte) bool { return c != '/' && !isSpace(c) && !isQuote(c) })
	authority := s.text[start:end]
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		if colon := strings.IndexByte(authority[:at], ':'); colon >= 0 {
			s.token(start)
			s.value(start+colon+1, slot{hint: password, quoted: true, limit: start + at})
		} else {
			s.value(start, slot{hint: perhaps, limit: start + at})
		}
		return
	}
	if oneOf(authority, "hooks.slack.com", "discord.com", "open.feishu.cn", "open.larksuite.com") {
		end = s.skip(end, func(c byte) bool { return isWord(c) || c == '/' })
		last := start + strings.LastIndexByte(s.text[start:end], '/') + 1
		if last > start && end-last >= 20 && strings.Contains(s.text[start:last], "hook") {
			s.mask(last, end, "")
		}
	}
}

// pem masks the lines of a private key. It masks each alone, and only if no
// command looks like it, so a made-up block hides nothing.
func (s *scanner) pem(i int) {
	label := s.skip(i, func(c byte) bool { return isUpper(c) || isDigit(c) || c == ' ' })
	if strings.Contains(s.text[i:label], "PRIVATE KEY") {
		s.keyBody(label)
	}
}

// keyBody masks the lines of a private key that start at i.
func (s *scanner) keyBody(i int) {
	const headerWords = 12 // an encrypted key has a few before its body
	for others := 0; i < len(s.text) && others < headerWords; {
		switch c := s.text[i]; {
		case strings.HasPrefix(s.text[i:], "-----END"), strings.HasPrefix(s.text[i:], "-----BEGIN"):
			return
		case c == '\\':
			i += 2
		case !isBase64(c):
			i++
		default:
			end := s.skip(i, isBase64)
			line := s.text[i:end]
			body := strings.TrimRight(line, "=")
			mixed := has(body, isUpper) && has(body, isLower)
			if body != "" && !strings.Contains(body, "=") && !pathLike(body) &&
				(len(body) >= 32 || mixed && (len(body) >= 12 || has(body, isDigit) || body != line)) {
				s.mask(i, end, "")
			} else {
				others++
			}
			i = end
		}
	}
}

// withoutWhatRuns drops the values of variables that the text goes on to use
// as something other than a secret, as in `TOKEN=rm; $TOKEN -rf x`.
func (s *scanner) withoutWhatRuns() []span {
	doubtful := func(sp span) bool { return sp.variable != "" && !random(s.text[sp.start:sp.end]) }
	if !slices.ContainsFunc(s.spans, doubtful) {
		return s.spans
	}
	expanded, passed := map[string]bool{}, map[string]bool{}
	for i := 0; i < len(s.text); i++ {
		end := s.skip(i, isIdent)
		if name := s.text[i:end]; hintOf(name) != ordinary {
			before := s.at(i - 1)
			_, asSecret := slices.BinarySearch(s.slots, i)
			switch {
			case asSecret:
			case before == '$' || before == '{' || before == '!':
				expanded[name] = expanded[name] || s.at(end) != ':' || s.at(i-2) == '$'
			case s.at(end) != '=' && s.at(end) != ':' && (before == '(' || before == '[' ||
				isUpper(name[len(name)-1]) || s.at(end) == ')' || s.at(s.skip(end, isBlank)) == '+'):
				passed[name] = true
			}
		}
		i = end
	}
	return slices.DeleteFunc(s.spans, func(sp span) bool {
		return doubtful(sp) && (expanded[sp.variable] || passed[sp.variable] && !has(s.text[sp.start:sp.end], isDigit))
	})
}
