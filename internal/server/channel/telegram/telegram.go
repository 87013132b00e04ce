// Package telegram sends cards through a Telegram bot, and polls for the
// answers. Its webhooks sign nothing, so they are not used.
package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/remote"
)

// Kind describes the channel.
func Kind() channel.Kind {
	return channel.Kind{
		Type: "telegram", Rooms: "Group ids (-100…) that get every card",
		Keys: []channel.Key{
			{Name: "bot_token", Ask: "The bot's token, from @BotFather", Required: true, Secret: true},
			{Name: "api_url"},
		},
		Open: func(s channel.Settings) (channel.Service, error) {
			return &service{remote.Base(s, "api_url", "https://api.telegram.org") + "/bot" + s.Keys["bot_token"] + "/"}, nil
		},
	}
}

// conflictWait is how long to wait after another poller has taken the bot over, so
// that two replicas do not keep evicting each other. Telegram keeps a click for 150 seconds.
const conflictWait = 45 * time.Second

type service struct{ url string }

// Traits leave a quarter of a message's 4,096 characters to the title, status and link.
func (*service) Traits() channel.Traits {
	return channel.Traits{
		Call: 1800, Facts: 1200, Part: 3800, Chat: true, Buttons: true,
		SetupHint: "another program may be taking this bot's updates; give Fermata a bot of its own",
	}
}

func (s *service) call(ctx context.Context, method string, in remote.Object, out any) error {
	a, err := remote.Call(ctx, http.MethodPost, s.url+method, in)
	if err != nil {
		return err
	}
	var reply struct {
		OK          bool            `json:"ok"`
		Result      json.RawMessage `json:"result"`
		Description string          `json:"description"`
		Parameters  struct {
			RetryAfter int   `json:"retry_after"`
			MigrateTo  int64 `json:"migrate_to_chat_id"`
		} `json:"parameters"`
	}
	if err := a.Decode(&reply); err != nil {
		return err
	}
	var hint string
	wait := time.Duration(reply.Parameters.RetryAfter) * time.Second
	switch {
	case reply.OK && out != nil:
		return wire.Unmarshal(reply.Result, out)
	case reply.OK, strings.Contains(reply.Description, "message is not modified"):
		return nil
	case reply.Parameters.MigrateTo != 0:
		hint = fmt.Sprintf(": put the group's new id, %d, in `to`", reply.Parameters.MigrateTo)
	case a.Status == http.StatusUnauthorized, a.Status == http.StatusNotFound:
		hint = ": check `bot_token`"
	case a.Status == http.StatusForbidden, strings.Contains(reply.Description, "chat not found"):
		hint = ": add the bot to the group, or write to it first"
	case a.Status == http.StatusConflict:
		hint, wait = ": another replica or program is polling this bot, or it has a webhook", conflictWait
	}
	f := a.Failf("Telegram says %q%s", reply.Description, hint)
	f.After = max(f.After, wait)
	return f
}

func utf16Len(s string) int { return len(utf16.Encode([]rune(s))) }

// content marks all but our own title and link as preformatted, where nothing is a mention or a link.
func content(chat string, c channel.Card) remote.Object {
	var text string
	entities, row := []remote.Object{}, []remote.Object{}
	for _, part := range []struct{ text, entity string }{{c.Title, "bold"}, {c.Call, "pre"}, {c.Facts, "pre"}, {c.Status, "pre"}, {c.Link, ""}} {
		if part.text == "" {
			continue
		} else if text != "" {
			text += "\n"
		}
		if part.entity != "" {
			entities = append(entities, remote.Object{"type": part.entity, "offset": utf16Len(text), "length": utf16Len(part.text)})
		}
		text += part.text
	}
	keyboard := [][]remote.Object{}
	for _, b := range c.Buttons {
		row = append(row, remote.Object{"text": b.Label, "callback_data": b.Value})
		keyboard = [][]remote.Object{row}
	}
	return remote.Object{
		"chat_id": chat, "text": text, "entities": entities,
		"link_preview_options": remote.Object{"is_disabled": true}, "reply_markup": remote.Object{"inline_keyboard": keyboard},
	}
}

