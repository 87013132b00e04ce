// Package feishu sends cards to Feishu or Lark, hears from it over the long
// connection or encrypted callbacks, and opens forms in its approval system.
package feishu

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

// Kind describes the channel.
func Kind() channel.Kind { return kind("feishu", "https://open.feishu.cn") }

// LarkKind is [Kind] outside China.
func LarkKind() channel.Kind { return kind("lark", "https://open.larksuite.com") }

func kind(name, host string) channel.Kind {
	return channel.Kind{
		Type: name, Rooms: "Chat ids (oc_…) that get every card",
		Keys: []channel.Key{
			{Name: "app_id", Ask: "The App ID (cli_…), under Credentials & Basic Info", Required: true},
			{Name: "app_secret", Ask: "The App Secret", Required: true, Secret: true},
			{Name: "encrypt_key", Secret: true},
			{Name: "verification_token", Secret: true},
			{Name: "form_template"},
			{Name: "api_url"},
		},
		Open: func(settings channel.Settings) (channel.Service, error) {
			k := settings.Keys
			if (k["encrypt_key"] == "") != (k["verification_token"] == "") {
				return nil, errors.New("callbacks need both `encrypt_key` and `verification_token`; the long connection needs neither")
			}
			s := &service{
				url: remote.Base(settings, "api_url", host), appID: k["app_id"], appSecret: k["app_secret"],
				encryptKey: k["encrypt_key"], verificationToken: k["verification_token"], template: k["form_template"],
			}
			s.token = remote.Token{Now: settings.Now, Fetch: s.fetchToken}
			return s, nil
		},
	}
}

type service struct {
	url, appID, appSecret, encryptKey, verificationToken, template string
	token                                                          remote.Token
}

// Traits keep a card under 30 KB even though its text is escaped twice, which can turn one byte into four.
func (s *service) Traits() channel.Traits {
	t := channel.Traits{Call: 4000, Facts: 2000, Part: 6000, Chat: true, Buttons: true}
	t.SetupHint = "under Events & Callbacks, choose the long connection on the Callbacks tab too, add card.action.trigger, and publish a new version"
	if s.template != "" {
		t.FormPoll = time.Minute
	}
	if s.encryptKey != "" {
		t.SetupHint = "under Events & Callbacks, set " + channel.CallbackURL + " on the Callbacks tab too, add card.action.trigger, and publish a new version"
	}
	return t
}

// An apiError is Feishu's code for an error.
type apiError int

func (r apiError) Error() string {
	hints := map[apiError]string{
		10003:    ": check `app_id` and `app_secret`",
		10014:    ": check `app_id` and `app_secret`",
		99991672: ": grant the app this permission, and publish a new version",
		230002:   ": add the bot to the chat",
		230013:   ": put the person in the app's availability range",
	}
	return fmt.Sprintf("code %d%s", int(r), hints[r])
}

// do decodes a whole reply into out. Failures often come as HTTP 400, and always have a code.
func (s *service) do(ctx context.Context, method, path string, in, out any, header ...string) error {
	a, err := remote.Call(ctx, method, s.url+path, in, header...)
	if err != nil {
		return err
	}
	var result struct {
		Code apiError `json:"code"`
		Msg  string   `json:"msg"`
	}
	if err := a.Decode(&result); err != nil {
		return err
	}
	f := a.Failf("Feishu says %q, %w", result.Msg, result.Code)
	switch result.Code {
	case 0:
		if a.OK() {
			return a.Decode(out)
		}
	case 99991661, 99991663:
		return remote.ErrToken
	case 99991400, 230020, 1395001: // too fast, or "try again later"
		f.Permanent, f.After = false, max(f.After, a.Wait("X-Ogw-Ratelimit-Reset"))
	}
	return f
}

func (s *service) fetchToken(ctx context.Context) (string, int, error) {
	var issued struct {
		Token  string `json:"tenant_access_token"`
		Expire int    `json:"expire"`
	}
	err := s.do(ctx, http.MethodPost, "/open-apis/auth/v3/tenant_access_token/internal", remote.Object{"app_id": s.appID, "app_secret": s.appSecret}, &issued)
	return issued.Token, issued.Expire, err
}

// call decodes a reply's data into out.
func (s *service) call(ctx context.Context, method, path string, in, out any) error {
	var reply struct {
		Data json.RawMessage `json:"data"`
	}
	err := s.token.With(ctx, func(token string) error {
		return s.do(ctx, method, "/open-apis"+path, in, &reply, "Authorization", "Bearer "+token)
	})
	if err != nil || out == nil {
		return err
	}
	return wire.Unmarshal(reply.Data, out)
}

func plain(text string) remote.Object { return remote.Object{"tag": "plain_text", "content": text} }

func content(c channel.Card) string {
	var elements, columns []remote.Object
	for _, text := range []string{c.Call, c.Facts, c.Status} {
		if text != "" {
			elements = append(elements, remote.Object{"tag": "div", "text": plain(text)})
		}
	}
	button := func(label, style string, behavior remote.Object) {
		b := remote.Object{"tag": "button", "text": plain(label), "type": style, "behaviors": []remote.Object{behavior}}
		columns = append(columns, remote.Object{"tag": "column", "elements": []remote.Object{b}})
	}
	for _, b := range c.Buttons {
		style := "primary"
		if b.Danger {
			style = "danger"
		}
		button(b.Label, style, remote.Object{"type": "callback", "value": remote.Object{"say": b.Value}})
	}
	if c.Link != "" {
		button(c.LinkLabel, "default", remote.Object{"type": "open_url", "default_url": c.Link})
	}
	if columns != nil {
		elements = append(elements, remote.Object{"tag": "column_set", "columns": columns})
	}
	colour := "grey"
	if c.Waits() {
		colour = "orange"
	}
	return remote.Quoted(remote.Object{
		"schema": "2.0", "config": remote.Object{"update_multi": true, "enable_forward": false},
		"header": remote.Object{"title": plain(cmp.Or(c.Title, "Fermata")), "template": colour}, "body": remote.Object{"elements": elements},
	})
}

func (s *service) Send(ctx context.Context, to channel.Address, c channel.Card) (string, error) {
	idType := "open_id"
	if to.Room != "" {
		idType = "chat_id"
	}
	var sent struct {
		ID string `json:"message_id"`
	}
	err := s.call(ctx, http.MethodPost, "/im/v1/messages?receive_id_type="+idType,
		remote.Object{"receive_id": cmp.Or(to.Room, to.Account), "msg_type": "interactive", "content": content(c), "uuid": c.Key}, &sent)
	return sent.ID, err
}

func (s *service) Update(ctx context.Context, ref string, c channel.Card) error {
	return s.call(ctx, http.MethodPatch, "/im/v1/messages/"+url.PathEscape(ref), remote.Object{"content": content(c)}, nil)
}

func (s *service) Find(ctx context.Context, email string) (string, error) {
	var found struct {
		Users []struct {
			ID string `json:"user_id"`
		} `json:"user_list"`
	}
	err := s.call(ctx, http.MethodPost, "/contact/v3/users/batch_get_id?user_id_type=open_id", remote.Object{"emails": []string{email}}, &found)
	if len(found.Users) != 1 {
		return "", err
	}
	return found.Users[0].ID, err
}
