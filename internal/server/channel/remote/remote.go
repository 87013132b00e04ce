// Package remote is how channels talk to their services: JSON over HTTP,
// expiring tokens and WebSockets. Its errors never hold an address, since
// several services put a secret there.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/retry"
)

// An Object is a JSON object to send.
type Object = map[string]any

// Quoted returns v as JSON in a string, which is how several services nest it.
func Quoted(v any) string {
	data, _ := wire.Marshal(v) // callers pass strings, numbers, maps and slices
	return string(data)
}

// Base returns the address that the settings give, or else the usual one.
func Base(s channel.Settings, key, usual string) string {
	return strings.TrimRight(cmp.Or(s.Keys[key], usual), "/")
}

// An Answer is what a service said.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Call sends in, if it is not nil, as JSON; bytes go as they are. Header is
// pairs of name and value. Redirects are not followed.
func Call(ctx context.Context, method, address string, in any, header ...string) (Answer, error) {
	body, raw := in.([]byte)
	if !raw && in != nil {
		body = []byte(Quoted(in))
	}
	r, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return Answer{}, channel.Permanentf("the settings do not make a web address")
	}
	if in != nil {
		r.Header.Set("Content-Type", "application/json; charset=utf-8")
	}
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(r)
	if err != nil {
		return Answer{}, withoutAddress(err)
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, 8*channel.MaxInbound))
	return Answer{response.StatusCode, response.Header, body}, err
}

func withoutAddress(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}

// OK reports whether the status is one of success.
func (a Answer) OK() bool { return a.Status/100 == 2 }

// Decode reads the body into out, unless that is nil. It does so whatever the
// status, because services put their errors there.
func (a Answer) Decode(out any) error {
	if out != nil && wire.Unmarshal(a.Body, out) != nil {
		return &channel.Failure{Err: fmt.Errorf("the service answered HTTP %d with something unexpected", a.Status), After: a.Wait("Retry-After")}
	}
	return nil
}

// Failf returns a failure, which is permanent unless the status says that the
// service is busy or broken.
func (a Answer) Failf(format string, args ...any) *channel.Failure {
	return &channel.Failure{Err: fmt.Errorf(format, args...), Permanent: !retry.Temporary(a.Status), After: a.Wait("Retry-After")}
}

// Wait reads a header that says when to come back, in seconds or as a date.
func (a Answer) Wait(header string) time.Duration {
	return retry.Wait(a.Header.Get(header), time.Second)
}

// Time reads a count of units since 1970. Text that is not a number gives 1970.
func Time(count string, unit time.Duration) time.Time {
	n, _ := strconv.ParseInt(count, 10, 64)
	return time.Unix(0, 0).Add(time.Duration(n) * unit)
}
