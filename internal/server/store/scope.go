package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
)

// A Scope is the part of the database that one caller may see.
type Scope struct {
	// Agents are those whose records are all in the scope.
	Agents []string `json:"agents"`
	// Person is the caller's name, or empty for an agent, which sees nothing more.
	Person string `json:"person"`
	// Selectors are all that mean the person, in lower case. A request that was
	// put to one of them is in the scope, with whatever belongs to it.
	Selectors []string `json:"selectors"`
	// AllReviews is true if the policy puts every agent's reviews to the person.
	AllReviews bool `json:"-"`
}

// Within returns a reader for which only the rows in a scope exist. Nil means all rows.
//
// No query has to know of this. Each gets a WITH clause that defines the tables it names again, under the
// same names, with the hidden rows left out. So lists, searches, counts and shortened ids all agree, and
// a table is covered as soon as it has one of the columns agent, request_id and review_id.
func (r Reader) Within(s *Scope) Reader {
	r.scope = s
	return r
}

// allTables lists the tables of the newest format.
var allTables struct {
	once   sync.Once
	tables []table
	err    error
}

// narrowed caches the result of [Scope.narrow] by [narrowing]. The text does not depend on who asks, so
// it is prepared once for all callers.
var narrowed sync.Map

type narrowing struct {
	query                        string
	postgres, person, allReviews bool
}

// narrow returns a query and its arguments, changed to read only the scope's rows.
func (s *Scope) narrow(ctx context.Context, postgres bool, query string, args []any) (string, []any, error) {
	n := narrowing{query, postgres, s.Person != "", s.AllReviews}
	text, ok := narrowed.Load(n)
	if !ok {
		allTables.once.Do(func() { allTables.tables, allTables.err = tablesOf(context.WithoutCancel(ctx), newest) })
		if allTables.err != nil {
			return "", nil, allTables.err
		}
		text, _ = narrowed.LoadOrStore(n, n.rewrite(allTables.tables, fmt.Sprintf("$%d", len(args)+1)))
	}
	switch {
	case text == query:
		return query, args, nil
	case n.person:
		return text.(string), append(slices.Clip(args), doc{s}), nil
	}
	return text.(string), append(slices.Clip(args), s.Agents[0]), nil
}

// rewrite puts the WITH clause before the query. The parameter is an agent's name, or a person's [Scope] as JSON.
func (n narrowing) rewrite(tables []table, parameter string) string {
	// In PostgreSQL a definition cannot see itself, so its own name means the real table. SQLite must be told.
	schema, text := "main.", "SELECT %s ->> '%s'"
	if n.postgres {
		schema, text = "", "SELECT %s::text::json ->> '%s'"
	}
	// Conditions refer to requests and reviews, which must therefore be defined first.
	first := func(t table) bool { return t.name == "requests" || t.name == "reviews" }
	tables = slices.Concat(slices.DeleteFunc(slices.Clone(tables), func(t table) bool { return !first(t) }), slices.DeleteFunc(slices.Clone(tables), first))
	var with string
	for _, t := range slices.Backward(tables) {
		if condition := n.condition(t, parameter); condition != "" && strings.Contains(with+n.query, t.name) {
			with = fmt.Sprintf(", %[1]s AS NOT MATERIALIZED (SELECT * FROM %[2]s%[1]s t WHERE %[3]s)", t.name, schema, condition) + with
		}
	}
	if with == "" {
		return n.query
	}
	with = with[len(", "):]
	if n.person {
		with = fmt.Sprintf("my_agents (name) AS MATERIALIZED (%s), my_selectors (name) AS MATERIALIZED (%s), my_name (name) AS (%s), %s",
			jsonList(n.postgres, parameter, "agents"), jsonList(n.postgres, parameter, "selectors"), fmt.Sprintf(text, parameter, "person"), with)
	}
	if rest, ok := strings.CutPrefix(strings.TrimSpace(n.query), "WITH "); ok {
		return "WITH " + with + ", " + rest
	}
	return "WITH " + with + " " + n.query
}

// jsonList returns a query for the texts in a list, which a parameter that is a JSON object has under a key.
func jsonList(postgres bool, parameter, key string) string {
	if postgres {
		return fmt.Sprintf("SELECT json_array_elements_text(%s::text::json -> '%s')", parameter, key)
	}
	return fmt.Sprintf("SELECT value FROM json_each(%s, '$.%s')", parameter, key)
}

// condition says when a row t of a table is in the scope. It is empty for a table that is about no agent.
func (n narrowing) condition(t table, parameter string) string {
	has := func(column string) bool { return slices.Contains(t.columns, `"`+column+`"`) }
	belongsTo := func(parent, column string) string {
		return "EXISTS (SELECT 1 FROM " + parent + " p WHERE p.id = t." + column + ")"
	}
	var either []string
	switch {
	case has("agent") && !n.person:
		return "t.agent || '' = " + parameter // not by index, so that each query keeps the plan that it was written for
	case t.name == "reviews" && n.allReviews:
		return ""
	case has("agent"):
		either = append(either, "t.agent IN (SELECT name FROM my_agents)")
	}
	switch {
	case t.name == "requests":
		either = append(either, `t.put_to <> '' AND EXISTS (SELECT 1 FROM my_selectors s WHERE replace(t.put_to, '|' || s.name || '|', '') <> t.put_to)`)
	case t.name == "grants":
		either = append(either, "t.granted_by IN (SELECT name FROM my_name)")
	case t.name == "events":
		either = append(either, belongsTo("requests", "topic"), belongsTo("reviews", "topic"))
		// Of the events about no agent, these change what happens to everyone's calls.
		for _, eventType := range []string{approval.EventPaused, approval.EventResumed, approval.EventPolicyLoaded} {
			either = append(either, `t.agent = '' AND t.line LIKE '%"type":"`+eventType+`"%'`)
		}
	case has("request_id"):
		either = append(either, belongsTo("requests", "request_id"))
	case has("review_id"):
		either = append(either, belongsTo("reviews", "review_id"))
	}
	return strings.Join(either, " OR ")
}

// putTo returns a request's column put_to.
func putTo(r *lifecycle.Request) string { return nameList(r.PutTo()) }

// nameList joins names for a column in which SQL can find each, as in |ana|group:ops|.
func nameList(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "|" + strings.ToLower(strings.Join(names, "|")) + "|"
}
