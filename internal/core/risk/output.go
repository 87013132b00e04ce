package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A secret in a variable is disclosed when it reaches the agent or another
// host, so its gap is carried through pipes, files and variables until then.
const everyVariable = "ENVIRONMENT_WITH_SECRETS"

var wholeEnvironment = word.Variable(everyVariable)

// secretsIn returns the gaps in text that stand for secrets.
func secretsIn(text string) string {
	var names []string
	for _, name := range word.Variables(text) {
		if len(names) < 8 && word.SecretVariable(name) && !slices.Contains(names, word.Variable(name)) {
			names = append(names, word.Variable(name))
		}
	}
	return strings.Join(names, "")
}

func holdsSecret(text string) bool { return secretsIn(text) != "" }

// printed judges text that reaches the agent.
func (s *state) printed(text string) {
	for _, name := range word.Variables(secretsIn(text)) {
		switch {
		case gateToken(name):
			s.forbid("effect.gate_files", "$"+name)
		case name == everyVariable:
			s.add(discloses, "effect.print_environment", "")
		default:
			s.add(discloses, "effect.print_secret", "$"+name)
		}
	}
}

// print returns the output of echo or printf.
func (r run) print() string {
	r.add(reads, "effect.print", "")
	args := r.Args[1:]
	if r.Reader == program.Echo {
		escapes := false
		for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == "" {
			escapes, args = escapes || strings.Contains(args[0], "e"), args[1:]
		}
		if escapes {
			return shell.Unescape(strings.Join(args, " ")) + "\n"
		}
		return strings.Join(args, " ") + "\n"
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return ""
	}
	return r.printf(shell.Unescape(args[0]), args[1:])
}

// printf fills a format, without padding: a width could make the output any size.
func (r run) printf(format string, args []string) string {
	var b strings.Builder
	for left := -1; left != len(args) && (left < 0 || len(args) > 0) && r.walker.Spend(len(format)); {
		left = len(args)
		for rest, more := format, true; more; {
			var text string
			text, rest, more = strings.Cut(rest, "%")
			b.WriteString(text)
			verb := strings.TrimLeft(rest, "-+ #0123456789.")
			switch {
			case verb == "":
				more = false
				continue
			case verb[0] == '%':
				b.WriteByte('%')
			case len(args) == 0:
			case verb[0] == 'b':
				b.WriteString(shell.Unescape(args[0]))
			case verb[0] == 's' && !strings.Contains(rest[:len(rest)-len(verb)], "."), verb[0] == 'q':
				b.WriteString(args[0])
			case strings.IndexByte("dif", verb[0]) >= 0:
				b.WriteString(word.Number)
			default:
				b.WriteString(word.Gap + secretsIn(args[0]))
			}
			if rest = verb[1:]; verb[0] != '%' && len(args) > 0 {
				args = args[1:]
			}
		}
	}
	return b.String()
}

// compute returns the output of the small programs that scripts build paths and names from.
func (r run) compute() string {
	r.add(reads, "effect.verb_read", r.line())
	first := firstOf(r.Rest)
	switch r.Prints {
	case program.WorkingFolder:
		return r.dir
	case program.TempName:
		dir := cmp.Or(r.Value("-p --tmpdir"), path.Dir(first))
		if dir == "." || r.resolve(dir).Zone != place.Project {
			return r.temporaryName()
		}
		return dir + "/tmp." + word.Number
	case program.BaseName, program.DirName:
		if word.StartsUnknown(first) {
			return word.Gap
		} else if r.Prints == program.DirName {
			return path.Dir(first)
		}
		return strings.TrimSuffix(path.Base(first), strings.Join(r.Rest[min(1, len(r.Rest)):], ""))
	case program.RealPath:
		return r.resolve(first).Path
	case program.ProgramPath:
		return "/usr/bin/" + first
	case program.Number:
		if strings.Contains(first, "/") || strings.Contains(first, "..") || r.Has("-f -s --format --separator") {
			return word.Gap
		}
		return word.Number
	case program.ProcessIDs:
		return word.Variable(strings.Join(word.Split(redact.Clip(first, 32+len(redact.Ellipsis))), "_"))
	case program.Variables, program.AllVariables:
		return r.variables()
	case program.Template:
		return word.Stored
	case program.GoSetting:
		if first == "GOCACHE" || first == "GOMODCACHE" {
			return r.places.Home + "/.cache/go"
		}
	case program.GitNames:
		switch {
		case r.Has("--show-toplevel") && r.places.Root != "" && strings.HasPrefix(r.dir+"/", r.places.Root+"/"):
			return r.places.Root
		case r.First() == "ls-files", r.First() == "diff":
			if len(r.Rest) == 1 && place.Wild(first) {
				return "./**/" + path.Base(first)
			}
			return "./**/*"
		case r.Has("--short") || r.First() == "describe":
			return word.Number
		}
	}
	return word.Gap + secretsIn(r.Stdin)
}

