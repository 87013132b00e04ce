package gate

import (
	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// SeesAll reports whether nothing is hidden from the caller: they are an admin or an auditor, or a person on a gate without teams.
func (v *View) SeesAll() bool { return v.Me.Oversees() || v.Me.Person() && !v.hasTeams }

// Sees reports whether the caller sees all of an agent's records. It is for what is
// kept in memory; what is read through [View.Seen] needs no check.
func (v *View) Sees(agent string) bool {
	if v.SeesAll() {
		return true
	}
	p := v.Principal(agent)
	return p != nil && v.Me.Sees(p.Principal)
}

// Seen returns the database as the caller sees it. That is [View.DB] too, except in a transaction.
func (v *View) Seen() store.Reader {
	if v.SeesAll() {
		return v.DB
	}
	if !v.Me.Person() {
		return v.DB.Within(&store.Scope{Agents: []string{v.Me.Name}})
	}
	roster := v.Roster()
	s := &store.Scope{Person: v.Me.Name, Selectors: roster.Selectors(v.Me), AllReviews: v.Rules.NamesAsReviewer(roster, v.Me.Name)}
	for _, p := range v.Principals {
		if p.Role == approval.RoleAgent && v.Me.Sees(p.Principal) {
			s.Agents = append(s.Agents, p.Name)
		}
	}
	return v.DB.Within(s)
}
