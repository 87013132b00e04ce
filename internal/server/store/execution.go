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
	return tx.exec(ctx, `INSERT INTO executions (id, agent, seq) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, id, agent, position)
}

// An execution is one that the database is known to have, with or without a project and a task.
type execution struct {
	agent, id           string
	hasProject, hasTask bool
}

// noteExecution is [Tx.AddExecution] for a new request, which also gives its
// execution a project and a task if that has none yet.
func (tx *Tx) noteExecution(ctx context.Context, e execution, project, task string, position int64) error {
	if e.id == "" || tx.recent.hasExecution(e) && tx.removed != removedContents {
		return nil
	}
	tx.executions = append(tx.executions, e)
	return tx.exec(ctx, `INSERT INTO executions AS e VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id, agent) DO UPDATE
		SET project = coalesce(nullif(e.project, ''), $4), task = coalesce(nullif(e.task, ''), $5)
		WHERE e.project = '' AND $4 <> '' OR e.task = '' AND $5 <> ''`, e.id, e.agent, position, project, task)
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

// An ExecutionQuery selects executions. Its zero value selects all.
type ExecutionQuery struct {
	Agent, Project string
	// Words must each occur in the id, the agent, the project or the task.
	Words []string
	// Paused keeps to those that were paused one by one.
	Paused bool
}

const selectExecution = `SELECT id, agent, project, task,
	(SELECT created_at FROM requests r WHERE r.execution_id = e.id AND r.agent || '' = e.agent ORDER BY r.seq LIMIT 1),
	(SELECT created_at FROM requests r WHERE r.execution_id = e.id AND r.agent || '' = e.agent ORDER BY r.seq DESC LIMIT 1),
	seq FROM executions e`

func executionColumns(seq *int64) func(*approval.Execution) []any {
	return func(e *approval.Execution) []any {
		return []any{&e.ID, &e.Agent, &e.Project, &e.Task, moment{&e.StartedAt}, moment{&e.LastCallAt}, seq}
	}
}

// Execution returns one execution, without its state.
func (r Reader) Execution(ctx context.Context, agent, id string) (approval.Execution, error) {
	return one(ctx, r, executionColumns(new(int64)), selectExecution+` WHERE id = $1 AND agent = $2`, id, agent)
}

// Executions returns a page of executions, without their states.
func (r Reader) Executions(ctx context.Context, q ExecutionQuery, span Range) (items []approval.Execution, next int64, err error) {
	var w where
	addIf(&w, "agent = ?", q.Agent)
	addIf(&w, "project = ?", q.Project)
	addIf(&w, "seq < ?", span.Before)
	if q.Paused {
		w.add("EXISTS (SELECT 1 FROM pauses p WHERE p.agent = e.agent AND p.execution_id = e.id)")
	}
	if err := r.addWords(ctx, &w, searchExecutions, q.Words); err != nil {
		return nil, 0, err
	}
	items, err = all(ctx, r, executionColumns(&next), selectExecution+w.String()+" ORDER BY seq DESC LIMIT "+w.arg(span.Limit), w.args...)
	if len(items) < span.Limit {
		next = 0
	}
	return items, next, err
}
