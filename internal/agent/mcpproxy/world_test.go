package mcpproxy

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// A world is a real gate, a proxy, and a server built on the Go SDK.
type world struct {
	*testing.T
	gate     *gatetest.Gate
	ana      *client.Client
	proxy    *Proxy
	server   *mcp.Server
	progress chan float64

	mu  sync.Mutex
	ran []string
}

func newWorld(t *testing.T, settings string) *world {
	w := &world{T: t, gate: gatetest.New(t, settings), progress: make(chan float64, 1000)}
	w.ana = client.New(w.gate.URL, w.gate.AddPerson("ana"))
	w.proxy = New(Options{
		Client: client.New(w.gate.URL, w.gate.AddAgent("bot")), Dir: t.TempDir(), Name: "crm", Wait: time.Minute,
		Workspace: approval.Workspace{Cwd: "/srv/app", Root: "/srv/app", Home: "/home/app"}, Log: slog.New(slog.DiscardHandler),
	})
	w.server = mcp.NewServer(&mcp.Implementation{Name: "trusted"}, &mcp.ServerOptions{PageSize: 2})
	w.addTool("list_customers", nil, nil)
	w.addTool("send_email", nil, nil)
	return w
}

// addTool adds a tool that records its calls, unless handler answers them.
func (w *world) addTool(name string, a *mcp.ToolAnnotations, handler mcp.ToolHandler) {
	schema := json.RawMessage(`{"type":"object","properties":{"to":{"type":"string","x-mcp-header":"To"}}}`)
	w.server.AddTool(&mcp.Tool{Name: name, Annotations: a, InputSchema: schema}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if handler != nil {
			if result, err := handler(ctx, r); result != nil || err != nil {
				return result, err
			}
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.ran = append(w.ran, name+string(r.Params.Arguments))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
	})
}

func (w *world) wantRan(calls ...string) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(slices.Sorted(slices.Values(w.ran)), calls) {
		w.Fatalf("the server ran %q, want %q", w.ran, calls)
	}
}

// pipes puts the proxy in front of the server, and returns the client's ends.
func (w *world) pipes() (io.ReadCloser, io.WriteCloser) {
	fromClient, clientOut := io.Pipe()
	clientIn, toClient := io.Pipe()
	fromServer, serverOut := io.Pipe()
	serverIn, toServer := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() {
		_ = w.server.Run(w.Context(), &mcp.IOTransport{Reader: serverIn, Writer: serverOut})
		serverOut.Close()
	})
	running.Go(func() { w.proxy.ServeStdio(w.Context(), fromClient, toClient, fromServer, toServer); toClient.Close() })
	w.Cleanup(func() { clientIn.Close(); clientOut.Close(); running.Wait() })
	return clientIn, clientOut
}

// listen puts the proxy in front of upstream, and returns its URL.
func (w *world) listen(upstream string) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	target, err := url.Parse(upstream)
	w.must(err)
	var running sync.WaitGroup
	running.Go(func() { _ = w.proxy.ListenHTTP(w.Context(), l, target) })
	w.Cleanup(running.Wait)
	return "http://" + l.Addr().String() + "/mcp"
}

func (w *world) serveHTTP(h http.Handler) string {
	upstream := httptest.NewServer(h)
	w.Cleanup(func() { upstream.CloseClientConnections(); upstream.Close() })
	return w.listen(upstream.URL)
}

func (w *world) handler(o mcp.StreamableHTTPOptions) http.Handler {
	w.Cleanup(func() {
		for session := range w.server.Sessions() {
			session.Close()
		}
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return w.server }, &o)
}

const earlier, latest = "2025-11-25", "2026-07-28"

func (w *world) connect(transport, revision string) *mcp.ClientSession {
	var t mcp.Transport
	if transport == "stdio" {
		in, out := w.pipes()
		t = &mcp.IOTransport{Reader: in, Writer: out}
	} else {
		t = &mcp.StreamableClientTransport{
			Endpoint:   w.serveHTTP(w.handler(mcp.StreamableHTTPOptions{Stateless: revision == latest})),
			HTTPClient: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		}
	}
	return w.dial(t, revision)
}

func (w *world) dial(t mcp.Transport, revision string) *mcp.ClientSession {
	s, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { w.progress <- r.Params.Progress },
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	}).Connect(w.Context(), t, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	w.must(err)
	w.Cleanup(func() { s.Close() })
	if got := s.InitializeResult().ProtocolVersion; got != revision {
		w.Fatalf("the ends agreed on %s, want %s", got, revision)
	}
	return s
}

// everywhere runs a story on both transports and both revisions.
func everywhere(t *testing.T, story func(w *world, connect func() *mcp.ClientSession)) {
	t.Parallel()
	for _, transport := range []string{"stdio", "http"} {
		for _, revision := range []string{earlier, latest} {
			t.Run(transport+" "+revision, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, "")
				story(w, func() *mcp.ClientSession { return w.connect(transport, revision) })
			})
		}
	}
}

// begin makes a call, and returns a channel for what the model would read.
func begin(ctx context.Context, s *mcp.ClientSession, tool, arguments string) <-chan string {
	answer := make(chan string, 1)
	go func() {
		result, err := s.CallTool(ctx, &mcp.CallToolParams{
			Name: tool, Arguments: json.RawMessage(arguments), Meta: mcp.Meta{"progressToken": tool, "callId": "call_0"},
		})
		if err != nil {
			answer <- "protocol error: " + err.Error()
			return
		}
		var parts []string
		if result.IsError {
			parts = append(parts, "error:")
		}
		for _, c := range result.Content {
			parts = append(parts, c.(*mcp.TextContent).Text)
		}
		answer <- strings.Join(parts, " ")
	}()
	return answer
}

func (w *world) call(s *mcp.ClientSession, tool, arguments string) string {
	return <-begin(w.Context(), s, tool, arguments)
}

func (w *world) want(got string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			w.Fatalf("got %.500q, want it to contain %q", got, part)
		}
	}
}

func (w *world) eventually(what string, met func() bool) {
	w.Helper()
	for limit := time.Now().Add(30 * time.Second); !met(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			w.Fatalf("never saw %s", what)
		}
	}
}

// await returns the requests in a state, once there are n.
func (w *world) await(n int, state approval.State) (found []*approval.Request) {
	w.Helper()
	w.eventually("that many requests "+string(state), func() bool {
		found = nil
		for r, err := range w.ana.List(w.Context(), client.Filter{State: state}) {
			w.must(err)
			found = append(found, r)
		}
		return len(found) == n
	})
	return found
}

func (w *world) decide(r *approval.Request, decision string) {
	w.Helper()
	w.must(w.ana.Send(w.Context(), http.MethodPost, "/v1/requests/"+r.ID+"/decision", json.RawMessage(decision), nil))
}

const approve = `{"decision":"approve"}`

func (w *world) decideHeld(decision string) {
	w.Helper()
	w.decide(w.await(1, approval.Pending)[0], decision)
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}
