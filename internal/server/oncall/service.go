package oncall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel/retry"
)

// An endpoint is a service's API, with the headers that authenticate to it.
type endpoint struct {
	base   string
	header http.Header
}

func (s *Service) endpoint(usual string, header http.Header) endpoint {
	return endpoint{strings.TrimRight(cmp.Or(s.URL, usual), "/"), header}
}

// A statusError is the status of an answer. Its body is left out, since errors are
// logged and shown, and a body may repeat the token.
type statusError int

func (r statusError) Error() string {
	text := fmt.Sprintf("the service answered %d %s", int(r), http.StatusText(int(r)))
	switch r {
	case http.StatusUnauthorized, http.StatusForbidden:
		return text + "; check `token`"
	case http.StatusNotFound:
		return text + "; check `schedule` and `url`"
	}
	return text
}

func (e endpoint) get(ctx context.Context, path string, query url.Values, out any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, e.base+path+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	req.Header = e.header
	resp, err := retry.Do(req)
	if err != nil {
		return fmt.Errorf("no answer from %s: %w", req.URL.Host, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return statusError(resp.StatusCode)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, wire.MaxBody))
	if err == nil {
		err = wire.Unmarshal(body, out)
	}
	if err != nil {
		return fmt.Errorf("the service's answer: %w", err)
	}
	return nil
}

// opsgenie returns the user names of those on call. A schedule goes by its id or its name.
func opsgenie(ctx context.Context, s *Service) ([]string, error) {
	api := s.endpoint("https://api.opsgenie.com", http.Header{"Authorization": {"GenieKey " + s.Token}})
	identifier := "name"
	if uuid.Validate(s.Schedule) == nil {
		identifier = "id"
	}
	var answer struct {
		Data struct {
			Recipients []string `json:"onCallRecipients"`
		} `json:"data"`
	}
	err := api.get(ctx, "/v2/schedules/"+url.PathEscape(s.Schedule)+"/on-calls",
		url.Values{"scheduleIdentifierType": {identifier}, "flat": {"true"}}, &answer)
	return answer.Data.Recipients, err
}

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
