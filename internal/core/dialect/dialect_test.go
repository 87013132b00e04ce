package dialect_test

import (
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/dialect"
	"github.com/fermata-gate/fermata/internal/testing/modeltest"
)

func streamed(d dialect.Dialect, body string) dialect.Reply {
	return d.ReadReply(dialect.Response{Status: 200, ContentType: "text/event-stream; charset=utf-8", Body: []byte(body)})
}

func TestEveryWayOfWritingAReplyReadsTheSame(t *testing.T) {
	want := dialect.Reply{Text: "允许 ok", Reasoning: "想一想", Tidy: true, Ending: approval.EndStop}
	for _, d := range modeltest.Dialects() {
		stream := modeltest.Stream(d, want.Reasoning, want.Text)
		for name, got := range map[string]dialect.Reply{
			"streamed":      streamed(d, stream),
			"CRLF":          streamed(d, strings.ReplaceAll(stream, "\n", "\r\n")),
			"CR":            streamed(d, strings.ReplaceAll(stream, "\n", "\r")),
			"BOM":           streamed(d, "\ufeff"+strings.TrimPrefix(stream, ": hello\n\n")),
			"several lines": streamed(d, strings.ReplaceAll(stream, "data: {", "data:{\ndata: ")),
			"unknown event": streamed(d, "data: {\"type\":\"novel\"}\n\n"+stream),
			"whole":         d.ReadReply(dialect.Response{Status: 200, Body: []byte(modeltest.Whole(d, want.Reasoning, want.Text))}),
			"hung up after": d.ReadReply(dialect.Response{Status: 200, ContentType: "text/event-stream", Body: []byte(stream), Cut: approval.EndCancelled}),
		} {
			if got != want {
				t.Errorf("%s, %s: got %+v", d, name, got)
			}
		}
	}
}

func TestAStreamCutAnywhereIsTruncated(t *testing.T) {
	for _, d := range modeltest.Dialects() {
		whole := modeltest.Allow
		stream := modeltest.Stream(d, "想", whole)
		for n := range len(stream) - 1 {
			if got := streamed(d, stream[:n]); got.Ending != approval.EndTruncated || !strings.HasPrefix(whole, got.Text) {
				t.Fatalf("%s cut at %d: %+v", d, n, got)
			}
		}
	}
}

func TestOtherEndings(t *testing.T) {
	for _, c := range []struct {
		d        dialect.Dialect
		old, new string
		want     approval.Ending
	}{
		{dialect.Chat, `"stop"`, `"length"`, approval.EndLength},
		{dialect.Chat, `"stop"`, `null`, approval.EndError},
		{dialect.Chat, `"stop"`, `"content_filter"`, approval.EndRefusal},
		{dialect.Chat, `"content":null`, `"refusal":"no"`, approval.EndRefusal},
		{dialect.Chat, `"choices":[],`, `"error":{"message":"overloaded"},`, approval.EndError},
		{dialect.Chat, `"choices":[],`, `oops`, approval.EndUnreadable},
		{dialect.Messages, `end_turn`, `max_tokens`, approval.EndLength},
		{dialect.Messages, `end_turn`, `tool_use`, approval.EndToolCalls},
		{dialect.Messages, `"type":"ping"`, `"type":"error","error":{"message":"overloaded"}`, approval.EndError},
		{dialect.Responses, `"response.completed"`, `"response.failed"`, approval.EndError},
		{dialect.Responses, `"error":null`, `"incomplete_details":{"reason":"max_output_tokens"}`, approval.EndLength},
		{dialect.Responses, `"type":"reasoning"`, `"type":"function_call"`, approval.EndToolCalls},
	} {
		if got := streamed(c.d, strings.Replace(modeltest.Stream(c.d, "hm", modeltest.Allow), c.old, c.new, 1)); got.Ending != c.want || got.Fault == "" {
			t.Errorf("%s with %s: got %+v, want %s", c.d, c.new, got, c.want)
		}
	}
}

func TestTwoBlocksOfTextAreUntidy(t *testing.T) {
	if got := streamed(dialect.Messages, strings.Replace(modeltest.Stream(dialect.Messages, "", "ab"), `"index":1`, `"index":2`, 1)); got.Tidy || got.Text != "ab" {
		t.Errorf("got %+v", got)
	}
}

func FuzzReadReply(f *testing.F) {
	for _, d := range modeltest.Dialects() {
		f.Add([]byte(modeltest.Stream(d, "hm", modeltest.Deny)))
		f.Add([]byte(modeltest.Whole(d, "hm", modeltest.Deny)))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, d := range modeltest.Dialects() {
			for _, media := range []string{"text/event-stream", "application/json"} {
				got := d.ReadReply(dialect.Response{Status: 200, ContentType: media, Body: body})
				if got.Ending == "" || (got.Ending == approval.EndStop) != (got.Fault == "") || len(got.Text)+len(got.Reasoning) > len(body) {
					t.Fatalf("%s as %s: %+v", d, media, got)
				}
			}
			if text := string(body); !strings.Contains(text, "\r") && streamed(d, text).Text != streamed(d, strings.ReplaceAll(text, "\n", "\r\n")).Text {
				t.Fatalf("%s: CRLF changes the text", d)
			}
		}
	})
}
