package place

import (
	"path"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A File is what is known about one file, for [Classify].
type File struct {
	// Path is relative to the project's root, with forward slashes.
	Path string
	// Tracked means that Git knows the path, and Committed that it has these very bytes.
	Tracked, Committed bool
	// Ignored means that Git ignores the file. Where there is no repository to
	// ask, set it to [Conventional] of the path.
	Ignored bool
	// Compiled means that the file starts as a machine's executable does.
	Compiled bool
	Empty    bool
	// ByAgent means that this execution wrote the file, from nothing or from versioned content.
	ByAgent bool
}

// Classify says whose a file's content is. It is the one rule by which both
// risk and snapshots tell an only copy from what can be had again.
//
// A name alone is enough only if nobody uses it for their own work, as with
// node_modules or main.o. A name such as build or bin also needs Git to ignore it.
func Classify(f File) approval.Content {
	switch {
	case f.Committed:
		return approval.Versioned
	case !f.Tracked && generated(f):
		return approval.Generated
	case f.ByAgent:
		return approval.AgentsOwn
	}
	return approval.OnlyCopy
}

func generated(f File) bool {
	for segment := range strings.SplitSeq(f.Path, "/") {
		if ToolFolder(segment) {
			// Terraform's own folder can hold the only record of what it has made.
			return path.Ext(f.Path) != ".tfstate"
		}
	}
	base := path.Base(f.Path)
	switch {
	case f.Empty, f.Compiled:
		return true
	case !f.Ignored, precious(base):
		return false
	}
	return OutputFolder(path.Dir(f.Path)) || outputTypes.Has(path.Ext(base)) || outputFiles.Matches(base)
}

// precious reports whether a name is that of a database or a secret. People do
// keep those in ignored folders, as in tmp/dev.db.
func precious(base string) bool {
	p := Place{folded: []string{strings.ToLower(base)}, Zone: Project}
	return p.Database() || p.Secret()
}

// ToolFolder reports whether only tools make a file or folder of this name,
// wherever it stands, so that all in it is generated.
func ToolFolder(name string) bool {
	return toolFolders.Has(name) || toolTypes.Has(path.Ext(name)) || strings.HasSuffix(name, "~")
}

// OutputFolder reports whether a folder, given from the project's root, is or
// lies in one that is named like build output. What Git ignores there is generated.
func OutputFolder(dir string) bool {
	sure, likely, data, parent := false, false, false, ""
	for segment := range strings.SplitSeq(dir, "/") {
		switch words := word.Split(segment); {
		case keptFolders.Has(segment), likely && !sure && dataFolders.Has(segment):
			return false // as in public/uploads, which only its owner has
		case packageFolders.Has(parent) && !sure:
		case parent == "storage" && segment == "framework", // Laravel's caches
			outputFolders.Has(segment), len(words) > 0 && (outputWords.Has(words[0]) || outputWords.Has(words[len(words)-1])):
			sure = true
		case ignoredFolders.Has(strings.ToLower(segment)) && !data:
			likely = true
		case dataFolders.Has(segment):
			data = true
		}
		parent = segment
	}
	return sure || likely
}

// Conventional reports whether a path from the project's root is one that
// nearly every project ignores, such as dist/app.js. It stands in for Git's
// answer where there is none.
func Conventional(rel string) bool {
	// As many projects keep their scripts in bin as build into it.
	return inside(strings.ReplaceAll("/"+rel, "/bin/", "/")[1:], Project) == Build
}
