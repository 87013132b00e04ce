package risk

import (
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A console runs code that has an application's models at hand, as in
// "rails runner", "artisan tinker" and mongosh. The models are the project's
// own, so such code is judged by the names of the methods that it calls.

// A method is a name that code calls.
type method struct {
	name string
	// receiver is the name before it, and after is the code that follows it.
	receiver, after string
}

// hasArguments reports whether a parenthesis follows the name.
func (m method) hasArguments() bool {
	return strings.HasPrefix(strings.TrimLeft(m.after, " \t\"'`]!?."), "(")
}

// methods returns the names in code that come before a parenthesis or after
// ".", "->" or "::". It looks inside strings too, which can hold code.
func methods(code string) iter.Seq[method] {
	inName := func(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) }
	return func(yield func(method) bool) {
		for rest, receiver := code, ""; ; {
			start := strings.IndexFunc(rest, inName)
			if start < 0 {
				return
			}
			before := strings.TrimRight(rest[:start], " \t\r\n")
			after := strings.TrimLeftFunc(rest[start:], inName)
			m := method{rest[start : len(rest)-len(after)], receiver, after}
			member := strings.HasSuffix(before, ".") || strings.HasSuffix(before, "->") || strings.HasSuffix(before, "::") || strings.HasSuffix(before, "&:")
			if (member || m.hasArguments()) && !yield(m) {
				return
			}
			rest, receiver = after, m.name
		}
	}
}

// firstString returns the quoted string that stands first in a call's arguments.
func firstString(arguments string) (string, bool) {
	arguments = strings.TrimLeft(arguments, " \t\r\n([")
	if arguments == "" || arguments[0] != '"' && arguments[0] != '\'' {
		return "", false
	}
	text, _, closed := strings.Cut(arguments[1:], arguments[:1])
	return text, closed
}

// console judges the code in a console's arguments, or on its input.
func (r run) console() {
	if r.dryRun() {
		return
	}
	snippets := r.Snippets()
	switch {
	case r.Stdin == word.Stored:
		r.runStored([]string{r.lastRead})
	case r.Stdin != "":
		snippets = append(snippets, r.Stdin)
	case len(snippets) == 0:
		r.Use = r.AsTasks() // an interactive console, of which only the name is known
		r.tasks()
		return
	}
	r.nameHints()
	for _, code := range snippets {
		if word.List("*.rb *.php *.py *.exs").Matches(code) && !strings.ContainsAny(code, " (") {
			code = r.content(code) // "rails runner" takes a file as well as code
		}
		r.consoleCode(code)
	}
	r.add(modifies, "effect.work", r.line())
}

func (r run) consoleCode(code string) {
	if word.StartsUnknown(strings.TrimSpace(code)) {
		r.add(hides, "effect.run_unknown", r.line())
		return
	}
	language, readable := languageOf(r.Language)
	if readable {
		r.code(code, language) // finds the files, commands and requests
	} else {
		r.distinguish(code)
		r.add(creates, "effect.run_code", r.Name)
	}
	// PHP and Elixir have no reader, so what they start or write cannot be followed.
	const escapes word.List = "exec system shell_exec passthru popen proc_open eval eval_string cmd shell " +
		"file_put_contents file_get_contents getenv env"
	backticks := strings.Contains(code, "`")
	var previous method
	for m := range methods(code) {
		text, quoted := firstString(m.after)
		switch {
		case !r.walker.Spend(len(text)):
			return
		case word.List("call_command Task").Has(m.name), m.receiver == "Artisan" && m.hasArguments():
			r.frameworkCommand(m)
		case quoted && startsLikeSQL(text):
			r.query(text, database{})
		case word.List("statement unprepared").Has(m.name) && !quoted,
			word.List("send public_send").Has(m.name) && r.Language == program.Ruby,
			!readable && (escapes.Has(m.name) && m.hasArguments() || backticks):
			r.mentionsDeciding(code)
			r.add(hides, "effect.run_unknown", r.line())
			return
		default:
			if found, ok := readMethod(m, previous); ok {
				r.add(found.effectKind, found.key, r.Name+" "+m.name)
			}
		}
		previous = m
	}
}

// readMethod returns the harm that a model's method does, going by its name and
// by the method before it: "User.find(7).destroy" deletes one record, and
// "User.where(…).destroy" may delete them all.
func readMethod(m, previous method) (found reading, harmful bool) {
	const (
		findsOne  word.List = "find find_by findOrFail firstOrFail firstWhere first last get get_by"
		findsMany word.List = "all where* filter exclude query table objects"
		empties   word.List = "clear clean_with cleanDirectory load_schema*"
	)
	words := word.Split(m.name)
	deletes := deleteVerbs.HasAny(words) || empties.Matches(m.name)
	switch {
	case deletes && strings.EqualFold(m.receiver, "cache"),
		deletes && findsOne.Has(previous.name) && !word.List("all truncate drop").HasAny(words):
		return reading{tidies, "effect.tidy"}, true
	case deletes:
		return reading{destroys, "effect.verb_delete"}, true
	case slices.Contains(words, "update") && (slices.Contains(words, "all") || findsMany.Matches(previous.name)) && !slices.Contains(words, "create"):
		return reading{overwrites, "effect.verb_modify"}, true
	case namesSecret(words) && !slices.Contains(words, "password"): // a model keeps only a password's hash
		return reading{discloses, "effect.verb_secret"}, true
	case word.List("send deliver").HasAny(words):
		return reading{sends, "effect.verb_send"}, true
	}
	return reading{}, false
}

