package review

import (
	"slices"
	"sort"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/fermata-gate/fermata/approval"
)

// splitLines cuts after each LF and keeps it. A last line without one differs
// from the same line with one, so no choice of hunks can glue two together.
func splitLines(text string) []string {
	return slices.AppendSeq(make([]string, 0, strings.Count(text, "\n")+1), strings.Lines(text))
}

// anchorRounds is how often a stretch is divided at its unique lines. Each
// round reads every line at most once.
const anchorRounds = 4

// diff returns the hunks that turn a into b, in order, with at least one
// common element between any two.
//
// It is a patience diff: elements that occur once on each side anchor the two,
// and only the stretches between anchors go to Myers' algorithm. That one is
// bounded in depth, so hostile input costs coarser hunks and not more time.
func diff(a, b []string) []approval.Hunk {
	ids := map[string]rune{}
	number := func(elements []string) []rune {
		numbers := make([]rune, len(elements))
		for i, e := range elements {
			id, seen := ids[e]
			if !seen {
				id = rune(len(ids))
				ids[e] = id
			}
			numbers[i] = id
		}
		return numbers
	}
	d := differ{a: number(a), b: number(b)}
	d.seen = make([]occurrence, len(ids))
	d.compare(approval.Hunk{BaseEnd: len(a), ProposedEnd: len(b)}, anchorRounds)
	return d.hunks
}

type differ struct {
	a, b  []rune
	seen  []occurrence // by element; all zero between calls of anchors
	hunks []approval.Hunk
}

type occurrence struct{ inA, inB, atB int32 }

func (d *differ) compare(h approval.Hunk, rounds int) {
	both := func() bool { return h.BaseStart < h.BaseEnd && h.ProposedStart < h.ProposedEnd }
	for both() && d.a[h.BaseStart] == d.b[h.ProposedStart] {
		h.BaseStart, h.ProposedStart = h.BaseStart+1, h.ProposedStart+1
	}
	for both() && d.a[h.BaseEnd-1] == d.b[h.ProposedEnd-1] {
		h.BaseEnd, h.ProposedEnd = h.BaseEnd-1, h.ProposedEnd-1
	}
	anchors, related := d.anchors(h)
	switch {
	case !related:
		d.add(h)
	case len(anchors) == 0 || rounds == 0:
		for _, e := range lcs.DiffRunes(d.a[h.BaseStart:h.BaseEnd], d.b[h.ProposedStart:h.ProposedEnd]) {
			d.add(approval.Hunk{
				BaseStart: h.BaseStart + e.Start, BaseEnd: h.BaseStart + e.End,
				ProposedStart: h.ProposedStart + e.ReplStart, ProposedEnd: h.ProposedStart + e.ReplEnd,
			})
		}
	default:
		for _, p := range anchors {
			d.compare(approval.Hunk{BaseStart: h.BaseStart, BaseEnd: p.a, ProposedStart: h.ProposedStart, ProposedEnd: p.b}, rounds-1)
			h.BaseStart, h.ProposedStart = p.a+1, p.b+1
		}
		d.compare(h, rounds-1)
	}
}

func (d *differ) add(h approval.Hunk) {
	if h.BaseStart < h.BaseEnd || h.ProposedStart < h.ProposedEnd {
		d.hunks = append(d.hunks, h)
	}
}

type pair struct{ a, b int }

// anchors returns the longest run, in the same order on both sides of h, of
// elements that occur once on each. Related is false if the sides share nothing.
func (d *differ) anchors(h approval.Hunk) (anchors []pair, related bool) {
	a, b := d.a[h.BaseStart:h.BaseEnd], d.b[h.ProposedStart:h.ProposedEnd]
	for _, id := range a {
		d.seen[id].inA++
	}
	for j, id := range b {
		d.seen[id].inB++
		d.seen[id].atB = int32(h.ProposedStart + j)
	}
	var unique []pair
	for i, id := range a {
		o := d.seen[id]
		related = related || o.inB > 0
		if o.inA == 1 && o.inB == 1 {
			unique = append(unique, pair{h.BaseStart + i, int(o.atB)})
		}
	}
	for _, side := range [...][]rune{a, b} {
		for _, id := range side {
			d.seen[id] = occurrence{}
		}
	}
	return longestRising(unique), related
}

// longestRising returns a longest subsequence of pairs in which b rises.
func longestRising(pairs []pair) []pair {
	var ends []int // ends[n] is the pair that ends the best run of n+1 so far
	before := make([]int, len(pairs))
	for i, p := range pairs {
		n := sort.Search(len(ends), func(n int) bool { return pairs[ends[n]].b > p.b })
		if n > 0 {
			before[i] = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, i)
		}
		ends[n] = i
	}
	run := make([]pair, len(ends))
	for n := len(ends) - 1; n >= 0; n-- {
		if run[n] = pairs[ends[n]]; n > 0 {
			ends[n-1] = before[ends[n]]
		}
	}
	return run
}
