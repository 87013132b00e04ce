package approval

import "time"

// The types of event about channels.
const (
	EventDeliveryFailed    = "delivery.failed"
	EventDeliveryRecovered = "delivery.recovered" // one that had failed got through
	EventAccountLinked     = "account.linked"
	EventAccountUnlinked   = "account.unlinked"
	EventLinkCodeIssued    = "account.code_issued"
)

// A Channel is a place where the gate reaches people.
type Channel struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Chat is true if people with a linked [ChatAccount] can decide there.
	Chat bool `json:"chat"`
	// Trouble says why this replica cannot receive messages from the service.
	Trouble string `json:"trouble,omitempty"`
}

// A ChatAccount is a person's identity on a channel.
type ChatAccount struct {
	Channel string `json:"channel,omitempty"`
	// ID is the service's own id for the person.
	ID     string `json:"id"`
	Person string `json:"person,omitempty"`
}

// A LinkCode links the chat account that sends it to the person who asked for it.
type LinkCode struct {
	Code string `json:"code"`
	// Message is what to send to the bot.
	Message   string    `json:"message"`
	ExpiresAt time.Time `json:"expires_at"`
}

// A ChannelTest is a trial of a channel's set-up.
type ChannelTest struct {
	ID    string     `json:"id"`
	Steps []TestStep `json:"steps"`
	// Waiting is true until someone answers the test card. Silence says which
	// set-up step to check if an answer never reaches the gate.
	Waiting bool   `json:"waiting"`
	Silence string `json:"silence,omitempty"`
}

// A TestStep is one thing that a [ChannelTest] tried. Problem is empty if it worked.
type TestStep struct {
	Name    string `json:"name"`
	Problem string `json:"problem,omitempty"`
}
