package channel_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/dialect"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/modeltest"
)

func parallelWorld(t *testing.T, start func(testing.TB) *ct.Fake, more string) *world {
	t.Parallel()
	return newWorld(t, start(t), more)
}

func TestABareReplyCountsOnlyWhenItCanMeanOneThing(t *testing.T) {
	w := parallelWorld(t, chats["slack"], "")
	first, second := w.ask("first", approval.Medium), w.ask("second", approval.Medium)
	w.has(w.say(ana, "~~y"), "Nothing was decided", first.ShortID(), second.ShortID())
	for _, m := range w.fake.Shown() {
		if m.To == ana && strings.Contains(m.Text, "action: first") && m.Buttons != nil {
			w.do(ct.Act{From: ana, Text: "~~y", ReplyTo: m.Ref})
		}
	}
	w.want(first, approval.Approved)

	w.pass(time.Hour)
	third := w.ask("third", approval.Medium)
	w.has(w.say(ana, "~~y"), "Nothing was decided", third.ShortID())
	w.has(w.say(ana, "~~y "+second.ShortID()), "Too late")

	w.Skip(11 * time.Minute)
	w.decide("ben", third, approval.Decision{Decision: approval.Modify, Parameters: wire.Member("action", "edited")})
	w.has(w.shownTo(ana), "This call was edited", third.ShortID()+".2")
	w.has(w.say(ana, "~~y"), "Nothing was decided")
	w.has(w.say(ana, "~~y "+third.ShortID()), "revision 2")
	w.want(third, approval.Pending)
	w.say(ana, "<@U0> ~~Y "+strings.ToUpper(third.ShortID())+".2")
	w.want(third, approval.Approved)
}

func TestAYesSentTwiceDoesNotApproveTheNextCall(t *testing.T) {
	w := parallelWorld(t, chats["slack"], "")
	first := w.ask("first", approval.High)
	w.say(ana, "~~y")
	w.want(first, approval.Approved)
	w.Skip(time.Second)
	next := w.ask("next", approval.High)
	w.has(w.say(ana, "~~y"), "Nothing was decided", next.ShortID())
	w.Skip(time.Minute)
	w.say(ana, "~~y")
	w.want(next, approval.Approved)
}

// WeCom shows a department's cards in each member's own conversation.
func TestABareReplyAllowsForCardsInOtherRooms(t *testing.T) {
	const routes = ", routes: [{min_risk: high, to: 77}, {assignees: [ben]}]"
	w := parallelWorld(t, chats["wecom"], routes)
	mine := w.ask("to ben", approval.Medium)
	w.ask("to the department, for ana", approval.High)
	w.say(ben, "~~y")
	w.want(mine, approval.Approved)

	w.SetSettings(policy + "channels:\n" + entry("main", w.fake, ", to: 77"))
	w.ask("to the department, for ben", approval.Medium)
	w.SetSettings(policy + "channels:\n" + entry("main", w.fake, routes))
	w.Skip(time.Minute)
	mine = w.ask("to ben again", approval.Medium)
	w.has(w.say(ben, "~~y"), "Nothing was decided")
	w.want(mine, approval.Pending)
}

func TestALeakedCodeOrTokenLeavesNoAccountLinked(t *testing.T) {
	w := parallelWorld(t, chats["slack"], "")
	code := func() string { return must(client.New(w.URL, w.tokens["ana"]).LinkCode(t.Context(), "main")).Message }
	posted := code()
	w.has(w.do(ct.Act{From: ana, Room: "C1", Text: posted}), "no longer works")
	w.has(w.say(stranger, posted), "wrong, used or too old")

	// Someone else has had ana's token.
	spare := code()
	w.has(w.say(stranger, code()), "counts as ana")
	r := w.ask("after the leak", approval.High)
	must(w.admin.RotateToken(t.Context(), "ana"))
	w.has(w.say(stranger, spare), "wrong, used or too old")
	w.has(w.do(w.yes(stranger, r)), "linked to nobody")
	w.want(r, approval.Pending)
}

