package channel_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/internal/core/signature"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/builtin"
	"github.com/fermata-gate/fermata/internal/server/channel/envelope"
	"github.com/fermata-gate/fermata/internal/server/channel/telegram"
	"github.com/fermata-gate/fermata/internal/server/channel/webhook"
	"github.com/fermata-gate/fermata/internal/server/channel/wecom"
	"github.com/fermata-gate/fermata/internal/server/settings"
	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
)

// The values are the samples that the services publish.

func TestWeComsPublishedHandshake(t *testing.T) {
	service := must(wecom.Kind().Open(channel.Settings{Keys: map[string]string{
		"corp_id": "wx5823bf96d3bd56c7", "agent_id": "1", "token": "QDG6eK", "aes_key": "jWmYm7qr5nMoAUwZRjGtBxmz3KA1tkAj3ykkR6q2B2C",
	}}))
	query := url.Values{
		"timestamp": {"1409659589"}, "nonce": {"263014780"}, "msg_signature": {"5c45ff5e21c57e6ad56bac8758b79b1d9ac89fd3"},
		"echostr": {"P9nAzCzyDtyTWESHep1vC5X9xho/qYX3Zpb4yKa9SKld1DsH3Iyt3tP3zNdtp+4RPcs8TgAE7OaBO+FZXvnaqQ=="},
	}
	got, err := service.(channel.Receiver).Receive(httptest.NewRequest(http.MethodGet, "/?"+query.Encode(), nil), nil, nil)
	if string(got) != "1616140317555161061" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestDingTalksPublishedEvent(t *testing.T) {
	keys := map[string]string{"token": "mryue", "aes_key": "Yue0EfdN5900c1ce5cf6A152c63DDe1808a60c5ecd7"}
	const receiver = "ding6ccabc44d2c8d38b"
	w := parallelWorld(t, func(t testing.TB) *ct.Fake {
		f := chats["dingtalk"](t)
		f.Settings = strings.Replace(f.Settings, "ding1", receiver, 1)
		return f
	}, ", token: "+keys["token"]+", aes_key: "+keys["aes_key"])
	answer := ct.Parse(w.fake.Post("?signature=03044561471240d4a14bb09372dfcfd4fd0e40cb&timestamp=1608001896814&nonce=WL4PK6yA",
		`{"encrypt":"0vJiX6vliEpwG3U45CtXqi+m8PXbQRARJ8p8BbDuD1EMTDf0jKpQ79QS93qEk7XHpP6u+oTTrd15NRPvNvmBKyDCYxxOK+HZeKju4yhELOFchzNukR+t8SB/qk4ROMu3"}`))
	got, err := must(envelope.NewBox(keys, receiver)).Open(answer.Text("msg_signature"), answer.Text("timeStamp"), answer.Text("nonce"), answer.Text("encrypt"))
	if string(got) != "success" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWebhookSecrets(t *testing.T) {
	key := []byte("\x31\xf2\x90\xf6\xbf\x06\x29\x8a\xab\x4f\x08\xd4\x3c\x3f\x08\x2c\xf6\x48\xa3\x62\xda\x2d\xa4\xb0")
	body := []byte(`{"test": 2432232314}`)
	if got := signature.Sign(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", body); got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Errorf("the published sample is signed %s", got)
	}
	for secret, key := range map[string][]byte{"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw": key, "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw": key, "a pass-phrase": []byte("a pass-phrase")} {
		f := ct.New(t)
		f.Handle("POST /", func(c ct.Call) (int, any) {
			if c.Header.Get("Webhook-Signature") != signature.Sign(key, c.Header.Get("Webhook-Id"), c.Header.Get("Webhook-Timestamp"), c.Raw) {
				return http.StatusUnauthorized, nil
			}
			return http.StatusOK, nil
		})
		service := must(webhook.Kind().Open(channel.Settings{Keys: map[string]string{"url": f.URL, "secret": secret}}))
		if _, err := service.Send(t.Context(), channel.Address{}, channel.Card{Key: "k", Event: body}); err != nil {
			t.Errorf("%s: %v", secret, err)
		}
	}
}

func TestAnEvictedTelegramPollerWaitsItsTurn(t *testing.T) {
	f := ct.New(t)
	f.Handle("POST /", func(ct.Call) (int, any) {
		return http.StatusConflict, ct.Object{"ok": false, "error_code": 409, "description": "Conflict: terminated by other getUpdates request"}
	})
	service := must(telegram.Kind().Open(channel.Settings{Keys: map[string]string{"api_url": f.URL, "bot_token": "1:a"}}))
	err := service.(channel.Listener).Listen(t.Context(), nil)
	if failure, ok := errors.AsType[*channel.Failure](err); !ok || failure.After != 45*time.Second {
		t.Errorf("got %#v", err)
	}
}

func TestMistakesInTheSettingsNameTheirLine(t *testing.T) {
	const hook = "type: webhook\n    url: http://127.0.0.1/\n    "
	for text, want := range map[string]string{
		"type: irc":                          ":2: channels[0].type: unknown channel type",
		"type: slack":                        "needs `bot_token`",
		"type: webhook\n    url: there":      ":3: channels[0].url: is not a web address",
		hook + "secrt: x":                    ":4: channels[0].secrt: unknown key",
		hook + "secret: whsec_!":             ":4: channels[0].secret: what follows whsec_ must be base64",
		hook + "locale: fr":                  ":4: channels[0].locale",
		hook + "min_risk: severe":            ":4: channels[0].min_risk",
		hook + "to: [a]":                     ":4: channels[0].to: a channel of the type webhook has no rooms",
		hook + "events: [approval.approved]": ":4: channels[0].events[0]: \"approval.approved\" is never sent",
		hook + "routes:\n      - {}\n      - rules: no-such": ":6: channels[0].routes[1].rules: there is no rule",
		hook + "form: true": "`form_template`",
	} {
		path := filepath.Join(t.TempDir(), "fermata.yaml")
		must(0, os.WriteFile(path, []byte("channels:\r\n  - "+text), 0o600))
		f, err := settings.Load(path)
		if err == nil {
			err = builtin.Check(path, f)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
