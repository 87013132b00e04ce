package store

import (
	"sync"

	"github.com/fermata-gate/fermata/internal/core/audit"
)

// The bounds of the cache of recent requests.
const (
	maxRecent      = 1024
	maxRecentBytes = 16 << 10
)

// recent caches the requests that this process wrote last, since their next step usually follows within
// moments. Every change appends an event, so the cache is right for as long as the log still ends at head.
// Readers therefore pass in where they found the log to end.
type recent struct {
	mu       sync.RWMutex
	head     audit.Head
	epoch    string
	requests map[string]*Request
	// executions is for the writer alone.
	executions map[execution]bool
	// valid is false after a commit that may or may not have happened, since head could then be out of date.
	valid bool
}

// begin drops everything, unless the log ends where this process left it.
func (c *recent) begin(head audit.Head, epoch string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.head != head || c.epoch != epoch {
		c.head, c.requests, c.executions, c.valid = audit.Head{}, nil, nil, false
	}
}

// forget drops the requests that a transaction is about to commit. Other connections see a commit before
// the writer learns of it, and the cache must not be older than what they see.
func (c *recent) forget(tx *Tx) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range tx.saved {
		delete(c.requests, id)
	}
}

// committed caches what a transaction wrote.
func (c *recent) committed(tx *Tx) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.requests == nil || len(c.requests)+len(tx.saved) > maxRecent {
		c.requests = map[string]*Request{}
	}
	for id, r := range tx.saved {
		// A finished request has no next step, so it is not worth caching.
		if r == nil || r.Due().IsZero() || r.size > maxRecentBytes || len(c.requests) >= maxRecent {
			delete(c.requests, id)
		} else {
			c.requests[id] = r
		}
	}
	for _, e := range tx.executions {
		if c.executions == nil || len(c.executions) >= maxRecent {
			c.executions = map[execution]bool{}
		}
		c.executions[e] = true
	}
	if tx.removed == removedContents {
		c.executions = nil
	}
	c.head, c.epoch, c.valid = tx.head, tx.epoch, true
}

func (c *recent) hasExecution(e execution) bool { return c.executions[e] }

// invalidate is called after a commit that may or may not have happened.
func (c *recent) invalidate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.valid = false
}

// end returns where the log ends, provided that no other process writes to it.
func (c *recent) end() (position int64, epoch string, valid bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.head.Position, c.epoch, c.valid
}

// request returns a request as it was at position or later, or nil.
func (c *recent) request(id string, position int64) *Request {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.head.Position < position {
		return nil
	}
	return c.requests[id]
}
