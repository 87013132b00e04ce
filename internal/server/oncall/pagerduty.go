package oncall

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

type pagerDutyUser struct {
	User struct {
		ID    string `json:"id"`
		Email string `json:"email"`
	} `json:"user"`
}

// pagerDuty returns the addresses of those on call, some perhaps more than once.
func pagerDuty(ctx context.Context, s *Service) ([]string, error) {
	api := s.endpoint("https://api.pagerduty.com", http.Header{
		"Authorization": {"Token token=" + s.Token},
		"Accept":        {"application/vnd.pagerduty+json;version=2"},
	})
	people, err := pagerDutyOnCalls(ctx, api, s.Schedule)
	if err != nil || len(people) > 0 {
		return people, err
	}
	// A schedule that no escalation policy uses has no on-calls, whoever is on it.
	ids, err := pagerDutyScheduled(ctx, api, s.Schedule)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		var u pagerDutyUser
		if err := api.get(ctx, "/users/"+url.PathEscape(id), nil, &u); err != nil {
			return nil, err
		}
		people = append(people, u.User.Email)
	}
	return people, nil
}

func pagerDutyOnCalls(ctx context.Context, api endpoint, schedule string) (people []string, err error) {
	for {
		var page struct {
			OnCalls []pagerDutyUser `json:"oncalls"`
			More    bool            `json:"more"`
		}
		query := url.Values{"schedule_ids[]": {schedule}, "include[]": {"users"}, "limit": {"100"}, "offset": {strconv.Itoa(len(people))}}
		if err := api.get(ctx, "/oncalls", query, &page); err != nil {
			return nil, err
		}
		for _, entry := range page.OnCalls {
			people = append(people, entry.User.Email)
		}
		if !page.More || len(page.OnCalls) == 0 {
			return people, nil
		}
	}
}

// pagerDutyScheduled returns the ids of the users whom a schedule has now.
func pagerDutyScheduled(ctx context.Context, api endpoint, schedule string) (ids []string, err error) {
	var answer struct {
		Schedule struct {
			Final struct {
				Shifts []struct {
					Member struct {
						UserID string `json:"user_id"`
					} `json:"member"`
				} `json:"computed_shift_assignments"`
				Entries []pagerDutyUser `json:"rendered_schedule_entries"`
			} `json:"final_schedule"`
		} `json:"schedule"`
	}
	now, path := time.Now().UTC(), "/schedules/"+url.PathEscape(schedule)
	query := url.Values{"since": {now.Format(time.RFC3339)}, "until": {now.Add(time.Second).Format(time.RFC3339)}, "include[]": {"final_schedule"}}
	err = api.get(ctx, "/v3"+path, query, &answer)
	// A schedule of the older kind, which /v3 does not serve, gets either answer.
	if errors.Is(err, statusError(http.StatusBadRequest)) || errors.Is(err, statusError(http.StatusNotFound)) {
		query.Del("include[]")
		err = api.get(ctx, path, query, &answer)
	}
	for _, shift := range answer.Schedule.Final.Shifts {
		if shift.Member.UserID != "" { // a shift may be unassigned
			ids = append(ids, shift.Member.UserID)
		}
	}
	for _, entry := range answer.Schedule.Final.Entries {
		ids = append(ids, entry.User.ID)
	}
	return ids, err
}
