package gate_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/dashboard"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/store"
)

// withPassword returns a held call whose password is repeated wherever an agent can write.
func withPassword(password string) approval.Call {
	c := shell("rm -rf ../" + fmt.Sprint(len(password)) + "; mysql -p" + password)
	c.ContextWindow.Reasoning, c.Checkpoint = "I log in with "+password, []byte(object("login", password))
	return c
}

// stored reports whether the gate's data holds a text. With SQLite it reads
// the bytes of the files, and with PostgreSQL asks as the agent.
func (s *story) stored(r *approval.Request, text string) bool {
	s.t.Helper()
	if s.Options.DB != "" {
		data, _ := wire.Marshal(s.must(s.as("bot").Get(s.t.Context(), r.ID)))
		return bytes.Contains(data, []byte(text))
	}
	// Closing a file drops the locks that SQLite holds on it in this process,
	// which is harmless while no other process uses the database.
	files, _ := filepath.Glob(filepath.Join(s.Options.DataDir, "*.db*"))
	for _, name := range files {
		if data, _ := os.ReadFile(name); bytes.Contains(data, []byte(text)) {
			return true
		}
	}
	return false
}

func (s *story) wantStored(r *approval.Request, text string) {
	s.t.Helper()
	if !s.stored(r, text) {
		s.t.Fatalf("%q is gone too soon", text)
	}
}

// wantErased allows for a scrub that waits its turn after an earlier one.
func (s *story) wantErased(r *approval.Request, text string) {
	s.t.Helper()
	for limit := time.Now().Add(20 * time.Second); s.stored(r, text); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(limit) {
			s.t.Fatalf("%q is still stored", text)
		}
	}
}

// age lets time pass, and does what the server does every hour.
func (s *story) age(d time.Duration) {
	s.t.Helper()
	s.Advance(d)
	if err := s.Server.Gate.EraseSecrets(s.t.Context(), gate.System); err != nil {
		s.t.Fatal(err)
	}
}

// finish approves a request if need be, and runs it with this output.
func (s *story) finish(r *approval.Request, output string) {
	s.t.Helper()
	s.approve("ana", r)
	s.must(s.claim(r, "attempt"))
	s.must(s.as("bot").Report(s.t.Context(), r.ID, approval.Report{ClaimToken: "attempt", OK: new(true), Output: []byte(output)}))
}

func (s *story) resultFor(reader string, r *approval.Request) *approval.Result {
	s.t.Helper()
	return s.must(s.as(reader).Get(s.t.Context(), r.ID)).Result
}

func (s *story) wantWithheld(reader string, r *approval.Request) {
	s.t.Helper()
	if got := s.resultFor(reader, r); !got.Withheld || got.Output != nil {
		s.t.Fatalf("%s got the output %s, with withheld %v", reader, got.Output, got.Withheld)
	}
}

func TestAParametersSecretIsErasedOnceItsCallCannotRun(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		for password, end := range map[string]func(*approval.Request){
			"completed9pw":    func(r *approval.Request) { s.finish(r, `"logged in with completed9pw"`) },
			"failed9pw":       func(r *approval.Request) { s.run(s.approve("ana", r), false) },
			"cancelled9pw0":   func(r *approval.Request) { s.must(s.as("bot").Cancel(t.Context(), r.ID)) },
			"skipped9pw00000": func(r *approval.Request) { s.must(s.decide("ana", r, approval.Decision{Decision: approval.Skip})) },
			"reopened9pw00000": func(r *approval.Request) {
				s.must(s.decide("ana", r, no))
				s.wantStored(r, "reopened9pw00000")
				next := s.must(s.as("ana").Reopen(t.Context(), r.ID))
				s.approve("ana", next)
				s.mentions(string(s.must(s.claim(next, "attempt")).Parameters), "reopened9pw00000")
				s.must(s.report(next, "attempt", true))
			},
		} {
			r := s.hold(withPassword(password))
			s.wantStored(r, password)
			end(r)
			s.wantErased(r, password)
			s.mentions(string(s.must(s.as("ana").Get(t.Context(), r.ID)).Parameters), "mysql -p"+redact.Mask)
		}
	})
}

