package cli

import (
	"context"
	"io"
	"time"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/hook"
	"github.com/fermata-gate/fermata/internal/home"
)

// An app holds the streams and the environment that commands use.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	// runHook is set in a resident, where a hook does not have the process to itself.
	runHook func(context.Context, hook.Options) int
}

// personRetry rides out a restart of the gate without leaving a person
// staring at a gate that is not running.
const personRetry = 2 * time.Second

// personClient returns a client that acts as the person at the keyboard.
func (a *app) personClient() (*client.Client, error) {
	creds, err := home.FindCredentials(a.getenv)
	if err != nil {
		return nil, err
	}
	return newClient(creds.URL, creds.PersonToken, client.WithRetry(personRetry))
}

// agentClient returns a client that acts as the agent.
func (a *app) agentClient() (*client.Client, error) {
	creds, err := home.FindCredentials(a.getenv)
	if err != nil {
		return nil, err
	}
	return newClient(creds.URL, creds.AgentToken)
}

func newClient(url, token string, opts ...client.Option) (*client.Client, error) {
	if token == "" {
		return nil, home.ErrNoCredentials
	}
	return client.New(url, token, opts...), nil
}

// guard returns the agent's guard.
func (a *app) guard() (*guard.Guard, error) {
	c, dir, err := guard.Connect(a.getenv)
	if err != nil {
		return nil, err
	}
	g := guard.New(c, dir)
	g.Home, err = home.DefaultDirs()
	return g, err
}
