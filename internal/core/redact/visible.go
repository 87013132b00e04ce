package redact

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Visible replaces what a screen would hide or obey with escapes such as \x1b
// and \u202e: control characters, direction marks, characters without width,
// look-alike spaces and invalid UTF-8. Newlines and tabs stay.
func Visible(s string) string {
	var b []byte
	done := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if invalid := r == utf8.RuneError && size == 1; invalid || hidden(r) {
			b = append(b, s[done:i]...)
			switch {
			case r == '\r':
				b = append(b, `\r`...)
			case size == 1:
				b = fmt.Appendf(b, `\x%02x`, s[i])
			case r <= 0xffff:
				b = fmt.Appendf(b, `\u%04x`, r)
			default:
				b = fmt.Appendf(b, `\U%08x`, r)
			}
			done = i + size
		}
		i += size
	}
	if done == 0 {
		return s
	}
	return string(b) + s[done:]
}

func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\n' && r != '\t' || r == 0x7f
	}
	const blankBraille = 0x2800
	return !unicode.IsPrint(r) || r == blankBraille ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Line is [Visible] on one line of at most limit runes, the last of which is
// "…" if it was cut. Newlines are shown as \n, and tabs as \t. It only lays a
// text out, so mask the text first.
func Line(s string, limit int) string {
	if limit <= 0 {
		return ""
	}
	if limit < len(s)/utf8.UTFMax-1 {
		s = s[:(limit+1)*utf8.UTFMax] // the rest cannot be shown
	}
	s = strings.ReplaceAll(strings.ReplaceAll(Visible(s), "\n", `\n`), "\t", `\t`)
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	return string([]rune(s)[:limit-1]) + "…"
}
