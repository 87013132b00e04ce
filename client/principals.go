package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/fermata-gate/fermata/approval"
)

func principalPath(name string) string { return "/v1/principals/" + url.PathEscape(name) }

// Me returns the principal that the client's token belongs to.
func (c *Client) Me(ctx context.Context) (*approval.Member, error) {
	return send[approval.Member](ctx, c, http.MethodGet, "/v1/me", nil)
}

// Policy returns, as JSON, the active policy and the pauses that apply to the caller.
func (c *Client) Policy(ctx context.Context) (json.RawMessage, error) {
	var snapshot json.RawMessage
	err := c.Send(ctx, http.MethodGet, "/v1/policy", nil, &snapshot)
	return snapshot, err
}

// Principals returns every person and agent.
func (c *Client) Principals(ctx context.Context) ([]approval.Member, error) {
	return all[approval.Member](ctx, c, "/v1/principals")
}

// AddPrincipal creates a person or an agent and returns it with its token. If
// that answer is lost, the retry finds the name taken: rotate the token then.
func (c *Client) AddPrincipal(ctx context.Context, p approval.Principal) (*approval.Member, error) {
	return send[approval.Member](ctx, c, http.MethodPost, "/v1/principals", p)
}

// UpdatePrincipal replaces the details of the principal that p names.
func (c *Client) UpdatePrincipal(ctx context.Context, p approval.Principal) (*approval.Member, error) {
	return send[approval.Member](ctx, c, http.MethodPut, principalPath(p.Name), p)
}

// RotateToken replaces a principal's token and returns the new one.
func (c *Client) RotateToken(ctx context.Context, name string) (*approval.Member, error) {
	return send[approval.Member](ctx, c, http.MethodPost, principalPath(name)+"/rotate", nil)
}

// RevokePrincipal ends a principal's access.
func (c *Client) RevokePrincipal(ctx context.Context, name string) (*approval.Member, error) {
	return send[approval.Member](ctx, c, http.MethodPost, principalPath(name)+"/revoke", nil)
}

// Offboard revokes a person and moves their pending requests to a successor.
func (c *Client) Offboard(ctx context.Context, name string, o approval.Offboarding) (*approval.Offboarded, error) {
	return send[approval.Offboarded](ctx, c, http.MethodPost, principalPath(name)+"/offboard", o)
}
