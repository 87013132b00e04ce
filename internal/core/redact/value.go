package redact

import "strings"

// A slot is a place where a secret is expected.
type slot struct {
	hint     hint
	variable string
	quoted   bool
	// loose is true after "name:" or "name =", as common in code and prose as
	// in settings.
	loose bool
	limit int // where the value ends at the latest, if not 0
}

// field reads the whole text as the value of a JSON key.
func (s *scanner) field(h hint) {
	switch {
	case h == perhaps && has(s.text, func(c byte) bool { return !isBase64(c) }):
		// The key of an object or a row is a target, however it looks.
	case h == password && !has(s.text, func(c byte) bool { return !isAlnum(c) && c != ' ' }):
		for i := s.skip(0, isBlank); i < len(s.text); i = s.skip(s.covered(), isBlank) {
			s.mask(i, s.skip(i, isAlnum), "")
		}
	default:
		s.argument(0, slot{hint: h, quoted: true})
	}
}

// argument reads a value that may start with a quotation mark.
func (s *scanner) argument(i int, sl slot) {
	i, quoted := s.quote(i)
	sl.quoted = sl.quoted || quoted
	switch sl.hint {
	case cookies:
		s.cookies(i)
	case authorization:
		if end := s.skip(i, isWord); s.at(end) == ' ' &&
			oneOf(s.text[i:end], "bearer", "basic", "token", "bot", "apikey", "api-key", "key", "negotiate", "oauth", "ssws") {
			i, sl.loose = end+1, false
		}
		sl.variable = ""
		fallthrough
	default:
		s.value(i, sl)
	}
}

// cookies reads "a=b; c=d". A shell reads that as assignments, so they are
// recorded as such, and one that precedes a command ends the list.
func (s *scanner) cookies(i int) {
	for first := true; ; first = false {
		eq := s.skip(i, func(c byte) bool { return isWord(c) || c == '.' })
		if s.at(eq) != '=' {
			if first {
				s.value(i, slot{hint: perhaps})
			}
			return
		}
		name, end := s.text[i:eq], s.run(eq+1, len(s.text))
		if !first && (isBlank(s.at(end)) || !has(name, isLower) && !has(s.text[eq:end], isDigit)) {
			return
		}
		s.value(eq+1, slot{hint: secret, variable: name})
		if s.at(end) != ';' {
			return
		}
		i = s.skip(end+1, isBlank)
	}
}

// run returns the end of the inert characters from i, with any base64 padding.
func (s *scanner) run(i, limit int) int {
	for i < limit && isInert(s.text[i]) {
		i++
	}
	padded := i
	for padded < min(i+2, limit) && s.text[padded] == '=' {
		padded++
	}
	if c := s.at(padded); isInert(c) || c == '$' || c == '(' {
		return i
	}
	return padded
}

// value masks what stands at i, if it can be a secret and nothing else.
func (s *scanner) value(i int, sl slot) {
	if i < s.valuesFrom || i >= len(s.text) {
		return
	}
	if s.text[i] == '$' {
		if i++; s.at(i) == '{' {
			i++
		}
		s.slots, s.valuesFrom = append(s.slots, i), i
		return
	}
	if sl.limit == 0 {
		sl.limit = len(s.text)
	}
	end := s.run(i, sl.limit)
	if scheme := strings.Index(s.text[i:end], "://"); scheme >= 0 {
		s.valuesFrom = i + scheme
		return
	}
	s.valuesFrom = end
	for !sl.quoted && end > i && s.text[end-1] == '.' {
		end-- // a sentence's full stop
	}
	if end == i || !s.plausible(i, end, sl) {
		return
	}
	s.mask(i, end, sl.variable)

	// A password may go on past punctuation. That stays visible, and so does
	// whatever it could turn into a command.
	for end < sl.limit {
		next := s.skip(end, func(c byte) bool { return strings.IndexByte("#*?$&,;=|<>(){}[]", c) >= 0 })
		stop := s.run(next, sl.limit)
		if next == end || stop == next {
			return
		}
		marks, rest := s.text[end:next], s.text[next:stop]
		harmless := strings.Trim(marks, "#*?") == ""
		jumbled := has(rest, isDigit) && (marks == "$" || has(rest, isUpper) && !isBlank(s.at(stop)))
		if pathLike(rest) || !harmless && (!sl.quoted || !jumbled) {
			return
		}
		s.mask(next, stop, sl.variable)
		end = stop
	}
}

// plausible reports whether the text from i to end is a secret in that slot.
func (s *scanner) plausible(i, end int, sl slot) bool {
	v, next := s.text[i:end], s.at(end)
	switch {
	case pathLike(v), placeholder(v), v[0] == '@', !sl.quoted && (next == '(' || next == '['):
		return false
	case random(v):
		return sl.hint != perhaps || !strings.Contains(v, "/") || !strings.Contains(v, ".")
	case sl.hint == perhaps, s.operands, strings.EqualFold(v, sl.variable):
		return false
	case sl.quoted:
		return !isBlank(next) // several words may be a command
	case len(v) < 3, !has(v, isAlnum):
		return false
	case s.source && (sl.loose || next == ',' || next == ')') && !has(v, func(c byte) bool { return !isAlnum(c) && c != '_' && c != '.' }) &&
		(!has(v, isDigit) || strings.ContainsAny(v, "_.")):
		return false // a variable
	case has(v, isDigit):
		return true
	case strings.Contains(v, "."): // self.token, process.env.TOKEN
		return false
	default:
		endsValue := next == 0 || next == '\n' || next == '\r' || isQuote(next)
		return !sl.loose || endsValue && len(v) >= 6
	}
}
