package mcpproxy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"
)

// This file lets a client sign in to the server with OAuth.
//
// A client asks for a token for the address that it talks to, which is the proxy's, and the
// server takes only tokens for its own. So the proxy poses as the authorization server. It passes
// each step on to the real one, with the server's address as the resource. It keeps no token.

const (
	resourceMetadataPath = "/.well-known/oauth-protected-resource"
	serverMetadataPath   = "/.well-known/oauth-authorization-server"
	callbackPath         = "/oauth/callback"
	// maxOAuthBody bounds each document and form.
	maxOAuthBody = 1 << 20
)

var metadataParameter = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`resource_metadata="?([^",\s]*)"?`) })

// pointAtProxy changes the challenges in a server's answer to name the proxy's metadata, and notes where the server's is.
func (e *endpoint) pointAtProxy(answer http.Header, metadata string) {
	for i, challenge := range answer["Www-Authenticate"] {
		if m := metadataParameter().FindStringSubmatch(challenge); m != nil {
			e.metadataURL.Store(&m[1])
			answer["Www-Authenticate"][i] = strings.Replace(challenge, m[0], `resource_metadata="`+metadata+`"`, 1)
		}
	}
}

// metadataAt returns where the proxy describes the endpoint that r was sent to.
func metadataAt(r *http.Request) string {
	return "http://" + r.Host + resourceMetadataPath + strings.TrimSuffix(r.URL.EscapedPath(), "/")
}

// A signIn is one step of a client's sign-in.
type signIn struct {
	*endpoint
	w http.ResponseWriter
	r *http.Request
	// self is the proxy's origin, as the client knows it.
	self string
	// resource and server are the real metadata of the MCP server and of its authorization server.
	resource, server object
}

// serveOAuth answers r if it is a step of a sign-in, and reports whether it was.
func (e *endpoint) serveOAuth(w http.ResponseWriter, r *http.Request) bool {
	s := &signIn{endpoint: e, w: w, r: r, self: "http://" + r.Host}
	step := map[string]func() error{
		serverMetadataPath: s.describeServer, "/oauth/register": s.register, "/oauth/authorize": s.authorize,
		callbackPath: s.callback, "/oauth/token": s.token,
	}[r.URL.Path]
	if strings.HasPrefix(r.URL.Path, resourceMetadataPath) {
		step = s.describeResource
	} else if step == nil {
		return false
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxOAuthBody)
	status, err := http.StatusNotFound, s.discover(r.Context())
	if err == nil {
		status, err = http.StatusBadGateway, step()
	}
	if err != nil {
		writeJSON(w, status, encode(map[string]string{"error": "server_error", "error_description": "Fermata cannot sign in to the server: " + err.Error()}))
	}
	return true
}

func (s *signIn) discover(ctx context.Context) (err error) {
	origin, path := s.upstream.Scheme+"://"+s.upstream.Host, strings.TrimSuffix(s.upstream.EscapedPath(), "/")
	s.resource, err = s.firstDocument(ctx, *cmp.Or(s.metadataURL.Load(), new("")), origin+resourceMetadataPath+path, origin+resourceMetadataPath)
	issuers := []string{origin} // where it is if the server has no metadata
	if err == nil {
		// Or a server could have the client's token for another one sent to it.
		if own := strings.TrimSuffix(s.resource.text("resource"), "/") + "/"; !strings.HasPrefix(own, origin+"/") || !strings.HasPrefix(origin+path+"/", own) {
			return fmt.Errorf("its metadata is for %.200q", s.resource.text("resource"))
		}
		if json.Unmarshal(s.resource["authorization_servers"], &issuers) != nil || len(issuers) == 0 {
			return errors.New("it names no authorization server")
		}
	}
	issuer, err := url.Parse(strings.TrimSuffix(issuers[0], "/"))
	if err != nil {
		return err
	}
	const openID = "/.well-known/openid-configuration"
	origin = issuer.Scheme + "://" + issuer.Host
	s.server, err = s.firstDocument(ctx, origin+serverMetadataPath+issuer.Path, origin+openID+issuer.Path, issuer.String()+openID)
	if err == nil && strings.TrimSuffix(s.server.text("issuer"), "/") != issuer.String() {
		return fmt.Errorf("the metadata of %s is that of %.200q", issuer, s.server.text("issuer"))
	}
	return err
}

// firstDocument returns the JSON object at the first address that has one.
func (s *signIn) firstDocument(ctx context.Context, addresses ...string) (object, error) {
	for _, address := range addresses {
		if status, body, err := s.send(ctx, http.MethodGet, address, http.Header{}, nil); err == nil && status == http.StatusOK && peek(body) != nil {
			return peek(body), nil
		}
	}
	return nil, fmt.Errorf("there is no metadata at %s", addresses[len(addresses)-1])
}

// secure parses an address to which a sign-in may lead.
func secure(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err == nil && u.Scheme != "https" && (u.Scheme != "http" || !loopback(u.Host)) {
		err = fmt.Errorf("%.200q is no https address", address)
	}
	return u, err
}

