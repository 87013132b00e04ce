package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/sql"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// A database is what is known of the one that a query goes to.
type database struct {
	dialect    sql.Dialect
	far        bool     // on another host, which is not an internal one
	disposable bool     // in memory or in a temporary file
	client     []string // the command line that sends the query, if there is one
}

// sqlCall judges a call of the tool sql. One that came through a target's door
// goes to PostgreSQL as it is, and has what the door knows of its session.
func (s *state) sqlCall(text string, p parameters) {
	if s.call.Target == "" {
		s.query(text, database{})
		return
	}
	if definitions, ok := p.text("prepared"); ok {
		text = definitions + "\n;" + text
	}
	if cause, ok := p.text("writes"); ok {
		f := modifies
		if deleteVerbs.HasAny(word.Split(cause)) {
			f.action = approval.Delete
		}
		s.add(f, "sql.hidden_write", "", cause)
	}
	s.query(text, database{dialect: sql.Server})
}

// query judges SQL.
func (s *state) query(text string, db database) {
	defer s.leave(s.scope)
	if !s.walk().Spend(len(text)) {
		return
	}
	s.outer = cmp.Or(s.outer, s.source)
	guessed := db.dialect != sql.Server && !word.Known(text)
	if guessed {
		// A value that the shell fills in is read as a name, which as a whole
		// statement is not understood.
		s.blind = true
		text = word.Fill(strings.ReplaceAll(text, word.Number, "0"), func(name string) string { return cmp.Or(name, "unknown") })
	}
	if db.dialect != sql.MySQL && db.dialect != sql.SQLite {
		s.queries = append(s.queries, Query{Text: text, Client: db.client, Guessed: guessed})
	}
	for _, st := range sql.Read(text, db.dialect) {
		s.source = st.Source
		s.atStatement(st.Source, st.Opaque)
		s.distinguish(st.Normal)
		f := effectKind{action: st.Action, radius: st.Radius, irreversible: st.Irreversible, opaque: st.Opaque}
		switch {
		case st.Action == approval.Read || st.Opaque:
		case db.disposable:
			f = modifies
		case db.far:
			f.irreversible = true
		}
		s.record(f, st.Target, st.Sentence)
		// In dev a function is taken at its name. Elsewhere "SELECT nightly()" is no read.
		if len(st.Unknown) > 0 && s.env > approval.Dev && (st.Action == approval.Read || st.Action == approval.WriteNew) {
			s.add(modifies, "sql.call", strings.Join(st.Unknown, ", "))
		}
		for _, table := range st.Tables {
			if s.tables.match(table) || s.tables.match(table[strings.LastIndexByte(table, '.')+1:]) || s.tables.qualify(table) {
				s.add(discloses, "effect.read_sensitive", table)
			}
		}
		if st.Sentence.Key == "sql.script" {
			s.followIncluded(st.Target, db)
		}
		if st.Shell != "" {
			s.script(st.Shell, shell.Command{})
		}
	}
}

// qualify reports whether a pattern such as public.users could mean a table named without its schema.
func (ps patterns) qualify(table string) bool {
	return slices.ContainsFunc(ps, func(p string) bool { return strings.HasSuffix(p, "."+strings.ToLower(table)) })
}

// startsLikeSQL reports whether text is more likely a statement than a word or a sentence.
func startsLikeSQL(text string) bool {
	words := word.Split(redact.Head(text, 64))
	return len(words) > 1 && sqlStarts.Has(words[0]) && strings.Contains(text, " ") &&
		(words[0] == "truncate" || word.List("from into table database schema set index view").HasAny(words))
}

// onAnotherHost reports whether a database client is pointed at another host.
func (r run) onAnotherHost() bool {
	if r.Is(program.Hosted) {
		return true
	}
	hosts := r.Values(r.Host)
	for _, arg := range r.Args[1:] {
		if strings.Contains(arg, "://") && !strings.Contains(arg, " ") {
			hosts = append(hosts, arg)
		}
	}
	return slices.ContainsFunc(hosts, func(host string) bool {
		a := parseAddress(host)
		// A name without a dot is a container's, on the developer's own network.
		return strings.Contains(a.host, ".") && !a.local() && !r.internal(a)
	})
}

