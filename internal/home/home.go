// Package home knows where Fermata keeps its files on a person's machine. It
// holds the user's folders, the saved credentials, and atomic writes.
package home

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Where the gate listens unless told otherwise.
const (
	DefaultListen = "127.0.0.1:7420"
	DefaultURL    = "http://" + DefaultListen
)

// Dirs are the user's folders for Fermata.
type Dirs struct{ Config, Data, Cache string }

// DefaultDirs returns the folders that this system's conventions give.
func DefaultDirs() (Dirs, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return Dirs{}, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return Dirs{}, err
	}
	d := Dirs{Config: filepath.Join(config, "fermata"), Cache: filepath.Join(cache, "fermata")}
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		d.Data = filepath.Join(d.Config, "data")
		return d, nil
	}
	home, err := os.UserHomeDir()
	d.Data = filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "fermata")
	return d, err
}

// SettingsFile is read, if it exists, when no other file is named.
func (d Dirs) SettingsFile() string { return filepath.Join(d.Config, "fermata.yaml") }

// CredentialsFile holds the [Credentials].
func (d Dirs) CredentialsFile() string { return filepath.Join(d.Config, "credentials.json") }

// Credentials let the commands on this machine reach the gate.
type Credentials struct {
	URL         string `json:"url"`
	PersonToken string `json:"person_token,omitempty"`
	AgentToken  string `json:"agent_token,omitempty"`
}

// LoadCredentials reads the saved credentials. With none, the error is [fs.ErrNotExist].
func (d Dirs) LoadCredentials() (Credentials, error) {
	var c Credentials
	data, err := ReadText(d.CredentialsFile())
	if err != nil {
		return c, err
	}
	if err := wire.Unmarshal(data, &c); err != nil {
		return Credentials{}, fmt.Errorf("%s: %w", d.CredentialsFile(), err)
	}
	return c, nil
}

// SaveCredentials writes c so that only this user can read it.
func (d Dirs) SaveCredentials(c Credentials) error {
	data, err := wire.Marshal(c)
	if err != nil {
		return err
	}
	return WriteFile(d.CredentialsFile(), append(data, '\n'), 0o600)
}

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
