package review

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/fermata-gate/fermata/approval"
)

// A Row is one line of an item's diff, ready for a screen.
type Row struct {
	Sign Sign
	// Old and New are line numbers from 1, or 0 where the line is not on that side.
	Old, New int
	// Parts hold the text, whose invisible characters the screen must escape.
	Parts []Part
}

// A Sign says what a [Row] is.
type Sign string

// The values of [Sign].
const (
	Context Sign = " "
	Removed Sign = "-"
	Added   Sign = "+"
	Heading Sign = "@"
	Remark  Sign = ""
)

// A Part is a stretch of a row. Changed marks the words that differ from the
// row's counterpart.
type Part struct {
	Text    string
	Changed bool
}

// Rows lays out an item's diff. Carriage returns stay, unless every line
// ends in CRLF: then none of them is news.
func Rows(itemDiff string) []Row {
	var rows []Row
	var before, after, endings, crlf int
	for line := range strings.Lines(itemDiff) {
		row := Row{Sign: Sign(line[:1])}
		text := strings.TrimSuffix(line, "\n")
		switch row.Sign {
		case Context, Removed, Added:
			text, endings = text[1:], endings+1
			if strings.HasSuffix(text, "\r") {
				crlf++
			}
			if row.Sign != Added {
				row.Old, before = before, before+1
			}
			if row.Sign != Removed {
				row.New, after = after, after+1
			}
		case Heading:
			_, _ = fmt.Sscanf(text, "@@ -%d,%d +%d", &before, new(int), &after) // as the renderer wrote it
		default:
			row.Sign = Remark
		}
		row.Parts = []Part{{Text: text}}
		rows = append(rows, row)
	}
	for _, row := range rows {
		text := &row.Parts[0].Text
		if crlf == endings {
			if *text = strings.TrimSuffix(*text, "\r"); row.Sign == Heading {
				*text += " CRLF"
			}
		}
	}
	for _, p := range Pairs(rows) {
		if p.Left != nil && p.Right != nil && p.Left != p.Right {
			markWords(p.Left, p.Right)
		}
	}
	return rows
}

// A Pair is one line of a side-by-side view. A row that belongs to both sides
// is on both.
type Pair struct{ Left, Right *Row }

// Pairs sets each removed row beside the added row that takes its place.
func Pairs(rows []Row) []Pair {
	var pairs []Pair
	unmatched := 0 // the first pair that an added row may join
	for i := range rows {
		switch row := &rows[i]; {
		case row.Sign == Removed:
			pairs = append(pairs, Pair{Left: row})
		case row.Sign == Remark && i > 0 && rows[i-1].Sign == Removed:
			pairs = append(pairs, Pair{Left: row})
		case row.Sign == Added, row.Sign == Remark && i > 0 && rows[i-1].Sign == Added:
			if unmatched == len(pairs) {
				pairs = append(pairs, Pair{})
			}
			pairs[unmatched].Right = row
			unmatched++
		default:
			pairs = append(pairs, Pair{row, row})
			unmatched = len(pairs)
		}
	}
	return pairs
}

// maxMarkedLine spares minified files a comparison that nobody would read.
const maxMarkedLine = 2000

// markWords marks what differs between two rows, if they are mostly alike.
func markWords(left, right *Row) {
	was, is := left.Parts[0].Text, right.Parts[0].Text
	if left.Sign != Removed || right.Sign != Added || len(was)+len(is) > 2*maxMarkedLine {
		return
	}
	a, b := words(was), words(is)
	changes, changed := diff(a, b), 0
	for _, h := range changes {
		changed += h.BaseEnd - h.BaseStart + h.ProposedEnd - h.ProposedStart
	}
	if changed*3 > (len(a)+len(b))*2 {
		return
	}
	left.Parts = parts(a, changes, func(h approval.Hunk) (int, int) { return h.BaseStart, h.BaseEnd })
	right.Parts = parts(b, changes, func(h approval.Hunk) (int, int) { return h.ProposedStart, h.ProposedEnd })
}

func parts(words []string, changes []approval.Hunk, side func(approval.Hunk) (start, end int)) []Part {
	var parts []Part
	add := func(words []string, changed bool) {
		if len(words) > 0 {
			parts = append(parts, Part{strings.Join(words, ""), changed})
		}
	}
	done := 0
	for _, h := range changes {
		start, end := side(h)
		add(words[done:start], false)
		add(words[start:end], true)
		done = end
	}
	add(words[done:], false)
	return parts
}

// words splits text into words and single other characters. Chinese has no
// spaces, so each of its characters stands alone.
func words(text string) []string {
	var words []string
	start, joins := 0, false
	for i, r := range text {
		wordy := inWord(r) && !unicode.Is(unicode.Han, r)
		if i > 0 && (!wordy || !joins) {
			words, start = append(words, text[start:i]), i
		}
		joins = wordy
	}
	return append(words, text[start:])
}
