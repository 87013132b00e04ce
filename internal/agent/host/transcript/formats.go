package transcript

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Claude reads a line of Claude Code's transcript.
func Claude(text []byte) Line {
	// Results are most of a transcript, and need no parsing.
	if bytes.Contains(text, []byte(`"type":"tool_result"`)) {
		return Line{Result: true}
	}
	var l struct {
		Type    string `json:"type"`
		Meta    bool   `json:"isMeta"`
		Summary bool   `json:"isCompactSummary"`
		Message struct {
			Content json.RawMessage `json:"content"`
		} `json:"message"`
	}
	if wire.Unmarshal(text, &l) != nil || l.Meta || l.Summary {
		return Line{}
	}
	return said(l.Type, l.Message.Content)
}

// Codex reads a line of Codex's rollout file.
func Codex(text []byte) Line {
	if bytes.Contains(text, []byte(`_call_output"`)) {
		return Line{Result: true}
	}
	var l struct {
		Payload struct {
			Role    string          `json:"role"`
			Content json.RawMessage `json:"content"`
		} `json:"payload"`
	}
	if wire.Unmarshal(text, &l) != nil {
		return Line{}
	}
	return said(l.Payload.Role, l.Payload.Content)
}

// Gemini reads a line of Gemini CLI's chat file.
func Gemini(text []byte) Line {
	if bytes.Contains(text, []byte(`"functionResponse":`)) {
		return Line{Result: true}
	}
	var l struct {
		Type    string          `json:"type"`
		Content json.RawMessage `json:"content"`
	}
	if wire.Unmarshal(text, &l) != nil {
		return Line{}
	}
	return said(l.Type, l.Content)
}

// said reads a message whose content is a string or a list of parts.
func said(role string, content json.RawMessage) Line {
	parts := make([]struct {
		Text string `json:"text"`
	}, 1)
	if wire.Unmarshal(content, &parts[0].Text) != nil && wire.Unmarshal(content, &parts) != nil {
		return Line{}
	}
	var texts []string
	for _, part := range parts {
		// Hosts add notes of their own in the user's name, inside tags.
		text := strings.TrimSpace(part.Text)
		if text != "" && (!strings.HasPrefix(text, "<") || !strings.HasSuffix(text, ">")) {
			texts = append(texts, text)
		}
	}
	switch role {
	case "user":
		return Line{User: strings.Join(texts, "\n")}
	case "assistant", "gemini":
		return Line{Agent: strings.Join(texts, "\n")}
	}
	return Line{}
}
