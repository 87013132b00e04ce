package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// An app holds the streams and the environment that commands use.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
}

// personRetry rides out a restart of the gate without leaving a person
// staring at a gate that is not running.
const personRetry = 2 * time.Second

// errNoCredentials means that neither the environment nor a saved file has a token.
var errNoCredentials = errors.New("no gate is set up: run `fermata serve`, or set FERMATA_URL and FERMATA_TOKEN")

// credentials returns the saved credentials, overridden by the environment.
// FERMATA_TOKEN stands for both the person and the agent.
func (a *app) credentials() (home.Credentials, error) {
	url, token := strings.TrimSpace(a.getenv("FERMATA_URL")), strings.TrimSpace(a.getenv("FERMATA_TOKEN"))
	var saved home.Credentials
	if url == "" || token == "" {
		dirs, err := home.DefaultDirs()
		if err == nil {
			saved, err = dirs.LoadCredentials()
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return saved, fmt.Errorf("reading the saved credentials: %w", err)
		}
	}
	// Another port of this machine is another program, perhaps another user's.
	if own := cmp.Or(saved.URL, home.DefaultURL); url != "" && strings.TrimRight(url, "/") != own && saved.PersonToken+saved.AgentToken != "" {
		return home.Credentials{}, &exitError{exitUnreachable, fmt.Errorf(
			"the saved token is for %s, and is sent to no other gate: set FERMATA_TOKEN for %s, or unset FERMATA_URL", own, url)}
	}
	return home.Credentials{
		URL:         cmp.Or(url, saved.URL, home.DefaultURL),
		PersonToken: cmp.Or(token, saved.PersonToken),
		AgentToken:  cmp.Or(token, saved.AgentToken),
	}, nil
}

// personClient returns a client that acts as the person at the keyboard.
func (a *app) personClient() (*client.Client, error) {
	creds, err := a.credentials()
	if err != nil {
		return nil, err
	}
	return newClient(creds.URL, creds.PersonToken, client.WithRetry(personRetry))
}

// agentClient returns a client that acts as the agent.
func (a *app) agentClient() (*client.Client, error) {
	creds, err := a.credentials()
	if err != nil {
		return nil, err
	}
	return newClient(creds.URL, creds.AgentToken)
}

func newClient(url, token string, opts ...client.Option) (*client.Client, error) {
	if token == "" {
		return nil, &exitError{exitUnreachable, errNoCredentials}
	}
	return client.New(url, token, opts...), nil
}

// connectAgent returns the agent's client, and the folder for what the agent's
// side remembers between processes. The folder is named after the token, which
// stands for one agent of one gate wherever that gate listens.
func (a *app) connectAgent() (*client.Client, string, error) {
	creds, err := a.credentials()
	if err != nil {
		return nil, "", err
	}
	c, err := newClient(creds.URL, creds.AgentToken)
	if err != nil {
		return nil, "", err
	}
	dirs, err := home.DefaultDirs()
	return c, filepath.Join(dirs.Cache, "agents", wire.Digest("agent folder", creds.AgentToken)[:16]), err
}

// guard returns the agent's guard.
func (a *app) guard() (*guard.Guard, error) {
	c, dir, err := a.connectAgent()
	if err != nil {
		return nil, err
	}
	g := guard.New(c, dir)
	g.Home, err = home.DefaultDirs()
	return g, err
}
