// Package slacktest is a fake of Slack.
package slacktest

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coder/websocket"

	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
)

const botToken, appToken, signingSecret = "xoxb-" + ct.Secret, "xapp-" + ct.Secret, "sign" + ct.Secret

func refuse(code string) (int, any) { return http.StatusOK, ct.Object{"ok": false, "error": code} }

func guard(token string, h ct.Handler) ct.Handler {
	return func(c ct.Call) (int, any) {
		if c.Header.Get("Authorization") != "Bearer "+token {
			return refuse("invalid_auth")
		}
		return h(c)
	}
}

func read(c ct.Call) (m ct.Message, ok bool) {
	m, ok = ct.Message{To: c.Text("channel"), Markup: c.Text("text")}, len(c.List("blocks")) <= 50
	for _, b := range c.List("blocks") {
		text, limit := b.Text("text.text"), map[string]int{"header": 150, "section": 3000}[b.Text("type")]
		ok = ok && utf8.RuneCountInString(text) <= limit && (text != "" || limit == 0)
		if m.Text += text + "\n"; b.Text("text.type") == "mrkdwn" {
			m.Markup += text
		}
		for _, button := range b.List("elements") {
			ok = ok && utf8.RuneCountInString(button.Text("text.text")) <= 75 && len(button.Text("url")) <= 3000 && len(button.Text("value")) <= 2000
			if m.Text += button.Text("url"); button.Text("value") != "" {
				m.Buttons = append(m.Buttons, button.Text("value"))
			}
		}
	}
	return m, ok
}

// New starts a workspace that uses Socket Mode.
func New(t testing.TB) *ct.Fake { return start(t, false) }

// NewSigned starts a workspace that sends callbacks.
func NewSigned(t testing.TB) *ct.Fake { return start(t, true) }

func start(t testing.TB, signed bool) *ct.Fake {
	f := ct.New(t)
	f.Signed, f.Settings = signed, "type: slack, api_url: '"+f.URL+"', bot_token: "+botToken
	if f.Refuse = refuse; signed {
		f.Settings += ", signing_secret: " + signingSecret
	} else {
		f.Settings += ", app_token: " + appToken
	}
	socket := f.Socket(`{"type":"hello"}`)
	f.Handle("POST /apps.connections.open", guard(appToken, func(ct.Call) (int, any) {
		return http.StatusOK, ct.Object{"ok": true, "url": socket + "?ticket=" + f.Issue()}
	}))
	f.Handle("POST /auth.test", guard(botToken, func(ct.Call) (int, any) { return http.StatusOK, ct.Object{"ok": true, "team_id": "T1"} }))
	f.Handle("POST /users.lookupByEmail", guard(botToken, func(c ct.Call) (int, any) {
		if id := f.Directory[c.URL.Query().Get("email")]; id != "" {
			return http.StatusOK, ct.Object{"ok": true, "user": ct.Object{"id": id}}
		}
		return refuse("users_not_found")
	}))
	f.HandleMessages("POST /chat.postMessage", refuse, guard(botToken, func(c ct.Call) (int, any) {
		m, ok := read(c)
		if !ok {
			return refuse("invalid_blocks")
		}
		return http.StatusOK, ct.Object{"ok": true, "channel": "D" + m.To, "ts": f.Add(m).Ref}
	}))
	f.HandleMessages("POST /chat.update", refuse, guard(botToken, func(c ct.Call) (int, any) {
		m, ok := read(c)
		old := f.Find(c.Text("ts"))
		if old == nil || m.To != "D"+old.To { // a conversation's id is not the person's
			return refuse("message_not_found")
		} else if !ok {
			return refuse("invalid_blocks")
		}
		old.Text, old.Markup, old.Buttons = m.Text, m.Markup, m.Buttons
		return http.StatusOK, ct.Object{"ok": true}
	}))
	f.Send = func(a ct.Act) string {
		send(f, a)
		return ""
	}
	return f
}

func send(f *ct.Fake, a ct.Act) {
	team, ts, secret := "T1", fmt.Sprint(a.At.Unix(), ".", a.ID), signingSecret
	if a.Foreign {
		team = "T2"
	}
	event := ct.Object{"type": "message", "user": a.From, "text": html.EscapeString(a.Text), "ts": ts, "thread_ts": a.ReplyTo, "channel_type": "im", "channel": cmp.Or(a.Room, "D"+a.From)}
	if a.Room != "" {
		event["channel_type"] = "channel"
	}
	maps.Copy(event, a.Extra)
	kind, payload := "events_api", ct.Object{"type": "event_callback", "team_id": team, "event": event}
	body := ct.Quote(payload)
	if a.Pressed {
		kind, payload = "interactive", ct.Object{"type": "block_actions", "team": ct.Object{"id": team}, "user": ct.Object{"id": a.From}, "actions": []ct.Object{{"value": a.Text, "action_ts": ts}}}
		body = url.Values{"payload": {ct.Quote(payload)}}.Encode()
	} else if text, ok := strings.CutPrefix(a.Text, "/approvals"); ok {
		kind, payload = "slash_commands", ct.Object{"command": "/approvals", "text": text, "user_id": a.From, "team_id": team, "trigger_id": ts}
		body = url.Values{"command": {"/approvals"}, "text": {text}, "user_id": {a.From}, "team_id": {team}, "trigger_id": {ts}}.Encode()
	}
	if !f.Signed {
		ack := f.Exchange(websocket.MessageText, []byte(ct.Quote(ct.Object{"type": kind, "envelope_id": ts, "payload": payload})))
		if ct.Parse(string(ack)).Text("envelope_id") != ts {
			f.T.Errorf("the acknowledgement is %s", ack)
		}
		return
	}
	if a.Forged {
		secret = "another"
	}
	mac, stamp := hmac.New(sha256.New, []byte(secret)), fmt.Sprint(f.Now().Unix())
	mac.Write([]byte("v0:" + stamp + ":" + body))
	f.Post("", body, "X-Slack-Request-Timestamp", stamp, "X-Slack-Signature", fmt.Sprintf("v0=%x", mac.Sum(nil)))
}
