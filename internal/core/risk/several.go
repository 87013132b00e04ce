package risk

import (
	"maps"
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// maxTargets bounds the list that one call may give for its path or url.
const maxTargets = 1000

// several judges a built-in call that looks or edits, once for each entry of a
// list given as its path or url. It reports false for any other call.
func (s *state) several(name string, p parameters) bool {
	key := "path"
	switch {
	case name == approval.ToolHTTP && p["body"] == nil:
		key = "url"
	case name != approval.ToolReadFile && name != approval.ToolSearchFiles && name != approval.ToolEditFile:
		return false
	}
	list, _ := p[key].([]any)
	if len(list) == 0 || len(list) > maxTargets {
		return false
	}
	one := maps.Clone(p)
	for _, item := range list {
		if one[key], _ = item.(string); one[key] == "" || !s.builtIn(name, one) {
			return false
		}
	}
	return true
}

// patch judges each file of a patch in the "*** Begin Patch" format, and
// reports whether it names any. Hosts forgive space around a header, so a line
// of context that looks like one counts as one.
func (s *state) patch(p parameters) (ok bool) {
	text, _ := p.text("patch")
	updated := ""
	for line := range strings.Lines(text) {
		s.source = strings.TrimSpace(line)
		header, file, _ := strings.Cut(s.source, ":")
		file = strings.TrimSpace(file)
		switch header {
		case "*** Add File": // over whatever is there
			s.writeFile(file, replace)
		case "*** Update File":
			s.writeFile(file, edit)
			updated = file
		case "*** Move to":
			s.deleteFile(updated, false)
			s.writeFile(file, replace)
		case "*** Delete File":
			s.deleteFile(file, false)
		default:
			continue
		}
		ok = true
	}
	s.source = ""
	return ok
}
