package program

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Limits on the rows in the settings, which every call is matched against.
const (
	maxRows    = 1000
	maxRules   = 200
	maxNesting = 4
)

// NewTable returns the built-in table with a team's own rows added. A row for a
// built-in program is tried first, and leaves to the built-in one whatever it
// does not settle. A fault is a [*wire.FieldError] below the pointer at.
func NewTable(at string, rows []Program) (Table, error) {
	if len(rows) == 0 {
		return Table{}, nil
	}
	if err := checkRows(at, rows, 0); err != nil {
		return Table{}, err
	}
	t := Table{custom: map[string]*Program{}}
	for i := range rows {
		at := fmt.Sprintf("%s/%d/names", at, i)
		for name := range strings.FieldsSeq(strings.ToLower(string(rows[i].Names))) {
			row, err := customRow(name, &rows[i])
			if err == nil && t.custom[name] != nil {
				err = fmt.Errorf("%q already has a row; put all of its rules there", name)
			}
			if err != nil {
				return Table{}, &wire.FieldError{Pointer: at, Err: err}
			}
			t.custom[name] = row
		}
	}
	return t, nil
}

// customRow returns the row to use for one of the names of a team's row.
func customRow(name string, row *Program) (*Program, error) {
	if star := strings.IndexByte(name, '*'); star >= 0 && (star != len(name)-1 || star < 2 || strings.IndexAny(name, ".-") != star-1) {
		return nil, fmt.Errorf("%q: a * can only follow the first word, as in acme-*", name)
	}
	if plain, _ := find(nil, name); plain != name {
		return nil, fmt.Errorf("write %q as %q, without its folder, version or .exe", name, plain)
	}
	_, known := find(builtIn(), name)
	switch {
	case known == nil:
		return row, nil
	case reserved(known):
		return nil, fmt.Errorf("%q cannot be redefined: shells, interpreters, wrappers, agents and fermata itself are always read by the built-in rows", name)
	}
	// The built-in options still apply, or "kubectl -n shop purge" would not match "purge".
	both := known.extended(row)
	both.Leading, both.Rules, both.Else = join(known.Leading, row.Leading), row.Rules, row.Else
	return both, nil
}

// reserved reports whether redefining a program would hide the commands that it
// runs, or switch off a built-in denial.
func reserved(row *Program) bool {
	for i := range wrappers {
		if row == &wrappers[i] {
			return true
		}
	}
	return row.Else.Wraps() || row.Else == Fermata || row.Else == AgentHost
}

