package hook_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/internal/agent/hook"
)

func TestAConnectionThatDiedUnnoticedFailsOnlyAClaim(t *testing.T) {
	type usedKey struct{}
	gate := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		used := r.Context().Value(usedKey{}).(*bool)
		if *used {
			panic(http.ErrAbortHandler) // as a machine that has restarted resets it
		}
		*used = true
	}))
	gate.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, usedKey{}, new(bool))
	}
	gate.Start()
	defer gate.Close()
	c := http.Client{Transport: hook.NewKeptTransport()}
	for _, path := range []string{"/v1/requests", "/v1/requests", "/v1/requests/1/claim"} {
		resp, err := c.Post(gate.URL+path, "application/json", strings.NewReader("{}"))
		if err == nil {
			resp.Body.Close()
		}
		if (err != nil) != strings.HasSuffix(path, "/claim") {
			t.Errorf("%s: %v", path, err)
		}
	}
}
