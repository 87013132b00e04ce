package store

import (
	"context"
	"database/sql"

	"github.com/fermata-gate/fermata/approval"
)

// A Census counts the requests that need a person.
type Census struct {
	Pending map[approval.Risk]int
	// DeadLetters and Unknown leave out what has been reopened.
	DeadLetters, Unknown int
}

// Census counts by index, so its cost does not grow with the finished requests.
func (r Reader) Census(ctx context.Context) (c Census, err error) {
	c.Pending = map[approval.Risk]int{}
	err = r.each(ctx, func(rows *sql.Rows) (bool, error) {
		var risk, n int
		err := rows.Scan(&risk, &n)
		c.Pending[approval.Risk(risk)] = n
		return true, err
	}, `SELECT risk, count(*) FROM requests WHERE state = 'pending' GROUP BY risk`)
	if err != nil {
		return c, err
	}
	if c.DeadLetters, err = r.CountRequests(ctx, Filter{State: approval.TimedOut, NotReopened: true}); err != nil {
		return c, err
	}
	c.Unknown, err = r.CountRequests(ctx, Filter{State: approval.Unknown, NotReopened: true})
	return c, err
}
