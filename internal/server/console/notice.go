package console

import (
	"encoding/base64"
	"errors"
	"net/http"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A notice tells a person what came of what they did.
type notice struct {
	Bad  bool
	Text string
	// Subject names what was acted on, so that a person notices if it was the wrong thing.
	Subject string
	// More are further sentences about the result, such as that a grant was made.
	More []string
	// Detail is the gate's own explanation.
	Detail string
}

// A refusal is an error of the console's own, named by its phrase.
type refusal struct {
	status int
	key    string
}

func (r refusal) Error() string { return r.key }

func notFound(*visit) error { return refusal{http.StatusNotFound, "error.no_page"} }

// explain makes err the notice and the status of the page that is rendered next.
func (v *visit) explain(err error) {
	if r, ok := errors.AsType[refusal](err); ok {
		v.status, v.notice = r.status, &notice{Bad: true, Text: v.locale.Label(r.key), Subject: v.subject}
		return
	}
	if _, public := errors.AsType[*approval.Problem](err); !public {
		v.c.Log.Error("a page failed", "route", v.r.Pattern, "error", err)
	}
	p := approval.AsProblem(err)
	key := "error.refused"
	switch p.Code {
	case approval.ErrStaleRevision, approval.ErrAlreadyDecided, approval.ErrExpired, approval.ErrNotFound, approval.ErrUnavailable:
		key = "error." + string(p.Code)
	}
	v.status, v.notice = p.Status, &notice{Bad: true, Text: v.locale.Label(key), Subject: v.subject, Detail: v.locale.Retell(p.Detail)}
}

// fail shows err as a page of its own.
func (v *visit) fail(err error) {
	v.explain(err)
	page := "error"
	if v.scripted() {
		page = "nothing" // the form's page stays, and shows the notice
	}
	if v.render(page, "error.title", nil) != nil {
		http.Error(v.w, v.notice.Text, v.status)
	}
}

const noticeCookie = "notice"

// finish ends a form: it leads to a page, which shows err or else the phrase key.
func (v *visit) finish(to string, err error, key string, args ...string) error {
	if err == nil {
		return v.tell(to, v.locale.Label(key, args...))
	}
	v.explain(err)
	return v.carry(to)
}

// tell ends a form that went through with some sentences, the main one first.
func (v *visit) tell(to string, sentences ...string) error {
	v.notice = &notice{Text: sentences[0], More: sentences[1:], Subject: v.subject}
	return v.carry(to)
}

// confirm ends a form with a question. If the person says yes, the form is sent again with the field "confirmed".
func (v *visit) confirm(question string) error {
	v.status, v.notice = http.StatusPreconditionRequired, &notice{Bad: true, Text: question}
	return v.render("nothing", "error.title", nil)
}

// carry leads to a page that shows the visit's notice. After a refusal, a page
// that is still open stays instead, with all that was typed in it.
func (v *visit) carry(to string) error {
	if v.notice.Bad && v.scripted() {
		return v.render("nothing", "error.title", nil)
	}
	return v.lead(to)
}

// lead always leads to the page, even if the notice is bad.
func (v *visit) lead(to string) error {
	// A cookie holds 4 KiB.
	v.notice.Subject, v.notice.Detail = redact.Clip(v.notice.Subject, 700), redact.Clip(v.notice.Detail, 700)
	data, err := wire.Marshal(v.notice)
	if err != nil {
		return err
	}
	v.setCookie(noticeCookie, base64.RawURLEncoding.EncodeToString(data), time.Minute)
	return v.redirect(to)
}

// takeNotice shows, once, what the last form left. A page that is only being
// refreshed leaves it for the tab that sent the form.
func (v *visit) takeNotice() {
	left := v.cookie(noticeCookie)
	if left == "" || v.notice != nil || v.r.Header.Get("X-Live") != "" {
		return
	}
	v.setCookie(noticeCookie, "", 0)
	var n notice
	if data, err := base64.RawURLEncoding.DecodeString(left); err == nil && wire.Unmarshal(data, &n) == nil {
		v.notice = &n
	}
}
