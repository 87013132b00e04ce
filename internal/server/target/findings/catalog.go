package findings

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A catalog asks one database about itself. Each question is a read-only transaction
// of its own, which gives up rather than wait for a lock, and reads no table's rows.
type catalog struct{ conn *pgconn.PgConn }

// A session is what gives a statement's names their meaning. An empty field keeps the connection's default.
type session struct{ searchPath, role string }

// own is the session of the gate's own queries, in which only built-in names resolve.
var own = session{searchPath: "pg_catalog"}

// ask runs a query that gives one JSON value, and decodes that into out. With no row or NULL, out stays as it is.
func (c catalog) ask(ctx context.Context, s session, out any, query string, args ...any) error {
	const prepare = `
		SELECT pg_catalog.set_config(name, value, true) FROM (VALUES
			('transaction_read_only', 'on'), ('lock_timeout', '1ms'), ('statement_timeout', '2s'), ('jit', 'off'),
			('standard_conforming_strings', 'on'), ('search_path', $1), ('role', $2)) AS setting (name, value)
		WHERE value OPERATOR(pg_catalog.<>) ''`
	values := make([][]byte, len(args))
	for i, arg := range args {
		if n, ok := arg.(float64); ok { // an integer column takes no exponent
			values[i] = strconv.AppendFloat(nil, n, 'f', -1, 64)
		} else if arg != nil {
			values[i] = fmt.Append([]byte{}, arg)
		}
	}
	// A batch is one transaction and one round trip, and each of its parts can hold only one statement.
	var batch pgconn.Batch
	batch.ExecParams(prepare, [][]byte{[]byte(s.searchPath), []byte(s.role)}, nil, nil, nil)
	batch.ExecParams(query, values, nil, nil, nil)
	results, err := c.conn.ExecBatch(ctx, &batch).ReadAll()
	if err != nil {
		return withoutMessage(err)
	}
	if rows := results[1].Rows; len(rows) > 0 && rows[0][0] != nil {
		return wire.Unmarshal(rows[0][0], out)
	}
	return nil
}

// withoutMessage keeps only the code of a server's error, since the message can quote data.
func withoutMessage(err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return cause("SQLSTATE " + e.Code)
	}
	return err
}

// An object is a row of a system catalog, addressed as pg_depend does.
type object struct {
	Class  uint32 `json:"class"`
	ID     uint32 `json:"id"`
	Column int    `json:"column"`
}

// findQuery returns the query that resolves a name ($1) of a kind, and a column ($2), or
// nothing for a kind that is not looked up. It runs in the agent's session, so it qualifies every name.
func findQuery(kind string) string {
	var class, id string
	switch kind {
	case "relation":
		class, id = "pg_class", "pg_catalog.to_regclass($1)"
	case "schema":
		class, id = "pg_namespace", "pg_catalog.to_regnamespace($1)"
	case "type", "domain":
		class, id = "pg_type", "pg_catalog.to_regtype($1)"
	case "function", "procedure", "routine":
		class, id = "pg_proc", "pg_catalog.to_regproc($1)"
	case "extension":
		class, id = "pg_extension", "(SELECT oid FROM pg_catalog.pg_extension WHERE extname OPERATOR(pg_catalog.=) (pg_catalog.parse_ident($1))[1])"
	default:
		return ""
	}
	return `
		SELECT pg_catalog.json_build_object('class', 'pg_catalog.` + class + `'::pg_catalog.regclass::pg_catalog.int8, 'id', id::pg_catalog.int8, 'column',
			(SELECT attnum FROM pg_catalog.pg_attribute WHERE attrelid OPERATOR(pg_catalog.=) id AND attname OPERATOR(pg_catalog.=) $2))
		FROM (SELECT ` + id + `::pg_catalog.oid) AS found (id) WHERE id IS NOT NULL`
}

