package store

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Criteria are what an auditor narrows requests, or the log, by.
type Criteria struct {
	// Since is the first moment, and Until the first that is left out.
	Since, Until time.Time
	Environment  approval.Environment
	Tool         string
	// Approver has approved the request, or else decided it.
	Approver string
}

// CriteriaNames are the parameters of a query that [ParseCriteria] reads.
var CriteriaNames = []string{"since", "until", "environment", "tool", "approver"}

// ParseCriteria reads criteria from the parameters of a query. Its dates are days in zone.
func ParseCriteria(get func(name string) string, zone *time.Location) (c Criteria, err error) {
	c.Tool, c.Approver = strings.TrimSpace(get("tool")), get("approver")
	if c.Since, c.Until, err = wire.ParsePeriod(get("since"), get("until"), zone); err == nil && get("environment") != "" {
		err = c.Environment.UnmarshalText([]byte(get("environment")))
	}
	if err != nil {
		return c, approval.ErrInvalid.Errorf("%v", err)
	}
	return c, cmp.Or(lifecycle.CheckIdentifier("tool", c.Tool), lifecycle.CheckIdentifier("approver", c.Approver))
}

// add appends the conditions on a row of requests. The times are left to [Reader.window].
func (c Criteria) add(w *where) {
	addIf(w, "environment = ?", int64(c.Environment))
	addIf(w, "lower(tool) = lower(?)", c.Tool)
	if c.Approver != "" {
		w.add("replace(deciders, ?, '') <> deciders", nameList([]string{c.Approver}))
	}
}

// unindexed reports whether the criteria need rows to be read that may not match.
func (c Criteria) unindexed() bool { return c.Environment != 0 || c.Tool != "" || c.Approver != "" }

func deciders(r *lifecycle.Request) string { return nameList(r.Deciders()) }

// searchReach is how many positions of the log one page of a search looks
// through, where no index can help it.
const searchReach = 100_000

// window keeps a page to the positions of the criteria's times and, if limited, to
// [searchReach] of them. It returns where to go on if the page is short, or 0.
func (r Reader) window(ctx context.Context, c Criteria, limited bool, w *where, span *Range) (rest int64, err error) {
	var first int64
	if !c.Since.IsZero() {
		first, err = r.PositionAt(ctx, c.Since)
		archived, err2 := r.Archived(ctx)
		if err = cmp.Or(err, err2); first == archived.Position+1 {
			first = 0 // some requests stay when their events are archived
		}
	}
	if err == nil && span.Before == 0 && !c.Until.IsZero() {
		span.Before, err = r.PositionAt(ctx, c.Until)
	}
	if err == nil && limited {
		head, err := r.Head(ctx)
		if err != nil {
			return 0, err
		}
		if floor := cmp.Or(span.Before, head.Position) - searchReach; floor > max(first, 1) {
			first, rest = floor, floor
		}
	}
	addIf(w, "seq >= ?", first)
	return rest, err
}

// SearchLog returns a page of the events in the criteria's times, newest first, and where the next page
// starts. The other criteria select the events of the requests that meet them. A page may be short, or
// empty, and still have a next.
func (r Reader) SearchLog(ctx context.Context, agent string, c Criteria, span Range) (entries []Entry, next int64, err error) {
	var w where
	if c.add(&w); c.unindexed() {
		w.conditions = []string{"EXISTS (SELECT 1 FROM requests" + w.String() + " AND id = events.topic)"}
	}
	addIf(&w, "agent = ?", agent)
	rest, err := r.window(ctx, c, c.unindexed() || agent != "", &w, &span)
	if err != nil {
		return nil, 0, err
	}
	addIf(&w, "seq < ?", span.Before)
	query := "SELECT seq, line FROM events" + w.String() + " ORDER BY seq DESC LIMIT " + w.arg(span.Limit+1)
	if entries, err = all(ctx, r, entryColumns, query, w.args...); len(entries) > span.Limit {
		return entries[:span.Limit], entries[span.Limit-1].Position, err
	}
	return entries, rest, err
}
