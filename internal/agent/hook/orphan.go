package hook

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/client"
)

// whileHostLives returns a context that ends when the host goes, and a client
// that will not claim once it has. A killed host signals nobody, and a claim
// made for it would use up an approval that its next run could have had.
func whileHostLives(ctx context.Context, c *client.Client, transport http.RoundTripper, orphaned func() bool) (context.Context, *client.Client, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	gone := func() bool {
		if orphaned() {
			cancel(errOrphaned)
		}
		return ctx.Err() != nil
	}
	go func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				gone()
			}
		}
	}()
	return ctx, c.With(client.WithHTTPClient(&http.Client{
		Transport:     claimChecker{transport, gone},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})), func() { cancel(nil) }
}

// claimChecker checks just before a claim is sent: an approval can come between
// two ticks.
type claimChecker struct {
	next http.RoundTripper
	gone func() bool
}

func (c claimChecker) RoundTrip(r *http.Request) (*http.Response, error) {
	if isClaim(r) && c.gone() {
		r.Body.Close()
		return nil, errOrphaned
	}
	return c.next.RoundTrip(r)
}

func isClaim(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/claim") }
