package approval

import (
	"encoding/json"
	"time"
)

// The tools that Fermata knows by name, with the parameters it reads. Further
// parameters are kept and shown. Any other tool is judged by the verbs in its
// name and by its arguments.
const (
	ToolShell       = "shell"        // command
	ToolSQL         = "sql"          // query
	ToolHTTP        = "http"         // method, url, body
	ToolReadFile    = "read_file"    // path
	ToolWriteFile   = "write_file"   // path, content
	ToolEditFile    = "edit_file"    // path, old_string, new_string
	ToolDeleteFile  = "delete_file"  // path
	ToolApplyPatch  = "apply_patch"  // patch, in the "*** Begin Patch" format
	ToolSearchFiles = "search_files" // path, pattern, glob; all optional
	ToolWebSearch   = "web_search"   // query
	ToolAgentStep   = "agent_step"   // to-do lists, plans, questions, starting a sub-agent
	ToolAsk         = "ask"          // action; always put to a person unless a grant covers it
)

// A Call is a tool call that an agent proposes. Only Action.ToolName and
// Parameters are required.
//
// Whatever a call declares can only make the gate stricter. In a [Request]
// the same fields show what applies.
type Call struct {
	Action Action `json:"action"`
	// Parameters is a JSON object. It stays raw so that numbers keep their digits.
	Parameters json.RawMessage `json:"parameters"`
	// ParamSummary is shown beside the parameters, never instead of them.
	ParamSummary string `json:"param_summary,omitempty"`

	// Target is set by the gate, on a call that came through the door of that
	// target and that the gate itself runs. An agent that sets it is refused.
	Target string `json:"target,omitempty"`

	// ExecutionID names the run or chat session that the call belongs to.
	ExecutionID string `json:"execution_id,omitempty"`
	// IdempotencyKey makes the same call return the same request, whatever
	// has become of it.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	// CallID is the host's own id. It is a label and identifies nothing.
	CallID string            `json:"call_id,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`

	Environment Environment `json:"environment,omitzero"`
	Workspace   Workspace   `json:"workspace,omitzero"`
	RiskLevel   Risk        `json:"risk_level,omitzero"`
	ActionType  ActionType  `json:"action_type,omitzero"`
	BlastRadius Radius      `json:"blast_radius,omitzero"`
	// AlwaysAsk puts the call to a person even if the policy would allow it.
	AlwaysAsk bool `json:"always_ask,omitzero"`

	// ProposedBy is a label: identity comes from the token.
	ProposedBy      AgentLabel   `json:"proposed_by,omitzero"`
	DelegationChain []AgentLabel `json:"delegation_chain,omitempty"`
	// DelegatedBy is short for a chain of one.
	DelegatedBy   string        `json:"delegated_by,omitempty"`
	ContextWindow ContextWindow `json:"context_window,omitzero"`
	// Facts are what the agent's side looked up on its machine. The hook, exec
	// and the MCP proxy fill them in.
	Facts []Fact `json:"facts,omitempty"`
	// Impact holds the agent's own remarks on what the call would change. They
	// inform the approver and change no verdict.
	Impact []Message `json:"impact,omitempty"`
	// Coverage says how much of the call could be undone. The hook, exec and the
	// MCP proxy fill it in for a call that needs a person.
	Coverage *Coverage `json:"coverage,omitzero"`

	// Deadline bounds the whole request, up to its claim. It only ever denies.
	Deadline time.Time `json:"deadline,omitzero"`
	// TimeoutSecs is Deadline, counted from the proposal.
	TimeoutSecs       int             `json:"timeout_secs,omitzero"`
	FallbackOnTimeout TimeoutFallback `json:"fallback_on_timeout,omitzero"`
	FallbackOnReject  RejectFallback  `json:"fallback_on_reject,omitzero"`
	// EscalationChain orders people whom the policy already names.
	EscalationChain []string `json:"escalation_chain,omitempty"`
	// ModificationAllowed, if false, refuses edits. Nil means true.
	ModificationAllowed *bool `json:"modification_allowed,omitzero"`

	// Checkpoint is any JSON. It comes back with the claim, so that the agent
	// can resume without asking its model again. People never see it.
	Checkpoint json.RawMessage `json:"checkpoint,omitzero"`
}

// Action names the tool of a call.
type Action struct {
	ToolName    string `json:"tool_name"`
	Description string `json:"description,omitempty"`
}

// Workspace says where a call would run. The gate believes it.
type Workspace struct {
	Cwd  string `json:"cwd,omitempty"`
	Root string `json:"root,omitempty"` // the project; at or above Home it counts as none
	Home string `json:"home,omitempty"`
}

// A shell call whose label ShellLabel is PowerShell is read as PowerShell alone. Without the label it
// is read as a POSIX shell would, and as PowerShell too if it may be that.
const (
	ShellLabel = "shell"
	PowerShell = "powershell"
)

// An AgentLabel is how an agent describes itself or one that delegated to it.
type AgentLabel struct {
	AgentID      string `json:"agent_id,omitempty"`
	AgentName    string `json:"agent_name,omitempty"`
	AgentVersion string `json:"agent_version,omitempty"`
	Role         string `json:"role,omitempty"`
}

// ContextWindow is what the agent says it knew. None of it is verified.
type ContextWindow struct {
	Reasoning           string            `json:"reasoning,omitempty"`
	RelevantToolOutputs []json.RawMessage `json:"relevant_tool_outputs,omitempty"`
	RiskJustification   string            `json:"risk_justification,omitempty"`
	ConversationSnippet string            `json:"conversation_snippet,omitempty"`
	OriginalUserRequest string            `json:"original_user_request,omitempty"`
}

// TimeoutFallback is what happens when nobody decides in time.
type TimeoutFallback string

// The values of [TimeoutFallback].
const (
	AutoDeny    TimeoutFallback = "auto_deny"
	Escalate    TimeoutFallback = "escalate"
	AutoApprove TimeoutFallback = "auto_approve" // ignored unless the policy already says so
)

// Names lists the values as they are written.
func (TimeoutFallback) Names() []string {
	return []string{"auto_deny", "escalate", "auto_approve"}
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *TimeoutFallback) UnmarshalText(text []byte) error {
	return readName(t, "fallback_on_timeout", text, t.Names())
}

// RejectFallback is what the agent is told to do after a no.
type RejectFallback string

// The values of [RejectFallback].
const (
	Notify   RejectFallback = "notify"   // stop this line of work; the default
	Rollback RejectFallback = "rollback" // stop, and undo it too
	LogOnly  RejectFallback = "log_only" // carry on
)

// Names lists the values as they are written.
func (RejectFallback) Names() []string {
	return []string{"notify", "rollback", "log_only"}
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *RejectFallback) UnmarshalText(text []byte) error {
	return readName(r, "fallback_on_reject", text, r.Names())
}
