package approval

import "time"

// MaxReviewBody is the largest size of a [Submission], in bytes of JSON.
const MaxReviewBody = 32 << 20

// A Submission asks people to review edits before they take effect. The files
// need exist in no file system.
type Submission struct {
	ExecutionID    string `json:"execution_id"`
	Title          string `json:"title"`
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	// TimeoutSecs can only shorten the time that the policy gives.
	TimeoutSecs int          `json:"timeout_secs,omitzero"`
	Files       []FileChange `json:"files"`
	// LeftOut tells the reviewer what the agent made that is not among Files.
	LeftOut []PathNote `json:"left_out,omitempty"`
}

// A FileChange is one file as it is and as the agent would have it. Each side
// is text, or bytes, or neither if the file is absent on that side.
type FileChange struct {
	Path string `json:"path"`
	// RenamedFrom is where the base is, if that is not Path.
	RenamedFrom string  `json:"renamed_from,omitempty"`
	Base        *string `json:"base,omitzero"`
	Proposed    *string `json:"proposed,omitzero"`
	BaseB64     []byte  `json:"base_b64,omitzero"`
	ProposedB64 []byte  `json:"proposed_b64,omitzero"`
	// BaseMode defaults to [ModeFile], and ProposedMode to the base's.
	BaseMode     FileMode `json:"base_mode,omitzero"`
	ProposedMode FileMode `json:"proposed_mode,omitzero"`
}

// FileMode is what kind of file something is. The content of a symbolic link is
// its target.
type FileMode string

// The values of [FileMode].
const (
	ModeFile       FileMode = "file"
	ModeExecutable FileMode = "executable"
	ModeSymlink    FileMode = "symlink"
)

// Names lists the values as they are written.
func (FileMode) Names() []string { return []string{"file", "executable", "symlink"} }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *FileMode) UnmarshalText(text []byte) error { return readName(m, "mode", text, m.Names()) }

// A PathNote says why something at a path was passed over.
type PathNote struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// A Review is the record of a [Submission]. Its files and items never change:
// another proposal is another review.
type Review struct {
	ID             string      `json:"id"`
	State          ReviewState `json:"state"`
	Agent          string      `json:"agent"`
	ExecutionID    string      `json:"execution_id"`
	Title          string      `json:"title"`
	IdempotencyKey string      `json:"idempotency_key,omitempty"`
	// RequestID is the request whose result opened the review, if one did.
	RequestID string `json:"request_id,omitempty"`
	// Digest covers the paths, modes and bytes of the files.
	Digest string `json:"digest"`

	// Files and Items are in the order submitted, and then in line order. Lists
	// of reviews leave both out.
	Files   []ReviewFile `json:"files,omitempty"`
	Items   []ReviewItem `json:"items,omitempty"`
	Tally   Tally        `json:"tally"`
	LeftOut []PathNote   `json:"left_out,omitempty"`

	// Assignees may decide now.
	Assignees []string  `json:"assignees"`
	Deadline  time.Time `json:"deadline"`
	// Expired is true if the deadline passed with items undecided.
	Expired bool `json:"expired,omitzero"`
	// Released is true once a person has let the agent go on with items undecided.
	Released bool `json:"released,omitzero"`
	// Comments are what people said about the review as a whole.
	Comments []Comment `json:"comments,omitempty"`
	// Feedback tells the agent's model what became of its edits.
	Feedback string `json:"feedback,omitempty"`

	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	// Pruned is true once retention has removed the contents, and so the diffs.
	Pruned bool   `json:"pruned,omitzero"`
	URL    string `json:"url,omitempty"`
}

// ShortID is the start of the id: enough to name the review to a person.
func (r *Review) ShortID() string { return r.ID[:min(len(r.ID), 8)] }

// Holds reports whether the review keeps its agent waiting.
func (r *Review) Holds() bool { return r.State.Open() && !r.Released }

// ReviewState is where a review stands.
type ReviewState string

// The values of [ReviewState].
const (
	ReviewPending   ReviewState = "pending_review"
	ReviewPartial   ReviewState = "partially_accepted" // some items are decided, and some not
	ReviewDecided   ReviewState = "decided"
	ReviewApplied   ReviewState = "applied"   // the agent has written all that was accepted
	ReviewDiscarded ReviewState = "discarded" // withdrawn, or expired with nothing decided
)

// Names lists the values as they are written.
func (ReviewState) Names() []string {
	return []string{"pending_review", "partially_accepted", "decided", "applied", "discarded"}
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *ReviewState) UnmarshalText(text []byte) error { return readName(s, "state", text, s.Names()) }

// Open reports whether items can still be decided.
func (s ReviewState) Open() bool { return s == ReviewPending || s == ReviewPartial }

// A Tally counts a review's files and items.
type Tally struct {
	Files    int `json:"files"`
	Items    int `json:"items"`
	Accepted int `json:"accepted"`
	Rejected int `json:"rejected"`
	Pending  int `json:"pending"`
	// Unwritten counts the accepted items that wait to be written after a conflict, or
	// since the agent went on without them. It is 0 until the agent has written or been released.
	Unwritten int `json:"unwritten,omitzero"`
}

