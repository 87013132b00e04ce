// Package channeltest holds what the fakes of the services share: a loopback
// server, the messages that people would see there, faults, tokens and forms.
package channeltest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Secret is part of every credential that a fake takes or issues.
const Secret = "Zq7hunter"

// A Fake is one service. A test sets Now and Callback once its gate runs.
type Fake struct {
	URL string
	// Settings are the keys of a channel that reaches the fake, as in a YAML flow mapping.
	Settings string
	// Send has the service pass on what a person did, and returns any toast
	// once the gate has acknowledged it. It is nil if people cannot answer.
	Send func(Act) (toast string)
	// Prompt has the service say that a form has changed.
	Prompt func(form string)
	// Signed is true if it sends signed callbacks.
	Signed bool
	// Throttle writes the service's way of saying "not for a minute".
	Throttle func(http.ResponseWriter)

	T testing.TB
	// The lock is held while a handler runs.
	sync.Mutex
	Now      func() time.Time
	Callback string
	Messages []*Message
	Forms    []*Form
	// Directory maps addresses to accounts.
	Directory map[string]string
	// LoseReply drops the connection after the next form is opened or message is shown.
	LoseReply bool

	// Refuse words an error code as the service does, for [Fake.RefuseOnce].
	Refuse func(code string) (int, any)

	fault    Fault
	refusals map[string]string
	tokens   map[string]time.Time
	mux      *http.ServeMux
	peers    chan *Peer
	peer     *Peer
}

// An Act is a message or a press.
type Act struct {
	ID, From, Room, Text, ReplyTo string
	Pressed                       bool
	At                            time.Time
	// Forged signs it with another key; Foreign sends it from another tenant.
	Forged, Foreign bool
	// Extra is added to the message, in the service's own terms. Only Slack and Telegram take it.
	Extra Object
}

// A Message is what people see.
type Message struct {
	Ref, To string
	// Text is all that it says. Markup is the part that the service would interpret.
	Text, Markup string
	Buttons      []string
}

// A Fault is how the fake answers each message until it is set to [Healthy].
type Fault int

// The values of [Fault].
const (
	Healthy Fault = iota
	Throttled
	Broken
	Hanging
	// Refusing repeats the request's credentials in its error, as careless services do.
	Refusing
)

// New starts a fake with no routes.
func New(t testing.TB) *Fake {
	f := &Fake{T: t, Now: time.Now, mux: http.NewServeMux(), tokens: map[string]time.Time{}, Directory: map[string]string{}, refusals: map[string]string{}, peers: make(chan *Peer, 16)}
	f.Throttle = func(w http.ResponseWriter) { w.WriteHeader(http.StatusTooManyRequests) }
	server := httptest.NewServer(f.mux)
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

// With runs fn under the lock.
func (f *Fake) With(fn func()) {
	f.Lock()
	defer f.Unlock()
	fn()
}

// Fail sets the fault.
func (f *Fake) Fail(fault Fault) { f.With(func() { f.fault = fault }) }

// RefuseOnce refuses the next call of a method, which is the end of its path, with one of the service's error codes.
func (f *Fake) RefuseOnce(method, code string) { f.With(func() { f.refusals[method] = code }) }

// Fault returns the fault.
func (f *Fake) Fault() (fault Fault) {
	f.With(func() { fault = f.fault })
	return fault
}

// A Call is a request to the fake.
type Call struct {
	*http.Request
	Raw []byte
	JSON
}

// A Handler returns a status and a body.
type Handler func(Call) (int, any)

// Handle serves a route.
func (f *Fake) Handle(pattern string, h Handler) { f.mux.HandleFunc(pattern, f.serve(h)) }

func (f *Fake) serve(h Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		raw, _ := io.ReadAll(r.Body)
		f.Lock()
		defer f.Unlock()
		h := h
		if name := path.Base(r.URL.Path); f.refusals[name] != "" {
			code := f.refusals[name]
			delete(f.refusals, name)
			h = func(Call) (int, any) { return f.Refuse(code) }
		}
		before := len(f.Forms) + len(f.Messages)
		status, body := h(Call{r, raw, Parse(string(raw))})
		if f.LoseReply && len(f.Forms)+len(f.Messages) > before {
			f.LoseReply = false
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}

// HandleMessages serves a route that suffers from the fault. Refuse words an error.
func (f *Fake) HandleMessages(pattern string, refuse func(text string) (int, any), h Handler) {
	f.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		switch f.Fault() {
		case Healthy:
			f.serve(h)(w, r)
		case Throttled:
			w.Header().Set("Retry-After", "60")
			f.Throttle(w)
		case Broken:
			http.Error(w, "<html>Internal Server Error</html>", http.StatusInternalServerError)
		case Hanging:
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		case Refusing:
			f.serve(func(c Call) (int, any) {
				return refuse(fmt.Sprint(r.URL, r.Header.Values("Authorization"), r.Header.Values("X-Acs-Dingtalk-Access-Token"), c.Text("routing_key")))
			})(w, r)
		}
	})
}

