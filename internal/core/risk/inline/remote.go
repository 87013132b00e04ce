package inline

import (
	"slices"
	"strings"
)

// root returns the module that a ref comes from.
func root(ref string) string {
	if i := strings.IndexAny(ref, ".(/"); i >= 0 {
		return ref[:i]
	}
	return ref
}

func oneOf(s string, options ...string) bool { return slices.Contains(options, s) }

// query reads the calls that send SQL. Their names are common, so they count
// if the object is a database's or the text starts like SQL.
func (r *reader) query(function string, c call) bool {
	sql := c.args.arg(0, "sql", "query")
	if c.function.ref == "pandas.read_sql" || c.function.ref == "pandas.read_sql_query" {
		r.act(SQL, sql)
		return true
	}
	if len(c.args.items) == 0 || root(function) == "RegExp" || !oneOf(c.method, "execute", "executemany", "executescript",
		"exec_driver_sql", "query", "exec", "exec_params", "prepare", "run", "all", "fetch", "fetchval", "raw", "sql", "do",
		"unsafe", "$executeRawUnsafe", "$queryRawUnsafe", "selectall_arrayref") {
		return false
	}
	driver := oneOf(root(function), "sqlite3", "psycopg", "psycopg2", "pymysql", "MySQLdb", "mysql", "mysql2", "asyncpg",
		"sqlalchemy", "duckdb", "pg", "better-sqlite3", "sqlite", "PG", "Mysql2", "SQLite3", "DBI", "ActiveRecord")
	// After prepare, the arguments of these are values.
	bound := strings.Contains(function, ".prepare()") || oneOf(c.method, "run", "all") && len(sql.texts) == 0
	if driver && !bound || slices.ContainsFunc(sql.texts, startsLikeSQL) {
		r.act(SQL, sql)
		return true
	}
	return false
}

// schema reads the calls by which ORMs drop every table, or empty one. Their names are
// particular enough to count on any object.
func (r *reader) schema(c call) bool {
	force, _ := c.args.option("force")
	if c.method == "sync" && force.ref == "true" || c.method == "synchronize" && c.args.arg(0).ref == "true" ||
		oneOf(c.method, "drop_all", "dropDatabase", "drop_database", "dropAllTables", "drop_tables") {
		r.act(SQL, str("DROP TABLE every_table"))
		return true
	}
	// These empty a table, unless they are given a condition.
	all := len(c.args.arg(0).items) == 0 && c.args.arg(0).ref == "" && c.method == "deleteMany" ||
		strings.HasSuffix(c.function.ref, ".objects.all().delete") && root(c.function.ref) != "boto3" || strings.HasSuffix(c.function.ref, ".query().delete") ||
		r.language == Ruby && oneOf(c.method, "delete_all", "destroy_all") && !strings.Contains(c.function.ref, "(")
	if ref := strings.ToLower(c.function.ref); r.language == JavaScript && !c.narrowed && !strings.Contains(ref, "where") {
		drizzle := strings.HasSuffix("."+ref, ".db.delete") && strings.Contains(c.args.arg(0).ref, ".") // db.delete(users), with an imported table
		knex := len(c.args.items) == 0 && (strings.HasSuffix(ref, "().del") || strings.HasSuffix(ref, "().truncate"))
		all = all || drizzle || knex
	}
	if all {
		r.act(SQL, str("DELETE FROM collection"))
	}
	return all
}

func startsLikeSQL(s string) bool {
	words := strings.Fields(strings.ToLower(s[:min(len(s), 200)]))
	if len(words) < 2 {
		return false
	}
	switch words[0] {
	case "delete", "insert", "replace", "merge":
		return oneOf(words[1], "from", "into", "or", "ignore")
	case "drop", "create", "alter":
		return oneOf(words[1], "table", "database", "schema", "index", "view", "role", "user", "owned")
	case "update":
		return slices.Contains(words, "set")
	case "select", "with", "truncate", "grant", "revoke", "begin;":
		return true
	}
	return false
}

// origin returns what an object keeps of the call that made it.
func (r *reader) origin(function string, c call) []item {
	if host, ok := c.receiver.named(originKey); ok {
		return []item{{originKey, host}}
	}
	if oneOf(function, "boto3.client", "boto3.resource", "http.client.HTTPSConnection", "http.client.HTTPConnection", "urllib.request.Request") ||
		root(function) == "boto3" && oneOf(c.method, "client", "resource") {
		return []item{{originKey, value{texts: c.args.arg(0, "service_name", "host", "url").texts}}}
	}
	return nil
}

// originKey is a key that no program's map has.
const originKey = "\x00origin"

func (r *reader) send(method, url value) {
	for _, m := range method.all() {
		if r.spend(len(m)); strings.Contains(m, unknown) {
			m = "POST" // not known to be a read
		}
		r.record(Act{Kind: HTTP, Method: strings.ToUpper(m)}, url)
	}
}