// A description is what the catalog and the statistics say about an object.
type description struct {
	Name string `json:"name"`
	// Table is Name, except for a column, whose size and activity are those of its table.
	Table string `json:"table"`
	// Parents are the tables that it is a partition or a child of.
	Parents    []string    `json:"parents"`
	Dependents []dependent `json:"dependents"`
	// Tables counts those that hold the object's rows: itself, its partitions, or a schema's.
	Tables int `json:"tables"`
	// IDs is an array of those tables, for [sizeQuery].
	IDs      string    `json:"ids"`
	Rows     int64     `json:"rows"`
	Scans    int64     `json:"scans"`
	Inserted int64     `json:"inserted"`
	Updated  int64     `json:"updated"`
	Deleted  int64     `json:"deleted"`
	Written  int64     `json:"written"` // since Analysed
	Analysed time.Time `json:"analysed"`
	// LastRead is known from PostgreSQL 16 on.
	LastRead time.Time `json:"last_read"`
	Sessions []string  `json:"sessions"`
}

type dependent struct {
	// Kind is view, key, trigger or other.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Outside is false for a part of the object, such as its trigger, which goes with it even without CASCADE.
	Outside bool `json:"outside"`
}

// describeQuery describes the object ($1, $2, $3), leaving out the sessions of the application named $4.
//
// "gone" follows pg_depend as DROP … CASCADE does. A view depends on a table through its _RETURN rule, so
// the walk goes on from the view. What only has normal ('n') dependencies is outside the object.
const describeQuery = `
	WITH RECURSIVE gone (class, id, col, how) AS (
		SELECT $1::oid, $2::oid, $3::int, 'root'
		UNION
		SELECT CASE WHEN w.oid IS NULL THEN d.classid ELSE 'pg_class'::regclass::oid END, coalesce(w.ev_class, d.objid), d.objsubid, d.deptype::text
		FROM gone g
		JOIN pg_depend d ON d.refclassid = g.class AND d.refobjid = g.id AND g.col IN (0, d.refobjsubid)
		LEFT JOIN pg_rewrite w ON d.classid = 'pg_rewrite'::regclass AND w.oid = d.objid AND w.rulename = '_RETURN'
		WHERE w.ev_class IS DISTINCT FROM g.id
	), dependents AS (
		SELECT CASE WHEN r.relkind IN ('v', 'm') THEN 'view' WHEN k.contype = 'f' THEN 'key' WHEN t.oid IS NOT NULL THEN 'trigger' ELSE 'other' END AS kind,
			CASE WHEN r.relkind IN ('v', 'm') THEN r.oid::regclass::text
				WHEN k.contype = 'f' THEN format('%s (%I)', k.conrelid::regclass, k.conname)
				WHEN t.oid IS NOT NULL THEN format('%I (%s)', t.tgname, t.tgrelid::regclass)
				ELSE pg_describe_object(g.class, g.id, g.col) END AS name,
			g.outside OR g.class = 'pg_publication_rel'::regclass AS outside
		FROM (SELECT class, id, col, bool_and(how = 'n') AS outside FROM gone GROUP BY 1, 2, 3) g
		LEFT JOIN pg_class r ON g.class = 'pg_class'::regclass AND r.oid = g.id AND g.col = 0
		LEFT JOIN pg_constraint k ON g.class = 'pg_constraint'::regclass AND k.oid = g.id
		LEFT JOIN pg_trigger t ON g.class = 'pg_trigger'::regclass AND t.oid = g.id AND NOT t.tgisinternal
		WHERE (g.outside OR t.oid IS NOT NULL OR g.class = 'pg_publication_rel'::regclass) AND (g.class, g.id, g.col) <> ($1, $2, $3)
	), family (id) AS (
		SELECT oid FROM pg_class WHERE $1 = 'pg_class'::regclass AND oid = $2 OR $1 = 'pg_namespace'::regclass AND relnamespace = $2
		UNION
		SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = id
	), tables AS (
		SELECT c.oid, CASE WHEN s.n_live_tup > 0 AND (s.n_live_tup > c.reltuples OR coalesce(s.last_analyze, s.last_autoanalyze) IS NOT NULL)
			THEN s.n_live_tup ELSE greatest(c.reltuples, 0)::bigint END AS row_count, s.*, to_jsonb(s) AS more
		FROM family JOIN pg_class c ON c.oid = id AND c.relkind IN ('r', 'm') LEFT JOIN pg_stat_all_tables s ON s.relid = id
	), sessions AS (
		SELECT concat_ws(' ', a.usename, '(' || nullif(a.application_name, '') || ')') AS who
		FROM pg_stat_activity a
		WHERE a.datname = current_database() AND a.usename IS NOT NULL AND a.application_name NOT IN ($4, current_setting('application_name')) AND (
			a.pid IN (SELECT pid FROM pg_locks JOIN family ON relation = id WHERE database = a.datid)
			OR a.query_start > now() - interval '10 minutes' AND EXISTS (
				SELECT FROM pg_class WHERE $1 = 'pg_class'::regclass AND oid = $2
					AND a.query ~* ('\m(from|join|into|update|table)\s+(\S+\.)?"?' || regexp_replace(relname, '\W', '\\\&', 'g') || '\M')))
	)
	SELECT json_build_object(
		'name', CASE WHEN $1 = 'pg_class'::regclass AND $3 = 0 THEN $2::regclass::text ELSE pg_describe_object($1, $2, $3) END,
		'table', CASE WHEN $1 = 'pg_class'::regclass THEN $2::regclass::text ELSE pg_describe_object($1, $2, 0) END,
		'parents', (SELECT json_agg(inhparent::regclass::text) FROM pg_inherits WHERE $1 = 'pg_class'::regclass AND inhrelid = $2),
		'dependents', (SELECT json_agg(d ORDER BY name) FROM dependents d),
		'sessions', (SELECT json_agg(who ORDER BY who) FROM sessions),
		'tables', count(*), 'ids', array_agg(oid)::text, 'rows', sum(row_count), 'scans', sum(seq_scan + coalesce(idx_scan, 0)),
		'inserted', sum(n_tup_ins), 'updated', sum(n_tup_upd), 'deleted', sum(n_tup_del),
		'written', sum(n_mod_since_analyze), 'analysed', min(greatest(last_analyze, last_autoanalyze)),
		'last_read', max(greatest((more->>'last_seq_scan')::timestamptz, (more->>'last_idx_scan')::timestamptz)))
	FROM tables`

