// Package delivery reaches people where they already are.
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
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// A Hub runs the channels. It reads the store, and changes it only through the gate.
type Hub struct {
	gate  *gate.Gate
	store *store.Store
	log   *slog.Logger

	loading sync.Mutex
	desks   atomic.Pointer[[]*desk]
}

// A desk is a channel at work.
type desk struct {
	*Hub
	*Channel
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	// flush carries a channel to close once nothing is due or under way.
	flush chan chan struct{}
	// replies wait to be sent, so that no service waits for its own answer.
	replies chan func()
}

// NewHub returns a hub with no channels.
func NewHub(g *gate.Gate, s *store.Store, log *slog.Logger) *Hub {
	h := &Hub{gate: g, store: s, log: log}
	h.desks.Store(new([]*desk))
	return h
}

// Load replaces the channels. One whose settings are the same keeps its connection.
func (h *Hub) Load(channels []*Channel) {
	h.loading.Lock()
	defer h.loading.Unlock()
	old := slices.Clone(*h.desks.Load())
	var desks []*desk
	for _, c := range channels {
		if i := slices.IndexFunc(old, func(d *desk) bool { return reflect.DeepEqual(d.settings, c.settings) }); i >= 0 {
			desks, old = append(desks, old[i]), slices.Delete(old, i, i+1)
			continue
		}
		d := &desk{Hub: h, Channel: c, flush: make(chan chan struct{}), replies: make(chan func(), 256)}
		d.ctx, d.stop = context.WithCancel(context.Background())
		for _, work := range []func(){d.deliver, d.listen, d.answer} {
			d.workers.Go(work)
		}
		desks = append(desks, d)
	}
	var router gate.Router
	if len(channels) > 0 {
		router = func(e approval.Event, r *lifecycle.Request, n *store.Notice, roster policy.Roster) (out []store.Delivery) {
			for _, c := range channels {
				out = append(out, c.route(e, r, n, roster)...)
			}
			return out
		}
	}
	h.desks.Store(&desks)
	h.gate.SetRouter(router)
	retire(old)
}

// Close stops the channels. What is queued, now or later, stays queued.
func (h *Hub) Close() {
	h.loading.Lock()
	defer h.loading.Unlock()
	retire(*h.desks.Load())
}

func retire(desks []*desk) {
	for _, d := range desks {
		d.stop()
	}
	for _, d := range desks {
		d.workers.Wait()
	}
}

// Flush returns once every channel has tried all that is due.
func (h *Hub) Flush(ctx context.Context) error {
	for _, d := range *h.desks.Load() {
		sent, answered := make(chan struct{}), make(chan struct{})
		d.replies <- func() { close(answered) }
		select {
		case d.flush <- sent:
		case <-ctx.Done():
		}
		for _, done := range []chan struct{}{sent, answered} {
			select {
			case <-done:
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

func (h *Hub) desk(name string) (*desk, error) {
	for _, d := range *h.desks.Load() {
		if d.Name() == name {
			return d, nil
		}
	}
	return nil, approval.ErrNotFound.Errorf("there is no channel %.100q in the gate's settings", name)
}

// ServeHTTP takes a service's callback for the channel that the path calls {name}.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d, err := h.desk(r.PathValue("name"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	receiver, ok := d.service.(channel.Receiver)
	if !ok {
		http.NotFound(w, r)
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(longestAttempt))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, channel.MaxInbound))
	if err != nil {
		http.Error(w, "the body is incomplete, or larger than 1 MiB", http.StatusRequestEntityTooLarge)
		return
	}
	answer, err := receiver.Receive(r, body, d)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		http.NotFound(w, r)
	case errors.Is(err, channel.ErrForged):
		d.setTrouble(err.Error())
		http.Error(w, "the signature is wrong or too old", http.StatusUnauthorized)
	case err != nil:
		h.log.Warn("a callback was not handled", "channel", d.Name(), "error", d.explain(err))
		http.Error(w, "not handled; it is safe to try again", http.StatusServiceUnavailable)
	default:
		d.Connected()
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_, _ = w.Write(answer)
	}
}

// Connected implements [Inbox].
func (d *desk) Connected() { d.setTrouble("") }

// setTrouble returns the trouble that there was before.
func (c *Channel) setTrouble(trouble string) (before string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, c.trouble = c.trouble, trouble
	return before
}

func (c *Channel) describe() approval.Channel {
	c.mu.Lock()
	defer c.mu.Unlock()
	return approval.Channel{Name: c.Name(), Type: c.settings.Type, Chat: c.traits.Chat, Trouble: c.trouble}
}

// listen keeps the service's connection up.
func (d *desk) listen() {
	listener, ok := d.service.(channel.Listener)
	for failures := 0; ok; {
		err := listener.Listen(d.ctx, d)
		if d.ctx.Err() != nil || errors.Is(err, errors.ErrUnsupported) {
			return
		}
		wait := 100 * time.Millisecond // even a polite goodbye must not make this spin
		if err != nil {
			trouble := d.explain(err)
			if d.setTrouble(trouble) == "" {
				failures = 0
				d.log.Warn("cannot hear from a channel; still trying", "channel", d.Name(), "error", trouble)
			}
			failures++
			wait = max(min(backoff(failures), time.Minute), channel.AsFailure(err).After)
		}
		select {
		case <-d.ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}
