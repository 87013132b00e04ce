// Package retry reads whether, and when, an HTTP service wants to be asked
// again. Channels leave the waiting to their queue. The on-call and model
// clients, which have only seconds and no queue, use [Do].
package retry

import (
	"context"
	"net/http"
	"strconv"
	"time"
)

const (
	maxAttempts = 3
	// firstWait doubles with each attempt.
	firstWait = 250 * time.Millisecond
	// maxWait keeps an absurd number in a header from overflowing.
	maxWait = 24 * time.Hour
)

// Temporary reports whether a status says that the service is busy or broken.
func Temporary(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// Wait reads a header's value that says when to come back: a date, or a number
// of units, which may have a fraction. Anything else gives zero.
func Wait(value string, unit time.Duration) time.Duration {
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	} else if n, err := strconv.ParseFloat(value, 64); err == nil && n > 0 {
		return time.Duration(min(n*float64(unit), float64(maxWait)))
	}
	return 0
}

// Sleep waits between two attempts. It reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Do sends a request that is safe to repeat, up to three times, and returns the
// last outcome. It gives up at once if the wait would outlast the request's
// context. It follows no redirect, which could take a key to another host.
func Do(r *http.Request) (*http.Response, error) {
	ctx := r.Context()
	for attempt := 1; ; attempt++ {
		response, err := http.DefaultTransport.RoundTrip(r)
		wait, again := firstWait<<(attempt-1), attempt < maxAttempts
		if err == nil {
			wait, again = max(wait, askedWait(response)), again && worthRepeating(response)
		}
		if deadline, ok := ctx.Deadline(); !again || ok && wait >= time.Until(deadline) {
			return response, err
		} else if err == nil {
			response.Body.Close()
		}
		if !Sleep(ctx, wait) {
			return nil, ctx.Err()
		}
		if r = r.Clone(ctx); r.GetBody != nil {
			if r.Body, err = r.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// worthRepeating follows the rule of OpenAI's and Anthropic's own clients, in
// which a header overrules the status. A success is never repeated, so that a
// model gets no second chance to say yes.
func worthRepeating(r *http.Response) bool {
	if again, err := strconv.ParseBool(r.Header.Get("X-Should-Retry")); err == nil {
		return again && r.StatusCode >= 400
	}
	return Temporary(r.StatusCode) || r.StatusCode == http.StatusConflict
}

func askedWait(r *http.Response) time.Duration {
	if wait := Wait(r.Header.Get("Retry-After-Ms"), time.Millisecond); wait > 0 {
		return wait
	}
	wait := Wait(r.Header.Get("Retry-After"), time.Second)
	if r.StatusCode == http.StatusTooManyRequests {
		// PagerDuty's header and Opsgenie's. On any other answer they only describe the limit.
		wait = max(wait, Wait(r.Header.Get("Ratelimit-Reset"), time.Second), Wait(r.Header.Get("X-Ratelimit-Period-In-Sec"), time.Second))
	}
	return wait
}
