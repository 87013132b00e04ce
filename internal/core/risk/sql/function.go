package sql

import (
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	words "github.com/fermata-gate/fermata/internal/core/risk/word"
)

// function reads the call whose parenthesis is at open, if its name says what it does.
func (r *reader) function(ts tokens, open int) {
	name, args := strings.ToLower(ts[open-1].text), ts.group(open)
	switch name {
	case "pg_terminate_backend", "pg_cancel_backend":
		r.add(approval.WriteModify, "", "sql.kill")
	case "pg_reload_conf", "pg_rotate_logfile", "pg_switch_wal", "pg_backup_start", "pg_backup_stop", "pg_start_backup",
		"pg_stop_backup", "pg_wal_replay_pause", "pg_wal_replay_resume", "pg_stat_reset", "pg_stat_reset_shared",
		"pg_stat_statements_reset", "pg_stat_reset_single_table_counters":
		r.does(approval.WriteModify, "sql.server", name)
	case "pg_promote", "pg_drop_replication_slot", "pg_replication_slot_advance", "pg_logical_slot_get_changes",
		"pg_logical_slot_get_binary_changes":
		s := r.does(approval.Delete, "sql.history", name)
		s.Irreversible, s.Radius = true, approval.Service
	case "pg_read_file", "pg_read_binary_file", "lo_import", "load_file", "readfile":
		path, _ := args.name(0)
		r.does(approval.Credentials, "sql.file_read", path).Shell = "cat " + shellPath(path)
	case "lo_export", "pg_file_write", "writefile":
		list := args.list()
		if name == "lo_export" {
			args = list[len(list)-1]
		}
		r.file(args, 0)
		r.found[len(r.found)-1].Opaque = args.kind(0) != literal || len(args) > 1 && args.at(1) != ","
	case "sys_exec", "sys_eval", "xp_cmdshell", "load_extension", "edit", "eval", "fts3_tokenizer":
		r.opaque("sql.dynamic", name)
	case "dblink", "dblink_exec", "dblink_send_query":
		list := args.list()
		r.run(list[min(1, len(list)-1)], false, name)
	case "query_to_xml", "query_to_xml_and_xmlschema", "ts_stat", "crosstab":
		r.run(args.list()[0], false, name)
	case "schedule", "schedule_in_database": // of pg_cron
		r.does(approval.WriteModify, "sql.call", name)
		list := args.list()
		r.run(list[min(2, len(list)-1)], false, name)
	case "set_config":
		if r.dialect == Server {
			r.setConfig(ts, args)
		}
	case "table_to_xml":
		r.table(args, 0)
	case "http_post", "http_put", "http_patch", "http_delete":
		r.does(approval.ExternalAPI, "sql.call", name).Irreversible = true
	case "nextval", "setval", "unschedule", "lo_put", "lo_create", "lo_from_bytea", "pg_notify", "get_lock",
		"pg_advisory_lock", "pg_advisory_xact_lock":
		r.does(approval.WriteModify, "sql.call", name)
	default:
		if destructive(name) {
			r.does(approval.Delete, "sql.call_delete", name).Irreversible = true
		} else if changing(name) && !ts.is(open-2, "call") {
			r.does(approval.WriteModify, "sql.call", name)
		}
	}
}

// isCall tells a function's parenthesis at open from a list of columns, as in
// "INSERT INTO t (a)", "WITH t (a) AS (…)" and "FROM (…) t (a)".
func (ts tokens) isCall(open int, inFrom bool) bool {
	if k := ts.kind(open - 1); k != word && k != quotedName {
		return false
	}
	before := open - 2
	for n := 0; n < 3 && ts.at(before) == "."; n++ {
		before -= 2
	}
	after := ts.next(open)
	switch {
	case ts.is(before, "into", "as", "with", "recursive", "copy", "execute"), inFrom && ts.is(before, ")"):
		return false
	default:
		return inFrom || !ts.is(after, "as") || !ts.is(after+1, "(", "materialized", "not")
	}
}

// noteCall lists the function whose parenthesis is at open, unless it is built in.
func (r *reader) noteCall(ts tokens, open int) {
	schema, name := "", ts[open-1].text
	if ts.at(open-2) == "." && ts.isName(open-3) {
		schema = ts[open-3].text
	}
	if inside := ts.group(open); strings.EqualFold(name, "operator") && inside.is(0, "pg_catalog") && inside.at(1) == "." {
		return // OPERATOR(pg_catalog.~) is how psql spells a built-in operator
	}
	// A few names are enough to tell an approver, and keep the work linear.
	const most = 8
	if len(r.unknown) == most || builtIn(schema, name) {
		return
	}
	if name = strings.TrimPrefix(schema+"."+name, "."); !slices.Contains(r.unknown, name) {
		r.unknown = append(r.unknown, name)
	}
}

// destructive reports whether the name of a routine says that it deletes. The
// built-in functions that only return a changed value do not.
func destructive(name string) bool {
	const verbs words.List = "drop delete purge truncate wipe destroy remove erase unlink prune nuke cleanup"
	parts := strings.Split(unqualified(name), "_")
	switch parts[0] {
	case "json", "jsonb", "array", "ts", "st", "hstore", "map", "list":
		return false
	case "truncate", "delete", "drop":
		return len(parts) > 1
	}
	return verbs.HasAny(parts)
}

// changing reports whether the name of a function starts with a verb that writes.
func changing(name string) bool {
	const verbs words.List = "create insert update upsert alter add set reset refresh clear archive migrate grant revoke send cancel kill " +
		"run exec execute process apply enable disable charge refund transfer rotate expire anonymize compress rebuild"
	verb, _, compound := strings.Cut(strings.TrimPrefix(name, "pg_"), "_")
	return compound && verbs.Has(verb) && !words.List("set_bit set_byte set_masklen add_months").Has(name)
}
