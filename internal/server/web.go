package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/internal/server/settings"
)

// publicURL is behind [gate.Gate.PublicURL].
func (s *Server) publicURL() string { return cmp.Or(s.settings.Load().Web.Origin(), s.URL) }

// secure wraps the listener in TLS, if the settings name a certificate. That
// holds until the next start; the files themselves may be replaced at any time.
func (s *Server) secure(l net.Listener) (net.Listener, error) {
	files := s.settings.Load().Web.TLS
	if files == nil {
		return l, nil
	}
	c := &certificate{server: s, files: *files}
	if err := c.load(); err != nil {
		return l, err
	}
	s.URL = s.publicURL() // the certificate is not for 127.0.0.1
	s.postgresTLS = &tls.Config{GetCertificate: c.get, NextProtos: []string{"postgresql"}}
	return tls.NewListener(l, &tls.Config{GetCertificate: c.get, NextProtos: []string{"h2", "http/1.1"}}), nil
}

// certificateAge is how soon a renewed certificate is served.
const certificateAge = time.Minute

type certificate struct {
	server *Server
	files  settings.TLS

	mu      sync.Mutex
	current *tls.Certificate
	read    time.Time
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := c.server.store.Now(); now.Sub(c.read) > certificateAge {
		c.read = now
		if err := c.load(); err != nil {
			c.server.log.Warn("still serving the old certificate", "error", err)
		}
	}
	return c.current, nil
}

func (c *certificate) load() error {
	locate := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(filepath.Dir(c.server.opts.ConfigFile), path)
	}
	pair, err := tls.LoadX509KeyPair(locate(c.files.CertFile), locate(c.files.KeyFile))
	if err != nil {
		return fmt.Errorf("the TLS certificate: %w", err)
	}
	c.current = &pair
	return nil
}
