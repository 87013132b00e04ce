package store

import (
	"context"
	"database/sql"
	"sync"
	"time"
)

// AnyEvent is the topic that every event wakes.
const AnyEvent = ""

// AgentTopic is the topic of the events about an agent or, with no name, about none.
func AgentTopic(agent string) string { return "agent " + agent }

// Published returns a position up to which every event has woken its subscribers.
func (s *Store) Published() int64 { return s.published.Load() }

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

// follow wakes this replica's waiters for what any replica commits.
// Notifications only say when to look, so losing one costs at most a poll.
func (s *Store) follow() {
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
			var topics []string
			err := s.each(ctx, func(rows *sql.Rows) (bool, error) {
				var topic, agent string
				err := rows.Scan(&seq, &topic, &agent)
				topics = append(topics, topic, AgentTopic(agent))
				return true, err
			}, `SELECT seq, topic, agent FROM events WHERE seq > $1 ORDER BY seq LIMIT 10000`, after)
			if err == nil && seq > 0 {
				s.heard.Store(seq)
				s.hub.publish(topics)
				s.published.CompareAndSwap(after, seq)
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
