package oncall

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"
)

// FakeToken is the one key that a Fake accepts.
const FakeToken = "k3y-0f-the-service"

// A Fake answers as PagerDuty and Opsgenie do. Every schedule has the same people.
//
// PagerDuty has PUSED, which 60 escalation policies use, and two that none
// does: PSHIFTS and the older PLAYERS. Opsgenie has "SRE / EU", also by its id.
type Fake struct {
	URL string

	mu     sync.Mutex
	people []string
	status int
	// once fails the next call only.
	once int
}

const opsgenieID = "d875e654-9b4e-4219-a803-0c26936d18de"

type object = map[string]any

// Set changes who is on call. A status other than 0 fails every call.
func (f *Fake) Set(status int, people ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.status, f.people = status, people
}

// FailOnce gives the next call a status. With 429, the limit lasts a minute.
func (f *Fake) FailOnce(status int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.once = status
}

// NewFake serves until the test ends.
func NewFake(t *testing.T, people ...string) *Fake {
	f, mux := &Fake{people: people}, http.NewServeMux()
	route := func(pattern, scheme string, answer func(*http.Request) (int, object)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			f.mu.Lock()
			defer f.mu.Unlock()
			status, body := answer(r)
			if r.Header.Get("Authorization") != scheme+FakeToken {
				status = http.StatusUnauthorized
			} else if scheme == pagerDutyScheme && r.Header.Get("Accept") != "application/vnd.pagerduty+json;version=2" {
				status = http.StatusNotAcceptable
			}
			if scheme == pagerDutyScheme {
				w.Header().Set("Ratelimit-Reset", "60")
			} else {
				w.Header().Set("X-Ratelimit-Period-In-Sec", "60")
			}
			if status, f.once = cmp.Or(f.once, f.status, status), 0; status != http.StatusOK {
				w.Header().Set("Location", "/moved")
				body = object{"message": "refused: " + r.Header.Get("Authorization")}
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	route("GET /oncalls", pagerDutyScheme, f.onCalls)
	route("GET /v3/schedules/{id}", pagerDutyScheme, f.shifts)
	route("GET /schedules/{id}", pagerDutyScheme, f.layers)
	route("GET /users/{id}", pagerDutyScheme, f.user)
	route("GET /v2/schedules/{id}/on-calls", "GenieKey ", f.opsgenie)
	s := httptest.NewServer(mux)
	t.Cleanup(s.Close)
	f.URL = s.URL
	return f
}

const pagerDutyScheme = "Token token="

func reference(i int) object { return object{"id": strconv.Itoa(i), "type": "user_reference"} }

func (f *Fake) onCalls(r *http.Request) (int, object) {
	q, entries := r.URL.Query(), []object{}
	for i, email := range f.people {
		user := reference(i)
		if q.Get("include[]") == "users" {
			user["email"] = email
		}
		for n := 0; n < 60 && q.Get("schedule_ids[]") == "PUSED"; n++ {
			entries = append(entries, object{"user": user, "escalation_level": 1, "start": nil, "end": nil})
		}
	}
	offset, _ := strconv.Atoi(q.Get("offset"))
	limit, _ := strconv.Atoi(cmp.Or(q.Get("limit"), "25"))
	end := min(offset+min(limit, 100), len(entries))
	return http.StatusOK, object{"oncalls": entries[min(offset, end):end], "limit": limit, "offset": offset, "more": end < len(entries)}
}

// rendered lists the people, if the call asks about the present.
func (f *Fake) rendered(r *http.Request, entry func(int) object) (entries []object) {
	since, _ := time.Parse(time.RFC3339, r.URL.Query().Get("since"))
	until, _ := time.Parse(time.RFC3339, r.URL.Query().Get("until"))
	for i := range f.people {
		if until.After(since) && time.Since(since).Abs() < time.Minute {
			entries = append(entries, entry(i))
		}
	}
	return entries
}

func (f *Fake) shifts(r *http.Request) (int, object) {
	switch id := r.PathValue("id"); {
	case id == "PUSED":
		return http.StatusBadRequest, nil
	case id != "PSHIFTS":
		return http.StatusNotFound, nil
	case r.URL.Query().Get("include[]") != "final_schedule":
		return http.StatusOK, object{"schedule": object{}}
	}
	shifts := f.rendered(r, func(i int) object { return object{"member": object{"type": "user_member", "user_id": strconv.Itoa(i)}} })
	shifts = append(shifts, object{"member": object{"type": "empty_member"}})
	return http.StatusOK, object{"schedule": object{"final_schedule": object{"computed_shift_assignments": shifts}}}
}

func (f *Fake) layers(r *http.Request) (int, object) {
	if id := r.PathValue("id"); id != "PLAYERS" && id != "PUSED" {
		return http.StatusNotFound, nil
	}
	entries := f.rendered(r, func(i int) object { return object{"user": reference(i)} })
	return http.StatusOK, object{"schedule": object{"final_schedule": object{"rendered_schedule_entries": entries}}}
}

func (f *Fake) user(r *http.Request) (int, object) {
	i, err := strconv.Atoi(r.PathValue("id"))
	if err != nil || i >= len(f.people) {
		return http.StatusNotFound, nil
	}
	return http.StatusOK, object{"user": object{"id": r.PathValue("id"), "email": f.people[i]}}
}

func (f *Fake) opsgenie(r *http.Request) (int, object) {
	q := r.URL.Query()
	if r.PathValue("id") != map[string]string{"id": opsgenieID, "name": "SRE / EU"}[cmp.Or(q.Get("scheduleIdentifierType"), "id")] {
		return http.StatusNotFound, nil
	}
	data := object{"_parent": object{"id": opsgenieID, "enabled": true}}
	if q.Get("flat") == "true" {
		data["onCallRecipients"] = f.people
	}
	return http.StatusOK, object{"data": data, "took": 0.1, "requestId": "e28ce37b"}
}
