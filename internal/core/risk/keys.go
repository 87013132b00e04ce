package risk

// Sentence keys by which other packages pick out effects. They are stored, so
// each keeps its meaning and the order of its arguments.
//
// These keys are used only for the machine that the call runs on. A path is
// absolute where that is known. It may hold wildcards (** is any depth), and
// "…" or "${NAME}" for a part that cannot be known.
const (
	// KeyDeleteFile deletes a file. Target and argument 1 are its path.
	KeyDeleteFile = "effect.delete_file"
	// KeyDeleteTree deletes a path and all below it. Target and argument 1 are the path.
	KeyDeleteTree = "effect.delete_tree"
	// KeyGitResetHard is git reset --hard. Target is the folder that git runs
	// in, and argument 1 the revision.
	KeyGitResetHard = "effect.git_reset_hard"
	// KeyGitForcePush is a forced push. Target is the folder that git runs in.
	// The arguments are the remote, the branch there and the local revision;
	// one that the command leaves out is "origin", "HEAD" and "HEAD".
	KeyGitForcePush = "effect.git_force_push"
	// KeyGitClean deletes untracked files. Target is the folder that git runs
	// in, and argument 1 the path that is cleaned.
	KeyGitClean = "effect.git_clean"
	// KeyGitDiscard throws away uncommitted changes. Target is the folder that
	// git runs in, and argument 1 the path that is restored.
	KeyGitDiscard = "effect.git_discard"
)
