package approval

import "time"

// An Event is one entry of the audit log, which is also the event stream. It
// holds digests and masked summaries, never parameters.
type Event struct {
	// ID is the position in the log, from 1 and without gaps.
	ID       int64          `json:"id"`
	Time     time.Time      `json:"time"`
	Type     string         `json:"type"`
	Subject  Subject        `json:"subject,omitzero"`
	Actor    Actor          `json:"actor"`
	Decision *EventDecision `json:"decision,omitzero"`
	// Detail holds what is particular to the type.
	Detail map[string]string `json:"detail,omitempty"`
	// PrevHash is the Hash of the event before.
	PrevHash string `json:"prev_hash"`
	// Hash covers the event's stored bytes up to this field.
	Hash string `json:"hash,omitempty"`
}

// Subject is what an event is about.
type Subject struct {
	RequestID   string      `json:"request_id,omitempty"`
	ReviewID    string      `json:"review_id,omitempty"`
	ExecutionID string      `json:"execution_id,omitempty"`
	Agent       string      `json:"agent,omitempty"`
	Tool        string      `json:"tool,omitempty"`
	Target      string      `json:"target,omitempty"`
	Environment Environment `json:"environment,omitzero"`
	RiskLevel   Risk        `json:"risk_level,omitzero"`
	Digest      string      `json:"digest,omitempty"`
	Revision    int         `json:"revision,omitzero"`
	// State is the request's, after the event.
	State   State  `json:"state,omitzero"`
	Summary string `json:"summary,omitempty"`
}

// An Actor is who caused an event.
type Actor struct {
	Name  string `json:"name"`
	Email string `json:"email,omitempty"`
	// Method is how they authenticated: "token", or "system" for the gate itself.
	Method       string `json:"method"`
	SecondFactor string `json:"second_factor,omitempty"`
}

// EventDecision records how a request was settled, or one vote on it.
type EventDecision struct {
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
	// Seconds counts from the proposal.
	Seconds float64 `json:"seconds"`
}

// The types of event. Readers should pass over types they do not know.
const (
	EventAllowed    = "approval.allowed"
	EventDenied     = "approval.denied"
	EventRequested  = "approval.requested"
	EventVoted      = "approval.voted" // an approval short of the quorum
	EventDecided    = "approval.decided"
	EventEdited     = "approval.edited"
	EventVoteVoided = "approval.vote_voided" // its voter lost access
	EventRefused    = "approval.refused"     // a decision that did not count
	EventEscalated  = "approval.escalated"
	EventHandedOver = "approval.handed_over"
	EventReturned   = "approval.returned" // an approved request went back to pending
	EventCancelled  = "approval.cancelled"
	EventTimedOut   = "approval.timed_out"
	EventClaimed    = "approval.claimed"
	EventRenewed    = "approval.lease_renewed"
	EventCompleted  = "approval.completed"
	EventFailed     = "approval.failed"
	EventUnknown    = "approval.unknown"
	EventUndone     = "approval.undone"
	EventReleased   = "approval.claim_released" // an allowed call may be claimed again
	EventRepeated   = "approval.repeated"       // a call with a new key got a recent rejection again
	EventOffline    = "approval.ran_offline"

	EventGrantCreated = "grant.created"
	EventGrantRevoked = "grant.revoked"

	EventPaused  = "execution.paused"
	EventResumed = "execution.resumed"

	EventPrincipalCreated    = "principal.created"
	EventPrincipalUpdated    = "principal.updated"
	EventPrincipalRotated    = "principal.rotated"
	EventPrincipalRevoked    = "principal.revoked"
	EventPrincipalOffboarded = "principal.offboarded"

	EventLogStarted       = "log.started"
	EventPolicyLoaded     = "policy.loaded"
	EventRestored         = "log.restored"      // from a backup, which lacks what came after it
	EventSettingsRefused  = "settings.refused"  // a replica could not put its settings file in force
	EventSettingsAccepted = "settings.accepted" // and now it has
	EventArchived         = "log.archived"      // its start was moved to a file
	EventPruned           = "retention.pruned"
)
