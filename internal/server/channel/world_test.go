package channel_test

import (
	"bytes"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/gate"
	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
	"github.com/fermata-gate/fermata/internal/testing/channeltest/dingtalktest"
	"github.com/fermata-gate/fermata/internal/testing/channeltest/feishutest"
	"github.com/fermata-gate/fermata/internal/testing/channeltest/mailtest"
	"github.com/fermata-gate/fermata/internal/testing/channeltest/pagerdutytest"
	"github.com/fermata-gate/fermata/internal/testing/channeltest/slacktest"
	"github.com/fermata-gate/fermata/internal/testing/channeltest/telegramtest"
	"github.com/fermata-gate/fermata/internal/testing/channeltest/webhooktest"
	"github.com/fermata-gate/fermata/internal/testing/channeltest/wecomtest"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

type fakes map[string]func(testing.TB) *ct.Fake

var (
	chats = fakes{
		"slack": slacktest.New, "slack callbacks": slacktest.NewSigned, "feishu": feishutest.New, "feishu callbacks": feishutest.NewSigned,
		"dingtalk": dingtalktest.New, "dingtalk text": dingtalktest.NewPlain, "wecom": wecomtest.New, "telegram": telegramtest.New,
	}
	oneWay  = fakes{"mail": mailtest.New, "webhook": webhooktest.New, "pagerduty": pagerdutytest.New}
	offices = fakes{"feishu": feishutest.New, "dingtalk": dingtalktest.New, "wecom": wecomtest.New}
)

func each(t *testing.T, test func(*testing.T, *ct.Fake), sets ...fakes) {
	t.Parallel()
	for _, set := range sets {
		for name, start := range set {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, start(t))
			})
		}
	}
}

// The accounts. Those of ana, ben and lead are linked, and ana and ben are the approvers.
const ana, ben, lead, stranger = "101", "102", "103", "999"

const policy = `
levels:
  high: {approvers: [ana], escalation: [lead], ttl: 4h}
  medium: {approvers: [ana, ben], ttl: 1h}
  critical: {approvers: ["group:ops", "group:dba"], quorum: 2}
`

// A world is a gate whose channel "main" leads to a fake.
type world struct {
	*testing.T
	*gatetest.Gate
	fake            *ct.Fake
	agent, admin    *client.Client
	tokens          map[string]string
	log             lockedBuffer
	acts, proposals int
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func entry(name string, f *ct.Fake, more string) string {
	return "  - {name: " + name + ", " + f.Settings + more + "}\n"
}

// newWorld adds more to the channel's settings.
func newWorld(t *testing.T, f *ct.Fake, more string, options ...func(*server.Options)) *world {
	w := &world{T: t, fake: f}
	w.Gate = gatetest.New(t, policy+"channels:\n"+entry("main", f, more), append(options, func(o *server.Options) {
		o.Log = slog.New(slog.NewTextHandler(&w.log, nil))
		f.With(func() { f.Now = o.Clock })
	})...)
	w.tokens = map[string]string{"ana": w.AddPerson("ana", "ops", "dba"), "ben": w.AddPerson("ben", "ops"), "lead": w.AddPerson("lead")}
	w.agent = client.New(w.URL, w.Add(approval.Principal{Name: "bot", Role: approval.RoleAgent, Owner: "lead"}))
	w.admin = client.New(w.URL, w.AdminToken)
	w.connect("main", f)
	return w
}

func (w *world) connect(name string, f *ct.Fake) {
	f.With(func() { f.Now, f.Callback = w.Now, w.URL+"/channels/"+name })
	for person, id := range map[string]string{"ana": ana, "ben": ben, "lead": lead} {
		if f.Send != nil {
			must(w.admin.LinkAccount(w.Context(), approval.ChatAccount{Channel: name, Person: person, ID: id}))
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (w *world) flush() {
	w.Helper()
	if err := w.Server.Channels.Flush(w.Context()); err != nil {
		w.Fatal(err)
	}
}

func (w *world) pass(d time.Duration) {
	w.Advance(d)
	w.flush()
}

func (w *world) propose(call approval.Call) *approval.Request {
	w.proposals++
	call.ExecutionID, call.IdempotencyKey = "run-"+strconv.Itoa(w.proposals), ""
	r := must(w.agent.Propose(w.Context(), call))
	w.flush()
	return r
}

func (w *world) ask(action string, risk approval.Risk) *approval.Request {
	return w.propose(gatetest.Ask(action, risk))
}

func (w *world) decide(person string, r *approval.Request, d approval.Decision) {
	must(client.New(w.URL, w.tokens[person]).Decide(w.Context(), r.ID, d))
	w.flush()
}

// do sends an act, and returns all that the gate says in answer.
func (w *world) do(a ct.Act) string {
	if w.acts++; a.ID == "" {
		a.ID = strconv.Itoa(1000 + w.acts)
	}
	if a.At.IsZero() {
		a.At = w.Now()
	}
	before := len(w.fake.Shown())
	toast := w.fake.Send(a)
	w.flush()
	return toast + text(w.fake.Shown()[before:])
}

func (w *world) say(from, words string) string { return w.do(ct.Act{From: from, Text: words}) }

// yes is the act that approves: the card's button, or where there is none, the reply that it asks for.
func (w *world) yes(from string, r *approval.Request) ct.Act {
	for _, m := range w.fake.Shown() {
		if len(m.Buttons) > 0 && strings.Contains(m.Buttons[0], r.ID) {
			return ct.Act{From: from, Text: m.Buttons[0], Pressed: true}
		}
	}
	return ct.Act{From: from, Text: "~~y " + r.ShortID()}
}

func text(messages []ct.Message) string {
	var b strings.Builder
	for _, m := range messages {
		b.WriteString(m.Text + "\n")
	}
	return b.String()
}

func (w *world) shown() string { return text(w.fake.Shown()) }

func (w *world) shownTo(to string) string {
	return text(slices.DeleteFunc(w.fake.Shown(), func(m ct.Message) bool { return m.To != to }))
}

func (w *world) buttons() (n int) {
	for _, m := range w.fake.Shown() {
		n += len(m.Buttons)
	}
	return n
}

func (w *world) want(r *approval.Request, state approval.State) *approval.Request {
	w.Helper()
	r = must(w.admin.Get(w.Context(), r.ID))
	if r.State != state {
		w.Fatalf("the request is %s, want %s\n%s\n%v", r.State, state, w.shown(), r.Notes)
	}
	return r
}

func (w *world) has(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func (w *world) lacks(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.Errorf("%q is in:\n%.3000s", part, text)
		}
	}
}

func (w *world) audit() string {
	var log bytes.Buffer
	if err := w.Server.Gate.Export(w.Context(), gate.System, &log); err != nil {
		w.Fatal(err)
	}
	return log.String()
}

func (w *world) events(kind string) (events []approval.Event) {
	for line := range strings.Lines(w.audit()) {
		var e approval.Event
		if wire.Unmarshal([]byte(line), &e) == nil && e.Type == kind {
			events = append(events, e)
		}
	}
	return events
}

func (w *world) notes(r *approval.Request) string {
	return ct.Quote(must(w.admin.Get(w.Context(), r.ID)).Notes)
}
