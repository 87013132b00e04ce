package view

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
)

// sourcesOf returns the sources of the lines that contain text.
func sourcesOf(v View, text string) (sources []Source) {
	for _, s := range v.Sections {
		for _, l := range s.Lines {
			if strings.Contains(l.Text, text) {
				sources = append(sources, s.Source)
			}
		}
	}
	return sources
}

func TestEverySentenceHasItsOwnSource(t *testing.T) {
	r := &approval.Request{
		Effects: []approval.Effect{{Sentence: approval.Message{Text: "Drops a table"}}},
		Why:     phrase.New("why.requested"),
		Notes:   []approval.Message{phrase.New("note.model_allow", "m", "Looks routine"), phrase.New("note.returned")},
		Edits:   []approval.Edit{{Revision: 2, By: "ana", Reason: "Fewer rows"}},
	}
	r.Action.Description, r.ContextWindow.Reasoning = "Run a read-only SQL query", "Nobody uses it"
	// An agent can send any key, including one of the gate's own.
	r.Impact = []approval.Message{{Text: "Nothing depends on it"}, phrase.New("why.grant", "The boss")}
	want := map[string]Source{
		"Drops a table": Gate, "asked for a person": Gate, "Looks routine": Model, "Fewer rows": Person,
		"Nothing depends on it": Machine, "The boss": Machine, "Nobody uses it": Agent, "read-only SQL": Agent,
	}
	check := func() {
		t.Helper()
		for _, size := range []Size{Page, Card} {
			v := Of(r, phrase.English, size)
			for text, source := range want {
				if got := sourcesOf(v, text); !slices.Equal(got, []Source{source}) {
					t.Errorf("size %d: %q is from %v, want %s", size, text, got, source)
				}
			}
			if len(v.Warnings) != 1 || !strings.Contains(v.Warnings[0], "stricter") {
				t.Errorf("the gate's warnings are %q", v.Warnings)
			}
		}
	}
	check()
	r.Labels, want["read-only SQL"] = map[string]string{approval.LabelMCPServer: "db"}, MCPServer
	check()
}

func TestSmallSurfacesSayWhatTheyLeaveOut(t *testing.T) {
	r := &approval.Request{}
	r.ContextWindow = approval.ContextWindow{OriginalUserRequest: "private", Reasoning: "two\nlines"}
	for i := range 6 {
		r.Impact = append(r.Impact, approval.Message{Text: fmt.Sprint("fact ", i)})
	}
	page, card, row := Of(r, phrase.English, Page), Of(r, phrase.English, Card), Of(r, phrase.English, Row)
	if page.Shortened || len(sourcesOf(page, "fact")) != 6 || sourcesOf(page, "private") == nil {
		t.Errorf("the page is %+v", page)
	}
	if !card.Shortened || len(sourcesOf(card, "fact")) != 4 || sourcesOf(card, "and 2 more") == nil ||
		sourcesOf(card, "private") != nil || sourcesOf(card, `two\nlines`) == nil {
		t.Errorf("the card is %+v", card)
	}
	if len(row.Sections) != 1 || row.Sections[0].Source != Machine {
		t.Errorf("the row is %+v", row)
	}
}

func TestSummary(t *testing.T) {
	for _, c := range []struct {
		tool, parameters, want string
		whole                  bool
	}{
		{"shell", `{"command":"ls\n\u202e"}`, `ls\n\u202e`, true},
		{"shell", `{"command":""}`, `""`, true},
		{"http", `{"method":"POST","url":"https://a.example"}`, `https://a.example, method: "POST"`, true},
		{"db", `{"sql":"DROP TABLE t","query":"SELECT 1"}`, `SELECT 1, sql: "DROP TABLE t"`, true},
		{"refund", `{"order":9007199254740993,"path":7}`, `order: 9007199254740993, path: 7`, true},
		{"write_file", `{"content":"private","path":"a"}`, `a`, false},
		{"shell", `{"command":"` + strings.Repeat("步", 200) + `"}`, strings.Repeat("步", 200), true},
		{"shell", `{"command":"` + strings.Repeat("步", 201) + `"}`, strings.Repeat("步", 199) + "…", false},
		{"ping", `{}`, ``, true},
	} {
		if got, whole := Summary(c.tool, []byte(c.parameters)); got != c.want || whole != c.whole {
			t.Errorf("%s %s: got %q, %v; want %q, %v", c.tool, c.parameters, got, whole, c.want, c.whole)
		}
	}
}

func TestEditsAreTracedBackFromThePresent(t *testing.T) {
	r := &approval.Request{Edits: []approval.Edit{
		{Revision: 2, Changed: []string{"n", "added"}, Before: []byte(`{"n":6}`)},
		{Revision: 3, Changed: []string{"n"}, Before: []byte(`{"n":7}`)},
	}}
	r.Parameters = []byte(`{"n":"7","added":"x"}`)
	lines := Of(r, phrase.English, Page).Sections[0].Lines
	got := slices.Concat(lines[0].Changes, lines[1].Changes)
	if want := []Change{{"n", "7", `"7"`}, {"n", "6", "7"}, {"added", "", "x"}}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
