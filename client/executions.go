package client

import (
	"context"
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