func TestEveryOtherSecretIsErasedAfterThirtyDays(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		dead, plain := s.hold(withPassword("deadletter9pw")), s.hold(high())
		minted, read := s.hold(keyed(medium(), "mint")), s.hold(keyed(shell("printenv DB_PASSWORD"), "read"))
		s.finish(minted, `{"user":"app","password":"minted9pw"}`)
		s.finish(read, `"correct horse"`)
		s.age(4 * time.Hour)
		s.age(lifecycle.SecretLife - 5*time.Hour)
		s.wantStored(dead, "deadletter9pw")
		s.wantStored(minted, "minted9pw")
		s.wantStored(read, "correct horse")

		s.age(5 * time.Hour)
		s.wantErased(dead, "deadletter9pw")
		s.wantErased(minted, "minted9pw")
		s.wantErased(read, "correct horse")
		s.wantWithheld("bot", minted)
		s.mentions(string(s.resultFor("ana", minted).Output), `"user":"app"`, redact.Mask)
		s.refused(approval.ErrConflict, "erased")(s.as("ana").Reopen(t.Context(), dead.ID))
		s.must(s.as("ana").Reopen(t.Context(), plain.ID)) // it had no secret to lose

		logged := len(s.events(approval.EventPruned))
		s.age(time.Hour)
		if s.wantEvents(approval.EventPruned, logged); logged == 0 {
			t.Error("the erasure is not in the log")
		}
	})
}

func TestAnOldReviewLosesItsFilesOnlyIfTheyHoldASecret(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		ids := map[string]string{}
		for _, text := range []string{"API_TOKEN=reviewed9pw", "DEBUG=1"} {
			var r approval.Review
			body := fmt.Sprintf(`{"execution_id":"run-1","title":"Set up","files":[{"path":"app.conf","base":null,"proposed":%q}]}`, text)
			if err := s.as("bot").Send(t.Context(), http.MethodPost, "/v1/reviews", json.RawMessage(body), &r); err != nil {
				t.Fatal(err)
			}
			ids[text] = r.ID
		}
		s.age(10 * 24 * time.Hour) // past their deadline
		s.age(lifecycle.SecretLife + time.Hour)
		for text, id := range ids {
			var r approval.Review
			if err := s.as("bot").Send(t.Context(), http.MethodGet, "/v1/reviews/"+id, nil, &r); err != nil || r.Pruned != (text != "DEBUG=1") {
				t.Errorf("%s: pruned is %v: %v", text, r.Pruned, err)
			}
		}
		if s.Options.DB == "" {
			s.wantErased(nil, "reviewed9pw")
		}
	})
}

func TestOnlyItsAgentGetsWhatACallForCredentialsPrinted(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		once, again := s.hold(shell("cat .env")), s.hold(keyed(shell("printenv DB_PASSWORD"), "read"))
		s.finish(once, `"DB=never kept"`)
		s.finish(again, `"correct horse"`)
		s.wantErased(once, "never kept")
		s.wantWithheld("bot", once)
		s.wantWithheld("admin", again)
		s.mentions(string(s.resultFor("bot", again).Output), "correct horse")
		var list json.RawMessage
		if err := s.as("admin").Send(t.Context(), http.MethodGet, "/v1/requests", nil, &list); err != nil {
			t.Fatal(err)
		}
		sent, _, err := s.Server.Gate.Showable(t.Context(), gate.System, again.ID, nil)
		if err != nil || sent.Result.Output != nil || bytes.Contains(append(s.export(), list...), []byte("horse")) {
			t.Errorf("people or channels can read the output: %v", err)
		}
	})
}

func TestARepeatGetsTheExactOutputOrNone(t *testing.T) {
	tell(t, "", func(t *testing.T, s *story) {
		do := func(c approval.Call, output any, failure error) *approval.Request {
			r, _ := s.as("bot").Do(t.Context(), c, func(context.Context, json.RawMessage) (any, error) { return output, failure })
			return r
		}
		note := call("create_note", `{"text":"hello"}`)
		for key, output := range map[string]string{"secret": "token=allowed9pw", "large": strings.Repeat("word ", 4000)} {
			first := do(keyed(note, key), output, nil)
			if got := do(keyed(note, key), "ran twice", nil).Result; first.State != approval.Allowed || string(got.Output) != `"`+output+`"` {
				t.Errorf("%s: a repeat of the %s call got %.100s", key, first.State, got.Output)
			}
			if strings.Contains(string(s.resultFor("ana", first).Output), "9pw") {
				t.Error("a person got the secret")
			}
		}
		for key, output := range map[string]any{"too large": strings.Repeat("x", 3<<20), "no JSON": func() {}} {
			r := do(keyed(note, key), output, nil)
			s.wantWithheld("bot", r)
			s.mentions(string(s.resultFor("ana", r).Output), "the output")
		}
		// A cut at 4,000 bytes would fall just before the "@".
		failed := do(keyed(note, "failed"), nil, errors.New(strings.Repeat(" ", 3975)+"postgres://app:failed9pw0@db"))
		if got := string(s.resultFor("ana", failed).Output); strings.Contains(got, "9pw") || !strings.Contains(got, "@db") {
			t.Errorf("a person got %s", strings.TrimSpace(got))
		}
	})
}

