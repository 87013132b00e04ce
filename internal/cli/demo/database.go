package demo

import (
	"context"
	"database/sql"
	"strings"

	_ "modernc.org/sqlite" // the scratch database's driver
)

// schema is a shop whose revenue report came to depend on a "temporary" table.
const schema = `
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE tmp_import_may (line TEXT);
CREATE TABLE tmp_import_june (line TEXT);
CREATE TABLE tmp_orders (id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER, placed TEXT);
CREATE VIEW monthly_revenue AS
	SELECT strftime('%Y-%m', placed) AS month, sum(cents) AS cents FROM tmp_orders GROUP BY month;

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40)
INSERT INTO customers SELECT i, 'Customer ' || i FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
INSERT INTO tmp_orders SELECT i, 1 + i % 40, 500 + i * 37 % 9000, datetime('now', -i || ' hours') FROM n;
`

// query runs any statement, and returns its rows with " | " between the columns.
func query(ctx context.Context, db *sql.DB, statement string) ([]string, error) {
	rows, err := db.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var lines []string
	for rows.Next() {
		values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		cells := make([]string, len(values))
		for i, v := range values {
			cells[i] = v.String
		}
		lines = append(lines, strings.Join(cells, " | "))
	}
	return lines, rows.Err()
}
