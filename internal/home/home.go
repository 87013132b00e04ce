// Package home knows where Fermata keeps its files on a person's machine. It
// holds the user's folders, the saved credentials, and atomic writes.
package home

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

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
