package channel

import (
	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/view"
)

// A Card is one message. Its text is masked, has no invisible characters, and
// fits the service's [Traits]. An agent wrote part of it, so a service must show
// it as plain text. Any part may be empty.
type Card struct {
	// Key is the same when a card is sent again. It is 32 letters and digits.
	Key string
	// Title and Status hold nothing that an agent wrote.
	Title, Call, Facts, Status string
	Link, LinkLabel            string
	Buttons                    []Button
	// Follows is the ref of the earlier card that this one updates, for a service that has threads.
	Follows string

	// Request is the masked request that the card is about, if it is about one.
	Request *approval.Request
	// Event is the JSON for a service that takes events.
	Event []byte
}

// A Button comes back as a [Message] with its value, which is at most 64 bytes.
type Button struct {
	Label, Value string
	Danger       bool
}

// Text returns all of the card but its buttons.
func (c Card) Text() string {
	return view.JoinSome("\n\n", c.Title, c.Call, c.Facts, c.Status, c.Link)
}

// Waits reports whether the card is about a request that waits for people.
func (c Card) Waits() bool { return c.Request != nil && c.Request.State == approval.Pending }

// Split divides s into parts of up to n bytes, none of which ends inside a character.
func Split(s string, n int) (parts []string) {
	for s != "" {
		part := redact.Head(s, n)
		parts, s = append(parts, part), s[len(part):]
	}
	return parts
}
