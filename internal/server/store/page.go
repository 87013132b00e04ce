package store

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
)

// A where collects the conditions of a query and their arguments.
type where struct {
	conditions []string
	args       []any
}

// add appends a condition, in which each ? stands for the next of args.
func (w *where) add(condition string, args ...any) {
	for _, arg := range args {
		condition = strings.Replace(condition, "?", w.arg(arg), 1)
	}
	w.conditions = append(w.conditions, condition)
}

// addIf appends a condition on value, unless that is the zero value.
func addIf[T comparable](w *where, condition string, value T) {
	if null(value) != nil {
		w.add(condition, value)
	}
}

// arg adds an argument and returns its placeholder.
func (w *where) arg(v any) string {
	w.args = append(w.args, v)
	return "$" + strconv.Itoa(len(w.args))
}

func (w *where) String() string {
	if len(w.conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(w.conditions, " AND ")
}

// A Range selects part of a list, newest first.
type Range struct {
	// Before is the position where the last page ended, or 0 for the start.
	Before int64
	Limit  int
}

// maxPageBytes ends a page early, so that a list of huge calls stays bounded.
const maxPageBytes = 2 << 20

// page returns the docs of one page of a table that has the columns seq and
// doc, and the position where the next page starts, or 0.
func page[T any](ctx context.Context, r Reader, table string, w where, span Range) (items []T, next int64, err error) {
	addIf(&w, "seq < ?", span.Before)
	if s := r.scope; s != nil && s.Person == "" {
		// For an agent, this is all that the scope would say, and it can use an index.
		w.add("agent = ?", s.Agents[0])
		r.scope = nil
	}
	document := "doc"
	if table == "requests" {
		document = wholeDoc
	}
	query := "SELECT seq, " + document + " FROM " + table + w.String() + " ORDER BY seq DESC LIMIT " + w.arg(span.Limit+1)
	more, err := eachDoc(ctx, r, span.Limit, func(seq int64, item *T) bool {
		items, next = append(items, *item), seq
		return true
	}, query, w.args...)
	if !more {
		next = 0
	}
	return items, next, err
}

// eachDoc visits up to limit rows of a query that selects seq and doc. It stops early when visit
// returns false or a page's worth of bytes has been read, and reports whether any rows are left.
func eachDoc[T any](ctx context.Context, r Reader, limit int, visit func(seq int64, item *T) bool, query string, args ...any) (more bool, err error) {
	size, wanted := 0, true
	err = r.each(ctx, func(rows *sql.Rows) (bool, error) {
		if more = !wanted || limit == 0 || size > maxPageBytes; more {
			return false, nil
		}
		var seq int64
		var text string
		var item T
		if err := rows.Scan(&seq, &text); err != nil {
			return false, err
		}
		if err := (doc{&item}).Scan(text); err != nil {
			return false, err
		}
		size, limit, wanted = size+len(text), limit-1, visit(seq, &item)
		return true, nil
	}, query, args...)
	return more, err
}
