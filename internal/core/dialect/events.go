package dialect

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A failure is a provider's error: an object with a message, or anything else.
type failure string

func (f *failure) UnmarshalJSON(data []byte) error {
	var e struct {
		Message string `json:"message"`
	}
	if string(data) != "null" {
		_ = wire.Unmarshal(data, &e) // any other shape is shown as it is
		*f = failure(cmp.Or(e.Message, string(data)))
	}
	return nil
}

// chatEvent reads a chunk or a whole reply, which differ in one name.
func (a *assembly) chatEvent(data []byte) error {
	if a.done = string(data) == "[DONE]"; a.done {
		return nil
	}
	type said struct {
		Content          string `json:"content"`
		Refusal          string `json:"refusal"`
		Reasoning        string `json:"reasoning"`
		ReasoningContent string `json:"reasoning_content"`
	}
	var chunk struct {
		Error   failure `json:"error"`
		Choices []struct {
			Index   int    `json:"index"`
			Delta   said   `json:"delta"`
			Message said   `json:"message"`
			Finish  string `json:"finish_reason"`
		} `json:"choices"`
	}
	if err := wire.Unmarshal(data, &chunk); err != nil {
		return err
	}
	for _, c := range chunk.Choices {
		s := cmp.Or(c.Delta, c.Message)
		a.think(cmp.Or(s.ReasoningContent, s.Reasoning))
		a.say([2]int{c.Index}, s.Content)
		a.refuse(s.Refusal)
		a.finish = cmp.Or(c.Finish, a.finish)
	}
	if chunk.Error != "" {
		a.fail(string(chunk.Error))
	}
	return nil
}

// A response is a whole reply of the Responses API.
type response struct {
	Status     string  `json:"status"`
	Error      failure `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Output []outputItem `json:"output"`
}

type outputItem struct {
	Type    string `json:"type"`
	Summary []part `json:"summary"`
	Content []struct {
		Text    string `json:"text"`
		Refusal string `json:"refusal"`
	} `json:"content"`
}

func (a *assembly) responsesEvent(data []byte) error {
	var e struct {
		Type     string          `json:"type"`
		Delta    json.RawMessage `json:"delta"`
		Output   int             `json:"output_index"`
		Content  int             `json:"content_index"`
		Item     outputItem      `json:"item"`
		Message  string          `json:"message"`
		Error    failure         `json:"error"`
		Response response        `json:"response"`
	}
	if err := wire.Unmarshal(data, &e); err != nil {
		return err
	}
	var delta string
	_ = wire.Unmarshal(e.Delta, &delta) // only events that are passed over have another kind
	switch e.Type {
	case "response.output_text.delta":
		a.say([2]int{e.Output, e.Content}, delta)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		a.think(delta)
	case "response.refusal.delta":
		a.refuse(delta)
	case "response.output_item.done":
		a.item(e.Output, e.Item, true)
	case "response.completed", "response.incomplete", "response.failed":
		e.Response.Status = strings.TrimPrefix(e.Type, "response.")
		a.conclude(e.Response, true)
	case "error":
		a.fail(cmp.Or(e.Message, string(e.Error)))
	}
	return nil
}

func (a *assembly) responsesWhole(data []byte) error {
	var r response
	err := wire.Unmarshal(data, &r)
	if err == nil {
		a.conclude(r, false)
	}
	return err
}

func (a *assembly) conclude(r response, streamed bool) {
	for i, item := range r.Output {
		a.item(i, item, streamed)
	}
	a.finish, a.done = cmp.Or(r.Incomplete.Reason, a.finish, r.Status), true
	if r.Error != "" || r.Status == "failed" {
		a.fail(string(r.Error))
	}
}

// item takes a finished item. In a stream it repeats its deltas, if it had any.
func (a *assembly) item(index int, item outputItem, streamed bool) {
	switch {
	case item.Type == "reasoning" && (!streamed || a.reasoning.Len() == 0):
		for _, p := range item.Summary {
			a.think(p.Text)
		}
		for _, p := range item.Content {
			a.think(p.Text)
		}
	case item.Type == "message" && (!streamed || a.text.Len() == 0):
		for i, p := range item.Content {
			a.say([2]int{index, i}, p.Text)
			a.refuse(p.Refusal)
		}
	case item.Type == "function_call", item.Type == "custom_tool_call", item.Type == "local_shell_call":
		a.finish = "tool_calls"
	}
}

// A piece is a block of the Messages API, or a delta to one or to the message.
type piece struct {
	Text     string `json:"text"`
	Thinking string `json:"thinking"`
	Stop     string `json:"stop_reason"`
}

func (a *assembly) piece(index int, p piece) {
	a.think(p.Thinking)
	a.say([2]int{index}, p.Text)
	a.finish = cmp.Or(p.Stop, a.finish)
}

func (a *assembly) messagesEvent(data []byte) error {
	var e struct {
		Type  string  `json:"type"`
		Index int     `json:"index"`
		Block piece   `json:"content_block"`
		Delta piece   `json:"delta"`
		Error failure `json:"error"`
	}
	if err := wire.Unmarshal(data, &e); err != nil {
		return err
	}
	switch e.Type {
	case "content_block_start", "content_block_delta", "message_delta":
		a.piece(e.Index, cmp.Or(e.Block, e.Delta))
	case "message_stop":
		a.done = true
	case "error":
		a.fail(string(e.Error))
	}
	return nil
}

func (a *assembly) messagesWhole(data []byte) error {
	var m struct {
		Content []piece `json:"content"`
		Stop    string  `json:"stop_reason"`
		Error   failure `json:"error"`
	}
	if err := wire.Unmarshal(data, &m); err != nil {
		return err
	}
	for i, p := range m.Content {
		a.piece(i, p)
	}
	if a.finish = m.Stop; m.Error != "" {
		a.fail(string(m.Error))
	}
	return nil
}
