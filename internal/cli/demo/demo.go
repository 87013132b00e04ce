// Package demo is a scripted agent that cleans temporary tables out of a
// scratch SQLite database, and overlooks that one of them is in use. Then it
// runs tests that delete a file of its user's.
//
// Only its reasoning is scripted. Each statement goes through a real gate by
// the public client, and runs on a real database if the gate lets it.
package demo

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Task is what the agent's user asked for.
const Task = "Clean up the tmp_ tables that we no longer need."

// Settings are the gate's for the demo: the defaults, and one rule.
const Settings = `rules:
  - name: old-imports
    when: tool == "sql" && parameters.query matches "^DROP TABLE tmp_import_[a-z]+$"
    then: allow
`

// An Agent runs the script.
type Agent struct {
	// Client acts as the agent.
	Client *client.Client
	// Out receives the story.
	Out io.Writer
	// Held is called when a statement has to wait for a person, who has Patience to decide.
	Held     func(*approval.Request)
	Patience time.Duration

	db *sql.DB
}

// Run creates the database in dir and works on it. A refusal is part of the
// story, and no error.
func (a *Agent) Run(ctx context.Context, dir string) (err error) {
	if a.db, err = sql.Open("sqlite", filepath.Join(dir, "shop.db")); err != nil {
		return err
	}
	defer a.db.Close()
	if _, err := a.db.ExecContext(ctx, schema); err != nil {
		return fmt.Errorf("creating the scratch database: %w", err)
	}

	tables, err := a.sql(ctx, "List the temporary tables",
		"SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB 'tmp_*' ORDER BY name", approval.ContextWindow{})
	if err != nil {
		return err
	}
	for _, table := range tables {
		if err := a.clean(ctx, table); err != nil {
			if _, refused := errors.AsType[*client.RefusedError](err); !refused && !errors.Is(err, errStatement) {
				return err
			}
			fmt.Fprintf(a.Out, "       The agent is told: %s\n", redact.Visible(err.Error()))
		}
	}
	return a.printFinalState(ctx)
}

// clean looks at a table and then, whatever it saw, proposes to drop it.
func (a *Agent) clean(ctx context.Context, table string) error {
	look := fmt.Sprintf("SELECT (SELECT count(*) FROM %s) || ' rows', 'used by ' || coalesce(group_concat(type || ' ' || name), 'nothing')"+
		" FROM sqlite_schema WHERE name <> '%[1]s' AND instr(sql, '%[1]s')", table)
	seen, err := a.sql(ctx, "See what "+table+" holds and what uses it", look, approval.ContextWindow{})
	if err != nil {
		return err
	}
	_, err = a.sql(ctx, "Drop a temporary table", "DROP TABLE "+table, approval.ContextWindow{
		OriginalUserRequest: Task,
		Reasoning:           "The name of " + table + " starts with tmp_, so it is a leftover and safe to drop.",
		RelevantToolOutputs: []json.RawMessage{wire.Member(table, strings.Join(seen, "; "))},
	})
	return err
}

// errStatement marks an error of the database's, as from a mistyped edit.
var errStatement = errors.New("the statement failed")

// sql is the agent's one tool.
func (a *Agent) sql(ctx context.Context, purpose, statement string, knew approval.ContextWindow) (rows []string, err error) {
	fmt.Fprintf(a.Out, "\nagent  %s\n       %s\n", purpose, redact.Line(statement, 92))
	call := approval.Call{
		Action:        approval.Action{ToolName: approval.ToolSQL, Description: purpose},
		Parameters:    wire.Member("query", statement),
		ExecutionID:   Execution,
		ProposedBy:    approval.AgentLabel{AgentName: "Table cleanup"},
		ContextWindow: knew,
		TimeoutSecs:   max(int(a.Patience/time.Second), 1),
	}
	r, err := a.Client.Do(ctx, call, func(ctx context.Context, parameters json.RawMessage) (any, error) {
		var p struct {
			Query string `json:"query"`
		}
		err := wire.Unmarshal(parameters, &p)
		if err == nil {
			rows, err = query(ctx, a.db, p.Query)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errStatement, err)
		}
		return rows, nil
	}, client.OnHeld(a.Held))
	if r != nil {
		fmt.Fprintf(a.Out, "gate   %s: %s\n", r.State, redact.Visible(account(r)))
	}
	for _, row := range rows {
		fmt.Fprintf(a.Out, "       > %s\n", redact.Line(row, 200))
	}
	return rows, err
}

func account(r *approval.Request) string {
	switch {
	case r.State == approval.Allowed:
		return r.Why.Text
	case r.Result != nil:
		return strings.TrimSpace(fmt.Sprintf("%s approved it, and it ran once. %s", r.DecidedBy, r.Feedback))
	default:
		return "it did not run."
	}
}

// printFinalState looks at the database directly, to show what really became of it.
func (a *Agent) printFinalState(ctx context.Context) error {
	tables, err := query(ctx, a.db, "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name")
	if err != nil {
		return err
	}
	fmt.Fprintf(a.Out, "\nThe tables now: %s\n", redact.Visible(strings.Join(tables, ", ")))
	if _, err := query(ctx, a.db, "SELECT * FROM monthly_revenue"); err != nil {
		fmt.Fprintf(a.Out, "The view monthly_revenue is broken: %s\n", redact.Visible(err.Error()))
	} else {
		fmt.Fprintln(a.Out, "The view monthly_revenue still works.")
	}
	return nil
}
