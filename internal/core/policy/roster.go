package policy

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A Roster is who can be asked at one moment.
type Roster struct {
	// People have access and may decide, in order of name.
	People []approval.Principal
	// OnCall returns a schedule's current shift. It may be nil.
	OnCall func(schedule string) Shift

	// agents has the agents that are in a team, by name.
	agents map[string]approval.Member
	// standIns maps the selectors that meant only people who have left, in lower case, to their successors.
	standIns map[string][]StandIn
}

// A StandIn is a successor, who is asked in place of a person who has left.
type StandIn struct{ For, Name string }

// NewRoster returns the roster of a gate's members, which must be in order of name.
func NewRoster(members []approval.Member) Roster {
	r := Roster{agents: map[string]approval.Member{}, standIns: map[string][]StandIn{}}
	left := map[string]approval.Member{}
	for _, m := range members {
		switch {
		case !m.Person() && len(m.Teams) > 0:
			r.agents[m.Name] = m
		case m.Decides() && m.RevokedAt.IsZero():
			r.People = append(r.People, m.Principal)
		case m.Successor != "":
			left[m.Name] = m
		}
	}
	present := Roster{People: r.People}
	for _, m := range members {
		// The successor may have left in turn. There is no circle, since a successor has access when they are named.
		successor := left[m.Name].Successor
		for n := len(left); n > 0 && left[successor].Successor != ""; n-- {
			successor = left[successor].Successor
		}
		if successor == "" || !r.Has(successor) {
			continue
		}
		for _, s := range present.Selectors(m.Principal) {
			if len(present.Members(s)) == 0 { // a group that still has members needs no stand-in
				r.standIns[s] = append(r.standIns[s], StandIn{m.Name, successor})
			}
		}
	}
	return r
}

// StandIns returns who is asked for a selector that meant only people who have left.
func (r Roster) StandIns(selector string) []StandIn { return r.standIns[strings.ToLower(selector)] }

// WithoutStandIns returns the roster without the stand-ins that drop accepts.
func (r Roster) WithoutStandIns(drop func(StandIn) bool) Roster {
	kept := map[string][]StandIn{}
	for selector, standIns := range r.standIns {
		kept[selector] = slices.DeleteFunc(slices.Clone(standIns), drop)
	}
	r.standIns = kept
	return r
}

// Selectors returns every selector that means a person, in lower case. Schedules are left out.
func (r Roster) Selectors(p approval.Principal) []string {
	selectors := []string{p.Name}
	if p.Email != "" && !strings.EqualFold(p.Email, p.Name) {
		selectors = append(selectors, p.Email)
	}
	for _, group := range p.Groups {
		selectors = append(selectors, "group:"+group)
	}
	for _, team := range p.Teams {
		selectors = append(selectors, "team:"+team)
	}
	for s := range r.standIns {
		if r.means(s, p) {
			selectors = append(selectors, s)
		}
	}
	for i, s := range selectors {
		selectors[i] = strings.ToLower(s)
	}
	return selectors
}

// Teams returns the teams that an agent is in.
func (r Roster) Teams(agent string) []string { return r.agents[agent].Teams }

// A Shift is who is on call, by name or address, and the selectors to use if
// that is nobody who can approve.
type Shift struct{ People, Fallback []string }

// Everyone returns the name of every person who sees an agent's calls. They are asked where the policy names nobody.
func (r Roster) Everyone(agent string) []string {
	a := r.agents[agent]
	return r.names(func(p approval.Principal) bool { return len(a.Teams) == 0 || p.Sees(a.Principal) })
}

// firstAsked returns the people to whom a call with these terms goes first.
func (r Roster) firstAsked(t Terms) []string {
	if named := slices.Concat(t.Approvers, t.Seats); len(named) > 0 {
		return r.Members(named...)
	}
	return r.Everyone("")
}

// FirstAsked returns the people to whom a held call of this risk goes first, if no rule names others.
func (p *Policy) FirstAsked(risk approval.Risk, r Roster) []string {
	return r.firstAsked(p.terms(risk, nil))
}

// Has reports whether a person of that name has access.
func (r Roster) Has(name string) bool {
	return slices.ContainsFunc(r.People, func(p approval.Principal) bool { return p.Name == name })
}

// Members returns the names of the people whom any of the selectors means.
func (r Roster) Members(selectors ...string) []string {
	var plain []string
	for _, s := range selectors {
		pinned, _ := r.Pin(s)
		plain = append(plain, pinned...)
	}
	return r.members(plain)
}

