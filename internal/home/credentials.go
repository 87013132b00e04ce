package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// A NoGateError says why there is no gate to talk to.
type NoGateError string

func (e NoGateError) Error() string { return string(e) }

// ErrNoCredentials means that neither the environment nor a saved file has a token.
const ErrNoCredentials NoGateError = "no gate is set up: run `fermata serve`, or set FERMATA_URL and FERMATA_TOKEN"

// FindCredentials returns the saved credentials, overridden by the environment.
// FERMATA_TOKEN stands for both the person and the agent.
func FindCredentials(getenv func(string) string) (Credentials, error) {
	url, token := strings.TrimSpace(getenv("FERMATA_URL")), strings.TrimSpace(getenv("FERMATA_TOKEN"))
	var saved Credentials
	if url == "" || token == "" {
		dirs, err := DefaultDirs()
		if err == nil {
			saved, err = dirs.LoadCredentials()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return saved, fmt.Errorf("reading the saved credentials: %w", err)
		}
	}
	// Another port of this machine is another program, perhaps another user's.
	if own := cmp.Or(saved.URL, DefaultURL); url != "" && strings.TrimRight(url, "/") != own && saved.PersonToken+saved.AgentToken != "" {
		return Credentials{}, NoGateError(fmt.Sprintf(
			"the saved token is for %s, and is sent to no other gate: set FERMATA_TOKEN for %s, or unset FERMATA_URL", own, url))
	}
	return Credentials{
		URL:         cmp.Or(url, saved.URL, DefaultURL),
		PersonToken: cmp.Or(token, saved.PersonToken),
		AgentToken:  cmp.Or(token, saved.AgentToken),
	}, nil
}
