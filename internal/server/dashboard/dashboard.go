// Package dashboard answers what people ask when they look around: the inbox,
// searches, counts, the log and dry runs of the policy. It changes nothing itself.
package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A Service has the dashboard's queries.
type Service struct {
	gate *gate.Gate
	// counted has the [counts] of each reader's last overview, so that the next counts only new calls.
	counted sync.Map
}

// New returns the dashboard of a gate.
func New(g *gate.Gate) *Service { return &Service{gate: g} }

// inboxReach is how many requests one page looks through for a person's own.
const inboxReach = 2000

// Words returns the first few words of what was typed or pasted, to search by. Only
// the start of a call is searched, so the rest of a long paste would find nothing.
func Words(text string) (words []string) {
	const most, mostRunes = 8, 80
	left := mostRunes
	for word := range strings.FieldsFuncSeq(strings.ToValidUTF8(text, " "), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		if len(words) == most || left <= 0 {
			break
		}
		words = append(words, fmt.Sprintf("%.*s", left, word))
		left -= utf8.RuneCountInString(word) + 1
	}
	return words
}

// Search lists the requests that q selects, newest first. A page may be short,
// or empty, and still have a next.
func (s *Service) Search(ctx context.Context, c gate.Caller, q store.Query, p gate.Paging) (page approval.Page[approval.Request], err error) {
	v, span, err := s.startSearch(ctx, c, q, p)
	if err != nil {
		return page, err
	}
	requests, next, err := v.DB.Search(ctx, q, span)
	return v.ShowPage(requests, next), err
}

// Inbox lists pending requests by risk and then by how long they have waited.
// With mine, it keeps to those that wait for the caller's decision.
func (s *Service) Inbox(ctx context.Context, c gate.Caller, q store.Query, mine bool, p gate.Paging) (page approval.Page[approval.Request], err error) {
	v, span, err := s.startSearch(ctx, c, q, p)
	if err != nil {
		return page, err
	}
	reach, passed := span.Limit, span.Before
	if mine {
		reach = inboxReach // assignees follow from groups and schedules, which SQL does not know
	}
	more, err := v.DB.VisitPending(ctx, q, passed, reach, func(r *lifecycle.Request) bool {
		passed++
		if !mine || new(r.View(v.Roster(), v.Me.Name)).Awaits(v.Me.Name) {
			page.Items = append(page.Items, v.Show(r))
		}
		return len(page.Items) < span.Limit
	})
	if more {
		page.Next = strconv.FormatInt(passed, 10)
	}
	return page, err
}

func (s *Service) startSearch(ctx context.Context, c gate.Caller, q store.Query, p gate.Paging) (*gate.View, store.Range, error) {
	v, span, err := s.gate.ReadPage(ctx, c, gate.People, p)
	err = cmp.Or(err, lifecycle.CheckIdentifier("agent", q.Agent), lifecycle.CheckIdentifier("execution_id", q.ExecutionID), lifecycle.CheckIdentifier("like", q.Like))
	if err == nil {
		_ = s.gate.Sweep(ctx, gate.System) // as for a list of requests
	}
	return v, span, err
}

// Status is what the console shows around every page.
type Status struct {
	Now         time.Time
	Pending     int
	OpenReviews int
	ObserveOnly bool
	// Paused is the pause of every agent, if there is one.
	Paused *approval.Pause
	Alarms []approval.Message
}

// Status returns the counts and warnings of this moment.
func (s *Service) Status(ctx context.Context, c gate.Caller) (Status, error) {
	v, err := s.gate.Read(ctx, c, gate.People)
	if err != nil {
		return Status{}, err
	}
	status := Status{Now: v.Now, ObserveOnly: v.Policy.Settings.ObserveOnly, Alarms: s.gate.Alarms(ctx)}
	if i := slices.IndexFunc(v.Pauses, func(p approval.Pause) bool { return p.ExecutionID == "" }); i >= 0 {
		status.Paused = new(v.Pauses[i])
	}
	if status.OpenReviews, err = v.DB.CountOpenReviews(ctx, ""); err != nil {
		return status, err
	}
	status.Pending, err = v.DB.CountRequests(ctx, store.Filter{State: approval.Pending})
	return status, err
}

// DryRun returns what the policy in force would say to a call, from the named
// agent or from one that nothing is known about. It records nothing.
func (s *Service) DryRun(ctx context.Context, c gate.Caller, agent string, call approval.Call) (policy.Judgement, error) {
	v, err := s.gate.Read(ctx, c, gate.People)
	if err != nil {
		return policy.Judgement{}, err
	}
	var as store.Principal
	if agent != "" {
		as, err = v.Member(agent)
	}
	if err = cmp.Or(err, lifecycle.CheckCall(&call)); err != nil {
		return policy.Judgement{}, err
	}
	return v.Rules.Try(&call, as.Principal, v.Now), nil
}

// Backlog counts the whole gate's requests that need a person.
func (s *Service) Backlog(ctx context.Context, c gate.Caller) (store.Backlog, error) {
	v, err := s.gate.Read(ctx, c, gate.Overseers)
	if err != nil {
		return store.Backlog{}, err
	}
	_ = s.gate.Sweep(ctx, gate.System) // as for a list: older counts are better than none
	return v.DB.Backlog(ctx)
}

// Duties returns what each on-call schedule reports, with the people whom a request would go to now.
func (s *Service) Duties(ctx context.Context, c gate.Caller, reported func(at time.Time) []approval.Duty) ([]approval.Duty, error) {
	v, err := s.gate.Read(ctx, c, gate.People)
	if err != nil {
		return nil, err
	}
	duties, roster := reported(v.Now), v.Roster()
	for i, d := range duties {
		pinned, fallback := roster.Pin("oncall:" + d.Schedule)
		duties[i].Approvers, duties[i].Fallback = roster.Members(pinned...), fallback
	}
	return duties, nil
}

// CheckPolicy lists what would keep held calls from being decided.
func (s *Service) CheckPolicy(ctx context.Context, c gate.Caller) ([]approval.Message, error) {
	v, err := s.gate.Read(ctx, c, gate.People)
	if err != nil {
		return nil, err
	}
	return append(s.gate.Alarms(ctx), v.Rules.Check(v.Roster())...), nil
}
