package sql

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// A reader reads a text in one dialect.
type reader struct {
	text    string
	dialect Dialect
	quoting int // how many strings deep the text was found
	// procedural is true in and after a routine's body, where statements stand
	// among declarations and control flow.
	procedural bool
	// prepared names the statements that the text has prepared so far, and executed all that it executes.
	prepared, executed map[string]bool

	found []Statement
	// errors counts syntax errors; valid is how much was found before the first.
	errors, valid int

	// Of the current statement:
	first   int // its index in found
	tables  []string
	unknown []string // functions
	bodies  []body
}

// A body is SQL that a statement holds in a string.
type body struct {
	text       string
	procedural bool
}

func readAs(text string, d Dialect, quoting int, procedural bool) *reader {
	r := &reader{text: text, dialect: d, quoting: quoting, procedural: procedural}
	l := newLexer(text, d)
	ts := make(tokens, 0, min(len(text)/4+1, 256))
	for {
		t := l.next(len(ts) == 0)
		if t.kind != 0 && t.kind != terminator && t.kind != command {
			ts = l.collect(ts, t)
			continue
		}
		if len(ts) > 0 && (t.kind != command || sends(t.text)) {
			r.whole(ts)
			r.finish(ts)
			ts = ts[:0]
		}
		switch t.kind {
		case command:
			r.command(t.text)
			r.finish(tokens{t})
		case 0:
			return r
		}
	}
}

// whole reads all that stands between two terminators.
func (r *reader) whole(ts tokens) {
	balanced, shallow := ts.pair()
	switch {
	case r.malformed(ts), !balanced && ts.at(0) != "create": // CREATE RULE may enclose semicolons
		r.errors++
		r.opaque("sql.unreadable")
	case !balanced, !shallow:
		r.opaque("sql.unreadable")
	case ts.planOnly(), r.onlyPrepares(ts):
		r.scan(ts, false)
	default:
		r.statement(ts)
		r.scan(ts, true)
	}
}

func (r *reader) malformed(ts tokens) bool {
	routine := ts.at(0) == "do" || ts.at(0) == "create" && ts.has("function", "procedure")
	return ts.kind(0) != word && ts.at(0) != "(" && !r.procedural || slices.ContainsFunc(ts, func(t token) bool {
		return t.kind == invalid || routine && t.kind == parameter && t.text[0] == '$' && r.dialect != PostgreSQL && r.dialect != Server
	})
}

// finish completes what was found in a statement, then reads the SQL it holds.
func (r *reader) finish(ts tokens) {
	tables, bodies := r.tables, r.bodies
	slices.Sort(tables)
	tables = slices.Compact(tables)
	if len(bodies) > 0 && r.quoting == maxQuoting {
		r.opaque("sql.unreadable")
		bodies = nil
	}
	switch {
	case len(r.found) > r.first:
	case len(tables) > 0:
		r.does(approval.Read, "sql.read", listed(tables))
	case ts.is(0, "select", "show", "explain", "with", "values", "pragma", "(") || ts.kind(0) == command:
		r.add(approval.Read, "", "sql.query")
	default:
		r.add(approval.Read, "", "sql.session")
	}
	source, normal := r.text[ts[0].start:ts[len(ts)-1].end], r.normal(ts)
	for i := r.first; i < len(r.found); i++ {
		s := &r.found[i]
		s.Source, s.Normal, s.Tables, s.Unknown = source, normal, tables, r.unknown
	}
	for _, b := range bodies {
		r.found = append(r.found, readAs(b.text, r.dialect, r.quoting+1, b.procedural).found...)
	}
	r.first, r.tables, r.unknown, r.bodies = len(r.found), nil, nil, nil
	if r.errors == 0 {
		r.valid = len(r.found)
	}
}

func (r *reader) normal(ts tokens) string {
	if len(ts) >= manyTokens { // rows may have been left out, and must still tell one load from another
		return r.text[ts[0].start:ts[len(ts)-1].end]
	}
	var b strings.Builder
	b.Grow(int(ts[len(ts)-1].end-ts[0].start) + len(ts))
	for i, t := range ts {
		if i > 0 {
			b.WriteByte(' ')
		}
		if t.kind == word {
			b.WriteString(t.text)
		} else {
			b.WriteString(r.text[t.start:t.end])
		}
	}
	return b.String()
}

// add records something that the statement does. The result is for the caller
// to amend at once.
func (r *reader) add(action approval.ActionType, target, key string, args ...string) *Statement {
	r.found = append(r.found, Statement{Action: action, Target: target, Radius: approval.Single, Sentence: phrase.New(key, args...)})
	return &r.found[len(r.found)-1]
}

// does is add for a sentence about the target alone.
func (r *reader) does(action approval.ActionType, key, target string) *Statement {
	return r.add(action, target, key, target)
}

func (r *reader) opaque(key string, args ...string) *Statement {
	s := r.add(approval.WriteModify, "", key, args...)
	s.Opaque = true
	return s
}

// table notes the table named at i, and returns that name.
func (r *reader) table(ts tokens, i int) string {
	name, _ := ts.name(i)
	if name == "" {
		return "?"
	}
	r.tables = append(r.tables, name)
	return name
}

// run queues the string that is all of ts to be read as SQL. Anything else is
// put together at run time, or with escapes that could spell anything.
func (r *reader) run(ts tokens, procedural bool, by string) {
	if len(ts) != 1 || ts.kind(0) != literal || r.text[ts[0].start] != '$' && strings.Contains(ts[0].text, `\`) {
		r.opaque("sql.dynamic", by)
		return
	}
	r.bodies = append(r.bodies, body{ts[0].text, procedural})
}

func listed(names []string) string { return strings.Join(names, ", ") }
