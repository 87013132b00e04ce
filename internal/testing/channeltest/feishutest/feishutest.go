// Package feishutest is a fake of Feishu.
package feishutest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/fermata-gate/fermata/internal/server/channel/envelope"
	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
)

const appID, appSecret, encryptKey = "cli_1", "app" + ct.Secret, "key" + ct.Secret

func fail(code int, text string) (int, any) {
	return http.StatusBadRequest, ct.Object{"code": code, "msg": text}
}

func accept(data ct.Object) (int, any) { return http.StatusOK, ct.Object{"code": 0, "data": data} }

func read(c ct.Call) (m ct.Message, ok bool) {
	card := ct.Parse(c.Text("content"))
	m = ct.Message{To: c.Text("receive_id"), Text: card.Text("header.title.content")}
	for _, e := range card.List("body.elements") {
		if m.Text += "\n" + e.Text("text.content"); e.Text("text.tag") != "plain_text" {
			m.Markup += e.Text("text.content") + e.Text("content")
		}
		for _, column := range e.List("columns") {
			b := column.List("elements")[0].List("behaviors")[0]
			if m.Text += b.Text("default_url"); b.Text("type") == "callback" {
				m.Buttons = append(m.Buttons, b.Text("value.say"))
			}
		}
	}
	return m, len(c.Raw) <= 30<<10 && card.Text("config.update_multi") == "true" && len(c.Text("uuid")) <= 50
}

type fake struct{ *ct.Fake }

func (f fake) guard(h ct.Handler) ct.Handler {
	return func(c ct.Call) (int, any) {
		if !f.Valid(strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer ")) {
			return fail(99991663, "Invalid access token for authorization")
		}
		return h(c)
	}
}

// New starts a tenant that uses the long connection.
func New(t testing.TB) *ct.Fake { return start(t, false) }

// NewSigned starts a tenant that sends callbacks.
func NewSigned(t testing.TB) *ct.Fake { return start(t, true) }

func start(t testing.TB, signed bool) *ct.Fake {
	f := fake{ct.New(t)}
	f.Signed, f.Settings = signed, "type: feishu, form_template: T, api_url: '"+f.URL+"', app_id: "+appID+", app_secret: "+appSecret
	if signed {
		f.Settings += ", verification_token: v" + ct.Secret + ", encrypt_key: " + encryptKey
	}
	f.Throttle = func(w http.ResponseWriter) {
		w.Header().Del("Retry-After")
		w.Header().Set("X-Ogw-Ratelimit-Reset", "60")
		http.Error(w, `{"code":99991400,"msg":"request trigger frequency limit"}`, http.StatusBadRequest)
	}
	socket := f.Socket("")
	f.Handle("POST /callback/ws/endpoint", func(c ct.Call) (int, any) {
		if c.Text("AppSecret") != appSecret {
			return fail(10014, "app secret invalid")
		}
		return accept(ct.Object{"URL": socket + "?service_id=7&ticket=" + f.Issue(), "ClientConfig": ct.Object{"PingInterval": 120}})
	})
	f.Handle("POST /open-apis/auth/v3/tenant_access_token/internal", func(c ct.Call) (int, any) {
		if c.Text("app_id") != appID || c.Text("app_secret") != appSecret {
			return fail(10014, "app secret invalid")
		}
		return http.StatusOK, ct.Object{"code": 0, "tenant_access_token": f.Issue(), "expire": 7200}
	})
	f.Handle("POST /open-apis/contact/v3/users/batch_get_id", f.guard(func(c ct.Call) (int, any) {
		return accept(ct.Object{"user_list": []ct.Object{{"user_id": f.Directory[c.List("emails")[0].Text("")]}}})
	}))
	refuse := func(text string) (int, any) { return fail(230002, text) }
	f.HandleMessages("POST /open-apis/im/v1/messages", refuse, f.guard(func(c ct.Call) (int, any) {
		m, ok := read(c)
		if m.Ref = "om_" + c.Text("uuid"); !ok {
			return fail(230025, "the message is too long")
		} else if f.Find(m.Ref) == nil {
			f.Add(m)
		}
		return accept(ct.Object{"message_id": m.Ref})
	}))
	f.HandleMessages("PATCH /open-apis/im/v1/messages/{id}", refuse, f.guard(func(c ct.Call) (int, any) {
		m, ok := read(c)
		old := f.Find(c.PathValue("id"))
		if !ok || old == nil {
			return fail(230099, "bad card")
		}
		old.Text, old.Markup, old.Buttons = m.Text, m.Markup, m.Buttons
		return accept(nil)
	}))
	f.approvals()
	f.Send = f.send
	f.Prompt = func(form string) {
		f.push(ct.Object{"uuid": "1", "type": "event_callback", "event": ct.Object{"type": "approval_instance", "instance_code": form, "operate_time": 1}}, encryptKey)
	}
	return f.Fake
}

