package approval

import (
	"encoding/json"
	"time"
)

// A Decision is a person's answer to a pending request.
type Decision struct {
	Decision Choice `json:"decision"`
	// Scope defaults to [Once], or to [Remember] for a call of low risk.
	Scope  Scope  `json:"scope,omitzero"`
	Reason string `json:"reason,omitempty"`
	// Parameters replaces the whole object. A string equal to its masked form
	// at the same path keeps its secret.
	Parameters json.RawMessage `json:"parameters,omitzero"`
	// Revision is the one that the person saw. After an edit, an approval
	// must name it.
	Revision int `json:"revision,omitzero"`
}

// Choice is what a person decides.
type Choice string

// The values of [Choice].
const (
	Approve Choice = "approved"
	Reject  Choice = "rejected"
	Skip    Choice = "skip"     // the agent goes on without this step
	Modify  Choice = "modified" // a new revision, still pending
)

// Names lists the values as they are written.
func (Choice) Names() []string {
	return []string{"approved", "rejected", "skip", "modified"}
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *Choice) UnmarshalText(text []byte) error {
	return readName(c, "decision", text, c.Names(), "approve", "approved", "reject", "rejected", "skipped", "skip", "modify", "modified")
}

// Scope is how long an approval is remembered for like calls.
type Scope string

// The values of [Scope].
const (
	Once     Scope = "once"     // not at all
	Session  Scope = "session"  // within the execution
	Remember Scope = "remember" // for 30 days
)

// Names lists the values as they are written.
func (Scope) Names() []string {
	return []string{"once", "session", "remember"}
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Scope) UnmarshalText(text []byte) error {
	return readName(s, "scope", text, s.Names())
}

// An ExecutionDecision is a decision addressed through the request's execution.
type ExecutionDecision struct {
	RequestID string `json:"request_id"`
	Decision
}

// A Batch gives one decision on several requests.
type Batch struct {
	RequestIDs []string `json:"request_ids"`
	Decision   Choice   `json:"decision"`
	Reason     string   `json:"reason,omitempty"`
	// Scope applies to every request. Without it, each has its own default.
	Scope Scope `json:"scope,omitzero"`
}

// A BatchResult is what became of one request of a [Batch].
type BatchResult struct {
	RequestID string   `json:"request_id"`
	OK        bool     `json:"ok"`
	State     State    `json:"state,omitzero"`
	Error     *Problem `json:"error,omitzero"`
	// AgentAway is that of the [Request].
	AgentAway *Message `json:"agent_away,omitzero"`
}

// A HandOver passes one person's part in a request to another.
type HandOver struct {
	To     string `json:"to"`
	Reason string `json:"reason,omitempty"`
}

// A Grant is a remembered approval. It lets like calls of one agent through.
type Grant struct {
	ID          string      `json:"id"`
	Agent       string      `json:"agent"`
	Scope       Scope       `json:"scope"`
	ExecutionID string      `json:"execution_id,omitempty"`
	Tool        string      `json:"tool"`
	Environment Environment `json:"environment"`
	// Covers says what like calls do.
	Covers    []Message `json:"covers"`
	RequestID string    `json:"request_id"`
	GrantedBy string    `json:"granted_by"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}
