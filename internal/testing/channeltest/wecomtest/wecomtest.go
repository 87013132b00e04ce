// Package wecomtest is a fake of WeCom.
package wecomtest

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/internal/server/channel/envelope"
	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
)

const corp, secret, token = "ww1", "corp" + ct.Secret, "token" + ct.Secret

var aesKey = strings.Repeat("k", 43)

func fail(code int, text string) (int, any) {
	return http.StatusOK, ct.Object{"errcode": code, "errmsg": text}
}

type fake struct{ *ct.Fake }

func (f fake) guard(h ct.Handler) ct.Handler {
	return func(c ct.Call) (int, any) {
		if token := c.URL.Query().Get("access_token"); f.Expired(token) {
			return fail(42001, "access_token expired")
		} else if !f.Valid(token) {
			return fail(40001, "invalid credential") // as for a wrong secret
		}
		return h(c)
	}
}

// New starts a company.
func New(t testing.TB) *ct.Fake {
	f := fake{ct.New(t)}
	f.Signed = true
	f.Refuse = func(code string) (int, any) { return http.StatusOK, ct.Object{"errcode": json.Number(code)} }
	f.Settings = fmt.Sprintf("type: wecom, form_template: T, api_url: '%s', corp_id: %s, agent_id: 1000002, secret: %s, token: %s, aes_key: %s", f.URL, corp, secret, token, aesKey)
	f.Throttle = func(w http.ResponseWriter) {
		w.Header().Del("Retry-After")
		fmt.Fprint(w, `{"errcode":45009,"errmsg":"api freq out of limit"}`)
	}
	f.Handle("GET /cgi-bin/gettoken", func(c ct.Call) (int, any) {
		if q := c.URL.Query(); q.Get("corpid") != corp || q.Get("corpsecret") != secret {
			return fail(40001, "invalid credential")
		}
		return http.StatusOK, ct.Object{"access_token": f.Issue(), "expires_in": 7200}
	})
	f.Handle("POST /cgi-bin/user/get_userid_by_email", f.guard(func(c ct.Call) (int, any) {
		if id := f.Directory[c.Text("email")]; id != "" {
			return http.StatusOK, ct.Object{"userid": id}
		}
		return fail(46004, "user no exist")
	}))
	links := regexp.MustCompile(`(?i)<a\s.*`)
	refuse := func(text string) (int, any) { return fail(60020, text) }
	recent := map[string][]time.Time{}
	f.HandleMessages("POST /cgi-bin/message/send", refuse, f.guard(func(c ct.Call) (int, any) {
		m, card := ct.Message{To: c.Text("touser") + c.Text("toparty"), Text: c.Text("text.content")}, c.At("template_card")
		m.Text = m.Text[:min(len(m.Text), 2048)]
		if m.Markup = links.FindString(m.Text); c.Text("msgtype") == "template_card" {
			m.Ref, m.Text = card.Text("task_id"), card.Text("main_title.title")+"\n"+card.Text("sub_title_text")+card.List("horizontal_content_list")[0].Text("url")
			for _, b := range card.List("button_list") {
				m.Buttons = append(m.Buttons, b.Text("key"))
			}
		}
		if f.Find(m.Ref) != nil {
			return fail(42014, "task_id has existed")
		}
		recent[m.To] = append(recent[m.To], f.Now())
		exceeds := func(limit int, period time.Duration) bool {
			times := recent[m.To]
			return len(times) > limit && f.Now().Sub(times[len(times)-limit-1]) < period
		}
		if exceeds(30, time.Minute) || exceeds(1000, time.Hour) {
			return fail(0, "ok") // the excess is dropped without a word
		}
		return http.StatusOK, ct.Object{"errcode": 0, "response_code": "code-" + f.Add(m).Ref}
	}))
	f.HandleMessages("POST /cgi-bin/message/update_template_card", refuse, f.guard(func(c ct.Call) (int, any) {
		m := f.Find(strings.TrimPrefix(c.Text("response_code"), "code-"))
		if m == nil || m.Buttons == nil { // a code works once
			return fail(40058, "invalid response_code")
		}
		m.Text, m.Buttons = m.Text+"\n"+c.Text("button.replace_name"), nil
		return fail(0, "ok")
	}))
	f.approvals()
	f.Send = func(a ct.Act) string {
		body := fmt.Sprintf("<Content>%s</Content><MsgId>%s</MsgId>", html.EscapeString(a.Text), a.ID)
		if a.Pressed {
			body = fmt.Sprintf("<Event>template_card_event</Event><EventKey>%s</EventKey><TaskId>%s</TaskId>", a.Text, a.ID)
		}
		f.push(fmt.Sprintf("<FromUserName>%s</FromUserName><CreateTime>%d</CreateTime>%s", a.From, a.At.Unix(), body), a)
		return ""
	}
	f.Prompt = func(form string) {
		f.push("<Event>sys_approval_change</Event><ApprovalInfo><SpNo>"+form+"</SpNo></ApprovalInfo>", ct.Act{})
	}
	return f.Fake
}

