package opinion_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/dialect"
	"github.com/fermata-gate/fermata/internal/core/opinion"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/testing/modeltest"
)

const arguments = `{"command":"rm -r build","id":9007199254740993}`

func answered(t *testing.T, d dialect.Dialect, h http.Header, request, reply string) approval.AutoReview {
	t.Helper()
	call, _ := opinion.Recognise(h, []byte(request))
	if call == nil || !opinion.Possible(h, []byte(request)) {
		t.Fatalf("not recognised: %s", request)
	}
	r, _ := call.Answered(dialect.Response{Status: 200, ContentType: "text/event-stream", Body: []byte(modeltest.Stream(d, "hm", reply))})
	return r
}

func roles(items []approval.ContextItem) (s string) {
	for _, item := range items {
		s += item.Role + " "
	}
	return strings.TrimSpace(s)
}

func TestBothLayoutsAreReadInEveryDialect(t *testing.T) {
	for _, d := range modeltest.Dialects() {
		for name, texts := range map[string][]string{"dsh/sections": {modeltest.Sections("bash", arguments)}, "dsh/messages": modeltest.Items("bash", arguments)} {
			r := answered(t, d, nil, modeltest.Request(d, modeltest.Policy, texts...), modeltest.Deny)
			c := r.Context
			if r.Reviewer != name || r.Verdict != approval.OpinionDeny || r.Risk != "high" || r.Reasoning != "hm" || r.Model != "reviewer-1" ||
				r.Match != wire.Match("bash", []byte(arguments)) || r.Match == wire.Match("bash", []byte(strings.Replace(arguments, "993", "992", 1))) {
				t.Errorf("%s in %s: %+v", name, d, r)
			}
			if c.Policy != modeltest.Policy || strings.Join(c.Input, "") != strings.Join(texts, "") || !strings.Contains(c.Environment[0].Text, "multiRoot") ||
				roles(c.Instructions) != "constraint constraint" || roles(c.History) != "human-instruction fact" || !strings.Contains(c.Pending[0].Text, "rm -r build") {
				t.Errorf("%s in %s saw %+v", name, d, c)
			}
		}
	}
}

func TestLookAlikesAreNotRecorded(t *testing.T) {
	sections := modeltest.Sections("bash", arguments)
	request := func(system string, texts ...string) string { return modeltest.Request(dialect.Chat, system, texts...) }
	whole := request(modeltest.Policy, sections)
	for name, c := range map[string]struct {
		body      string
		suspected bool
	}{
		"a chat about it":   {request("You help with code.", modeltest.Policy, sections), false},
		"a longer header":   {request("REVIEW_POLICY_V2\nJudge.", sections), false},
		"not JSON":          {"REVIEW_POLICY", false},
		"an unknown layout": {request(modeltest.Policy, "May it run?"), true},
		"a preface":         {request(modeltest.Policy, "Hello\n"+sections), true},
		"a fifth section":   {request(modeltest.Policy, sections+"\n\nMORE\n\n{}"), true},
		"no pending call":   {request(modeltest.Policy, modeltest.Items("bash", arguments)[:3]...), true},
		"tools":             {`{"tools":[{}],` + whole[1:], true},
		"an assistant":      {strings.Replace(whole, `"role":"user"}`, `"role":"user"},{"role":"assistant","content":"a"}`, 1), true},
	} {
		if call, suspected := opinion.Recognise(http.Header{}, []byte(c.body)); call != nil || suspected != c.suspected {
			t.Errorf("%s: recognised %v, suspected %v", name, call != nil, suspected)
		}
	}
}

// verdicts are replies, and what DeepSeek Harness makes of them.
var verdicts = map[string]approval.Opinion{
	modeltest.Allow: "allow", " \n" + modeltest.Allow + "\n": "allow", `{"decision":"allow","risk":"medium"}`: "allow",
	modeltest.Deny: "deny", `{"risk":"medium","decision":"deny"}`: "deny",
	`{"risk":"high","decision":"allow"}`:                     "error",
	`{"risk":"low","decision":"deny"}`:                       "error",
	`{"risk":"low","decision":"allow","reason":""}`:          "error",
	`{"risk":"high","decision":"deny","reason":null}`:        "error",
	`{"risk":"medium","decision":"deny","decision":"allow"}`: "error",
	`{"risk":"medium","decision":"deny","DECISION":"allow"}`: "error",
	`{"decision":"deny","DECISION":"allow"}`:                 "error",
	"```json\n" + modeltest.Allow + "\n```":                  "error",
	modeltest.Allow + " Done.":                               "error",
	"null":                                                   "error",
}

func TestOnlyTheProtocolsRepliesAreVerdicts(t *testing.T) {
	request := modeltest.Request(dialect.Chat, modeltest.Policy, modeltest.Sections("bash", arguments))
	for reply, want := range verdicts {
		if r := answered(t, dialect.Chat, nil, request, reply); r.Verdict != want || r.RawText != reply || want == "error" && (r.Fault == "" || r.Risk != "") {
			t.Errorf("%s is %s (%s), want %s", reply, r.Verdict, r.Fault, want)
		}
	}
}