func TestAStrangerCannotFillTheLog(t *testing.T) {
	w := parallelWorld(t, chats["telegram"], "")
	for _, words := range []string{"~~y", "~~n", "~~y abcd2345"} {
		w.has(w.say(stranger, words), "linked to nobody")
	}
	if n := len(w.events(approval.EventRefused)); n != 1 {
		t.Errorf("%d refusals are on record, want 1", n)
	}
}

func TestAFailureStaysOnRecordUnlessTheCardArrives(t *testing.T) {
	w := parallelWorld(t, chats["slack"], "")
	w.fake.Fail(ct.Broken)
	r := w.ask("never shown", approval.High)
	w.pass(time.Minute)
	w.pass(time.Minute)
	w.decide("ana", r, approval.Decision{Decision: approval.Reject})
	w.pass(time.Minute)
	w.has(w.notes(r), "Not delivered")
}

func TestADirectRouteThatReachesNobodyFailsThoughAnotherHasARoom(t *testing.T) {
	w := parallelWorld(t, chats["telegram"], ", routes: [{min_risk: critical, to: 77}, {direct: true}]")
	must(0, w.admin.UnlinkAccount(t.Context(), "main", "ana"))
	w.has(w.notes(w.ask("unheard", approval.High)), "no account is linked to ana")
	w.lacks(w.notes(w.ask("in the room", approval.Critical)), "Not delivered")
	if err := w.admin.UnlinkAccount(t.Context(), "mian", "ben"); !errors.Is(err, approval.ErrNotFound) {
		t.Errorf("unlinking on a misspelt channel gives %v", err)
	}
}

func TestABurstIsPacedSoThatWeComDropsNothing(t *testing.T) {
	w := parallelWorld(t, chats["wecom"], "")
	const calls = 17
	for i := range calls {
		w.ask(fmt.Sprint("burst ", i), approval.High)
	}
	w.pass(time.Minute)
	if shown := strings.Count(w.shown(), "action: burst"); shown != calls || w.buttons() != 2*calls {
		t.Errorf("%d calls came as %d, with %d buttons", calls, shown, w.buttons())
	}
}

func TestOnePersonCountsOnceAcrossChannels(t *testing.T) {
	t.Parallel()
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		slack, feishu := chats["slack callbacks"](t), chats["feishu callbacks"](t)
		w := newWorld(t, slack, "", db)
		w.SetSettings(policy + "channels:\n" + entry("main", slack, "") + entry("cn", feishu, ", locale: zh"))
		w.connect("cn", feishu)
		r := w.ask("two people", approval.Critical)
		w.decide("ana", r, approval.Decision{Decision: approval.Approve})
		w.has(w.shownTo(ben), "1 of 2 (ana)")
		w.has(text(feishu.Shown()), "已批准 1/2", "极高风险")
		w.do(w.yes(ana, r))
		w.Restart()
		w.fake = feishu
		w.do(w.yes(ana, r))
		w.say(ana, "~~y")
		if r = w.want(r, approval.Pending); len(r.Approvals) != 1 {
			t.Errorf("the votes are %v", r.Approvals)
		}
		w.do(w.yes(ben, r))
		w.want(r, approval.Approved)
		w.has(text(slack.Shown()), "Approved by ana, ben")
	})
}

