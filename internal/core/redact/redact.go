// Package redact prepares agents' text for people: it masks secrets and makes
// invisible characters visible.
//
// An approver must still see everything that would run, and the agent chooses
// the text. So a mask never covers whitespace, quotes, operators, comment
// marks, expansions or paths, and where a value might be a secret or might be
// what runs, it stays readable.
package redact

import (
	"path"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Mask stands where a secret was.
const Mask = "[REDACTED]"

// String masks the secrets in free text or a command. It takes linear time,
// and allocates nothing if there are none.
func String(s string) string {
	return cover(s, find(s, ""))
}

// File masks the secrets in a file's text. In a program's source a secret needs
// quotes, so a name such as hashed_default in "password = hashed_default" stays readable.
func File(name, text string) string {
	const sources = " .c .cc .cpp .cs .dart .ex .exs .go .h .hpp .java .js .jsx .kt .lua .mjs .php .py .rb .rs .scala .swift .ts .tsx "
	s := scanner{text: text, source: path.Ext(name) != "" && strings.Contains(sources, " "+strings.ToLower(path.Ext(name))+" ")}
	return cover(text, s.scan())
}

// Name masks an identifier, such as an execution's or a tool's. People and
// programs look things up by it, so only what is a secret by its own shape
// goes: "secrets:delete" stays. A masked name ends in a short digest of the
// real one, as in "run-[REDACTED]~1f2e3d4c", so that it still names one thing.
func Name(s string) string {
	names := scanner{text: s, shapesOnly: true}
	spans := names.scan()
	if len(spans) == 0 {
		return s
	}
	return cover(s, spans) + "~" + wire.Digest("masked name", s)[:8]
}

// A span is the place of a secret in a text.
type span struct {
	start, end int
	variable   string // what the secret is assigned to, if anything
}

// cover replaces spans, which are in order and apart, with masks.
func cover(s string, spans []span) string {
	if len(spans) == 0 {
		return s
	}
	var b strings.Builder
	b.Grow(len(s) + len(Mask))
	done := 0
	for _, sp := range spans {
		b.WriteString(s[done:sp.start])
		b.WriteString(Mask)
		done = sp.end
	}
	b.WriteString(s[done:])
	return b.String()
}
