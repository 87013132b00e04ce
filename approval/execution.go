package approval

import "time"

// An Execution is one run or chat session of an agent.
type Execution struct {
	ID    string         `json:"id"`
	Agent string         `json:"agent"`
	State ExecutionState `json:"state"`
	// Project is where it works, and Task the start of what its user asked for.
	// Both are masked, and come from the first call that gave them.
	Project string `json:"project,omitempty"`
	Task    string `json:"task,omitempty"`
	// StartedAt and LastCallAt are the times of its first and its latest call.
	StartedAt  time.Time `json:"started_at,omitzero"`
	LastCallAt time.Time `json:"last_call_at,omitzero"`
	// Pending lists the ids of its requests that wait for a person.
	Pending []string `json:"pending"`
	// Reviews lists the ids of the reviews that it waits for.
	Reviews []string `json:"reviews,omitempty"`
}

// ExecutionState is where an execution stands.
type ExecutionState string

// The values of [ExecutionState].
const (
	Running          ExecutionState = "running"
	WaitingForReview ExecutionState = "waiting_for_review"
	Paused           ExecutionState = "paused"
)

// Names lists the values as they are written.
func (ExecutionState) Names() []string {
	return []string{"running", "waiting_for_review", "paused"}
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (e *ExecutionState) UnmarshalText(text []byte) error {
	return readName(e, "execution state", text, e.Names())
}

// A Pause holds the calls of one execution or, with no ExecutionID, of every agent.
type Pause struct {
	Agent       string    `json:"agent,omitempty"`
	ExecutionID string    `json:"execution_id,omitempty"`
	By          string    `json:"by"`
	Since       time.Time `json:"since"`
	// Also lists those who paused the same work after By. It stays paused
	// until each has resumed it, or someone who may lift anyone's pause has.
	Also []string `json:"also,omitempty"`
}

// LabelProposalID is the label under which a client gives a proposal a random id.
// The gate then logs an allowed call once, even if its answer is lost and the
// client sends it again or reports it as an [OfflineRun]. The label is not kept.
const LabelProposalID = "proposal_id"

// An OfflineRun is a call that a client let through while it could not reach
// the gate. It is reported afterwards, for the audit log.
type OfflineRun struct {
	// ID is the client's own. A run that is reported twice is recorded once.
	// If the call was proposed first, this is its [LabelProposalID].
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Call Call      `json:"call"`
	// FailOpen is true if the call would have needed a person.
	FailOpen bool `json:"fail_open,omitzero"`
}