func TestReplicasShareTheQueue(t *testing.T) {
	t.Parallel()
	gatetest.EachDatabase(t, func(t *testing.T, db func(*server.Options)) {
		w := newWorld(t, oneWay["webhook"](t), "", db)
		gates := []*gatetest.Gate{w.Gate}
		if w.Options.DB != "" {
			gates = append(gates, w.Replica())
		}
		w.fake.Fail(ct.Broken)
		for i := range 20 {
			w.ask(fmt.Sprint(i), approval.High)
		}
		w.fake.Fail(ct.Healthy)
		for range 2 { // an attempt that was under way may still fail
			w.Skip(time.Minute)
			for _, g := range gates {
				must(0, g.Server.Channels.Flush(t.Context()))
			}
		}
		ids := map[string]bool{}
		for _, m := range w.fake.Shown() {
			ids[m.Ref] = true
		}
		if n := len(w.fake.Shown()); n != 20 || len(ids) != 20 {
			t.Errorf("20 events came as %d deliveries with %d ids", n, len(ids))
		}
	})
}

func TestAWebhookGetsEachOutcomeAsItWas(t *testing.T) {
	w := parallelWorld(t, oneWay["webhook"], "")
	w.fake.Fail(ct.Throttled)
	r := w.ask("deploy", approval.High)
	w.fake.Fail(ct.Healthy)
	w.decide("ana", r, approval.Decision{Decision: approval.Reject, Reason: "no"})
	if w.pass(59 * time.Second); w.shown() != "" {
		t.Fatal("Retry-After was not honoured")
	}
	w.pass(time.Second)
	w.propose(approval.Call{Action: approval.Action{ToolName: "shell"}, Parameters: wire.Member("command", "ls")})
	var got []string
	for _, m := range w.fake.Shown() {
		body := ct.Parse(m.Text)
		got = append(got, fmt.Sprintln(body.Text("type"), body.Text("data.id"), body.Text("data.execution_id"), body.Text("data.state"), body.Text("event.actor.name")))
	}
	if w.has(strings.Join(got, ""), "approval.requested "+r.ID+" run-1 pending bot", "approval.decided "+r.ID+" run-1 rejected ana"); len(got) != 2 {
		t.Errorf("got %q", got)
	}
}

func TestSomeoneIsToldWhenAnAllowedKeyedCallReportsNoResult(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, "")
		call := approval.Call{Action: approval.Action{ToolName: "shell"}, Parameters: wire.Member("command", "touch /tmp/a"), IdempotencyKey: "k"}
		r := must(w.agent.Propose(t.Context(), call))
		must(w.agent.Acquire(t.Context(), call, r))
		if w.flush(); w.shown() != "" {
			t.Fatalf("an allowed call was announced: %s", w.shown())
		}
		w.pass(time.Hour)
		w.has(w.shown(), "touch /tmp/a")
	}, fakes{"telegram": chats["telegram"], "webhook": oneWay["webhook"]})
}

func TestExpiryFailureAndRejectionLeaveDifferentRecords(t *testing.T) {
	w := parallelWorld(t, chats["telegram"], "")
	expired, rejected := w.ask("expires", approval.Medium), w.ask("rejected", approval.Medium)
	w.say(ben, "~~n "+rejected.ShortID())
	w.pass(time.Hour)
	must(0, w.admin.UnlinkAccount(t.Context(), "main", "ana"))
	lost := w.ask("undeliverable", approval.High)
	w.has(w.notes(w.want(lost, approval.Pending)), "no account is linked to ana")
	if w.want(expired, approval.TimedOut).DecidedBy != "" || w.want(rejected, approval.Rejected).DecidedBy != "ben" {
		t.Error("only the rejection should name a person")
	}
	w.has(w.browse("ana", w.URL+"/requests/"+lost.ID), "Not delivered on main")
	w.has(fetch(w, http.MethodGet, w.URL+"/metrics", "Authorization", "Bearer "+w.AdminToken), "fermata_delivery_failures_total 1")

	must(w.admin.LinkAccount(t.Context(), approval.ChatAccount{Channel: "main", Person: "ana", ID: ana}))
	w.has(w.say(ana, "~~y "+lost.ShortID()), "has not been shown to you", "undeliverable")
	w.lacks(w.notes(lost), "Not delivered")
	w.say(ana, "~~y "+lost.ShortID())
	w.want(lost, approval.Approved)
}

