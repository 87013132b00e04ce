package sql

import (
	"slices"
	"strconv"
	"strings"
)

// everyRow reports whether an UPDATE or DELETE lacks a condition that narrows it.
func (ts tokens) everyRow(table string) bool {
	where := ts.find("where")
	if where < 0 {
		return true
	}
	condition := ts[where+1:]
	if end := condition.find("returning", "order", "limit"); end >= 0 {
		condition = condition[:end]
	}
	return broad(condition, table)
}

// broad reports whether a condition holds for all of a table's rows. It knows
// the usual ways of writing that; no reader of text could know them all.
func broad(ts tokens, table string) bool {
	alternatives := ts.split(func(i int) bool {
		// MySQL's || is OR, and the others' joins strings.
		return ts.is(i, "or") || ts.is(i, "||") && (ts.kind(i+1) == number || ts.is(i+1, "true"))
	})
	if len(alternatives) > 1 {
		return complementary(alternatives) || slices.ContainsFunc(alternatives, func(a tokens) bool { return broad(a, table) })
	}
	between := false
	terms := ts.split(func(i int) bool {
		if ts.is(i, "between") || between && ts.is(i, "and") {
			between = !between
			return false
		}
		return ts.is(i, "and", "&&")
	})
	if len(terms) > 1 {
		return !slices.ContainsFunc(terms, func(t tokens) bool { return !broad(t, table) })
	}
	if after := ts.next(0); ts.at(0) == "(" && !ts.is(1, "select") && (after == len(ts) || ts.is(after, "is") && ts.is(after+1, "true")) {
		return broad(ts.group(0), table)
	}
	if !ts.namesColumn() {
		return !plainlyFalse(ts)
	}
	return tautology(ts, table)
}

// namesColumn reports whether an expression depends on the row.
func (ts tokens) namesColumn() bool {
	for i, t := range ts {
		if t.kind == quotedName || t.kind == word && ts.at(i+1) != "(" && !ts.is(i-1, "::", "as") &&
			!ts.is(i, "true", "false", "null", "not", "is", "in", "like", "ilike", "between", "and", "or", "select", "as",
				"distinct", "from", "case", "when", "then", "else", "end", "current_date", "current_timestamp", "interval") {
			return true
		}
	}
	return false
}

func plainlyFalse(ts tokens) bool {
	switch len(ts) {
	case 1:
		return ts.is(0, "false", "null") || ts.kind(0) == number && ts[0].text == "0"
	case 3:
		a, errA := strconv.Atoi(ts[0].text)
		b, errB := strconv.Atoi(ts[2].text)
		return errA == nil && errB == nil && (a != b && ts.is(1, "=") || a == b && ts.is(1, "<>", "!="))
	}
	return false
}

func same(a, b tokens) bool {
	return slices.EqualFunc(a, b, func(x, y token) bool { return x.text == y.text && (x.kind == literal) == (y.kind == literal) })
}

// tautology reads one comparison that names a column.
func tautology(ts tokens, table string) bool {
	if ts.is(0, "exists") && ts.is(1, "(") {
		return !ts.group(1).has("where", "join")
	}
	op := ts.find("=", "==", ">=", "<=", ">", "<>", "!=", "like", "ilike", "is", "in")
	if op < 1 {
		return false
	}
	left, right := ts[:op], ts[op+1:]
	key := left.is(len(left)-1, "id", "rowid", "ctid", "oid", "uuid", "pk")
	zero := len(right) == 1 && right[0].text == "0" || len(right) == 2 && right.is(0, "-") && right.kind(1) == number
	switch ts.at(op) {
	case ">", "<>", "!=":
		return key && zero
	case ">=":
		return same(left, right) || key && (zero || len(right) == 1 && right[0].text == "1")
	case "is":
		return key && right.is(0, "not") && right.is(1, "null") || same(left, right) || right.is(0, "not") && same(left, right.from(3))
	case "like", "ilike":
		return same(left, right) ||
			!left.is(op-1, "not") && len(right) == 1 && right[0].text != "" && strings.Trim(right[0].text, "%") == ""
	case "in": // id IN (SELECT id FROM the same table)
		if right.at(0) != "(" || left.is(op-1, "not") {
			return false
		}
		query := right.group(0)
		source, end := query.name(3)
		return same(left, query) || query.is(2, "from") && same(left[op-1:], query[1:2]) && source == table && end == len(query)
	default:
		return same(left, right)
	}
}

// complementary reports whether two alternatives are each other's negation, as
// in `a IS NULL OR a IS NOT NULL`.
func complementary(alternatives []tokens) bool {
	const longest = 8
	seen := map[string]bool{}
	for _, ts := range alternatives {
		if len(ts) > longest {
			continue
		}
		positive, negated := "", false
		for i, t := range ts {
			switch ts.at(i) {
			case "not":
				negated = !negated
			case "<>", "!=":
				positive, negated = positive+" =", !negated
			case "<=":
				positive, negated = positive+" >", !negated
			case ">=":
				positive, negated = positive+" <", !negated
			default:
				positive += " " + t.text
			}
		}
		if before, ok := seen[positive]; ok && before != negated {
			return true
		}
		seen[positive] = negated
	}
	return false
}
