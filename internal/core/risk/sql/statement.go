package sql

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// statement reads what ts does by its verb. What it does elsewhere, through
// functions and nested writes, is for scan to find.
func (r *reader) statement(ts tokens) {
	switch verb := ts.at(0); verb {
	case "select", "with", "values", "table", "(", "show", "explain", "describe", "desc", "help",
		"commit", "end", "rollback", "abort", "savepoint", "release", "declare", "fetch", "move", "close",
		"deallocate", "discard", "listen", "unlisten", "unlock", "detach", "check", "checksum":
		if ts.is(1, "prepared") {
			r.add(approval.WriteModify, "", "sql.server", ts.opening())
		}
	case "begin":
		r.procedural = r.procedural || ts.is(1, "not") // MariaDB's BEGIN NOT ATOMIC
	case "insert", "replace", "upsert":
		r.insert(ts)
	case "update":
		r.update(ts)
	case "delete":
		r.delete(ts)
	case "merge":
		r.merge(ts)
	case "truncate":
		names := ts.from(ts.skip(1, "table")).names()
		r.tables = append(r.tables, names...)
		r.does(approval.Delete, "sql.truncate", listed(names)).Irreversible = true
	case "copy":
		r.copy(ts, false)
	case "load":
		r.load(ts)
	case "create", "alter", "drop", "rename":
		r.define(ts)
	case "comment":
		name, _ := ts.name(3)
		r.add(approval.WriteModify, name, "sql.alter", "comment on", name)
	case "grant", "revoke", "reassign", "security":
		r.access(ts)
	case "set", "reset", "start", "stop", "change", "purge", "flush", "shutdown", "restart":
		r.configure(ts)
	case "pragma":
		r.pragma(ts)
	case "kill":
		r.add(approval.WriteModify, "", "sql.kill")
	case "vacuum", "analyze", "analyse", "reindex", "cluster", "refresh", "optimize", "repair", "checkpoint", "lock", "notify":
		if verb == "lock" && ts.phrase("access", "share") > 0 { // the lock that any read takes
			return
		}
		if into := ts.find("into"); verb == "vacuum" && into > 0 {
			r.file(ts, into+1)
		}
		r.add(approval.WriteModify, "", "sql.maintain", ts.opening())
	case "attach":
		name, _ := ts.name(ts.skip(1, "database"))
		r.add(approval.WriteNew, name, "sql.create", "connection to", name)
	case "call":
		name, _ := ts.name(1)
		if !destructive(name) { // scan reports those, if they have parentheses
			r.does(approval.WriteModify, "sql.call", name)
		} else if !ts.has("(") {
			r.does(approval.Delete, "sql.call_delete", name).Irreversible = true
		}
	case "do":
		if r.dialect != MySQL { // where it only evaluates expressions
			r.routineBody(ts)
		}
	case "prepare":
		r.prepare(ts)
	case "execute":
		r.execute(ts)
	default:
		if !r.procedural || !controlFlow(ts) {
			r.opaque("sql.unknown", ts.opening())
		}
	}
}

// controlFlow reports whether ts is the kind of statement that only routines have.
func controlFlow(ts tokens) bool {
	_, after := ts.name(0)
	return ts.is(0, "if", "elsif", "elseif", "else", "case", "when", "loop", "while", "for", "foreach", "repeat", "until",
		"exit", "leave", "continue", "iterate", "return", "raise", "signal", "resignal", "assert", "perform", "open",
		"get", "exception", "null", "<") ||
		ts.is(after, ":=", "=", ":", "[", "%") || ts.kind(0) == word && ts.is(1, "text", "int", "integer", "bigint", "boolean",
		"record", "uuid", "numeric", "varchar", "date", "timestamp", "timestamptz", "json", "jsonb", "constant", "cursor")
}

// planOnly reports whether ts explains a statement without running it.
func (ts tokens) planOnly() bool {
	if !ts.is(0, "explain", "describe", "desc") {
		return false
	}
	options := ts[1:]
	if ts.at(1) == "(" {
		options = ts.group(1)
	} else if end := options.find("select", "with", "insert", "update", "delete", "merge", "create", "replace"); end >= 0 {
		options = options[:end]
	}
	for i, t := range options {
		off := options.is(i+1, "false", "off") || options.kind(i+1) == number && options[i+1].text == "0"
		if name := strings.ToLower(t.text); (name == "analyze" || name == "analyse" || name == "pragma") && !off {
			return false
		}
	}
	return true
}