// browse returns a page of the console as a person who is signed in sees it.
func (w *world) browse(person, page string) string {
	_, secret, _ := strings.Cut(must(w.Server.Identity.SignInLink(w.Context(), gate.System, approval.LinkOrder{Name: person})).URL, "#")
	session := must(w.Server.Identity.Redeem(w.Context(), secret))
	return fetch(w, http.MethodGet, page, "Cookie", "fermata_session"+must(url.Parse(page)).Port()+"="+session.Secret)
}

// fetch always sends an approving form. Header is pairs of name and value.
func fetch(w *world, method, address string, header ...string) string {
	r := must(http.NewRequestWithContext(w.Context(), method, address, strings.NewReader("decision=approved&revision=1")))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		w.Fatal(err)
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func TestAMailScannerDecidesNothing(t *testing.T) {
	w := parallelWorld(t, oneWay["mail"], "")
	r := w.ask("by mail", approval.High)
	link := w.URL + "/requests/" + r.ID
	w.has(w.shownTo("ana@example.com"), link)
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		w.lacks(fetch(w, method, link)+fetch(w, method, link+"/decision"), "by mail")
	}
	w.want(r, approval.Pending)
	w.has(w.browse("ana", link), "by mail", "Approve")
	w.decide("ana", r, approval.Decision{Decision: approval.Approve})
	mails := w.fake.Shown()
	w.has(mails[len(mails)-1].Text, "Approved by ana", mails[0].Ref)
}

func TestAnAlertLastsWhileAPersonIsNeeded(t *testing.T) {
	w := parallelWorld(t, oneWay["pagerduty"], ", min_risk: high")
	w.ask("minor", approval.Medium)
	r := w.ask("major", approval.High)
	w.pass(4 * time.Hour)
	w.lacks(w.shown(), "minor", "resolved")
	w.decide("lead", r, approval.Decision{Decision: approval.Approve})
	if w.has(w.shown(), "major", "resolved"); len(w.fake.Shown()) != 1 {
		t.Errorf("one request has %d alerts", len(w.fake.Shown()))
	}

	w.fake.With(func() { w.fake.LoseReply = true })
	r = w.ask("raised, but the reply was lost", approval.High)
	w.decide("ana", r, approval.Decision{Decision: approval.Approve})
	w.pass(time.Minute)
	w.has(w.fake.Shown()[1].Text, "resolved")
}

func TestRoutesAndHandOvers(t *testing.T) {
	w := parallelWorld(t, chats["slack"], "")
	w.SetSettings(policy + "rules: [{name: other, when: tool == 'other', then: ask}]\nchannels:\n" +
		entry("main", w.fake, ", routes: [{min_risk: critical, to: C1}, {assignees: ['group:ops']}, {rules: [other], to: C2}]"))
	r := w.ask("routine", approval.High)
	w.ask("grave", approval.Critical)
	w.propose(approval.Call{Action: approval.Action{ToolName: "other"}, Parameters: wire.Member("note", "by rule")})
	w.has(w.shownTo("C1"), "grave")
	w.has(w.shownTo("C2"), "by rule")
	w.lacks(w.shownTo("C1")+w.shownTo("C2")+w.shownTo(ben), "routine")
	must(client.New(w.URL, w.tokens["ana"]).HandOver(t.Context(), r.ID, approval.HandOver{To: "ben"}))
	w.flush()
	w.has(w.shownTo(ben), "routine")
	w.has(w.shownTo(ana), "Waiting for ben")
}

func TestADirectoryLinksByAddress(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		f.Directory["ana@example.com"] = "555"
		w := newWorld(t, f, ", to: 77")
		must(0, w.admin.UnlinkAccount(t.Context(), "main", "ana"))
		r := w.ask("in the room", approval.High)
		w.do(w.yes("555", r))
		w.want(r, approval.Approved)
	}, fakes{"slack": chats["slack"], "feishu": chats["feishu"], "wecom": chats["wecom"]})
}

