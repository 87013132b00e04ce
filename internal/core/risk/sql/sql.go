// Package sql reads what SQL would do, without a database.
//
// It works on tokens and knows no full grammar, so that one reader serves
// PostgreSQL, MySQL, SQLite and the commands of their clients. A statement that
// it does not recognise is opaque, never a read. It cannot see what triggers,
// views or stored functions do, so it lists the functions that it does not know.
package sql

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// A Dialect says how strings, comments and client commands are written.
type Dialect uint8

// The values of [Dialect].
const (
	Any Dialect = iota // whatever any of the three would do
	PostgreSQL
	MySQL
	SQLite
	// Server is PostgreSQL as the server itself reads it, in a session behind the
	// gate. There are no client commands or variables, and settings are judged.
	Server
)

// A Statement is one thing that the text does. SQL that does several, such as
// a DELETE inside a WITH of an INSERT, gives one for each.
type Statement struct {
	Action approval.ActionType
	Target string
	// Tables lists every table read or written, sorted, and qualified as in the
	// text. Names are in lower case unless they were quoted.
	Tables []string
	// Unknown lists the functions that it calls, that are not built in, and whose
	// names say nothing. Any of them may change data, even in a SELECT. How much
	// that matters depends on the database, so it is left to the caller.
	Unknown      []string
	Radius       approval.Radius
	Irreversible bool
	Opaque       bool
	Sentence     approval.Message
	// Sets is true for a read that also changes a setting of its session.
	Sets bool
	// Source is the statement as written, however long.
	Source string
	// Normal is Source without its comments, spacing and letter case.
	Normal string
	// Shell is a command that the statement runs, for the caller to judge. A
	// file that the client writes or loads is given as a tee or cat of it.
	Shell string
}

// Past these limits, a statement is opaque.
const (
	maxParens  = 64 // levels of parentheses
	maxQuoting = 4  // levels of SQL inside strings
	maxEffects = 64 // things that one statement does
)

// Read returns what text does, which is nothing if it holds only comments. It
// takes time linear in the text.
func Read(text string, d Dialect) []Statement {
	if d != Server {
		text = strings.TrimPrefix(text, "\uFEFF")
	}
	if d != Any {
		return readAs(text, d, 0, false).found
	}
	if !ambiguous(text) {
		return readAs(text, PostgreSQL, 0, false).found
	}
	readings := []*reader{
		readAs(text, PostgreSQL, 0, false), readAs(text, MySQL, 0, false), readAs(text, SQLite, 0, false),
	}
	// The dialect in which the text is best formed counts in full. A server of
	// another kind would stop at its first syntax error, so its reading adds
	// only what comes before that.
	best := slices.MinFunc(readings, func(a, b *reader) int { return a.errors - b.errors })
	type gist struct {
		key, target, shell string
		tables, unknown    int
	}
	gistOf := func(s Statement) gist { return gist{s.Sentence.Key, s.Target, s.Shell, len(s.Tables), len(s.Unknown)} }
	found, seen := best.found, map[gist]bool{}
	for _, s := range found {
		seen[gistOf(s)] = true
	}
	for _, r := range readings {
		for _, s := range r.found[:r.valid] {
			if g := gistOf(s); !seen[g] && (s.Action != approval.Read || len(s.Tables)+len(s.Unknown) > 0 || s.Shell != "") {
				found, seen[g] = append(found, s), true
			}
		}
	}
	return found
}

// ambiguous reports whether the dialects might split text differently.
func ambiguous(text string) bool {
	if strings.ContainsAny(text, "\\#$`[\r@") || strings.Contains(text, "/*") || strings.Contains(text, "--") {
		return true
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, ".") || endsBatch(line) {
			return true
		}
	}
	return false
}
