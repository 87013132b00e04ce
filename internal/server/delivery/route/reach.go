package route

import (
	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/channel"
)

// Reach returns where a channel would announce a call of this risk that is held
// for these people, if no rule matched it.
func Reach(c *channel.Channel, risk approval.Risk, people []string, roster policy.Roster) (places []string) {
	var r lifecycle.Request
	r.RiskLevel, r.Assignees, r.Terms.Quorum = risk, people, 1
	requested := approval.Event{Type: approval.EventRequested, Subject: approval.Subject{State: approval.Pending}}
	for _, d := range deliveries(c, requested, &r, roster) {
		places = append(places, d.Recipient)
	}
	return places
}
