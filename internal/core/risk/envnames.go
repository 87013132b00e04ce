package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// Agents often check which variables a .env sets, and take care to print none
// of the values. This file tells those commands from the ones that show secrets.

// isDotenv reports whether p is a file of NAME=value lines in the project.
func isDotenv(p place.Place) bool {
	return p.InProject() && !p.Gate() && !p.Sensitive() && word.List(".env .env.* *.env").Matches(path.Base(p.Path))
}

// hidesValues reports whether p is a file of secret variables whose values stay
// unseen, since a stage of the pipeline that reads it drops them.
func (s *state) hidesValues(p place.Place, pipeline [][]string) bool {
	if !isDotenv(p) || !p.Secret() {
		return false
	}
	for _, args := range pipeline {
		if args[0] == "export" { // as in export $(cat .env), which loads them as "source" does
			s.noteEnvFile(p)
			return s.environmentOf(path.Base(p.Path)) == approval.Dev
		}
		switch u := s.programs.Read(args); {
		case printsOnlyNames(u), u.Prints == program.Number, u.Name == "grep" && u.Has("-q -c --quiet --count"):
			return true
		case !passesLines(u) && (u.Name != "xargs" || len(u.Operands) > 0 || u.Has("-t -p --verbose")):
			return false
		}
	}
	return false
}

// passesLines reports whether a command only prints some of the lines that it reads, as they are.
func passesLines(u *program.Use) bool {
	return word.List("cat grep head tail sort").Has(u.Name) && !u.Has("-o --output --only-matching -z -c --bytes")
}

// printsOnlyNames reports whether a command prints nothing of a line from its first = on.
func printsOnlyNames(u *program.Use) bool {
	script := cmp.Or(strings.Join(u.Values("-e --expression --regexp"), "\n"), firstOf(u.Rest))
	switch {
	case u.Has("-z --complement"), len(u.Values("-d -F")) > 1, len(u.Values("-f")) > 1:
	case u.Prints == program.Fields:
		// An option's value loses a leading =, so -d= has an empty one.
		return (u.Value("-d") == "=" || slices.Contains(u.Own(), "-d=")) && u.Value("-f") == "1"
	case u.Reader == program.Sed:
		parts := strings.Split(script, "/")
		return len(parts) == 4 && parts[0] == "s" && word.List("=.* =.*$ =.+ =.+$ =..*").Has(parts[1]) && !u.Has("-f --file") &&
			(!strings.Contains(parts[1], "+") || u.Has("-E -r")) && !strings.ContainsAny(parts[2], `&\`) && strings.Trim(parts[3], "gp") == ""
	case u.Reader == program.Awk:
		filter, action, _ := strings.Cut(strings.ReplaceAll(script, " ", ""), "{")
		return (u.Value("-F") == "=" || slices.Contains(u.Own(), "-F=")) && action == "print$1}" && !u.Has("-f -v") &&
			(filter == "" || filter == "NF" || word.List("/*/ !/*/").Matches(filter) && strings.Count(filter, "/") == 2)
	case u.Reader == program.Filters && u.Has("-o --only-matching") && !u.Has("-f --file"):
		// The pattern starts the line, and has no part that can match = but at its very end.
		pattern := strings.NewReplacer("[^=]", "", "[^#=]", "", "[^=#]", "", "A-Z", "", "a-z", "", "0-9", "", `\w`, "", `\+`, "").Replace(script)
		rest, anchored := strings.CutPrefix(strings.TrimSuffix(pattern, "="), "^")
		return anchored && strings.Trim(rest, "[]*+_ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
	}
	return false
}
