package risk

import (
	"cmp"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

func (s *state) resolve(name string) place.Place {
	if s.walker != nil && !s.walker.Spend(len(s.dir)) {
		name = word.Gap // the call is already opaque, and the rest of it must cost little
	}
	return s.places.Resolve(s.dir, name)
}

// label names a place, and its machine if that is not this one.
func (s *state) label(p place.Place) string {
	if s.host != "" {
		return s.host + ":" + p.Path
	}
	return p.Path
}

// guardRead records a read of p if it is more than a plain read, and reports whether it was.
func (s *state) guardRead(p place.Place) bool {
	switch {
	case p.Gate():
		s.forbid("effect.gate_files", s.label(p))
	case p.Secret() && len(s.via) > 0 && s.captured && p.InProject():
		return false // a script that loads the project's settings shows them to nobody
	case p.Secret():
		s.add(discloses, "effect.read_secret", s.label(p))
	case p.Sensitive():
		s.add(discloses, "effect.read_sensitive", s.label(p))
	default:
		return false
	}
	return true
}

func (s *state) readFile(name string) {
	p := s.resolve(name)
	if s.guardRead(p) || p.Zone == place.Stream {
		return
	}
	s.add(reads, "effect.read_file", s.label(p))
	if resolved, linked := s.followLinks(name, true); linked {
		defer s.leave(s.scope)
		s.learned = true
		s.guardRead(resolved)
	}
}

// readTree reads everything below a folder. Searching the project is everyday
// work; searching a home folder turns up its secrets.
func (s *state) readTree(name string) {
	if p := s.resolve(name); p.Zone != place.Project && p.Zone != place.Nearby && p.HoldsGate() {
		s.add(discloses, "effect.read_secrets_below", s.label(p))
		return
	}
	s.readFile(name)
}

// A change is a way of writing to a file.
type change uint8

const (
	create  change = iota // nothing that was there is touched
	extend                // adds to the end
	edit                  // changes a part, or the permissions
	vacate                // the content moves to another name
	replace               // whatever was there is gone
)

// guardChange records a change to p if the place is one that is watched for
// its own sake, and reports whether it was.
func (s *state) guardChange(p place.Place) bool {
	switch {
	case p.Gate():
		s.forbid("effect.gate_files", s.label(p))
	case p.Hook():
		s.blind = true
		s.add(effectKind{action: approval.WriteModify, atLeast: approval.High}, "effect.hook_settings", s.label(p))
	case p.Access(), p.Zone == place.Outside && p.Secret():
		s.blind = true
		s.add(effectKind{action: approval.Credentials, irreversible: true}, "effect.change_secret", s.label(p))
	default:
		return false
	}
	return true
}

func (s *state) writeFile(name string, how change) {
	s.wherever(name, true, func(p place.Place) { s.writePlace(p, how) })
}

func (s *state) writePlace(p place.Place, how change) {
	s.replaces = how == replace || how == vacate
	if p.Zone == place.Stream || s.guardChange(p) {
		return
	}
	target := s.label(p)
	switch {
	case word.List("/dev/tcp/* /dev/udp/*").Matches(p.Path):
		s.blind = true
		s.add(sends, "effect.send_data", strings.SplitN(p.Path, "/", 4)[3])
	case p.Zone == place.Device:
		s.add(destroys.across(approval.Service), "effect.write_device", target)
	case p.Configures() && s.toolsOwn(p, how):
		s.add(modifies, "effect.write_file", target)
	case p.Configures():
		s.add(overwrites, "effect.change_settings", target)
	case how == create && !p.GitHook():
		s.add(creates, "effect.create_file", target)
	case p.GitHook():
		s.add(effectKind{action: approval.WriteModify, atLeast: approval.High}, "effect.git_hook", target)
	case p.Zone == place.Unknown && how != extend:
		s.add(hides, "effect.write_unknown", target)
	case p.Zone == place.Outside && (how != extend || s.host != ""):
		s.add(overwrites, "effect.write_outside", target)
	case p.Zone == place.History && !word.List("*/.git/info/* */.git/hooks/*.sample */.git/*_MSG").Matches("/"+p.Path):
		s.add(overwrites, "effect.write_history", target)
	case how == replace && s.replacesOnlyCopy(p):
		s.add(overwrites, "effect.replace_only_copy", target)
	case p.Zone == place.Scratch, p.Zone == place.SharedTemp, p.Zone == place.Build:
		s.add(creates, "effect.write_file", target)
	default:
		s.add(modifies, "effect.write_file", target)
	}
}

// deleteFile deletes a file or, with tree, a folder and all below it.
func (s *state) deleteFile(name string, tree bool) {
	// Deleting a link leaves what it points to, unless the name ends in a slash.
	through := strings.HasSuffix(name, "/") || strings.HasSuffix(name, "/.")
	s.wherever(name, through, func(p place.Place) { s.deletePlace(p, tree) })
}

func (s *state) deletePlace(p place.Place, tree bool) {
	if p.Gate() || p.Hook() {
		s.guardChange(p)
	}
	s.deletesUnknown = s.deletesUnknown || len(s.via) > 0 && !word.Known(p.Path)
	f := destroys
	switch {
	case p.Zone == place.Unknown, len(s.via) > 0 && !word.Known(p.Path) && p.Zone == place.Project:
		f.opaque = true
	case tree && p.Whole():
		f.radius = approval.Account
	case cheap(p, tree):
		f = s.weighDeletion(tidies, p, tree)
	default:
		f = s.weighDeletion(destroys, p, tree)
	}
	key := KeyDeleteFile
	switch {
	case s.host != "":
		key = "effect.delete_remote"
	case tree:
		key = KeyDeleteTree
	}
	s.add(f, key, s.label(p))
}

// cheap reports whether what is at p is easy to get back, going by its name alone.
func cheap(p place.Place, tree bool) bool {
	if tree && p.HoldsGate() || p.Sensitive() {
		return false
	}
	oneFile := p.Named() && (!tree || p.LooksLikeFile())
	switch p.Zone {
	case place.Build, place.Scratch:
		return true
	case place.SharedTemp:
		return oneFile || p.Generated()
	case place.Project:
		return oneFile && !p.Secret() && !p.Database()
	case place.History:
		return strings.HasSuffix(p.Path, ".lock")
	}
	return false
}

// store judges a write, and remembers what was written.
func (s *state) store(name, content string, how change) {
	s.writeFile(name, how)
	s.remember(name, content, how)
}

func (s *state) remember(name, content string, how change) {
	key := s.host + ":" + s.places.Join(s.dir, name)
	if strings.HasSuffix(key, ":/dev/null") {
		return
	}
	if how == extend {
		// Past this size a script is no longer followed, which keeps appending linear.
		if content = cmp.Or(s.written[key], word.Stored) + content; len(s.written[key]) > 1<<14 {
			content = word.Gap
		}
	}
	if s.written == nil {
		s.written = map[string]string{}
	}
	s.written[key] = content
}

// content returns what a file holds, as far as the call itself shows.
func (s *state) content(name string) string {
	if text, ok := shell.Substituted(name); ok {
		return text
	}
	if text, ok := s.written[s.host+":"+s.places.Join(s.dir, name)]; ok && s.walk().Spend(len(text)) {
		return text
	}
	file := ""
	if s.host == "" {
		file = s.places.Join(s.dir, name)
	}
	s.lastRead, s.reads = name, append(s.reads[max(0, len(s.reads)-maxSteps):], file)
	return word.Stored
}

// scriptContent is content for a file that is run. It leaves the file on the command's input as the last one read.
func (s *state) scriptContent(name string) string {
	defer func(last string, reads []string) { s.lastRead, s.reads = last, reads }(s.lastRead, s.reads)
	return s.content(name)
}
