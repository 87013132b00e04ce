// Package oncall says who is on call, from PagerDuty, Opsgenie or a rota.
package oncall

import (
	"net/url"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Schedule is one entry of the `oncall` settings. It has exactly one source.
type Schedule struct {
	PagerDuty *Service `json:"pagerduty,omitzero"`
	Opsgenie  *Service `json:"opsgenie,omitzero"`
	Rota      *Rota    `json:"rota,omitzero"`
	// Fallback is asked when the source fails or names nobody who can approve.
	Fallback []string `json:"fallback,omitempty"`
}

// A Service is a schedule that is kept elsewhere.
type Service struct {
	Schedule string `json:"schedule"`
	Token    string `json:"token"`
	// URL replaces the service's usual address.
	URL string `json:"url,omitempty"`
}

// A Rota passes the duty along People, one Shift each, from Start.
type Rota struct {
	People []string      `json:"people"`
	Start  time.Time     `json:"start"`
	Shift  wire.Duration `json:"shift,omitzero"`
}

// Validate checks s, which stands at the JSON pointer at.
func (s Schedule) Validate(at string) error {
	sources := 0
	for key, service := range map[string]*Service{"/pagerduty": s.PagerDuty, "/opsgenie": s.Opsgenie} {
		if service == nil {
			continue
		}
		sources++
		if service.Schedule == "" || service.Token == "" {
			return wire.FieldErrorf(at+key, "needs `schedule` and `token`")
		}
		if u, err := url.Parse(service.URL); service.URL != "" && (err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http") {
			return wire.FieldErrorf(at+key+"/url", "is not a web address")
		}
	}
	if s.Rota != nil {
		sources++
		if len(s.Rota.People) == 0 || s.Rota.Start.IsZero() {
			return wire.FieldErrorf(at+"/rota", "needs `people` and `start`")
		}
	}
	if sources != 1 {
		return wire.FieldErrorf(at, "needs exactly one of `pagerduty`, `opsgenie` and `rota`")
	}
	for i, selector := range s.Fallback {
		if _, nested := policy.Schedule(selector); nested {
			return wire.FieldErrorf(at+"/fallback/"+strconv.Itoa(i), "must be a name or a group, which no look-up can fail to find")
		}
	}
	return nil
}

func (s Schedule) source() string {
	switch {
	case s.PagerDuty != nil:
		return "pagerduty"
	case s.Opsgenie != nil:
		return "opsgenie"
	default:
		return "rota"
	}
}

// at returns who has the duty at t. Before Start, nobody has.
func (r *Rota) at(t time.Time) []string {
	if t.Before(r.Start) {
		return nil
	}
	shifts := int64(t.Sub(r.Start) / r.Shift.Or(7*24*time.Hour))
	return []string{r.People[shifts%int64(len(r.People))]}
}
