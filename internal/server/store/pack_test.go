package store

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPackingLosesNothing(t *testing.T) {
	pieces := append([]string{`"`, `:`, `:[`, `\"`, `":"a long value"`, `":["a long value"`, `":"another value"`, "é",
		`":"` + strings.Repeat("0f", 16) + `"`, `":"` + strings.Repeat("0F", 16) + `"`}, phrases[:]...)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 300).Draw(t, "pieces"), "")
		if packed := pack(text); unpack(packed) != text || unpack(text) != text || len(packed) > len(text) {
			t.Fatalf("%q packs to %q, and comes back as %q", text, packed, unpack(packed))
		}
	})
}
