package slack

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"html"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

type user struct {
	ID   string `json:"id"`
	Team string `json:"team_id"`
}

// A payload is an event, a click or a slash command.
type payload struct {
	Type      string `json:"type"`
	Challenge string `json:"challenge"`
	TeamID    string `json:"team_id"`
	Event     struct {
		User        string `json:"user"`
		Text        string `json:"text"`
		Channel     string `json:"channel"`
		ChannelType string `json:"channel_type"`
		TS          string `json:"ts"`
		Thread      string `json:"thread_ts"`
		Bot         string `json:"bot_id"`
		Subtype     string `json:"subtype"`
		Team        string `json:"team"`
		UserTeam    string `json:"user_team"`
		// Edited is set when a mention was added to an older message.
		Edited json.RawMessage `json:"edited"`
	} `json:"event"`

	Team    user `json:"team"`
	User    user `json:"user"`
	Actions []struct {
		Value string `json:"value"`
		TS    string `json:"action_ts"`
	} `json:"actions"`

	Command string `json:"command"`
	Text    string `json:"text"`
	UserID  string `json:"user_id"`
	Trigger string `json:"trigger_id"`
}

func parseTime(ts string) time.Time {
	seconds, _, _ := strings.Cut(ts, ".")
	return remote.Time(seconds, time.Second)
}

func (p *payload) message() (m channel.Message) {
	switch e := p.Event; {
	case len(p.Actions) > 0:
		a := p.Actions[0]
		m = channel.Message{ID: a.TS + a.Value, From: p.User.ID, Text: a.Value, Pressed: true, At: parseTime(a.TS)}
	case p.Command != "": // a slash command is private wherever it is typed, so it has no room
		m = channel.Message{ID: p.Trigger, From: p.UserID, Text: "/" + cmp.Or(strings.TrimSpace(p.Text), "approvals")}
	case e.Bot == "" && e.Edited == nil && (e.Subtype == "" || e.Subtype == "thread_broadcast"):
		// One message can come as several events, so it is known by its time.
		m = channel.Message{ID: e.Channel + "/" + e.TS, From: e.User, Text: html.UnescapeString(e.Text), At: parseTime(e.TS)}
		if e.ChannelType != "im" {
			m.Room = e.Channel
		}
		if e.Thread != "" {
			m.ReplyTo = e.Channel + "/" + e.Thread
		}
	}
	return m
}

// from reports whether the payload comes from a workspace or from one of its
// members. In a shared channel, an event names the workspace that owns the
// channel, which need not be its writer's.
func (p *payload) from(team string) bool {
	place, writer := cmp.Or(p.TeamID, p.Team.ID), cmp.Or(p.User.Team, p.Event.UserTeam, p.Event.Team)
	return team != "" && (team == place || team == writer)
}

func (s *service) take(ctx context.Context, p *payload, in channel.Inbox) error {
	ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	team, err := s.ownTeam(ctx)
	if err == nil && p.from(team) {
		_, err = in.Take(ctx, p.message())
	}
	return err
}

// verify checks the signature of a callback, and that it is fresh.
func verify(secret string, h http.Header, body []byte, now time.Time) error {
	timestamp := h.Get("X-Slack-Request-Timestamp")
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("v0:" + timestamp + ":"))
	mac.Write(body)
	signed := hmac.Equal([]byte(h.Get("X-Slack-Signature")), []byte("v0="+hex.EncodeToString(mac.Sum(nil))))
	if secret == "" || !signed || now.Sub(parseTime(timestamp)).Abs() > 5*time.Minute {
		return channel.ErrForged
	}
	return nil
}

func (s *service) Receive(r *http.Request, body []byte, in channel.Inbox) ([]byte, error) {
	if s.signingSecret == "" {
		return nil, errors.ErrUnsupported
	}
	if err := verify(s.signingSecret, r.Header, body, s.now()); err != nil {
		return nil, err
	}
	var p payload
	if !strings.HasPrefix(string(body), "{") {
		form, _ := url.ParseQuery(string(body))
		p = payload{Command: form.Get("command"), Text: form.Get("text"), UserID: form.Get("user_id"), TeamID: form.Get("team_id"), Trigger: form.Get("trigger_id")}
		body = []byte(cmp.Or(form.Get("payload"), "{}"))
	}
	if err := wire.Unmarshal(body, &p); err != nil {
		return nil, err
	}
	if p.Type == "url_verification" {
		return wire.Member("challenge", p.Challenge), nil
	}
	return nil, s.take(r.Context(), &p, in)
}

func (s *service) dial(ctx context.Context) (*remote.Socket, error) {
	asking, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	var opened struct {
		URL string `json:"url"`
	}
	if err := s.call(asking, s.appToken, "apps.connections.open", nil, &opened); err != nil {
		return nil, err
	}
	socket, err := remote.Dial(ctx, opened.URL)
	if err == nil {
		socket.KeepAlive()
	}
	return socket, err
}

func (s *service) Listen(ctx context.Context, in channel.Inbox) error {
	if s.appToken == "" {
		return errors.ErrUnsupported
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Slack warns before it closes a socket. The old one is then read to its end while
	// the next is opened, so that no click is lost between them.
	for {
		socket, err := s.dial(ctx)
		if err != nil {
			return err
		}
		ended := make(chan error, 2)
		go func() {
			defer socket.Close()
			ended <- s.read(ctx, socket, in, ended)
		}()
		if err := <-ended; err != nil {
			return err
		}
	}
}

// read handles a socket's frames. It sends one nil on recycle when another socket is due.
func (s *service) read(ctx context.Context, socket *remote.Socket, in channel.Inbox, recycle chan<- error) error {
	for warned := false; ; {
		data, err := socket.Read(0)
		if err != nil {
			return err
		}
		var frame struct {
			Type     string          `json:"type"`
			Reason   string          `json:"reason"`
			Envelope string          `json:"envelope_id"`
			Payload  json.RawMessage `json:"payload"`
		}
		var p payload
		switch err := wire.Unmarshal(data, &frame); {
		case err != nil:
		case frame.Type == "hello":
			in.Connected()
		case frame.Reason == "link_disabled":
			return errors.New("the Slack app has Socket Mode switched off")
		case frame.Reason == "too_many_websockets": // opening the next one at once would only add to them
			return &channel.Failure{Err: errors.New("the Slack app has too many sockets open: give each gate an app of its own"), After: 10 * time.Second}
		case frame.Type == "disconnect" && !warned:
			warned = true
			recycle <- nil
		case frame.Envelope == "":
		case wire.Unmarshal(frame.Payload, &p) != nil || s.take(ctx, &p, in) == nil:
			if err := socket.Write(remote.Object{"envelope_id": frame.Envelope}); err != nil {
				return err
			}
		}
	}
}
