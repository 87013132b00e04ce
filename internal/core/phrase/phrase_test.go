package phrase

import (
	"regexp"
	"slices"
	"testing"

	"github.com/fermata-gate/fermata/approval"
)

func TestBothLanguagesTakeTheSameArguments(t *testing.T) {
	placeholder := regexp.MustCompile(`\{[1-9]`)
	used := func(s string) []string {
		return slices.Compact(slices.Sorted(slices.Values(placeholder.FindAllString(s, -1))))
	}
	seen := map[string]bool{}
	for _, c := range everyCatalog() {
		for key, s := range c {
			if seen[key] {
				t.Errorf("%s is in two catalogs", key)
			}
			seen[key] = true
			if s.en == "" || s.zh == "" || !slices.Equal(used(s.en), used(s.zh)) {
				t.Errorf("%s: %q and %q do not match", key, s.en, s.zh)
			}
		}
	}
}

func TestSay(t *testing.T) {
	m := New("why.rule_says", "{2}", "100% {x}")
	if want := "The rule {2} says: 100% {x}"; m.Text != want {
		t.Errorf("English: got %q, want %q", m.Text, want)
	}
	if got, want := Chinese.Say(m), "规则 {2}：100% {x}"; got != want {
		t.Errorf("Chinese: got %q, want %q", got, want)
	}
	if got := Chinese.Say(approval.Message{Key: "from.a.later.version", Text: "as stored"}); got != "as stored" {
		t.Errorf("unknown key: got %q", got)
	}
}
