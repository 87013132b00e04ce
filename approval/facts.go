package approval

// A Question is something that analysis would like to know about the agent's
// machine, such as what a script says or whose files a folder holds.
type Question struct {
	Kind FactKind `json:"kind"`
	// Path is absolute, with forward slashes.
	Path string   `json:"path,omitempty"`
	Args []string `json:"args,omitempty"`
}

// A FactKind says what a [Question] asks, and which fields of its [Fact] answer it.
type FactKind string

// The values of [FactKind].
const (
	// FactEntry asks what is at Path. Type answers.
	FactEntry FactKind = "entry"
	// FactLink asks where Path really is. Values holds that path, if a link leads elsewhere.
	FactLink FactKind = "link"
	// FactText asks for a script or a file of tasks. Type and Text answer.
	FactText FactKind = "text"
	// FactMatches asks which paths fit the wildcards in Path. Values answers.
	FactMatches FactKind = "matches"
	// FactContents asks whose the files at Path are. Path may hold wildcards.
	// Args may hold "tree", for all that is below too, and "hidden", if a
	// wildcard matches a leading dot. Contents answers.
	FactContents FactKind = "contents"
	// FactChanges asks which uncommitted changes Git would throw away in the
	// folder Path. Args are the revision that is restored, which is empty for
	// the index, and then the pathspecs. Contents answers.
	FactChanges FactKind = "changes"
	// FactUntracked asks what git clean would delete in the folder Path, given
	// the arguments Args. Contents answers.
	FactUntracked FactKind = "untracked"
	// FactCommits asks which commits the revision Args[0] would lose by moving
	// to the revision Args[1], in the repository at Path. Contents answers.
	FactCommits FactKind = "commits"
	// FactBranch asks where a bare git push would go from the folder Path.
	// Values holds the current branch, the remote and the branch there.
	FactBranch FactKind = "branch"
	// FactWorktrees asks for the other worktrees of the repository at Path. Values answers.
	FactWorktrees FactKind = "worktrees"
	// FactVariable asks for the variable Args[0] in the agent's environment.
	// Values holds its value, if it is set.
	FactVariable FactKind = "variable"
	// FactDatabase asks which database the file of variables at Path names, or
	// the agent's environment if Path is empty. Type answers, and Values holds
	// the hosts, each as NAME=host.
	FactDatabase FactKind = "database"
)

// A Fact answers a [Question]. The agent's side looks facts up and sends them
// with the call, so that the gate can judge it without seeing that machine.
// The gate cannot check them, so they lower a risk only in [Dev].
type Fact struct {
	Question
	// Unknown means that there is no answer, for example because a limit was
	// reached. The call is then judged as if the question had not been asked.
	Unknown bool `json:"unknown,omitzero"`

	Type EntryType `json:"type,omitzero"`
	// Text is a file's content, without its comments and with secrets masked.
	Text     string    `json:"text,omitempty"`
	Values   []string  `json:"values,omitempty"`
	Contents *Contents `json:"contents,omitzero"`
}

// An EntryType says what is at a path, after following links.
type EntryType string

// The values of [EntryType].
const (
	EntryAbsent EntryType = ""
	EntryFile   EntryType = "file"
	EntryFolder EntryType = "folder"
)

// Content says whose a file's content is, and so what losing it would cost.
type Content uint8

// The values of [Content].
const (
	OnlyCopy  Content = iota // uncommitted edits, untracked files, and ignored ones such as .env
	Versioned                // Git has these bytes
	Generated                // build output, a cache, dependencies or a temporary file
	AgentsOwn                // written by this execution, from nothing or from versioned content
)

// Contents describes the files that a call would delete, discard or replace.
type Contents struct {
	// Lost lists the only copies among them.
	Lost Loss `json:"lost,omitzero"`
	// Found means that there is anything at all, of whatever [Content].
	Found bool `json:"found,omitzero"`
	// InGit means that the place lies in a Git repository.
	InGit bool `json:"in_git,omitzero"`
	// Kept means that a snapshot keeps every file in Lost.
	Kept bool `json:"kept,omitzero"`
	// Partial means that not every file was seen, so more may be lost.
	Partial bool `json:"partial,omitzero"`
}

// A Loss is work that exists nowhere else.
type Loss struct {
	// Files are the absolute paths of the first files in order, and FileCount
	// and Bytes cover them all.
	Files     []string `json:"files,omitempty"`
	FileCount int      `json:"file_count,omitzero"`
	Bytes     int64    `json:"bytes,omitzero"`
	// Commits are the newest few, each as its short id and subject.
	Commits     []string `json:"commits,omitempty"`
	CommitCount int      `json:"commit_count,omitzero"`
}

// IsZero reports whether nothing is lost.
func (l Loss) IsZero() bool { return l.FileCount == 0 && l.CommitCount == 0 }

// A Step is one line on the way from a call to an effect.
type Step struct {
	// File is an absolute path. It is empty for the call's own text.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitzero"`
	Text string `json:"text"`
}
