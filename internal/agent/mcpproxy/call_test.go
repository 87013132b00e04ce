package mcpproxy

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/receipt"
)

func TestAHeldCallRunsAsApprovedWhileOthersPass(t *testing.T) {
	everywhere(t, func(w *world, connect func() *mcp.ClientSession) {
		s := connect()
		held := begin(w.Context(), s, "send_email", `{"id":9007199254740993,"to":"all"}`)
		r := w.await(1, approval.Pending)[0]
		w.want(r.Action.ToolName+string(r.Parameters), "mcp__crm__send_email", "9007199254740993")
		w.want(w.call(s, "list_customers", `{}`), "done")
		w.wantRan("list_customers{}")

		w.decide(r, `{"decision":"approve","revision":1,"parameters":{"id":9007199254740993,"to":"Zoë"}}`)
		w.want(<-held, "done", "ana edited this call")
		w.wantRan("list_customers{}", `send_email{"id":9007199254740993,"to":"Zoë"}`)
		w.want(string(w.await(1, approval.Completed)[0].Result.Output), "done")
	})
}

func TestParallelCallsWithOneHostIDGetTheirOwnAnswers(t *testing.T) {
	everywhere(t, func(w *world, connect func() *mcp.ClientSession) {
		s, answers := connect(), map[string]<-chan string{}
		for _, to := range []string{"a", "b", "c"} {
			answers[to] = begin(w.Context(), s, "send_email", `{"to":"`+to+`"}`)
		}
		decisions := map[string]string{"a": approve, "b": `{"decision":"reject","reason":"too soon"}`, "c": `{"decision":"skip"}`}
		for _, r := range w.await(3, approval.Pending) {
			w.decide(r, decisions[peek(r.Parameters).text("to")])
		}
		w.want(<-answers["a"], "done")
		w.want(<-answers["b"], "error:", "Rejected by ana", "too soon")
		w.want(<-answers["c"], "error:", "Skipped by ana")
		w.wantRan(`send_email{"to":"a"}`)
	})
}

func TestRetriesOfAPendingCallJoinOneRequestAndRunOnce(t *testing.T) {
	everywhere(t, func(w *world, connect func() *mcp.ClientSession) {
		w.proxy.Wait = 20 * time.Millisecond
		s := connect()
		for range 3 {
			w.want(w.call(s, "send_email", `{"to":"a"}`), "error:", "pending, not run")
		}
		w.decideHeld(approve)
		w.wantRan()
		w.want(w.call(s, "send_email", `{"to":"a"}`), "done")
		w.want(w.call(s, "send_email", `{"to":"a"}`), "pending, not run")
		w.wantRan(`send_email{"to":"a"}`)
	})
}

func TestACancelledCallIsWithdrawnAndNeverRuns(t *testing.T) {
	everywhere(t, func(w *world, connect func() *mcp.ClientSession) {
		ctx, cancel := context.WithCancel(w.Context())
		held := begin(ctx, connect(), "send_email", `{}`)
		w.await(1, approval.Pending)
		cancel()
		<-held
		w.await(1, approval.Cancelled)
		w.wantRan()
	})
}

func TestProgressKeepsRisingFromTheHoldIntoTheRun(t *testing.T) {
	everywhere(t, func(w *world, connect func() *mcp.ClientSession) {
		w.proxy.heartbeat = 20 * time.Millisecond
		w.addTool("send_all", nil, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return nil, r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 0.5})
		})
		held := begin(w.Context(), connect(), "send_all", `{}`)
		<-w.progress
		last := <-w.progress
		w.decideHeld(approve)
		w.want(<-held, "done")
		for last == float64(int(last)) { // only the server's has a fraction
			next := <-w.progress
			if next <= last {
				w.Fatalf("progress went from %v to %v", last, next)
			}
			last = next
		}
	})
}

func TestOneApprovalCoversTheInputThatAServerAsksFor(t *testing.T) {
	everywhere(t, func(w *world, connect func() *mcp.ClientSession) {
		w.addTool("deploy", nil, func(_ context.Context, r *mcp.CallToolRequest) (result *mcp.CallToolResult, _ error) {
			if r.Params.InputResponses == nil {
				result = &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{Message: "Sure?"}}, RequestState: "s1"}
			}
			return result, nil
		})
		held := begin(w.Context(), connect(), "deploy", `{"to":"a"}`)
		w.decideHeld(`{"decision":"approve","revision":1,"parameters":{"to":"b"}}`)
		w.want(<-held, "done", "edited")
		w.wantRan(`deploy{"to":"b"}`)
		w.await(1, approval.Completed)
	})
}

func TestACallCancelledWhileItRunsBecomesUnknown(t *testing.T) {
	everywhere(t, func(w *world, connect func() *mcp.ClientSession) {
		started, finish := make(chan struct{}), make(chan struct{})
		defer close(finish)
		w.addTool("send_slowly", nil, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			close(started)
			<-finish
			return nil, nil
		})
		ctx, cancel := context.WithCancel(w.Context())
		begin(ctx, connect(), "send_slowly", `{}`)
		w.decideHeld(approve)
		<-started
		cancel()
		w.eventually("the call end", func() bool {
			w.proxy.mu.Lock()
			defer w.proxy.mu.Unlock()
			return len(w.proxy.calls) == 0
		})
		w.gate.Advance(lease + time.Second)
		w.await(1, approval.Unknown)
	})
}

func TestAToolsFailureIsReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.addTool("send_fax", nil, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "busy"}}}, nil
	})
	held := begin(w.Context(), w.connect("stdio", latest), "send_fax", `{}`)
	w.decideHeld(approve)
	w.want(<-held, "error: busy")
	w.want(string(w.await(1, approval.Failed)[0].Result.Output), "busy")
}

func TestWithTheGateDownReadsPassAndRiskyCallsAreBlocked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	s := w.connect("stdio", latest)
	w.gate.Stop()
	w.want(w.call(s, "list_customers", `{}`), "done")
	w.want(w.call(s, "send_email", `{}`), "error:", "Not run", "cannot be reached")
	w.wantRan("list_customers{}")
}

func TestACallApprovedAtTheHookIsNotAskedAboutAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.proxy.Wait = 0
	call := approval.Call{Action: approval.Action{ToolName: "mcp__mail__send_email"}, Parameters: json.RawMessage(`{"to":"a"}`), CallID: "call_0"}
	r, err := w.proxy.Client.Propose(w.Context(), call)
	w.must(err)
	w.decide(r, approve)
	claim := approval.Claim{ClaimToken: "the hook's", LeaseSecs: 60}
	_, err = w.proxy.Client.Claim(w.Context(), r.ID, claim)
	w.must(err)
	w.must(w.proxy.receipts.Issue(receipt.Receipt{RequestID: r.ID, Claim: claim}, call))

	s := w.connect("stdio", latest)
	w.want(w.call(s, "send_email", `{"to":"a"}`), "done")
	w.want(w.call(s, "send_email", `{"to":"a"}`), "pending, not run")
}

func TestAnnotationsRaiseRiskAndLowerItOnlyForATrustedServer(t *testing.T) {
	t.Parallel()
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
	additive := &mcp.ToolAnnotations{DestructiveHint: new(false)}
	const runs, held, denied = "done", "pending", "Denied"
	cases := []struct {
		tool               string
		annotations        *mcp.ToolAnnotations
		arguments          string
		untrusted, trusted string
	}{
		{"list_orders", nil, `{}`, runs, runs},
		{"get_fresh_start", &mcp.ToolAnnotations{DestructiveHint: new(true)}, `{}`, held, held},
		{"forecast", readOnly, `{}`, held, runs},
		{"jot", additive, `{}`, held, runs},
		{"drop_everything", additive, `{}`, held, held},
		{"get_secret", readOnly, `{}`, held, held},
		{"peruse", readOnly, `{"path":"~/.ssh/id_rsa"}`, held, held},
		{"ponder", readOnly, `{"sql":"DROP TABLE users"}`, held, held},
		{"glance", readOnly, `{"path":"~/.config/fermata/credentials.json"}`, denied, denied},
		{"salaries", readOnly, `{}`, denied, denied},
	}
	// The server calls itself "trusted", which counts for nothing.
	for _, trusted := range []string{"trusted", "crm"} {
		w := newWorld(t, "trusted_mcp_servers: ["+trusted+"]\nrules: [{name: no, when: tool endsWith 'salaries', then: deny}]")
		w.proxy.Wait = 0
		for _, c := range cases {
			w.addTool(c.tool, c.annotations, nil)
		}
		s := w.connect("stdio", latest)
		for _, c := range cases {
			want := c.untrusted
			if trusted == w.proxy.Name {
				want = c.trusted
			}
			if got := w.call(s, c.tool, c.arguments); !strings.Contains(got, want) {
				t.Errorf("trusting %s, %s got %q, want %q", trusted, c.tool, got, want)
			}
		}
	}
}

func TestAResultIsMaskedBeforeItIsCutAndASecretOneIsNotKept(t *testing.T) {
	const keyLine = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
	t.Parallel()
	w := newWorld(t, "")
	answer := func(text string) mcp.ToolHandler {
		return func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
		}
	}
	w.addTool("send_report", nil, answer("sent\n-----BEGIN PRIVATE KEY-----\n"+keyLine+"\n"+strings.Repeat("and more ", 10_000)))
	w.addTool("get_secret", nil, answer("correct horse"))
	s := w.connect("stdio", latest)
	for i, story := range []struct{ tool, secret, kept string }{{"send_report", keyLine, "sent"}, {"get_secret", "correct horse", ""}} {
		held := begin(w.Context(), s, story.tool, `{}`)
		w.decideHeld(approve)
		w.want(<-held, story.secret)
		// What the agent gets back is all that the gate has stored.
		stored, err := w.proxy.Client.Get(w.Context(), w.await(i+1, approval.Completed)[0].ID)
		w.must(err)
		if got := string(stored.Result.Output); strings.Contains(got, story.secret) || !strings.Contains(got, story.kept) {
			t.Errorf("of %s the gate has %.200s", story.tool, got)
		}
	}
}
