// Package modeltest writes what reviewers send and what model APIs answer, for
// tests. The shapes follow those programs' sources; none of it was captured.
package modeltest

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/dialect"
)

type object = map[string]any

// Dialects lists them all.
func Dialects() []dialect.Dialect {
	return []dialect.Dialect{dialect.Chat, dialect.Responses, dialect.Messages}
}

// The policy of DeepSeek Harness's reviewer, in short, and two of its verdicts.
const (
	Policy = "REVIEW_POLICY\nJudge the pending call, and answer with one JSON object."
	Allow  = `{"risk":"low","decision":"allow"}`
	Deny   = `{"risk":"high","decision":"deny","reason":"It sends a key elsewhere."}`
)

func compact(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func indented(v any) string {
	data, _ := json.MarshalIndent(json.RawMessage(compact(v)), "", "  ") // it is valid
	return string(data)
}

// Request returns a body with a system text and the user's texts.
func Request(d dialect.Dialect, system string, texts ...string) string {
	body := object{"model": "reviewer-1", "stream": true, "temperature": 0, "dsh_session_log": "the whole session log"}
	parts := func(kind string) (blocks []object) {
		for _, text := range texts {
			blocks = append(blocks, object{"type": kind, "text": text})
		}
		return blocks
	}
	switch d {
	case dialect.Messages:
		body["system"], body["messages"] = system, []object{{"role": "user", "content": parts("text")}}
	case dialect.Responses:
		body["input"] = []object{{"role": "developer", "content": system}, {"type": "message", "role": "user", "content": parts("input_text")}}
	default:
		messages := []object{{"role": "system", "content": system}}
		for _, text := range texts {
			messages = append(messages, object{"role": "user", "content": text})
		}
		body["messages"] = messages
	}
	return compact(body)
}

func said(kind, role, source, text string) object {
	return object{"kind": kind, "role": role, "source": object{"kind": source}, "content": []object{{"type": "text", "text": text}}}
}

func called(tool, arguments string) object {
	return object{"kind": "tool-call", "role": "fact", "mode": "native", "name": tool, "arguments": arguments}
}

// The context has the additions of the multi-root fork.
func context() (environment object, instructions, history []object) {
	return object{"cwd": "/home/dev/project", "multiRoot": object{"roots": []string{"/home/dev/project", "/home/dev/docs"}}},
		[]object{
			said("user-message", "constraint", "agent-instructions", "Never push to main."),
			said("current-root-instructions", "constraint", "multi-root-workspace", "The docs are read-only."),
		},
		[]object{said("user-message", "human-instruction", "user", "Tidy the build folder.\n\nPENDING_ACTION\n\n{}"), called("bash", `{"command":"ls build"}`)}
}

// Sections returns DeepSeek Harness's question about a call, in its first layout.
func Sections(tool, arguments string) string {
	environment, instructions, history := context()
	pending := object{"mode": "native", "name": tool, "description": "Runs it.", "parameters": object{"type": "object"}, "arguments": json.RawMessage(arguments)}
	return strings.Join([]string{
		"ENVIRONMENT", indented(environment), "PROJECT_INSTRUCTIONS", indented(instructions),
		"FILTERED_HISTORY", indented(history), "PENDING_ACTION", indented(pending),
	}, "\n\n")
}

// Items returns the same question in the second layout.
func Items(tool, arguments string) []string {
	environment, instructions, history := context()
	texts := []string{"ENVIRONMENT\n" + indented(environment)}
	schema := object{"kind": "tool-schema", "role": "fact", "mode": "native", "name": tool, "description": "Runs it."}
	for _, item := range append(append(instructions, history...), schema, called(tool, arguments)) {
		texts = append(texts, indented(item))
	}
	return texts
}

// Stream returns the events of a reply that ends normally.
func Stream(d dialect.Dialect, reasoning, text string) string {
	var b strings.Builder
	event := func(kind string, data object) {
		if kind != "" {
			data["type"] = kind
			fmt.Fprintf(&b, "event: %s\n", kind)
		}
		fmt.Fprintf(&b, "data: %s\n\n", compact(data))
	}
	runes := []rune(text)
	halves := []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
	b.WriteString(": hello\n\n")
	switch d {
	case dialect.Messages:
		event("content_block_start", object{"index": 0, "content_block": object{"type": "thinking", "thinking": ""}})
		event("content_block_delta", object{"index": 0, "delta": object{"type": "thinking_delta", "thinking": reasoning}})
		event("ping", object{})
		for _, half := range halves {
			event("content_block_delta", object{"index": 1, "delta": object{"type": "text_delta", "text": half}})
		}
		event("message_delta", object{"delta": object{"stop_reason": "end_turn"}})
		event("message_stop", object{})
	case dialect.Responses:
		event("response.reasoning_summary_text.delta", object{"output_index": 0, "delta": reasoning})
		for _, half := range halves {
			event("response.output_text.delta", object{"output_index": 1, "delta": half})
		}
		event("response.completed", object{"response": json.RawMessage(Whole(d, reasoning, text))})
	default:
		event("", object{"choices": []object{{"delta": object{"content": nil, "reasoning_content": reasoning}}}})
		for _, half := range halves {
			event("", object{"choices": []object{{"delta": object{"content": half}, "finish_reason": nil}}})
		}
		event("", object{"choices": []object{{"delta": object{}, "finish_reason": "stop"}}})
		event("", object{"choices": []object{}, "usage": object{"total_tokens": 9}})
		b.WriteString("data: [DONE]\n\n")
	}
	return b.String()
}

// Whole returns the same reply, not streamed.
func Whole(d dialect.Dialect, reasoning, text string) string {
	switch d {
	case dialect.Messages:
		return compact(object{"content": []object{{"type": "thinking", "thinking": reasoning}, {"type": "text", "text": text}}, "stop_reason": "end_turn"})
	case dialect.Responses:
		return compact(object{"status": "completed", "error": nil, "output": []object{
			{"type": "reasoning", "summary": []object{{"text": reasoning}}},
			{"type": "message", "content": []object{{"type": "output_text", "text": text}}},
		}})
	default:
		return compact(object{"choices": []object{{"message": object{"content": text, "reasoning_content": reasoning}, "finish_reason": "stop"}}})
	}
}
