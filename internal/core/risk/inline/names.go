package inline

import "strings"

// temporary stands for a fresh temporary file or folder.
const temporary = "/tmp/tmp.XXXXXXXX"

func isEnvironment(ref string) bool {
	return ref == "os.environ" || ref == "process.env" || ref == "ENV" || ref == "$ENV"
}

// variable returns the value of an environment variable.
func (r *reader) variable(name string) value {
	switch name {
	case "HOME", "USERPROFILE":
		return str("~")
	case "TMPDIR", "TMP", "TEMP":
		return str("/tmp")
	case "PWD":
		return str(".")
	}
	if r.route != nil && r.route.Variable != nil && name != "" {
		if text, ok := r.route.Variable(name); ok && text != "" {
			return str(text)
		}
	}
	return value{}
}

// resolve returns what a name from outside the program stands for.
func (r *reader) resolve(ref string) value {
	if v, ok := r.scriptValue(ref); ok {
		return v
	}
	switch ref {
	case "sys.executable":
		return str("python3")
	case "process.execPath":
		return str("node")
	case "os.sep", "os.path.sep", "path.sep":
		return str("/")
	case "os.curdir", "__dirname":
		return str(".")
	case "os.devnull":
		return str("/dev/null")
	}
	for _, global := range [...]string{"builtins.", "__builtins__.", "globalThis.", "global.", "Kernel.", "Process.", "CORE.", "POSIX."} {
		ref = strings.TrimPrefix(ref, global)
	}
	return value{ref: ref}
}

// attribute returns v.name.
func (r *reader) attribute(v value, name string) value {
	switch {
	case isEnvironment(v.ref) && r.language == JavaScript:
		return r.variable(name)
	case name == "parent" && len(v.texts) > 0:
		return pathOf(r.apply(v, parent))
	case name == "parents" && v.isPath:
		return value{texts: v.texts, ref: "pathlib.parents"}
	case name == "name" && len(v.texts) == 1 && v.texts[0] == temporary, name == "path" && v.isPath:
		return value{texts: v.texts}
	case r.language == JavaScript && (name == "promises" || name == "default"):
		return v
	}
	if found, ok := v.named(name); ok && r.language == JavaScript {
		return found
	}
	if len(name) > maxRef {
		return value{}
	}
	ref := v.ref
	if len(ref) > maxRef { // its root says which library it is from
		ref = ref[:maxRef/2]
	}
	if field, ok := r.names[ref+"."+name]; ok && len(field.texts) > 0 { // self.folder
		return field
	}
	member := r.resolve(ref + "." + name)
	if strings.HasSuffix(ref, ".parse_args()") && r.route != nil {
		member.texts, member.isPath = r.route.options[name].texts, r.route.options[name].isPath
	}
	if len(v.items) == 1 && v.items[0].key == originKey {
		member.items = v.items
	}
	return member
}

// module returns what importing by name gives.
func (r *reader) module(name value) value {
	ref, ok := name.exact()
	if !ok || len(ref) > maxRef {
		r.noteImport(unknown)
		return value{ref: unknown}
	}
	ref = strings.TrimSuffix(strings.TrimPrefix(ref, "node:"), "/promises")
	switch r.noteImport(ref); ref {
	case "fs-extra", "graceful-fs":
		ref = "fs"
	case "node-fetch":
		ref = "fetch"
	}
	return value{ref: ref}
}

