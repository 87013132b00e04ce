package approval

import (
	"slices"
	"time"
)

// The types of event about files on an agent's machine.
const (
	EventFilesLost     = "files.lost"     // a call that no person saw destroyed an only copy
	EventFilesRestored = "files.restored" // someone ran "fermata undo"
)

// OnlyReads reports whether the call is known to change nothing. The gate wants
// the result of any other, for its execution's report.
func (r *Request) OnlyReads() bool {
	return len(r.Effects) > 0 && !slices.ContainsFunc(r.Effects, func(e Effect) bool { return e.Action != Read })
}

// An ExecutionReport says what an execution did, and what it needs from a person.
// Its lists of calls are oldest first. What it says of files and failures was
// reported from the agent's machine.
type ExecutionReport struct {
	Execution
	// Calls counts all that it proposed, reads too.
	Calls int `json:"calls"`
	// Waiting has the calls that are pending, that are approved and have not run,
	// that timed out, or whose outcome is unknown. One that was asked again is left out.
	Waiting []ReportedCall `json:"waiting"`
	// Lost has the calls that deleted or replaced an only copy.
	Lost []LostCopies `json:"lost"`
	// Files has each path once, sorted, with what all the calls together did to it.
	Files []ReportedFile `json:"files"`
	// Unlisted counts the changes that calls reported past [MaxChangedFiles].
	Unlisted int            `json:"unlisted,omitzero"`
	Failed   []ReportedCall `json:"failed"`
	// Approved has the held calls that were let through. Refused has those that
	// were rejected, skipped or cancelled, and those that the policy denied.
	Approved []ReportedCall `json:"approved"`
	Refused  []ReportedCall `json:"refused"`
	// NotCovered says what no snapshot kept, so that no undo takes it back.
	NotCovered []Message `json:"not_covered"`
	Undos      []Undo    `json:"undos"`
	// Resume is the command that continues the session, if its host has one.
	Resume string `json:"resume,omitempty"`
}

// A ReportedCall is one line of an [ExecutionReport].
type ReportedCall struct {
	RequestID string    `json:"request_id"`
	State     State     `json:"state"`
	Summary   string    `json:"summary"`
	Time      time.Time `json:"time"`
	// By names the people, or the model, that decided it.
	By     []string `json:"by,omitempty"`
	Reason string   `json:"reason,omitempty"`
	// Deadline is when a pending call, or an approval that nobody claims, runs out.
	Deadline time.Time `json:"deadline,omitzero"`
	// Command is what a person runs next, for a call that waits.
	Command string `json:"command,omitempty"`
}

// LostCopies are the only copies that one call deleted or replaced.
type LostCopies struct {
	RequestID string         `json:"request_id"`
	Summary   string         `json:"summary"`
	Time      time.Time      `json:"time"`
	Files     []ReportedFile `json:"files"`
	// Count may be more than Files lists.
	Count int `json:"count"`
	// Command brings them back, on the agent's machine. It is empty if no
	// snapshot has any of them, or if all are back.
	Command string `json:"command,omitempty"`
}

// A ReportedFile is a changed file, with the call that changed it: the one that
// lost its only copy, if one did, and otherwise the last.
type ReportedFile struct {
	ChangedFile
	RequestID string `json:"request_id"`
	// Undone is true if an undo has put the file back since.
	Undone bool `json:"undone,omitzero"`
}

// Unlisted returns how many of the lost files are not in Files.
func (l LostCopies) Unlisted() int { return l.Count - len(l.Files) }
