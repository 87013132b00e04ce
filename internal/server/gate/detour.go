package gate

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/fermata-gate/fermata/internal/server/store"
)

// Everyone waits for the log's lock, so nothing slow may happen under it. Yet only
// under the lock is it certain what has to be done. So a transaction that comes to
// slow work ends with a detour. [Gate.Write] does that work outside, and runs the
// transaction again, which this time finds the result waiting.
type detour struct {
	// key names the work, and differs whenever its result might.
	key string
	// size is that of the call which the work is about, or 0 if it only waits.
	size int
	work func(context.Context) any
}

func (detour) Error() string { return "slow work must be done first" }

// maxDetours bounds those that one operation makes for large calls. One that
// changes many of them, or keeps being overtaken, does the rest under the lock.
const maxDetours = 8

// outside returns the result of work on a call of some size. For a small call, it just does it.
// Otherwise the first answer is a [detour], which the caller must pass on.
func outside[T any](ctx context.Context, t *Txn, size int, key string, work func(context.Context) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	if size < store.Bulky {
		return work(ctx)
	}
	d := detour{key: key, size: size}
	if r, ok := t.done[d.key].(result); ok {
		return r.value, r.err
	} else if !t.canDetour() {
		return work(ctx)
	}
	d.work = func(ctx context.Context) any {
		value, err := work(ctx)
		return result{value, err}
	}
	return *new(T), d
}

func (t *Txn) canDetour() bool { return len(t.done) < maxDetours && !t.borrowed }

// stager returns what work on a call of some size does with the call that it has encoded.
// On a detour it writes it ahead. Under the lock that is left to the transaction.
func (t *Txn) stager(size int) func(context.Context, *store.EncodedCall) error {
	if size < store.Bulky || !t.canDetour() {
		return func(context.Context, *store.EncodedCall) error { return nil }
	}
	return func(ctx context.Context, c *store.EncodedCall) error {
		*t.staged = append(*t.staged, c)
		return t.g.store.Stage(ctx, c)
	}
}

// maxBulk is how many bytes of large calls are worked on at once. Analysing a
// call can take thirty times its size, and a processor for as long as it lasts.
const maxBulk = 4 << 20

// An admission makes large calls take turns. Small ones never wait for it.
type admission struct {
	room *semaphore.Weighted
	// lines has a lock for each principal. Only its holder queues for room, so nobody waits behind all of another's calls.
	lines sync.Map
}

// admit waits until there is room for a principal's call.
func (a *admission) admit(ctx context.Context, name string, size int) (release func(), err error) {
	if size < store.Bulky {
		return func() {}, nil
	}
	found, _ := a.lines.LoadOrStore(name, semaphore.NewWeighted(1))
	line, weight := found.(*semaphore.Weighted), int64(min(size, maxBulk))
	if err := line.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer line.Release(1)
	if err := a.room.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	return func() { a.room.Release(weight) }, nil
}
