package gate

import (
	"context"
	"time"

	"github.com/fermata-gate/fermata/internal/core/policy"
)

// windows looks up the budgets that a call would be taken from. In a transaction
// the answer holds until the commit, because every writer takes the log's lock.
func (v *View) windows(ctx context.Context, j policy.Judgement) (windows map[policy.Account]policy.Window, err error) {
	for account, per := range j.Accounts() {
		if windows == nil {
			windows = map[policy.Account]policy.Window{}
		}
		if windows[account], err = v.DB.Window(ctx, account, v.Now.Add(-per)); err != nil {
			return nil, err
		}
	}
	return windows, nil
}

const (
	// keepSpends is the least time for which a budget's entries are kept. So a rule
	// whose window is lengthened, or which is taken out and put back, starts from what it has used.
	keepSpends = 31 * 24 * time.Hour
	spendBatch = 1000
)

// DropOldSpends deletes the entries of budgets that have left their window.
func (g *Gate) DropOldSpends(ctx context.Context, c Caller) error {
	rules, err := g.store.BudgetRules(ctx)
	for _, rule := range rules {
		for dropped := int64(spendBatch); err == nil && dropped == spendBatch; {
			err = g.Write(ctx, c, Admins, func(ctx context.Context, t *Txn) (err error) {
				keep := keepSpends
				for _, r := range t.Policy.Settings.Rules {
					if r.Name == rule && r.Budget != nil {
						keep = max(keep, r.Budget.Per.Or(0))
					}
				}
				dropped, err = t.Tx.DropSpends(ctx, rule, t.Now.Add(-keep), spendBatch)
				return err
			})
		}
	}
	return err
}