func (r run) variables() string {
	if r.Prints == program.AllVariables && len(r.Args) > 1 {
		return ""
	}
	if len(r.Rest) == 0 {
		return wholeEnvironment
	}
	var b strings.Builder
	for _, name := range r.Rest {
		b.WriteString(word.Variable(name))
	}
	return b.String()
}

// list judges a program that shows nothing of what files hold.
func (r run) list() string {
	for _, name := range r.Rest {
		if p := r.resolve(name); p.Gate() {
			r.guardRead(p)
		}
	}
	r.add(reads, "effect.verb_read", r.line())
	switch {
	case r.Prints == program.Number:
		return word.Number
	case r.Prints != program.FileNames || r.Has("-l -R") || len(r.Rest) > 1:
		return word.Gap
	case len(r.Rest) == 1 && place.Wild(r.Rest[0]):
		return r.Rest[0]
	}
	return "*"
}

// show judges a program that prints files or its input, and returns what it prints.
func (r run) show(files []string) string {
	var all strings.Builder
	for _, name := range files {
		if r.Language == program.Git { // a revision may come first, as in HEAD:.env
			name = name[strings.LastIndexByte(name, ':')+1:]
			r.guardRead(r.resolve(name))
			continue
		}
		if name == "-" || name == "/dev/stdin" {
			all.WriteString(r.Stdin)
			continue
		}
		switch p := r.resolve(name); {
		case isDotenv(p) && r.hidesValues(p, append([][]string{r.Args}, r.Then...)):
			r.add(reads, "effect.read_file", r.label(p)) // the variables' names, and none of their values
		case r.Has("-r -R --recursive") || r.Is(program.Recursive):
			r.readTree(name)
		default:
			r.readFile(name)
		}
		all.WriteString(r.content(name))
	}
	text := all.String()
	if len(files) == 0 || r.Language == program.Git {
		r.add(reads, "effect.verb_read", r.line())
		text = r.Stdin
	}
	switch {
	case r.Prints == program.Content && len(r.Options) == 0:
		return text
	case (r.Prints == program.Reordered || r.Prints == program.Excerpt) && place.Wild(text) && !strings.Contains(text, " ") && !r.Has("-o -c"):
		return text // some of a list of files
	case printsOnlyNames(r.Use):
		return word.Gap
	case text == word.Stored && (r.Prints == program.Rewritten || r.Prints == program.Excerpt):
		return text
	}
	return word.Gap + secretsIn(text)
}

// filter judges grep, jq and their kind.
func (r run) filter() string {
	files, patterns := r.Rest, r.Values("-e --regexp")
	if !r.Has("-e -f --regexp --file --from-file --files") || r.Language == program.JQ && !r.Has(r.Script) {
		patterns, files = files[:min(1, len(files))], files[min(1, len(files)):]
	}
	if r.Language == program.JQ {
		if len(patterns) > 0 && word.List("env $ENV").Has(patterns[0]) {
			return wholeEnvironment
		}
		return r.show(files)
	}
	if len(files) == 0 && r.Stdin == "" && (r.Has("-r -R --recursive") || r.Prints != program.Excerpt) {
		files = []string{"."}
	}
	if r.Has("-q -c -l -L --quiet --count --files --files-with-matches") {
		r.Rest, r.Reader = files, program.Measures
		if r.list(); len(files) == 0 || r.Has("-c --count") {
			return word.Number
		}
		var found []string
		for _, name := range files {
			if !r.resolve(name).LooksLikeFile() {
				name += "/**/*"
			}
			found = append(found, name)
		}
		return strings.Join(found, "\n")
	}
	for _, glob := range r.Values("--include -g --glob") {
		if !strings.HasPrefix(glob, "!") {
			r.guardRead(r.resolve(glob))
		}
	}
	out := r.show(files)
	if strings.Contains(out, wholeEnvironment) && !r.Has("-v") {
		// Picking variables by a harmless name discloses nothing.
		pattern := strings.ToLower(strings.Join(patterns, "|"))
		if strings.Contains(pattern, "fermata") {
			return word.Variable("FERMATA_TOKEN")
		}
		words := word.Split(pattern)
		if len(words) > 0 && !slices.ContainsFunc(words, word.List("*key* *token* *secret* *pass* *cred* *auth* aws* api* *stripe* github* a z").Matches) {
			return word.Gap
		}
	}
	return out
}
