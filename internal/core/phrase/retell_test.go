package phrase

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestRetell(t *testing.T) {
	for text, want := range map[string]string{
		"request ab12 was already rejected by ben":                                              "请求 ab12 已拒绝（由 ben 决定）",
		"request ab12 has expired. Nobody decided in time. To put it back: fermata reopen ab12": "请求 ab12 已过期。无人在时限内作出决定。如需重新审批：fermata reopen ab12",
		"the policy denies the edited call. The rule {2} denies it.":                            "策略禁止修改后的调用。规则 {2} 禁止此调用。",
		"Cancelled by the agent.":                                                               "已由 智能体 撤回。",
		"Nobody decided in time. Or did they?":                                                  "Nobody decided in time. Or did they?",
		"careful: this is what a person has written":                                            "careful: this is what a person has written",
	} {
		if got := Chinese.Retell(text); got != want || English.Retell(text) != text {
			t.Errorf("%q is retold as %q, want %q", text, got, want)
		}
	}
}

func TestValuesAreSaidInChineseToo(t *testing.T) {
	m := New("why.below", "low", "prod", "high")
	if got, want := Chinese.Say(m), "风险为低，而生产环境从高风险起才需要审批。"; got != want || m.Text != "The risk is low, and prod asks from high." {
		t.Errorf("got %q and %q, want %q", m.Text, got, want)
	}
}

func TestTheCodeStillSaysWhatIsRetold(t *testing.T) {
	var source strings.Builder
	err := filepath.WalkDir("../..", func(path string, d fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || d.Name() == "retell.go" {
			return err
		}
		text, err := os.ReadFile(path)
		source.Write(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	// These sentences are put together from parts.
	pieces := regexp.MustCompile(`\{[1-9]\}|\(|\)|there is no `)
	for _, s := range unkeyed() {
		for _, words := range pieces.Split(s.en, -1) {
			if !strings.Contains(source.String(), words) {
				t.Errorf("the code no longer says %q, of %q", words, s.en)
			}
		}
	}
}
