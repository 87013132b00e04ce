package approval

import "time"

// MaxChangedFiles is how many files one [Changes] lists. Its counts cover the rest.
const MaxChangedFiles = 1000

// Changes is what a call or an undo did to files, as the agent's machine saw it.
// It holds paths and sizes, never contents.
type Changes struct {
	// SnapshotID names the snapshot on the agent's machine, so "fermata undo" takes
	// it. It is the request's id, unless the call ran without the gate. In a result,
	// an empty one stands for the request's id.
	SnapshotID string `json:"snapshot_id,omitempty"`
	// Files has the lost only copies first, and is otherwise sorted by path.
	Files []ChangedFile `json:"files,omitempty"`
	// Count is the number of files that changed, and OnlyCopies the number of
	// those for which [ChangedFile.OnlyCopy] is true.
	Count      int `json:"count,omitzero"`
	OnlyCopies int `json:"only_copies,omitzero"`
	// NotCovered says what the snapshot could not keep or see.
	NotCovered []Message `json:"not_covered,omitempty"`
}

// A ChangedFile is one file or link that was created, changed or deleted.
type ChangedFile struct {
	// Path is relative to the project, with forward slashes. It is absolute for a
	// file outside the project.
	Path   string     `json:"path"`
	Change ChangeKind `json:"change"`
	// OnlyCopy means that content which existed nowhere else was deleted or
	// replaced. An edit that leaves most of it, or a move, does not count.
	OnlyCopy bool `json:"only_copy"`
	// Size is in bytes: of the old content if the file was deleted or an only copy
	// was replaced, and otherwise of the new content.
	Size int64 `json:"size"`
	// NotKept means that no snapshot has the old content, so it cannot be put back.
	NotKept bool `json:"not_kept,omitzero"`
}

// A ChangeKind says what happened to a file.
type ChangeKind string

// The values of [ChangeKind].
const (
	FileCreated ChangeKind = "created"
	FileChanged ChangeKind = "changed"
	FileDeleted ChangeKind = "deleted"
)

// Names lists the values as they are written.
func (ChangeKind) Names() []string { return []string{"created", "changed", "deleted"} }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *ChangeKind) UnmarshalText(text []byte) error { return readName(k, "change", text, k.Names()) }

// An Undo records that a person put files back with "fermata undo".
type Undo struct {
	// ID is the undo's own snapshot, so "fermata undo ID" takes it back. Reporting
	// the same ID again changes nothing.
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Project is the project's root on the agent's machine, and User the account there.
	Project string `json:"project"`
	User    string `json:"user,omitempty"`
	// ExecutionID is that of the calls that were undone, if they share one.
	ExecutionID string `json:"execution_id,omitempty"`
	// Undone lists the [Changes.SnapshotID] of each call, or the ID of each undo,
	// that was taken back in whole or in part.
	Undone []string `json:"undone"`
	// Changes is what the undo did to files.
	Changes Changes `json:"changes"`
	// LeftAlone is the number of files that it could not or would not put back.
	LeftAlone int `json:"left_alone,omitzero"`
}

// Coverage says how much of a call "fermata undo" could take back. The agent's
// side works it out before the call runs. It informs the approver and changes no verdict.
type Coverage struct {
	// Files is true if a snapshot will keep files that the call may change.
	Files bool `json:"files"`
	// NotCovered lists what could not be taken back, such as a push or a file that
	// is too large. If it is empty and Files is true, the whole call can be undone.
	NotCovered []Message `json:"not_covered,omitempty"`
}
