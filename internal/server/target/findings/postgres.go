package findings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/semaphore"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/sql"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/target"
)

const (
	// maxSubjects is how many objects of one call are looked up, and maxNamed how many dependents a sentence names.
	maxSubjects, maxNamed = 16, 10
	// recently is how long after its last read a table may still be in use.
	recently = 35 * 24 * time.Hour
)

// An inspection is one look-up in a PostgreSQL target.
type inspection struct {
	catalog
	*report
	// session and values are the statement's, as far as the call gives them.
	session session
	values  []any
	// application names the agent's own sessions, which are no sign that a table is in use.
	application string
}

func (f *Finder) askPostgres(ctx context.Context, u use, r *approval.Request, rep *report) error {
	slots, _ := f.slots.LoadOrStore(u.target.Name, semaphore.NewWeighted(maxConnections))
	if err := slots.(*semaphore.Weighted).Acquire(ctx, 1); err != nil {
		return err
	}
	defer slots.(*semaphore.Weighted).Release(1)
	conn, err := u.target.Connect(ctx, "fermata look-up", nil)
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return fmt.Errorf("%w: %w", cause("the database refused the gate, SQLSTATE "+e.Code), err)
	} else if err != nil {
		return err
	}
	defer conn.Close(ctx)

	var given struct {
		SearchPath string `json:"search_path"`
		Role       string `json:"role"`
		Values     []any  `json:"values"`
	}
	_ = wire.Unmarshal(r.Parameters, &given) // what has another shape is not given
	in := inspection{catalog{conn}, rep, session{given.SearchPath, given.Role}, given.Values, target.Application(r.Agent)}
	subjects := subjectsOf(u)
	if more := len(subjects) - maxSubjects; more > 0 {
		subjects = subjects[:maxSubjects]
		rep.say("finding.alarm.too_many", strconv.Itoa(more))
	}
	for _, s := range subjects {
		if err := in.inspect(ctx, s); err != nil {
			return err
		}
	}
	if u.namesake {
		rep.say("finding.scope.namesake", u.target.Name)
	}
	rep.done()
	return nil
}

// subjectsOf returns each subject once, those that would be destroyed first.
func subjectsOf(u use) (subjects []sql.Subject) {
	seen := map[sql.Subject]bool{}
	for _, q := range u.queries {
		for _, s := range sql.Subjects(q.Text) {
			if q.Guessed {
				s.Plan = ""
			}
			if !seen[s] {
				subjects, seen[s] = append(subjects, s), true
			}
		}
	}
	order := []sql.Verb{sql.Drop, sql.Truncate, sql.Delete, sql.Alter, sql.Update, sql.Use}
	slices.SortStableFunc(subjects, func(a, b sql.Subject) int { return slices.Index(order, a.Verb) - slices.Index(order, b.Verb) })
	if len(subjects) == 0 {
		return []sql.Subject{{}}
	}
	return subjects
}

// inspect reports on one subject.
func (in inspection) inspect(ctx context.Context, s sql.Subject) error {
	in.session.searchPath = cmp.Or(s.SearchPath, in.session.searchPath)
	query := findQuery(s.Kind)
	if s.Kind == "database" {
		return in.database(ctx, s)
	} else if query == "" {
		in.say("finding.scope.unseen")
		return nil
	}
	var o object
	if err := in.ask(ctx, in.session, &o, query, s.Name, s.Column); err != nil {
		return err
	}
	if o.ID == 0 || s.Column != "" && o.Column == 0 {
		in.missing(s)
		return nil
	}
	var d description
	if err := in.ask(ctx, own, &d, describeQuery, o.Class, o.ID, o.Column, in.application); err != nil {
		return err
	}
	if d.Name == "" { // it was dropped just now
		in.missing(s)
		return nil
	}
	in.note("exists", d.Name)
	in.dependents(s, d)
	in.activity(s, d)
	if err := in.size(ctx, s, d); err != nil {
		return err
	}
	if err := in.reach(ctx, s, o, d); err != nil {
		return err
	}
	return in.estimate(ctx, s, d)
}

func (in inspection) missing(s sql.Subject) {
	if s.Kind == "function" || s.Kind == "procedure" || s.Kind == "routine" {
		in.say("finding.scope.unseen") // an overloaded name finds nothing either
		return
	}
	name := strings.TrimSuffix(strings.ReplaceAll(s.Name, `"`, "")+"."+s.Column, ".")
	in.say("finding.size.missing", redact.Clip(name, 200))
}

// breaks reports whether the statement can break what uses its subject. For a change of some rows, being in use is no news.
func breaks(s sql.Subject) bool {
	return s.Verb == sql.Drop || s.Verb == sql.Truncate || s.Verb == sql.Alter
}

func (in inspection) dependents(s sql.Subject, d description) {
	byKind := map[string][]string{}
	var outside []string
	for _, dep := range d.Dependents {
		if byKind[dep.Kind] = append(byKind[dep.Kind], dep.Name); dep.Outside {
			outside = append(outside, dep.described())
		}
		in.note(d.Name, dep.Kind, dep.Name)
	}
	if len(outside) > 0 && breaks(s) {
		in.say("finding.alarm.dependents", d.Name, some(outside, 3))
	}
	if len(outside) > 0 && s.Verb == sql.Drop && s.Cascade {
		in.say("finding.cascade.drop", d.Name, some(outside, maxNamed))
	}
	for _, kind := range []string{"view", "key", "trigger", "other"} {
		if names := byKind[kind]; len(names) > 0 {
			in.say("finding.depends."+kind, d.Name, some(names, maxNamed))
		}
	}
	for _, parent := range d.Parents {
		in.note(d.Name, "parent", parent)
		in.say("finding.depends.parent", d.Table, parent)
	}
	if len(d.Dependents)+len(d.Parents) == 0 && breaks(s) {
		in.say("finding.depends.none", d.Name)
	}
}

