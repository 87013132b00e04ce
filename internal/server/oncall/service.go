package oncall

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel/retry"
)

// An endpoint is a service's API, with the headers that authenticate to it.
type endpoint struct {
	base   string
	header http.Header
}

func (s *Service) endpoint(usual string, header http.Header) endpoint {
	return endpoint{strings.TrimRight(cmp.Or(s.URL, usual), "/"), header}
}

// A statusError is the status of an answer. Its body is left out, since errors are
// logged and shown, and a body may repeat the token.
type statusError int

func (r statusError) Error() string {
	text := fmt.Sprintf("the service answered %d %s", int(r), http.StatusText(int(r)))
	switch r {
	case http.StatusUnauthorized, http.StatusForbidden:
		return text + "; check `token`"
	case http.StatusNotFound:
		return text + "; check `schedule` and `url`"
	}
	return text
}

func (e endpoint) get(ctx context.Context, path string, query url.Values, out any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, e.base+path+"?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	req.Header = e.header
	resp, err := retry.Do(req)
	if err != nil {
		return fmt.Errorf("no answer from %s: %w", req.URL.Host, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return statusError(resp.StatusCode)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, wire.MaxBody))
	if err == nil {
		err = wire.Unmarshal(body, out)
	}
	if err != nil {
		return fmt.Errorf("the service's answer: %w", err)
	}
	return nil
}
