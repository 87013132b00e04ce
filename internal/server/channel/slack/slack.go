// Package slack sends cards to Slack, and hears from it over Socket Mode or signed callbacks.
package slack

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

// Kind describes the channel.
func Kind() channel.Kind {
	return channel.Kind{Type: "slack", Rooms: "Channel ids (C…) that get every card", Open: open, Keys: []channel.Key{
		{Name: "bot_token", Ask: "The bot token (xoxb-…), under OAuth & Permissions", Required: true, Secret: true},
		{Name: "app_token", Ask: "An app-level token (xapp-…) with connections:write, under Basic Information", Secret: true},
		{Name: "signing_secret", Secret: true},
		{Name: "api_url"},
	}}
}

type service struct {
	url, botToken, appToken, signingSecret string
	now                                    func() time.Time
	team                                   atomic.Pointer[string]
}

func open(s channel.Settings) (channel.Service, error) {
	return &service{
		url: remote.Base(s, "api_url", "https://slack.com/api"), now: s.Now,
		botToken: s.Keys["bot_token"], appToken: s.Keys["app_token"], signingSecret: s.Keys["signing_secret"],
	}, nil
}

func (s *service) Traits() channel.Traits {
	t := channel.Traits{Call: 2900, Facts: 2900, Part: 2900, Chat: true, Buttons: true}
	switch {
	case s.appToken != "":
		t.SetupHint = "in the Slack app's settings, switch on Socket Mode and Interactivity"
	case s.signingSecret != "":
		t.SetupHint = "in the Slack app's settings, switch on Interactivity, with the Request URL " + channel.CallbackURL
	default:
		t.SetupHint = "the channel has no way to hear from Slack: add `app_token` for Socket Mode, or `signing_secret` for callbacks"
	}
	return t
}

// An apiError is Slack's name for an error.
type apiError string

func (r apiError) Error() string {
	switch r {
	case "invalid_auth", "not_authed", "token_revoked", "account_inactive", "not_allowed_token_type":
		return "Slack says " + string(r) + ": check `bot_token` and `app_token`"
	case "token_expired":
		return "Slack says token_expired: `bot_token` must come from an app that has token rotation off"
	case "not_in_channel", "channel_not_found":
		return "Slack says " + string(r) + ": check the channel's id, and invite the app there with /invite"
	case "missing_scope", "messages_tab_disabled":
		return "Slack says " + string(r) + ": update the app from Fermata's manifest, and install it again"
	}
	return "Slack says " + string(r)
}

func (s *service) call(ctx context.Context, token, method string, in, out any) error {
	a, err := remote.Call(ctx, http.MethodPost, s.url+"/"+method, in, "Authorization", "Bearer "+token)
	if err != nil {
		return err
	}
	var result struct {
		OK    bool     `json:"ok"`
		Error apiError `json:"error"`
	}
	if err := a.Decode(&result); err != nil {
		return err
	} else if result.OK {
		return a.Decode(out)
	}
	f := a.Failf("%w", result.Error)
	switch result.Error {
	case "ratelimited", "rate_limited", "message_limit_exceeded", // too many calls or messages
		"internal_error", "fatal_error", "service_unavailable", "request_timeout", "update_failed", // a fault at Slack
		"team_added_to_org", "org_login_required", "external_channel_migrating": // a workspace or channel is being moved
		f.Permanent = false
	}
	return f
}

func plain(text string) remote.Object {
	return remote.Object{"type": "plain_text", "text": text, "emoji": false}
}

func message(room string, c channel.Card) remote.Object {
	var blocks, buttons []remote.Object
	if c.Title != "" {
		blocks = append(blocks, remote.Object{"type": "header", "text": plain(c.Title)})
	}
	for _, text := range []string{c.Call, c.Facts, c.Status} {
		if text != "" {
			blocks = append(blocks, remote.Object{"type": "section", "text": plain(text)})
		}
	}
	for _, b := range c.Buttons {
		style := "primary"
		if b.Danger {
			style = "danger"
		}
		buttons = append(buttons, remote.Object{"type": "button", "text": plain(b.Label), "action_id": style, "value": b.Value, "style": style})
	}
	if c.Link != "" {
		buttons = append(buttons, remote.Object{"type": "button", "text": plain(c.LinkLabel), "action_id": "open", "url": c.Link})
	}
	if buttons != nil {
		blocks = append(blocks, remote.Object{"type": "actions", "elements": buttons})
	}
	// The notification's text is markup, and a notice's title may be anyone's words.
	text := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(cmp.Or(c.Title, "Fermata"))
	return remote.Object{"channel": room, "text": text, "blocks": blocks, "parse": "none"}
}

func (s *service) Send(ctx context.Context, to channel.Address, c channel.Card) (string, error) {
	m := message(cmp.Or(to.Room, to.Account), c)
	m["unfurl_links"], m["unfurl_media"] = false, false
	var posted struct {
		Channel string `json:"channel"`
		TS      string `json:"ts"`
	}
	err := s.call(ctx, s.botToken, "chat.postMessage", m, &posted)
	return posted.Channel + "/" + posted.TS, err
}

func (s *service) Update(ctx context.Context, ref string, c channel.Card) error {
	room, ts, _ := strings.Cut(ref, "/")
	m := message(room, c)
	m["ts"] = ts
	return s.call(ctx, s.botToken, "chat.update", m, nil)
}

func (s *service) Find(ctx context.Context, email string) (string, error) {
	var found struct {
		User user `json:"user"`
	}
	err := s.call(ctx, s.botToken, "users.lookupByEmail?email="+url.QueryEscape(email), nil, &found)
	if errors.Is(err, apiError("users_not_found")) {
		return "", nil
	}
	return found.User.ID, err
}

// ownTeam returns the workspace that the bot is installed in.
func (s *service) ownTeam(ctx context.Context) (string, error) {
	if team := s.team.Load(); team != nil {
		return *team, nil
	}
	var me user
	err := s.call(ctx, s.botToken, "auth.test", nil, &me)
	if err == nil {
		s.team.Store(&me.Team)
	}
	return me.Team, err
}
