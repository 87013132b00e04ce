package oncall

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

func board(t *testing.T, s Schedule) (*Board, *bytes.Buffer) {
	log := new(bytes.Buffer)
	b := NewBoard(slog.New(slog.NewTextHandler(log, nil)))
	s.Fallback = []string{"group:ops"}
	b.Load(t.Context(), map[string]Schedule{"sre": s})
	return b, log
}

func wantShift(t *testing.T, b *Board, problem string, people ...string) {
	t.Helper()
	shift, got := b.Shift("sre", time.Now()), b.Duties(time.Now())[0].Error
	if !slices.Equal(shift.People, people) || len(shift.Fallback) != 1 || !strings.Contains(got, problem) || problem == "" && got != "" {
		t.Errorf("got %+v with the error %q, want %v with %q", shift, got, people, problem)
	}
}

func TestEachKindOfScheduleIsFollowedThroughAnOutage(t *testing.T) {
	for _, schedule := range []string{"PUSED", "PSHIFTS", "PLAYERS", "SRE / EU", opsgenieID} {
		t.Run(schedule, func(t *testing.T) {
			t.Parallel()
			people := []string{"ana@example.com", "ben@example.com", "cy@example.com"}
			fake := NewFake(t, people...)
			s := Schedule{Opsgenie: &Service{Schedule: schedule, Token: FakeToken, URL: fake.URL + "/"}}
			if schedule[0] == 'P' {
				s = Schedule{PagerDuty: s.Opsgenie}
			}
			b, log := board(t, s)
			wantShift(t, b, "", people...)
			// A passing fault is tried again at once, but a rate limit is left to the next refresh.
			fake.FailOnce(http.StatusBadGateway)
			b.refresh(t.Context())
			wantShift(t, b, "", people...)
			fake.FailOnce(http.StatusTooManyRequests)
			b.refresh(t.Context())
			wantShift(t, b, "429")
			for status, problem := range map[int]string{500: "500", 401: "check `token`", 404: "check `schedule`", 302: "302"} {
				fake.Set(status, people...)
				b.refresh(t.Context())
				wantShift(t, b, problem)
			}
			for _, now := range [][]string{people[2:], nil} {
				fake.Set(0, now...)
				b.refresh(t.Context())
				wantShift(t, b, "", now...)
			}
			if text := log.String(); strings.Count(text, "\n") != 2 || strings.Contains(text, FakeToken) {
				t.Errorf("want a line for the outage and one for its end, without the token:\n%s", text)
			}
		})
	}
}

func TestAMistypedScheduleOrTokenIsAnError(t *testing.T) {
	fake := NewFake(t, "ana@example.com")
	for problem, s := range map[string]Service{
		"404":          {Schedule: "PTYPO", Token: FakeToken},
		"401":          {Schedule: "PUSED", Token: "wrong"},
		"header field": {Schedule: "PUSED", Token: FakeToken + "\nx"},
	} {
		s.URL = fake.URL
		b, log := board(t, Schedule{PagerDuty: &s})
		if wantShift(t, b, problem); strings.Contains(log.String(), s.Token) {
			t.Errorf("the token was logged: %s", log)
		}
	}
}

func TestAStaleAnswerGivesTheFallback(t *testing.T) {
	b, _ := board(t, Schedule{PagerDuty: &Service{Schedule: "PUSED", Token: FakeToken, URL: NewFake(t, "ana@example.com").URL}})
	(*b.entries.Load())["sre"].checked = time.Now().Add(-staleAfter - time.Second)
	wantShift(t, b, "too old")
}

func TestALoadLooksUpOnlyWhatChanged(t *testing.T) {
	fake := NewFake(t, "ana@example.com")
	schedule := func(id string) Schedule {
		return Schedule{Opsgenie: &Service{Schedule: id, Token: FakeToken, URL: fake.URL}, Fallback: []string{"group:ops"}}
	}
	b, _ := board(t, schedule(opsgenieID))
	fake.Set(0, "ben@example.com")
	b.Load(t.Context(), map[string]Schedule{"sre": schedule(opsgenieID)})
	wantShift(t, b, "", "ana@example.com")
	b.Load(t.Context(), map[string]Schedule{"sre": schedule("SRE / EU")})
	wantShift(t, b, "", "ben@example.com")
	if b.Load(t.Context(), nil); b.Shift("sre", time.Now()).People != nil {
		t.Error("a removed schedule still has people")
	}
}

func TestAskingDoesNotWaitForASilentService(t *testing.T) {
	asked := make(chan struct{})
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
	}))
	defer silent.Close()
	b, _ := board(t, Schedule{Rota: &Rota{People: []string{"ana"}, Start: time.Now()}})
	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		defer giveUp()
		<-asked
		wantShift(t, b, "", "ana")
	}()
	b.Load(ctx, map[string]Schedule{"sre": {Opsgenie: &Service{Schedule: "x", Token: FakeToken, URL: silent.URL}, Fallback: []string{"ben"}}})
	wantShift(t, b, "no answer from 127.0.0.1")
}

func TestARotaGoesRound(t *testing.T) {
	const day = 24 * time.Hour
	start := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	b, _ := board(t, Schedule{Rota: &Rota{People: []string{"ana", "ben"}, Start: start, Shift: wire.Duration(day)}})
	for after, want := range map[time.Duration]string{-1: "", 0: "ana", day - 1: "ana", day: "ben", 400 * day: "ana"} {
		if got := strings.Join(b.Shift("sre", start.Add(after)).People, ","); got != want {
			t.Errorf("after %s: got %q, want %q", after, got, want)
		}
	}
}
