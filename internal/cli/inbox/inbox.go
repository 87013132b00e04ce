// Package inbox is the terminal's live list of pending requests, with a view of
// each in which it can be decided. It reaches the gate only over HTTP.
package inbox

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Words put requests into text, as the other commands do. What they return must
// be safe for a terminal, and may be coloured.
type Words interface {
	// Row gives a request's risk, its time left and its call, on one line each.
	Row(r *approval.Request) (risk, left, call string)
	// Sheet gives all that a person must have seen before approving, and then the rest.
	Sheet(r *approval.Request) (essential, rest string)
	// Scope says what an approval with this scope covers.
	Scope(approval.Scope) string
}

// Options configure the inbox.
type Options struct {
	Client *client.Client
	Words  Words
	// Edit has the terminal to itself while a person edits a request.
	Edit func(context.Context, *approval.Request) error
	In   io.Reader
	Out  io.Writer
}

const (
	// listed is how many requests are shown. Others move up as those are decided.
	listed = 200
	// pollInterval is the longest that the view goes without asking the gate.
	pollInterval = 5 * time.Second
	// gap is the pause before a refresh, so that a burst of events causes only one.
	gap = 100 * time.Millisecond
	// settleTime is how long a request must have been on the screen, with nothing
	// typed, before a key can start a decision on it.
	settleTime = 500 * time.Millisecond
)

// Run shows the inbox until the person quits.
func Run(ctx context.Context, o Options) error {
	me, err := o.Client.Me(ctx)
	if err != nil {
		return err
	}
	if !me.Person() {
		return errors.New("the inbox is for people, and this token is an agent's")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changed := make(chan struct{}, 1)
	go func() {
		for e, err := range o.Client.Events(ctx, client.FromNow) {
			if err != nil {
				return // the next refresh says why
			}
			if e.Type != approval.EventAllowed {
				select {
				case changed <- struct{}{}:
				default:
				}
			}
		}
	}()
	m := &model{Options: o, ctx: ctx, me: me.Name, changed: changed, now: time.Now}
	_, err = tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(o.In), tea.WithOutput(o.Out)).Run()
	return err
}

type model struct {
	Options
	ctx           context.Context
	me            string
	changed       <-chan struct{}
	now           func() time.Time
	width, height int

	news
	cursor int
	// open is the request being read, if any, and question what is being asked about it.
	open     *reading
	question *question
	// status says what came of the last key.
	status string
	// settledAt is when keys can next start a decision. Until then they are taken
	// for typing that was meant for whatever was on the screen before.
	settledAt time.Time
	// drafts holds what was typed at each prompt of the open request, so that a
	// refusal or an edit does not lose it.
	drafts map[string]string
}

// A reading is one revision of a request on the screen.
type reading struct {
	*approval.Request
	// lines is its text at the screen's width. The first essential of them must have been seen.
	lines     []string
	essential int
	top       int
	seenAll   bool
}

// news is what one refresh learnt.
type news struct {
	requests []*approval.Request
	more     bool
	policy   policy.Snapshot
	// watched is the request that was open, as it is now.
	watched *approval.Request
	err     error
}

// An outcome is what came of a decision.
type outcome struct {
	request *approval.Request
	err     error
}

type (
	tick  struct{}
	stale struct{}
)

func (m *model) Init() tea.Cmd { return tea.Batch(m.refresh(), ticker()) }

func ticker() tea.Cmd { return tea.Tick(time.Second, func(time.Time) tea.Msg { return tick{} }) }

// awaitChange and refresh take turns, so only one refresh is ever in flight and
// results arrive in order.
func (m *model) awaitChange() tea.Msg {
	time.Sleep(gap)
	select {
	case <-m.changed:
	case <-time.After(pollInterval):
	case <-m.ctx.Done():
	}
	return stale{}
}

func (m *model) refresh() tea.Cmd {
	var watched string
	if m.open != nil {
		watched = m.open.ID
	}
	return func() tea.Msg {
		var n news
		for r, err := range m.Client.Inbox(m.ctx, listed+1) {
			if err != nil {
				return news{err: err}
			}
			if n.more = len(n.requests) == listed; n.more {
				break
			}
			n.requests = append(n.requests, r)
		}
		snapshot, err := m.Client.Policy(m.ctx)
		if err == nil {
			err = wire.Unmarshal(snapshot, &n.policy)
		}
		if n.err = err; err == nil && watched != "" {
			n.watched, n.err = m.Client.Get(m.ctx, watched)
		}
		return n
	}
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		if m.width, m.height = msg.Width, msg.Height; m.open != nil {
			m.read(m.open.Request)
		}
	case tick:
		cmd = ticker() // the countdowns move on
	case stale:
		cmd = m.refresh()
	case news:
		m.learn(msg)
		cmd = m.awaitChange
	case outcome:
		m.conclude(msg)
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		if m.question != nil {
			m.question.text += msg.Content
		}
	}
	if r := m.open; r != nil {
		r.top = max(min(r.top, len(r.lines)-m.room()), 0)
		r.seenAll = r.seenAll || r.top+m.room() >= r.essential
	}
	return m, cmd
}

func (m *model) learn(n news) {
	if m.err = n.err; n.err != nil {
		return
	}
	// The cursor stays on its request, wherever that has moved to.
	if m.cursor < len(m.requests) {
		id := m.requests[m.cursor].ID
		if i := slices.IndexFunc(n.requests, func(r *approval.Request) bool { return r.ID == id }); i >= 0 {
			m.cursor = i
		}
	}
	m.news, m.cursor = n, max(min(m.cursor, len(n.requests)-1), 0)
	if n.watched != nil && m.open != nil && n.watched.ID == m.open.ID {
		m.read(n.watched)
	}
}

// read puts a request on the screen. Another revision is another call: it is
// read from its top, and no answer begun for the old one carries over.
func (m *model) read(r *approval.Request) {
	old := m.open
	m.open = &reading{Request: r}
	essential, rest := m.Words.Sheet(r)
	m.open.lines = wrap(essential, m.width)
	m.open.essential = len(m.open.lines)
	m.open.lines = append(m.open.lines, wrap(rest, m.width)...)
	switch {
	case old == nil:
		m.drafts = map[string]string{}
	case old.Revision != r.Revision:
		m.question, m.status = nil, "The call has been edited. This is how it stands now."
	case old.State != r.State:
		m.question, m.status = nil, "It is now "+string(r.State)+"."
	default:
		m.open.top, m.open.seenAll = old.top, old.seenAll
		return
	}
	m.settledAt = m.now().Add(settleTime)
}
