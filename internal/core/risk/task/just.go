package task

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// JustfileNames are the files that just looks for, in order.
const JustfileNames word.List = "justfile Justfile .justfile JUSTFILE"

type justfile struct {
	planner
	dir string
	// recipes may have several under a name, each for another system.
	recipes map[string][]*recipe
	first   string
	aliases map[string]string
	// variables are expressions, as written.
	variables map[string]string
	exported  []string
	exportAll bool
	done      map[string]bool
}

type recipe struct {
	header       approval.Step
	dir          string
	parameters   []string // as written, such as env="dev" or *args
	dependencies []string // a name, or a name and arguments in brackets
	body         []approval.Step
}

// Just plans the recipes that args name, each followed by its own arguments,
// from the justfile at file. A leading NAME=value sets a variable.
func Just(file string, args []string, source Source) Plan {
	j := &justfile{
		planner: planner{source: source}, dir: path.Dir(file),
		recipes: map[string][]*recipe{}, aliases: map[string]string{}, variables: map[string]string{}, done: map[string]bool{},
	}
	j.read(file)
	for ; len(args) > 0 && strings.Contains(args[0], "="); args = args[1:] {
		name, value, _ := strings.Cut(args[0], "=")
		j.variables[name] = "'" + value + "'"
	}
	if len(args) == 0 {
		args = []string{j.first}
	}
	for len(args) > 0 {
		args = j.run(args[0], args[1:])
	}
	return j.Plan
}

func (j *justfile) read(file string) {
	text, ok := j.open(file)
	if !ok {
		return
	}
	var current *recipe
	dir := ""
	for _, line := range logicalLines(file, text) {
		code := strings.TrimSpace(line.Text)
		if code == "" || line.Text[0] == '#' {
			continue
		}
		if line.Text[0] == ' ' || line.Text[0] == '\t' {
			if current != nil {
				current.body = append(current.body, line)
			}
			continue
		}
		current = nil
		left, right, assigns := strings.Cut(code, ":=")
		words := tokens(left)
		switch {
		case code[0] == '[':
			if _, value, ok := strings.Cut(code, "working-directory"); ok {
				dir = strings.Trim(value, `:()[]'" `)
			}
		case len(words) == 2 && strings.TrimSuffix(words[0], "?") == "import":
			j.through(line, func() { j.read(join(path.Dir(file), strings.Trim(words[1], `'"`))) })
		case len(words) == 2 && words[0] == "set":
			j.exportAll = j.exportAll || words[1] == "export"
			if words[1] == "working-directory" {
				j.dir = join(j.dir, j.evaluate(right, nil))
			}
		case assigns && len(words) == 2 && words[0] == "alias":
			j.aliases[words[1]] = strings.TrimSpace(right)
		case assigns && len(words) > 0:
			j.variables[words[len(words)-1]] = right
			if words[0] == "export" {
				j.exported = append(j.exported, words[len(words)-1])
			}
		default:
			words = tokens(strings.TrimPrefix(code, "@"))
			if colon := slices.Index(words, ":"); colon > 0 {
				current = &recipe{header: line, dir: dir, parameters: words[1:colon], dependencies: words[colon+1:]}
				j.recipes[words[0]], j.first, dir = append(j.recipes[words[0]], current), cmp.Or(j.first, words[0]), ""
			}
		}
	}
}

// tokens splits a line at spaces and colons, but not inside quotes or brackets.
// A colon is a token of its own, and a comment is left out.
func tokens(line string) []string {
	var all []string
	start, depth, quote := 0, 0, byte(0)
	end := func(i int) {
		if start < i {
			all = append(all, line[start:i])
		}
		start = i + 1
	}
	for i := range len(line) {
		switch c := line[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth > 0:
		case c == '#':
			end(i)
			return all
		case c == ':':
			end(i)
			all = append(all, ":")
		case c == ' ' || c == '\t':
			end(i)
		}
	}
	end(len(line))
	return all
}

