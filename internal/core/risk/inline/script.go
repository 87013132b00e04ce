package inline

import (
	"maps"
	"slices"
	"strings"
)

// A Script says how a file of the project is run. Unlike code in a call, a file
// is read only along the path that would be taken: the branches that its
// arguments select, and the functions that are called from there.
type Script struct {
	File string
	Args []string
	// ImportedBy is nil for the file that is run. For one that it imports, it
	// holds the names that the importer uses.
	ImportedBy map[string]bool
	// Exists reports whether a file is known to be there.
	Exists func(path string) bool
	// Variable, if set, returns the value of a variable in the environment.
	Variable func(name string) (value string, ok bool)
	// Tests means that a test runner loads the file, and may call any function in it.
	Tests bool
}

// A Reading is what [ReadScript] found.
type Reading struct {
	Acts []Act
	// Imports are the modules that the file loads, as it names them.
	Imports []string
	// Names are those that the code on the path uses.
	Names map[string]bool
}

// maxCallDepth is how many levels of calls are followed one by one. After that,
// every function counts as called.
const maxCallDepth = 10

// ReadScript is [Read] for a file.
func ReadScript(code string, l Language, s Script) Reading {
	tokens, ok := lex(code, l)
	used := map[string]bool{}
	maps.Copy(used, s.ImportedBy)
	for _, arg := range s.Args { // a command's name is often its function's
		used[strings.ReplaceAll(arg, "-", "_")] = true
	}
	var r *reader
	var known map[string]value
	for pass, settled := 0, 0; settled < maxPasses; pass++ {
		r = newReader(code, l, known)
		r.route = &route{Script: s, used: used, all: pass >= maxCallDepth || s.Tests && s.ImportedBy == nil,
			skipped: map[int]int{}, dead: map[int]bool{}, subjects: map[int]value{}, options: map[string]value{}}
		r.sequence(tokens)
		r.route.collect(tokens)
		if known = r.calls; slices.ContainsFunc(r.route.uncalled, func(name string) bool { return used[name] }) && r.budget >= 0 {
			settled = 0
		} else if settled++; len(known) == 0 || r.budget < 0 {
			break
		}
	}
	if !ok || r.budget < 0 {
		r.acts = append(r.acts, Act{Kind: Eval, Text: unknown})
	}
	return Reading{r.acts, r.route.imports, used}
}

// A route is what one pass over a file has left out.
type route struct {
	Script
	used     map[string]bool
	all      bool     // every function counts as called
	uncalled []string // the functions that were passed over
	// skipped holds the end of each range of the code that is off the path, by its start.
	skipped map[int]int
	// dead holds the offsets of each else that follows a branch which is certainly taken.
	dead map[int]bool
	// subjects holds the value of Ruby's latest case, by its indentation.
	subjects map[int]value
	imports  []string

	// What argparse has been told: the value of each option, the options that
	// take none, and how many operands there are.
	options     map[string]value
	switches    []string
	positionals int
}

// collect notes the names that the tokens on the path use.
func (rt *route) collect(tokens []token) {
	until := 0
	for i, t := range tokens {
		if until = max(until, rt.skipped[t.start]); t.start < until {
			continue
		}
		defines := i > 0 && tokens[i-1].is("def", "function", "sub")
		if t.kind == name && !defines || t.kind == chunk && len(t.text) < maxRef {
			rt.used[t.text] = true
		}
		rt.collect(t.inside)
	}
}

// following reports whether the reader is in a file's own code, where it can leave parts out.
func (r *reader) following() bool { return r.route != nil && r.evals == 0 }

func (r *reader) noteImport(module string) {
	if r.route != nil && len(r.route.imports) < maxItems && !slices.Contains(r.route.imports, module) {
		r.route.imports = append(r.route.imports, module)
	}
}

// argumentList is the ref of a script's arguments.
const argumentList = "arguments "

