package store

import "context"

// Prior says which look-ups about a proposed call would find anything. Most
// calls are new, so this one query usually stands in for four.
type Prior struct {
	// Earlier, Precedents and Grants are for the methods of those names.
	Earlier, Precedents, Grants bool
	// Pending counts the agent's pending requests.
	Pending int
}

// Prior looks around a call, given its digest and its likeness.
func (r Reader) Prior(ctx context.Context, agent, execution, digest, like string) (Prior, error) {
	return row(ctx, r, func(p *Prior) []any { return []any{&p.Earlier, &p.Precedents, &p.Grants, &p.Pending} }, `SELECT
		EXISTS (SELECT 1 FROM requests WHERE join_key = $1),
		EXISTS (SELECT 1 FROM requests WHERE like_key = $2 AND agent = $3 AND fate IS NOT NULL),
		EXISTS (SELECT 1 FROM grants WHERE like_key = $2 AND agent = $3 AND revoked = 0),
		(SELECT count(*) FROM requests WHERE state = 'pending' AND agent = $3)`,
		joinKey(agent, execution, digest), like, agent)
}
