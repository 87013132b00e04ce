// Package wecom sends cards through a WeCom app, hears from it by encrypted
// callbacks, and opens forms in its approval system.
package wecom

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/envelope"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

// Kind describes the channel.
func Kind() channel.Kind {
	return channel.Kind{Type: "wecom", Rooms: "Department ids whose members get every card", Open: open, Keys: []channel.Key{
		{Name: "corp_id", Ask: "The company's ID, under My Company", Required: true},
		{Name: "agent_id", Ask: "The app's AgentId", Required: true},
		{Name: "secret", Ask: "The app's Secret", Required: true, Secret: true},
		{Name: "token", Ask: "The Token, under Receive Messages", Secret: true},
		{Name: "aes_key", Ask: "The EncodingAESKey", Secret: true},
		{Name: "form_template"},
		{Name: "api_url"},
	}}
}

type service struct {
	url, corp, secret, template string
	agent                       int
	token                       remote.Token
	box                         *envelope.Box
	now                         func() time.Time
	limiter                     limiter
}

func open(settings channel.Settings) (_ channel.Service, err error) {
	k := settings.Keys
	s := &service{
		url: remote.Base(settings, "api_url", "https://qyapi.weixin.qq.com") + "/cgi-bin", now: settings.Now,
		corp: k["corp_id"], secret: k["secret"], template: k["form_template"],
		limiter: limiter{sent: map[channel.Address][]time.Time{}},
	}
	if s.agent, err = strconv.Atoi(k["agent_id"]); err != nil {
		return nil, wire.FieldErrorf("/agent_id", "must be a number")
	}
	s.token = remote.Token{Now: settings.Now, Fetch: s.fetchToken}
	s.box, err = envelope.NewBox(k, s.corp)
	return s, err
}

// Traits have all the text sent before the card, since a card holds about a hundred characters.
func (s *service) Traits() channel.Traits {
	t := channel.Traits{Part: 1900, Chat: true, Buttons: true, SetupHint: "under the app's Receive Messages, set the URL to " + channel.CallbackURL}
	if s.template != "" {
		t.FormPoll = time.Minute
	}
	if s.box == nil {
		t.SetupHint = "the channel has no way to hear from WeCom: add `token` and `aes_key`"
	}
	return t
}

// An apiError is WeCom's code for an error.
type apiError int

func (r apiError) Error() string {
	hints := map[apiError]string{
		40001:  ": check `corp_id` and `secret`",
		40013:  ": check `corp_id` and `secret`",
		60020:  ": add this server's address to the app's trusted IPs",
		81013:  ": put the person in the app's visible range",
		301055: ": in the Approval app, allow this app to call its API",
	}
	return fmt.Sprintf("code %d%s", int(r), hints[r])
}

func (s *service) do(ctx context.Context, method, path string, in, out any) error {
	a, err := remote.Call(ctx, method, s.url+path, in)
	if err != nil {
		return err
	}
	var result struct {
		Code    apiError `json:"errcode"`
		Message string   `json:"errmsg"`
	}
	if err := a.Decode(&result); err != nil {
		return err
	}
	f := a.Failf("WeCom says %.100q, %w", result.Message, result.Code)
	switch result.Code {
	case 0:
		if a.OK() {
			return a.Decode(out)
		}
	case 40014, 42001:
		return remote.ErrToken
	case 40001: // a wrong secret when a token is asked for, and otherwise a token that was voided
		if method == http.MethodPost {
			return remote.ErrToken
		}
	case 45009: // a rate limit, which lasts a minute or longer
		f.Permanent, f.After = false, time.Minute
	case -1, 45033, 301026, 301057: // busy, too many calls at once, and two faults of the approval system
		f.Permanent = false
	}
	return f
}

func (s *service) fetchToken(ctx context.Context) (string, int, error) {
	var issued struct {
		Token  string `json:"access_token"`
		Expire int    `json:"expires_in"`
	}
	err := s.do(ctx, http.MethodGet, "/gettoken?"+url.Values{"corpid": {s.corp}, "corpsecret": {s.secret}}.Encode(), nil, &issued)
	return issued.Token, issued.Expire, err
}

func (s *service) call(ctx context.Context, path string, in, out any) error {
	return s.token.With(ctx, func(token string) error {
		return s.do(ctx, http.MethodPost, path+"?access_token="+url.QueryEscape(token), in, out)
	})
}

// escapeLinks keeps an <a> tag from becoming a link. A text message has no escaping of its own.
func escapeLinks(text string) string {
	return strings.NewReplacer("<a", `\x3ca`, "<A", `\x3cA`).Replace(text)
}

// maxText is the length at which WeCom silently cuts a text.
const maxText = 2048

