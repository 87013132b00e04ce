package console

import (
	"cmp"
	"html/template"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/dashboard"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A filter is what a list was narrowed to, with the choices that its form offers.
type filter struct {
	store.Query
	Text string
	Mine bool
	// FirstDay and LastDay are the dates as they were typed, and Zone is the reader's.
	FirstDay, LastDay string
	Zone              *time.Location
	Agents, People    []string
	// CSV is where the whole list can be saved from.
	CSV template.URL
}

// Active reports whether anything may have been left out.
func (f filter) Active() bool {
	return f.Text != "" || f.Mine || f.Risk != 0 || f.Like != "" || f.Held || f.Filter != store.Filter{}
}

func (v *visit) filter() (f filter, err error) {
	f.Text, f.Mine, f.FirstDay, f.LastDay = v.query("q"), v.query("mine") != "", v.query("since"), v.query("until")
	f.Words, f.Like, f.Agent, f.ExecutionID = dashboard.Words(f.Text), v.query("like"), v.query("agent"), v.query("execution")
	if f.Zone, err = time.LoadLocation(preference(v.r, "zone")); err != nil {
		f.Zone = time.UTC
	}
	query := v.r.URL.Query()
	query.Del("cursor")
	f.CSV = template.URL(v.r.URL.Path + "/csv?" + query.Encode()) //nolint:gosec // the path is a route's, and the query is encoded
	if f.Criteria, err = store.ParseCriteria(v.query, f.Zone); err != nil {
		return f, err
	}
	members, err := v.members(func(approval.Member) bool { return true })
	for _, m := range members {
		if m.Person() {
			f.People = append(f.People, m.Name)
		} else {
			f.Agents = append(f.Agents, m.Name)
		}
	}
	if f.Held = v.query("state") == "held"; !f.Held {
		err = cmp.Or(err, choose(&f.State, v.query("state")))
	}
	return f, cmp.Or(err, choose(&f.Risk, v.query("risk")))
}
