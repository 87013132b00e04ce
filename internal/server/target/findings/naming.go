package findings

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/target"
)

// A use is the SQL that a call sends to one PostgreSQL target.
type use struct {
	target  *target.Target
	queries []risk.Query
	// namesake means that the call's database only has the target's name. A developer's
	// own copy often does, so such a call does not take the target's environment.
	namesake bool
}

// uses returns the PostgreSQL targets that a call names, each with its SQL.
func uses(targets *target.Set, call *approval.Call, a risk.Assessment) (found []use) {
	if len(a.Queries) == 0 {
		return nil
	}
	for _, t := range targets.All() {
		if t.Kind != target.Postgres {
			continue
		}
		if call.Target != "" {
			if t.Name == call.Target {
				return []use{{target: t, queries: a.Queries}}
			}
			continue
		}
		found = append(found, use{target: t, namesake: true})
	}
	if len(found) == 0 {
		return nil
	}
	ofCall := destinationOf(call)
	for _, q := range a.Queries {
		d := ofCall
		if len(q.Client) > 0 {
			d = clientDestination(q.Client)
		}
		for i := range found {
			if u := &found[i]; d.is(u.target) || d.resembles(u.target) {
				u.queries, u.namesake = append(u.queries, q), u.namesake && !d.is(u.target)
			}
		}
	}
	return slices.DeleteFunc(found, func(u use) bool { return len(u.queries) == 0 })
}

// A destination is what a call says about the database that its SQL goes to.
type destination struct {
	// name is the parameter "target", and server the name of the MCP server.
	name, server         string
	host, port, database string
}

func (d destination) is(t *target.Target) bool {
	at := t.Address
	return strings.EqualFold(d.name, t.Name) || strings.EqualFold(d.server, t.Name) ||
		d.host != "" && strings.EqualFold(d.host, at.Host) && cmp.Or(d.port, "5432") == strconv.Itoa(int(at.Port)) && d.database == at.Database
}

// resembles also takes the variables $NAME_URL and $NAME_DATABASE_URL for the name.
func (d destination) resembles(t *target.Target) bool {
	return strings.EqualFold(d.database, t.Name) || slices.ContainsFunc(word.Variables(d.database), func(variable string) bool {
		variable = strings.TrimSuffix(strings.TrimSuffix(variable, "_URL"), "_DATABASE")
		return strings.EqualFold(variable, strings.ReplaceAll(t.Name, "-", "_"))
	})
}

// destinationOf reads the parameters of a `sql` call, or of any tool that takes SQL.
func destinationOf(call *approval.Call) (d destination) {
	var parameters map[string]any
	_ = wire.Unmarshal(call.Parameters, &parameters) // the gate has checked that they are an object
	for _, key := range []string{"database", "db", "url", "dsn", "connection_string"} {
		if text, ok := parameters[key].(string); ok {
			d.read(text)
		}
	}
	d.name, _ = parameters["target"].(string)
	d.server = call.Labels[approval.LabelMCPServer]
	if rest, ok := strings.CutPrefix(call.Action.ToolName, "mcp__"); ok && d.server == "" {
		d.server, _, _ = strings.Cut(rest, "__")
	}
	return d
}

// clientDestination reads the arguments of psql.
func clientDestination(args []string) (d destination) {
	const valued word.List = "-c --command -f --file -U --username -v --set --variable -o --output -F -P -R -T -L"
	for i := 1; i < len(args); i++ {
		option, value := args[i], ""
		switch {
		case !strings.HasPrefix(option, "-"):
			if d.database == "" { // a second one is the user
				d.read(option)
			}
			continue
		case strings.HasPrefix(option, "--"):
			option, value, _ = strings.Cut(option, "=")
		case len(option) > 2: // in -Atc SQL and -dorders, letters that take no value come first
			letters := strings.TrimLeft(option[1:], "1AEHSXabelnqstwxz")
			option, value = "-"+letters[:min(len(letters), 1)], letters[min(len(letters), 1):]
		}
		set := map[string]func(string){
			"-h": func(v string) { d.host = v }, "-p": func(v string) { d.port = v }, "-d": d.read,
		}[strings.NewReplacer("--host", "-h", "--port", "-p", "--dbname", "-d").Replace(option)]
		if value == "" && (set != nil || valued.Has(option)) && i+1 < len(args) {
			i++
			value = args[i]
		}
		if set != nil {
			set(value)
		}
	}
	return d
}

// read takes a database's name, a URL, or a string such as "host=db dbname=shop". It does
// not use the driver's parser, which would open the files that the string names.
func (d *destination) read(text string) {
	if u, err := url.Parse(text); err == nil && strings.HasPrefix(u.Scheme, "postgres") && u.Opaque == "" {
		d.host, d.port, d.database = u.Hostname(), u.Port(), strings.TrimPrefix(u.Path, "/")
		return
	}
	if !strings.Contains(text, "=") {
		d.database = text
	}
	for field := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(field, "=")
		if into := map[string]*string{"host": &d.host, "port": &d.port, "dbname": &d.database, "service": &d.database}[key]; into != nil && value != "" {
			*into = strings.Trim(value, "'")
		}
	}
}
