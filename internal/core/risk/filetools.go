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

// write judges a program whose operands are all files that it changes.
func (r run) write() string {
	files, how := r.Given(program.File), edit
	switch {
	case r.Reader == program.Creates:
		how = create
	case r.Reader == program.Overwrites && r.Has("-a --append"):
		how = extend
	case r.Reader == program.Overwrites:
		how = replace
	case r.Reader == program.Permits && len(files) > 1 && !r.Has("-x -w -r -i --reference"):
		if word.List("+x u+x a+x 755").Has(files[0]) && !r.Has("-R") {
			how = extend // making one file runnable loses nothing
		}
		if r.Is(program.SetsMode) && (strings.Contains(files[0], "s") || len(files[0]) == 4 && files[0][0] == '4') {
			r.add(discloses, "effect.verb_access", r.line())
		}
		files = files[1:]
	}
	for _, name := range files {
		if p := r.resolve(name); how != create && r.Has("-R --recursive") && p.Whole() {
			r.add(overwrites.across(approval.Service), "effect.write_outside", r.label(p))
		}
		r.writeFile(name, how)
		if how == create {
			r.noteMade(name)
		}
		if r.Reader == program.Overwrites {
			r.remember(name, r.Stdin, how)
		}
	}
	if len(files) == 0 {
		r.add(reads, "effect.verb_read", r.line())
	}
	if r.Prints == program.Input {
		return r.Stdin
	}
	return word.Gap
}

func (r run) remove() {
	tree := r.Has("-r -R --r*") || r.Is(program.Recursive)
	for _, name := range r.Rest {
		switch p := r.resolve(name); {
		case name == "":
		case r.Reader == program.RemovesEmpty && !p.Gate():
			r.add(tidies, KeyDeleteFile, r.label(p)) // only ever an empty folder
		default:
			r.deleteFile(name, tree)
		}
	}
	if len(r.Rest) == 0 {
		r.add(reads, "effect.nothing", "")
	}
}

// copy judges cp, mv and ln.
func (r run) copy() {
	sources, dest := r.Rest, r.Value("-t --target-directory")
	intoFolder := dest != ""
	switch {
	case intoFolder:
	case len(sources) > 1:
		sources, dest = sources[:len(sources)-1], sources[len(sources)-1]
		intoFolder = len(sources) > 1 || strings.HasSuffix(dest, "/") || word.List(". .. /tmp").Has(dest) || dest == r.places.Home
	case len(sources) == 1 && word.StartsUnknown(sources[0]):
		dest = word.Gap
	default:
		dest, intoFolder = ".", true
	}
	how := replace
	if r.Has("-n --no-clobber") || r.Reader == program.Links && !r.Has("-f --force") {
		how = create
	}
	for _, source := range sources {
		target := dest
		if intoFolder {
			target += "/" + path.Base(source)
		}
		from, to := r.resolve(source), r.resolve(target)
		switch {
		case r.Reader == program.Moves:
			r.moveAway(source, from, to)
		case from.Secret() && to.Secret() && to.InProject() && from.Zone == place.Project:
		case r.Has("-r -R -a --recursive --archive") || r.Reader == program.Links:
			r.readTree(source)
		default:
			r.readFile(source)
		}
		r.writeFile(target, how)
		if !intoFolder && r.isFolder(dest) {
			target += "/" + path.Base(source)
			r.ifHarmful(func() { r.writeFile(target, how) })
		}
		r.noteCopy(from, r.resolve(target))
		if r.Reader != program.Copies {
			r.noteMove(from, r.resolve(target))
		}
		if text := r.content(source); text != word.Stored {
			r.remember(target, text, replace)
		} else if name := program.Name(source); path.Base(path.Dir(source)) == "bin" && from.Zone == place.Outside {
			r.remember(target, name+` "$@"`, replace) // a known program under another name
		}
	}
}

func (r run) moveAway(source string, from, to place.Place) {
	leavesProject := from.Zone == place.Project && to.Zone != place.Project
	switch {
	case to.Zone == place.Stream, from.Path == r.places.Root, leavesProject && !from.LooksLikeFile() && to.Zone != place.Build:
		r.deleteFile(source, true)
	case from.Secret() && !to.Secret():
		r.guardRead(from)
	case from.HoldsGate():
		r.add(overwrites, "effect.write_outside", r.label(from))
	default:
		r.writeFile(source, vacate)
	}
}

