package store

import (
	"context"
	"time"

	"github.com/fermata-gate/fermata/internal/core/policy"
)

// Window returns the ends of an account's entries after a time. It costs two
// look-ups in an index, however many entries there are.
func (r Reader) Window(ctx context.Context, a policy.Account, since time.Time) (policy.Window, error) {
	const entries = `SELECT doc FROM budget_entries WHERE account = $1 AND rule = $2`
	return row(ctx, r, func(w *policy.Window) []any { return []any{doc{&w.First}, doc{&w.Last}} }, `SELECT
		coalesce((`+entries+` AND at > $3 ORDER BY at, n LIMIT 1), 'null'),
		coalesce((`+entries+` ORDER BY at DESC, n DESC LIMIT 1), 'null')`, a.Key, a.Rule, micros(since))
}

// AddSpend takes a request's call from a budget.
func (tx *Tx) AddSpend(ctx context.Context, s policy.Spend, agent, requestID string) error {
	return tx.exec(ctx, `INSERT INTO budget_entries (account, rule, at, n, agent, request_id, doc) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		s.Key, s.Rule, micros(s.At), int64(s.After.Calls), agent, requestID, doc{s.Entry})
}

// A Spender is an agent that has used an account.
type Spender struct {
	Key, Agent string
	// RequestID is one of the requests with which it did.
	RequestID string
}

// Spenders returns up to limit of those who have used a rule's budget after a time, the busiest first.
func (r Reader) Spenders(ctx context.Context, rule string, since time.Time, limit int) ([]Spender, error) {
	return all(ctx, r, func(s *Spender) []any { return []any{&s.Key, &s.Agent, &s.RequestID} },
		`SELECT account, agent, max(request_id) FROM budget_entries WHERE rule = $1 AND at > $2
		GROUP BY account, agent ORDER BY count(*) DESC, max(at) DESC, account LIMIT $3`, rule, micros(since), limit)
}

// BudgetRules returns the names of the rules that have entries.
func (r Reader) BudgetRules(ctx context.Context) ([]string, error) {
	return all(ctx, r, plain[string], `SELECT DISTINCT rule FROM budget_entries`)
}

// DropSpends deletes up to limit of a rule's entries from before a time, and returns how many.
func (tx *Tx) DropSpends(ctx context.Context, rule string, before time.Time, limit int) (int64, error) {
	return tx.count(ctx, `DELETE FROM budget_entries WHERE (account, rule, at, n) IN
		(SELECT account, rule, at, n FROM budget_entries WHERE rule = $1 AND at < $2 ORDER BY at LIMIT $3)`, rule, micros(before), limit)
}
