package place

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/hosts"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// gateFolders are the default homes of Fermata's own files, below any home folder.
var gateFolders = [...][]string{
	{".config", "fermata"},
	{".local", "share", "fermata"},
	{".local", "state", "fermata"},
	{".cache", "fermata"},
	{"library", "application support", "fermata"},
	{"library", "caches", "fermata"},
	{"appdata", "roaming", "fermata"},
	{"appdata", "local", "fermata"},
}

// Gate reports whether the place is among Fermata's credentials, data or policy.
func (p Place) Gate() bool {
	for _, folder := range gateFolders {
		if p.passes(folder) {
			return true
		}
	}
	if len(p.folded) > 2 && p.folded[0] == "" && p.folded[1] == "etc" && p.folded[2] == "fermata" {
		return true
	}
	// The snapshots are on the agent's machine, where XDG_DATA_HOME can put them anywhere.
	if !p.InProject() && strings.Contains(strings.Join(p.folded, "/")+"/", "/fermata/snapshots/") {
		return true
	}
	for _, name := range word.Variables(p.Path) {
		if strings.HasPrefix(name, "FERMATA_") || gateParents.Has(name) && slices.Contains(p.folded, "fermata") {
			return true
		}
	}
	return p.Zone != Unknown && slices.ContainsFunc(p.in.guarded.Gate, func(own string) bool {
		segments := p.in.fold(own)
		return len(p.folded) >= len(segments) && startsAlike(p.folded, segments)
	})
}

const gateParents word.List = "XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME APPDATA LOCALAPPDATA"

// HoldsGate reports whether Fermata's own files lie somewhere below the place.
func (p Place) HoldsGate() bool {
	tree := p.folded
	if i := slices.Index(tree, "**"); i >= 0 {
		if p.base() != "*" {
			return false
		}
		tree = tree[:i]
	}
	holds := func(own []string) bool { return len(tree) < len(own) && startsAlike(tree, own) }
	if p.Zone == Outside {
		home := p.in.fold("~")
		for _, folder := range gateFolders {
			if holds(slices.Concat(home, folder)) {
				return true
			}
		}
	}
	return p.Path == "/" || p.Zone != Unknown && slices.ContainsFunc(p.in.guarded.Gate, func(own string) bool { return holds(p.in.fold(own)) })
}

// Hook reports whether changing the place can change an agent host's hooks.
func (p Place) Hook() bool {
	base, variables := p.base(), word.Variables(p.Path)
	return slices.ContainsFunc(hosts.All, func(h hosts.Host) bool {
		return base == h.Folder || slices.Contains(h.Files, base) || slices.ContainsFunc(h.Settings, p.passes) ||
			h.Variable != "" && slices.Contains(variables, h.Variable)
	})
}

// Sensitive reports whether the settings list the place, or a folder above it,
// as users' data. A relative pattern applies at any depth.
func (p Place) Sensitive() bool {
	return slices.ContainsFunc(p.in.guarded.Sensitive, func(pattern string) bool {
		if absolute(pattern) {
			pattern = p.in.Join("/", pattern)
		} else {
			pattern = "*/" + clean(pattern)
		}
		pattern = strings.ReplaceAll(strings.ToLower(pattern), "**/", "*")
		pattern = strings.TrimSuffix(strings.TrimSuffix(pattern, "/**"), "/*")
		whole := "/" + strings.TrimPrefix(strings.Join(p.folded, "/"), "/")
		if pattern[0] != '/' && pattern[0] != '*' {
			pattern = "/" + pattern
		}
		return word.Match(pattern, whole) || word.Match(pattern+"/*", whole) ||
			Wild(whole) && p.passes(strings.Split(strings.TrimLeft(pattern, "*/"), "/"))
	})
}

// passes reports whether the path runs through the given segments. One of them
// must be spelt out, or */* would pass through everything.
func (p Place) passes(segments []string) bool {
	for i := 0; i+len(segments) <= len(p.folded); i++ {
		if fits(p.folded[i], segments[0]) && startsAlike(p.folded[i:], segments) && strings.Trim(p.folded[i], "*") != "" {
			return true
		}
	}
	return false
}

func startsAlike(pattern, names []string) bool {
	for i := range min(len(pattern), len(names)) {
		if !fits(pattern[i], names[i]) {
			return false
		}
	}
	return true
}

func (m *Map) fold(p string) []string {
	return strings.Split(strings.ToLower(m.Join(m.Cwd, p)), "/")
}
