package approval

import "time"

// A Duty is who is on call for one schedule.
type Duty struct {
	Schedule string `json:"schedule"`
	// Source is pagerduty, opsgenie or rota.
	Source string `json:"source"`
	// OnCall is whom the source names, by name or address.
	OnCall []string `json:"on_call"`
	// Approvers are the people whom a request would go to now. Fallback is true
	// if they are the schedule's fallback, as OnCall has nobody who can approve.
	Approvers []string `json:"approvers"`
	Fallback  bool     `json:"fallback"`
	// CheckedAt is when the source was last asked, and Error why that did not help.
	CheckedAt time.Time `json:"checked_at,omitzero"`
	Error     string    `json:"error,omitempty"`
}

// A Pruning asks the gate to remove the contents of one batch of finished requests.
type Pruning struct {
	// OlderThanSecs is how long ago they must have last changed. It defaults to
	// the setting retention.parameters.
	OlderThanSecs int64 `json:"older_than_secs,omitzero"`
	// Cursor is the Next of the batch before.
	Cursor string `json:"cursor,omitempty"`
}

// Pruned is what one batch did. Next is empty after the last.
type Pruned struct {
	Requests int    `json:"requests"`
	Reviews  int    `json:"reviews,omitzero"`
	Next     string `json:"next"`
}