// compute returns the result of a function that only makes a path or a string.
func (r *reader) compute(function string, args value) (value, bool) {
	first := args.arg(0)
	join := func(f func(a, b string) string) value {
		v := str(".")
		for _, part := range args.positional() {
			v = r.combine(v, part, f)
		}
		return value{texts: v.texts}
	}
	switch function {
	case "pathlib.Path", "pathlib.PurePath", "pathlib.PosixPath", "Path", "Pathname", "Pathname.new":
		return pathOf(join(within)), true
	case "os.path.join", "path.resolve":
		return join(within), true
	case "path.join", "path.posix.join", "File.join", "File.Spec.catfile", "File.Spec.catdir":
		return join(below), true
	case "File.expand_path":
		if len(args.items) > 1 {
			return r.combine(args.arg(1), first, within), true
		}
		return first, true
	case "os.path.expanduser", "os.path.abspath", "os.path.realpath", "os.path.normpath", "os.fspath", "path.normalize",
		"str", "String", "sorted", "list", "tuple", "set", "reversed", "Array.from", "util.promisify", "contextlib.closing",
		"shlex.split", "textwrap.dedent", "sqlalchemy.text", "URI", "URI.parse", "URL":
		return first, true
	case "shlex.quote":
		return r.apply(first, quote), true
	case "os.path.expandvars":
		return r.apply(first, func(s string) string {
			s = strings.Replace(strings.Replace(s, "${HOME}", "~", 1), "$HOME", "~", 1)
			if before, _, found := strings.Cut(s, "$"); found {
				return before + unknown
			}
			return s
		}), true
	case "os.path.dirname", "path.dirname", "File.dirname":
		return r.apply(first, parent), true
	case "pathlib.Path.home", "Path.home", "os.homedir", "Dir.home":
		return value{texts: []string{"~"}, isPath: r.language == Python}, true
	case "pathlib.Path.cwd", "Path.cwd", "os.getcwd", "process.cwd", "Dir.pwd", "getcwd", "cwd":
		return value{texts: []string{"."}, isPath: r.language == Python}, true
	case "os.getenv", "os.environ.get", "ENV.fetch":
		name, _ := first.exact()
		v := r.variable(name)
		if len(v.texts) == 0 && r.following() && len(args.arg(1, "default").texts) > 0 {
			v = r.either(v, args.arg(1, "default"))
		}
		return v, true
	case "tempfile.gettempdir", "os.tmpdir", "Dir.tmpdir":
		return str("/tmp"), true
	case "tempfile.mkdtemp", "tempfile.mktemp", "tempfile.TemporaryDirectory", "tempfile.NamedTemporaryFile", "Dir.mktmpdir", "tempdir":
		return str(temporary), true
	case "tempfile.mkstemp":
		return value{items: listOf([]value{{}, str(temporary)})}, true
	case "fs.mkdtemp":
		return r.combine(first, str("XXXXXX"), concat), true
	case "glob.glob", "glob.iglob", "Dir.glob", "glob", "fs.glob", "glob.sync":
		return r.matches(first), true
	case "os.listdir", "fs.readdir", "Dir.children":
		return r.matches(str("*")), true
	case "os.scandir":
		return r.matches(pathOf(r.combine(first, str("*"), below))), true
	case "os.walk":
		names := r.matches(str("*"))
		folder := value{items: listOf([]value{r.combine(first, str(listed+listed), below), names, names})}
		return value{items: []item{{value: folder}}}, true
	case "enumerate":
		return value{items: []item{{value: value{items: listOf([]value{{}, r.member(first)})}}}}, true
	case "Object.entries":
		return entries(first), true
	case "require", "import", "__import__", "importlib.import_module":
		return r.module(first), true
	case "module.createRequire":
		return value{ref: "require"}, true
	case "getattr":
		name, ok := args.arg(1).exact()
		if !ok {
			name = unknown
		}
		return r.attribute(first, name), true
	}
	return value{}, false
}

// entries returns a map's pairs of key and value.
func entries(m value) value {
	if len(m.items) > maxItems {
		return value{}
	}
	var pairs []value
	for _, it := range m.items {
		key := str(it.key)
		if it.key == "" {
			key = value{}
		}
		pairs = append(pairs, value{items: listOf([]value{key, it.value})})
	}
	return value{items: listOf(pairs)}
}

// transform returns the result of a method that only makes a path or a string.
func (r *reader) transform(c call) (value, bool) {
	v, first := c.receiver, c.args.arg(0)
	if len(v.texts)+len(v.items) == 0 {
		return value{}, false
	}
	switch c.method {
	case "resolve", "absolute", "expanduser", "expand_path", "as_posix", "toString", "to_s", "strip", "trim", "chomp",
		"encode", "decode", "sort", "filter", "select", "each", "freeze":
		return v, true
	case "split":
		if separator, _ := first.exact(); len(c.args.items) == 0 || separator == " " {
			return v, true // as good as a list of arguments
		}
	case "items":
		return entries(v), true
	case "format":
		return r.format(v, c.args, "{", "}"), true
	case "joinpath", "join":
		separator, parts, f := v, c.args.positional(), concat
		switch {
		case v.isPath:
			separator, parts, f = str(""), append([]value{v}, parts...), within
		case r.language != Python:
			separator, parts = first, v.positional()
		}
		var joined value
		for i, part := range parts {
			if i > 0 {
				part = r.combine(r.combine(joined, separator, concat), part, f)
			}
			joined = value{texts: part.texts, isPath: v.isPath}
		}
		return joined, true
	case "with_suffix", "with_name":
		return pathOf(r.combine(r.apply(v, parent), r.combine(value{}, first, concat), below)), true
	case "glob":
		return r.matches(pathOf(r.combine(v, first, below))), true
	case "rglob":
		return r.matches(pathOf(r.combine(r.combine(v, str("**"), below), first, below))), true
	case "iterdir", "children":
		return r.matches(pathOf(r.combine(v, str("*"), below))), true
	}
	return value{}, false
}
