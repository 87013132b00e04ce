// Package webhook posts events to a program, signed as Standard Webhooks.
package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

// Kind describes the channel.
func Kind() channel.Kind {
	return channel.Kind{Type: "webhook", Open: open, Keys: []channel.Key{
		{Name: "url", Ask: "The address to post to", Required: true, Secret: true},
		{Name: "secret", Ask: "The signing secret (whsec_…; empty to make one)", Secret: true, Make: newSecret},
	}}
}

func newSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

type service struct {
	url string
	key []byte
}

func open(s channel.Settings) (channel.Service, error) {
	secret, prefixed := strings.CutPrefix(s.Keys["secret"], "whsec_")
	key, err := base64.StdEncoding.DecodeString(secret)
	if prefixed && (err != nil || len(key) == 0) {
		return nil, wire.FieldErrorf("/secret", "what follows whsec_ must be base64; make one with `openssl rand -base64 32`")
	} else if err != nil {
		key = []byte(secret) // a passphrase is its own key
	}
	return &service{s.Keys["url"], key}, nil
}

func (*service) Traits() channel.Traits { return channel.Traits{Events: true} }

// Sign returns the value of the webhook-signature header.
func Sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (s *service) Send(ctx context.Context, _ channel.Address, c channel.Card) (string, error) {
	id, timestamp := "msg_"+c.Key, strconv.FormatInt(time.Now().Unix(), 10)
	header := []string{"Content-Type", "application/json", "Webhook-Id", id, "Webhook-Timestamp", timestamp}
	if len(s.key) > 0 {
		header = append(header, "Webhook-Signature", Sign(s.key, id, timestamp, c.Event))
	}
	a, err := remote.Call(ctx, http.MethodPost, s.url, c.Event, header...)
	if err != nil || a.OK() {
		return id, err
	}
	// A receiver that is being deployed may say anything. Only 410 means "stop".
	f := a.Failf("the receiver answered HTTP %d", a.Status)
	f.Permanent = a.Status == http.StatusGone
	return "", f
}
