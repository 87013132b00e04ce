package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/notice"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

// A Channel is one entry of the `channels` settings, with its service opened.
type Channel struct {
	// Name is what the channel's accounts and cards are stored under.
	Name     string
	Settings settings.Channel
	Service  Service
	Traits   Traits
	Routes   []settings.Route
	Locale   phrase.Locale
	// OneEndpoint is true if the channel has no rooms or people to address, like a webhook.
	OneEndpoint bool

	secrets []string
}

// MaxTimeout is the longest that the settings may allow for one exchange with a service.
const MaxTimeout = 25 * time.Second

// WithTimeout limits one exchange with the service.
func (c *Channel) WithTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.Settings.Timeout.Or(15*time.Second))
}

// Forms returns the service's approval system, or nil if the settings use none.
func (c *Channel) Forms() Forms {
	if c.Traits.FormPoll > 0 {
		return c.Service.(Forms)
	}
	return nil
}

// Open checks the `channels` settings and returns their channels, without
// contacting anything. An error is a [*wire.FieldError].
func Open(kinds []Kind, settings []settings.Channel, now func() time.Time) ([]*Channel, error) {
	var channels []*Channel
	taken := func(name string) bool {
		return slices.ContainsFunc(channels, func(c *Channel) bool { return c.Name == name })
	}
	for i, s := range settings {
		at := "/channels/" + strconv.Itoa(i)
		kind, err := KindOf(kinds, s.Type)
		if err != nil {
			return nil, &wire.FieldError{Pointer: at + "/type", Err: err}
		}
		if s.Type = kind.Type; s.Name == "" {
			s.Name = s.Type
			for n := 2; taken(s.Name); n++ {
				s.Name = s.Type + "-" + strconv.Itoa(n)
			}
		}
		if taken(s.Name) || len(s.Name) > 64 || strings.Trim(s.Name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return nil, wire.FieldErrorf(at+"/name", "must be the channel's own, of up to 64 lower-case letters, digits, - and _")
		}
		c, err := open(kind, s, now)
		if e, ok := errors.AsType[*wire.FieldError](err); ok {
			at, err = at+e.Pointer, e.Err
		}
		if err != nil {
			return nil, &wire.FieldError{Pointer: at, Err: err}
		}
		channels = append(channels, c)
	}
	return channels, nil
}

// KindOf returns the kind with a name, in any letter case.
func KindOf(kinds []Kind, name string) (Kind, error) {
	var names []string
	for _, k := range kinds {
		if strings.EqualFold(k.Type, name) {
			return k, nil
		}
		names = append(names, k.Type)
	}
	return Kind{}, fmt.Errorf("unknown channel type %.40q: use one of %s", name, strings.Join(names, ", "))
}

func open(kind Kind, s settings.Channel, now func() time.Time) (*Channel, error) {
	c := &Channel{Name: s.Name, Settings: s, OneEndpoint: kind.Rooms == ""}
	switch strings.ToLower(s.Locale) {
	case "", "en", "en-us", "english":
		c.Locale = phrase.English
	case "zh", "zh-cn", "zh_cn", "chinese":
		c.Locale = phrase.Chinese
	default:
		return nil, wire.FieldErrorf("/locale", "use en or zh")
	}
	if time.Duration(s.Timeout) > MaxTimeout {
		return nil, wire.FieldErrorf("/timeout", "may be %v at most", MaxTimeout)
	}
	keys, err := c.readKeys(kind)
	if err != nil {
		return nil, err
	}
	if c.Service, err = kind.Open(Settings{Keys: keys, Now: now}); err != nil {
		return nil, err
	}
	c.Traits = c.Service.Traits()
	return c, cmp.Or(c.checkEvents(), c.readRoutes())
}

// requestEvents lists the types of event about a request that a webhook may ask for.
var requestEvents = []string{
	approval.EventAllowed, approval.EventDenied, approval.EventRequested, approval.EventVoted, approval.EventVoteVoided,
	approval.EventDecided, approval.EventEdited, approval.EventRefused, approval.EventEscalated, approval.EventHandedOver,
	approval.EventReturned, approval.EventCancelled, approval.EventTimedOut, approval.EventClaimed, approval.EventRenewed,
	approval.EventCompleted, approval.EventFailed, approval.EventUnknown, approval.EventUndone, approval.EventOffline,
	approval.EventModelAsked, approval.EventModelAnswered,
}

func (c *Channel) checkEvents() error {
	sendable := slices.Concat(requestEvents, notice.Events)
	switch events := c.Settings.Events; {
	case events == nil:
	case !c.Traits.Events:
		return wire.FieldErrorf("/events", "is for webhooks")
	case len(events) == 0:
		return wire.FieldErrorf("/events", "is empty, so nothing would be sent")
	}
	for i, name := range c.Settings.Events {
		if !slices.Contains(sendable, name) {
			return wire.FieldErrorf("/events/"+strconv.Itoa(i), "%.40q is never sent: use %s", name, strings.Join(sendable, ", "))
		}
	}
	return nil
}

func (c *Channel) readKeys(kind Kind) (map[string]string, error) {
	for _, name := range slices.Sorted(maps.Keys(c.Settings.Keys)) {
		if !slices.ContainsFunc(kind.Keys, func(k Key) bool { return k.Name == name }) {
			return nil, wire.FieldErrorf("/"+name, "unknown key")
		}
	}
	keys := map[string]string{}
	for _, k := range kind.Keys {
		value := strings.TrimSpace(string(c.Settings.Keys[k.Name]))
		switch {
		case value == "" && k.Required:
			return nil, fmt.Errorf("a channel of the type %s needs `%s`", kind.Type, k.Name)
		case value == "":
			continue
		case strings.HasSuffix(k.Name, "url"):
			if u, err := url.Parse(value); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
				return nil, wire.FieldErrorf("/"+k.Name, "is not a web address")
			}
		}
		if keys[k.Name] = value; k.Secret {
			c.secrets = append(c.secrets, value, url.QueryEscape(value))
		}
	}
	return keys, nil
}

func (c *Channel) readRoutes() error {
	short := c.Settings.Route
	if len(c.Settings.Routes) > 0 && !reflect.ValueOf(short).IsZero() {
		return wire.FieldErrorf("/routes", "with `routes`, put min_risk, rules, assignees, teams, to, direct and form inside each")
	}
	for at, r := range c.Settings.EachRoute() {
		switch {
		case c.OneEndpoint && len(r.To) > 0:
			return wire.FieldErrorf(at+"/to", "a channel of the type %s has no rooms", c.Settings.Type)
		case c.OneEndpoint && r.Direct != nil:
			return wire.FieldErrorf(at+"/direct", "a channel of the type %s has no direct messages", c.Settings.Type)
		case r.Form && c.Forms() == nil:
			return wire.FieldErrorf(at+"/form", "needs a Feishu, DingTalk or WeCom channel with `form_template`")
		case !c.OneEndpoint && len(r.To) == 0 && !r.Form && !r.SendsDirect():
			return wire.FieldErrorf(at+"/direct", "the route leads nowhere: give it `to`, or leave `direct` on")
		}
		c.Routes = append(c.Routes, r)
	}
	return nil
}

// Explain words an error for people. A service may quote what it was sent, so
// the channel's secrets are masked.
func (c *Channel) Explain(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "the service did not answer in time"
	}
	text := err.Error()
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, redact.Mask)
	}
	return redact.Line(redact.String(text), 400)
}
