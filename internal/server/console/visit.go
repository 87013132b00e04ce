package console

import (
	"cmp"
	"context"
	"encoding"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

const (
	pageSize = 50
	// maxForm holds the largest call with every byte escaped.
	maxForm = 3*wire.MaxBody + 64<<10
	// maxOpenForm bounds what someone who is not signed in can send.
	maxOpenForm     = 4 << 10
	transferTimeout = 30 * time.Second
)

// A visit is one HTTP request from a browser, and its answer.
type visit struct {
	c      *console
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	caller gate.Caller
	locale phrase.Locale

	section string
	// status and notice go with the page that is rendered.
	status int
	notice *notice
	// subject names what a form acts on, for its notice.
	subject string
	// url is where the page can be fetched again, if not at the request's own address.
	url string
}

func (c *console) serve(section string, h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{c: c, ctx: r.Context(), w: w, r: r, locale: localeOf(r), section: section, status: http.StatusOK}
		if err := h(v); err != nil && v.ctx.Err() == nil {
			v.fail(err)
		}
	}
}

func (v *visit) reads() bool { return v.r.Method == http.MethodGet || v.r.Method == http.MethodHead }

func (v *visit) readForm(limit int64) error {
	if v.reads() {
		return nil
	}
	control := http.NewResponseController(v.w)
	_ = control.SetReadDeadline(time.Now().Add(transferTimeout))
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	err := v.r.ParseForm()
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return approval.ErrTooLarge.Errorf("the form is larger than %d KiB", limit>>10)
	} else if err != nil {
		return approval.ErrInvalid.Errorf("the form: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return nil
}

// field returns a field of the form, with the line ends that were typed:
// browsers send every one as CRLF.
func (v *visit) field(name string) string {
	return strings.ReplaceAll(v.r.PostForm.Get(name), "\r\n", "\n")
}

func (v *visit) query(name string) string { return v.r.URL.Query().Get(name) }

// id returns what the path names.
func (v *visit) id() string { return v.r.PathValue("id") }

func (v *visit) me() approval.Principal { return v.caller.Principal() }

func (v *visit) paging() gate.Paging { return gate.Paging{Limit: pageSize, Cursor: v.query("cursor")} }

// choose reads text into an enumeration, unless it is empty.
func choose(into encoding.TextUnmarshaler, text string) error {
	if text == "" {
		return nil
	}
	if err := into.UnmarshalText([]byte(text)); err != nil {
		return approval.ErrInvalid.Errorf("%v", err)
	}
	return nil
}

// A pager holds the addresses of a list's first and next page, if they differ from this one's.
type pager struct{ First, Next string }

// paged is one page of a list, for a template.
type paged[T any] struct {
	Items []T
	Pager pager
}

// pager keeps the page's query, but for the parameters in drop.
func (v *visit) pager(next string, drop ...string) (p pager) {
	query := v.r.URL.Query()
	for _, name := range drop {
		query.Del(name)
	}
	if query.Has("cursor") {
		query.Del("cursor")
		p.First = v.r.URL.Path + "?" + query.Encode()
	}
	if next != "" {
		query.Set("cursor", next)
		p.Next = v.r.URL.Path + "?" + query.Encode()
	}
	return p
}

// Write implements [io.Writer], giving up on a browser that has stalled.
func (v *visit) Write(p []byte) (int, error) {
	_ = http.NewResponseController(v.w).SetWriteDeadline(time.Now().Add(transferTimeout))
	return v.w.Write(p)
}

// scripted reports whether a form was sent by static/forms.js, whose page is still open.
func (v *visit) scripted() bool { return v.r.Header.Get("X-Form") != "" }

func (v *visit) redirect(to string) error {
	v.w.Header().Set("Location", to)
	if v.scripted() {
		v.w.WriteHeader(http.StatusNoContent) // a script cannot read a redirect without following it
	} else {
		v.w.WriteHeader(http.StatusSeeOther)
	}
	return nil
}

// localeOf returns the language that was chosen in the console, or else the browser's.
func localeOf(r *http.Request) phrase.Locale {
	for tag := range strings.SplitSeq(preference(r, "language")+","+r.Header.Get("Accept-Language"), ",") {
		tag = strings.ToLower(strings.TrimSpace(tag))
		for _, l := range []phrase.Locale{phrase.English, phrase.Chinese} {
			if strings.HasPrefix(tag, string(l)) {
				return l
			}
		}
	}
	return phrase.English
}

// preference returns a choice that the page's script has saved.
func preference(r *http.Request, name string) string { return cookieValue(r, "fermata_"+name) }

func cookieValue(r *http.Request, name string) string {
	if c, err := r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

const sessionCookie = "session"

// cookieName includes the port, because browsers share cookies between the
// ports of a host and two gates on one machine would sign each other out.
func (v *visit) cookieName(name string) (full string, secure bool) {
	full = "fermata_" + name + (&url.URL{Host: v.r.Host}).Port()
	if secure = v.r.TLS != nil || strings.HasPrefix(v.c.Gate.PublicURL(), "https:"); secure {
		full = "__Host-" + full // which no other host of the domain can set
	}
	return full, secure
}

func (v *visit) cookie(name string) string {
	name, _ = v.cookieName(name)
	return cookieValue(v.r, name)
}

// setCookie sets a cookie or, with no life, removes it. Cookies are Lax, so
// that a link in a chat opens its request; no GET changes anything.
func (v *visit) setCookie(name, value string, life time.Duration) {
	name, secure := v.cookieName(name)
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: cmp.Or(int(life.Seconds()), -1),
		Secure: secure, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}
