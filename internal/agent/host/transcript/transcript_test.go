package transcript_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/internal/agent/host/transcript"
)

func TestTheLastRequestAndTheCurrentReasonAreFound(t *testing.T) {
	const (
		earlier = `{"type":"user","message":{"content":"Say hello"}}` + "\n"
		request = `{"type":"user","message":{"content":[{"type":"text","text":"<system-reminder>x</system-reminder>"},{"type":"text","text":"Free some space"}]}}` + "\n"
		meta    = `{"type":"user","isMeta":true,"message":{"content":"A skill's text"}}` + "\n"
		reason  = `{"type":"assistant","message":{"content":[{"type":"text","text":"It is unused."}]}}` + "\n"
	)
	result := `{"type":"user","message":{"content":[{"type":"tool_result","content":"` + strings.Repeat("x", 200<<10) + `"}]}}` + "\n"
	for name, c := range map[string]struct{ text, request, reason string }{
		"just asked":         {earlier + request + reason, "Free some space", "It is unused."},
		"far back":           {earlier + request + result + meta + reason + `{"half a li`, "Free some space", "It is unused."},
		"about another call": {request + reason + result, "Free some space", ""},
		"not a transcript":   {"\x00\x01", "", ""},
	} {
		file := transcript.File{Path: filepath.Join(t.TempDir(), "t.jsonl"), Read: transcript.Claude}
		if err := os.WriteFile(file.Path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := file.Context(); got.OriginalUserRequest != c.request || got.Reasoning != c.reason {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestEachFormatTellsUserAgentAndResultApart(t *testing.T) {
	for _, c := range []struct {
		read func([]byte) transcript.Line
		text string
		want transcript.Line
	}{
		{transcript.Codex, `{"payload":{"role":"user","content":[{"type":"input_text","text":"Go"}]}}`, transcript.Line{User: "Go"}},
		{transcript.Codex, `{"payload":{"role":"assistant","content":[{"text":"Why"}]}}`, transcript.Line{Agent: "Why"}},
		{transcript.Codex, `{"payload":{"role":"developer","content":[{"text":"Rules"}]}}`, transcript.Line{}},
		{transcript.Codex, `{"payload":{"type":"function_call_output"}}`, transcript.Line{Result: true}},
		{transcript.Gemini, `{"type":"user","content":[{"text":"Go"}]}`, transcript.Line{User: "Go"}},
		{transcript.Gemini, `{"type":"gemini","content":"Why"}`, transcript.Line{Agent: "Why"}},
		{transcript.Gemini, `{"type":"user","content":[{"functionResponse":{}}]}`, transcript.Line{Result: true}},
	} {
		if got := c.read([]byte(c.text)); got != c.want {
			t.Errorf("%s is %+v, want %+v", c.text, got, c.want)
		}
	}
}