// A ReviewFile is a [FileChange] as the review stores it. It never changes.
type ReviewFile struct {
	Path        string      `json:"path"`
	RenamedFrom string      `json:"renamed_from,omitempty"`
	Base        FileVersion `json:"base,omitzero"`
	Proposed    FileVersion `json:"proposed,omitzero"`
	// Result is the base plus the items accepted so far, and ResultPath where it is.
	Result     FileVersion `json:"result,omitzero"`
	ResultPath string      `json:"result_path,omitempty"`
	// ResultText or ResultB64 holds the result, if contents were asked for.
	ResultText *string `json:"result_text,omitzero"`
	ResultB64  []byte  `json:"result_b64,omitzero"`
}

// A FileVersion identifies a file's content. It is zero for an absent file.
type FileVersion struct {
	Mode   FileMode `json:"mode,omitzero"`
	Size   int64    `json:"size"`
	SHA256 string   `json:"sha256"`
}

// A ReviewItem is the smallest part of a review that can be accepted.
type ReviewItem struct {
	ID    string    `json:"id"`
	Path  string    `json:"path"`
	Kind  ItemKind  `json:"kind"`
	State ItemState `json:"state"`
	// Diff is in the unified format. People get it with secrets masked.
	Diff string `json:"diff"`
	Hunk Hunk   `json:"hunk,omitzero"`

	Feedback  string    `json:"feedback"`
	DecidedBy string    `json:"decided_by,omitempty"`
	DecidedAt time.Time `json:"decided_at,omitzero"`
	// Applied and Conflict are what the agent reported of an accepted item.
	Applied  bool   `json:"applied,omitzero"`
	Conflict string `json:"conflict,omitempty"`
	// Overwrite is true once a person has chosen this item over the changes that it clashes with.
	Overwrite bool `json:"overwrite,omitzero"`
}

// A Hunk replaces lines of the base by lines of the proposal. Lines count from
// 0, and each end is the first line not included.
type Hunk struct {
	BaseStart     int `json:"base_start"`
	BaseEnd       int `json:"base_end"`
	ProposedStart int `json:"proposed_start"`
	ProposedEnd   int `json:"proposed_end"`
}

// ItemKind is what an item does to its file.
type ItemKind string

// The values of [ItemKind].
const (
	ItemHunk    ItemKind = "hunk"
	ItemCreate  ItemKind = "create"
	ItemDelete  ItemKind = "delete"
	ItemRename  ItemKind = "rename"
	ItemMode    ItemKind = "mode"    // sets or clears the executable bit
	ItemSymlink ItemKind = "symlink" // any change to, from or of a symbolic link
	ItemBinary  ItemKind = "binary"  // replaces content that has no lines
)

// Names lists the values as they are written.
func (ItemKind) Names() []string {
	return []string{"hunk", "create", "delete", "rename", "mode", "symlink", "binary"}
}

// ItemState says whether an item is still pending, and otherwise how it ended.
type ItemState string

// The values of [ItemState]. Only an accepted item takes effect.
const (
	ItemPending   ItemState = "pending"
	ItemAccepted  ItemState = "accepted"
	ItemRejected  ItemState = "rejected"
	ItemExpired   ItemState = "expired"   // nobody decided in time
	ItemWithdrawn ItemState = "withdrawn" // the review was discarded first
)

// Names lists the values as they are written.
func (ItemState) Names() []string {
	return []string{"pending", "accepted", "rejected", "expired", "withdrawn"}
}

// A Comment is a person's remark on a whole review.
type Comment struct {
	By   string `json:"by"`
	Text string `json:"text"`
}

// A ReviewDecision decides some of a review's items: all of them or, on an
// error, none.
type ReviewDecision struct {
	Items []ItemDecision `json:"items,omitempty"`
	// Rest decides every item that is still pending after Items.
	Rest    ItemChoice `json:"rest,omitzero"`
	Comment string     `json:"comment,omitempty"`
}

// An ItemDecision is a person's answer to one item. It is final, unless the item then has a conflict.
type ItemDecision struct {
	ID       string     `json:"id"`
	Decision ItemChoice `json:"decision"`
	Feedback string     `json:"feedback,omitempty"`
}

// ItemChoice is what a person decides about an item.
type ItemChoice string

// The values of [ItemChoice].
const (
	AcceptItem ItemChoice = "accept"
	RejectItem ItemChoice = "reject"
	// KeepMine and TakeTheirs are for an accepted item that has a conflict. The first rejects
	// it after all. The second has it written over what the files' owner changed.
	KeepMine   ItemChoice = "keep_mine"
	TakeTheirs ItemChoice = "take_theirs"
)

// Names lists the values as they are written.
func (ItemChoice) Names() []string { return []string{"accept", "reject", "keep_mine", "take_theirs"} }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *ItemChoice) UnmarshalText(text []byte) error {
	return readName(c, "decision", text, c.Names(), "accepted", "accept", "rejected", "reject")
}

// An Application tells the gate which accepted items the agent has written, and
// which it could not.
type Application struct {
	Items     []string       `json:"items,omitempty"`
	Conflicts []ItemConflict `json:"conflicts,omitempty"`
}

// An ItemConflict is an accepted item that was not written.
type ItemConflict struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
}

// The types of event about reviews.
const (
	EventReviewRequested = "review.requested"
	EventReviewUpdated   = "review.updated" // a decision that left items pending, or a comment
	EventReviewDecided   = "review.decided"
	EventReviewRefused   = "review.refused" // a decision that did not count
	EventReviewReleased  = "review.released"
	EventReviewExpired   = "review.expired"
	EventReviewApplied   = "review.applied"
	EventReviewDiscarded = "review.discarded"
)