// described names a dependent together with its kind, in SQL's own words as pg_describe_object does.
func (d dependent) described() string {
	return map[string]string{"view": "view ", "key": "foreign key of ", "trigger": "trigger "}[d.Kind] + d.Name
}

func (in inspection) activity(s sql.Subject, d description) {
	sessions, inUse := strconv.Itoa(len(d.Sessions)), slices.ContainsFunc(d.Dependents, func(d dependent) bool { return d.Outside })
	switch {
	case !breaks(s) || inUse: // one alarm for an object is enough
	case len(d.Sessions) > 0:
		in.say("finding.alarm.sessions", d.Table, sessions)
	case d.Rows > 0 && time.Since(d.LastRead) < recently:
		in.say("finding.alarm.read", d.Table, stamp(d.LastRead))
	}
	if len(d.Sessions) > 0 {
		in.say("finding.activity.sessions", d.Table, sessions, some(slices.Compact(d.Sessions), 3))
	}
	if !d.LastRead.IsZero() {
		in.say("finding.activity.read", d.Table, stamp(d.LastRead))
	}
	if d.Written > 0 && !d.Analysed.IsZero() {
		in.say("finding.activity.written", d.Table, humanize.Comma(d.Written), stamp(d.Analysed))
	}
	if d.Tables > 0 {
		in.say("finding.activity.counts", d.Table, humanize.Comma(d.Scans), humanize.Comma(d.Inserted), humanize.Comma(d.Updated), humanize.Comma(d.Deleted))
	}
}

func (in inspection) size(ctx context.Context, s sql.Subject, d description) error {
	if d.Tables == 0 {
		return nil
	}
	var size struct {
		Heap  uint64 `json:"heap"`
		Total uint64 `json:"total"`
	}
	err := in.ask(ctx, own, &size, sizeQuery, d.IDs)
	switch {
	case refused(err):
		in.say("finding.size.locked", d.Table, humanize.Comma(d.Rows))
	case err != nil:
		return err
	case size.Heap == 0:
		in.say("finding.size.empty", d.Table)
		return nil
	case d.Rows == 0:
		in.say("finding.size.no_count", d.Table, humanize.IBytes(size.Total))
	default:
		in.say("finding.size.rows", d.Table, humanize.Comma(d.Rows), humanize.IBytes(size.Total))
	}
	if s.Verb == sql.Drop || s.Verb == sql.Truncate {
		in.note("may have rows", d.Table) // whoever approved it as empty is asked again
	}
	return nil
}

// refused reports whether the database answered with an error, after which it can still be asked more.
func refused(err error) bool {
	_, ok := errors.AsType[cause](err)
	return ok
}

// reach reports the other tables that would lose rows.
func (in inspection) reach(ctx context.Context, s sql.Subject, o object, d description) error {
	if s.Verb != sql.Delete && (s.Verb != sql.Truncate || !s.Cascade) {
		return nil
	}
	var tables []string
	if err := in.ask(ctx, own, &tables, reachQuery, o.ID, s.Verb == sql.Truncate); err != nil || len(tables) == 0 {
		return err
	}
	for _, table := range tables {
		in.note(d.Name, "reaches", table)
	}
	in.say("finding.cascade."+string(s.Verb), d.Name, some(tables, maxNamed))
	return nil
}

// estimate asks the planner how many rows the statement would change.
func (in inspection) estimate(ctx context.Context, s sql.Subject, d description) error {
	if s.Verb != sql.Update && s.Verb != sql.Delete {
		return nil
	}
	var explained []struct{ Plan plan }
	if s.Plan != "" {
		if err := in.ask(ctx, in.session, &explained, "EXPLAIN (FORMAT JSON) "+s.Plan, in.values...); err != nil && !refused(err) {
			return err
		}
	}
	for _, e := range explained {
		if rows, ok := e.Plan.changed(); ok {
			in.say("finding.estimate.rows", d.Name, humanize.Commaf(rows))
			return nil
		}
	}
	in.say("finding.estimate.none", d.Name)
	return nil
}

// A plan is a node of EXPLAIN's output.
type plan struct {
	Operation    string  `json:"Operation"`
	Relationship string  `json:"Parent Relationship"`
	Rows         float64 `json:"Plan Rows"`
	Children     []plan  `json:"Plans"`
}

// changed returns the rows that flow into the node which updates or deletes.
func (p plan) changed() (rows float64, found bool) {
	modifies := p.Operation == "Update" || p.Operation == "Delete" || p.Operation == "Merge"
	for _, child := range p.Children {
		if !modifies && !found {
			rows, found = child.changed()
		} else if modifies && (child.Relationship == "Outer" || child.Relationship == "Member") {
			rows += child.Rows
		}
	}
	return rows, found || modifies
}

func (in inspection) database(ctx context.Context, s sql.Subject) error {
	var d struct {
		Name     string `json:"name"`
		Size     uint64 `json:"size"`
		Sessions int    `json:"sessions"`
	}
	if err := in.ask(ctx, own, &d, databaseQuery, s.Name, in.application); err != nil {
		return err
	}
	if d.Name == "" {
		in.missing(s)
		return nil
	}
	if in.note("exists", d.Name); d.Sessions > 0 {
		in.say("finding.alarm.sessions", d.Name, strconv.Itoa(d.Sessions))
	}
	in.say("finding.size.bytes", d.Name, humanize.IBytes(d.Size))
	return nil
}

// some lists up to n names, and counts the rest.
func some(names []string, n int) string {
	if len(names) <= n {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:n], ", ") + " … (+" + strconv.Itoa(len(names)-n) + ")"
}
