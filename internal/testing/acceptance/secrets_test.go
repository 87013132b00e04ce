//go:build unix

package acceptance

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestASavedTokenGoesOnlyToItsOwnGate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if token := r.Header.Get("Authorization"); strings.Contains(token, "fmt_") {
			t.Errorf("%s got a saved token", r.URL)
		}
	}))
	defer other.Close()
	own := w.env
	w.env = append(own, "FERMATA_URL="+other.URL)
	for _, args := range [][]string{{"list"}, {"exec", "--", "fermata", "version"}, {"ask", "deploy"}} {
		p := w.fermata(args...)
		if p.ends(69); !strings.Contains(p.errors.String(), "the saved token is for "+w.gate.URL) {
			t.Errorf("%s said %s", args, &p.errors)
		}
	}
	w.bash("rm -r data").ends(2, denied)
	_ = w.fermata("doctor").Wait() // only what it sends matters here

	w.env = append(own, "FERMATA_URL="+w.gate.URL+"/")
	w.fermata("list").ends(0)
}
