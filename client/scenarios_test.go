package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

// The Go, Python and TypeScript clients all go through these scenarios, and must end alike.

// An order is one call for a client to make, with what its function is to do.
type order struct {
	Tool       string            `json:"tool"`
	Parameters map[string]string `json:"parameters"`
	Key        string            `json:"key"`
	Returns    string            `json:"returns"`
	Fails      bool              `json:"fails"`
}

// An ending is what came of an order.
type ending struct {
	// Ran has the parameters of each run of the function.
	Ran    []map[string]string `json:"ran"`
	Ending string              `json:"ending"`
	Output string              `json:"output"`
}

type scenarioStep struct {
	order
	// decision is given if the call is held.
	decision approval.Decision
	// busy is the Retry-After, if any, of a 429 that the first attempt gets.
	busy *string
	want ending
}

func scenarios() map[string][]scenarioStep {
	toA, large := map[string]string{"to": "a"}, strings.Repeat("word ", 4000)
	read, change, held := order{Tool: "list_notes", Parameters: toA}, order{Tool: "create_note", Parameters: toA}, order{Tool: "send_email", Parameters: toA}
	returning := func(o order, key, output string) order {
		o.Key, o.Returns, o.Fails = key, output, output == ""
		return o
	}
	ran := func(output string) ending { return ending{[]map[string]string{toA}, "done", output} }
	failed, notRun, replayed := ending{[]map[string]string{toA}, "failed", ""}, ending{Ending: "not run"}, ending{Ending: "done", Output: "1"}
	yes := approval.Decision{Decision: approval.Approve}
	return map[string][]scenarioStep{
		"an edit is what runs": {{
			order: returning(held, "", "1"), decision: approval.Decision{Decision: approval.Approve, Parameters: []byte(`{"to":"b"}`)},
			want: ending{[]map[string]string{{"to": "b"}}, "done", "1"},
		}},
		"a rejection":                {{order: returning(held, "", "1"), decision: approval.Decision{Decision: approval.Reject}, want: notRun}},
		"calls without a key":        {{order: returning(change, "", "1"), want: ran("1")}, {order: returning(change, "", "2"), want: ran("2")}},
		"a keyed approval":           {{order: returning(held, "k", "1"), decision: yes, want: ran("1")}, {order: returning(held, "k", "2"), want: replayed}},
		"a keyed change":             {{order: returning(change, "k", "1"), want: ran("1")}, {order: returning(change, "k", "2"), want: replayed}},
		"a keyed change that failed": {{order: returning(change, "k", ""), want: failed}, {order: returning(change, "k", "2"), want: notRun}},
		"a keyed read":               {{order: returning(read, "k", "1"), want: ran("1")}, {order: returning(read, "k", "2"), want: replayed}},
		"a keyed read that failed":   {{order: returning(read, "k", ""), want: failed}, {order: returning(read, "k", "2"), want: ran("2")}},
		"a keyed read that is large": {{order: returning(read, "k", large), want: ran(large)}, {order: returning(read, "k", "2"), want: ran("2")}},
		"a gate that is busy":        {{order: returning(read, "", "1"), busy: new("0"), want: ran("1")}},
		"a limit that lasts":         {{order: returning(read, "", "1"), busy: new(""), want: notRun}},
	}
}

// A driver has one client carry out an order.
type driver func(t *testing.T, url, token string, o order) ending

func driveGo(t *testing.T, url, token string, o order) (e ending) {
	parameters, _ := json.Marshal(o.Parameters)
	call := approval.Call{Action: approval.Action{ToolName: o.Tool}, Parameters: parameters, IdempotencyKey: o.Key}
	broke := errors.New("it broke")
	r, err := client.New(url, token).Do(t.Context(), call, func(_ context.Context, given json.RawMessage) (any, error) {
		e.Ran = append(e.Ran, nil)
		if _ = json.Unmarshal(given, &e.Ran[len(e.Ran)-1]); o.Fails {
			return nil, broke
		}
		e.Output = o.Returns
		return o.Returns, nil
	})
	switch e.Ending = "done"; {
	case errors.Is(err, broke):
		e.Ending = "failed"
	case err != nil:
		e.Ending = "not run"
	case e.Ran == nil:
		_ = json.Unmarshal(r.Result.Output, &e.Output)
	}
	return e
}

