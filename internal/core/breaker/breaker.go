// Package breaker is a circuit breaker, which spares callers the wait for a gate
// that is known to be down. The Go client keeps its state in memory. The hook is
// a new process for every call, and keeps it in a file.
package breaker

import "time"

// A Breaker opens after Limit failures in a row, and then admits one trial call
// in each CoolDown. With a Limit of zero it never opens.
type Breaker struct {
	Limit    int           `json:"-"`
	CoolDown time.Duration `json:"-"`

	Failures int       `json:"failures"`
	LastTry  time.Time `json:"last_try"`
}

// Admit reports whether a call may be tried now.
func (b *Breaker) Admit(now time.Time) bool {
	if b.Limit == 0 || b.Failures < b.Limit {
		return true
	}
	if now.Sub(b.LastTry).Abs() < b.CoolDown { // the clock may have been set back
		return false
	}
	b.LastTry = now
	return true
}

// Record notes how a call ended.
func (b *Breaker) Record(failed bool, now time.Time) {
	if failed {
		b.Failures, b.LastTry = b.Failures+1, now
	} else {
		b.Failures = 0
	}
}
