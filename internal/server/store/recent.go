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

// recent holds the requests that this process wrote last, since the next step
// of each usually follows within moments.
//
// It needs no invalidation. Nothing changes without an event, so its contents
// are the database's for as long as the log ends where it does; and whoever
// reads it says where they found the log to end.
type recent struct {
	mu       sync.RWMutex
	head     audit.Head
	epoch    string
	requests map[string]*Request
	// sure is false after a commit of unknown fate, which head may not include.
	sure bool
}

// begin drops everything, unless the log ends where this process left it.
func (c *recent) begin(head audit.Head) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.head != head {
		c.head, c.requests, c.sure = audit.Head{}, nil, false
	}
}

// forget drops what a transaction is about to commit. Queries will see that
// before the writer hears of it, and the cache must not then show the past.
func (c *recent) forget(tx *Tx) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id := range tx.saved {
		delete(c.requests, id)
	}
}

// committed takes in what a transaction wrote.
func (c *recent) committed(tx *Tx) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.requests == nil || len(c.requests)+len(tx.saved) > maxRecent {
		c.requests = map[string]*Request{}
	}
	for id, r := range tx.saved {
		// Only a request that can fall due has a next step worth speeding up.
		if r == nil || r.Due().IsZero() || len(c.requests) >= maxRecent {
			delete(c.requests, id)
		} else {
			c.requests[id] = r
		}
	}
	c.head, c.epoch, c.sure = tx.head, tx.epoch, true
}

// doubt notes a commit of unknown fate.
func (c *recent) doubt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sure = false
}

// end returns where the log ends, provided that no other process writes to it.
func (c *recent) end() (position int64, epoch string, sure bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.head.Position, c.epoch, c.sure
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
