// Package channel defines what a channel is: a service, such as Slack or a
// mail server, through which people hear of requests and answer them.
//
// A channel only formats, sends and authenticates. It implements [Service],
// and whichever of the other interfaces here its service allows. Each type has
// a folder here and a line in package builtin. Package delivery does the rest.
package channel

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// MaxInbound bounds a callback or a frame from a service.
const MaxInbound = 1 << 20

// A Kind is a type of channel.
type Kind struct {
	Type string
	Keys []Key
	// Rooms says what `to` lists. It is empty for a channel with one endpoint, like a webhook.
	Rooms string
	// Open checks the settings and returns the service. It contacts nothing.
	Open func(Settings) (Service, error)
}

// A Key is one of a kind's own settings.
type Key struct {
	Name string
	// Ask says where to find the value. `channel add` skips a key that has none.
	Ask              string
	Required, Secret bool
	// Make, if set, gives `channel add` a value for a key that was left empty.
	Make func() string
}

// Settings are what a service is opened with.
type Settings struct {
	Keys map[string]string
	Now  func() time.Time
}

// A Service sends cards.
type Service interface {
	Traits() Traits
	// Send returns the card's ref, which is the service's id for it. An error is
	// retried unless it is a permanent [Failure].
	Send(ctx context.Context, to Address, c Card) (ref string, err error)
}

// Traits say what a service can do.
type Traits struct {
	// Call and Facts are how many bytes of each fit on a card. What does not fit
	// is sent before the card, in messages of Part bytes. If Part is zero, it is cut.
	Call, Facts, Part int
	// Chat means that people answer there, and Buttons that they can do so by pressing.
	Chat, Buttons bool
	// SetupHint names the set-up step that is probably missing if answers do not arrive.
	SetupHint string
	// Events means that the receiver is a program, which is sent events instead of cards.
	Events bool
	// Mail means that people are reached at their e-mail address.
	Mail bool
	// Pages means that a card wakes someone up, so only requests are sent, and no notices.
	Pages bool
	// Ephemeral means that a card disappears once it is seen, and so needs no follow-up.
	Ephemeral bool
	// FormPoll is set if the service implements [Forms] and the settings name a
	// template. It is how often to read a form, in case a callback was missed.
	FormPoll time.Duration
}

// CallbackURL stands, in [Traits.SetupHint], for the address of the channel's callbacks.
const CallbackURL = "PUBLIC_URL/channels/NAME"

// An Address is a room, or else a person's account.
type Address struct{ Room, Account string }

// An Updater can rewrite a card that it sent. Where a service cannot, or says
// [errors.ErrUnsupported], the news goes in a short message instead.
type Updater interface {
	Update(ctx context.Context, ref string, c Card) error
}

// A Directory finds the account that has a verified e-mail address, or "".
type Directory interface {
	Find(ctx context.Context, email string) (account string, err error)
}

// A Listener hears from its service over a connection of its own. Listen
// returns nil when it should be called again at once, and
// [errors.ErrUnsupported] if the settings choose callbacks instead.
type Listener interface {
	Listen(ctx context.Context, in Inbox) error
}

// A Receiver authenticates a callback and returns the body of the answer,
// or [errors.ErrUnsupported] if the settings have no secret for callbacks.
type Receiver interface {
	Receive(r *http.Request, body []byte, in Inbox) ([]byte, error)
}

// ErrForged is a [Receiver]'s answer to a callback that is not the service's.
var ErrForged = errors.New("a callback's signature is wrong or too old; check the secret in the settings, and this machine's clock")

// An Inbox takes what a service has authenticated. After an error, the service
// should not be told that the message arrived.
type Inbox interface {
	// Connected says that the service can now be heard.
	Connected()
	// Take actions on a message. It returns the answer if the message has Toast,
	// and otherwise sends it.
	Take(ctx context.Context, m Message) (toast string, err error)
	// FormChanged says that a form should be read again.
	FormChanged(ctx context.Context, ref string) error
}

// A Message is something that a person wrote or pressed.
type Message struct {
	// ID is the same if the message is delivered again.
	ID string
	// From is the account, which the service has authenticated. Room is empty in a direct conversation.
	From, Room string
	// Text is what was written or, if Pressed, the [Button.Value]. Toast asks for
	// the answer as a pop-up, where there would otherwise be a message.
	Text           string
	Pressed, Toast bool
	// ReplyTo is the ref of the message that it answers, if the service says.
	ReplyTo string
	// At is when it was sent, if the service says.
	At time.Time
}

// UnknownRef is the [Message.ReplyTo] of a reply to a message that cannot be
// identified. Such a reply must name its request.
const UnknownRef = "unknown"

// A Failure is an error that says whether, and when, to try again.
type Failure struct {
	Err       error
	Permanent bool
	// After is how long the service asked us to wait, as in a Retry-After header.
	After time.Duration
}

func (f *Failure) Error() string { return f.Err.Error() }

func (f *Failure) Unwrap() error { return f.Err }

// Permanentf returns a failure that trying again would not mend.
func Permanentf(format string, args ...any) error {
	return &Failure{Err: fmt.Errorf(format, args...), Permanent: true}
}

// AsFailure returns the failure in err's chain. Any other error counts as a temporary one.
func AsFailure(err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	return &Failure{Err: err}
}
