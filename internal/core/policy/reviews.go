package policy

import (
	"slices"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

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
	s, names := p.settings.Reviews, r.Everyone()
	if s.Approvers != nil {
		names = r.Members(s.Approvers...)
	}
	if s.ExcludeOwner {
		owners := r.Members(agent.Owner)
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(owners, name) })
	}
	return names
}
