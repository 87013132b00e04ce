// Package webhook posts events to a program, signed as Standard Webhooks.
package webhook

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"time"

	"github.com/fermata-gate/fermata/internal/core/signature"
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
	key, err := signature.Key(s.Keys["secret"])
	if err != nil {
		return nil, &wire.FieldError{Pointer: "/secret", Err: err}
	}
	return &service{s.Keys["url"], key}, nil
}

func (*service) Traits() channel.Traits { return channel.Traits{Events: true} }

func (s *service) Send(ctx context.Context, _ channel.Address, c channel.Card) (string, error) {
	id := "msg_" + c.Key
	a, err := remote.Call(ctx, http.MethodPost, s.url, c.Event, signature.Headers(s.key, id, time.Now(), c.Event)...)
	if err != nil || a.OK() {
		return id, err
	}
	// A receiver that is being deployed may say anything. Only 410 means "stop".
	f := a.Failf("the receiver answered HTTP %d", a.Status)
	f.Permanent = a.Status == http.StatusGone
	return "", f
}