func (s *signIn) send(ctx context.Context, method, address string, header http.Header, body []byte) (status int, answer []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if _, err := secure(address); err != nil {
		return 0, nil, err
	}
	out, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	out.Header = header
	out.Header.Set("Accept", typeJSON)
	response, err := s.transport.RoundTrip(out)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxOAuthBody))
	return response.StatusCode, answer, err
}

// post passes the client's request on to one of the authorization server's endpoints, with another body.
func (s *signIn) post(endpoint string, body []byte) (int, []byte, error) {
	s.w.Header().Set("Cache-Control", "no-store")
	header := http.Header{"Content-Type": s.r.Header["Content-Type"], "Authorization": s.r.Header["Authorization"]}
	return s.send(s.r.Context(), http.MethodPost, s.server.text(endpoint), header, body)
}

func (s *signIn) describeResource() error {
	described := object{"resource": encode(s.self + strings.TrimPrefix(s.r.URL.Path, resourceMetadataPath)), "authorization_servers": encode([]string{s.self})}
	if scopes := s.resource["scopes_supported"]; scopes != nil {
		described["scopes_supported"] = scopes
	}
	writeJSON(s.w, http.StatusOK, encode(described))
	return nil
}

// relaysCallback reports whether the browser must come back through the proxy. An authorization
// server that names itself in its answer would otherwise give a name that the client does not expect.
func (s *signIn) relaysCallback() bool {
	return string(s.server["authorization_response_iss_parameter_supported"]) == "true"
}

// callbackFor returns the redirect address that stands for one of the client's. It holds that one,
// so the authorization server still checks it against those that are registered.
func (s *signIn) callbackFor(redirect string) string {
	if !s.relaysCallback() {
		return redirect
	}
	return s.self + callbackPath + "?to=" + url.QueryEscape(redirect)
}

func (s *signIn) describeServer() error {
	described := maps.Clone(s.server)
	for name, path := range map[string]string{
		"issuer": "", "authorization_endpoint": "/oauth/authorize", "token_endpoint": "/oauth/token", "registration_endpoint": "/oauth/register",
	} {
		if described[name] != nil {
			described[name] = encode(s.self + path)
		}
	}
	delete(described, "pushed_authorization_request_endpoint") // it would bypass the change of resource
	if s.relaysCallback() {
		delete(described, "client_id_metadata_document_supported") // a client's own document lacks the proxy's callback
	}
	writeJSON(s.w, http.StatusOK, encode(described))
	return nil
}

func (s *signIn) register() error {
	body, err := io.ReadAll(s.r.Body)
	client, redirects := peek(body), []string(nil)
	if err = cmp.Or(err, json.Unmarshal(client["redirect_uris"], &redirects)); err != nil {
		return fmt.Errorf("reading the client's redirect_uris: %w", err)
	}
	own := client["redirect_uris"]
	for i := range redirects {
		redirects[i] = s.callbackFor(redirects[i])
	}
	client["redirect_uris"] = encode(redirects)
	status, answer, err := s.post("registration_endpoint", encode(client))
	if err != nil {
		return err
	}
	if registered := peek(answer); registered["redirect_uris"] != nil {
		registered["redirect_uris"] = own
		answer = encode(registered)
	}
	writeJSON(s.w, status, answer)
	return nil
}

// translate changes a client's parameters into those that the authorization server knows.
func (s *signIn) translate(parameters url.Values) url.Values {
	if parameters.Has("resource") {
		parameters.Set("resource", cmp.Or(s.resource.text("resource"), s.upstream.Scheme+"://"+s.upstream.Host+s.upstream.Path))
	}
	if parameters.Has("redirect_uri") {
		parameters.Set("redirect_uri", s.callbackFor(parameters.Get("redirect_uri")))
	}
	return parameters
}

func (s *signIn) redirect(to *url.URL, parameters url.Values) {
	query := to.Query()
	maps.Copy(query, parameters)
	to.RawQuery = query.Encode()
	http.Redirect(s.w, s.r, to.String(), http.StatusFound)
}

func (s *signIn) authorize() error {
	to, err := secure(s.server.text("authorization_endpoint"))
	if err == nil {
		s.redirect(to, s.translate(s.r.URL.Query()))
	}
	return err
}

func (s *signIn) callback() error {
	parameters := s.r.URL.Query()
	to, err := url.Parse(parameters.Get("to"))
	if err != nil || !to.IsAbs() || parameters.Get("iss") != s.server.text("issuer") {
		return errors.New("this answer is not from its authorization server")
	}
	parameters.Del("to")
	parameters.Set("iss", s.self)
	s.redirect(to, parameters)
	return nil
}

func (s *signIn) token() error {
	if err := s.r.ParseForm(); err != nil {
		return err
	}
	status, answer, err := s.post("token_endpoint", []byte(s.translate(s.r.PostForm).Encode()))
	if err == nil {
		writeJSON(s.w, status, answer)
	}
	return err
}
