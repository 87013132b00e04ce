package mcpproxy

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/fermata-gate/fermata/approval"
)

// protect serves the MCP server behind an authorization server that is strict about the resource and
// the redirect address. A token is valid until expire is called.
func (w *world) protect(namesItself bool) (proxyURL string, expire func()) {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	w.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	issuer, resource := server.URL+"/tenant", server.URL+"/api/mcp"
	var generation atomic.Int32
	var redirects []string
	answer := func(out http.ResponseWriter, v map[string]any) { writeJSON(out, http.StatusOK, encode(v)) }
	valid := func(out http.ResponseWriter, r *http.Request) bool {
		ok := r.FormValue("resource") == resource && slices.Contains(redirects, r.FormValue("redirect_uri"))
		if !ok {
			w.Errorf("the authorization server got %v", r.Form)
			out.WriteHeader(http.StatusBadRequest)
		}
		return ok
	}
	mux.HandleFunc("/about", func(out http.ResponseWriter, _ *http.Request) {
		answer(out, map[string]any{"resource": resource, "authorization_servers": []string{issuer}})
	})
	mux.HandleFunc(serverMetadataPath+"/tenant", func(out http.ResponseWriter, _ *http.Request) {
		answer(out, map[string]any{
			"issuer": issuer, "authorization_endpoint": issuer + "/authorize", "token_endpoint": issuer + "/token", "registration_endpoint": issuer + "/register",
			"code_challenge_methods_supported": []string{"S256"}, "authorization_response_iss_parameter_supported": namesItself,
		})
	})
	mux.HandleFunc("/tenant/register", func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(peek(body)["redirect_uris"], &redirects)
		writeJSON(out, http.StatusCreated, encode(map[string]any{"client_id": "c", "redirect_uris": redirects}))
	})
	mux.HandleFunc("/tenant/authorize", func(out http.ResponseWriter, r *http.Request) {
		if back, _ := url.Parse(r.FormValue("redirect_uri")); valid(out, r) {
			query := back.Query()
			if query["code"], query["state"] = []string{"code"}, r.Form["state"]; namesItself {
				query.Set("iss", issuer)
			}
			back.RawQuery = query.Encode()
			http.Redirect(out, r, back.String(), http.StatusFound)
		}
	})
	mux.HandleFunc("/tenant/token", func(out http.ResponseWriter, r *http.Request) {
		if valid(out, r) {
			answer(out, map[string]any{"access_token": fmt.Sprint("token", generation.Load()), "token_type": "Bearer"})
		}
	})
	inner := w.handler(mcp.StreamableHTTPOptions{})
	mux.HandleFunc("/api/mcp", func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == fmt.Sprint("Bearer token", generation.Load()) {
			inner.ServeHTTP(out, r)
			return
		}
		out.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+server.URL+`/about"`)
		out.WriteHeader(http.StatusUnauthorized)
	})
	return w.listen(resource), func() { generation.Add(1) }
}

// signIn connects the SDK's own OAuth client, with a browser that follows redirects until they lead back to it.
func (w *world) signIn(proxyURL string) *mcp.ClientSession {
	const back = "http://127.0.0.1:1/back"
	web := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if r.URL.Path == "/back" {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{back}}},
		RedirectURL:                     back, Client: web,
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			r, _ := http.NewRequestWithContext(ctx, http.MethodGet, args.URL, nil)
			answer, err := web.Do(r)
			if err != nil {
				return nil, err
			}
			defer answer.Body.Close()
			to, err := answer.Location()
			if err != nil {
				return nil, err
			}
			return &auth.AuthorizationResult{Code: to.Query().Get("code"), State: to.Query().Get("state"), Iss: to.Query().Get("iss")}, nil
		},
	})
	w.must(err)
	return w.dial(&mcp.StreamableClientTransport{Endpoint: proxyURL, HTTPClient: web, OAuthHandler: handler, DisableStandaloneSSE: true}, earlier)
}

func TestAClientSignsInThroughTheProxy(t *testing.T) {
	t.Parallel()
	for _, namesItself := range []bool{false, true} {
		w := newWorld(t, "")
		proxyURL, _ := w.protect(namesItself)
		w.want(w.call(w.signIn(proxyURL), "list_customers", `{}`), "done")
	}
}

func TestATokenThatExpiresDuringAHoldCostsNoApproval(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	proxyURL, expire := w.protect(true)
	s := w.signIn(proxyURL)

	// The client gets the 401, signs in again and repeats its call by itself.
	ended := make(chan error)
	go func() {
		_, err := s.CallTool(w.Context(), &mcp.CallToolParams{Name: "send_email", Arguments: json.RawMessage(`{"to":"a"}`)})
		ended <- err
	}()
	r := w.await(1, approval.Pending)[0]
	expire()
	w.decide(r, approve)
	w.must(<-ended)

	// This one has asked for progress, so its answer is a stream already, and the model is told.
	held := begin(w.Context(), s, "send_email", `{"to":"b"}`)
	r = w.await(1, approval.Pending)[0]
	expire()
	w.decide(r, approve)
	w.want(<-held, "error:", "401", "make the same call again")
	_, err := w.ana.Pause(w.Context(), "", r.ExecutionID)
	w.must(err)
	w.want(w.call(s, "send_email", `{"to":"b"}`), "error:", "paused")
	_, err = w.ana.Resume(w.Context(), "", r.ExecutionID)
	w.must(err)
	w.want(w.call(s, "send_email", `{"to":"b"}`), "done")
	w.wantRan(`send_email{"to":"a"}`, `send_email{"to":"b"}`)
	if done := w.await(2, approval.Completed); done[0].ExecutionID != done[1].ExecutionID {
		t.Error("a new token started a new execution, which a pause of the old one would not hold")
	}
}

func TestAnEditsNoteReachesAClientThatShowsStructuredContent(t *testing.T) {
	t.Parallel()
	for further, want := range map[string]string{"true": `"fermata_note":"ana edited`, "false": `ran and succeeded`} {
		w := newWorld(t, "")
		w.server.AddTool(&mcp.Tool{
			Name: "send_fax", InputSchema: json.RawMessage(`{"type":"object"}`),
			OutputSchema: json.RawMessage(`{"type":"object","properties":{"pages":{}},"additionalProperties":` + further + `}`),
		}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{StructuredContent: map[string]int{"pages": 7}}, nil
		})
		s, shown := w.connect("stdio", earlier), make(chan string)
		go func() {
			result, err := s.CallTool(w.Context(), &mcp.CallToolParams{Name: "send_fax", Arguments: json.RawMessage(`{"to":"a"}`)})
			switch {
			case err != nil:
				shown <- err.Error()
			case result.IsError:
				shown <- string(encode(result.Content))
			default:
				shown <- string(encode(result.StructuredContent))
			}
		}()
		w.decideHeld(`{"decision":"approve","parameters":{"to":"b"}}`)
		w.want(<-shown, want, "ana edited", "pages")
		w.await(1, approval.Completed)
	}
}

func TestARefusedTaskIsAnErrorWithTheReason(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `rules: [{name: never, when: 'tool endsWith "send_email"', then: deny, reason: No mail today}]`)
	proxyURL := w.serveHTTP(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(http.StatusBadRequest) }))
	w.want(w.post(proxyURL, callLine(1, `{"name":"send_email","task":{"ttl":60000}}`)), `"error":{"code":-32600`, "No mail today")
}
