package wecom

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/internal/server/channel"
)

// These stay under the 30 messages that WeCom shows a person in a minute, and the
// 1,000 in an hour. It drops the rest and reports success, so a button could arrive
// without its call.
const perMinute, perHour = 24, 900

// A limiter counts this process's recent messages to each address.
type limiter struct {
	mu   sync.Mutex
	sent map[channel.Address][]time.Time
}

// admit counts a message, or says how long it must wait.
func (l *limiter) admit(to channel.Address, now time.Time) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := func(at time.Time) bool { return now.Sub(at) >= time.Hour }
	maps.DeleteFunc(l.sent, func(_ channel.Address, times []time.Time) bool { return old(times[len(times)-1]) })
	times := slices.DeleteFunc(l.sent[to], old)
	l.sent[to] = times
	if len(times) >= perHour { // without After, which would pause everyone else's messages for as long
		return errors.New("WeCom shows a person only 1,000 messages an hour")
	}
	if len(times) >= perMinute {
		if wait := times[len(times)-perMinute].Add(time.Minute).Sub(now); wait > 0 {
			return &channel.Failure{Err: errors.New("WeCom shows a person only 30 messages a minute"), After: wait}
		}
	}
	l.sent[to] = append(times, now)
	return nil
}
