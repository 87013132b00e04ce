package approval

import "encoding/json"

// State is where a request stands.
type State string

// The values of [State].
const (
	Allowed   State = "allowed"   // needs no person and no claim
	Denied    State = "denied"    // refused by the policy
	Pending   State = "pending"   // waits for people
	Approved  State = "approved"  // waits for its claim
	Rejected  State = "rejected"  // a person said no
	Skipped   State = "skipped"   // a person said to go on without it
	Cancelled State = "cancelled" // withdrawn
	TimedOut  State = "timed_out" // not decided, or not claimed, in time
	Executing State = "executing" // claimed
	Completed State = "completed" // ran and succeeded
	Failed    State = "failed"    // ran and failed
	Unknown   State = "unknown"   // claimed, and no result followed
)

// Names lists the values as they are written.
func (State) Names() []string {
	return []string{
		"allowed", "denied", "pending", "approved", "rejected", "skipped", "cancelled",
		"timed_out", "executing", "completed", "failed", "unknown",
	}
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *State) UnmarshalText(text []byte) error {
	return readName(s, "state", text, s.Names())
}

// Open reports whether the request may still be claimed, now or later.
func (s State) Open() bool { return s == Pending || s == Approved }

// Outcome sums up the state: whether the call was let through, and if not, why.
func (s State) Outcome() Outcome {
	switch s {
	case Allowed, Approved, Executing, Completed, Failed, Unknown:
		return Outcome(Approved)
	case Denied, Rejected:
		return Outcome(Rejected)
	case Skipped, Cancelled, TimedOut:
		return Outcome(s)
	default:
		return ""
	}
}

// Outcome is approved, rejected, skipped, timed_out or cancelled. While a
// request is pending it is empty, and null in JSON.
type Outcome string

// MarshalJSON implements [json.Marshaler].
func (o Outcome) MarshalJSON() ([]byte, error) {
	if o == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(o))
}
