package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"

	"github.com/fermata-gate/fermata/approval"
)

func executionPath(agent, id, verb string) string {
	return withQuery("/v1/executions/"+url.PathEscape(id)+verb, nil, "agent", agent)
}

// Executions returns the recent executions.
func (c *Client) Executions(ctx context.Context) ([]approval.Execution, error) {
	return all[approval.Execution](ctx, c, "/v1/executions")
}

// An ExecutionFilter narrows [Client.SearchExecutions]. The zero value matches every execution.
type ExecutionFilter struct {
	Agent, Project string
	// Search holds words that must each occur in the id, the agent, the project or the task.
	Search string
	// Paused keeps to those that were paused one by one.
	Paused bool
}

// SearchExecutions yields the executions that match, the latest to start first.
func (c *Client) SearchExecutions(ctx context.Context, f ExecutionFilter) iter.Seq2[approval.Execution, error] {
	query := url.Values{"agent": {f.Agent}, "project": {f.Project}, "q": {f.Search}}
	if f.Paused {
		query.Set("paused", "true")
	}
	return pages[approval.Execution](ctx, c, "/v1/executions", query)
}

// ExecutionReport returns what an execution did, and what it needs from a person.
func (c *Client) ExecutionReport(ctx context.Context, agent, id string) (*approval.ExecutionReport, error) {
	return send[approval.ExecutionReport](ctx, c, http.MethodGet, executionPath(agent, id, "/report"), nil)
}

// RecordUndo tells the gate that files were put back. Sending it again changes nothing.
func (c *Client) RecordUndo(ctx context.Context, undo approval.Undo) error {
	return c.Send(ctx, http.MethodPost, "/v1/undos", undo, nil)
}

// Execution returns one execution. Here and in the other methods on an
// execution, agent may be empty unless two agents use the same id.
func (c *Client) Execution(ctx context.Context, agent, id string) (*approval.Execution, error) {
	return send[approval.Execution](ctx, c, http.MethodGet, executionPath(agent, id, ""), nil)
}

// DecideInExecution is [Client.Decide] for a request of the given execution.
func (c *Client) DecideInExecution(ctx context.Context, agent, id string, d approval.ExecutionDecision) (*approval.Request, error) {
	return send[approval.Request](ctx, c, http.MethodPost, executionPath(agent, id, "/approve"), d)
}

// Pause holds an execution's new calls and claims.
func (c *Client) Pause(ctx context.Context, agent, id string) (*approval.Execution, error) {
	return send[approval.Execution](ctx, c, http.MethodPost, executionPath(agent, id, "/pause"), nil)
}

// Resume ends [Client.Pause].
func (c *Client) Resume(ctx context.Context, agent, id string) (*approval.Execution, error) {
	return send[approval.Execution](ctx, c, http.MethodPost, executionPath(agent, id, "/resume"), nil)
}

// PauseAll is the kill switch: it holds the new calls and claims of every agent.
func (c *Client) PauseAll(ctx context.Context) error {
	return c.Send(ctx, http.MethodPost, "/v1/pause", nil, nil)
}

// ResumeAll ends [Client.PauseAll].
func (c *Client) ResumeAll(ctx context.Context) error {
	return c.Send(ctx, http.MethodPost, "/v1/resume", nil, nil)
}

// Pauses returns the pauses that are in force.
func (c *Client) Pauses(ctx context.Context) ([]approval.Pause, error) {
	return all[approval.Pause](ctx, c, "/v1/pauses")
}