func (f fake) approvals() {
	const base = " /open-apis/approval/v4/"
	f.Handle("GET"+base+"approvals/T", f.guard(func(ct.Call) (int, any) {
		return accept(ct.Object{"form": `[{"id":"w1","type":"textarea"}]`, "node_list": []ct.Object{{"node_id": "start"}, {"node_id": "n1", "need_approver": true}}})
	}))
	f.Handle("POST"+base+"approvals/T/subscribe", f.guard(func(ct.Call) (int, any) { return accept(nil) }))
	f.Handle("POST"+base+"instances", f.guard(func(c ct.Call) (int, any) {
		widget, node := ct.Parse(c.Text("form")).List("")[0], c.List("node_approver_open_id_list")[0]
		if f.Form(c.Text("uuid")) != nil {
			return fail(60012, "uuid conflict")
		} else if widget.Text("id") != "w1" || node.Text("key") != "n1" || c.Text("open_id") == "" {
			return fail(1390001, "param is invalid")
		}
		return accept(ct.Object{"instance_code": f.Open(ct.Form{Key: c.Text("uuid"), Submitter: c.Text("open_id"), Text: widget.Text("value")}, node.List("value"))})
	}))
	f.Handle("GET"+base+"instances/{id}", f.guard(func(c ct.Call) (int, any) {
		form := f.Form(c.PathValue("id"))
		if form == nil {
			return fail(1390003, "instance code not found")
		}
		timeline := []ct.Object{{"type": "START", "open_id": form.Submitter}}
		for _, s := range form.Steps {
			kind := map[ct.Status]string{ct.Agreed: "PASS", ct.Refused: "REJECT", ct.Transferred: "TRANSFER", ct.Added: "ADD_APPROVER"}[s.Status]
			if s.Automatic {
				kind = "REMOVE_REPEAT"
			}
			ext := ct.Quote(ct.Object{"open_id_list": strings.Fields(s.To)})
			timeline = append(timeline, ct.Object{"type": kind, "open_id": s.By, "comment": s.Comment, "ext": ext})
		}
		var tasks []ct.Object
		for _, s := range form.Tasks() {
			tasks = append(tasks, ct.Object{"open_id": s.By})
		}
		if form.Status == ct.Agreed && len(form.Steps) == 0 {
			timeline = append(timeline, ct.Object{"type": "AUTO_PASS", "open_id": ""})
		}
		status := []string{"PENDING", "APPROVED", "REJECTED", "CANCELED"}[form.Status]
		return accept(ct.Object{"instance_code": form.Ref, "status": status, "timeline": timeline, "task_list": tasks})
	}))
	f.Handle("POST"+base+"instances/cancel", f.guard(func(c ct.Call) (int, any) {
		form := f.Form(c.Text("instance_code"))
		if form == nil || form.Submitter != c.Text("user_id") || form.Status != ct.Running {
			return fail(1390001, "param is invalid")
		}
		form.Status = ct.Withdrawn
		return accept(nil)
	}))
}

func (f fake) send(a ct.Act) string {
	header, key := ct.Object{"event_id": a.ID, "app_id": appID, "event_type": "card.action.trigger", "create_time": fmt.Sprint(a.At.UnixMicro())}, encryptKey
	event := ct.Object{"operator": ct.Object{"open_id": a.From}, "action": ct.Object{"value": ct.Object{"say": a.Text}}}
	if !a.Pressed {
		m := ct.Object{"message_id": a.ID, "parent_id": a.ReplyTo, "chat_id": cmp.Or(a.Room, "oc_p"), "chat_type": "p2p", "create_time": fmt.Sprint(a.At.UnixMilli())}
		if a.Room != "" {
			m["chat_type"], a.Text = "group", "@_user_1 "+a.Text
		}
		m["content"], header["event_type"] = ct.Quote(ct.Object{"text": a.Text}), "im.message.receive_v1"
		event = ct.Object{"sender": ct.Object{"sender_type": "user", "sender_id": ct.Object{"open_id": a.From}}, "message": m}
	}
	if a.Foreign {
		header["app_id"] = "cli_2"
	} else if a.Forged {
		key = "another"
	}
	return ct.Parse(f.push(ct.Object{"schema": "2.0", "header": header, "event": event}, key)).Text("toast.content")
}

func bytesField(tag byte, data []byte) []byte {
	return append(binary.AppendUvarint([]byte{tag<<3 | 2}, uint64(len(data))), data...)
}

// push returns the gate's answer. Over the socket, an event goes in two frames, the second first.
func (f fake) push(event ct.Object, signingKey string) string {
	plain := []byte(ct.Quote(event))
	if f.Signed {
		iv := []byte("0123456789abcdef")
		body := ct.Quote(ct.Object{"encrypt": slices.Concat(iv, envelope.Encrypt(sha256.Sum256([]byte(encryptKey)), iv, plain, 16))})
		signature := fmt.Sprintf("%x", sha256.Sum256([]byte("1n"+signingKey+body)))
		return f.Post("", body, "X-Lark-Request-Timestamp", "1", "X-Lark-Request-Nonce", "n", "X-Lark-Signature", signature)
	}
	required := []byte{1 << 3, 0, 2 << 3, 0, 3 << 3, 7, 4 << 3, 1}
	var frames [][]byte
	for seq, part := range [][]byte{plain[:20], plain[20:]} {
		frame := slices.Clone(required)
		for _, h := range [][2]string{{"type", "event"}, {"message_id", "m"}, {"sum", "2"}, {"seq", fmt.Sprint(seq)}} {
			frame = append(frame, bytesField(5, slices.Concat(bytesField(1, []byte(h[0])), bytesField(2, []byte(h[1]))))...)
		}
		frames = slices.Insert(frames, 0, append(frame, bytesField(8, part)...))
	}
	reply := f.Exchange(websocket.MessageBinary, frames...)
	_, payload, ok := bytes.Cut(reply, []byte(`{"code":200,`))
	if !ok || !bytes.HasPrefix(reply, required) || !bytes.Contains(reply, []byte("biz_rt")) {
		f.T.Errorf("the acknowledgement is %q", reply)
	}
	answer, _ := base64.StdEncoding.DecodeString(ct.Parse("{" + string(payload)).Text("data"))
	return string(answer)
}