// Issue returns a token that lasts two hours.
func (f *Fake) Issue() string {
	token := "t-" + Secret + rand.Text()
	f.tokens[token] = f.Now().Add(2 * time.Hour)
	return token
}

// Valid reports whether a token is current.
func (f *Fake) Valid(token string) bool { return f.Now().Before(f.tokens[token]) }

// Expired reports whether a token has run out of time, as opposed to being revoked or made up.
func (f *Fake) Expired(token string) bool { return !f.tokens[token].IsZero() && !f.Valid(token) }

// Revoke ends every token early.
func (f *Fake) Revoke() { f.With(func() { clear(f.tokens) }) }

// Add shows a message. Without a ref, it gets a number.
func (f *Fake) Add(m Message) *Message {
	if m.Ref == "" {
		m.Ref = strconv.Itoa(len(f.Messages) + 1)
	}
	f.Messages = append(f.Messages, &m)
	return &m
}

// Find returns the message with a ref, or nil.
func (f *Fake) Find(ref string) *Message {
	if i := slices.IndexFunc(f.Messages, func(m *Message) bool { return m.Ref == ref }); i >= 0 {
		return f.Messages[i]
	}
	return nil
}

// Shown returns copies of the messages.
func (f *Fake) Shown() (shown []Message) {
	f.With(func() {
		for _, m := range f.Messages {
			shown = append(shown, *m)
		}
	})
	return shown
}

// Post sends the gate a callback, and returns the answer. Header is pairs of name and value.
func (f *Fake) Post(query, body string, header ...string) string {
	r, _ := http.NewRequestWithContext(f.T.Context(), http.MethodPost, f.Callback+query, strings.NewReader(body))
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		f.T.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return string(answer)
}

// An Object is JSON to send.
type Object = map[string]any

// Quote returns v as JSON.
func Quote(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

// JSON is a decoded value, read by dotted paths.
type JSON struct{ value any }

// Parse decodes text. What is not JSON has no members.
func Parse(text string) (j JSON) {
	_ = json.Unmarshal([]byte(text), &j.value)
	return j
}

// At returns the value at a path.
func (j JSON) At(path string) JSON {
	for name := range strings.SplitSeq(path, ".") {
		if name != "" {
			members, _ := j.value.(Object)
			j.value = members[name]
		}
	}
	return j
}

// Text returns the scalar at a path, or "".
func (j JSON) Text(path string) string {
	switch v := j.At(path).value.(type) {
	case nil:
		return ""
	case string:
		return v
	default:
		return Quote(v)
	}
}

// List returns the entries at a path.
func (j JSON) List(path string) (list []JSON) {
	entries, _ := j.At(path).value.([]any)
	for _, e := range entries {
		list = append(list, JSON{e})
	}
	return list
}