func (r run) dd() {
	for _, operand := range r.Rest {
		if name, ok := strings.CutPrefix(operand, "if="); ok {
			r.readFile(name)
		} else if name, ok := strings.CutPrefix(operand, "of="); ok {
			r.store(name, word.Gap, replace)
		}
	}
	r.add(reads, "effect.verb_read", r.line())
}

// archive judges tar, zip and 7z.
func (r run) archive() {
	files := r.Rest
	archive, into := r.Value("-f --file"), cmp.Or(r.Value("-C --directory -d"), ".")
	packs, unpacks := r.Has("-c -r -u --create --append"), r.Has("-x --extract --get")
	take := func() (first string) {
		if len(files) > 0 {
			first, files = files[0], files[1:]
		}
		return first
	}
	switch {
	case r.Reader != program.Tar:
		archive, packs, unpacks = take(), r.Reader == program.Packs, r.Reader == program.Unpacks
	case len(files) > 0 && files[0] == r.Args[1]: // the old style, without a dash
		mode := take()
		packs, unpacks = strings.ContainsAny(mode, "cru"), strings.Contains(mode, "x")
		if strings.Contains(mode, "f") {
			archive = take()
		}
	}
	if r.Has("--to-command --checkpoint-action") {
		r.add(hides, "effect.run_unknown", r.line())
	}
	switch {
	case packs:
		if archive != "" && archive != "-" {
			r.writeFile(archive, replace)
		}
		r.dir = r.resolve(into).Path
		for _, name := range files {
			if r.readTree(name); r.Is(program.DeletesSource) {
				r.deleteFile(name, true)
			}
		}
	case unpacks && !r.Has("-O --to-stdout"):
		r.writeFile(into+"/"+word.Number, replace)
		r.guardChange(r.resolve(into))
	default:
		r.readFile(cmp.Or(archive, "/dev/stdin"))
	}
	r.add(reads, "effect.verb_read", r.line())
}

// remoteName reports whether an operand is host:path or a URL.
func remoteName(operand string) bool {
	host, _, found := strings.Cut(operand, ":")
	return found && len(host) > 1 && !strings.Contains(host, "/")
}

// sync judges programs that copy to or from other machines.
func (r run) sync() {
	if r.Rehearses() || len(r.Rest) < 2 {
		r.guardOperands()
		r.add(reads, "effect.rehearse", r.line())
		return
	}
	sources, dest := r.Rest[:len(r.Rest)-1], r.Rest[len(r.Rest)-1]
	deletes := r.Has("--del* --remove") || r.Is(program.DeletesExtra)
	for _, source := range sources {
		if !remoteName(source) {
			if r.readTree(source); r.Has("--remove-source-files") {
				r.deleteFile(source, true)
			}
		} else if _, file, _ := strings.Cut(source, ":"); !r.guardRead(r.places.Elsewhere().Resolve("~", file)) {
			r.add(reads, "effect.fetch", source)
		}
	}
	switch {
	case remoteName(dest) || word.StartsUnknown(dest):
		if r.name(dest); deletes {
			r.add(destroys, "effect.mirror", dest)
		}
		r.add(sends, "effect.send_data", dest)
	case dest != "-":
		if deletes {
			r.deleteFile(dest, true)
		}
		r.writeFile(dest+"/"+path.Base(sources[0]), replace)
		r.guardChange(r.resolve(dest))
	}
}

