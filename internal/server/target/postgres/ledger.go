package postgres

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/server/target"
)

const (
	// maxUncommitted bounds the writes and savepoints of one transaction, each of which the ledger remembers.
	maxUncommitted = 100_000
	// maxTags is how many of a call's statements its result lists.
	maxTags = 20
)

// A call is what the gate let run: one execution, or one text with all its statements.
type call struct {
	run    *target.Run
	result result
	// uncommitted counts its writes whose transaction has yet to end.
	uncommitted    int
	ended, unknown bool
}

// A result is what the request keeps of how a call went.
type result struct {
	// Ran has the server's tag for each statement, such as "DELETE 3".
	Ran   []string `json:"ran,omitempty"`
	Error string   `json:"error,omitempty"`
	// RolledBack counts the statements that wrote and were then undone.
	RolledBack int `json:"rolled_back,omitzero"`
}

// A ledger follows each write to the end of its transaction, since only then is it known whether it was done.
type ledger struct {
	// writes has a call once for each of its writes in the open transaction, in order.
	writes     []*call
	savepoints []savepoint
	// settled are the calls whose results have yet to be reported.
	settled []*call
}

type savepoint struct {
	name string
	// writes is how many came before it.
	writes int
}

func (l *ledger) full() bool { return len(l.writes)+len(l.savepoints) >= maxUncommitted }

func (l *ledger) wrote(c *call) {
	c.uncommitted++
	l.writes = append(l.writes, c)
}

// end notes that nothing more of a call will run, and the error that stopped it, if any.
func (l *ledger) end(c *call, err error) {
	if c.ended = true; err != nil {
		c.result.Error = redact.Clip(err.Error(), 300)
	}
	l.settle(c)
}

func (l *ledger) settle(c *call) {
	if c.ended && c.uncommitted == 0 {
		l.settled = append(l.settled, c)
	}
}

// The fates of a write.
type fate int

const (
	rolledBack fate = iota
	committed
	unknown
)

// decide gives the writes from an index on their fate.
func (l *ledger) decide(from int, f fate) {
	for _, c := range l.writes[from:] {
		if c.uncommitted--; f == rolledBack {
			c.result.RolledBack++
		}
		c.unknown = c.unknown || f == unknown
		l.settle(c)
	}
	l.writes = slices.Delete(l.writes, from, len(l.writes))
}

func (l *ledger) endTransaction(f fate) {
	l.decide(0, f)
	l.savepoints = nil
}

// follow applies a statement about a savepoint that has succeeded. The newest of a name hides the others.
func (l *ledger) follow(verb, name string) {
	if verb == "savepoint" {
		l.savepoints = append(l.savepoints, savepoint{name, len(l.writes)})
		return
	}
	for i, p := range slices.Backward(l.savepoints) {
		if p.name != name {
			continue
		}
		if verb == "rollback to" {
			l.decide(p.writes, rolledBack)
			i++ // the savepoint itself stays
		}
		l.savepoints = l.savepoints[:i]
		return
	}
}

// report records the results of the settled calls. Those of a large transaction
// go together, so that the gate's store commits many at a time.
func (l *ledger) report(ctx context.Context) {
	finish := func(c *call) {
		if c.unknown {
			c.run.Abandon()
		} else {
			c.run.Finish(ctx, c.result.Error == "" && c.result.RolledBack == 0, c.result)
		}
	}
	if len(l.settled) == 1 {
		finish(l.settled[0])
	} else {
		var all errgroup.Group
		all.SetLimit(64)
		for _, c := range l.settled {
			all.Go(func() error { finish(c); return nil })
		}
		_ = all.Wait()
	}
	l.settled = nil
}

// close is for a session whose connection has closed, which rolls back its transaction.
func (l *ledger) close(ctx context.Context) {
	l.endTransaction(rolledBack)
	l.report(ctx)
}
