// Package dialect reads the requests and replies of the three model APIs:
// Chat Completions, Responses and Anthropic Messages.
package dialect

import (
	"encoding/json"
	"slices"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Dialect is one of the model APIs.
type Dialect string

// The dialects.
const (
	Chat      Dialect = "chat"
	Responses Dialect = "responses"
	Messages  Dialect = "messages"
)

// A Prompt is the part of a request that its model reads. All else, such as a
// session log that rides along, is never decoded.
type Prompt struct {
	Dialect Dialect
	Model   string
	System  []string
	// Blocks has no trace of where messages ended, since adapters merge them.
	Blocks []Block
	Tools  bool
}

// A Block is a piece of text and the role of the message that it was in.
type Block struct{ Role, Text string }

// content is a string, or a list of parts with text.
type content []part

type part struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return wire.Unmarshal(data, (*[]part)(c))
	}
	*c = content{{Type: "text"}}
	return wire.Unmarshal(data, &(*c)[0].Text)
}

type message struct {
	Role    string  `json:"role"`
	Content content `json:"content"`
}

// ReadPrompt reads a request's body. Its fields tell the dialect.
func ReadPrompt(body []byte) (Prompt, error) {
	var r struct {
		Model        string            `json:"model"`
		System       content           `json:"system"`
		Instructions content           `json:"instructions"`
		Messages     []message         `json:"messages"`
		Input        json.RawMessage   `json:"input"`
		Tools        []json.RawMessage `json:"tools"`
	}
	if err := wire.Unmarshal(body, &r); err != nil {
		return Prompt{}, err
	}
	p := Prompt{Dialect: Chat, Model: r.Model, Tools: len(r.Tools) > 0}
	switch {
	case r.Input != nil:
		p.Dialect = Responses
		if wire.Unmarshal(r.Input, &r.Messages) != nil {
			r.Messages = []message{{Role: "user"}}
			if err := wire.Unmarshal(r.Input, &r.Messages[0].Content); err != nil {
				return Prompt{}, err
			}
		}
	case r.System != nil:
		p.Dialect = Messages
	}
	for _, m := range slices.Insert(r.Messages, 0, message{"system", append(r.System, r.Instructions...)}) {
		for _, c := range m.Content {
			if m.Role != "system" && m.Role != "developer" {
				p.Blocks = append(p.Blocks, Block{m.Role, c.Text})
			} else if c.Text != "" {
				p.System = append(p.System, c.Text)
			}
		}
	}
	return p, nil
}
