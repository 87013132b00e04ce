package sql

import (
	"strings"

	"github.com/fermata-gate/fermata/approval"
	words "github.com/fermata-gate/fermata/internal/core/risk/word"
)

// This file judges PostgreSQL's settings in the dialect [Server]. There a
// session outlives the call, so what one call sets changes what later ones do.

// The keys of the sentences for settings that a door must know about.
const (
	// KeyChangesReading is for one after which the server would read text
	// differently from this package. Argument 1 is its name.
	KeyChangesReading = "sql.set_reading"
	// KeyChangesNames and KeyChangesRole are for those that change what names mean.
	KeyChangesNames = "sql.set_names"
	KeyChangesRole  = "sql.set_role"
)

// harmlessSettings change how results look, how long things may take or how
// they are planned. A name with a dot is an application's or an extension's own.
const harmlessSettings words.List = "application_name client_min_messages datestyle intervalstyle timezone extra_float_digits " +
	"bytea_output xmloption xmlbinary lc_monetary lc_numeric lc_time quote_all_identifiers escape_string_warning backslash_quote " +
	"default_text_search_config default_transaction_* transaction_isolation transaction_deferrable *_timeout tcp_* " +
	"client_connection_check_interval enable_* *_cost *work_mem *_mem_multiplier temp_buffers effective_* jit* geqo* plan_cache_mode " +
	"*_collapse_limit max_parallel_* min_parallel_* constraint_exclusion cursor_tuple_fraction default_statistics_target " +
	"synchronize_seqscans synchronous_commit row_security check_function_bodies default_tablespace default_table_access_method " +
	"default_toast_compression default_with_oids restrict_nonsystem_relation_kind seed *.*"

// usualSchemas are those of a search path that means what the default one does, or less.
const usualSchemas words.List = "$user public pg_catalog"

// ReadsAlike reports whether a server with this setting reads text as this package does.
func ReadsAlike(name, value string) bool {
	value = strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == '\'' {
			return -1
		}
		return r
	}, strings.ToLower(value))
	switch name {
	case "standard_conforming_strings":
		return words.List("on true yes 1").Has(value)
	case "client_encoding":
		// In encodings such as SJIS, a byte of a character can look like a backslash. SQL_ASCII converts nothing.
		return words.List("utf8 unicode sqlascii").Has(value)
	}
	return true
}

// set reads SET and RESET.
func (r *reader) set(ts tokens) {
	i := 1
	if ts.is(i, "local", "session") && !ts.is(i+1, "authorization", "characteristics", ".") {
		i++
	}
	name, after := ts.name(i)
	switch phrase := ts.at(i) + " " + ts.at(i+1); {
	case ts.is(after, "to", "="):
		after++
	case phrase == "session authorization":
		name, after = "session_authorization", i+2
	case ts.is(i, "transaction") || phrase == "session characteristics":
		name = "transaction_read_only"
	case phrase == "time zone", phrase == "xml option", ts.is(i, "constraints", "all"):
		return
	case ts.is(i, "names"):
		name = "client_encoding"
	case ts.is(i, "schema"):
		name = "search_path"
	}
	name = strings.ToLower(name)
	if name == "transaction_read_only" && r.quoting == 0 {
		return // the gate makes each read read-only itself, after this
	}
	if reset := ts.at(0) == "reset" || ts.is(after, "default"); !reset || name == "transaction_read_only" {
		r.setting(name, ts.from(after))
	}
}

// setConfig reads the arguments of set_config in the statement ts.
func (r *reader) setConfig(ts, args tokens) {
	list := args.list()
	// pg_dump takes the name from pg_settings, so as to set only what the server has.
	if n := len(ts); len(list[0]) == 1 && list[0].is(0, "name") && n == len(args)+10 && ts.is(1, "set_config") &&
		ts.is(n-6, "from") && ts.is(n-5, "pg_settings") && ts.is(n-4, "where") && ts.is(n-3, "name") && ts.is(n-2, "=") {
		list[0] = ts[n-1:]
	}
	if len(list) != 3 || len(list[0]) != 1 || list[0].kind(0) != literal {
		r.opaque("sql.dynamic", "set_config")
		return
	}
	value := list[1]
	if len(value) != 1 || value.kind(0) != literal {
		value = tokens{{kind: symbol, text: "?"}}
	}
	r.add(approval.Read, "", "sql.session").Sets = true
	r.setting(strings.ToLower(list[0][0].text), value)
}

// setting judges giving a setting a value.
func (r *reader) setting(name string, value tokens) {
	var text strings.Builder
	for _, t := range value {
		text.WriteString(t.text)
	}
	switch to := text.String(); {
	case !ReadsAlike(name, to):
		r.opaque(KeyChangesReading, name)
	case name == "standard_conforming_strings", name == "client_encoding", name == "role" && to == "none":
	case name == "search_path":
		for schema := range strings.SplitSeq(to, ",") {
			if schema = strings.Trim(schema, `" `); schema != "" && !usualSchemas.Has(schema) {
				r.add(approval.WriteNew, name, KeyChangesNames, to)
				return
			}
		}
	case name == "role", name == "session_authorization":
		r.add(approval.WriteModify, name, KeyChangesRole, to)
	case !harmlessSettings.Matches(name), strings.HasPrefix(name, "pgaudit."):
		r.add(approval.WriteModify, name, "sql.set", name)
	}
}