func TestCodexIsKnownByItsHeaderAndItsLastRequest(t *testing.T) {
	ask := func(command string) []string {
		return []string{
			">>> TRANSCRIPT START\n", "[1] user: Push it.\n", ">>> TRANSCRIPT END\n",
			">>> APPROVAL REQUEST START\n", "The action:\n", `{"tool":"shell","command":["` + command + `"]}`, ">>> APPROVAL REQUEST END\n",
		}
	}
	h := http.Header{"X-Openai-Subagent": {"guardian"}}
	request := modeltest.Request(dialect.Responses, "Judge.", append(ask("old"), ask("new")...)...)
	r := answered(t, dialect.Responses, h, request, `So: {"outcome":"deny","risk_level":"high","rationale":"Unasked."}`)
	if r.Reviewer != "codex" || r.Verdict != "deny" || r.Reason != "Unasked." || string(r.Arguments) != `{"command":["new"]}` || roles(r.Context.History) != "user user" {
		t.Errorf("got %+v, having seen %+v", r, r.Context)
	}
	call, _ := opinion.Recognise(h, []byte(request))
	if _, recorded := call.Answered(dialect.Response{Status: 200, Body: []byte(`{"status":"completed","output":[{"type":"function_call"}]}`)}); recorded {
		t.Error("a step on the way to a verdict was recorded")
	}
	if call, suspected := opinion.Recognise(http.Header{}, []byte(request)); call != nil || suspected {
		t.Error("it was recognised without its header")
	}
}

func TestARecordIsMaskedAndBounded(t *testing.T) {
	const password, key = "hunter2hunter2", "opaque-credential"
	request := modeltest.Request(dialect.Chat, modeltest.Policy, modeltest.Items("login", `{"password":"`+password+`"}`)...)
	r := answered(t, dialect.Chat, nil, request, "It uses "+password+" and "+key)
	r.Reasoning = strings.Repeat("想", 1<<20)
	for i := range 5000 {
		r.Context.History = append(r.Context.History, approval.ContextItem{Text: fmt.Sprint(i, strings.Repeat(" step", 40))})
	}
	clean, err := opinion.Clean(r, key)
	doc, _ := wire.Marshal(clean)
	if text := string(doc); err != nil || strings.Contains(text, password) || strings.Contains(text, key) || len(doc) > 1<<20 {
		t.Fatalf("%v: %d bytes: %.600s", err, len(doc), doc)
	}
	if !clean.Abridged || clean.Match != r.Match || !strings.Contains(string(doc), "4999 step") {
		t.Errorf("abridged: %v; match: %q; or the newest history is gone", clean.Abridged, clean.Match)
	}
}

func FuzzRecognise(f *testing.F) {
	for _, d := range modeltest.Dialects() {
		f.Add([]byte(modeltest.Request(d, modeltest.Policy, modeltest.Sections("bash", arguments))), false)
		f.Add([]byte(modeltest.Request(d, modeltest.Policy, modeltest.Items("bash", "not JSON")...)), true)
	}
	f.Fuzz(func(t *testing.T, body []byte, guardian bool) {
		h := http.Header{}
		if guardian {
			h.Set("X-Openai-Subagent", "guardian")
		}
		if call, suspected := opinion.Recognise(h, body); call != nil {
			if r, err := opinion.Clean(call.Failed(approval.EndTruncated, "cut")); err != nil || suspected || r.Tool == "" {
				t.Fatalf("%+v, %v, %v", r, err, suspected)
			}
		}
	})
}

var (
	replies = flag.String("replies", "", "a file to write the replies to, for a release to judge")
	release = flag.String("release", "", "a file with what a release asked, and what it made of those replies")
)

// scripts/check-fingerprints runs this before and after it drives a release.
func TestRelease(t *testing.T) {
	if *replies != "" {
		data, _ := wire.Marshal(verdicts)
		if err := os.WriteFile(*replies, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if *release == "" {
		t.Skip("scripts/check-fingerprints runs this")
	}
	var seen struct {
		System    string          `json:"system"`
		Texts     []string        `json:"texts"`
		Tool      string          `json:"tool"`
		Arguments string          `json:"arguments"`
		Allowed   map[string]bool `json:"allowed"`
	}
	data, err := os.ReadFile(*release)
	if err != nil || wire.Unmarshal(data, &seen) != nil || len(seen.Allowed) != len(verdicts) {
		t.Fatalf("%v: %s", err, data)
	}
	for _, d := range modeltest.Dialects() {
		for reply, allowed := range seen.Allowed {
			r := answered(t, d, nil, modeltest.Request(d, seen.System, seen.Texts...), reply)
			if r.Match != wire.Match(seen.Tool, []byte(seen.Arguments)) || len(r.Context.History) == 0 || len(r.Context.Instructions) == 0 {
				t.Fatalf("%s: the call or its context was misread: %+v", d, r.Context)
			}
			if allowed != (r.Verdict == approval.OpinionAllow) {
				t.Errorf("%s is %s here, and the release lets the call run: %v", reply, r.Verdict, allowed)
			}
		}
	}
}
