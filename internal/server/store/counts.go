package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
)

// PositionAt returns the first position of the log at or after a time. It uses a binary search, because an
// index on time would slow down every proposal.
func (r Reader) PositionAt(ctx context.Context, t time.Time) (int64, error) {
	head, err := r.Head(ctx)
	if err != nil {
		return 0, err
	}
	archived, err := r.Archived(ctx)
	if err != nil {
		return 0, err
	}
	type stamped struct {
		Time time.Time `json:"time"`
	}
	low, high := archived.Position+1, head.Position+1
	for low < high {
		middle := low + (high-low)/2
		e, err := one(ctx, r.Within(nil), document[stamped], `SELECT line FROM events WHERE seq = $1`, middle)
		if err != nil {
			return 0, err
		}
		if e.Time.Before(t) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, nil
}

// Volume counts calls by what the policy made of them.
type Volume struct{ Allowed, Held, Denied int }

// Volume counts the requests that began at the positions [from, to). It reads an index alone.
func (r Reader) Volume(ctx context.Context, from, to int64) (Volume, error) {
	const count = `(SELECT count(*) FROM requests WHERE seq >= $1 AND seq < $2 AND `
	return one(ctx, r, func(v *Volume) []any { return []any{&v.Allowed, &v.Held, &v.Denied} },
		`SELECT `+count+`state = 'allowed'), `+count+heldStates+`), `+count+`state = 'denied')`, from, to)
}

// LatestHeld returns up to limit of the newest requests that were held, from a position on.
func (r Reader) LatestHeld(ctx context.Context, from int64, limit int) ([]lifecycle.Request, error) {
	var w where
	// Sorting by an expression keeps the planner from walking past every allowed call.
	w.add("seq IN (SELECT seq FROM requests WHERE "+heldStates+" AND seq >= ? ORDER BY seq + 0 DESC LIMIT ?)", from, limit)
	items, _, err := page[lifecycle.Request](ctx, r, "requests", w, Range{Limit: limit})
	return items, err
}

// OldestPending returns when the request that has waited longest was proposed.
func (r Reader) OldestPending(ctx context.Context) (time.Time, error) {
	at, err := one(ctx, r, plain[int64], `SELECT created_at FROM requests WHERE state = 'pending' ORDER BY seq LIMIT 1`)
	return time.UnixMicro(at), err
}

// A Backlog counts the requests that need a person.
type Backlog struct {
	Pending map[approval.Risk]int
	// DeadLetters and Unknown leave out what has been reopened.
	DeadLetters, Unknown int
}

// Backlog counts by index, so its cost does not grow with the finished requests.
func (r Reader) Backlog(ctx context.Context) (c Backlog, err error) {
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