// evaluate works out strings, variables and commands in backticks, joined by + or /.
func (j *justfile) evaluate(expression string, local map[string]string) string {
	j.depth++
	defer func() { j.depth-- }()
	var b strings.Builder
	for _, token := range tokens(expression) {
		if !j.spend(len(token) + b.Len()) {
			return word.Gap
		}
		function, arguments, calls := strings.Cut(token, "(")
		inner := token[min(1, len(token)-1):max(len(token)-1, 0)]
		if value, ok := local[token]; ok {
			b.WriteString(value)
			continue
		}
		switch {
		case token == "+":
		case token == "/":
			b.WriteString("/")
		case token[0] == '"' || token[0] == '\'':
			b.WriteString(inner)
		case token[0] == '`':
			b.WriteString("$(" + inner + ")")
		case j.variables[token] != "":
			b.WriteString(j.evaluate(j.variables[token], nil))
		case calls && word.List("justfile_directory justfile_dir source_directory source_dir").Has(function):
			b.WriteString(j.dir)
		case calls && function == "just_executable":
			b.WriteString("just")
		case calls && word.List("env env_var env_var_or_default").Has(function):
			name, fallback, hasDefault := strings.Cut(strings.TrimSuffix(arguments, ")"), ",")
			if name = strings.Trim(name, `'" `); hasDefault {
				name += ":-" + j.evaluate(fallback, local)
			}
			b.WriteString("${" + name + "}")
		default:
			return word.Gap
		}
	}
	return b.String()
}

// run plans the recipes of a name, and returns the arguments that they do not take.
func (j *justfile) run(name string, args []string) (rest []string) {
	recipes := j.recipes[cmp.Or(j.aliases[name], name)]
	j.Partial = j.Partial || len(recipes) == 0
	for i := 0; i < len(recipes) && j.spend(0); i++ {
		rest = j.runRecipe(recipes[i], args)
	}
	return rest
}

func (j *justfile) runRecipe(r *recipe, args []string) (rest []string) {
	if !j.spend(len(r.header.Text) + len(j.variables)) {
		return nil
	}
	c, local, rest := Command{Dir: join(j.dir, r.dir)}, map[string]string{}, args
	for _, parameter := range r.parameters {
		declared, fallback, _ := strings.Cut(parameter, "=")
		name := strings.TrimLeft(declared, "*+$")
		taken := min(1, len(rest))
		if strings.ContainsAny(declared, "*+") {
			taken = len(rest)
		}
		if local[name] = strings.Join(rest[:taken], " "); taken == 0 {
			local[name] = j.evaluate(fallback, local)
		}
		if rest = rest[taken:]; j.exportAll || strings.Contains(declared, "$") {
			c.Env = append(c.Env, name+"="+local[name])
		}
	}
	c.Args = args[:len(args)-len(rest)]
	key := fmt.Sprintf("%s:%d%s", r.header.File, r.header.Line, Quote(c.Args))
	if j.done[key] {
		return rest
	}
	j.done[key] = true
	for _, name := range j.exported {
		c.Env = append(c.Env, name+"="+j.evaluate(j.variables[name], nil))
	}
	for _, dependency := range r.dependencies {
		if call := tokens(strings.Trim(dependency, "()")); len(call) > 0 && dependency != "&&" {
			for i := 1; i < len(call); i++ {
				call[i] = j.evaluate(call[i], local)
			}
			j.through(r.header, func() { j.run(call[0], call[1:]) })
		}
	}
	j.addBody(r, c, local)
	return rest
}

// addBody adds each line as a command or, after a #! line, all of them as one script.
func (j *justfile) addBody(r *recipe, c Command, local map[string]string) {
	expand := func(text string) string {
		return j.fill(text, func(expression string) string { return j.evaluate(expression, local) })
	}
	if len(r.body) == 0 {
		return
	}
	first := r.body[0].Text
	if script := strings.TrimLeft(first, " \t"); strings.HasPrefix(script, "#!") {
		var b strings.Builder
		for _, line := range r.body {
			b.WriteString(strings.TrimPrefix(line.Text, first[:len(first)-len(script)]) + "\n")
		}
		c.Text = expand(b.String())
		j.add(c, r.header)
		return
	}
	for _, line := range r.body {
		line.Text = strings.TrimSpace(line.Text)
		c.Text = expand(strings.TrimLeft(line.Text, "@-"))
		j.add(c, line)
	}
}