// Pin turns an on-call selector into the people who are on call now, or into the schedule's fallback, and
// reports which. Any other selector is returned as it is.
func (r Roster) Pin(selector string) (selectors []string, fallback bool) {
	schedule, ok := Schedule(selector)
	if !ok {
		return []string{selector}, false
	}
	var shift Shift
	if r.OnCall != nil {
		shift = r.OnCall(schedule)
	}
	if names := r.members(shift.People); len(names) > 0 {
		return names, false
	}
	return shift.Fallback, true
}

// Schedule returns the schedule that an on-call selector names.
func Schedule(selector string) (name string, ok bool) { return strings.CutPrefix(selector, "oncall:") }

func (r Roster) members(selectors []string) []string {
	return r.names(func(p approval.Principal) bool {
		return slices.ContainsFunc(selectors, func(s string) bool { return r.means(s, p) })
	})
}

func (r Roster) means(selector string, p approval.Principal) bool {
	if len(r.standIns) > 0 && slices.ContainsFunc(r.StandIns(selector), func(s StandIn) bool { return s.Name == p.Name }) {
		return true
	} else if group, ok := strings.CutPrefix(selector, "group:"); ok {
		return slices.ContainsFunc(p.Groups, func(g string) bool { return strings.EqualFold(g, group) })
	} else if team, ok := strings.CutPrefix(selector, "team:"); ok {
		return p.InTeam(team)
	}
	return strings.EqualFold(selector, p.Name) || p.Email != "" && strings.EqualFold(selector, p.Email)
}

func (r Roster) names(keep func(approval.Principal) bool) []string {
	var names []string
	for _, p := range r.People {
		if keep(p) {
			names = append(names, p.Name)
		}
	}
	return names
}

// Seated returns how many seats can be filled from people at once, nobody
// taking two. Each seat lists who may fill it.
func Seated(seats [][]string, people []string) int {
	// Kuhn's matching: a seat takes a free person, or one whose own seat can
	// find somebody else.
	seatOf := map[string]int{}
	var fill func(seat int, tried map[string]bool) bool
	fill = func(seat int, tried map[string]bool) bool {
		for _, name := range seats[seat] {
			if tried[name] || !slices.Contains(people, name) {
				continue
			}
			tried[name] = true
			if other, taken := seatOf[name]; !taken || fill(other, tried) {
				seatOf[name] = seat
				return true
			}
		}
		return false
	}
	for seat := range seats {
		fill(seat, map[string]bool{})
	}
	return len(seatOf)
}

// Shortfall explains why people cannot meet the terms, if they cannot. Seats
// lists who may fill each of the terms' seats.
func (t Terms) Shortfall(people []string, seats [][]string) []approval.Message {
	switch {
	case Seated(seats, people) < len(seats):
		return []approval.Message{phrase.New("note.seats", strings.Join(t.Seats, ", "))}
	case len(people) == 0:
		return []approval.Message{phrase.New("note.nobody")}
	case len(people) < t.Quorum:
		return []approval.Message{phrase.New("note.unreachable", strconv.Itoa(t.Quorum), strconv.Itoa(len(people)))}
	}
	return nil
}

// Reviews says who reviews staged edits, and by when.
type Reviews struct {
	TTL          wire.Duration `json:"ttl,omitzero"`
	Approvers    []string      `json:"approvers,omitzero"`
	ExcludeOwner bool          `json:"exclude_owner,omitzero"`
}

// ReviewTTL is how long people have to decide a review.
func (p *Policy) ReviewTTL() time.Duration { return p.settings.Reviews.TTL.Or(24 * time.Hour) }

// Reviewers returns the names of the people who may decide an agent's reviews.
func (p *Policy) Reviewers(r Roster, agent approval.Principal) []string {
	s, names := p.settings.Reviews, r.Everyone(agent.Name)
	if s.Approvers != nil {
		names = r.Members(s.Approvers...)
	}
	if s.ExcludeOwner {
		names = slices.DeleteFunc(names, func(name string) bool { return name == agent.Owner })
	}
	return names
}

// NamesAsReviewer reports whether the policy names a person as a reviewer, which puts every agent's reviews to them.
func (p *Policy) NamesAsReviewer(r Roster, person string) bool {
	return slices.Contains(r.Members(p.settings.Reviews.Approvers...), person)
}
