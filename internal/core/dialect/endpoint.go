package dialect

import (
	"errors"
	"net/url"
)

// ParseEndpoint reads the base address of a model API. Its error does not
// repeat the address, which may hold a key.
func ParseEndpoint(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("must be an http or https address with no credentials or query, such as https://api.example.com/v1")
	}
	return u, nil
}
