package feishu

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"net/http"
	"time"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/envelope"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

type person struct {
	OpenID string `json:"open_id"`
}

// An event is either of Feishu's envelopes: approvals still come in the older one.
type event struct {
	Type      string `json:"type"`
	Token     string `json:"token"`
	Challenge string `json:"challenge"`
	Header    struct {
		ID    string `json:"event_id"`
		Type  string `json:"event_type"`
		AppID string `json:"app_id"`
		Time  string `json:"create_time"`
	} `json:"header"`
	Event struct {
		Instance string `json:"instance_code"`
		Operator person `json:"operator"`
		Action   struct {
			Value struct {
				Say string `json:"say"`
			} `json:"value"`
		} `json:"action"`
		Sender struct {
			ID   person `json:"sender_id"`
			Type string `json:"sender_type"`
		} `json:"sender"`
		Message struct {
			ID       string `json:"message_id"`
			Parent   string `json:"parent_id"`
			Chat     string `json:"chat_id"`
			ChatType string `json:"chat_type"`
			Content  string `json:"content"`
			Time     string `json:"create_time"`
		} `json:"message"`
	} `json:"event"`
}

// take returns the answer to an event. One that cannot be parsed is ignored.
func (s *service) take(ctx context.Context, data []byte, in channel.Inbox) ([]byte, error) {
	var e event
	var err error
	understood := wire.Unmarshal(data, &e) == nil
	switch m := e.Event.Message; {
	case !understood:
	case e.Event.Instance != "":
		err = in.FormChanged(ctx, e.Event.Instance)
	case e.Header.AppID != s.appID:
	case e.Header.Type == "card.action.trigger":
		// Its time is in microseconds, where other events' is in milliseconds.
		at := remote.Time(e.Header.Time[:min(len(e.Header.Time), 10)], time.Second)
		var toast string
		toast, err = in.Take(ctx, channel.Message{ID: e.Header.ID, From: e.Event.Operator.OpenID, Text: e.Event.Action.Value.Say, Pressed: true, Toast: true, At: at})
		if toast != "" {
			return wire.Marshal(remote.Object{"toast": remote.Object{"type": "info", "content": toast}})
		}
	case e.Header.Type == "im.message.receive_v1" && cmp.Or(e.Event.Sender.Type, "user") == "user":
		var content struct {
			Text string `json:"text"`
		}
		_ = wire.Unmarshal([]byte(m.Content), &content) // a picture has no text
		written := channel.Message{ID: m.ID, From: e.Event.Sender.ID.OpenID, Text: content.Text, ReplyTo: m.Parent, At: remote.Time(m.Time, time.Millisecond)}
		if m.ChatType != "p2p" {
			written.Room = m.Chat
		}
		_, err = in.Take(ctx, written)
	}
	return []byte("{}"), err
}

// decrypt opens the body of a callback.
func decrypt(key string, body []byte) ([]byte, error) {
	var sealed struct {
		Data []byte `json:"encrypt"`
	}
	if key == "" || wire.Unmarshal(body, &sealed) != nil || len(sealed.Data) < aes.BlockSize {
		return nil, channel.ErrForged
	}
	return envelope.Decrypt(sha256.Sum256([]byte(key)), sealed.Data[:aes.BlockSize], sealed.Data[aes.BlockSize:])
}

func equalSecrets(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func (s *service) Receive(r *http.Request, body []byte, in channel.Inbox) ([]byte, error) {
	if s.encryptKey == "" {
		return nil, errors.ErrUnsupported
	}
	sum := sha256.Sum256([]byte(r.Header.Get("X-Lark-Request-Timestamp") + r.Header.Get("X-Lark-Request-Nonce") + s.encryptKey + string(body)))
	data, err := decrypt(s.encryptKey, body)
	if err != nil {
		return nil, err
	}
	// Only the handshake is unsigned. Every failure gets the same answer, so that a forger learns nothing.
	var e event
	if wire.Unmarshal(data, &e) == nil && e.Type == "url_verification" && equalSecrets(e.Token, s.verificationToken) {
		return wire.Member("challenge", e.Challenge), nil
	}
	if !equalSecrets(r.Header.Get("X-Lark-Signature"), hex.EncodeToString(sum[:])) {
		return nil, channel.ErrForged
	}
	return s.take(r.Context(), data, in)
}