// request reads the calls of HTTP clients.
func (r *reader) request(function string, c call) bool {
	_, verb := cutLast(function, ".")
	url := c.args.arg(0, "url")
	if given, ok := c.args.option("url", "uri"); ok {
		url = given
	} else if host, ok := c.args.option("hostname", "host"); ok && len(url.texts) == 0 {
		url = r.combine(str("https://"), host, concat)
	}
	method, stated := c.args.option("method")
	if !stated {
		method = str("GET")
	}
	switch library := root(function); {
	case oneOf(function, "urllib.request.urlopen", "urllib.request.Request", "urllib.request.urlretrieve"):
		if _, data := c.args.named("data"); verb == "urlretrieve" {
			r.act(WriteFile, c.args.arg(1, "filename"))
		} else if !stated && (data || len(c.args.items) > 1 && c.args.items[1].key == "" && c.args.arg(1).ref != "None") {
			method = str("POST")
		}
		if made, ok := url.named(originKey); ok {
			url = made
		}
		r.send(method, url)
	case oneOf(function, "fetch", "axios", "got", "axios.request", "http.request", "https.request", "URI.open"):
		r.send(method, url)
	case strings.HasPrefix(function, "http.client.") && verb == "request":
		host, _ := c.receiver.named(originKey)
		r.send(c.args.arg(0, "method"), r.combine(r.combine(str("https://"), host, concat), c.args.arg(1, "url"), below))
	case strings.HasPrefix(function, "Net.HTTP.") && verb == "new" && strings.Count(function, ".") == 3:
		r.send(str(strings.Split(function, ".")[2]), url)
	case !oneOf(library, "requests", "httpx", "aiohttp", "urllib3", "axios", "got", "http", "https", "Net", "HTTParty", "Faraday",
		"RestClient", "HTTP", "LWP") || answered(c.receiver.ref):
		return false
	case verb == "request" && r.language != Ruby:
		r.send(c.args.arg(0, "method"), c.args.arg(1, "url"))
	case oneOf(verb, "get", "head", "post", "put", "patch", "delete", "post_form", "get_response"):
		verb, _, _ = strings.Cut(verb, "_")
		r.send(str(verb), url)
	default:
		return false
	}
	return true
}

// answered reports whether ref is a response or a part of one, whose get and
// delete are a map's.
func answered(ref string) bool {
	return slices.ContainsFunc([]string{".get()", ".post()", ".put()", ".request()", ".headers", ".createServer"},
		func(s string) bool { return strings.Contains(ref, s) })
}

// service reads the clients of clouds and data stores by the verbs in their methods.
func (r *reader) service(function string, c call) {
	_, method := cutLast(function, ".")
	library, lower := root(function), strings.ToLower(strings.ReplaceAll(method, "_", ""))
	starts := func(verbs ...string) bool {
		return slices.ContainsFunc(verbs, func(verb string) bool { return strings.HasPrefix(lower, verb) })
	}
	host := ""
	switch library {
	case "redis", "ioredis", "Redis":
		if lower == "delete" {
			lower = "del"
		}
		if oneOf(lower, "flushall", "flushdb", "del", "unlink", "set", "hset", "shutdown") {
			r.act(Run, r.commandLine("redis-cli "+lower, c.args.positional()...))
		}
		return
	case "pymongo", "mongodb", "mongoose", "Mongo", "@prisma":
		filter := ""
		if len(c.args.arg(0).items) > 0 {
			filter = " WHERE filter = " + unknown
		}
		switch {
		case starts("drop") && !starts("dropindex"):
			r.act(SQL, str("DROP TABLE collection"))
		case starts("deletemany", "deleteone"):
			r.act(SQL, str("DELETE FROM collection"+filter))
		case starts("updatemany", "updateone", "replaceone"):
			r.act(SQL, str("UPDATE collection SET field = "+unknown+filter))
		}
		return
	case "boto3", "aws-sdk", "@aws-sdk", "Aws":
		host = "amazonaws.com"
		if name, ok := c.receiver.named(originKey); ok {
			host = name.all()[0] + "." + host
		}
		if starts("getsecretvalue") {
			r.act(Run, str("aws secretsmanager get-secret-value"))
			return
		}
		if library == "@aws-sdk" && lower == "send" { // what it sends was read where it was made
			return
		}
	case "google", "@google-cloud":
		if library == "google" && !strings.HasPrefix(function, "google.cloud.") {
			return
		}
		host = "googleapis.com"
	case "azure", "@azure":
		host = "management.azure.com"
	case "stripe", "Stripe":
		host = "api.stripe.com"
	case "github", "@octokit", "Octokit":
		host = "api.github.com"
	case "slack_sdk", "@slack":
		host, lower = "slack.com", strings.TrimPrefix(lower, "chat")
	case "kubernetes", "twilio", "sendgrid", "@sendgrid", "smtplib", "nodemailer", "elasticsearch":
		host = unknown
	default:
		return
	}
	url := str("https://" + host + "/" + method)
	switch {
	case oneOf(lower, "remove", "update", "startswith") && strings.Contains(function, unknown), starts("starttls", "createtransport"):
	case lower == "del", starts("delete", "terminate", "destroy", "remove", "purge", "deregister", "revoke", "cancel"):
		r.send(str("DELETE"), url)
	case starts("create", "put", "update", "modify", "patch", "replace", "send", "post", "publish", "upload", "attach", "detach",
		"stop", "reboot", "runinstances", "invoke", "refund", "authorize", "disable"):
		r.send(str("POST"), url)
	}
}