// sizeQuery measures the tables in $1. It is apart from the rest because it fails if one is locked.
const sizeQuery = `SELECT json_build_object('heap', sum(pg_relation_size(id)), 'total', sum(pg_total_relation_size(id))) FROM unnest($1::oid[]) AS id`

// reachQuery lists the other tables that lose rows with table $1: by any foreign key if $2, or else by ON DELETE CASCADE.
const reachQuery = `
	WITH RECURSIVE reached (id) AS (
		SELECT $1::oid
		UNION
		SELECT k.conrelid FROM reached JOIN pg_constraint k ON k.confrelid = id AND k.contype = 'f' AND ($2::bool OR k.confdeltype = 'c')
	)
	SELECT json_agg(id::regclass::text ORDER BY id::regclass::text) FROM reached WHERE id <> $1`

// databaseQuery describes the database named $1, whose catalog cannot be read from this one.
const databaseQuery = `
	SELECT json_build_object('name', 'database ' || quote_ident(datname), 'size', pg_database_size(oid), 'sessions',
		(SELECT count(*) FROM pg_stat_activity a WHERE a.datid = d.oid AND a.usename IS NOT NULL AND a.application_name NOT IN ($2, current_setting('application_name'))))
	FROM pg_database d WHERE datname = (parse_ident($1))[1]`
