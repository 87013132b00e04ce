package store

import (
	"context"
	"time"

	"github.com/fermata-gate/fermata/internal/core/audit"
)

// A Tx is one change in progress. It sees its own writes and those of the changes before it in the batch, but not
// their events. Pass its methods the context from [Store.Update], which is not cancelled when one caller gives up.
type Tx struct {
	Reader
	// Now is the time at which the log's lock was taken.
	Now time.Time

	head   audit.Head
	epoch  string
	writes int
	// removed says whether the files must be scrubbed after the commit.
	removed removal
	// loosened counts the large calls that have lost their request.
	loosened int64
	// topics are woken after the commit, and appended counts the events.
	topics   []string
	appended int64
	// events holds the rows of the appended events, which are inserted together.
	events []any
	// saved has the requests that were written. Nil means "ask the database".
	saved      map[string]*Request
	executions []execution
	recent     *recent
	// related has answers from the start of the transaction, and touched the agents that it has events about.
	related map[Proposed]Related
	touched map[string]bool
}

// exec runs a statement that writes.
func (tx *Tx) exec(ctx context.Context, query string, args ...any) error {
	return tx.write(ctx, false, query, args)
}

// swap runs a compare-and-set, which must change exactly one row.
func (tx *Tx) swap(ctx context.Context, query string, args ...any) error {
	return tx.write(ctx, true, query, args)
}

func (tx *Tx) write(ctx context.Context, exactlyOne bool, query string, args []any) error {
	if p := tx.db.pipeline; p != nil {
		tx.writes++
		return p.add(exactlyOne, query, args)
	}
	n, err := tx.count(ctx, query, args...)
	if err == nil && exactlyOne && n != 1 {
		return errStale
	}
	return err
}

// count is exec, and also returns how many rows changed.
func (tx *Tx) count(ctx context.Context, query string, args ...any) (int64, error) {
	tx.writes++
	return tx.db.exec(ctx, query, args...)
}
