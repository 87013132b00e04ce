package api

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fermata-gate/fermata/approval"
)

// What one principal may have in flight on one server.
const (
	maxWaits = 2000
	maxCalls = 2000
	// maxBytes covers the calls being worked on. A call counts as at least minBytes, so
	// 128 are worked on at once, or the largest review beside 64.
	maxBytes = 2 * approval.MaxReviewBody
	minBytes = maxBytes / 128
	// maxAnswerBytes covers the answers over minBytes that are not yet sent.
	maxAnswerBytes = 64 << 20
	// maxLists is how many pages are built at once. A page's size is known only once it is in memory.
	maxLists = 2
	// queueTimeout is how long a call waits for room under maxBytes, so that a
	// short burst is served instead of refused.
	queueTimeout = time.Second
)

// A quota limits what one principal has in flight, so that a client which floods
// or stalls slows only itself. Long polls are counted apart from other calls, so
// that a claim or a result gets through however many of them are open.
type quota struct {
	waits, calls, bytes, answers, lists *semaphore.Weighted
}

// quotas has a quota for each name that has authenticated.
type quotas struct{ byName sync.Map }

func (s *quotas) of(name string) *quota {
	found, ok := s.byName.Load(name)
	if !ok {
		found, _ = s.byName.LoadOrStore(name, &quota{
			waits: semaphore.NewWeighted(maxWaits), calls: semaphore.NewWeighted(maxCalls),
			bytes: semaphore.NewWeighted(maxBytes), answers: semaphore.NewWeighted(maxAnswerBytes),
			lists: semaphore.NewWeighted(maxLists),
		})
	}
	return found.(*quota)
}

// withinQuota serves a route if the caller's quota has room, before any of the body is read.
func (rt *route) withinQuota(x *exchange) error {
	size := x.r.ContentLength
	if size < 0 {
		size = rt.maxBody
	} else if size > rt.maxBody {
		return tooLarge(rt.maxBody)
	}
	if size == 0 && (x.query.Has("wait") || rt.media == eventStream) {
		if !x.quota.waits.TryAcquire(1) {
			return x.tooMany("%d waits and event streams open", maxWaits)
		}
		defer x.quota.waits.Release(1)
		return rt.serve(x)
	}
	if !x.quota.calls.TryAcquire(1) {
		return x.tooMany("%d calls under way", maxCalls)
	}
	defer x.quota.calls.Release(1)
	if size = max(size, minBytes); !x.quota.bytes.TryAcquire(size) {
		waiting, cancel := context.WithTimeout(x.ctx, queueTimeout)
		defer cancel()
		if x.quota.bytes.Acquire(waiting, size) != nil {
			return x.tooMany("%d MiB of calls under way", maxBytes>>20)
		}
	}
	defer x.quota.bytes.Release(size)
	return rt.serve(x)
}

// reserveAnswer counts a large answer against the quota until it has been sent. It
// does not wait for room, as the answer is in memory already. The answer to a change is never
// refused, since the change has been made.
func (x *exchange) reserveAnswer(length int) (release func(), err error) {
	size := min(int64(length), maxAnswerBytes)
	if size <= minBytes || x.quota == nil || x.r.Method != http.MethodGet {
		return func() {}, nil
	}
	if !x.quota.answers.TryAcquire(size) {
		return nil, x.tooMany("%d MiB of answers unread", maxAnswerBytes>>20)
	}
	return func() { x.quota.answers.Release(size) }, nil
}

// tooMany refuses a call that will fit once others have ended.
func (x *exchange) tooMany(what string, limit int) error {
	x.w.Header().Set("Retry-After", "1")
	return approval.ErrTooMany.Errorf("%s may have at most "+what+"; try again in a moment", x.caller.Principal().Name, limit)
}
