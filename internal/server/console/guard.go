package console

import (
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/identity"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// guard keeps other web pages out. The API needs none of this: a browser never
// adds a bearer token by itself.
func (c *console) guard(next http.Handler) http.Handler {
	var crossOrigin http.CrossOriginProtection
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Frame-Options", "DENY")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		public := c.Gate.PublicURL()
		switch {
		case !knownHost(r.Host, public):
			http.Error(w, "The console does not answer under this name. If it should, set public_url in the settings.", http.StatusMisdirectedRequest)
		case crossOrigin.Check(r) != nil && r.Header.Get("Origin") != public: // a proxy may have rewritten Host
			http.Error(w, "The console takes no forms from other sites.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// knownHost refuses every name that someone else's DNS could point at this
// machine, which would make their pages the same origin as the console.
func knownHost(host, publicURL string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	public, err := url.Parse(publicURL)
	return name == "localhost" || net.ParseIP(name) != nil || err == nil && name == public.Hostname()
}

// signedIn lets only a person with a session through, and only their own forms.
func (c *console) signedIn(next handler) handler {
	return func(v *visit) error {
		err := v.identify()
		if errors.Is(err, approval.ErrUnauthenticated) {
			if v.reads() && v.r.Header.Get("Accept") != eventStream {
				return v.redirect(signInPage(v.r.URL.RequestURI()))
			}
			return refusal{http.StatusUnauthorized, "error.signed_out"}
		} else if err != nil {
			return err
		}
		if err := v.readForm(maxForm); err != nil {
			return err
		}
		if !v.reads() && subtle.ConstantTimeCompare([]byte(v.field("csrf")), []byte(v.csrf())) != 1 {
			return refusal{http.StatusForbidden, "error.csrf"}
		}
		return next(v)
	}
}

// identify finds out who the session's cookie stands for.
func (v *visit) identify() (err error) {
	v.caller, err = v.c.Identity.SignedIn(v.ctx, v.cookie(sessionCookie))
	return err
}

// csrf is the token in this session's forms.
func (v *visit) csrf() string { return wire.Digest("csrf", v.cookie(sessionCookie))[:32] }

func signInPage(next string) string {
	if next == "/" {
		return "/sign-in"
	}
	return "/sign-in?next=" + url.QueryEscape(next)
}

// within returns path if it is one of the console's, and else the inbox.
func within(path string) string {
	if identity.LocalPath(path) {
		return path
	}
	return "/"
}