// sqlClient judges the SQL in a client's arguments, in its files and on its input.
func (r run) sqlClient() {
	dialects := map[program.Language]sql.Dialect{program.PostgreSQL: sql.PostgreSQL, program.MySQL: sql.MySQL, program.SQLite: sql.SQLite}
	db := database{dialect: cmp.Or(dialects[r.Language], sql.Any), far: r.onAnotherHost(), client: r.Args}
	queries, files := r.Snippets(), r.Values(r.Script)
	for _, name := range r.Given(program.Target) {
		r.name(name)
	}
	// A client that opens a database file works in memory if it is given none.
	db.disposable = r.Roles.Has(string(program.Database))
	for _, name := range r.Given(program.Database) {
		if name != ":memory:" {
			p := r.resolve(name)
			r.guardRead(p)
			db.disposable, db.far = p.Zone == place.Scratch || p.Zone == place.Build, p.Zone == place.Outside
		}
	}
	if r.Has("--dry_run") {
		queries = nil
	}
	r.add(reads, "effect.connect", r.line())
	for _, text := range queries {
		r.sqlText(text, db)
	}
	for _, name := range files {
		if name != "-" {
			r.guardRead(r.resolve(name))
			r.sqlText(r.content(name), db)
		}
	}
	if r.Stdin != "" {
		r.sqlText(r.Stdin, db)
	}
}

// sqlText judges SQL from the call, or from a file of the project's.
func (r run) sqlText(text string, db database) {
	if strings.ReplaceAll(text, word.Stored, "") != "" {
		r.query(text, db)
		return
	}
	// A file that could not be read is judged by its name.
	f := modifies
	if words := word.Split(path.Base(r.lastRead)); !r.followSQL(strings.Count(text, word.Stored), db) && !db.disposable &&
		(db.far || deleteVerbs.HasAny(words) || word.List("down reset rollback restore dump backup cleanup").HasAny(words)) {
		f = overwrites
	}
	r.add(f, "effect.sql_file", r.lastRead)
}

func (r run) redis() {
	const (
		reading word.List = "ping info get mget keys scan type ttl pttl exists dbsize strlen getrange hget hmget hgetall hkeys hvals hlen hscan " +
			"hexists lrange llen lindex smembers scard sismember sscan zrange zrevrange zrangebyscore zcard zcount zscore zrank zscan xlen " +
			"xrange xrevrange xinfo xpending xread memory object slowlog latency monitor subscribe psubscribe time role select echo " +
			"randomkey lastsave command pubsub auth quit json.get"
		administering word.List = "config client cluster acl script function module"
		halting       word.List = "shutdown debug replicaof slaveof failover swapdb migrate"
	)
	commands := [][]string{r.Rest}
	if len(r.Rest) == 0 {
		for line := range strings.Lines(r.Stdin) {
			commands = append(commands, strings.Fields(line))
		}
	}
	far := r.onAnotherHost()
	r.add(effectKind{action: approval.Read, opaque: r.Has("--eval --pipe")}, "effect.connect", r.line())
	for _, args := range commands {
		if len(args) == 0 {
			continue
		}
		line := r.Name + " " + strings.Join(args[:min(len(args), 4)], " ")
		switch verb := strings.ToLower(args[0]); {
		case !word.Known(verb), strings.HasPrefix(verb, "eval"), verb == "fcall":
			r.add(hides, "effect.run_unknown", line)
		case reading.Has(verb), administering.Has(verb) && len(args) > 1 && word.List("get list info nodes slots whoami").Has(strings.ToLower(args[1])):
			r.add(reads, "effect.verb_read", line)
		case verb == "flushall", verb == "flushdb":
			r.add(destroys.across(approval.Service), "effect.verb_delete", line)
		case administering.Has(verb), halting.Has(verb):
			r.add(overwrites, "effect.verb_halt", line)
		case verb == "del", verb == "unlink":
			r.add(effectKind{action: approval.Delete, irreversible: far || !word.Known(line)}, "effect.tidy", line)
		default:
			r.add(effectKind{action: approval.WriteModify, irreversible: far}, "effect.verb_modify", line)
		}
	}
}