func (s *service) Send(ctx context.Context, to channel.Address, c channel.Card) (ref string, err error) {
	if len(c.Buttons) == 0 {
		for _, part := range channel.Split(escapeLinks(c.Text()), maxText) {
			if _, err := s.send(ctx, to, "text", remote.Object{"content": part}); err != nil {
				return "", err
			}
		}
		return c.Key, nil
	}
	var buttons []remote.Object
	for _, b := range c.Buttons {
		style := 1
		if b.Danger {
			style = 3
		}
		buttons = append(buttons, remote.Object{"text": b.Label, "style": style, "key": b.Value})
	}
	code, err := s.send(ctx, to, "template_card", remote.Object{
		"card_type": "button_interaction", "task_id": c.Key, "main_title": remote.Object{"title": c.Title},
		"sub_title_text": strings.TrimSpace(c.Status + "\n" + c.Call), "button_list": buttons,
		"horizontal_content_list": []remote.Object{{"type": 1, "keyname": "Fermata", "value": c.LinkLabel, "url": c.Link}},
	})
	if errors.Is(err, apiError(42014)) { // the task's id is in use: an earlier attempt got through
		err = nil
	}
	return c.Key + "/" + code, err
}

func (s *service) send(ctx context.Context, to channel.Address, kind string, body remote.Object) (responseCode string, err error) {
	if err := s.limiter.admit(to, s.now()); err != nil {
		return "", err
	}
	m := remote.Object{"agentid": s.agent, "msgtype": kind, kind: body}
	if to.Room != "" {
		m["toparty"] = to.Room
	} else {
		m["touser"] = to.Account
	}
	var sent struct {
		Code       string `json:"response_code"`
		User       string `json:"invaliduser"`
		Party      string `json:"invalidparty"`
		Unlicensed string `json:"unlicenseduser"`
	}
	if err = s.call(ctx, "/message/send", m, &sent); sent.User+sent.Party+sent.Unlicensed != "" {
		err = channel.Permanentf("WeCom did not deliver to %s: put them in the app's visible range", sent.User+sent.Party+sent.Unlicensed)
	}
	return sent.Code, err
}

// Update can change a card only once, so it saves that for taking the buttons away.
func (s *service) Update(ctx context.Context, ref string, c channel.Card) error {
	_, code, _ := strings.Cut(ref, "/")
	if code == "" || len(c.Buttons) > 0 {
		return errors.ErrUnsupported
	}
	err := s.call(ctx, "/message/update_template_card", remote.Object{
		"agentid": s.agent, "response_code": code, "atall": 1, "button": remote.Object{"replace_name": redact.Clip(c.Status, 60)},
	}, nil)
	if channel.AsFailure(err).Permanent { // used, or too old
		return errors.ErrUnsupported
	}
	return err
}

// Find knows company addresses only: members choose their personal ones themselves.
func (s *service) Find(ctx context.Context, email string) (string, error) {
	var found struct {
		ID string `json:"userid"`
	}
	err := s.call(ctx, "/user/get_userid_by_email", remote.Object{"email": email, "email_type": 1}, &found)
	if errors.Is(err, apiError(46004)) {
		return "", nil
	}
	return found.ID, err
}

func (s *service) Receive(r *http.Request, body []byte, in channel.Inbox) ([]byte, error) {
	q := r.URL.Query()
	sealed := struct{ Encrypt string }{q.Get("echostr")}
	if r.Method == http.MethodPost && xml.Unmarshal(body, &sealed) != nil {
		return nil, channel.ErrForged
	}
	plain, err := s.box.Open(q.Get("msg_signature"), q.Get("timestamp"), q.Get("nonce"), sealed.Encrypt)
	if err != nil {
		return nil, err
	}
	if r.Method != http.MethodPost {
		if strings.HasPrefix(string(plain), "<") {
			return nil, channel.ErrForged // or the handshake would decrypt any recorded message for whoever replays it
		}
		return plain, nil
	}
	var e struct {
		FromUserName, CreateTime, Content, Event, EventKey string
		ID                                                 string `xml:"MsgId"`
		Task                                               string `xml:"TaskId"`
		Form                                               string `xml:"ApprovalInfo>SpNo"`
	}
	if err := xml.Unmarshal(plain, &e); err != nil {
		return nil, err
	}
	if e.Form != "" {
		return nil, in.FormChanged(r.Context(), e.Form)
	}
	m := channel.Message{ID: e.ID, From: e.FromUserName, Text: e.Content, At: remote.Time(e.CreateTime, time.Second)}
	if e.Event == "template_card_event" {
		m.ID, m.Text, m.Pressed = e.CreateTime+e.Task+e.EventKey, e.EventKey, true
	}
	_, err = in.Take(r.Context(), m)
	return nil, err
}