func (r *reader) access(ts tokens) {
	s := r.add(approval.Credentials, "", "sql.access", ts.opening())
	if i := max(ts.find("to"), ts.find("from")); i > 0 {
		s.Target = listed(ts.from(i + 1).names())
	}
}

// configure reads the statements that set up a session or the server.
func (r *reader) configure(ts tokens) {
	global := slices.ContainsFunc(ts, func(t token) bool {
		name := strings.TrimLeft(t.text, "@")
		return t.kind != literal && (name == "global" || name == "persist" || name == "persist_only")
	})
	switch verb := ts.at(0); {
	case r.dialect == Server && (verb == "set" || verb == "reset"):
		r.set(ts)
	case verb == "set" && (ts.is(1, "password") || ts.is(1, "default") && ts.is(2, "role")), ts.is(1, "privileges"):
		r.access(ts)
	case verb == "purge", verb == "reset" && ts.is(1, "master", "slave", "replica", "binary"):
		s := r.add(approval.Delete, "", "sql.history", ts.opening())
		s.Irreversible, s.Radius = true, approval.Service
	case (verb == "set" || verb == "reset") && !global, verb == "start" && ts.is(1, "transaction"):
	default:
		s := r.add(approval.WriteModify, "", "sql.server", ts.opening())
		s.Radius, s.Irreversible = approval.Service, verb == "shutdown"
	}
}

func (r *reader) pragma(ts tokens) {
	name, after := ts.name(1)
	switch name = strings.ToLower(unqualified(name)); name {
	case "table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "foreign_key_list",
		"foreign_key_check", "integrity_check", "quick_check",
		"foreign_keys", "busy_timeout", "cache_size", "query_only", "temp_store", "synchronous", "mmap_size":
	case "writable_schema":
		r.add(approval.WriteModify, name, "sql.server", "PRAGMA "+name).Irreversible = true
	case "optimize", "wal_checkpoint", "incremental_vacuum":
		r.add(approval.WriteModify, name, "sql.maintain", "PRAGMA "+name)
	default:
		if after < len(ts) {
			r.add(approval.WriteModify, name, "sql.alter", "setting", name)
		}
	}
}

// prepare judges a statement where it is prepared, so that executing it later
// in the same text adds nothing.
func (r *reader) prepare(ts tokens) {
	name, _ := ts.name(1)
	if r.prepared == nil {
		r.prepared = map[string]bool{}
	}
	r.prepared[name] = true
	if ts.is(2, "from") {
		r.run(ts.from(3), false, "PREPARE")
	}
}

func (r *reader) execute(ts tokens) {
	ts = ts.from(ts.skip(1, "immediate"))
	if end := ts.find("using", "into"); end >= 0 {
		ts = ts[:end]
	}
	if k := ts.kind(0); k != word && (k != quotedName || r.dialect != Server) || !r.prepared[ts[0].text] {
		r.run(ts, false, "EXECUTE")
	}
}

// routineBody reads a routine's body as if it ran now: once it is defined, a
// query that looks like a read can call it.
func (r *reader) routineBody(ts tokens) {
	if i := ts.find("language"); i >= 0 {
		if language, _ := ts.name(i + 1); language != "sql" && language != "plpgsql" {
			r.opaque("sql.dynamic", language)
			return
		}
	}
	for i := 0; i < len(ts); i = ts.next(i) {
		if ts.kind(i) == literal && (ts.at(0) == "do" || ts.is(i-1, "as")) && !ts.is(i-1, "language") {
			end := i + 1
			if ts.kind(end) == literal { // adjacent strings are joined
				end++
			}
			r.run(ts[i:end], true, ts.opening())
			return
		}
	}
	if ts.at(0) == "do" {
		r.opaque("sql.dynamic", "DO")
	}
	r.procedural = true // the body is not quoted, so its statements follow
}

func unqualified(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }
