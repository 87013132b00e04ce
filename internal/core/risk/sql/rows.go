package sql

import (
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// afterVerb returns the index after the verb and its modifiers.
func (ts tokens) afterVerb() int {
	i := ts.skip(1, "low_priority", "high_priority", "delayed", "quick", "ignore")
	if ts.is(i, "or") { // SQLite's OR REPLACE and the like
		i += 2
	}
	return ts.skip(i, "into", "from", "table")
}

// write records a change of rows. The server's own tables hold its accounts.
func (r *reader) write(action approval.ActionType, key, table string, everyRow bool) {
	lower := strings.ToLower(table)
	if name := unqualified(lower); strings.HasPrefix(lower, "mysql.") || name == "pg_authid" || name == "pg_auth_members" {
		r.does(approval.Credentials, "sql.access", table)
	}
	if everyRow {
		key += "_all"
	}
	r.does(action, key, table).Irreversible = everyRow
}

func (r *reader) insert(ts tokens) {
	action, key := approval.WriteNew, "sql.insert"
	if ts.at(0) != "insert" || ts.is(2, "replace") || ts.phrase("do", "update") > 0 || ts.phrase("key", "update") > 0 {
		action, key = approval.WriteModify, "sql.upsert"
	}
	if ts.is(1, "overwrite") {
		r.write(approval.WriteModify, "sql.update", r.table(ts, ts.skip(2, "table", "into")), true)
		return
	}
	r.write(action, key, r.table(ts, ts.afterVerb()), false)
}

func (r *reader) update(ts tokens) {
	table := r.table(ts, ts.afterVerb())
	r.write(approval.WriteModify, "sql.update", table, ts.everyRow(table))
}

func (r *reader) delete(ts tokens) {
	table := r.table(ts, max(ts.afterVerb(), ts.find("from")+1))
	r.write(approval.Delete, "sql.delete", table, ts.everyRow(table))
}

func (r *reader) merge(ts tokens) {
	table := r.table(ts, ts.afterVerb())
	all := false
	if on, when := ts.find("on"), ts.find("when"); 0 < on && on < when {
		all = broad(ts[on+1:when], table)
	}
	switch {
	case ts.phrase("then", "delete") > 0:
		r.write(approval.Delete, "sql.delete", table, all)
	case all:
		r.write(approval.WriteModify, "sql.update", table, true)
	default:
		r.write(approval.WriteModify, "sql.upsert", table, false)
	}
}

// copy reads COPY, or psql's \copy, whose files and programs are the client's.
func (r *reader) copy(ts tokens, client bool) {
	i := ts.find("from", "to")
	if i < 0 {
		r.opaque("sql.unreadable")
		return
	}
	loads := ts.at(i) == "from"
	if ts.at(1) != "(" {
		if table := r.table(ts, ts.skip(1, "binary")); loads {
			r.write(approval.WriteNew, "sql.insert", table, false)
		}
	}
	i++
	switch {
	case ts.is(i, "stdin", "stdout", "pstdin", "pstdout"), i == len(ts):
	case ts.is(i, "program"):
		program, _ := ts.name(i + 1)
		if client {
			r.shell(program)
		} else {
			r.opaque("sql.program").Shell = program
		}
	case client:
		path := ts[i].text
		if ts.kind(i) != literal {
			path = strings.Fields(r.text[ts[i].start:] + " .")[0]
		}
		if loads {
			r.loadFile(path)
		} else {
			r.saveFile(path)
		}
	case loads:
		r.does(approval.Read, "sql.file_read", ts[i].text).Shell = "cat " + shellPath(ts[i].text)
	default:
		r.file(ts, i)
	}
}

// load reads MySQL's LOAD DATA. Any other LOAD brings native code into the server.
func (r *reader) load(ts tokens) {
	into, file := ts.phrase("into", "table"), ts.find("infile")
	if into < 0 || file < 0 {
		r.opaque("sql.dynamic", "LOAD")
		return
	}
	if table := r.table(ts, into+2); ts.has("replace") {
		r.write(approval.WriteModify, "sql.upsert", table, false)
	} else {
		r.write(approval.WriteNew, "sql.insert", table, false)
	}
	path, _ := ts.name(file + 1)
	r.loadFile(path)
}

// file records that the server writes the file named at i.
func (r *reader) file(ts tokens, i int) {
	path, _ := ts.name(i)
	r.does(approval.WriteModify, "sql.file_write", path).Shell = "tee " + shellPath(path)
}
