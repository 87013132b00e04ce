package task

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// expand replaces make's variables and functions, and returns shell text. What
// only the shell can know is left to it: $(shell pwd) becomes $(pwd), and a
// variable that the file does not define becomes ${NAME}.
func (m *makefile) expand(text string) string {
	m.depth++
	defer func() { m.depth-- }()
	var b strings.Builder
	for m.spend(len(text) / 8) {
		before, rest, found := strings.Cut(text, "$")
		if b.WriteString(before); !found || rest == "" {
			return b.String()
		}
		value := "$"
		switch text = rest[1:]; rest[0] {
		case '$':
		case '(', '{':
			end := closing(rest)
			value, text = m.reference(rest[1:end]), rest[min(end+1, len(rest)):]
		default:
			value = m.reference(rest[:1])
		}
		if m.spend(len(before) + len(value)) {
			b.WriteString(value)
		}
	}
	return word.Gap
}

// plain is expand for text that make itself compares. A variable that neither
// the file nor the environment sets is empty there.
func (m *makefile) plain(text string) string {
	var b strings.Builder
	for text = m.expand(text); ; {
		before, rest, opened := strings.Cut(text, "${")
		name, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return strings.TrimSpace(b.String() + text)
		}
		value, _ := m.source.Variable(name)
		if !m.spend(len(value)) {
			return word.Gap
		}
		b.WriteString(before + value)
		text = after
	}
}

// certain reports whether expanded text is the same whatever the shell would say.
func certain(text string) bool { return word.Known(text) && !strings.Contains(text, "$") }

// closing returns the index of the bracket that closes the one at the start of text, or its length.
func closing(text string) int {
	open, shut, depth := text[0], byte(')'), 0
	if open == '{' {
		shut = '}'
	}
	for i := range len(text) {
		switch text[i] {
		case open:
			depth++
		case shut:
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return len(text)
}

// indexOutside returns the index of the first of chars that is not inside brackets, or -1.
func indexOutside(text, chars string) int {
	for i := 0; i < len(text); i++ {
		if text[i] == '(' || text[i] == '{' {
			i += closing(text[i:])
		} else if strings.IndexByte(chars, text[i]) >= 0 {
			return i
		}
	}
	return -1
}

func arguments(text string) []string {
	var all []string
	for i := indexOutside(text, ","); i >= 0; i = indexOutside(text, ",") {
		all, text = append(all, text[:i]), text[i+1:]
	}
	return append(all, text)
}

// reference expands what stands between $( and ).
func (m *makefile) reference(inner string) string {
	if i := indexOutside(inner, " \t:"); i > 0 && inner[i] != ':' {
		return m.function(inner[:i], strings.TrimSpace(inner[i:]))
	} else if i > 0 { // $(SOURCES:.c=.o)
		from, to, _ := strings.Cut(inner[i+1:], "=")
		if !strings.Contains(from, "%") {
			from, to = "%"+from, "%"+to
		}
		return m.function("patsubst", from+","+to+",$("+inner[:i]+")")
	}
	name := m.expand(inner)
	if value, ok := m.variables[name]; ok {
		return m.expand(value)
	} else if name == "@D" {
		return path.Dir(m.variables["@"])
	} else if syntax.ValidName(name) {
		return "${" + name + "}"
	}
	return word.Gap
}

func (m *makefile) function(name, text string) string {
	args := append(arguments(text), "", "")
	switch name {
	case "shell":
		return "$( " + m.expand(text) + " )"
	case "info", "warning", "error":
		return ""
	case "strip", "sort", "wildcard": // the shell expands a wildcard just as well
		return strings.TrimSpace(m.expand(text))
	case "subst":
		from, to, in := m.expand(args[0]), m.expand(args[1]), m.expand(args[2])
		if from != "" && m.spend(strings.Count(in, from)*len(to)) {
			return strings.ReplaceAll(in, from, to)
		}
	case "if":
		if condition := m.plain(args[0]); condition != "" && certain(condition) {
			return m.expand(args[1])
		} else if condition == "" {
			return m.expand(args[2])
		}
	case "or":
		for _, arg := range args {
			if m.plain(arg) != "" {
				return m.expand(arg)
			}
		}
		return ""
	case "call":
		values := map[string]string{}
		for i, arg := range args[1:] {
			values[strconv.Itoa(i+1)] = m.expand(arg)
		}
		return m.expandWith(values, "$("+strings.TrimSpace(args[0])+")")
	case "foreach":
		return m.eachWord(args[1], func(w string) string {
			return m.expandWith(map[string]string{strings.TrimSpace(args[0]): w}, strings.Join(args[2:len(args)-2], ","))
		})
	case "firstword", "lastword":
		if words := strings.Fields(m.expand(text)); len(words) == 0 {
			return ""
		} else if certain(strings.Join(words, "")) && name == "firstword" {
			return words[0]
		} else if certain(strings.Join(words, "")) {
			return words[len(words)-1]
		}
	default:
		return m.wordFunction(name, args)
	}
	return word.Gap
}

// wordFunction expands the functions that change each word of a list.
func (m *makefile) wordFunction(name string, args []string) string {
	switch name {
	case "dir":
		return m.eachWord(args[0], func(w string) string { return path.Dir(w) + "/" })
	case "notdir":
		return m.eachWord(args[0], path.Base)
	case "abspath", "realpath":
		return m.eachWord(args[0], func(w string) string { return path.Clean(join(m.dir, w)) })
	}
	first := strings.TrimSpace(m.expand(args[0]))
	switch name {
	case "addprefix":
		return m.eachWord(args[1], func(w string) string { return first + w })
	case "addsuffix":
		return m.eachWord(args[1], func(w string) string { return w + first })
	case "patsubst":
		to := strings.TrimSpace(m.expand(args[1]))
		return m.eachWord(args[2], func(w string) string {
			if stem, ok := stemOf(first, w); ok {
				return strings.Replace(to, "%", stem, 1)
			}
			return w
		})
	case "filter", "filter-out":
		patterns := strings.Fields(first)
		if !certain(first) || strings.Contains(m.expand(args[1]), "*") {
			return word.Gap
		}
		return m.eachWord(args[1], func(w string) string {
			if m.spend(len(first)) && slices.ContainsFunc(patterns, func(p string) bool { _, ok := stemOf(p, w); return ok }) == (name == "filter") {
				return w
			}
			return ""
		})
	}
	return word.Gap
}

func (m *makefile) eachWord(list string, f func(string) string) string {
	if list = m.expand(list); !certain(list) {
		return word.Gap
	}
	var words []string
	for w := range strings.FieldsSeq(list) {
		if w = f(w); !m.spend(len(w)) {
			return word.Gap
		} else if w != "" {
			words = append(words, w)
		}
	}
	return strings.Join(words, " ")
}

// expandWith expands text while some variables have other values.
func (m *makefile) expandWith(values map[string]string, text string) string {
	for name, value := range values {
		old, defined := m.variables[name]
		m.variables[name] = strings.ReplaceAll(value, "$", "$$")
		defer func() {
			if m.variables[name] = old; !defined {
				delete(m.variables, name)
			}
		}()
	}
	return m.expand(text)
}
