package approval

import (
	"encoding/json"
	"time"
)

// An AutoReview is one model's opinion of one tool call, with what the model
// saw. One that a tee captured is its agent's claim, and grants nothing.
//
// Whatever could not be read is absent.
type AutoReview struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time,omitzero"`
	// Agent is the principal whose call was reviewed.
	Agent string `json:"agent,omitempty"`
	// Reviewer is [OwnReviewer], or the fingerprint that a tee recognised.
	Reviewer string `json:"reviewer"`
	// Provider is the host that answered for Model.
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
	// Session is the host's id for the reviewed conversation.
	Session string `json:"session_id,omitempty"`

	// Tool and Arguments are the pending call, in the host's words. Match is
	// their digest, which the gate uses to find the request and never shows.
	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitzero"`
	Match     string          `json:"match,omitempty"`

	Verdict Opinion `json:"verdict"`
	// Risk and Reason are the model's own words.
	Risk      string `json:"risk,omitempty"`
	Reason    string `json:"reason,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
	RawText   string `json:"raw_text,omitempty"`
	Ending    Ending `json:"ending"`
	// Fault says what went wrong, if the verdict is error or failed.
	Fault  string `json:"fault,omitempty"`
	Millis int64  `json:"duration_ms"`

	AutoReviewLink `json:",embed"`
	// RequestState is that of the linked request, now.
	RequestState State `json:"request_state,omitzero"`
	// Outdated is true if a person has edited the call since the model saw it.
	Outdated bool `json:"outdated,omitzero"`

	// Context is left out of lists.
	Context *AutoReviewContext `json:"context,omitzero"`
	// Abridged is true if part of the record was cut to fit.
	Abridged bool `json:"abridged,omitzero"`
}

// OwnReviewer names the reviewer that the gate itself calls.
const OwnReviewer = "fermata"

// MatchLabel is the label under which a hook that translates a call passes on
// the digest of the original, to be compared with [AutoReview.Match].
const MatchLabel = "host_call"

// An AutoReviewLink ties a record to the request for the same call. Only the
// gate sets it.
type AutoReviewLink struct {
	RequestID   string `json:"request_id,omitempty"`
	ExecutionID string `json:"execution_id,omitempty"`
	CallID      string `json:"call_id,omitempty"`
	// Revision is the one that the gate's own reviewer was shown. Any other saw the call as it was proposed.
	Revision int `json:"revision,omitzero"`
	// Downstream is the gate's own verdict on the call, which may differ from the model's.
	Downstream Verdict `json:"downstream_decision,omitzero"`
	// Ambiguous is true if there were two candidates. No link is ever made then.
	Ambiguous bool `json:"ambiguous,omitzero"`
}

// An AutoReviewContext is what a reviewer was given.
type AutoReviewContext struct {
	Policy string `json:"policy"`
	// Input is each text that followed the policy, as it was sent. The other
	// fields are the same, by section.
	Input        []string      `json:"input"`
	Environment  []ContextItem `json:"environment"`
	Instructions []ContextItem `json:"project_instructions"`
	History      []ContextItem `json:"history"`
	Pending      []ContextItem `json:"pending_action"`
}

// A ContextItem is one entry of a section, under the role that the host gave it.
type ContextItem struct {
	Role string `json:"role,omitempty"`
	Kind string `json:"kind,omitempty"`
	Name string `json:"name,omitempty"`
	Text string `json:"text"`
}

// An Opinion is the verdict of an [AutoReview].
type Opinion string

// The values of [Opinion].
const (
	OpinionAllow  Opinion = "allow"
	OpinionDeny   Opinion = "deny"
	OpinionError  Opinion = "error"  // the reply broke the protocol
	OpinionFailed Opinion = "failed" // no whole reply came
)

// Names lists the values as they are written.
func (Opinion) Names() []string { return []string{"allow", "deny", "error", "failed"} }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (o *Opinion) UnmarshalText(text []byte) error { return readName(o, "verdict", text, o.Names()) }

// An Ending is how a model's reply ended.
type Ending string

// The values of [Ending]. Only the first can carry a verdict.
const (
	EndStop        Ending = "stop"
	EndLength      Ending = "length"
	EndToolCalls   Ending = "tool_calls"
	EndRefusal     Ending = "refusal"
	EndError       Ending = "provider_error"
	EndTruncated   Ending = "truncated"
	EndCancelled   Ending = "cancelled" // the caller hung up
	EndTimeout     Ending = "timeout"
	EndUnreachable Ending = "unreachable"
	EndUnreadable  Ending = "unreadable"
	EndNotSent     Ending = "not_sent"
)

// Names lists the values as they are written.
func (Ending) Names() []string {
	return []string{"stop", "length", "tool_calls", "refusal", "provider_error", "truncated", "cancelled", "timeout", "unreachable", "unreadable", "not_sent"}
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (e *Ending) UnmarshalText(text []byte) error { return readName(e, "ending", text, e.Names()) }

// AutoReviews is a page of records, newest first, with the state of the tees.
type AutoReviews struct {
	Items []AutoReview `json:"items"`
	Next  string       `json:"next"`
	// Suspected counts calls that looked like a reviewer's and had no known
	// layout. Dropped counts records that a tee could not deliver.
	Suspected int64 `json:"suspected"`
	Dropped   int64 `json:"dropped"`
	// TeeLost is true if there was a tee, and none has been heard from lately.
	TeeLost bool `json:"tee_lost"`
	// EmptyReason is one of the Empty constants if there are no items.
	EmptyReason string `json:"empty_reason"`
}

// The values of [AutoReviews.EmptyReason].
const (
	EmptyNotSetUp = "not_configured"
	EmptyNotUsed  = "not_used" // by this execution
	EmptyTeeLost  = "tee_lost"
	EmptyNothing  = "nothing_yet"
)

// A TeeReport says that a tee is running, and may deliver a record. Sending it
// twice does no harm.
type TeeReport struct {
	// Tee is random for each run of a tee. The counts are that run's totals.
	Tee       string      `json:"tee"`
	Suspected int64       `json:"suspected,omitzero"`
	Dropped   int64       `json:"dropped,omitzero"`
	Record    *AutoReview `json:"record,omitzero"`
}

// TeeInterval is the longest that a running tee stays silent.
const TeeInterval = 5 * time.Second

// The events of the gate's own reviewer. When it settles a request, the event
// is [EventDecided], and its actor's method is [MethodModel].
const (
	EventModelAsked    = "approval.model_asked"
	EventModelAnswered = "approval.model_answered"
)

// MethodModel is the [Actor.Method] of a model.
const MethodModel = "model"
