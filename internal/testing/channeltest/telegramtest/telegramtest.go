// Package telegramtest is a fake of Telegram's Bot API.
package telegramtest

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"
	"unicode/utf16"

	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
)

const token = "123:" + ct.Secret

func refuse(text string) (int, any) {
	return http.StatusBadRequest, ct.Object{"ok": false, "error_code": 400, "description": "Bad Request: " + text}
}

func accept(result any) (int, any) { return http.StatusOK, ct.Object{"ok": true, "result": result} }

func read(c ct.Call) (m ct.Message, ok bool) {
	m = ct.Message{To: c.Text("chat_id"), Text: c.Text("text")}
	live := utf16.Encode([]rune(m.Text))
	ok = len(live) > 0 && len(live) <= 4096 && c.Text("parse_mode") == ""
	for _, e := range slices.Backward(c.List("entities")) {
		offset, _ := strconv.Atoi(e.Text("offset"))
		length, _ := strconv.Atoi(e.Text("length"))
		if ok = ok && offset+length <= len(live); ok && e.Text("type") == "pre" {
			live = slices.Delete(live, offset, offset+length)
		}
	}
	m.Markup = string(utf16.Decode(live))
	for _, row := range c.List("reply_markup.inline_keyboard") {
		for _, b := range row.List("") {
			m.Buttons, ok = append(m.Buttons, b.Text("callback_data")), ok && len(b.Text("callback_data")) <= 64
		}
	}
	return m, ok
}

// New starts a bot. Its chats' ids are numbers.
func New(t testing.TB) *ct.Fake {
	f := ct.New(t)
	f.Settings = "type: telegram, api_url: '" + f.URL + "', bot_token: '" + token + "'"
	f.Throttle = func(w http.ResponseWriter) {
		http.Error(w, `{"ok":false,"error_code":429,"description":"Too Many Requests","parameters":{"retry_after":60}}`, http.StatusTooManyRequests)
	}
	route := "POST /bot" + token + "/"
	f.HandleMessages(route+"sendMessage", refuse, func(c ct.Call) (int, any) {
		m, ok := read(c)
		if !ok {
			return refuse("message is too long")
		}
		return accept(ct.Object{"message_id": json.Number(f.Add(m).Ref), "chat": ct.Object{"id": json.Number(m.To)}})
	})
	f.HandleMessages(route+"editMessageText", refuse, func(c ct.Call) (int, any) {
		m, ok := read(c)
		old := f.Find(c.Text("message_id"))
		if !ok || old == nil || old.To != m.To {
			return refuse("message to edit not found")
		} else if old.Text == m.Text {
			return refuse("message is not modified")
		}
		old.Text, old.Markup, old.Buttons = m.Text, m.Markup, m.Buttons
		return accept(true)
	})

	// One update at a time is offered until a higher offset confirms it.
	var toast string
	var update ct.Object
	var id int
	offered, confirmed := make(chan struct{}, 1), make(chan struct{}, 1)
	f.Handle(route+"answerCallbackQuery", func(c ct.Call) (int, any) {
		toast = c.Text("text")
		return accept(true)
	})
	f.Handle(route+"getUpdates", func(c ct.Call) (int, any) {
		if offset, _ := strconv.Atoi(c.Text("offset")); update != nil && offset > id {
			update = nil
			confirmed <- struct{}{}
		}
		if update == nil && c.Text("timeout") != "0" {
			f.Unlock()
			select {
			case <-offered:
			case <-c.Context().Done():
			}
			f.Lock()
		}
		if update == nil {
			return accept([]any{})
		}
		return accept([]any{update})
	})
	f.Send = func(a ct.Act) (answer string) {
		from, chat := ct.Object{"id": json.Number(a.From)}, ct.Object{"id": json.Number(cmp.Or(a.Room, a.From)), "type": "private"}
		if a.Room != "" {
			chat["type"] = "supergroup"
		}
		m := ct.Object{"message_id": json.Number(a.ID), "from": from, "chat": chat, "text": a.Text, "date": a.At.Unix()}
		if a.ReplyTo != "" {
			m["reply_to_message"] = ct.Object{"message_id": json.Number(a.ReplyTo), "chat": chat}
		}
		if maps.Copy(m, a.Extra); a.Foreign {
			m["sender_chat"] = chat
		}
		f.With(func() {
			id, toast = id+1, ""
			if update = (ct.Object{"update_id": id, "message": m}); a.Pressed {
				update = ct.Object{"update_id": id, "callback_query": ct.Object{"id": a.ID, "from": from, "data": a.Text}}
			}
		})
		select {
		case offered <- struct{}{}:
		default:
		}
		select {
		case <-confirmed:
		case <-time.After(20 * time.Second):
			t.Fatal("the gate did not confirm an update")
		}
		f.With(func() { answer = toast })
		return answer
	}
	return f
}
