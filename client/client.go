// Package client is the Go SDK for a Fermata gate.
//
// Most agents need only [Client.Do], which runs a function once the gate lets
// it and never otherwise. The other methods map onto the routes of the HTTP
// API.
//
// Every route is safe to repeat, so every method retries while the gate cannot
// be reached, and then returns [ErrUnreachable]. What the gate itself refuses
// comes back as an [*approval.Problem], after the same retries if it is a 429
// with Retry-After.
package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/fermata-gate/fermata/internal/core/breaker"
)

// ErrUnreachable means that the gate gave no answer, or answered that it is
// unavailable. A change that was asked for may or may not have been made.
var ErrUnreachable = errors.New("the gate cannot be reached")

// A Client talks to one gate as one principal. It is safe for concurrent use.
type Client struct {
	url, token string
	invalid    error // what is wrong with url or token; every call returns it

	http     *http.Client
	timeout  time.Duration
	retryFor time.Duration
	retrying func(error)
	breaker  *sharedBreaker
}

// An Option configures a [Client].
type Option func(*Client)

// New returns a client for the gate at gateURL. It makes no connection yet.
func New(gateURL, token string, opts ...Option) *Client {
	c := &Client{
		url:   strings.TrimRight(gateURL, "/"),
		token: token,
		// A redirect would turn a POST into a GET, and might carry the token elsewhere.
		http:     &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		timeout:  15 * time.Second,
		retryFor: 10 * time.Second,
		retrying: func(error) {},
	}
	if u, err := url.Parse(c.url); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		c.invalid = fmt.Errorf("the gate's address %q is not an http:// or https:// URL", gateURL)
	} else if strings.ContainsFunc(token, unicode.IsControl) {
		c.invalid = errors.New("the token contains a line break or another control character")
	}
	return c.With(WithBreaker(3, 5*time.Second)).With(opts...)
}

// With returns a copy of c with further options. The two share their
// connections and, unless an option replaces it, their circuit breaker.
func (c *Client) With(opts ...Option) *Client {
	clone := *c
	for _, opt := range opts {
		opt(&clone)
	}
	return &clone
}

// URL returns the gate's address.
func (c *Client) URL() string { return c.url }

// WithHTTPClient sends requests through h. Leave its Timeout at zero: it would
// cut waits and event streams short.
func WithHTTPClient(h *http.Client) Option {
	return func(c *Client) { c.http = h }
}

// WithTimeout bounds one attempt, not counting the time that the gate was
// asked to wait. The default is 15 seconds.
func WithTimeout(d time.Duration) Option {
	return func(c *Client) { c.timeout = d }
}

// WithRetry sets for how long a call starts new attempts. The default is 10
// seconds; zero means one attempt.
func WithRetry(d time.Duration) Option {
	return func(c *Client) { c.retryFor = d }
}

// WithRetryNotice calls f with the cause before each new attempt, possibly
// from several goroutines at once.
func WithRetryNotice(f func(error)) Option {
	return func(c *Client) { c.retrying = f }
}

// WithBreaker sets the circuit breaker: once that many calls in a row have
// ended in [ErrUnreachable], calls fail at once, but for one trial each
// coolDown. The default is 3 calls and 5 seconds; zero calls turns it off.
func WithBreaker(calls int, coolDown time.Duration) Option {
	return func(c *Client) { c.breaker = &sharedBreaker{state: breaker.Breaker{Limit: calls, CoolDown: coolDown}} }
}
