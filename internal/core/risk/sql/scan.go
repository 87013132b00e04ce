package sql

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// A level is what scan knows of one level of parentheses.
type level struct {
	end     int  // the index of its ")"
	query   bool // FROM names tables here, unlike in extract(… FROM …)
	selects bool // INTO names what a SELECT creates
	sources bool // within FROM, where a comma leads to another table
}

// scan walks a whole statement for the tables it uses and, if it runs, for the
// writes and functions inside it.
func (r *reader) scan(ts tokens, runs bool) {
	var (
		outer       []level
		here        = level{end: len(ts), query: ts.is(0, "show")}
		expectTable = ts.is(0, "describe", "desc", "explain") && len(ts) == 2
		defined     = map[string]bool{} // by the statement's own WITH
		pending     string              // the one being defined, which still means a table
		// In these statements, a name before a parenthesis is no call until a query starts.
		evaluates = !ts.is(0, "create", "alter", "drop", "grant", "revoke", "comment", "call", "pragma", "prepare", "vacuum", "analyze")
	)
	for i := range ts {
		if len(r.found)-r.first > maxEffects {
			r.opaque("sql.unreadable")
			return
		}
		if expectTable && i > 0 && ts.isName(i) && !ts.is(i, "select", "with", "values", "table") {
			if name, after := ts.name(i); name != "" && ts.at(after) != "(" && !defined[name] {
				r.tables = append(r.tables, name)
			}
		}
		expectTable = expectTable && (i == 0 || ts.at(i) == "(")
		switch ts.at(i) {
		case "(":
			outer, here = append(outer, here), level{end: i + 1 + int(ts[i].inside), sources: expectTable}
			if len(outer) == 1 && ts.is(0, "with") && ts.is(i-1, "as") && ts.isName(i-2) {
				pending = ts[i-2].text
			}
			before := len(r.found) + len(r.bodies)
			if runs && ts.isName(i-1) && !ts.is(i-2, "into", "table", "exists", "references", "index", "view", "function", "procedure") {
				r.function(ts, i)
			}
			if runs && evaluates && len(r.found)+len(r.bodies) == before && ts.isCall(i, outer[len(outer)-1].sources) {
				r.noteCall(ts, i)
			}
		case ")":
			outer, here = outer[:len(outer)-1], outer[len(outer)-1]
			if len(outer) == 0 && pending != "" {
				defined[pending], pending = true, ""
			}
		case "select":
			here.query, here.selects, here.sources = true, true, false
			evaluates = true
		case "delete", "merge", "insert":
			here.query, here.selects = true, false
		case "update":
			here.query, here.sources = true, i == 0
		case "from", "using":
			if here.query && !ts.is(i-1, "distinct") && (ts.at(i) == "from" || ts.at(i+1) != "(") {
				expectTable, here.sources = true, true
			}
		case "join", "straight_join":
			expectTable = true
		case "table":
			expectTable = i == 0 || ts.is(i-1, "(", ")", "as", "union", "all", "except", "intersect") || ts.is(0, "show", "insert", "lock")
		case ",":
			expectTable = here.sources
		case "where", "group", "order", "limit", "having", "window", "set", "returning", "union", "values":
			here.sources = here.sources && ts.is(i-1, ".", "for")
		case "into":
			if runs && here.selects {
				r.selectInto(ts, i+1)
			}
		case "for":
			if runs && here.selects && (ts.is(i+1, "update") || ts.is(i+1, "no") && ts.is(i+2, "key")) {
				r.add(approval.WriteModify, "", "sql.maintain", "FOR UPDATE")
			}
		case "u":
			if ts.at(i+1) == "&" && ts.kind(i+2) == quotedName { // escapes that can spell any name
				r.opaque("sql.unreadable")
			}
		}
		if runs && i > 0 && ts.kind(i) == word && r.startsStatement(ts, i) {
			before := len(r.found)
			r.statement(ts[i:here.end])
			if len(r.found) == before { // count it toward the limit all the same
				r.add(approval.Read, "", "sql.session")
			}
		}
	}
	if runs {
		r.secrets(ts)
	}
}

// startsStatement reports whether another statement starts at i, inside ts.
// The plainest writes count wherever they stand, so that no wrapper hides them.
func (r *reader) startsStatement(ts tokens, i int) bool {
	wrapped := ts.is(0, "explain", "describe", "desc", "prepare", "with", "set", "analyze")
	switch verb := ts.at(i); verb {
	case "delete", "insert", "replace", "merge", "update":
		if ts.is(i-1, ".", "on", "for", "key", "before", "after", "of", "or") || ts.is(0, "grant", "revoke", "show") ||
			ts.is(i+1, "(", "set") || ts.is(0, "merge") && ts.is(i-1, "then") {
			return false
		}
		rest := ts[i:]
		name, after := rest.name(rest.afterVerb())
		if verb == "update" {
			return name != "" && (wrapped || ts.is(i-1, "(") || rest.is(after, "set", "as", "join", ",") || rest.is(after+1, "set") || r.procedural)
		}
		return ts.is(i+1, "into") || verb == "delete" && ts.is(i+1, "from") || name != "" && (wrapped || r.procedural) && !ts.is(i+1, "from", "as")
	case "drop", "truncate":
		if ts.is(i+1, "table", "database", "schema") && !ts.is(0, "alter") {
			return true
		}
	case "do":
		return r.procedural && ts.kind(i+1) == literal
	case "execute":
		return (wrapped || r.procedural) && !ts.is(i+1, "function", "procedure", "on")
	case "create", "refresh":
		if wrapped && !ts.is(0, "with") {
			return true
		}
	case "alter", "grant", "revoke", "call", "copy", "rename", "prepare", "set", "reset", "load", "reassign", "lock", "kill":
	default:
		return false
	}
	return ts.is(0, "set") && ts.is(i-1, "for") || ts.is(0, "begin") && i == 1 || r.procedural && ts.at(i+1) != "(" &&
		ts.is(i-1, "begin", "atomic", "then", "else", "loop", "do", "repeat", "row", "in", "query", "for", ")")
}

func (r *reader) selectInto(ts tokens, i int) {
	switch {
	case ts.is(i, "outfile", "dumpfile"):
		r.file(ts, i+1)
	case r.procedural, ts.kind(i) == parameter, ts.is(i, "@"): // a variable
	default:
		name := r.table(ts, ts.skip(i, "temp", "temporary", "unlogged", "table"))
		r.add(approval.WriteNew, name, "sql.create", "table", name)
	}
}

// secrets reports a use of the tables in which a server keeps credentials,
// unless the query keeps to columns that hold none.
func (r *reader) secrets(ts tokens) {
	i := slices.IndexFunc(r.tables, func(table string) bool {
		switch table = strings.ToLower(table); unqualified(table) {
		case "pg_shadow", "pg_authid", "pg_user_mapping", "pg_user_mappings", "decrypted_secrets":
			return true
		}
		return table == "mysql.global_priv" || table == "mysql.servers" || table == "mysql.user" && !ts.onlyAccountNames()
	})
	if i >= 0 {
		r.does(approval.Credentials, "sql.secrets", r.tables[i])
	}
}

func (ts tokens) onlyAccountNames() bool {
	for i, t := range ts {
		if name := strings.ToLower(t.text); name == "authentication_string" || name == "password" ||
			ts.is(i, "table") || ts.is(i, "*") && !ts.is(i-1, "(") {
			return false
		}
	}
	return true
}
