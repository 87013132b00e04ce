package sql

import "slices"

// manyTokens is the length from which a statement is taken for a load of data.
const manyTokens = 10_000

// collect adds a token to a statement. Tokens take many times the space of their text, so in a load
// of data it leaves out each row of an INSERT that holds only constants, except for the last.
// Such a row does nothing that the one after it does not.
func (l *lexer) collect(ts tokens, t token) tokens {
	if len(ts) == 0 {
		l.depth = 0
	}
	if len(ts) == cap(ts) && len(ts) > 4*manyTokens {
		ts = slices.Grow(ts, max(l.remaining()+1, len(ts)/4)) // in steps, it would leave copies several times its size
	}
	ts = append(ts, t)
	switch last := len(ts) - 1; ts.at(last) {
	case "(":
		l.depth++
	case ")":
		if l.depth--; l.depth != 0 || last < manyTokens || !ts.is(0, "insert", "replace") {
			break
		}
		if row := ts.constantRow(last); row > 0 {
			if earlier := ts.constantRow(row - 2); earlier >= manyTokens {
				return append(ts[:earlier], ts[row:]...)
			}
		}
	}
	return ts
}

// remaining counts the tokens up to the next terminator. Its receiver is a copy, so it reads none.
func (l lexer) remaining() (n int) {
	for t := l.next(false); t.kind != 0 && t.kind != terminator; t = l.next(false) {
		n++
	}
	return n
}

// constantRow returns the start of a row of constants that ends at last and follows a comma, or 0.
func (ts tokens) constantRow(last int) int {
	if ts.at(last) != ")" {
		return 0
	}
	i := last - 1
	for ts.kind(i) == literal || ts.kind(i) == number || ts.is(i, ",", "-", ".", "null", "true", "false", "default") {
		i--
	}
	if ts.at(i) != "(" || ts.at(i-1) != "," {
		return 0
	}
	return i
}
