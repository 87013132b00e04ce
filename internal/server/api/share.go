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
	maxAnswerBytes = 128 << 20
	// turnTimeout is how long a call stands in line for its bytes, so that a
	// burst is served and not refused.
	turnTimeout = time.Second
)

// A share is one principal's part of the server, so that one who floods or
// stalls holds up only themselves. Waits are counted apart from calls: however
// many are parked, a claim or a result gets through.
type share struct {
	waits, calls, bytes, answers *semaphore.Weighted
}

// shares has a share for each name that has authenticated.
type shares struct{ byName sync.Map }

func (s *shares) of(name string) *share {
	found, ok := s.byName.Load(name)
	if !ok {
		found, _ = s.byName.LoadOrStore(name, &share{
			waits: semaphore.NewWeighted(maxWaits), calls: semaphore.NewWeighted(maxCalls),
			bytes: semaphore.NewWeighted(maxBytes), answers: semaphore.NewWeighted(maxAnswerBytes),
		})
	}
	return found.(*share)
}

// withinShare serves a route if the caller's share has room, before any of the body is read.
func (rt *route) withinShare(x *exchange) error {
	size := x.r.ContentLength
	if size < 0 {
		size = rt.maxBody
	} else if size > rt.maxBody {
		return tooLarge(rt.maxBody)
	}
	if size == 0 && (x.query.Has("wait") || rt.media == eventStream) {
		if !x.share.waits.TryAcquire(1) {
			return x.busy("%d waits and event streams open", maxWaits)
		}
		defer x.share.waits.Release(1)
		return rt.serve(x)
	}
	if !x.share.calls.TryAcquire(1) {
		return x.busy("%d calls under way", maxCalls)
	}
	defer x.share.calls.Release(1)
	if size = max(size, minBytes); !x.share.bytes.TryAcquire(size) {
		turn, cancel := context.WithTimeout(x.ctx, turnTimeout)
		defer cancel()
		if x.share.bytes.Acquire(turn, size) != nil {
			return x.busy("%d MiB of calls under way", maxBytes>>20)
		}
	}
	defer x.share.bytes.Release(size)
	return rt.serve(x)
}

// holdAnswer counts a large answer against the share until it has been sent. It
// cannot stand in line, being in memory already. The answer to a change is never
// refused, since the change has been made.
func (x *exchange) holdAnswer(length int) (release func(), err error) {
	size := min(int64(length), maxAnswerBytes)
	if size <= minBytes || x.share == nil || x.r.Method != http.MethodGet {
		return func() {}, nil
	}
	if !x.share.answers.TryAcquire(size) {
		return nil, x.busy("%d MiB of answers unread", maxAnswerBytes>>20)
	}
	return func() { x.share.answers.Release(size) }, nil
}

// busy refuses a call that will fit once others have ended.
func (x *exchange) busy(what string, limit int) error {
	x.w.Header().Set("Retry-After", "1")
	return approval.ErrTooMany.Errorf("%s may have at most "+what+"; try again in a moment", x.caller.Principal().Name, limit)
}
