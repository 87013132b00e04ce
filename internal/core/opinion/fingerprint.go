package opinion

// All that Fermata knows of other programs' reviewers is in this file and in
// protocol.go. scripts/check-fingerprints tries it against a release.

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/dialect"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

const (
	dshPolicy  = "REVIEW_POLICY"
	dshSession = "X-Deepseek-Harness-Session-Id"
)

// The names of the fingerprints.
const (
	inSections = "dsh/sections"
	inMessages = "dsh/messages"
	guardian   = "codex"
)

// Captured reports whether name is that of a fingerprint.
func Captured(name string) bool { return name == inSections || name == inMessages || name == guardian }

// A Header gives the headers of an HTTP request by name.
type Header interface{ Get(name string) string }

func fromGuardian(h Header) bool { return h.Get("X-Openai-Subagent") == "guardian" }

// Possible reports whether a request is worth passing to [Recognise]. It is
// cheap enough to ask while a reply waits.
func Possible(h Header, body []byte) bool {
	return fromGuardian(h) || h.Get("Content-Encoding") == "gzip" || bytes.Contains(body, []byte(dshPolicy))
}

// A Call is a request that a known reviewer made.
type Call struct {
	record  approval.AutoReview
	dialect dialect.Dialect
	read    protocol
	// explores is true of a reviewer that may call tools before it answers.
	explores bool
}

// Recognise returns the reviewer's call that a request is, or nil. Suspected
// means that it announces a reviewer, in a layout that is not known.
func Recognise(h Header, body []byte) (call *Call, suspected bool) {
	p, _ := dialect.ReadPrompt(body) // the empty prompt fits no layout
	c := &Call{dialect: p.Dialect, read: dshVerdict}
	r := &c.record
	r.Model, r.Context = p.Model, &approval.AutoReviewContext{Policy: strings.Join(p.System, "\n\n")}
	onlyUser := true
	for _, b := range p.Blocks {
		if b.Role == "user" {
			r.Context.Input = append(r.Context.Input, b.Text)
		} else {
			onlyUser = false
		}
	}
	first, _, _ := strings.Cut(r.Context.Policy, "\n")
	switch {
	case fromGuardian(h) && codexLayout(r):
		r.Reviewer, c.read, c.explores = guardian, codexVerdict, true
	case first != dshPolicy:
		return nil, fromGuardian(h)
	case p.Tools || !onlyUser:
		return nil, true
	case dshSections(r):
		r.Reviewer, r.Session = inSections, h.Get(dshSession)
	case dshMessages(r):
		r.Reviewer, r.Session = inMessages, h.Get(dshSession)
	default:
		return nil, true
	}
	r.Match = wire.Match(r.Tool, r.Arguments)
	return c, false
}

// Answered returns the call's record. It has none if the reviewer is only
// looking around, and will ask again.
func (c *Call) Answered(r dialect.Response) (approval.AutoReview, bool) {
	reply := c.dialect.ReadReply(r)
	return c.ended(reply), !c.explores || reply.Ending != approval.EndToolCalls
}

// Failed returns the record of a call whose reply could not be had.
func (c *Call) Failed(how approval.Ending, fault string) approval.AutoReview {
	return c.ended(dialect.Reply{Ending: how, Fault: fault})
}

func (c *Call) ended(reply dialect.Reply) approval.AutoReview {
	r := c.record
	conclude(&r, reply, c.read)
	return r
}