func checkRows(at string, rows []Program, depth int) error {
	if len(rows) > maxRows || len(rows) > 0 && depth > maxNesting {
		return wire.FieldErrorf(at, "there can be at most %d rows, and %d levels of commands", maxRows, maxNesting)
	}
	for i := range rows {
		at := fmt.Sprintf("%s/%d", at, i)
		if err := rows[i].check(at, depth); err != nil {
			return err
		}
		if err := checkRows(at+"/commands", rows[i].Commands, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (p *Program) check(at string, depth int) error {
	switch {
	case p.Names == "":
		return wire.FieldErrorf(at, "needs names")
	case strings.ContainsAny(string(p.Names), ",|"):
		return wire.FieldErrorf(at+"/names", "put spaces between the names, or write a list")
	case depth == 0 && p.Else == 0 && len(p.Rules)+len(p.Commands) == 0 && p.Output+p.Empties == "":
		return wire.FieldErrorf(at, "says nothing of what it does: give it rules, commands or else")
	case len(p.Rules) > maxRules:
		return wire.FieldErrorf(at+"/rules", "there can be at most %d rules", maxRules)
	case p.Language != "" && !languages.Has(string(p.Language)):
		return wire.FieldErrorf(at+"/language", "unknown language %.40q: use one of %s", p.Language, languages)
	case p.Traits&(effectBits|readerBits) != 0:
		return wire.FieldErrorf(at+"/traits", "can hold only traits; put the rest under else")
	case p.Else != 0 && p.Else&(effectBits|readerBits) == 0:
		return wire.FieldErrorf(at+"/else", "needs an effect or a reader")
	}
	keys := []string{"valued", "leading", "chdir", "output", "empties", "code", "script", "host", "dry"}
	for k, options := range []word.List{p.Valued, p.Leading, p.Chdir, p.Output, p.Empties, p.Code, p.Script, p.Host, p.Dry} {
		for option := range strings.FieldsSeq(string(options)) {
			if len(option) < 2 || option[0] != '-' || strings.ContainsAny(option, "=,|*") {
				return wire.FieldErrorf(at+"/"+keys[k], "%.40q is not an option; write them like -o --output", option)
			}
		}
	}
	for role := range strings.FieldsSeq(string(p.Roles)) {
		if !roles.Has(role) {
			return wire.FieldErrorf(at+"/roles", "unknown role %.40q: use one of %s", role, roles)
		}
	}
	for i, rule := range p.Rules {
		at := fmt.Sprintf("%s/rules/%d", at, i)
		if rule.When == "" || rule.Does&(effectBits|readerBits) == 0 {
			return wire.FieldErrorf(at, "needs when, and does with an effect or a reader")
		}
		if err := checkPattern(rule.When); err != nil {
			return &wire.FieldError{Pointer: at + "/when", Err: err}
		}
	}
	return nil
}

// checkPattern refuses the patterns that would silently never match.
func checkPattern(pattern Pattern) error {
	for term := range strings.SplitSeq(string(pattern), " ") {
		alternatives := strings.Split(strings.TrimPrefix(term, "!"), "|")
		if slices.Contains(alternatives, "") {
			return fmt.Errorf("%.40q has an empty alternative; write a|b without spaces", pattern)
		}
		for _, a := range alternatives {
			if isOptionTerm(term) != (a[0] == '-') {
				return fmt.Errorf("%.40q: a term is either options or operands, and only options can follow a ! in it", term)
			}
		}
	}
	return nil
}

// doesNames are the words for [Does] in the settings. The readers that are left
// out each serve one built-in program.
var doesNames = [...]struct {
	name string
	does Does
}{
	{"inspects", Inspects}, {"adds", Adds}, {"builds", Builds}, {"tidies", Tidies}, {"proposes", Proposes}, {"operates", Operates},
	{"unclear", Unclear}, {"discards", Discards}, {"administers", Administers}, {"halts", Halts}, {"changes", Changes},
	{"publishes", Publishes}, {"sends", Sends}, {"destroys", Destroys}, {"destroys_service", DestroysService},
	{"destroys_account", DestroysAccount}, {"pays", Pays}, {"grants", Grants},

	{"by_verbs", ByVerbs}, {"by_remote_verbs", ByRemoteVerbs}, {"reveals", Reveals}, {"runs_tasks", RunsTasks}, {"scaffolds", Scaffolds},
	{"lists", Lists}, {"shows", Shows}, {"formats", Formats}, {"creates", Creates}, {"overwrites", Overwrites}, {"removes", Removes},
	{"copies", Copies}, {"moves", Moves}, {"syncs", Syncs}, {"sql_client", SQLClient}, {"console", Console},
	{"runs", Runs}, {"runs_text", RunsText}, {"runs_over", RunsOver}, {"runs_in", RunsIn},

	{"uses_database", UsesDatabase}, {"runs_tests", RunsTests}, {"hosted", Hosted}, {"recursive", Recursive},
}

// mask returns the bits of the part that d is: an effect, a reader or one trait.
func (d Does) mask() Does {
	switch {
	case d.Effect() != 0:
		return effectBits
	case d.Reader() != 0:
		return readerBits
	default:
		return d
	}
}

// MarshalText implements [encoding.TextMarshaler].
func (d Does) MarshalText() ([]byte, error) {
	var names []string
	for _, n := range doesNames {
		if d&n.does.mask() == n.does {
			names, d = append(names, n.name), d&^n.does
		}
	}
	if d != 0 {
		return nil, fmt.Errorf("%#x has no name in the settings", uint32(d))
	}
	return []byte(strings.Join(names, " ")), nil
}

// UnmarshalText reads words between spaces, such as "operates uses_database".
func (d *Does) UnmarshalText(text []byte) error {
	*d = 0
	for name := range strings.FieldsSeq(strings.ToLower(string(text))) {
		var part Does
		var all []string
		for _, n := range doesNames {
			if all = append(all, n.name); n.name == name {
				part = n.does
			}
		}
		switch {
		case part == 0:
			return fmt.Errorf("unknown value %.40q: use one of %s", name, strings.Join(all, ", "))
		case *d&part.mask() != 0:
			return fmt.Errorf("%.80q has more than one effect or more than one reader", text)
		}
		*d |= part
	}
	return nil
}

// UnmarshalText implements [encoding.TextUnmarshaler], in any letter case.
func (l *Language) UnmarshalText(text []byte) error {
	*l = Language(strings.ToLower(string(text)))
	return nil
}

// UnmarshalText implements [encoding.TextUnmarshaler], with any spacing.
func (p *Pattern) UnmarshalText(text []byte) error {
	*p = Pattern(strings.Join(strings.Fields(string(text)), " "))
	return nil
}

// The languages and roles that a team's rows can use.
const (
	languages word.List = "python javascript ruby perl php postgresql mysql sqlite package.json composer.json makefile justfile taskfile"
	roles     word.List = "file text output code target database"
)
