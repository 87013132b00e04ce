package feishu

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/fermata-gate/fermata/internal/server/channel"
)

// The values are the sample that the service publishes.
func TestFeishusPublishedCiphertext(t *testing.T) {
	if got, err := decrypt("test key", []byte(`{"encrypt":"P37w+VZImNgPEO1RBhJ6RtKl7n6zymIbEG1pReEzghk="}`)); string(got) != "hello world" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTryLaterIsNotFinal(t *testing.T) {
	for code, permanent := range map[int]bool{1395001: false, 1390001: true} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, fmt.Sprintf(`{"code":%d}`, code), http.StatusBadRequest)
		}))
		err := (&service{url: server.URL}).do(t.Context(), http.MethodGet, "/", nil, nil)
		if f, ok := errors.AsType[*channel.Failure](err); !ok || f.Permanent != permanent {
			t.Errorf("%d: got %#v", code, err)
		}
		server.Close()
	}
}
