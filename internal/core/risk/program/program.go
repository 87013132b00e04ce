// Package program knows what command-line programs do.
//
// The knowledge is in tables, one file for each family of programs. To add a
// program, add a row there and its examples to ../testdata/programs.txt; a test
// fails until every rule has one. Users add rows of the same form under
// "programs" in their settings.
//
// The tables hold only constants, so the linker lays them out and they cost
// nothing when the hook starts.
package program

import (
	"cmp"
	"strings"
	"sync"

	"github.com/fermata-gate/fermata/internal/core/hosts"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A Program is a row of a table: the syntax of a command line, and what it does.
type Program struct {
	// Names are in lower case. A name may end in .* or -*, as in "mkfs.*". The
	// names of a subcommand are as it is typed, with * for any text.
	Names word.List `json:"names"`

	// Valued are the options that take a value. The seven lists after it hold
	// such options too, and say what the value is.
	Valued word.List `json:"valued,omitzero"`
	// Leading options take a value only before the next operand. In "docker
	// compose -f a.yml rm -f", the first -f names a file and the second is a switch.
	Leading word.List `json:"leading,omitzero"`
	// Chdir options name the folder to work in.
	Chdir word.List `json:"chdir,omitzero"`
	// Output options name a file that is replaced.
	Output word.List `json:"output,omitzero"`
	// Empties options name a folder whose content is deleted, such as pytest's --basetemp.
	Empties word.List `json:"empties,omitzero"`
	// Code options hold code or a query, such as psql's -c.
	Code word.List `json:"code,omitzero"`
	// Script options name a file of code, queries or tasks, such as psql's -f.
	Script word.List `json:"script,omitzero"`
	// Host options name the server to connect to.
	Host word.List `json:"host,omitzero"`

	// Dry are the options, besides --dry-run, that make it only say what it would do.
	Dry word.List `json:"dry,omitzero"`
	// OneDash means that -abc is one option, not three.
	OneDash bool `json:"one_dash,omitzero"`
	// Roles gives a [Role] to each operand after those that the rule matched.
	// The last one applies to all the others: uniq has "file output".
	Roles word.List `json:"roles,omitzero"`

	// Remote means that it acts on other systems, so its arguments can name an environment.
	Remote   bool     `json:"remote,omitzero"`
	Language Language `json:"language,omitzero"`
	Prints   Printout `json:"-"`
	// Traits apply whichever rule matches.
	Traits Does `json:"traits,omitzero"`

	// Commands are the subcommands that have options or rules of their own. Each
	// inherits the rest from this row, whose rules apply if it settles nothing.
	Commands []Program `json:"commands,omitempty"`
	// Rules are tried in order, then Shared, and Else applies if none matches. With no Else,
	// the command is judged as if the program were in no table.
	Rules []Rule `json:"rules,omitempty"`
	// Shared are more rules, which several rows have in common.
	Shared []Rule `json:"-"`
	Else   Does   `json:"else,omitzero"`
}

// A Rule says what a program does when its arguments match a pattern.
type Rule struct {
	When Pattern `json:"when"`
	Does Does    `json:"does"`
}

// A Pattern is terms between spaces, and a term is alternatives between bars,
// in which * stands for any text. A term that starts with - needs one of those
// options, anywhere (-o=json needs that value); with !- it needs none of them.
// Other terms match the operands in order from the first, and ... passes over
// any number of operands. So "down|rm -v" matches "docker compose down -v".
type Pattern string

// Families returns the built-in tables, which the caller must not change.
func Families() [][]Program {
	return [][]Program{files, wrappers, system, windows, git, development, frameworks, containers, infrastructure, clouds, databases, services, agentHosts()}
}

func agentHosts() (rows []Program) {
	for _, h := range hosts.All {
		rows = append(rows, Program{Names: word.List(h.Program), Else: AgentHost})
	}
	return rows
}

var builtIn = sync.OnceValue(func() map[string]*Program {
	byName := make(map[string]*Program, 1400)
	for _, rows := range Families() {
		for i := range rows {
			for name := range strings.SplitSeq(string(rows[i].Names), " ") {
				byName[name] = &rows[i]
			}
		}
	}
	return byName
})

// A Table finds the row of a program. The zero value has the built-in rows.
type Table struct {
	// custom holds the rows from the settings.
	custom map[string]*Program
}

// Name returns the name by which the built-in tables know the program at path.
func Name(path string) string {
	name, _ := find(builtIn(), path)
	return name
}

// IsFermata reports whether the program at path is Fermata's own command.
func IsFermata(path string) bool {
	_, row := find(builtIn(), path)
	return row != nil && row.Else == Fermata
}

// find returns the name of the program at path, and its row if there is one.
func find(rows map[string]*Program, path string) (string, *Program) {
	if scope, rest, ok := strings.Cut(path, "/cli"); ok && strings.HasPrefix(scope, "@") && (rest == "" || rest[0] == '@') {
		path = scope[1:] // the package @vue/cli has the program vue
	}
	name := strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
	name = strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
	if i := strings.LastIndexByte(name, '@'); i > 0 { // package runners take a version, as in vite@latest
		name = name[:i]
	}
	if row := rows[name]; row != nil {
		return name, row
	}
	if plain := strings.TrimRight(name, "0123456789.-"); rows[plain] != nil { // python3.12
		return plain, rows[plain]
	}
	if i := strings.IndexAny(name, ".-"); i > 0 {
		return name, rows[name[:i+1]+"*"]
	}
	return name, nil
}

// extended returns p with the options of another row added to its own.
func (p *Program) extended(by *Program) *Program {
	return &Program{
		Names:    p.Names,
		Valued:   join(p.Valued, by.Valued),
		Chdir:    join(p.Chdir, by.Chdir),
		Output:   join(p.Output, by.Output),
		Empties:  join(p.Empties, by.Empties),
		Code:     join(p.Code, by.Code),
		Script:   join(p.Script, by.Script),
		Host:     join(p.Host, by.Host),
		Dry:      join(p.Dry, by.Dry),
		OneDash:  p.OneDash || by.OneDash,
		Roles:    cmp.Or(by.Roles, p.Roles),
		Remote:   p.Remote || by.Remote,
		Language: cmp.Or(by.Language, p.Language),
		Prints:   cmp.Or(by.Prints, p.Prints),
		Traits:   p.Traits | by.Traits,
		Commands: by.Commands,
	}
}

func join(a, b word.List) word.List {
	if a == "" || b == "" {
		return a + b
	}
	return a + " " + b
}