// scriptValue returns what a name such as sys.argv stands for in a file.
func (r *reader) scriptValue(ref string) (value, bool) {
	if r.route == nil {
		return value{}, false
	}
	var before []string // what the list holds ahead of the arguments
	switch ref {
	case "__file__", "__filename", "__FILE__", "import.meta.url", "import.meta.filename":
		return str(r.route.File), true
	case "__dirname", "__dir__", "import.meta.dirname", "import.meta.dir", "$FindBin.Bin":
		return str(parent(r.route.File)), true
	case "sys.argv":
		before = []string{r.route.File}
	case "process.argv", "Bun.argv":
		before = []string{"node", r.route.File}
	case "ARGV", "@ARGV", "$ARGV", "Deno.args":
	default:
		return value{}, false
	}
	// The empty string at the end stands for an argument that is not given.
	list := value{ref: argumentList}
	for _, arg := range slices.Concat(before, r.route.Args, []string{""}) {
		list.items = append(list.items, item{value: str(arg)})
	}
	return list, r.spend(len(list.items))
}

// scriptCall returns the result of the calls that take arguments apart or look for a file.
func (r *reader) scriptCall(function string, c call) (value, bool) {
	if r.route == nil {
		return value{}, false
	}
	switch from, _ := c.args.arg(0).exact(); {
	case c.receiver.ref == argumentList && c.method == "slice" && len(from) == 1 && isDigit(from[0]):
		c.receiver.items = c.receiver.items[min(int(from[0]-'0'), len(c.receiver.items)-1):]
		return c.receiver, true
	case c.receiver.ref == argumentList && c.method == "first":
		return c.receiver.arg(0), true
	case c.receiver.ref == argumentList && oneOf(c.method, "includes", "include?"):
		return value{ref: r.among(c.args.arg(0), c.receiver).ref()}, true
	case oneOf(function, "url.fileURLToPath", "fileURLToPath"):
		return c.args.arg(0), true
	case c.method == "add_argument":
		r.declareOption(c.args)
	case c.method == "add_subparsers":
		r.route.positionals++
	case function == "require_relative":
		r.noteImport("./" + from)
	case c.receiver.isPath && oneOf(c.method, "exists", "is_file", "exist?"):
		from, _ = c.receiver.exact()
		fallthrough
	case oneOf(function, "os.path.exists", "os.path.isfile", "fs.exists", "File.exist?", "File.file?"):
		if from != "" && len(r.cwd.texts) == 0 && r.route.Exists(from) {
			return value{ref: yes.ref()}, true
		}
	}
	return value{}, false
}

// A truth is whether a condition holds, as far as that can be told.
type truth int8

const (
	no    truth = -1
	maybe truth = 0
	yes   truth = 1
)

// ref returns the ref of a value that is known to be true or false.
func (t truth) ref() string { return [...]string{"certainly false", "", "certainly true"}[t+1] }

// holds works out a condition, if it depends only on the arguments or on a file being there.
func (r *reader) holds(ts []token) (result truth) {
	if len(ts) == 0 || r.depth > maxDepth || !r.spend(len(ts)) {
		return maybe
	}
	r.depth++
	defer func() { r.depth-- }()
	find := func(texts ...string) int {
		return slices.IndexFunc(ts, func(t token) bool { return t.kind != group && t.is(texts...) })
	}
	operand := func(ts []token) value {
		c := cursor{ts: ts}
		if v := r.sum(&c); len(ts) > 0 && c.i == len(ts) {
			return v
		}
		return value{}
	}
	if i := find("or", "||"); i >= 0 {
		return max(r.holds(ts[:i]), r.holds(ts[i+1:]))
	} else if i := find("and", "&&"); i >= 0 {
		return min(r.holds(ts[:i]), r.holds(ts[i+1:]))
	}
	switch i := find("==", "===", "eq", "!=", "!==", "ne", "in"); {
	case ts[0].is("not") || ts[0].is("!") && i < 0:
		return -r.holds(ts[1:])
	case len(ts) == 1 && ts[0].is("("):
		return r.holds(ts[0].inside)
	case find("__name__", "main", "__FILE__") >= 0 && i > 0 && ts[i].is("==", "===") && r.route.ImportedBy != nil:
		return no // the part that runs only when the file is run by itself
	case i < 0:
		return r.given(operand(ts))
	case ts[i].is("in") && i > 0 && ts[i-1].is("not"):
		return -r.among(operand(ts[:i-1]), operand(ts[i+1:]))
	case ts[i].is("in"):
		return r.among(operand(ts[:i]), operand(ts[i+1:]))
	case ts[i].is("!=", "!==", "ne"):
		return -r.equal(operand(ts[:i]), operand(ts[i+1:]))
	default:
		return r.equal(operand(ts[:i]), operand(ts[i+1:]))
	}
}

