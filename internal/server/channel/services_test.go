package channel_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/slack"
	"github.com/fermata-gate/fermata/internal/server/channel/wecom"
	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
)

// These tests cover what one service does differently from the rest.

func TestAPassingErrorIsTriedAgainWhateverItsStatus(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ service, method, codes string }{
		{"slack", "chat.postMessage", "rate_limited message_limit_exceeded team_added_to_org org_login_required"},
		{"slack", "chat.update", "update_failed external_channel_migrating"},
		{"dingtalk text", "batchSend", "send.too.fast send.byToken.tooFast too.many.group too.many.people unknown.send.result"},
	} {
		t.Run(c.method, func(t *testing.T) {
			w := parallelWorld(t, chats[c.service], "")
			for code := range strings.FieldsSeq(c.codes) {
				w.fake.RefuseOnce(c.method, code)
				r := w.ask("despite "+code, approval.High)
				w.pass(2 * time.Second)
				w.has(w.shown(), "despite "+code)
				w.decide("ana", r, approval.Decision{Decision: approval.Reject, Reason: "after " + code})
				w.pass(2 * time.Second)
				w.has(w.shown(), "after "+code)
			}
		})
	}
}

func TestAFormOutlivesAFaultOfItsApprovalSystem(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ service, open, openCode, read, readCode string }{
		{"dingtalk", "processInstances", "sysErrror", "processInstances", "internalError"},
		{"dingtalk", "processInstances", "autoflowLikeTriggerRateLimited", "processInstances", "internalError"},
		{"wecom", "applyevent", "301057", "getapprovaldetail", "301026"},
	} {
		t.Run(c.openCode, func(t *testing.T) {
			w := parallelWorld(t, offices[c.service], ", form: true")
			w.fake.RefuseOnce(c.open, c.openCode)
			r := w.ask("by form", approval.High)
			w.pass(time.Minute)
			w.fake.RefuseOnce(c.read, c.readCode)
			w.act(ct.Agreed, ct.Step{By: ana, Status: ct.Agreed})
			w.pass(time.Minute)
			w.want(r, approval.Approved)
		})
	}
}

func TestDingTalkIsNotAskedAgainToWithdrawWhatATemplateForbids(t *testing.T) {
	w := parallelWorld(t, offices["dingtalk"], ", form: true")
	r := w.ask("decided here", approval.High)
	w.pass(time.Minute)
	w.fake.RefuseOnce("terminate", "internalError")
	w.decide("ana", r, approval.Decision{Decision: approval.Approve})
	w.pass(time.Minute)
	if w.has(w.audit(), "let submitters withdraw"); w.lastForm().Status != ct.Running {
		t.Error("it was asked again")
	}
}

func TestADingTalkCardWhoseReplyWasLostIsStillUpdated(t *testing.T) {
	w := parallelWorld(t, chats["dingtalk"], "")
	w.fake.With(func() { w.fake.LoseReply = true })
	r := w.ask("once", approval.High)
	w.pass(time.Minute)
	w.lacks(w.notes(r), "Not delivered")
	if w.decide("ana", r, approval.Decision{Decision: approval.Approve}); w.buttons() > 0 {
		t.Error("a settled card still has buttons")
	}
}

func TestOnlyOurOwnPeopleAreHeardInAnotherWorkspacesSlackChannel(t *testing.T) {
	w := parallelWorld(t, chats["slack"], ", to: [C1]")
	r := w.ask("shared", approval.High)
	yes := ct.Act{From: ana, Room: "C1", Text: "<@U0> ~~y " + r.ShortID(), Foreign: true, Extra: ct.Object{"team": "T1", "user_team": "T2"}}
	w.do(yes)
	w.want(r, approval.Pending)
	yes.Extra = ct.Object{"team": "T1"}
	w.do(yes)
	w.want(r, approval.Approved)
}

func TestSlackIsGivenTimeWhenItHasTooManySockets(t *testing.T) {
	f := ct.New(t)
	socket := f.Socket(`{"type":"disconnect","reason":"too_many_websockets"}`)
	var opened int
	f.Handle("POST /apps.connections.open", func(ct.Call) (int, any) {
		opened++
		return http.StatusOK, ct.Object{"ok": opened == 1, "url": socket + "?ticket=" + f.Issue()}
	})
	service := must(slack.Kind().Open(channel.Settings{Keys: map[string]string{"api_url": f.URL, "app_token": "xapp-1"}}))
	if err := service.(channel.Listener).Listen(t.Context(), nil); channel.AsFailure(err).After == 0 {
		t.Errorf("got %v, with no wait", err)
	}
}

func TestATelegramYesThatMayMeanSomethingElseDecidesNothing(t *testing.T) {
	w := parallelWorld(t, chats["telegram"], "")
	r := w.ask("the only one", approval.High)
	w.has(w.do(ct.Act{From: ana, Text: "~~y", Extra: ct.Object{"external_reply": ct.Object{"message_id": 7}}}), r.ShortID())
	w.want(r, approval.Pending)
	w.do(ct.Act{From: ana, Text: "~~y", Extra: ct.Object{"via_bot": ct.Object{"id": 8, "is_bot": true}}})
	w.want(r, approval.Pending)
}

func TestWeComsLongerLimitsAreKept(t *testing.T) {
	t.Parallel()
	f, now := chats["wecom"](t), time.Now()
	f.Now = func() time.Time { return now }
	service := must(wecom.Kind().Open(channel.Settings{Now: f.Now, Keys: map[string]string{
		"api_url": f.URL, "corp_id": "ww1", "agent_id": "1", "secret": "corp" + ct.Secret,
	}}))
	send := func() error {
		_, err := service.Send(t.Context(), channel.Address{Account: ana}, channel.Card{Title: "news"})
		return err
	}
	f.RefuseOnce("send", "45009")
	if err := send(); channel.AsFailure(err).After != time.Minute {
		t.Errorf("got %v, want a minute's wait", err)
	}
	var sent int
	var last error
	for range 70 * 20 { // 20 a minute, for over an hour
		f.With(func() { now = now.Add(3 * time.Second) })
		if last = send(); last == nil {
			sent++
		}
	}
	if shown := len(f.Shown()); shown != sent || last != nil {
		t.Errorf("%d of %d messages were shown, and the last gave %v", shown, sent, last)
	}
}
