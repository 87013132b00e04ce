package store

import (
	"context"
	"database/sql"
	"strings"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// AddExecution notes that an agent uses an execution id, as of the event at position.
func (tx *Tx) AddExecution(ctx context.Context, agent, id string, position int64) error {
	if id == "" {
		return nil
	}
	return tx.exec(ctx, `INSERT INTO executions VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, id, agent, position)
}

// ExecutionID returns the execution id that a caller means by id. People see an
// id that holds a secret only masked, and name the execution by that form.
func (r Reader) ExecutionID(ctx context.Context, id string) (string, error) {
	start, _, masked := strings.Cut(id, redact.Mask)
	if !masked {
		return id, nil
	}
	meant := id
	err := r.each(ctx, func(rows *sql.Rows) (bool, error) {
		var known string
		err := rows.Scan(&known)
		if redact.Name(known) == id {
			meant = known
		}
		return meant == id, err
	}, `SELECT id FROM executions WHERE substr(id, 1, $1) = $2 ORDER BY seq DESC`, utf8.RuneCountInString(start), start)
	return meant, err
}

// ExecutionAgents returns the agents that use an execution id.
func (r Reader) ExecutionAgents(ctx context.Context, id string) ([]string, error) {
	return all(ctx, r, plain[string], `SELECT agent FROM executions WHERE id = $1 ORDER BY agent`, id)
}

// Executions returns a page of executions, of one agent if that is set, with
// their ids and agents alone.
func (r Reader) Executions(ctx context.Context, agent string, span Range) (items []approval.Execution, next int64, err error) {
	var w where
	addIf(&w, "agent = ?", agent)
	addIf(&w, "seq < ?", span.Before)
	query := "SELECT id, agent, seq FROM executions" + w.String() + " ORDER BY seq DESC LIMIT " + w.arg(span.Limit)
	items, err = all(ctx, r, func(e *approval.Execution) []any { return []any{&e.ID, &e.Agent, &next} }, query, w.args...)
	if len(items) < span.Limit {
		next = 0
	}
	return items, next, err
}
