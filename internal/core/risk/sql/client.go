package sql

import (
	"strings"

	"github.com/fermata-gate/fermata/approval"
	words "github.com/fermata-gate/fermata/internal/core/risk/word"
)

// splitCommand parts a client's command into its name and the rest.
func splitCommand(line string) (name, rest string) {
	end := min(2, len(line))
	for end < len(line) && isLetter(line[1]|0x20) && (isLetter(line[end]|0x20) || line[end] == '_') {
		end++
	}
	if name = line[:end]; name[0] != '\\' {
		name = strings.ToLower(name)
	}
	return name, strings.TrimSpace(line[end:])
}

// sends reports whether a command of psql ends the statement before it.
func sends(line string) bool {
	name, _ := splitCommand(line)
	return words.List(`\g \gx \gset \gexec \gdesc \watch \crosstabview \r \reset`).Has(name)
}

// command reads a command of psql, mysql or sqlite3.
func (r *reader) command(line string) {
	name, rest := splitCommand(line)
	switch name {
	case `\!`, "system", ".shell", ".system", `\P`, "pager":
		r.shell(rest)
		return
	case `\copy`:
		r.clientCopy(rest)
		return
	}
	if name[0] == '\\' && r.dialect == PostgreSQL {
		for i, part := range strings.Split(rest, "`") {
			if i%2 == 1 {
				r.shell(part)
			}
		}
	}
	switch name {
	case `\T`:
		if r.dialect == MySQL {
			r.output(rest)
		}
	case `\o`, `\out`, `\g`, `\gx`, `\w`, `\write`, `\s`, "tee", ".output", ".once", ".backup", ".save", ".clone", ".log", ".trace":
		r.output(rest)
	case `\i`, `\ir`, `\include`, `\include_relative`, `\.`, "source", ".read":
		if program, ok := strings.CutPrefix(unquote(rest), "|"); ok {
			r.opaque("sql.dynamic", name).Shell = program
		} else if rest != "" {
			r.does(approval.WriteModify, "sql.script", unquote(rest))
		}
	case `\set`, `\?`:
		// A variable is pasted into later SQL, where it could start a statement.
		if name == `\?` && rest != "" || strings.ContainsAny(rest, ";\\`") {
			r.opaque("sql.dynamic", name)
		}
	case `\password`:
		r.add(approval.Credentials, rest, "sql.access", name)
	case ".import":
		r.sqliteImport(rest)
	case ".restore":
		s := r.does(approval.WriteModify, "sql.restore", unquote(rest))
		s.Irreversible, s.Radius = true, approval.Service
	case ".dump":
		r.tables = append(r.tables, operands(rest)...)
	case ".open":
		if strings.Contains(rest, "-new") { // deletes the file first
			r.add(approval.Delete, rest, "sql.drop", "database", rest).Irreversible = true
		}
	case `\gexec`, `\e`, `\edit`, `\ef`, `\ev`, `\setenv`, `\lo_import`, `\lo_export`, `\lo_unlink`, ".load", ".archive", ".ar":
		r.opaque("sql.dynamic", name)
	default:
		if !r.onlyShows(name) {
			r.errors++
			r.opaque("sql.unknown", name)
		}
	}
}

// onlyShows reports whether a command lists things or sets up the client.
func (r *reader) onlyShows(name string) bool {
	const (
		psql = ` \\ \a \C \c \connect \conninfo \crosstabview \echo \qecho \warn \encoding \errverbose \f \gdesc \gset \H \h \help` +
			` \l \lx \list \p \print \pset \q \quit \r \reset \sf \sv \t \timing \unset \watch \x \z \if \elif \else \endif \bind` +
			` \restrict \unrestrict `
		sqlite3 = ` .bail .changes .databases .dbinfo .echo .eqp .exit .explain .fullschema .header .headers .help .indexes .indices` +
			` .lint .mode .nullvalue .print .quit .schema .separator .show .stats .table .tables .timeout .timer .version .width `
	)
	switch {
	case name[0] == '.':
		return strings.Contains(sqlite3, " "+name+" ")
	case name[0] != '\\', r.dialect == MySQL: // mysql's, which the lexer has checked
		return true
	default:
		return strings.HasPrefix(name, `\d`) || strings.Contains(psql, " "+name+" ")
	}
}

func (r *reader) clientCopy(rest string) {
	inner := &reader{text: "copy " + rest, dialect: PostgreSQL}
	ts := tokensOf(inner.text)
	if ts.kind(len(ts)-1) == terminator {
		ts = ts[:len(ts)-1]
	}
	if balanced, shallow := ts.pair(); !balanced || !shallow || inner.malformed(ts) {
		r.opaque("sql.unreadable")
		return
	}
	inner.copy(ts, true)
	inner.scan(ts, true)
	r.found, r.tables, r.bodies = append(r.found, inner.found...), inner.tables, inner.bodies
}

func (r *reader) sqliteImport(rest string) {
	args := operands(rest)
	if len(args) < 2 || strings.Contains(rest, "|") {
		r.opaque("sql.dynamic", ".import")
		return
	}
	table := args[len(args)-1]
	r.tables = append(r.tables, table)
	r.write(approval.WriteNew, "sql.insert", table, false)
	r.loadFile(args[len(args)-2])
}

func (r *reader) shell(command string) {
	if command != "" {
		r.add(approval.WriteModify, "", "sql.shell").Shell = command
	}
}

// output reads where a command sends results: to a program, or to a file.
func (r *reader) output(rest string) {
	if _, program, ok := strings.Cut(unquote(rest), "|"); ok {
		r.shell(strings.TrimSpace(program))
	} else if path := unquote(rest); path != rest {
		r.saveFile(path)
	} else if args := operands(rest); len(args) > 0 && rest != "stdout" && rest != "off" && !strings.HasSuffix(rest, ")") {
		r.saveFile(args[len(args)-1])
	}
}

// The database is only read by these two. Whether the file matters depends on
// where it is, which the caller works out from the command.

func (r *reader) saveFile(path string) {
	r.does(approval.Read, "sql.export", path).Shell = "tee " + shellPath(path)
}

func (r *reader) loadFile(path string) {
	r.does(approval.Read, "sql.read", path).Shell = "cat " + shellPath(path)
}

// operands returns the arguments that are not options.
func operands(rest string) []string {
	var args []string
	for arg := range strings.FieldsSeq(rest) {
		if arg[0] != '-' {
			args = append(args, unquote(arg))
		}
	}
	return args
}

func unquote(s string) string {
	if n := len(s); n >= 2 && s[0] == s[n-1] && (s[0] == '\'' || s[0] == '"') {
		return s[1 : n-1]
	}
	return s
}

// shellPath quotes a path for a shell, leaving a leading ~ to be expanded.
func shellPath(path string) string {
	home := ""
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, path = "~/", rest
	}
	return home + "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
