package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

const (
	// transferTimeout bounds reading a body and each write, so that a stalled
	// client holds nothing for long. The server has no overall timeout, because
	// waits and streams outlast any.
	transferTimeout = 30 * time.Second
	readyTimeout    = 2 * time.Second
	maxWait         = 60 * time.Second
)

// An exchange is one HTTP request and its answer.
type exchange struct {
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	query  url.Values
	caller gate.Caller
	quota  *quota
	// endTurn lets the caller's next list be built. It may be called twice.
	endTurn func()

	// status and media are sent with the first write.
	status  int
	media   string
	started bool
}

// Write implements [io.Writer].
func (x *exchange) Write(p []byte) (int, error) {
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(transferTimeout))
	if !x.started {
		x.started = true
		h := x.w.Header()
		h.Set("Content-Type", x.media)
		h.Set("Cache-Control", "no-store")
		h.Set("X-Content-Type-Options", "nosniff")
		x.w.WriteHeader(x.status)
	}
	return x.w.Write(p)
}

func (x *exchange) reply(v any) error { return x.send("application/json", v) }

func (x *exchange) send(media string, v any) error {
	return wire.Lend(v, func(line []byte) error {
		release, err := x.reserveAnswer(len(line))
		if x.endTurn(); err != nil {
			return err
		}
		defer release()
		x.media = media
		x.w.Header().Set("Content-Length", strconv.Itoa(len(line)))
		_, _ = x.Write(line) // a client that has gone will ask again
		return nil
	})
}

func (x *exchange) fail(p approval.Problem) {
	x.status, p.Title = p.Status, http.StatusText(p.Status)
	if p.Status == http.StatusUnauthorized {
		x.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if p.Status == http.StatusRequestEntityTooLarge {
		defer x.answerEarly()()
	}
	_ = x.send("application/problem+json", p)
}

// answerEarly prepares to answer before the body has been read. The function that it
// returns then throws away, within bounds, what is still coming: many clients
// write all of a body before they read, and would only see a broken pipe.
func (x *exchange) answerEarly() func() {
	control := http.NewResponseController(x.w)
	_ = control.EnableFullDuplex()
	x.w.Header().Set("Connection", "close")
	return func() {
		_ = control.Flush()
		_ = control.SetReadDeadline(time.Now().Add(5 * time.Second))
		_, _ = io.CopyN(io.Discard, x.r.Body, 128<<20)
	}
}

// decode reads a body of at most limit bytes into v. No body is an empty object.
func (x *exchange) decode(v any, limit int64) error {
	if x.r.ContentLength == 0 {
		return nil
	}
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(transferTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(x.w, x.r.Body, limit))
	if err == nil {
		_ = control.SetReadDeadline(time.Time{})
	} else if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge(limit)
	}
	if err == nil && len(body) > 0 {
		err = cmp.Or(wire.Strict(body, v), refuseZeros(body))
	}
	if err != nil {
		return approval.ErrInvalid.Errorf("the body: %v", err)
	}
	return nil
}

// countsFromOne names the numbers for which Go's zero stands for "not given". A
// caller who writes 0 has asked for something, and must not get the default.
var countsFromOne = [...]string{"timeout_secs", "lease_secs", "revision", "older_than_secs"}

func refuseZeros(body []byte) error {
	for _, name := range countsFromOne {
		// Few bodies mention the name, so few are read a second time.
		if !bytes.Contains(body, []byte(name)) {
			continue
		}
		var members map[string]json.RawMessage
		_ = wire.Unmarshal(body, &members) // a body that is no object has been refused already
		if value := string(members[name]); value == "0" || value == "-0" {
			return wire.FieldErrorf("/"+name, "must be 1 or more; leave it out for the default")
		}
	}
	return nil
}

func tooLarge(limit int64) error {
	return approval.ErrTooLarge.Errorf("the body is larger than %d MiB", limit>>20)
}

// id returns what the path names: a record by its id, or a principal.
func (x *exchange) id() string { return cmp.Or(x.r.PathValue("id"), x.r.PathValue("name")) }

func (x *exchange) paging() (gate.Paging, error) {
	p := gate.Paging{Cursor: x.query.Get("cursor")}
	if !x.query.Has("limit") {
		return p, nil
	}
	var err error
	if p.Limit, err = strconv.Atoi(x.query.Get("limit")); err != nil || p.Limit < 1 {
		return p, approval.ErrInvalid.Errorf("limit must be between 1 and %d", gate.MaxPage)
	}
	return p, nil
}

// wait returns how long the caller will wait, or zero.
func (x *exchange) wait() (time.Duration, error) {
	if !x.query.Has("wait") {
		return 0, nil
	}
	d, err := time.ParseDuration(x.query.Get("wait"))
	if err != nil || d < 0 || d > maxWait {
		return 0, approval.ErrInvalid.Errorf("wait must be a time such as 30s, and at most 60s")
	}
	return d, nil
}

// flag returns a query parameter that is true or false, and false if not given.
func (x *exchange) flag(name string) (bool, error) {
	value, err := strconv.ParseBool(x.query.Get(name))
	if err != nil && x.query.Has(name) {
		return false, approval.ErrInvalid.Errorf("%s must be true or false", name)
	}
	return value, nil
}
