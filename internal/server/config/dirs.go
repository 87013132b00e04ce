package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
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
	data, err := readText(d.CredentialsFile())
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

// WriteFile replaces the file at path, or behind it if it is a link, so that a
// crash leaves the old contents or the new. It makes the folder if need be.
func WriteFile(path string, data []byte, perm fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err = errors.Join(err, f.Chmod(perm), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
