package redact

import (
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// VisibleJSON is [Visible] for valid JSON: it uses JSON's own escapes, so the
// result means the same as data.
func VisibleJSON(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r < ' ' || !hidden(r) { // below the space, JSON allows only spacing
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}
