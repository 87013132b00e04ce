package redact

import (
	"unicode/utf8"
)

// Ellipsis ends a text that was cut.
const Ellipsis = "…"

// lookahead is how far past a cut [Clip] reads to recognise a secret that the
// cut goes through. It keeps the cost of clipping independent of the text's size.
const lookahead = 8 << 10

// Clip shortens s to at most n bytes, the last of which are [Ellipsis] if it
// was longer. Every text that may hold a secret is shortened here.
//
// A cut can take away what marks a secret, as the "@" does in
// "postgres://app:hunter2@db", and nothing could mask the rest afterwards. So
// Clip masks a text before it cuts it. A text that fits comes back unchanged,
// and is masked by whoever shows it.
func Clip(s string, n int) string {
	if len(s) <= n {
		return s
	}
	n = max(n-len(Ellipsis), 0)
	kept := Head(s, n)
	var spans []span
	for _, sp := range find(Head(s, n+lookahead), "") {
		if sp.start < len(kept) {
			spans = append(spans, span{start: sp.start, end: min(sp.end, len(kept))})
		}
	}
	// A mask can be longer than its secret, so the text may have grown.
	return Head(cover(kept, spans), n) + Ellipsis
}

// Head returns the start of s that fits in n bytes and does not end inside a
// character. It is for dividing a text; to shorten one for people, use [Clip].
func Head(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for back := 1; back < utf8.UTFMax && n > 0 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}