// A dshItem is an entry of DeepSeek Harness's history. Forks add fields and kinds.
type dshItem struct {
	Kind      string          `json:"kind"`
	Role      string          `json:"role"`
	Mode      string          `json:"mode"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	Content   json.RawMessage `json:"content"`
}

func readItem(raw []byte) (item dshItem, shown approval.ContextItem, ok bool) {
	ok = isObject(raw) && wire.Unmarshal(raw, &item) == nil
	shown = approval.ContextItem{Role: item.Role, Kind: item.Kind, Name: item.Name, Text: string(raw)}
	var blocks []struct {
		Text string `json:"text"`
	}
	if wire.Unmarshal(item.Content, &blocks) == nil && len(blocks) == 1 && blocks[0].Text != "" {
		shown.Text = blocks[0].Text
	} else if item.Kind == "tool-call" {
		_ = wire.Unmarshal(item.Arguments, &shown.Text) // unless it is a string, the whole item shows
	}
	return item, shown, ok
}

func readItems(text string) (shown []approval.ContextItem, ok bool) {
	var items []json.RawMessage
	if wire.Unmarshal([]byte(text), &items) != nil {
		return nil, false
	}
	for _, raw := range items {
		_, item, _ := readItem(raw)
		shown = append(shown, item)
	}
	return shown, true
}

func isObject(raw []byte) bool {
	var members map[string]json.RawMessage
	return wire.Unmarshal(raw, &members) == nil && members != nil
}

// dshSections reads one text of four headers, each followed by JSON. No JSON
// string holds a line break, so none can forge a header.
func dshSections(r *approval.AutoReview) bool {
	c := r.Context
	if len(c.Input) != 1 {
		return false
	}
	parts := strings.SplitN(c.Input[0], "\n\n", 8)
	if len(parts) != 8 || parts[0] != "ENVIRONMENT" || parts[2] != "PROJECT_INSTRUCTIONS" ||
		parts[4] != "FILTERED_HISTORY" || parts[6] != "PENDING_ACTION" {
		return false
	}
	instructions, instructionsOK := readItems(parts[3])
	history, historyOK := readItems(parts[5])
	pending, shown, pendingOK := readItem([]byte(parts[7]))
	if !isObject([]byte(parts[1])) || !instructionsOK || !historyOK || !pendingOK || pending.Name == "" {
		return false
	}
	c.Environment, c.Instructions, c.History = []approval.ContextItem{{Text: parts[1]}}, instructions, history
	c.Pending, r.Tool, r.Arguments = []approval.ContextItem{shown}, pending.Name, pending.Arguments
	return true
}

// dshMessages reads the environment, then one item a text, the last being the call.
func dshMessages(r *approval.AutoReview) bool {
	c := r.Context
	if len(c.Input) < 2 {
		return false
	}
	environment, ok := strings.CutPrefix(c.Input[0], "ENVIRONMENT\n")
	pending, call, _ := readItem([]byte(c.Input[len(c.Input)-1]))
	var arguments string
	if !ok || !isObject([]byte(environment)) || pending.Kind != "tool-call" || pending.Name == "" ||
		wire.Unmarshal(pending.Arguments, &arguments) != nil {
		return false
	}
	c.Environment, c.Pending = []approval.ContextItem{{Text: environment}}, []approval.ContextItem{call}
	for _, text := range c.Input[1 : len(c.Input)-1] {
		item, shown, ok := readItem([]byte(text))
		switch {
		case !ok:
			return false
		case item.Role == "constraint":
			c.Instructions = append(c.Instructions, shown)
		case item.Kind == "tool-schema" && item.Name == pending.Name && item.Mode == pending.Mode:
			c.Pending = []approval.ContextItem{call, shown}
		default:
			c.History = append(c.History, shown)
		}
	}
	if r.Tool, r.Arguments = pending.Name, json.RawMessage(cmp.Or(arguments, "{}")); wire.Unmarshal(r.Arguments, new(json.RawMessage)) != nil {
		r.Arguments = pending.Arguments // the host, too, passes on as a string what is not JSON
	}
	return true
}

// codexLayout reads texts among which some are markers. A reviewer's session is
// reused, so the last request is the one that counts.
func codexLayout(r *approval.AutoReview) bool {
	c := r.Context
	var inside string
	var request []string
	for _, text := range c.Input {
		trimmed := strings.TrimSpace(text)
		marker, marked := strings.CutPrefix(trimmed, ">>> ")
		switch {
		case marked && slices.Contains([]string{"TRANSCRIPT START", "TRANSCRIPT DELTA START"}, marker):
			inside = "transcript"
		case marked && marker == "APPROVAL REQUEST START":
			inside, request = "request", nil
		case marked && slices.Contains([]string{"TRANSCRIPT END", "TRANSCRIPT DELTA END", "APPROVAL REQUEST END"}, marker):
			inside = ""
		case inside == "transcript" && trimmed != "":
			c.History = append(c.History, approval.ContextItem{Role: codexRole(trimmed), Text: trimmed})
		case inside == "request":
			request = append(request, trimmed)
		case strings.HasPrefix(trimmed, "<environment_context>"):
			c.Environment = append(c.Environment, approval.ContextItem{Role: "user", Text: trimmed})
		case strings.HasPrefix(trimmed, "# AGENTS.md"):
			c.Instructions = append(c.Instructions, approval.ContextItem{Role: "user", Text: trimmed})
		}
	}
	for _, text := range slices.Backward(request) {
		var action struct {
			Tool string                     `json:"tool"`
			Rest map[string]json.RawMessage `json:",embed"`
		}
		if inside == "" && wire.Unmarshal([]byte(text), &action) == nil && action.Tool != "" {
			r.Tool, c.Pending = action.Tool, []approval.ContextItem{{Name: action.Tool, Text: text}}
			r.Arguments, _ = wire.Marshal(action.Rest) // it was just decoded
			return true
		}
	}
	return false
}

// codexRole returns who speaks in an entry such as "[3] user: Tidy up", if it says.
func codexRole(entry string) string {
	const longest = 60
	head, _, found := strings.Cut(entry, ":")
	if _, role, _ := strings.Cut(head, "] "); found && entry[0] == '[' && len(head) <= longest {
		return role
	}
	return ""
}
