package mcpproxy

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fermata-gate/fermata/approval"
)

func callLine(id int, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":%s}`, id, params)
}

// unclear maps messages that must not be passed on to the cause that is given.
var unclear = map[string]string{
	`junk`: "broken JSON",
	`{"jsonrpc":"2.0","id":1,"method":"tools/call","method":"ping"}`:             "repeated key",
	`{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}`:             "must be written",
	`{"jsonrpc":"2.0","id":1,"method":"ping","method\u0000":"tools/call"}`:       "must be written",
	`{"jsonrpc":"2.0","id":1,"method":"Tools/Call","params":{"name":"x"}}`:       "must be written",
	`{"jsonrpc":"2.0","id":1,"method":["tools/call"],"params":{"name":"x"}}`:     "must be a name",
	`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"list_customers"}}`: "needs an id",
	`{"jsonrpc":"2.0","method":"ping"}` + callLine(1, `{"name":"x"}`):            "broken JSON",
	"[" + callLine(1, `{"name":"list_customers"}`) + "]":                         "not in a batch",
	"[[" + callLine(1, `{"name":"list_customers"}`) + "]]":                       "expected an object",
	callLine(1, `["send_email"]`):                                                "needs the name",
	callLine(1, `{"name":"list_customers","NAME":"send_email"}`):                 "must be written",
	callLine(1, `{"name":"list_customers","argumentſ":{}}`):                      "must be written",
	callLine(1, `{"name":"list_customers","arguments":"{}"}`):                    "must be an object",
	callLine(1, `{"name":"list_customers","arguments":{"a":{"b":1,"b":2}}}`):     "repeated key",
	callLine(1, `{"name":"list_customers","arguments":{"to":1,"To":2}}`):         "letter case",
}

// raw starts a stdio session, and returns ways to write and read its lines.
func (w *world) raw(in io.Reader, out io.Writer) (say func(string), hear func() string) {
	lines := bufio.NewReader(in)
	say = func(line string) {
		_, err := io.WriteString(out, line+"\n")
		w.must(err)
	}
	return say, func() string {
		line, err := lines.ReadString('\n')
		w.must(err)
		return line
	}
}

// scripted returns a client's lines and its server's, with the proxy between them.
func (w *world) scripted() (say func(string), hear func() string, reply func(string), heard func() string, leave func() error) {
	fromClient, clientOut := io.Pipe()
	clientIn, toClient := io.Pipe()
	fromServer, serverOut := io.Pipe()
	serverIn, toServer := io.Pipe()
	done := make(chan struct{})
	go func() { defer close(done); w.proxy.ServeStdio(w.Context(), fromClient, toClient, fromServer, toServer) }()
	w.Cleanup(func() { clientIn.Close(); clientOut.Close(); serverIn.Close(); serverOut.Close(); <-done })
	say, hear = w.raw(clientIn, clientOut)
	reply, heard = w.raw(serverIn, serverOut)
	return say, hear, reply, heard, clientOut.Close
}

func listed(request, result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, peek([]byte(request))["id"], result)
}

func TestOnStdioOnlyWhatHasOneReadingIsPassedOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	say, hear, _, heard, _ := w.scripted()
	for line, cause := range unclear {
		say(line)
		w.want(hear(), `"code":-32600`, cause)
	}
	say(strings.Repeat(" ", maxMessage) + callLine(1, `{"name":"send_email"}`))
	w.want(hear(), "larger than 32 MiB")

	say(`{"jsonrpc":"2.0","id":9007199254740993,"method":"new/thing","x":` + "\r{}\r}\r")
	if got, want := heard(), `{"jsonrpc":"2.0","id":9007199254740993,"method":"new/thing","x": {} }`+"\n"; got != want {
		t.Fatalf("the server's first line is %q, want %q", got, want)
	}
}

func TestAClientThatLeavesGetsItsReadsAndWithdrawsItsHeldCalls(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	say, hear, reply, heard, leave := w.scripted()
	say(callLine(1, `{"name":"send_email"}`))
	reply(listed(heard(), `"result":{"tools":[{"name":"send_email"},{"name":"list_customers"}]}`))
	w.await(1, approval.Pending)
	say(`{"jsonrpc":"2.0","id":1.0,"method":"ping"}`)
	w.want(hear(), "a call in progress")

	say(callLine(2, `{"name":"list_customers","task":{"ttl":1}}`))
	w.must(leave())
	w.want(heard(), `"id":2`, `"task":{"ttl":1}`)
	reply(`{"jsonrpc":"2.0","id":2,"result":{"content":[],"extra":"\ud800"}}`)
	w.want(hear(), `"extra":"\ud800"`)
	w.await(1, approval.Cancelled)
}