type peer struct {
	ID   int64  `json:"id"`
	Type string `json:"type"`
	Bot  bool   `json:"is_bot"`
}

func (p peer) String() string { return strconv.FormatInt(p.ID, 10) }

type message struct {
	ID         int64    `json:"message_id"`
	From       peer     `json:"from"`
	Chat       peer     `json:"chat"`
	SenderChat *peer    `json:"sender_chat"`
	Date       int64    `json:"date"`
	Text       string   `json:"text"`
	ReplyTo    *message `json:"reply_to_message"`
	// ReplyElsewhere replaces ReplyTo in a reply to a message of another chat.
	ReplyElsewhere json.RawMessage `json:"external_reply"`
	// Forwarded or ViaBot is set if the sender did not write the text themselves.
	Forwarded json.RawMessage `json:"forward_origin"`
	ViaBot    *peer           `json:"via_bot"`
}

func (m *message) ref() string { return fmt.Sprintf("%d/%d", m.Chat.ID, m.ID) }

func (s *service) Send(ctx context.Context, to channel.Address, c channel.Card) (string, error) {
	var sent message
	err := s.call(ctx, "sendMessage", content(cmp.Or(to.Room, to.Account), c), &sent)
	return sent.ref(), err
}

func (s *service) Update(ctx context.Context, ref string, c channel.Card) error {
	chat, id, _ := strings.Cut(ref, "/")
	edit := content(chat, c)
	edit["message_id"] = json.RawMessage(id)
	return s.call(ctx, "editMessageText", edit, nil)
}

type update struct {
	ID      int64    `json:"update_id"`
	Message *message `json:"message"`
	Click   *struct {
		ID   string `json:"id"`
		From peer   `json:"from"`
		Data string `json:"data"`
	} `json:"callback_query"`
}

// Listen confirms an update, by asking for the next, only once it has been taken.
func (s *service) Listen(ctx context.Context, in channel.Inbox) error {
	for offset, wait := int64(0), 0; ; wait = 30 { // the first answer comes at once, and shows that we are heard
		polling, cancel := context.WithTimeout(ctx, time.Duration(wait)*time.Second+remote.Timeout)
		var updates []update
		err := s.call(polling, "getUpdates", remote.Object{"offset": offset, "timeout": wait, "allowed_updates": []string{"message", "callback_query"}}, &updates)
		if cancel(); err != nil {
			return err
		}
		in.Connected()
		offset = 0 // the earlier updates are confirmed now, and ids start again after a week without any
		for _, u := range updates {
			if err := s.take(ctx, u, in); err != nil {
				return err
			}
			offset = u.ID + 1
		}
	}
}

func (s *service) take(ctx context.Context, u update, in channel.Inbox) error {
	ctx, cancel := context.WithTimeout(ctx, remote.Timeout)
	defer cancel()
	if c := u.Click; c != nil {
		toast, err := in.Take(ctx, channel.Message{ID: c.ID, From: c.From.String(), Text: c.Data, Pressed: true, Toast: true})
		if err == nil { // the decision stands even if its pop-up fails
			_ = s.call(ctx, "answerCallbackQuery", remote.Object{"callback_query_id": c.ID, "text": redact.Clip(toast, 200)}, nil)
		}
		return err
	}
	m := u.Message
	if m == nil || m.From.Bot || m.SenderChat != nil || m.Forwarded != nil || m.ViaBot != nil {
		return nil
	}
	written := channel.Message{ID: m.ref(), From: m.From.String(), Text: m.Text, At: time.Unix(m.Date, 0)}
	if m.Chat.Type != "private" {
		written.Room = m.Chat.String()
	}
	if m.ReplyTo != nil {
		written.ReplyTo = m.ReplyTo.ref()
	} else if m.ReplyElsewhere != nil {
		written.ReplyTo = channel.UnknownRef
	}
	_, err := in.Take(ctx, written)
	return err
}
