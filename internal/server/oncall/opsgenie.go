package oncall

import (
	"context"
	"net/http"
	"net/url"

	"github.com/google/uuid"
)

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
