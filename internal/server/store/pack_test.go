package store

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fermata-gate/fermata/internal/core/wire"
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

func TestStoredCodesKeepTheirMeaning(t *testing.T) {
	const format13, digest = 56, "a03268c4c65a4918a2eda835c3504f5b35e5100bcf94c7eb44752ad2fb41008a"
	if got := wire.Digest(phrases[:format13]...); got != digest || len(phrases) > maxCodes {
		t.Errorf("the phrases have the digest %s", got)
	}
}
