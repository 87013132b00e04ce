// Package delivery reaches people where they already are. News of a request
// flows one way, through stages that each have a package:
//
//	gate ─► route ─► (the store) ─► queue ─► send or form ─► a channel's service
//
// Package route decides who must hear of a change, inside the gate's transaction.
// Package queue retries. Package send keeps cards up to date, as package card lays
// them out, and package form does the same for approval forms.
//
// Answers come in as they do at any other door: packages chat and form find out
// from package account who is speaking, and call the gate in that person's name.
// This package connects the stages for each channel.
package delivery

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/retry"
	"github.com/fermata-gate/fermata/internal/server/delivery/account"
	"github.com/fermata-gate/fermata/internal/server/delivery/chat"
	"github.com/fermata-gate/fermata/internal/server/delivery/form"
	"github.com/fermata-gate/fermata/internal/server/delivery/queue"
	"github.com/fermata-gate/fermata/internal/server/delivery/route"
	"github.com/fermata-gate/fermata/internal/server/delivery/send"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/identity"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A Hub runs the channels.
type Hub struct {
	gate     *gate.Gate
	identity *identity.Service
	store    *store.Store
	log      *slog.Logger

	loading   sync.Mutex
	pipelines atomic.Pointer[[]*pipeline]
}

// A pipeline is the running stages of one channel. It is the channel's [channel.Inbox].
type pipeline struct {
	channel  *channel.Channel
	accounts *account.Directory
	queue    *queue.Worker
	forms    *form.Syncer
	chat     *chat.Handler

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	// lastTrouble holds a string: why the service cannot be heard, if it cannot.
	lastTrouble atomic.Value
}

// NewHub returns a hub with no channels.
func NewHub(g *gate.Gate, ids *identity.Service, s *store.Store, log *slog.Logger) *Hub {
	h := &Hub{gate: g, identity: ids, store: s, log: log}
	h.pipelines.Store(new([]*pipeline))
	return h
}

func (h *Hub) start(c *channel.Channel) *pipeline {
	p := &pipeline{channel: c, accounts: &account.Directory{Channel: c, Gate: h.gate, Identity: h.identity, Store: h.store}}
	p.forms = &form.Syncer{Channel: c, Accounts: p.accounts, Gate: h.gate, Store: h.store}
	p.chat = chat.NewHandler(c, p.accounts, h.gate, h.store, h.log)
	cards := &send.Sender{Channel: c, Accounts: p.accounts, Requests: h.gate, Store: h.store}
	p.queue = &queue.Worker{
		Channel: c, Store: h.store, Reporter: h.gate, Log: h.log, Idle: make(chan chan struct{}),
		Send: func(ctx context.Context, a *queue.Attempt) error {
			if a.Recipient == route.Form {
				return p.forms.Sync(ctx, a)
			}
			return cards.Send(ctx, a)
		},
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.workers.Go(func() { p.queue.Run(p.ctx) })
	p.workers.Go(func() { p.chat.SendReplies(p.ctx) })
	p.workers.Go(func() { p.listen(h.log) })
	return p
}

// Load replaces the channels. One whose settings are the same keeps its connection.
func (h *Hub) Load(channels []*channel.Channel) {
	h.loading.Lock()
	defer h.loading.Unlock()
	old := slices.Clone(*h.pipelines.Load())
	var running []*pipeline
	for _, c := range channels {
		if i := slices.IndexFunc(old, func(p *pipeline) bool { return reflect.DeepEqual(p.channel.Settings, c.Settings) }); i >= 0 {
			running, old = append(running, old[i]), slices.Delete(old, i, i+1)
		} else {
			running = append(running, h.start(c))
		}
	}
	h.pipelines.Store(&running)
	for _, p := range old {
		p.stop()
	}
	for _, p := range old {
		p.workers.Wait()
	}
}

// Close stops the channels. What is queued, now or later, stays queued.
func (h *Hub) Close() { h.Load(nil) }

// Flush returns once every channel has tried all that is due. Tests use it instead of sleeping.
func (h *Hub) Flush(ctx context.Context) error {
	for _, p := range *h.pipelines.Load() {
		for _, stage := range []chan chan struct{}{p.queue.Idle, p.chat.Idle} {
			idle := make(chan struct{})
			select {
			case stage <- idle:
				<-idle
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

func (h *Hub) pipeline(name string) (*pipeline, error) {
	for _, p := range *h.pipelines.Load() {
		if p.channel.Name == name {
			return p, nil
		}
	}
	return nil, approval.ErrNotFound.Errorf("there is no channel %.100q in the gate's settings", name)
}

// ServeHTTP takes a service's callback for the channel that the path calls {name}.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p, err := h.pipeline(r.PathValue("name"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	receiver, ok := p.channel.Service.(channel.Receiver)
	if !ok {
		http.NotFound(w, r)
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(channel.MaxTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, channel.MaxInbound))
	if err != nil {
		http.Error(w, "the body is incomplete, or larger than 1 MiB", http.StatusRequestEntityTooLarge)
		return
	}
	answer, err := receiver.Receive(r, body, p)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		http.NotFound(w, r)
	case errors.Is(err, channel.ErrForged):
		p.lastTrouble.Store(err.Error())
		http.Error(w, "the signature is wrong or too old", http.StatusUnauthorized)
	case err != nil:
		h.log.Warn("a callback was not handled", "channel", p.channel.Name, "error", p.channel.Explain(err))
		http.Error(w, "not handled; it is safe to try again", http.StatusServiceUnavailable)
	default:
		p.Connected()
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_, _ = w.Write(answer)
	}
}

func (p *pipeline) Connected() { p.lastTrouble.Store("") }

// Take ignores the caller's context. A message is handled only once, so a
// service that hangs up must not cut the handling short.
func (p *pipeline) Take(_ context.Context, m channel.Message) (string, error) {
	return p.chat.Take(p.ctx, m)
}

func (p *pipeline) FormChanged(ctx context.Context, ref string) error {
	return p.forms.Changed(ctx, ref)
}

func (p *pipeline) trouble() string {
	trouble, _ := p.lastTrouble.Load().(string)
	return trouble
}

// listen keeps the service's connection up.
func (p *pipeline) listen(log *slog.Logger) {
	listener, ok := p.channel.Service.(channel.Listener)
	for failures := 0; ok; {
		err := listener.Listen(p.ctx, p)
		if p.ctx.Err() != nil || errors.Is(err, errors.ErrUnsupported) {
			return
		}
		wait := 100 * time.Millisecond // so that a service which keeps closing cleanly cannot make this spin
		if err != nil {
			if before, _ := p.lastTrouble.Swap(p.channel.Explain(err)).(string); before == "" {
				failures = 0
				log.Warn("cannot hear from a channel; still trying", "channel", p.channel.Name, "error", p.trouble())
			}
			failures++
			wait = max(min(queue.Backoff(failures), time.Minute), channel.AsFailure(err).After)
		}
		ok = retry.Sleep(p.ctx, wait)
	}
}
