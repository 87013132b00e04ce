package sql

import (
	"strings"

	"github.com/fermata-gate/fermata/approval"
)

// object returns the index of the word that says what kind of thing a CREATE,
// ALTER or DROP is about, or -1.
func (ts tokens) object() int {
	for i := 1; i < min(len(ts), 16); i++ {
		if ts.is(i, "table", "tables", "index", "view", "sequence", "type", "domain", "schema", "database", "keyspace", "tablespace",
			"function", "procedure", "routine", "aggregate", "trigger", "event", "rule", "extension", "statistics", "collation",
			"role", "user", "group", "policy", "privileges", "owned", "system", "publication", "subscription", "server") {
			return i
		}
	}
	return -1
}

// define reads CREATE, ALTER, DROP and RENAME.
func (r *reader) define(ts tokens) {
	verb, i := ts.at(0), ts.object()
	switch {
	case verb == "drop" && ts.is(1, "prepare"):
		return
	case i < 0:
		r.opaque("sql.unknown", ts.opening())
		return
	}
	object := ts.at(i)
	name, after := ts.name(i + 1)
	if object == "table" && verb != "drop" {
		r.table(ts, i+1)
	}
	switch {
	case ts.is(i, "role", "user", "group", "policy", "privileges"):
		r.add(approval.Credentials, name, "sql.access", strings.ToUpper(verb+" "+object)+" "+name).Irreversible = verb == "drop"
	case verb == "drop":
		r.drop(object, ts.from(ts.skip(i+1, "by")))
	case object == "system":
		r.add(approval.WriteModify, "", "sql.server", ts.opening()).Radius = approval.Service
	case ts.is(i, "subscription", "server"):
		r.add(approval.ExternalAPI, name, "sql.server", ts.opening())
	case verb == "create":
		r.create(ts, object, name)
	default:
		r.alter(ts.from(after), object, name)
	}
}

func (r *reader) drop(object string, ts tokens) {
	names := ts.names()
	if object == "table" || object == "tables" {
		r.tables = append(r.tables, names...)
	}
	radius := approval.Single
	switch object {
	case "owned":
		object = "objects owned by"
		fallthrough
	case "database", "schema", "keyspace", "tablespace":
		radius = approval.Service
	}
	s := r.add(approval.Delete, listed(names), "sql.drop", object, listed(names))
	s.Irreversible, s.Radius = true, radius
}

func (r *reader) create(ts tokens, object, name string) {
	if on := ts.find("on"); on > 0 && (object == "index" || object == "trigger") {
		if table := r.table(ts, on+1); name == "on" {
			name += " " + table
		}
	}
	switch {
	case !ts.is(2, "replace"):
		r.add(approval.WriteNew, name, "sql.create", object, name)
	case object == "table" || object == "database" || object == "schema": // drops the old one first
		r.add(approval.Delete, name, "sql.drop", object, name).Irreversible = true
	default:
		r.add(approval.WriteModify, name, "sql.alter", object, name)
	}
	switch object {
	case "function", "procedure", "trigger", "event":
		if ts.has("soname") {
			r.opaque("sql.dynamic", "SONAME")
		}
		r.routineBody(ts)
	}
}

// alter reads the list of changes that follows an object's name.
func (r *reader) alter(changes tokens, object, name string) {
	adds, loses, access := true, false, false
	for _, c := range changes.list() {
		adds = adds && c.is(0, "add")
		loses = loses || object == "table" && c.is(0, "drop", "truncate", "discard", "delete") &&
			!c.is(1, "constraint", "index", "key", "primary", "foreign", "check")
		access = access || c.is(0, "owner") || c.phrase("level", "security") >= 0 || c.phrase("security", "definer") >= 0
	}
	if access {
		r.does(approval.Credentials, "sql.access", name)
	}
	switch {
	case loses:
		r.does(approval.Delete, "sql.drop_part", name).Irreversible = true
	case !access:
		action := approval.WriteModify
		if adds {
			action = approval.WriteNew
		}
		r.add(action, name, "sql.alter", object, name)
	}
}
