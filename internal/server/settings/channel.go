package settings

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Channel is one entry of the `channels` settings. Package channel checks
// it, since only that knows the keys of each type.
type Channel struct {
	Type string `json:"type"`
	// Name is the type, unless that is taken. Accounts and cards belong to the name.
	Name   string `json:"name,omitempty"`
	Locale string `json:"locale,omitempty"`
	// Route is short for Routes with one entry.
	Route  Route   `json:",embed"`
	Routes []Route `json:"routes,omitempty"`
	// Events, on a channel for programs, lists the types to send.
	Events []string `json:"events,omitempty"`
	// LinkByEmail, if false, keeps the service's directory from linking accounts.
	LinkByEmail *bool         `json:"link_by_email,omitzero"`
	Timeout     wire.Duration `json:"timeout,omitzero"`
	// Keys are the settings that only this type has, such as bot_token.
	Keys map[string]Scalar `json:",embed"`
}

// EachRoute yields the routes, each with the JSON pointer to it from the channel.
func (c Channel) EachRoute() iter.Seq2[string, Route] {
	return func(yield func(string, Route) bool) {
		if len(c.Routes) == 0 {
			yield("", c.Route)
		}
		for i, r := range c.Routes {
			if !yield("/routes/"+strconv.Itoa(i), r) {
				return
			}
		}
	}
}

// A Route sends the requests that meet all its conditions to some places.
type Route struct {
	MinRisk   approval.Risk `json:"min_risk,omitzero"`
	Rules     Scalars       `json:"rules,omitempty"`
	Assignees Scalars       `json:"assignees,omitempty"`
	// Teams takes only the requests of these teams' agents. Without it, the route's rooms get none of a team's.
	Teams Scalars `json:"teams,omitempty"`

	// To lists rooms, or for mail, addresses.
	To Scalars `json:"to,omitempty"`
	// Direct writes to each assignee. It is the default if the route leads nowhere else.
	Direct *bool `json:"direct,omitzero"`
	// Form opens a form in the company's approval system.
	Form bool `json:"form,omitzero"`
}

// A Scalar is text that may be written as a whole number, as ids often are.
type Scalar string

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (s *Scalar) UnmarshalJSON(data []byte) error {
	if strings.Trim(string(data), "-0123456789") == "" {
		*s = Scalar(data)
	} else if wire.Unmarshal(data, (*string)(s)) != nil {
		return errors.New("unknown key, or wrong type: expected a string")
	}
	return nil
}

// Scalars is a list that may be written as its only entry.
type Scalars []string

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (s *Scalars) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = []byte("[" + string(data) + "]")
	}
	var entries []Scalar
	if wire.Unmarshal(data, &entries) != nil {
		return errors.New("wrong type: expected a list of strings")
	}
	for _, e := range entries {
		if e != "" {
			*s = append(*s, string(e))
		}
	}
	return nil
}

// SendsDirect reports whether the route sends direct messages. By default it does if it leads nowhere else.
func (r Route) SendsDirect() bool { return *cmp.Or(r.Direct, new(len(r.To) == 0 && !r.Form)) }

// Takes reports whether the route is for a request of this risk, held by this rule, from an agent in these teams.
func (r Route) Takes(risk approval.Risk, rule string, teams []string) bool {
	return risk >= r.MinRisk && (len(r.Rules) == 0 || slices.Contains(r.Rules, rule)) &&
		(len(r.Teams) == 0 || slices.ContainsFunc(r.Teams, approval.Principal{Teams: teams}.InTeam))
}

// Rooms returns the rooms that may hear of a request which the route takes. The gate cannot tell who reads a
// room, so a team's requests go only to one whose route names the team.
func (r Route) Rooms(teams []string) []string {
	if len(teams) > 0 && len(r.Teams) == 0 {
		return nil
	}
	return r.To
}
