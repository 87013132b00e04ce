package load

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
)

// A Server is `fermata serve` in a process of its own.
type Server struct {
	URL        string
	AdminToken string
	// Door is the address of the PostgreSQL door.
	Door    string
	Admin   *client.Client
	Process *os.Process
	cmd     *exec.Cmd
}

// Serve starts the binary on the folder dir, and on PostgreSQL if db is set.
// It has the settings in dir/fermata.yaml, or else the default ones.
func Serve(binary, dir, db string) (*Server, error) {
	settings := filepath.Join(dir, "fermata.yaml")
	file, err := os.OpenFile(settings, os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	file.Close()
	s := &Server{AdminToken: rand.Text()}
	s.cmd = exec.Command(binary, "serve", "--quiet", "--listen", "127.0.0.1:0", "--listen-postgres", "127.0.0.1:0", "--data", dir, "--config", settings)
	s.cmd.Env = append(os.Environ(), "FERMATA_ADMIN_TOKEN="+s.AdminToken, "FERMATA_DB="+db, "FERMATA_SIGNING_KEY_FILE=")
	var complaints strings.Builder
	s.cmd.Stderr = &complaints
	stdout, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	s.Process = s.cmd.Process
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if _, rest, ok := strings.Cut(lines.Text(), "listening on "); ok {
			s.URL, _, _ = strings.Cut(rest, ",")
			s.Admin = client.New(s.URL, s.AdminToken)
		} else if _, rest, ok := strings.Cut(lines.Text(), "postgres://AGENT:TOKEN@"); ok {
			s.Door, _, _ = strings.Cut(rest, "/")
			go func() { _, _ = io.Copy(io.Discard, stdout) }()
			return s, nil
		}
	}
	err = s.cmd.Wait()
	return nil, fmt.Errorf("the server did not start (%w): %s", err, &complaints)
}

// Kill ends the server at once. It has nothing in memory that matters.
func (s *Server) Kill() {
	_ = s.Process.Kill()
	_ = s.cmd.Wait()
}

// AddAgent makes an agent and returns its token.
func (s *Server) AddAgent(ctx context.Context) (string, error) {
	m, err := s.Admin.AddPrincipal(ctx, approval.Principal{Name: "bench-" + rand.Text()[:8], Role: approval.RoleAgent})
	if err != nil {
		return "", err
	}
	return m.Token, nil
}

// Connect returns n clients, each an agent of its own.
func (s *Server) Connect(ctx context.Context, n int) ([]*Client, error) {
	address := strings.TrimPrefix(s.URL, "http://")
	clients := make([]*Client, n)
	for i := range clients {
		token, err := s.AddAgent(ctx)
		if err != nil {
			return nil, err
		}
		agent, err := dial(ctx, address, token)
		person, err2 := dial(ctx, address, s.AdminToken)
		if err := errors.Join(err, err2); err != nil {
			return nil, err
		}
		clients[i] = &Client{agent: agent, person: person, execution: rand.Text()[:8]}
	}
	return clients, nil
}
