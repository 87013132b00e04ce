package delivery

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
	"sync"
	"time"

	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/delivery/card"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

// A Channel is a service with its settings.
type Channel struct {
	settings settings.Channel
	service  channel.Service
	traits   channel.Traits
	routes   []settings.Route
	locale   phrase.Locale
	cards    card.Renderer
	// endpoint is true if the channel addresses nobody.
	endpoint bool
	secrets  []string

	mu sync.Mutex
	// trouble is why the service cannot be heard.
	trouble string
	// misses holds when each address was last not found.
	misses map[string]time.Time
}

// Name returns the name that the channel's accounts and cards belong to.
func (c *Channel) Name() string { return c.settings.Name }

// Open checks the `channels` settings and returns their channels, without
// contacting anything. An error is a [*wire.FieldError].
func Open(kinds []channel.Kind, settings []settings.Channel, now func() time.Time) ([]*Channel, error) {
	var channels []*Channel
	taken := func(name string) bool {
		return slices.ContainsFunc(channels, func(c *Channel) bool { return c.Name() == name })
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
func KindOf(kinds []channel.Kind, name string) (channel.Kind, error) {
	var names []string
	for _, k := range kinds {
		if strings.EqualFold(k.Type, name) {
			return k, nil
		}
		names = append(names, k.Type)
	}
	return channel.Kind{}, fmt.Errorf("unknown channel type %.40q: use one of %s", name, strings.Join(names, ", "))
}

func open(kind channel.Kind, s settings.Channel, now func() time.Time) (*Channel, error) {
	c := &Channel{settings: s, endpoint: kind.Rooms == "", misses: map[string]time.Time{}}
	switch strings.ToLower(s.Locale) {
	case "", "en", "en-us", "english":
		c.locale = phrase.English
	case "zh", "zh-cn", "zh_cn", "chinese":
		c.locale = phrase.Chinese
	default:
		return nil, wire.FieldErrorf("/locale", "use en or zh")
	}
	if time.Duration(s.Timeout) > longestAttempt {
		return nil, wire.FieldErrorf("/timeout", "may be %v at most", longestAttempt)
	}
	keys, err := c.readKeys(kind)
	if err != nil {
		return nil, err
	}
	if c.service, err = kind.Open(channel.Settings{Keys: keys, Now: now}); err != nil {
		return nil, err
	}
	c.traits, c.cards = c.service.Traits(), card.Renderer{Locale: c.locale}
	return c, cmp.Or(c.checkEvents(), c.readRoutes())
}

func (c *Channel) checkEvents() error {
	switch events := c.settings.Events; {
	case events == nil:
	case !c.traits.Events:
		return wire.FieldErrorf("/events", "is for webhooks")
	case len(events) == 0:
		return wire.FieldErrorf("/events", "is empty, so nothing would be sent")
	}
	for i, name := range c.settings.Events {
		if !slices.Contains(sendable, name) {
			return wire.FieldErrorf("/events/"+strconv.Itoa(i), "%.40q is never sent: use %s", name, strings.Join(sendable, ", "))
		}
	}
	return nil
}

func (c *Channel) readKeys(kind channel.Kind) (map[string]string, error) {
	for _, name := range slices.Sorted(maps.Keys(c.settings.Keys)) {
		if !slices.ContainsFunc(kind.Keys, func(k channel.Key) bool { return k.Name == name }) {
			return nil, wire.FieldErrorf("/"+name, "unknown key")
		}
	}
	keys := map[string]string{}
	for _, k := range kind.Keys {
		value := strings.TrimSpace(string(c.settings.Keys[k.Name]))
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
	short := c.settings.Route
	if len(c.settings.Routes) > 0 && !reflect.ValueOf(short).IsZero() {
		return wire.FieldErrorf("/routes", "with `routes`, put min_risk, rules, assignees, to, direct and form inside each")
	}
	for at, r := range c.settings.EachRoute() {
		switch {
		case c.endpoint && len(r.To) > 0:
			return wire.FieldErrorf(at+"/to", "a channel of the type %s has no rooms", c.settings.Type)
		case c.endpoint && r.Direct != nil:
			return wire.FieldErrorf(at+"/direct", "a channel of the type %s has no direct messages", c.settings.Type)
		case r.Form && c.forms() == nil:
			return wire.FieldErrorf(at+"/form", "needs a Feishu, DingTalk or WeCom channel with `form_template`")
		case !c.endpoint && len(r.To) == 0 && !r.Form && !direct(r):
			return wire.FieldErrorf(at+"/direct", "the route leads nowhere: give it `to`, or leave `direct` on")
		}
		c.routes = append(c.routes, r)
	}
	return nil
}

func direct(r settings.Route) bool { return *cmp.Or(r.Direct, new(len(r.To) == 0 && !r.Form)) }

// explain words an error for people. Services repeat what they were sent, so
// the channel's secrets are masked.
func (c *Channel) explain(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "the service did not answer in time"
	}
	text := err.Error()
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, redact.Mask)
	}
	return redact.Line(redact.String(text), 400)
}
