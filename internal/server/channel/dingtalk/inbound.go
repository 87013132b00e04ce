package dingtalk

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

const (
	clickTopic   = "/v1.0/card/instances/callback"
	messageTopic = "/v1.0/im/bot/messages/get"
)

type frame struct {
	Type    string `json:"type"`
	Headers struct {
		Topic string `json:"topic"`
		ID    string `json:"messageId"`
	} `json:"headers"`
	Data string `json:"data"`
}

// Listen is the only way in for clicks and replies: over HTTP, DingTalk does not sign their bodies.
func (s *service) Listen(ctx context.Context, in channel.Inbox) error {
	var opened struct {
		Endpoint string `json:"endpoint"`
		Ticket   string `json:"ticket"`
	}
	asking, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	if err := s.do(asking, http.MethodPost, "/gateway/connections/open", remote.Object{
		"clientId": s.id, "clientSecret": s.secret, "ua": "fermata",
		"subscriptions": []remote.Object{{"type": "EVENT", "topic": "*"}, {"type": "CALLBACK", "topic": clickTopic}, {"type": "CALLBACK", "topic": messageTopic}},
	}, &opened); err != nil {
		return err
	}
	socket, err := remote.Dial(ctx, opened.Endpoint+"?ticket="+url.QueryEscape(opened.Ticket))
	if err != nil {
		return err
	}
	defer socket.Close()
	socket.KeepAlive()
	in.Connected()
	for {
		data, err := socket.Read(0)
		if err != nil {
			return err
		}
		var f frame
		if err := wire.Unmarshal(data, &f); err != nil {
			return err
		} else if f.Type == "SYSTEM" && f.Headers.Topic == "disconnect" {
			return nil
		}
		if err := socket.Write(remote.Object{
			"code": http.StatusOK, "message": "OK", "data": s.take(ctx, f, in),
			"headers": remote.Object{"messageId": f.Headers.ID, "contentType": "application/json"},
		}); err != nil {
			return err
		}
	}
}

// take returns the data of the reply to a frame.
func (s *service) take(ctx context.Context, f frame, in channel.Inbox) string {
	switch f.Type {
	case "SYSTEM":
		return f.Data // a ping wants its own data back
	case "EVENT":
		if formChanged(ctx, []byte(f.Data), in) != nil {
			return `{"status":"LATER"}`
		}
		return `{"status":"SUCCESS"}`
	}
	// User ids are unique only within an organisation. DingTalk never resends these, so an error cannot be passed on.
	if m, corp := f.message(); corp == s.corp {
		_, _ = in.Take(ctx, m)
	}
	if f.Headers.Topic == clickTopic {
		return `{"response":{}}`
	}
	return `{"response":null}`
}

func (f frame) message() (m channel.Message, corp string) {
	var data struct {
		Corp    string `json:"corpId"`
		User    string `json:"userId"`
		Content any    `json:"content"`

		ID         string `json:"msgId"`
		Sender     string `json:"senderStaffId"`
		SenderCorp string `json:"senderCorpId"`
		Room       string `json:"conversationId"`
		RoomType   string `json:"conversationType"`
		At         int64  `json:"createAt"`
		Text       struct {
			Content string `json:"content"`
			IsReply bool   `json:"isReplyMsg"`
		} `json:"text"`
	}
	if wire.Unmarshal([]byte(f.Data), &data) != nil {
		return m, ""
	}
	if content, _ := data.Content.(string); f.Headers.Topic == clickTopic {
		var click struct {
			Private struct {
				Params map[string]string `json:"params"`
			} `json:"cardPrivateData"`
		}
		_ = wire.Unmarshal([]byte(content), &click) // a click on another template's card has no such parameter
		return channel.Message{ID: f.Headers.ID, From: data.User, Text: click.Private.Params["say"], Pressed: true}, data.Corp
	}
	m = channel.Message{ID: data.ID, From: data.Sender, Text: data.Text.Content, At: time.UnixMilli(data.At)}
	if data.RoomType != "1" {
		m.Room = data.Room
	}
	if data.Text.IsReply {
		m.ReplyTo = channel.UnknownRef
	}
	return m, data.SenderCorp
}

func formChanged(ctx context.Context, event []byte, in channel.Inbox) error {
	var e struct {
		Instance string `json:"processInstanceId"`
	}
	_ = wire.Unmarshal(event, &e) // other events name no form
	return in.FormChanged(ctx, e.Instance)
}

// Receive takes events, whose bodies are signed, for an app that has them pushed over HTTP.
func (s *service) Receive(r *http.Request, body []byte, in channel.Inbox) ([]byte, error) {
	var sealed struct {
		Encrypt string `json:"encrypt"`
	}
	_ = wire.Unmarshal(body, &sealed) // if this fails, so does the signature check
	q := r.URL.Query()
	timestamp, nonce := cmp.Or(q.Get("timeStamp"), q.Get("timestamp")), q.Get("nonce")
	event, err := s.box.Open(cmp.Or(q.Get("msg_signature"), q.Get("signature")), timestamp, nonce, sealed.Encrypt)
	if err != nil {
		return nil, err
	}
	if err := formChanged(r.Context(), event, in); err != nil {
		return nil, err
	}
	answer := s.box.Seal([]byte("success"))
	return wire.Marshal(remote.Object{"msg_signature": s.box.Sign(timestamp, nonce, answer), "timeStamp": timestamp, "nonce": nonce, "encrypt": answer})
}
