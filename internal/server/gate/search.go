package gate

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/store"
)

const (
	maxWords = 8
	// inboxReach is how many requests one page looks through for a person's own.
	inboxReach = 2000
)

// Search lists the requests that q selects, newest first. A page may be short,
// or empty, and still have a next.
func (g *Gate) Search(ctx context.Context, c Caller, q store.Query, p Paging) (page approval.Page[approval.Request], err error) {
	v, span, err := g.startSearch(ctx, c, q, p)
	if err != nil {
		return page, err
	}
	requests, next, err := g.store.Search(ctx, q, span)
	return pageOf(requests, next, v.show), err
}

// Inbox lists pending requests by risk and then by how long they have waited.
// With mine, it keeps to those that wait for the caller's decision.
func (g *Gate) Inbox(ctx context.Context, c Caller, q store.Query, mine bool, p Paging) (page approval.Page[approval.Request], err error) {
	v, span, err := g.startSearch(ctx, c, q, p)
	if err != nil {
		return page, err
	}
	reach, passed := span.Limit, span.Before
	if mine {
		reach = inboxReach // assignees follow from groups and schedules, which SQL does not know
	}
	more, err := v.db.Queue(ctx, q, passed, reach, func(r *lifecycle.Request) bool {
		passed++
		if !mine || new(r.View(v.roster(), v.me.Name)).Awaits(v.me.Name) {
			page.Items = append(page.Items, v.show(r))
		}
		return len(page.Items) < span.Limit
	})
	if more {
		page.Next = strconv.FormatInt(passed, 10)
	}
	return page, err
}

func (g *Gate) startSearch(ctx context.Context, c Caller, q store.Query, p Paging) (*view, store.Range, error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return nil, store.Range{}, err
	}
	span, err := p.span()
	err = cmp.Or(err, lifecycle.CheckIdentifier("agent", q.Agent), lifecycle.CheckIdentifier("execution_id", q.ExecutionID),
		lifecycle.CheckIdentifier("like", q.Like), lifecycle.CheckIdentifier("a search", strings.Join(q.Words, " ")))
	if len(q.Words) > maxWords {
		err = approval.ErrInvalid.Errorf("a search may have at most %d words", maxWords)
	}
	if err == nil {
		_ = g.Sweep(ctx) // as for a list of requests
	}
	return v, span, err
}

// Standing is what a person should know wherever they look.
type Standing struct {
	Now         time.Time
	Pending     int
	OpenReviews int
	ObserveOnly bool
	// Paused is the pause of every agent, if there is one.
	Paused *approval.Pause
	Alarms []approval.Message
}

// Standing returns how the gate stands now.
func (g *Gate) Standing(ctx context.Context, c Caller) (Standing, error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return Standing{}, err
	}
	s := Standing{Now: v.now, ObserveOnly: v.Policy.Settings.ObserveOnly, Alarms: g.Alarms(ctx)}
	if i := slices.IndexFunc(v.Pauses, func(p approval.Pause) bool { return p.ExecutionID == "" }); i >= 0 {
		s.Paused = new(v.Pauses[i])
	}
	if s.OpenReviews, err = v.db.CountOpenReviews(ctx, ""); err != nil {
		return s, err
	}
	s.Pending, err = v.db.CountRequests(ctx, store.Filter{State: approval.Pending})
	return s, err
}

// Try returns what the policy in force would say to a call, from the named
// agent or from one that nothing is known about. It records nothing.
func (g *Gate) Try(ctx context.Context, c Caller, agent string, call approval.Call) (policy.Judgement, error) {
	v, err := g.read(ctx, c, people)
	if err != nil {
		return policy.Judgement{}, err
	}
	var as store.Principal
	if agent != "" {
		as, err = v.member(agent)
	}
	if err = cmp.Or(err, lifecycle.CheckCall(&call)); err != nil {
		return policy.Judgement{}, err
	}
	return v.policy.Judge(&call, as.Principal), nil
}