func driveProgram(env string, argv ...string) driver {
	return func(t *testing.T, url, token string, o order) (e ending) {
		input, _ := json.Marshal(o)
		cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		cmd.Env = []string{env, "PATH=" + os.Getenv("PATH"), "PYTHONDONTWRITEBYTECODE=1", "FERMATA_URL=" + url, "FERMATA_TOKEN=" + token}
		cmd.Stdin, cmd.Stderr = bytes.NewReader(input), t.Output()
		out, err := cmd.Output()
		if err = errors.Join(err, json.Unmarshal(out, &e)); err != nil {
			t.Error(err)
		}
		return e
	}
}

func TestThreeClientsHaveOneBehaviour(t *testing.T) {
	t.Run("Go", func(t *testing.T) { playScenarios(t, driveGo) })
	if testing.Short() {
		return
	}
	t.Run("Python", func(t *testing.T) {
		if _, err := exec.LookPath("python3"); err != nil {
			testenv.Missing(t, "python3 is not installed")
		}
		playScenarios(t, driveProgram("PYTHONPATH=../sdk/python/src", "python3", "testdata/driver.py"))
	})
	t.Run("TypeScript", func(t *testing.T) {
		built := t.TempDir()
		out, err := exec.CommandContext(t.Context(), "../sdk/typescript/node_modules/.bin/tsc", "-p", "../sdk/typescript/tsconfig.install.json", "--outDir", built).CombinedOutput()
		if err = errors.Join(err, os.WriteFile(filepath.Join(built, "package.json"), []byte(`{"type": "module"}`), 0o600)); err != nil {
			testenv.Missing(t, "the SDK does not build; run .ci/install.d/typescript: "+err.Error()+string(out))
		}
		playScenarios(t, driveProgram("HOME="+built, "node", "testdata/driver.mjs", filepath.Join(built, "index.js")))
	})
}

func playScenarios(t *testing.T, drive driver) {
	for name, steps := range scenarios() {
		t.Run(name, func(t *testing.T) {
			g := gatetest.New(t, "")
			token, admin := g.AddAgent("bot"), client.New(g.URL, g.AdminToken)
			for i, step := range steps {
				front := step.standBetween(t, g, admin)
				if diff := cmp.Diff(step.want, drive(t, front.URL, token, step.order), cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("step %d:\n%.1000s", i+1, diff)
				}
				front.Close()
			}
		})
	}
}

// standBetween passes a client's requests on to the gate. It plays the busy gate and the person, and checks the lease.
func (s scenarioStep) standBetween(t *testing.T, g *gatetest.Gate, person *client.Client) *httptest.Server {
	gate, _ := url.Parse(g.URL)
	proxy := httputil.NewSingleHostReverseProxy(gate)
	var attempts atomic.Int32
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v1/requests/"), "/")
		switch {
		case attempts.Add(1) == 1 && s.busy != nil:
			w.Header().Set("Retry-After", *s.busy)
			http.Error(w, `{"status": 429, "code": "TOO_MANY", "detail": "too many"}`, http.StatusTooManyRequests)
			return
		case r.URL.Query().Has("wait"):
			if _, err := person.Decide(r.Context(), id, s.decision); err != nil {
				t.Error(err)
			}
		case strings.HasSuffix(r.URL.Path, "/result"):
			if now, err := person.Get(r.Context(), id); err != nil || now.State == approval.Executing && now.ExpiresAt.Sub(g.Now()) != 900*time.Second {
				t.Errorf("the lease is not 900 seconds: %+v, %v", now, err)
			}
		}
		proxy.ServeHTTP(w, r)
	}))
}