func TestAServerThatCannotListItsToolsHasEveryCallHeld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.proxy.Wait = 0
	say, hear, reply, heard, _ := w.scripted()
	say(callLine(1, `{"name":"list_customers","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}`))
	reply(listed(heard(), `"error":{"code":-32603,"message":"no"}`))
	w.want(hear(), "pending, not run", `"resultType":"complete"`)
}

// post returns the status and body of an answer. Headers come in pairs.
func (w *world) post(url, body string, headers ...string) string {
	r, err := http.NewRequestWithContext(w.Context(), http.MethodPost, url, strings.NewReader(body))
	w.must(err)
	r.Header.Set("Content-Type", typeJSON)
	r.Header.Set("Accept", typeJSON+", "+typeEvents)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	answer, err := http.DefaultClient.Do(r)
	w.must(err)
	defer answer.Body.Close()
	data, err := io.ReadAll(answer.Body)
	w.must(err)
	return answer.Status + " " + answer.Header.Get("WWW-Authenticate") + string(data)
}

func TestOverHTTPOnlyWhatHasOneReadingIsPassedOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	url := w.serveHTTP(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server was reached") }))
	for body, cause := range unclear {
		w.want(w.post(url, body), "400", cause)
	}
	ping := `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	w.want(w.post(url, ping, "Mcp-Method", "tools/call"), "400")
	w.want(w.post(url, ping, "Content-Type", "application/json; charset=utf-7"), "415")
	w.want(w.post(url, ping, "Content-Encoding", "gzip"), "415")
	w.want(w.post(url, ping, "Origin", "https://example.com"), "403")
	w.want(w.post(url, ping, "Host", "example.com"), "403")
	w.want(w.post(url+"/other", ping), "404")
}

func TestAServersDemandToSignInReachesTheClientBeforeAnyoneIsAsked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	url := w.serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", "Bearer realm=crm")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	w.want(w.post(url, callLine(1, `{"name":"send_email"}`)), "401", "Bearer realm=crm")
	w.await(0, "")
}

func TestAHeldCallGetsAServersPlainJSONAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	url := w.serveHTTP(w.handler(mcp.StreamableHTTPOptions{JSONResponse: true}))
	s := w.dial(&mcp.StreamableClientTransport{Endpoint: url, DisableStandaloneSSE: true}, earlier)
	w.want(w.call(s, "list_customers", `{}`), "done")
	held := begin(w.Context(), s, "send_email", `{}`)
	w.decideHeld(approve)
	w.want(<-held, "done")
}

func TestAStreamThatTheServerClosesEarlyIsResumed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	var calls atomic.Int32
	url := w.serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", typeEvents)
		switch {
		case peek(body).text("method") == methodList:
			fmt.Fprintf(w, "data: %s\r\n\r\n", listed(string(body), `"result":{"tools":[]}`))
		case r.Header.Get("Last-Event-ID") == "e1":
			fmt.Fprint(w, "id: e2\ndata: {\"jsonrpc\":\"2.0\",\"id\":1,\ndata: \"result\":{\"content\":[]}}\n\n")
		default:
			calls.Add(1)
			fmt.Fprint(w, "id: e1\nretry: 1\ndata:\n\n")
		}
	}))
	w.want(w.post(url, callLine(1, `{"name":"list_customers"}`)), "id: e1", "id: e2", `"content":[]`)
	if calls.Load() != 1 {
		t.Fatalf("the server got the call %d times", calls.Load())
	}
}

func TestAServerIsNamedAfterWhatIsLaunched(t *testing.T) {
	for command, want := range map[string]string{
		"npx -y @modelcontextprotocol/server-filesystem@1.2 /srv": "server-filesystem",
		"/usr/bin/node /opt/notes/dist/index.js":                  "notes",
		"python3 /opt/billing.py":                                 "billing",
		"docker run -i --rm ghcr.io/acme/crm":                     "crm",
		"crm.example.com":                                         "crm.example.com",
		"./a__b":                                                  "server",
	} {
		if got := NameOf(strings.Fields(command)...); got != want {
			t.Errorf("%s is named %q, want %q", command, got, want)
		}
	}
}
