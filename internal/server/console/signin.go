package console

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/identity"
)

type signInView struct {
	Next string
	// Current is who is already signed in.
	Current string
	SSO     bool
}

// signInPage has no form. A link's secret is in its fragment, and the page's
// script sends it only when a person presses the button.
func (c *console) signInPage(v *visit) error {
	page := signInView{Next: within(v.query("next")), SSO: c.Settings().OIDC != nil}
	if v.identify() == nil {
		page.Current, v.caller = v.me().Name, gate.Caller{}
	}
	return v.render("sign-in", "signin.title", page)
}

func (c *console) redeem(v *visit) error {
	if err := v.readForm(maxOpenForm); err != nil {
		return err
	}
	session, err := c.Identity.Redeem(v.ctx, v.field("secret"))
	if errors.Is(err, approval.ErrUnauthenticated) {
		return refusal{http.StatusUnauthorized, "signin.bad_link"}
	} else if err != nil {
		return err
	}
	return v.enter(session, v.query("next"))
}

// enter gives the browser its session, in place of any that it had.
func (v *visit) enter(s identity.Session, next string) error {
	if old := v.cookie(sessionCookie); old != "" {
		_ = v.c.Identity.SignOut(v.ctx, old) // it may have ended already
	}
	v.setCookie(sessionCookie, s.Secret, s.Life)
	return v.redirect(within(next))
}

func (c *console) signOut(v *visit) error {
	if err := c.Identity.SignOut(v.ctx, v.cookie(sessionCookie)); err != nil {
		return err
	}
	v.setCookie(sessionCookie, "", 0)
	return v.finish("/sign-in", nil, "signin.left")
}

// limited shows a failure to sign in on the sign-in page, and refuses an
// address that has had too many.
func (c *console) limited(attempt handler) handler {
	return func(v *visit) error {
		from := addressOf(v.r)
		if c.failures.count(from, 0, time.Now()) >= maxFailures {
			v.w.Header().Set("Retry-After", strconv.Itoa(int(failureWindow.Seconds())))
			v.explain(refusal{http.StatusTooManyRequests, "signin.too_many"})
		} else if err := attempt(v); err != nil {
			c.failures.count(from, 1, time.Now())
			v.explain(err)
		} else {
			return nil
		}
		return c.signInPage(v)
	}
}

const (
	maxFailures   = 10
	failureWindow = time.Minute
	maxAddresses  = 10_000
)

// failures counts failed sign-ins by address, within the current window.
type failures struct {
	mu    sync.Mutex
	since time.Time
	by    map[netip.Addr]int
}

// count adds n failures of an address, and returns how many it has.
func (f *failures) count(from netip.Addr, n int, now time.Time) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now.Sub(f.since) >= failureWindow || len(f.by) > maxAddresses {
		f.since, f.by = now, map[netip.Addr]int{}
	}
	if n > 0 {
		f.by[from] += n
	}
	return f.by[from]
}

// addressOf believes a proxy on a private network about who sent a request, or
// one stranger's failures would lock out everybody behind it.
func addressOf(r *http.Request) netip.Addr {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	peer, _ := netip.ParseAddr(host)
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	if client, err := netip.ParseAddr(strings.TrimSpace(hops[len(hops)-1])); err == nil && (peer.IsLoopback() || peer.IsPrivate()) {
		return client
	}
	return peer
}
