package risk

import (
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// This file finds the names in a command line that point to staging or prod.

// nameTargets raises the environment to the one that the command is pointed at.
func (r run) nameTargets() {
	for _, arg := range r.Own() {
		if !strings.ContainsAny(arg, " \n") {
			r.name(r.relative(arg))
		}
	}
	if r.Chdir != "" {
		r.name(r.relative(r.dir))
	}
	r.nameFromVariables()
}

func (r run) nameFromVariables() {
	for _, pair := range r.Env {
		name, value, _ := strings.Cut(pair, "=")
		if name != "NODE_ENV" && (targetKeys.HasAny(word.Split(name)) || word.List("PGHOST PGDATABASE PGSERVICE KUBECONFIG").Has(name)) {
			r.name(r.relative(value))
		}
	}
}

// relative drops the workspace's own folders from a path, since they name no target.
func (s *state) relative(p string) string {
	for _, own := range []string{s.places.Root, s.places.Home} {
		if rest, ok := strings.CutPrefix(p, own); ok && own != "" {
			return rest
		}
	}
	return p
}

// nameHints raises the environment by the arguments that plainly point at one.
// A file called prod.yaml does not.
func (r run) nameHints() {
	previous := ""
	for _, arg := range r.Args[1:] {
		key, value, paired := strings.Cut(arg, "=")
		switch {
		case strings.ContainsAny(arg, " \n"):
		case strings.Contains(arg, "://"), !word.Known(arg), !strings.ContainsAny(strings.TrimLeft(arg, "-"), "./-_=") && !strings.EqualFold(strings.TrimLeft(arg, "-"), "live") && !word.List("--mode --configuration -c").Has(previous),
			strings.HasPrefix(previous, "-") && targetKeys.HasAny(word.Split(previous)):
			r.name(r.relative(arg))
		case paired && targetKeys.HasAny(word.Split(key)):
			r.name(value)
		}
		previous = arg
	}
	r.nameFromVariables()
}
