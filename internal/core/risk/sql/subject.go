package sql

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// A Verb is what a statement does to its [Subject].
type Verb string

// The values of [Verb].
const (
	Drop     Verb = "drop"
	Truncate Verb = "truncate"
	Alter    Verb = "alter"
	Delete   Verb = "delete"
	Update   Verb = "update"
	Use      Verb = "use" // anything else, such as an INSERT or a read
)

// Relation is the [Subject.Kind] of a table, view, index or sequence.
const Relation = "relation"

// A Subject is an object that PostgreSQL text acts on, named exactly enough to look it up.
type Subject struct {
	Verb Verb
	// Kind is [Relation], or the word after DROP, such as "schema". It is empty
	// for a change whose object the text does not show.
	Kind string
	// Name is qualified as in the text, with every part quoted.
	Name string
	// Column is set if the statement drops only that column.
	Column  string
	Cascade bool
	// SearchPath is what the text has set it to before the statement, if it has.
	SearchPath string
	// Plan is the statement, if EXPLAIN can estimate the rows that it changes
	// without running a function that is not built in.
	Plan string
}

// Subjects lists what PostgreSQL text acts on, in order. A table that is only
// read counts if the text changes nothing.
func Subjects(text string) []Subject {
	var changed, read []Subject
	var searchPath, previous string
	for _, st := range Read(text, PostgreSQL) {
		if st.Source == previous && !st.Opaque {
			continue // one more effect of the same statement
		}
		previous = st.Source
		ts := tokensOf(st.Source)
		if balanced, shallow := ts.pair(); !balanced || !shallow {
			ts = nil
		}
		if path, ok := ts.searchPath(); ok {
			searchPath = path
			continue
		}
		var found []Subject
		if !st.Opaque && st.Action != approval.Read {
			found = ts.subjects()
		}
		if len(found) == 1 && len(st.Unknown) == 0 && ts.is(0, "update", "delete", "merge", "with") {
			found[0].Plan = st.Source
		}
		if len(found) == 0 {
			for _, table := range st.Tables {
				found = append(found, Subject{Verb: Use, Kind: Relation, Name: quoted(strings.Split(table, "."), ".")})
			}
		}
		if len(found) == 0 && st.Action != approval.Read {
			found = []Subject{{Verb: Use}}
		}
		for _, s := range found {
			if s.SearchPath = searchPath; st.Action == approval.Read {
				read = append(read, s)
			} else {
				changed = append(changed, s)
			}
		}
	}
	if len(changed) == 0 {
		return read
	}
	return changed
}

func tokensOf(statement string) (ts tokens) {
	l := newLexer(statement, PostgreSQL)
	for t := l.next(true); t.kind != 0; t = l.next(false) {
		ts = append(ts, t)
	}
	return ts
}

// searchPath returns the value that ts gives search_path, if it gives one.
func (ts tokens) searchPath() (string, bool) {
	i := ts.skip(1, "session", "local")
	switch {
	case ts.is(0, "reset") && ts.is(1, "search_path", "all"), ts.is(0, "set") && ts.is(i, "search_path") && ts.is(i+2, "default"):
		return "", true
	case ts.is(0, "set") && ts.is(i, "search_path", "schema"):
		return quoted(ts.from(ts.skip(i+1, "to", "=")).names(), ", "), true
	}
	return "", false
}

// subjects finds each statement in ts, which may stand in a WITH or after a routine's control flow.
func (ts tokens) subjects() (found []Subject) {
	for i := 0; i < len(ts) && len(found) <= maxEffects; i++ {
		if i > 0 && !ts.is(i-1, "(", ")", "begin", "then", "else", "loop", "as", "analyze", "verbose") {
			continue
		}
		switch rest := ts[i:]; {
		case ts.is(i, "drop"):
			return append(found, rest.dropped()...)
		case ts.is(i, "truncate"):
			return append(found, rest.each(rest.skip(1, "table"), Truncate, Relation)...)
		case ts.is(i, "alter") && rest.is(rest.skip(1, "materialized", "foreign"), "table", "view", "index", "sequence"):
			return append(found, rest.altered()...)
		case ts.is(i, "merge") && rest.is(1, "into") && rest.phrase("then", "delete") > 0, ts.is(i, "delete") && rest.is(1, "from"):
			found = append(found, rest.subject(2, Delete, Relation))
		case ts.is(i, "merge") && rest.is(1, "into"), ts.is(i, "update") && !rest.is(1, "set"):
			found = append(found, rest.subject(rest.skip(1, "into"), Update, Relation))
		}
	}
	return found
}

func (ts tokens) dropped() []Subject {
	i := ts.skip(1, "materialized", "foreign")
	if ts.is(i, "table", "view", "index", "sequence") {
		return ts.each(i+1, Drop, Relation)
	}
	if on := ts.find("on"); on > 0 { // a trigger, a rule or a policy
		return []Subject{ts.subject(on+1, Alter, Relation)}
	}
	return ts.each(i+1, Drop, ts.at(i))
}

func (ts tokens) altered() (found []Subject) {
	i := ts.skip(1, "materialized", "foreign") + 1
	table := ts.subject(i, Alter, Relation)
	_, after := ts.name(i)
	for _, change := range ts.from(after).list() {
		if change.is(0, "drop") && !change.is(1, "constraint") {
			column := table
			column.Column, _ = change.name(change.skip(1, "column"))
			column.Verb, column.Cascade = Drop, change.has("cascade")
			found = append(found, column)
		}
	}
	if len(found) == 0 {
		return []Subject{table}
	}
	return found
}

// each returns the subjects in the list that starts at i.
func (ts tokens) each(i int, verb Verb, kind string) (found []Subject) {
	cascade := ts.is(len(ts)-1, "cascade")
	for _, item := range ts.from(i).list() {
		s := item.subject(0, verb, kind)
		s.Cascade = cascade
		found = append(found, s)
	}
	return found
}

// subject returns the subject that is named at i.
func (ts tokens) subject(i int, verb Verb, kind string) Subject {
	var parts []string
	for i = ts.skip(i, "if", "exists", "only", "concurrently"); ts.isName(i); i += 2 {
		if parts = append(parts, ts[i].text); !ts.is(i+1, ".") {
			break
		}
	}
	if len(parts) == 0 || ts.is(i+1, "&") { // U&"…" spells a name with escapes
		return Subject{Verb: Use}
	}
	return Subject{Verb: verb, Kind: kind, Name: quoted(parts, ".")}
}

func quoted(names []string, separator string) string {
	names = slices.Clone(names)
	for i, name := range names {
		names[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return strings.Join(names, separator)
}