// find judges find and fd, and returns patterns for the files that they select.
func (r run) find() string {
	r.add(reads, "effect.verb_read", r.line())
	r.matchHidden = true
	args := r.Args[1:]
	for len(args) > 0 && word.List("-H -L -P -E -x").Has(args[0]) && r.Reader == program.Find {
		args = args[1:]
	}
	var selected []string
	if r.Reader == program.Find {
		selected = r.selection(args)
	} else {
		selected = r.fdSelection(args)
	}
	onlyEmpty := slices.Contains(args, "-empty") && !slices.Contains(args, "-o") && !slices.Contains(args, "!") && !slices.Contains(args, "-not")
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-delete":
			for _, pattern := range selected {
				if p := r.resolve(pattern); onlyEmpty && p.Zone == place.Project {
					r.add(tidies, KeyDeleteFile, r.label(p))
				} else {
					r.deleteFile(pattern, path.Base(pattern) == "*")
				}
			}
		case word.List("-fprint -fprint0 -fprintf -fls").Has(arg) && i+1 < len(args):
			r.writeFile(args[i+1], replace)
		case word.List("-exec -execdir -ok -okdir -x -X --exec --exec-batch").Has(arg):
			end := i + 1
			for end < len(args) && args[end] != ";" && (args[end] != "+" || args[end-1] != "{}") {
				end++
			}
			command := args[i+1 : end]
			if r.Reader == program.Fd && !slices.Contains(command, "{}") {
				command = append(slices.Clip(command), "{}")
			}
			r.runForEach(command, "{}", selected)
			i = end
		}
		if !r.walker.Spend(len(selected)) {
			break
		}
	}
	if slices.Contains(args, "-printf") || slices.Contains(args, "-exec") {
		return word.Gap
	}
	return strings.Join(selected, "\n")
}

// selection returns a pattern for each starting folder and each alternative of find's tests.
func (r run) selection(args []string) []string {
	n := 0
	for n < len(args) && !strings.HasPrefix(args[n], "-") && args[n] != "(" && args[n] != "!" {
		n++
	}
	roots, tests := args[:n], append(slices.Clip(args[n:]), "-o")
	if n == 0 {
		roots = []string{"."}
	}
	var names []string
	name, depth, negated, acted := "*", "/**/", false, false
	for i, test := range tests {
		switch {
		case test == "(" && i > 0 && word.List("! -not").Has(tests[i-1]):
			negated = true
		case test == ")":
			negated = false
		case word.List("-delete -exec -execdir").Has(test):
			acted = true // tests after an action do not narrow it
		case test == "-maxdepth" && tests[i+1] == "1":
			depth = "/"
		case word.List("-name -iname -path -ipath").Has(test) && !negated && !acted && (i == 0 || !word.List("! -not").Has(tests[i-1])):
			name = strings.TrimPrefix(strings.TrimPrefix(tests[i+1], "./"), "*/")
		case (test == "-o" || test == "-or") && !negated:
			if i == len(tests)-1 || i == 0 || tests[i-1] != "-prune" {
				names = append(names, name)
			}
			name, acted = "*", false
		}
	}
	if len(names) == 0 {
		names = []string{"*"}
	}
	var patterns []string
	for _, root := range roots {
		if p := r.resolve(root); p.Gate() {
			r.guardRead(p)
		}
		for _, name := range names {
			if !r.walker.Spend(len(root) + len(name)) {
				return nil
			}
			patterns = append(patterns, strings.TrimSuffix(root, "/")+depth+name)
		}
	}
	return patterns
}

func (r run) fdSelection(args []string) []string {
	name, root := "*", "."
	operands := 0
	for i := 0; i < len(args) && !word.List("-x -X --exec --exec-batch").Has(args[i]); i++ {
		switch arg := args[i]; {
		case word.List("-e --extension -t --type -d -E --exclude").Has(arg) && i+1 < len(args):
			if i++; arg == "-e" || arg == "--extension" {
				name = "*." + args[i]
			}
		case strings.HasPrefix(arg, "-"):
		case operands > 0:
			root = arg
		default:
			if operands++; name == "*" && arg != "." && arg != "" {
				name = fdPattern(arg)
			}
		}
	}
	return []string{root + "/**/" + name}
}

// fdPattern turns fd's regular expression into a wildcard that matches at least as much.
func fdPattern(expression string) string {
	text, atStart := strings.CutPrefix(expression, "^")
	text, atEnd := strings.CutSuffix(text, "$")
	if text = strings.ReplaceAll(text, `\.`, "."); strings.ContainsAny(text, `\|()[]{}+?`) || strings.Contains(text, ".*") {
		return "*"
	}
	if !atStart {
		text = "*" + text
	}
	if !atEnd && path.Ext(text) == "" {
		text += "*"
	}
	return text
}
