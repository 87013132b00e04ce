package risk

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A Footprint says which files a call may change, and so what a snapshot must
// keep before it runs. The zero value belongs to a call that only reads.
type Footprint struct {
	// Anywhere means that the call runs something whose writes are not all known,
	// so it may change any file in the project.
	Anywhere bool
	// Unnamed means that changing files which it does not name is part of the call's
	// purpose. That is so for git clean. A push sets only Anywhere, for its hooks.
	Unnamed bool
	// Elsewhere lists the folders outside the project that it may do so from.
	Elsewhere []string
	// Files are the paths that it is known to write or delete, and Trees those
	// that it deletes with all below them. They may hold wildcards.
	Files, Trees []string
	// Beyond describes its effects on anything but files. No undo takes those back.
	Beyond []approval.Message
}

// Effects, by their sentence's key. One that is in none of these lists may change
// any file, and is also named as something that cannot be taken back.
const (
	// fileEffects change the file that is their target, and nothing else.
	fileEffects word.List = "effect.create_file effect.write_file effect.write_outside effect.replace_only_copy effect.change_settings " +
		"effect.change_secret effect.hook_settings effect.delete_file effect.delete_tree"
	// localEffects are not known to reach beyond this machine's files.
	localEffects word.List = "effect.work effect.run_unlisted effect.run_code effect.load_script effect.run_unknown effect.write_unknown " +
		"effect.git_clean effect.git_discard effect.unparsed effect.too_complex effect.failed effect.bad_parameters " +
		"effect.unknown_tool effect.declared_action effect.connect effect.fetch"
	// idleEffects change nothing, although their action is not "read".
	idleEffects word.List = "effect.ask effect.agent_step effect.read_secret effect.read_secrets_below effect.read_sensitive " +
		"effect.print_secret effect.print_environment effect.reveal"
)

// Footprint works out what a call with this assessment may change. Tool is the call's tool.
func (a *Assessment) Footprint(tool string) (f Footprint) {
	// These tools work on a server, and run nothing on this machine.
	remote := tool == approval.ToolSQL || tool == approval.ToolHTTP
	f.Elsewhere = a.Elsewhere
	for _, e := range a.All {
		switch key := e.Sentence.Key; {
		case e.Action == approval.Read || idleEffects.Has(key) || remote:
		case !namesFile(e):
			f.Anywhere = true
			f.Unnamed = f.Unnamed || OnFiles(e) || fileEffects.Has(key) || key == KeyGitResetHard || onDatabase(key)
		case key == KeyDeleteTree:
			f.Trees = append(f.Trees, e.Target)
		default:
			f.Files = append(f.Files, e.Target)
		}
	}
	for _, e := range a.Effects {
		// Reading a script finds harm. It does not prove that the script does nothing else.
		if len(e.Via) > 0 && !remote {
			f.Anywhere, f.Unnamed = true, true
		}
		beyond := e.Sentence
		switch key := e.Sentence.Key; {
		case e.Action == approval.Read || idleEffects.Has(key) || OnFiles(e):
			continue
		case key == KeyGitResetHard:
			beyond = phrase.New("undo.beyond_commits")
		case onDatabase(key) && !remote:
			beyond = phrase.New("undo.beyond_sql")
		}
		if !slices.ContainsFunc(f.Beyond, func(m approval.Message) bool { return m.Text == beyond.Text }) {
			f.Beyond = append(f.Beyond, beyond)
		}
	}
	return f
}

// OnFiles reports whether an effect is not known to reach beyond this machine's
// files, so that a snapshot can cover it.
func OnFiles(e approval.Effect) bool {
	key, args := e.Sentence.Key, e.Sentence.Args
	return namesFile(e) || localEffects.Has(key) || key == KeyGitResetHard && (len(args) == 0 || args[0] == "HEAD")
}

// onDatabase reports whether an effect is SQL, whose database may be a file.
func onDatabase(key string) bool { return strings.HasPrefix(key, "sql.") || key == "effect.sql_file" }

// namesFile reports whether an effect changes just its target, and that is a
// known path on this machine. A target on another one starts with "host:".
func namesFile(e approval.Effect) bool {
	absolute := strings.HasPrefix(e.Target, "/") || len(e.Target) > 2 && e.Target[1:3] == ":/"
	return fileEffects.Has(e.Sentence.Key) && absolute && !strings.Contains(e.Target, "…") && !strings.Contains(e.Target, "${")
}
