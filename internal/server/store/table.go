package store

import (
	"context"
	"database/sql"
	"log/slog"
	"strings"

	"github.com/pressly/goose/v3"
)

// A table is one that the migrations make.
type table struct {
	name    string
	columns []string
}

// tablesOf returns the tables of a format, in the order of their creation. It
// asks a scratch database, so a new migration needs no list kept up to date,
// and tables that are not Fermata's are never touched.
func tablesOf(ctx context.Context, format int64) ([]table, error) {
	e, err := sqliteEngine(":memory:")
	if err != nil {
		return nil, err
	}
	defer e.close()
	e.writes.SetMaxOpenConns(1) // another connection would be another database
	if err := migrate(ctx, e, format, slog.Default()); err != nil {
		return nil, err
	}
	var columns string
	var tables []table
	err = Reader{db: &statements{on: e.writes}}.each(ctx, func(rows *sql.Rows) (bool, error) {
		var t table
		err := rows.Scan(&t.name, &columns)
		t.columns = strings.Split(columns, ",")
		tables = append(tables, t)
		return true, err
	}, `SELECT m.name, (SELECT group_concat('"' || name || '"') FROM pragma_table_info(m.name)) FROM sqlite_master m
		WHERE m.type = 'table' AND m.name NOT LIKE 'sqlite%' AND m.name <> $1 ORDER BY m.rowid`, goose.DefaultTablename)
	return tables, err
}

// One statement inserts up to this many rows, or little more than these bytes.
const (
	insertRows  = 32
	insertBytes = 4 << 20
)

// copy replaces the table's rows in one database by those in another.
func (t table) copy(ctx context.Context, from Reader, to *statements) error {
	if _, err := to.exec(ctx, "DELETE FROM "+t.name); err != nil { // what its migration put there
		return err
	}
	columns := strings.Join(t.columns, ", ")
	var values where
	var size int
	flush := func() error {
		if len(values.args) == 0 {
			return nil
		}
		_, err := to.exec(ctx, "INSERT INTO "+t.name+" ("+columns+") VALUES "+strings.Join(values.conditions, ", "), values.args...)
		values, size = where{}, 0
		return err
	}
	tuple := "(?" + strings.Repeat(", ?", len(t.columns)-1) + ")"
	row, targets := make([]any, len(t.columns)), make([]any, len(t.columns))
	for i := range row {
		targets[i] = &row[i]
	}
	err := from.each(ctx, func(rows *sql.Rows) (bool, error) {
		if err := rows.Scan(targets...); err != nil {
			return false, err
		}
		for i, v := range row {
			switch v := v.(type) {
			case string:
				size += len(v)
			case []byte:
				if size += len(v); v == nil {
					row[i] = []byte{} // or an empty value would become NULL
				}
			}
		}
		if values.add(tuple, row...); len(values.conditions) < insertRows && size < insertBytes {
			return true, nil
		}
		return true, flush()
	}, "SELECT "+columns+" FROM "+t.name)
	if err != nil {
		return err
	}
	return flush()
}
