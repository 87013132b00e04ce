// Package dingtalktest is a fake of DingTalk.
package dingtalktest

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
)

const clientID, clientSecret, corp = "ding1", "client" + ct.Secret, "dingcorp"

func fail(code, text string) (int, any) {
	return http.StatusBadRequest, ct.Object{"code": code, "message": text}
}

func refuse(text string) (int, any) { return fail("invalidParameter", text) }

type fake struct{ *ct.Fake }

func (f fake) guard(h ct.Handler) ct.Handler {
	return func(c ct.Call) (int, any) {
		if !f.Valid(c.Header.Get("X-Acs-Dingtalk-Access-Token")) {
			return fail("InvalidAuthentication", "the token has expired")
		}
		return h(c)
	}
}

func read(c ct.Call) (m ct.Message, ok bool) {
	v := c.At("cardData.cardParamMap")
	m.Ref, ok = c.Text("outTrackId"), true
	for _, name := range []string{"title", "call", "facts", "status", "link"} {
		m.Text, ok = m.Text+v.Text(name)+"\n", ok && len(v.Text(name)) <= 1024
	}
	for _, name := range []string{"approve", "reject"} {
		if v.Text(name) != "" {
			m.Buttons = append(m.Buttons, v.Text(name))
		}
	}
	return m, ok
}

// New starts an organisation that has a card template.
func New(t testing.TB) *ct.Fake {
	f := NewPlain(t)
	f.Settings += ", card_template: C"
	return f
}

// NewPlain starts an organisation that has none.
func NewPlain(t testing.TB) *ct.Fake {
	f := fake{ct.New(t)}
	f.Settings = "type: dingtalk, form_template: T, api_url: '" + f.URL + "', corp_id: " + corp + ", client_id: " + clientID + ", client_secret: " + clientSecret
	f.Throttle = func(w http.ResponseWriter) {
		w.Header().Del("Retry-After")
		http.Error(w, `{"code":"Forbidden.AccessDenied.QpsLimitForAppkeyAndApi"}`, http.StatusForbidden)
	}
	f.Refuse = func(code string) (int, any) { return fail(code, "refused") }
	socket := f.Socket("")
	f.Handle("POST /v1.0/gateway/connections/open", func(c ct.Call) (int, any) {
		if c.Text("clientSecret") != clientSecret || len(c.List("subscriptions")) != 3 {
			return refuse("authFailed")
		}
		return http.StatusOK, ct.Object{"endpoint": socket, "ticket": f.Issue()}
	})
	f.Handle("POST /v1.0/oauth2/accessToken", func(c ct.Call) (int, any) {
		if c.Text("appKey") != clientID || c.Text("appSecret") != clientSecret {
			return fail("invalidClientIdOrSecret", "wrong secret")
		}
		return http.StatusOK, ct.Object{"accessToken": f.Issue(), "expireIn": 7200}
	})
	text := f.guard(func(c ct.Call) (int, any) {
		m := ct.Message{To: c.Text("openConversationId"), Text: ct.Parse(c.Text("msgParam")).Text("content")}
		for _, id := range c.List("userIds") {
			m.To = id.Text("")
		}
		if c.Text("msgKey") != "sampleText" {
			m.Markup = m.Text
		}
		return http.StatusOK, ct.Object{"processQueryKey": f.Add(m).Ref}
	})
	f.HandleMessages("POST /v1.0/robot/oToMessages/batchSend", refuse, text)
	f.HandleMessages("POST /v1.0/robot/groupMessages/send", refuse, text)
	created := map[string]ct.Message{}
	deliver := func(c ct.Call) []ct.Object {
		m, ok := created[c.Text("outTrackId")]
		space, to, _ := strings.Cut(strings.TrimPrefix(c.Text("openSpaceId"), "dtv1.card//"), ".")
		model := map[string]string{"IM_ROBOT": "imRobot", "IM_GROUP": "imGroup"}[space]
		if ok = ok && c.Text(model+"OpenDeliverModel.robotCode") == clientID; ok && f.Find(m.Ref) == nil {
			m.To = to
			f.Add(m)
		}
		return []ct.Object{{"success": ok}}
	}
	f.HandleMessages("POST /v1.0/card/instances/createAndDeliver", refuse, f.guard(func(c ct.Call) (int, any) {
		m, ok := read(c)
		if _, exists := created[m.Ref]; exists {
			return fail("param.cardAlreadyExist", "the card exists")
		} else if ok && c.Text("callbackType") == "STREAM" {
			created[m.Ref] = m
		}
		return http.StatusOK, ct.Object{"success": true, "result": ct.Object{"deliverResults": deliver(c)}}
	}))
	f.HandleMessages("POST /v1.0/card/instances/deliver", refuse, f.guard(func(c ct.Call) (int, any) {
		return http.StatusOK, ct.Object{"success": true, "result": deliver(c)}
	}))
	f.HandleMessages("PUT /v1.0/card/instances", refuse, f.guard(func(c ct.Call) (int, any) {
		m, ok := read(c)
		old := f.Find(m.Ref)
		if !ok || old == nil {
			return refuse("no such card")
		}
		old.Text, old.Buttons = m.Text, m.Buttons
		return http.StatusOK, ct.Object{"success": true}
	}))
	f.approvals()
	f.Send = f.send
	f.Prompt = func(form string) { f.push("EVENT", "*", "e", ct.Object{"processInstanceId": form, "type": "finish"}) }
	return f.Fake
}

