package sql

import (
	"strings"
	"unicode/utf8"
)

// A Part is one statement of a text, as a PostgreSQL server would cut it.
type Part struct {
	// Text is the statement with its comments, and Offset is where it starts.
	Text   string
	Offset int
	// Verb is its first keyword, in lower case. START, END and ABORT are given as
	// begin, commit and rollback. Where more words make another statement, they
	// are included: "rollback to", "declare with hold", and "prepare transaction",
	// "commit prepared" and "rollback prepared".
	Verb string
	// Name is the savepoint or prepared statement that it defines, goes back to or
	// removes. It is empty in DEALLOCATE ALL.
	Name string
	// Executes names the prepared statement that it runs, if any.
	Executes string
}

// Split returns the statements of a text in the dialect [Server]. What holds only comments is left out.
func Split(text string) []Part {
	var (
		parts         []Part
		ts            tokens
		start         int
		parens, block int
	)
	for l := newLexer(text, Server); ; {
		t := l.next(len(ts) == 0)
		// A rule's actions and the body of BEGIN ATOMIC hold semicolons of their own.
		if t.kind == 0 || t.kind == terminator && parens <= 0 && block <= 0 {
			if t.kind == 0 {
				t.start = int32(len(text))
			}
			if len(ts) > 0 {
				parts = append(parts, ts.part(text[start:t.start], start))
			}
			if t.kind == 0 {
				return parts
			}
			ts, start, parens, block = ts[:0], int(t.end), 0, 0
			continue
		}
		ts = l.collect(ts, t)
		switch i := len(ts) - 1; {
		case ts.at(i) == "(":
			parens++
		case ts.at(i) == ")":
			parens--
		case ts.at(i) == "atomic" && ts.at(i-1) == "begin" && ts.at(0) == "create", ts.at(i) == "case" && block > 0:
			block++
		case ts.at(i) == "end" && block > 0:
			block--
		}
	}
}

func (ts tokens) part(text string, offset int) Part {
	p := Part{Text: text, Offset: offset, Verb: ts.at(0)}
	last := len(ts) - 1
	switch p.Verb {
	case "start", "end", "abort":
		p.Verb = map[string]string{"start": "begin", "end": "commit", "abort": "rollback"}[p.Verb]
	case "commit", "rollback":
		if ts.is(1, "prepared") {
			p.Verb += " prepared"
		} else if ts.has("to") {
			p.Verb, p.Name = "rollback to", ts.identifier(last)
		}
	case "savepoint", "release", "deallocate":
		if !ts.is(last, "all") {
			p.Name = ts.identifier(last)
		}
	case "prepare":
		if p.Name = ts.identifier(1); ts.is(1, "transaction") && !ts.is(2, "as", "(") {
			p.Verb, p.Name = "prepare transaction", ""
		}
	case "declare":
		if ts.phrase("with", "hold") > 0 {
			p.Verb = "declare with hold"
		}
	case "execute", "explain", "create":
		ts.pair()
		if i := ts.find("execute"); i >= 0 && (p.Verb != "create" || ts.is(i-1, "as")) && !ts.planOnly() {
			p.Executes = ts.identifier(i + 1)
		}
	}
	return p
}

// identifier returns the name at i as the server keeps it, which is cut to 63 bytes.
func (ts tokens) identifier(i int) string {
	if k := ts.kind(i); k != word && k != quotedName {
		return ""
	}
	name, end := ts[i].text, min(len(ts[i].text), 63)
	for end < len(name) && end > 0 && !utf8.RuneStart(name[end]) {
		end--
	}
	return strings.Clone(name[:end])
}

// onlyPrepares reports whether ts is a PREPARE that its text does not execute. Behind
// the gate it then runs nothing, because a later EXECUTE is judged together with it.
func (r *reader) onlyPrepares(ts tokens) bool {
	if r.dialect != Server || r.quoting > 0 || ts.at(0) != "prepare" {
		return false
	}
	if r.executed == nil {
		r.executed = map[string]bool{}
		for _, p := range Split(r.text) {
			r.executed[p.Executes] = true
		}
	}
	return !r.executed[ts.identifier(1)]
}
