package guard

import (
	"os/exec"
	"path/filepath"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// Connect returns the agent's client, and the folder for what the agent's
// side remembers between processes. The folder is named after the token, which
// stands for one agent of one gate wherever that gate listens.
func Connect(getenv func(string) string) (*client.Client, string, error) {
	creds, err := home.FindCredentials(getenv)
	if err != nil {
		return nil, "", err
	} else if creds.AgentToken == "" {
		return nil, "", home.ErrNoCredentials
	}
	dirs, err := home.DefaultDirs()
	return client.New(creds.URL, creds.AgentToken), filepath.Join(dirs.Cache, "agents", wire.Digest("agent folder", creds.AgentToken)[:16]), err
}

// StartFlush starts `fermata flush`, given that program's path, as a process that outlives this one.
// It gets none of this one's streams, since a host waits for those to close.
func StartFlush(program string) {
	cmd := exec.Command(program, "flush")
	cmd.Args[0], cmd.SysProcAttr = "fermata", detached()
	if cmd.Start() == nil { // otherwise the next call tries again
		go cmd.Wait() //nolint:errcheck // this only reaps it; doctor shows what is left
	}
}