// option returns the name of the option that v is, as with args.force after argparse.
func option(v value) (string, bool) {
	_, name, ok := strings.Cut(v.ref, ".parse_args().")
	return name, ok
}

func (r *reader) argumentsKnown() bool {
	return !slices.ContainsFunc(r.route.Args, func(arg string) bool { return strings.Contains(arg, unknown) })
}

// given reports whether v is true, for a switch such as args.force or a known answer.
func (r *reader) given(v value) truth {
	name, isOption := option(v)
	flag := "--" + strings.ReplaceAll(name, "_", "-")
	switch {
	case v.ref == yes.ref():
		return yes
	case v.ref == no.ref():
		return no
	case !isOption || !r.argumentsKnown() || !r.spend(len(r.code)/16):
		return maybe
	}
	// The switch is off only if it is declared as a plain one, and no argument could be it.
	_, declaration, _ := strings.Cut(r.code, flag)
	declaration, _, _ = strings.Cut(declaration, "add_argument")
	switch {
	case !strings.Contains(declaration, "store_true") || strings.Contains(declaration, "default="):
		return maybe
	case slices.Contains(r.route.Args, flag):
		return yes
	case slices.ContainsFunc(r.route.Args, func(arg string) bool {
		return strings.HasPrefix(flag, arg) || strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--")
	}):
		return maybe
	}
	return no
}

// equal compares a value that came from the arguments with a string. The reader
// is not sure enough of any other value to leave code out because of it.
func (r *reader) equal(v, with value) truth {
	want, ok := with.exact()
	if !ok || !r.argumentsKnown() || !r.spend(len(r.route.Args)*(1+len(v.texts))) {
		return maybe
	}
	if _, isOption := option(v); isOption && r.spend(len(r.code)/16) {
		mentioned := slices.ContainsFunc(r.route.Args, func(arg string) bool { return strings.HasSuffix(arg, want) })
		if mentioned || strings.Contains(r.code, `default="`+want) || strings.Contains(r.code, `default='`+want) {
			return maybe
		}
		return no
	}
	fromArguments := slices.ContainsFunc(v.texts, func(text string) bool { return text == "" || slices.Contains(r.route.Args, text) })
	switch {
	case !fromArguments || v.many || slices.ContainsFunc(v.texts, func(text string) bool { return strings.Contains(text, unknown) }):
		return maybe
	case !slices.Contains(v.texts, want):
		return no
	case len(v.texts) == 1 && want != "":
		return yes
	}
	return maybe
}

// among reports whether v is in a list, where one of the two comes from the arguments.
func (r *reader) among(v, list value) truth {
	if want, ok := v.exact(); ok && list.ref == argumentList && r.argumentsKnown() {
		if slices.Contains(r.route.Args, want) {
			return yes
		}
		return no
	} else if len(list.items) == 0 || list.ref != "" {
		return maybe
	}
	result := no
	for _, it := range list.items {
		if it.key != "" {
			return maybe
		}
		result = max(result, r.equal(v, it.value))
	}
	return result
}