func (f fake) approvals() {
	const base = " /v1.0/workflow/"
	f.Handle("GET"+base+"forms/schemas/processCodes", f.guard(func(ct.Call) (int, any) {
		field := ct.Object{"componentName": "TextareaField", "props": ct.Object{"label": "详情"}}
		return http.StatusOK, ct.Object{"result": ct.Object{"schemaContent": ct.Object{"items": []ct.Object{field}}}}
	}))
	f.Handle("POST"+base+"processInstances", f.guard(func(c ct.Call) (int, any) {
		value, step := c.List("formComponentValues")[0], c.List("approvers")[0]
		if value.Text("name") != "详情" || (step.Text("actionType") == "NONE") != (len(step.List("userIds")) == 1) {
			return refuse("the form does not fit its template")
		}
		return http.StatusOK, ct.Object{"instanceId": f.Open(ct.Form{Submitter: c.Text("originatorUserId"), Text: value.Text("value")}, step.List("userIds"))}
	}))
	f.Handle("POST"+base+"processes/instanceIds/query", f.guard(func(c ct.Call) (int, any) {
		var query struct{ NextToken int }
		if json.Unmarshal(c.Raw, &query) != nil {
			return refuse("nextToken must be a number")
		}
		// A page has one form, so that a client must follow the token, which comes as text.
		page := ct.Object{"list": f.Refs()[query.NextToken:]}
		if len(f.Refs()) > query.NextToken+1 {
			page = ct.Object{"list": f.Refs()[query.NextToken:][:1], "nextToken": strconv.Itoa(query.NextToken + 1)}
		}
		return http.StatusOK, ct.Object{"result": page}
	}))
	f.Handle("GET"+base+"processInstances", f.guard(func(c ct.Call) (int, any) {
		form := f.Form(c.URL.Query().Get("processInstanceId"))
		results := map[ct.Status]string{ct.Agreed: "AGREE", ct.Refused: "REFUSE", ct.Transferred: "REDIRECTED"}
		records, tasks := []ct.Object{{"type": "START_PROCESS_INSTANCE", "userId": form.Submitter, "date": "2022-08-31T11:52Z"}}, []ct.Object{}
		for _, s := range form.Steps {
			kind := "EXECUTE_TASK_NORMAL"
			switch {
			case s.Automatic:
				kind = "EXECUTE_TASK_AUTO"
			case s.Status == ct.Transferred:
				kind = "REDIRECT_TASK"
			case s.Status == ct.Added:
				kind = "APPEND_TASK_AFTER"
			}
			records = append(records, ct.Object{"type": kind, "userId": s.By, "result": results[s.Status], "remark": s.Comment})
		}
		for _, s := range form.Tasks() {
			tasks = append(tasks, ct.Object{"userId": s.By, "result": results[s.Status]})
		}
		return http.StatusOK, ct.Object{"success": "true", "result": ct.Object{
			"status": []string{"RUNNING", "COMPLETED", "COMPLETED", "TERMINATED"}[form.Status], "operationRecords": records, "tasks": tasks,
			"formComponentValues": []ct.Object{{"value": form.Text}},
		}}
	}))
	f.Handle("POST"+base+"processInstances/terminate", f.guard(func(c ct.Call) (int, any) {
		form := f.Form(c.Text("processInstanceId"))
		if form.Status != ct.Running || f.Now().Sub(form.Opened) < 15*time.Second {
			return fail("aflowProcessInstStatusException", "the instance cannot be terminated now")
		}
		form.Status = ct.Withdrawn
		return http.StatusOK, ct.Object{"success": true, "result": true}
	}))
}

func (f fake) send(a ct.Act) string {
	from := corp
	if a.Foreign {
		from = "another"
	}
	if a.Pressed {
		content := ct.Quote(ct.Object{"cardPrivateData": ct.Object{"params": ct.Object{"say": a.Text}}})
		f.push("CALLBACK", "/v1.0/card/instances/callback", a.ID, ct.Object{"corpId": from, "userId": a.From, "content": content})
		return ""
	}
	m := ct.Object{"msgId": a.ID, "senderStaffId": a.From, "senderCorpId": from, "conversationType": "1", "createAt": a.At.UnixMilli(), "text": ct.Object{"content": " " + a.Text}}
	if a.Room != "" {
		m["conversationType"], m["conversationId"] = "2", a.Room
	}
	f.push("CALLBACK", "/v1.0/im/bot/messages/get", a.ID, m)
	return ""
}

func (f fake) push(kind, topic, id string, data ct.Object) {
	frame := ct.Object{"type": kind, "headers": ct.Object{"topic": topic, "messageId": id}, "data": ct.Quote(data)}
	reply := ct.Parse(string(f.Exchange(websocket.MessageText, []byte(ct.Quote(frame)))))
	if reply.Text("code") != "200" || reply.Text("headers.messageId") != id {
		f.T.Errorf("the acknowledgement is %s", reply.Text(""))
	}
}