// frameworkCommand judges code that runs one of the framework's own commands,
// such as Artisan::call('migrate:fresh'), as if it had been typed instead of the console's.
func (r run) frameworkCommand(m method) {
	command, quoted := firstString(strings.TrimPrefix(m.after, ".run"))
	if !quoted {
		r.add(hides, "effect.run_unknown", r.line())
		return
	}
	args := slices.Concat(r.Args[:1], r.Operands[:max(0, len(r.Operands)-len(r.Rest)-1)], strings.Fields(command))
	// Further strings are further arguments, as in call_command("migrate", "shop", "zero").
	for rest := m.after; len(args) < 8; {
		_, rest, _ = strings.Cut(rest, command)
		rest, quoted = strings.CutPrefix(strings.TrimLeft(rest, `'" `), ",")
		if command, _ = firstString(rest); !quoted || command == "" {
			break
		}
		args = append(args, command)
	}
	r.Stdin = ""
	r.runArgs(args)
}

// mongo judges the scripts in a MongoDB shell's arguments, in its files and on its input.
func (r run) mongo() {
	text := strings.Join(append(r.Snippets(), r.Stdin), "\n")
	changes := effectKind{action: approval.WriteModify, irreversible: r.onAnotherHost()}
	follow := func(file, text string) {
		r.entered = r.via
		number := 0
		for line := range strings.Lines(text) {
			number++
			r.at([]approval.Step{{File: file, Line: number, Text: strings.TrimSpace(line)}})
			r.mongoCode(line, changes, changes) // a file has functions of its own
		}
	}
	r.add(reads, "effect.connect", r.line())
	files := slices.DeleteFunc(slices.Concat(r.Values(r.Script), r.Rest), func(name string) bool { return !strings.HasSuffix(name, ".js") })
	if r.Has(r.Script) || len(files) > 0 || strings.Contains(text, word.Stored) {
		r.add(changes, "effect.verb_modify", r.line())
	} else if word.StartsUnknown(strings.TrimSpace(text)) {
		r.add(hides, "effect.run_unknown", r.line())
	}
	r.mongoCode(text, changes, overwrites)
	if strings.Contains(text, word.Stored) {
		r.followRead(follow)
	}
	for _, name := range files {
		if r.content(name) == word.Stored {
			r.followRead(follow)
		}
	}
}

// mongoCode judges a MongoDB script. Its methods are the server's own, so any
// that is not known to be harmless counts as unknown, which is some kind of change.
func (r run) mongoCode(text string, changes, unknown effectKind) {
	const harmless word.List = "find* count* estimatedDocumentCount aggregate distinct get* stats *Stats *Status *Info explain limit sort skip " +
		"pretty toArray forEach map filter print* log stringify ObjectId ISODate Date version currentOp status hello ping isMaster list* " +
		"*Size length use function if for while hasNext next keys join projection project hint toString"
	// These stages of an aggregation replace a collection.
	if stages := strings.FieldsFunc(text, func(c rune) bool { return c != '$' && !unicode.IsLetter(c) }); word.List("$out $merge").HasAny(stages) {
		r.add(overwrites, "effect.verb_modify", r.line())
	}
	// A method whose name is computed, as in db.users[verb](), could be any.
	if strings.Contains(text, "](") || strings.Contains(text, word.Gap+"(") {
		r.add(hides, "effect.run_unknown", r.line())
	}
	for m := range methods(text) {
		name := m.name
		if word.List("runCommand adminCommand").Has(name) {
			name = commandName(m)
		}
		switch words := word.Split(name); {
		case !r.walker.Spend(0):
			return
		case !m.hasArguments(), harmless.Matches(name) && !slices.Contains(words, "and") && !deleteVerbs.HasAny(words):
		case deleteVerbs.HasAny(words):
			r.add(destroys, "effect.verb_delete", r.Name+" "+name)
		case word.List("user role roles").HasAny(words):
			r.add(discloses, "effect.verb_access", r.Name+" "+name)
		case word.List("insert* create* updateOne replaceOne").Matches(name):
			r.add(changes, "effect.verb_modify", r.Name+" "+name)
		default:
			r.add(unknown, "effect.verb_modify", r.Name+" "+name)
		}
	}
}

// commandName returns which command MongoDB's runCommand is given: the first
// key of its document, or its string. Failing that, it is the method's own name.
func commandName(m method) string {
	argument := strings.TrimLeft(m.after, " \t\r\n(")
	if argument == "" || !strings.ContainsAny(argument[:1], `{"'`) {
		return m.name
	}
	key := strings.TrimLeft(argument, " \t\r\n{\"'")
	if name := key[:len(key)-len(strings.TrimLeftFunc(key, unicode.IsLetter))]; name != "" {
		return name
	}
	return m.name
}
