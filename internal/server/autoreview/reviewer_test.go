package autoreview

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/dialect"
	"github.com/fermata-gate/fermata/internal/testing/modeltest"
)

func TestAServiceIsAskedAgainOnlyIfThatMayHelp(t *testing.T) {
	const dropped = 0
	for name, c := range map[string]struct {
		// The first answer has this status and header. The second is the model's.
		status int
		header string
		asked  int32
	}{
		"a fault":                     {500, "", 2},
		"a gateway's timeout":         {504, "", 2},
		"a conflict":                  {409, "", 2},
		"a dropped connection":        {dropped, "", 2},
		"a refusal that may pass":     {400, "X-Should-Retry: true", 2},
		"a short wait":                {429, "Retry-After-Ms: 300.5", 2},
		"a limit that was not hit":    {500, "Ratelimit-Reset: 60", 2},
		"a wrong key":                 {401, "", 1},
		"a limit that will not pass":  {429, "X-Should-Retry: false", 1},
		"a long wait":                 {429, "Retry-After: 60.5", 1},
		"a long wait in milliseconds": {429, "Retry-After-Ms: 60000", 1},
		"a long wait as a date":       {503, "Retry-After: " + time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), 1},
		"an endless wait":             {429, "Retry-After: 1e300", 1},
		"an answer":                   {200, "X-Should-Retry: true", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var asked atomic.Int32
			service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "the call") {
					t.Errorf("the question is %q", body)
				}
				if asked.Add(1) > 1 {
					_, _ = io.WriteString(w, modeltest.Whole(dialect.Chat, "", modeltest.Allow))
					return
				} else if c.status == dropped {
					panic(http.ErrAbortHandler)
				}
				if name, value, ok := strings.Cut(c.header, ": "); ok {
					w.Header().Set(name, value)
				}
				w.WriteHeader(c.status)
			}))
			defer service.Close()
			reviewer := &Reviewer{URL: service.URL, Model: "judge-1"}
			record, err := reviewer.Review(t.Context(), approval.Request{Call: approval.Call{Parameters: []byte(`{"text":"the call"}`)}})
			if err != nil || asked.Load() != c.asked || (record.Ending == approval.EndStop) != (c.asked == 2) {
				t.Errorf("asked %d times, want %d; it ended with %q, %v", asked.Load(), c.asked, record.Ending, err)
			}
		})
	}
}
