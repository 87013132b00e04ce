package store

import (
	"context"
	"sync"
	"time"
)

// AnyEvent is the topic that every event wakes.
const AnyEvent = ""

// pollInterval is how often a replica reads the log when no notification has come.
const pollInterval = time.Second

// Subscribe returns a channel that is signalled after each commit of an event
// about topic, and sometimes for nothing. Subscribe first and then read, and
// no change can be missed.
func (s *Store) Subscribe(topic string) (wake <-chan struct{}, cancel func()) {
	return s.hub.subscribe(topic)
}

type hub struct {
	mu     sync.Mutex
	topics map[string]map[chan struct{}]bool
}

func (h *hub) subscribe(topic string) (<-chan struct{}, func()) {
	wake := make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.topics == nil {
		h.topics = map[string]map[chan struct{}]bool{}
	}
	if h.topics[topic] == nil {
		h.topics[topic] = map[chan struct{}]bool{}
	}
	h.topics[topic][wake] = true
	return wake, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(h.topics[topic], wake); len(h.topics[topic]) == 0 {
			delete(h.topics, topic)
		}
	}
}

func (h *hub) publish(topics []string) {
	if len(topics) == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, topic := range append(topics, AnyEvent) {
		for wake := range h.topics[topic] {
			signal(wake)
		}
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// follow wakes this replica's waiters for what any replica commits after position.
// Notifications only say when to look, so losing one costs at most a poll.
func (s *Store) follow(position int64) {
	s.published.Store(position)
	ctx, changed := s.closing, make(chan struct{}, 1)
	s.workers.Go(func() {
		for ctx.Err() == nil {
			err := s.engine.listen(ctx, func() { signal(changed) })
			if sleep(ctx, nil, pollInterval) {
				s.log.Warn("not listening for other replicas; polling", "error", err)
			}
		}
	})
	s.workers.Go(func() {
		for sleep(ctx, changed, pollInterval) {
			after := s.published.Load() // past this replica's own commits
			var seq int64
			topics, err := all(ctx, s.Reader, func(topic *string) []any { return []any{&seq, topic} },
				`SELECT seq, topic FROM events WHERE seq > $1 AND seq <= $1 + 10000 ORDER BY seq`, after)
			if err == nil {
				s.published.CompareAndSwap(after, max(after, seq))
				s.hub.publish(topics)
			}
		}
	})
}

// sleep waits for a signal or for d, and reports false if ctx ended instead.
func sleep(ctx context.Context, wake <-chan struct{}, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