func TestARecycledSocketIsReplaced(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, "")
		w.say(ana, "~~help")
		f.Recycle(map[bool]string{
			true: `{"type":"disconnect","reason":"warning"}`, false: `{"type":"SYSTEM","headers":{"topic":"disconnect"}}`,
		}[strings.Contains(f.Settings, "slack")])
		w.has(w.say(ana, "/approvals"), "Nothing is waiting")
	}, fakes{"slack": chats["slack"], "dingtalk": chats["dingtalk"]})
}

func TestAModelsOpinionReachesCardsWithoutAnotherMessage(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, "")
		model, sent := ct.New(t), make(chan struct{})
		model.Handle("POST /", func(c ct.Call) (int, any) {
			select {
			case <-sent:
			case <-c.Context().Done():
			}
			return http.StatusOK, json.RawMessage(modeltest.Whole(dialect.Chat, "", `{"decision":"deny","reason":"Too broad."}`))
		})
		w.SetSettings(policy + "auto_review: {reviewer: {url: '" + model.URL + "/v1', model: judge}}\nchannels:\n" + entry("main", f, ""))
		w.ask("doubtful", approval.High)
		close(sent)
		_ = w.Server.Gate.Follow(t.Context(), gate.System, 0, func([]store.Entry) error {
			if len(w.events(approval.EventModelAnswered)) > 0 {
				return io.EOF
			}
			return nil
		})
		w.flush()
		if n := len(f.Shown()); n != 1 {
			t.Errorf("%d messages came, want 1", n)
		}
		if f.Send != nil {
			w.has(w.shown(), "The model judge would deny this")
		}
	}, fakes{"slack": chats["slack"], "mail": oneWay["mail"]})
}

func TestATestNamesTheCallbackURL(t *testing.T) {
	w := parallelWorld(t, chats["slack callbacks"], "")
	w.has(must(w.admin.TestChannel(t.Context(), "main")).Silence, w.URL+"/channels/main")
}

func TestAStrayCallbackIsNoTroubleToASocket(t *testing.T) {
	each(t, func(t *testing.T, f *ct.Fake) {
		w := newWorld(t, f, "")
		w.has(f.Post("", "{}"), "404")
		if trouble := must(w.admin.Channels(t.Context()))[0].Trouble; trouble != "" {
			t.Error(trouble)
		}
	}, fakes{"slack": chats["slack"], "feishu": chats["feishu"], "dingtalk": chats["dingtalk"]})
}

func TestAReviewIsAnnounced(t *testing.T) {
	w := parallelWorld(t, chats["feishu"], ", to: oc_1")
	var review approval.Review
	must(0, w.agent.Send(t.Context(), http.MethodPost, "/v1/reviews",
		ct.Object{"execution_id": "run", "title": "tidy up", "files": []ct.Object{{"path": "a.txt", "base": "a\n", "proposed": "b\n"}}}, &review))
	w.flush()
	w.has(w.shown(), "Edits wait for your review", "tidy up", "Changes in it: 1", w.URL+"/reviews/"+review.ID)
}

func TestTheDesktopHearsOfAHeldCallOnce(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the notifier here is a shell script")
	}
	program := filepath.Join(t.TempDir(), "notifier")
	must(0, os.WriteFile(program, []byte("#!/bin/sh\nprintf '%s\\n' \"$@\" >> \"$0.out\"\n"), 0o700))
	w := newWorld(t, &ct.Fake{Settings: "type: desktop, program: '" + program + "'"}, "")
	r := w.ask("say $(date) to me", approval.High)
	w.decide("ana", r, approval.Decision{Decision: approval.Approve})
	shown := string(must(os.ReadFile(program + ".out")))
	w.has(shown, "say $(date) to me", "fermata show "+r.ShortID())
	w.lacks(shown, "Approved")
}