func (f fake) push(fields string, a ct.Act) {
	keys, receiver := map[string]string{"token": token, "aes_key": aesKey}, corp
	if a.Forged {
		keys["token"] = "another"
	} else if a.Foreign {
		receiver = "ww2"
	}
	box, _ := envelope.NewBox(keys, receiver)
	sealed := box.Seal([]byte("<xml>" + fields + "</xml>"))
	query := url.Values{"msg_signature": {box.Sign("1", "n", sealed)}, "timestamp": {"1"}, "nonce": {"n"}}
	f.Post("?"+query.Encode(), "<xml><Encrypt><![CDATA["+sealed+"]]></Encrypt></xml>")
}

func (f fake) approvals() {
	const base = "POST /cgi-bin/oa/"
	f.Handle(base+"gettemplatedetail", f.guard(func(ct.Call) (int, any) {
		return http.StatusOK, ct.Object{"template_content": ct.Object{"controls": []ct.Object{{"property": ct.Object{"control": "Textarea", "id": "c1"}}}}}
	}))
	f.Handle(base+"applyevent", f.guard(func(c ct.Call) (int, any) {
		control := c.List("apply_data.contents")[0]
		fits := len(c.List("summary_list")) <= 3
		for _, line := range c.List("summary_list") {
			fits = fits && utf8.RuneCountInString(line.List("summary_info")[0].Text("text")) <= 20
		}
		if !fits || control.Text("id") != "c1" || c.Text("use_template_approver") != "0" {
			return fail(301025, "get approval param error")
		}
		form := ct.Form{Submitter: c.Text("creator_userid"), Text: control.Text("value.text")}
		return http.StatusOK, ct.Object{"sp_no": f.Open(form, c.List("process.node_list")[0].List("userid"))}
	}))
	f.Handle(base+"getapprovalinfo", f.guard(func(c ct.Call) (int, any) {
		// A page has one form, so that a client must follow the cursor.
		refs := f.Refs()
		refs = refs[max(slices.Index(refs, c.Text("new_cursor")), 0):]
		if len(refs) > 1 {
			return http.StatusOK, ct.Object{"sp_no_list": refs[:1], "new_next_cursor": refs[1]}
		}
		return http.StatusOK, ct.Object{"sp_no_list": refs}
	}))
	f.Handle(base+"getapprovaldetail", f.guard(func(c ct.Call) (int, any) {
		form, details := f.Form(c.Text("sp_no")), []ct.Object{}
		codes := map[ct.Status]int{ct.Running: 1, ct.Agreed: 2, ct.Refused: 3, ct.Withdrawn: 4, ct.Transferred: 4}
		for _, s := range form.Tasks() {
			at := form.Opened.Unix()
			if !s.Automatic {
				at += 30
			}
			details = append(details, ct.Object{"approver": ct.Object{"userid": s.By}, "speech": s.Comment, "sp_status": codes[s.Status], "sptime": at})
		}
		return http.StatusOK, ct.Object{"info": ct.Object{
			"sp_status": codes[form.Status], "apply_time": form.Opened.Unix(), "sp_record": []ct.Object{{"details": details}},
			"apply_data": ct.Object{"contents": []ct.Object{{"value": ct.Object{"text": form.Text}}}},
		}}
	}))
}
