package host

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/agent/host/transcript"
)

// payload holds the fields that Claude Code introduced and other hosts copied.
type payload struct {
	Event      string          `json:"hook_event_name"`
	Session    string          `json:"session_id"`
	Transcript string          `json:"transcript_path"`
	Cwd        string          `json:"cwd"`
	AgentID    string          `json:"agent_id"`
	AgentType  string          `json:"agent_type"`
	Tool       string          `json:"tool_name"`
	Input      Args            `json:"tool_input"`
	CallID     string          `json:"tool_use_id"`
	Response   json.RawMessage `json:"tool_response"`
	Error      json.RawMessage `json:"error"`
}

// event returns what the shared fields say, given the host's events and tools.
func (p payload) event(events setup.Events, tool func(string) Tool) (Event, error) {
	e := Event{
		Hook: p.Event, Session: p.Session, CallID: p.CallID, Cwd: p.Cwd, Project: cmp.Or(p.Cwd, "."), Transcript: transcript.File{Path: p.Transcript},
		SubAgent: approval.AgentLabel{AgentID: p.AgentID, Role: p.AgentType},
		Name:     p.Tool, Tool: tool(p.Tool), Args: p.Input, Output: p.Response,
	}
	e.Failed = strings.HasSuffix(p.Event, "Failure")
	e.fail(p.Error)
	var known bool
	if e.Stage, known = events.Stage(p.Event); !known {
		return e, fmt.Errorf("%.80q is not an event that this hook handles", p.Event)
	}
	e.Final = e.Stage == setup.Prompt // no answer to a prompt can tell the model of an edit
	return e, nil
}

// fail records the error that a host reports, if it reports one.
func (e *Event) fail(cause json.RawMessage) {
	if len(cause) > 0 && string(cause) != "null" {
		e.Failed, e.Output = true, cause
	}
}

// specific is the envelope of an answer, for the same hosts.
func specific(body any) any {
	return struct {
		Body any `json:"hookSpecificOutput"`
	}{body}
}
