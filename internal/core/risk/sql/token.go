package sql

import (
	"slices"
	"strings"
)

type kind uint8

const (
	word       kind = iota + 1 // a keyword or a bare name
	quotedName                 // "name", `name` or [name]
	literal                    // a string
	number
	parameter // $1, :name, @variable, ?
	symbol
	terminator
	command // of the client: \dt, .tables, source
	invalid // an unclosed quote, or a syntax of another dialect
)

type token struct {
	// text is in lower case for a word, and without the quotes for what had them.
	text       string
	start, end int32
	// inside is, for "(", the number of tokens before its ")".
	inside int32
	kind   kind
}

// tokens is a statement or a part of one. Reading past either end gives nothing.
type tokens []token

func (ts tokens) kind(i int) kind {
	if i < 0 || i >= len(ts) {
		return 0
	}
	return ts[i].kind
}

// at returns the keyword or symbol at i. What is quoted is neither.
func (ts tokens) at(i int) string {
	if k := ts.kind(i); k != word && k != symbol {
		return ""
	}
	return ts[i].text
}

func (ts tokens) is(i int, texts ...string) bool { return slices.Contains(texts, ts.at(i)) }

func (ts tokens) from(i int) tokens { return ts[min(i, len(ts)):] }

// next returns the index after i, passing over a group in parentheses.
func (ts tokens) next(i int) int {
	if ts.at(i) == "(" {
		return i + int(ts[i].inside) + 2
	}
	return i + 1
}

// group returns what the parenthesis at i encloses.
func (ts tokens) group(i int) tokens { return ts[i+1 : min(i+1+int(ts[i].inside), len(ts))] }

// find returns the index of the first of texts outside parentheses, or -1.
func (ts tokens) find(texts ...string) int {
	for i := 0; i < len(ts); i = ts.next(i) {
		if ts.is(i, texts...) {
			return i
		}
	}
	return -1
}

func (ts tokens) has(texts ...string) bool { return ts.find(texts...) >= 0 }

// phrase returns the index of first where one of second follows it, or -1.
func (ts tokens) phrase(first string, second ...string) int {
	for i := 0; i < len(ts); i = ts.next(i) {
		if ts.at(i) == first && ts.is(i+1, second...) {
			return i
		}
	}
	return -1
}

// skip returns the first index from i that holds none of texts.
func (ts tokens) skip(i int, texts ...string) int {
	const most = 6 // more modifiers than any statement has
	for end := i + most; i < end && ts.is(i, texts...); {
		i++
	}
	return i
}

// split cuts ts at each index outside parentheses for which at is true.
func (ts tokens) split(at func(i int) bool) []tokens {
	var parts []tokens
	start := 0
	for i := 0; i < len(ts); i = ts.next(i) {
		if at(i) {
			parts, start = append(parts, ts[start:i]), i+1
		}
	}
	return append(parts, ts[start:])
}

func (ts tokens) list() []tokens { return ts.split(func(i int) bool { return ts.at(i) == "," }) }

func (ts tokens) isName(i int) bool {
	k := ts.kind(i)
	return k == word || k == quotedName || k == literal || k == parameter
}

// name returns the qualified name at i, if there is one, and the index after it.
func (ts tokens) name(i int) (string, int) {
	i = ts.skip(i, "if", "not", "exists", "only", "concurrently", "lateral")
	if !ts.isName(i) {
		return "", i
	}
	const longest = 4 // server.database.schema.table
	name := ts[i].text
	for n := 1; n < longest && ts.at(i+1) == "." && ts.isName(i+2); n++ {
		i += 2
		name += "." + ts[i].text
	}
	return name, i + 1
}

// names returns the names that start the items of a list.
func (ts tokens) names() []string {
	var names []string
	for _, item := range ts.list() {
		if name, _ := item.name(0); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// opening returns the first words in capitals, to name a kind of statement.
func (ts tokens) opening() string {
	if ts.kind(1) == word {
		return strings.ToUpper(ts.at(0) + " " + ts.at(1))
	}
	return strings.ToUpper(ts.at(0))
}

// pair records the extent of each group. It reports whether the parentheses
// balance, and whether they stay within the limit.
func (ts tokens) pair() (balanced, shallow bool) {
	var open [maxParens]int
	depth := 0
	for i := range ts {
		switch ts.at(i) {
		case "(":
			if depth == maxParens {
				return true, false
			}
			open[depth] = i
			depth++
		case ")":
			if depth--; depth < 0 {
				return false, true
			}
			ts[open[depth]].inside = int32(i - open[depth] - 1)
		}
	}
	return depth == 0, true
}
