package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A step is one reply of the scripted model: what it says, then a tool call.
// Its args are an object or, for a tool that takes free text, a string.
type step struct {
	say, tool string
	args      any
}

// A model plays a script over the APIs of Anthropic, OpenAI and Google.
type model struct {
	url string

	mu      sync.Mutex
	script  []step
	replies int
	heard   strings.Builder
	offered map[string]bool
}

func (w *world) newModel() *model {
	m := &model{offered: map[string]bool{}}
	server := httptest.NewServer(m)
	w.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *model) play(script ...step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script = script
	m.heard.Reset()
}

// told reports whether the client has sent the model a text.
func (m *model) told(text string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Contains(m.heard.String(), text)
}

type offer struct {
	Name         string  `json:"name"`
	Function     *offer  `json:"function"`
	Declarations []offer `json:"functionDeclarations"`
	// Tools are those of a namespace.
	Tools []offer `json:"tools"`
}

// note records tools under the names with which they reach a hook.
func (m *model) note(namespace string, offers []offer) {
	for _, o := range offers {
		if m.note("", o.Declarations); o.Function != nil {
			o = *o.Function
		}
		if len(o.Tools) > 0 {
			m.note(strings.TrimPrefix(o.Name, "functions"), o.Tools)
		} else if o.Name != "" {
			m.offered[namespace+o.Name] = true
		}
	}
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct {
		Tools  []offer `json:"tools"`
		Stream bool    `json:"stream"`
		Input  []struct {
			Tools []offer `json:"tools"`
		} `json:"input"`
	}
	if wire.Unmarshal(body, &request) != nil {
		http.NotFound(w, r)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.heard.Write(body)
	m.note("", request.Tools)
	for _, item := range request.Input {
		m.note("", item.Tools)
	}
	m.replies++
	id := fmt.Sprint("call_", m.replies)
	next := step{say: "done"}
	// Titles and summaries are asked for without tools.
	if (len(request.Tools) > 0 || strings.Contains(string(body), `"additional_tools"`)) && len(m.script) > 0 {
		next, m.script = m.script[0], m.script[1:]
	}

	w.Header().Set("Content-Type", "text/event-stream")
	named := func(name string, data object) {
		data["type"] = name
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", name, jsonOf(data))
	}
	unnamed := func(data object) { fmt.Fprintf(w, "data: %s\n\n", jsonOf(data)) }
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		next.asMessage(id, named)
	case strings.HasSuffix(path, "/responses"):
		next.asResponse(id, named)
	case strings.HasSuffix(path, ":streamGenerateContent"):
		next.asCandidate(unnamed)
	case strings.HasSuffix(path, "/chat/completions") && request.Stream:
		next.asChunks(id, unnamed)
		fmt.Fprint(w, "data: [DONE]\n\n")
	default:
		http.NotFound(w, r)
	}
}

func (s step) asMessage(id string, send func(string, object)) {
	usage := object{"input_tokens": 1, "output_tokens": 1}
	send("message_start", object{"message": object{"id": "msg_" + id, "type": "message", "role": "assistant", "model": "m", "content": []any{}, "usage": usage}})
	index, stop := 0, "end_turn"
	block := func(start, delta object) {
		send("content_block_start", object{"index": index, "content_block": start})
		send("content_block_delta", object{"index": index, "delta": delta})
		send("content_block_stop", object{"index": index})
		index++
	}
	if s.say != "" {
		block(object{"type": "text", "text": ""}, object{"type": "text_delta", "text": s.say})
	}
	if s.tool != "" {
		stop = "tool_use"
		block(object{"type": "tool_use", "id": id, "name": s.tool, "input": object{}}, object{"type": "input_json_delta", "partial_json": jsonOf(s.args)})
	}
	send("message_delta", object{"delta": object{"stop_reason": stop}, "usage": usage})
	send("message_stop", object{})
}

func (s step) asResponse(id string, send func(string, object)) {
	send("response.created", object{"response": object{"id": id}})
	item := func(o object) { send("response.output_item.done", object{"item": o}) }
	if s.say != "" {
		item(object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": s.say}}})
	}
	if text, ok := s.args.(string); ok {
		item(object{"type": "custom_tool_call", "call_id": id, "name": s.tool, "input": text})
	} else if s.tool != "" {
		called := object{"type": "function_call", "call_id": id, "name": s.tool, "arguments": jsonOf(s.args)}
		if namespace, name, ok := strings.Cut(s.tool, "."); ok {
			called["namespace"], called["name"] = namespace, name
		}
		item(called)
	}
	send("response.completed", object{"response": object{"id": id, "usage": object{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}})
}

func (s step) asCandidate(send func(object)) {
	var parts []object
	if s.say != "" {
		parts = append(parts, object{"text": s.say})
	}
	if s.tool != "" {
		parts = append(parts, object{"functionCall": object{"name": s.tool, "args": s.args}})
	}
	send(object{
		"candidates":    []object{{"content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
	})
}

func (s step) asChunks(id string, send func(object)) {
	delta, finish := object{"role": "assistant", "content": s.say}, "stop"
	if s.tool != "" {
		finish = "tool_calls"
		delta["tool_calls"] = []object{{"index": 0, "id": id, "type": "function", "function": object{"name": s.tool, "arguments": jsonOf(s.args)}}}
	}
	for _, choice := range []object{{"index": 0, "delta": delta}, {"index": 0, "delta": object{}, "finish_reason": finish}} {
		send(object{
			"id": id, "object": "chat.completion.chunk", "model": "m", "choices": []object{choice},
			"usage": object{"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
		})
	}
}
