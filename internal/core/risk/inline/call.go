package inline

import (
	"slices"
	"strings"
)

type call struct {
	function value
	receiver value  // for a method
	method   string // empty for a plain function
	args     value
	narrowed bool // a where follows it
}

// call records what a call does, and returns what is known of its result.
func (r *reader) call(c call) value {
	function := c.function.ref
	if strings.HasPrefix(function, own) {
		r.remember(function, c.args)
		return value{}
	}
	switch r.language {
	case JavaScript:
		function = strings.TrimSuffix(function, "Sync")
	case Perl:
		function = strings.TrimPrefix(strings.TrimPrefix(function, "File.Path."), "File.Copy.")
	}
	if v, ok := r.compute(function, c.args); ok {
		return v
	} else if v, ok := r.scriptCall(function, c); ok {
		return v
	}
	r.callbacks(c)
	if r.builtin(function, c.args) {
		return value{}
	}
	for _, module := range r.starred {
		if v, ok := r.compute(module+function, c.args); ok || r.builtin(module+function, c.args) {
			return v
		}
	}
	if v, ok := r.transform(c); ok {
		return v
	}
	if !r.pathMethod(c) && !r.query(function, c) && !r.request(function, c) && !r.schema(c) {
		r.service(function, c)
	}
	// An object keeps the strings that it was made from, such as a URL.
	return value{ref: function + "()", items: r.origin(function, c)}
}

func (r *reader) builtin(function string, args value) bool {
	return r.files(function, args) || r.processes(function, args) || r.evaluates(function, args)
}

func (r *reader) remember(function string, args value) {
	if before, ok := r.calls[function]; ok {
		args = r.either(before, args)
	}
	r.calls[function] = args
}

// callbacks reads a function that is handed to another, as in map(os.remove, paths).
func (r *reader) callbacks(c call) {
	function := c.args.arg(0, "target").ref
	if !slices.Contains([]string{"map", "forEach", "submit", "partial", "register", "Thread"}, c.method) && c.function.ref != "map" {
		return
	}
	over := c.args.arg(1)
	if r.language == JavaScript {
		over, function = c.receiver, strings.TrimSuffix(function, "Sync")
	}
	args := value{items: []item{{value: r.member(over)}}}
	if strings.HasPrefix(function, own) {
		r.remember(function, args)
	} else {
		r.builtin(function, args)
	}
}

// act records an act for each string that v may be.
func (r *reader) act(kind Kind, v value) { r.record(Act{Kind: kind}, v) }

// change records a write that leaves what the file holds.
func (r *reader) change(path value) { r.record(Act{Kind: WriteFile, Keeps: true}, path) }

func (r *reader) record(a Act, v value) {
	if len(r.cwd.texts) > 0 && a.Kind <= DeleteTree {
		v = r.combine(r.cwd, v, within)
	} else if len(r.cwd.texts) > 0 && a.Kind == Run {
		v = r.combine(r.cwd, v, inFolder)
	}
	for _, text := range v.all() {
		a.Text = r.withoutListings(a.Kind, text)
		if a.Source, a.Offset = "", 0; r.spend(len(a.Text)) && !r.seen[a] {
			r.seen[a] = true
			a.Source, a.Offset = r.source, r.offset
			r.acts = append(r.acts, a)
		}
	}
}

func inFolder(dir, command string) string { return "cd " + quote(dir) + " && " + command }

// commandLine joins arguments into a shell command.
func (r *reader) commandLine(program string, args ...value) value {
	line := str(program)
	for _, arg := range args {
		line = r.combine(line, arg, func(a, b string) string { return strings.TrimPrefix(a+" "+quote(b), " ") })
	}
	return line
}

// processes reads the calls that run programs or signal them.
func (r *reader) processes(function string, args value) bool {
	if r.language >= Ruby && slices.Contains([]string{"system", "exec", "spawn", "readpipe"}, function) {
		function = "system "
	}
	var line value
	switch first := args.arg(0, "args", "cmd", "command"); function {
	case "os.system", "os.popen", "subprocess.getoutput", "subprocess.getstatusoutput", "asyncio.create_subprocess_shell",
		"child_process.exec", "shelljs.exec", "execa.execaCommand", "pexpect.run", "pexpect.spawn":
		line = first
	case "subprocess.run", "subprocess.call", "subprocess.check_call", "subprocess.check_output", "subprocess.Popen", "pty.spawn":
		if shell, _ := args.named("shell"); len(first.items) > 0 && shell.ref == "True" {
			line = first.arg(0)
		} else if line = first; len(first.items) > 0 {
			line = r.commandLine("", first.positional()...)
		}
	case "child_process.spawn", "child_process.execFile", "execa", "execa.execa", "asyncio.create_subprocess_exec", "Bun.spawn",
		"system ", "IO.popen", "Open3.capture2", "Open3.capture2e", "Open3.capture3", "Open3.popen3":
		words := args.positional()
		if _, shell := args.option("shell"); shell {
			for i, word := range words {
				if line = r.combine(line, word, func(a, b string) string { return a + " " + b }); i == 0 {
					line = word
				}
			}
		} else if line = first; len(words) > 1 {
			line = r.commandLine("", words...)
		} else if len(words) == 1 {
			line = words[0] // perhaps out of a list, as in system(*args)
		}
	case "os.execv", "os.execvp", "os.execl", "os.execlp", "os.execve", "os.execvpe", "os.posix_spawn", "os.posix_spawnp":
		words := args.positional() // the second is only what the program is told its name is
		line = r.commandLine("", slices.Delete(words, min(1, len(words)), min(2, len(words)))...)
	case "os.kill", "os.killpg", "process.kill":
		line = r.commandLine("kill", first)
	default:
		return false
	}
	if input, ok := args.option("input", "stdin_data"); ok {
		line = r.combine(line, input, func(a, b string) string { return a + " <<< " + quote(b) })
	}
	if dir, ok := args.option("cwd", "chdir"); ok && dir.ref != "None" {
		line = r.combine(dir, line, inFolder)
	}
	r.act(Run, line)
	return true
}

// evaluates reads the calls that run code: in full if it is known.
func (r *reader) evaluates(function string, args value) bool {
	switch function {
	case "eval", "exec", "instance_eval", "Function", "vm.runInThisContext", "vm.runInNewContext", "vm.runInContext", "vm.Script":
		if function == "exec" && r.language != Python {
			return false
		}
	case "send", "public_send", "File.send", "FileUtils.send", "syscall":
		if r.language < Ruby {
			return false
		}
		args = value{}
	default:
		// A function of a powerful module, chosen at run time.
		module, name := cutLast(function, ".")
		if name != unknown || !slices.Contains([]string{"os", "shutil", "subprocess", "fs", "child_process", unknown}, module) {
			return false
		}
		args = value{}
	}
	code, known := args.arg(0).exact()
	if !known || function == "Function" && len(args.items) > 1 {
		r.act(Eval, args.arg(0))
		return true
	}
	if !r.spend(2 * len(code)) {
		return true
	}
	tokens, ok := lex(code, r.language)
	if !ok {
		r.act(Eval, args.arg(0))
	}
	outer := r.code
	r.code = code
	// A statement of Python's reads differently inside brackets, so start afresh.
	depth := r.depth
	if r.evals++; r.evals > maxEvals {
		r.budget = -1
	}
	r.depth = 0
	r.sequence(tokens)
	r.code, r.depth, r.evals = outer, depth, r.evals-1
	return true
}