func TestAnExecutionIDWithASecretIsMaskedAndCanStillBePaused(t *testing.T) {
	const token = "ghp_Zq7Xv2Kp9Wm4Rt6Yb8Nc3Hd5Jf1Lg0Ss"
	tell(t, "", func(t *testing.T, s *story) {
		in := func(id string) approval.Call { return with(medium(), func(c *approval.Call) { c.ExecutionID = id }) }
		r := s.hold(in("run-" + token + "1"))
		s.hold(in("run-" + token + "2"))
		shown := s.is(r, approval.Pending).ExecutionID
		path := "/v1/executions/" + url.PathEscape(shown)
		send := func(method, path string, body any) string {
			var answer json.RawMessage
			if err := s.as("ana").Send(t.Context(), method, path, body, &answer); err != nil || bytes.Contains(answer, []byte(token)) {
				t.Fatalf("%s: %v: %s", path, err, answer)
			}
			return string(answer)
		}
		send(http.MethodPost, path+"/approve", approval.ExecutionDecision{RequestID: r.ID, Decision: approval.Decision{Decision: approval.Approve, Scope: approval.Session}})
		send(http.MethodPost, path+"/pause", nil)
		for _, list := range []string{"/v1/executions", "/v1/grants", "/v1/pauses", "/v1/requests?execution_id=" + url.QueryEscape(shown), path} {
			s.mentions(send(http.MethodGet, list, nil), shown)
		}
		for word, want := range map[string]int{"run-": 2, token[:9]: 0} {
			found, err := dashboard.New(s.Server.Gate).Search(t.Context(), gate.System, store.Query{Words: []string{word}}, gate.Paging{})
			if err != nil || len(found.Items) != want {
				t.Errorf("a search for %q found %d requests: %v", word, len(found.Items), err)
			}
		}
		s.refused(approval.ErrPaused)(s.claim(r, "attempt"))
		for other, err := range s.as("bot").List(t.Context(), client.Filter{State: approval.Pending}) {
			s.approve("ana", s.must(other, err))
			s.must(s.claim(other, "attempt")) // the other execution is not paused
		}
	})
}

func TestASearchTellsNothingOfASecretInAnExecutionID(t *testing.T) {
	tell(t, "{}", func(t *testing.T, s *story) {
		const secret, right, wrong = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8", "a1b2c3", "a1b2c4"
		for _, c := range []approval.Call{high(), medium()} {
			s.hold(with(c, func(c *approval.Call) { c.ExecutionID = "nightly-" + secret }))
		}
		// This one is found by either guess, so that a page of one is full.
		s.hold(with(high(), func(c *approval.Call) { c.ExecutionID = right + "-" + wrong }))
		ana, err := s.Server.Gate.CallerFor(t.Context(), "ana", "test", "")
		if err != nil {
			t.Fatal(err)
		}
		// answers returns the length and the cursor of the first pages of every list that can be searched.
		answers := func(word string) (seen string) {
			pages, q := dashboard.New(s.Server.Gate), store.Query{Words: []string{word}}
			for _, limit := range []int{1, 2} {
				history, err1 := pages.Search(t.Context(), ana, q, gate.Paging{Limit: limit})
				inbox, err2 := pages.Inbox(t.Context(), ana, q, false, gate.Paging{Limit: limit})
				var executions approval.Page[approval.Execution]
				err3 := s.as("ana").Send(t.Context(), http.MethodGet, fmt.Sprintf("/v1/executions?q=%s&limit=%d", word, limit), nil, &executions)
				if err := errors.Join(err1, err2, err3); err != nil {
					t.Fatal(err)
				}
				seen += fmt.Sprintln(len(history.Items), history.Next != "", len(inbox.Items), inbox.Next != "", len(executions.Items), executions.Next != "")
			}
			return seen
		}
		if a, b := answers(right), answers(wrong); a != b {
			t.Errorf("a right guess gives\n%sand a wrong one\n%s", a, b)
		}
		if got := answers("Nightly"); !strings.HasSuffix(got, "2 false 2 false 1 false\n") {
			t.Errorf("the part of the id that is shown finds\n%s", got)
		}
	})
}
