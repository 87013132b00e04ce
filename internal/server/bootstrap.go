package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/audit"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/identity"
)

// LocalAgent is the agent that a first start makes, for this machine's hooks.
const LocalAgent = "local-agent"

// signer reads the signing key, and makes one for a database that has none.
func (s *Server) signer(ctx context.Context) (*audit.Signer, error) {
	path := s.opts.SigningKeyFile
	bound, err := s.store.VerifierKey(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if bound != "" {
			return nil, fmt.Errorf("this database's log has a signing key, and %s is missing; point FERMATA_SIGNING_KEY_FILE at the key", path)
		}
		if err := createKey(path); err != nil {
			return nil, fmt.Errorf("create the signing key: %w", err)
		}
	}
	key, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	signer, err := audit.NewSigner(string(key))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return signer, nil
}

// createKey writes the key to a temporary file and hard-links it into place. If several replicas start
// together, only one link succeeds, and they all use that key.
func createKey(path string) error {
	key, err := audit.GenerateKey(rand.Reader)
	if err != nil {
		return err
	}
	draft := path + "." + rand.Text()
	if err := home.WriteFile(draft, []byte(key+"\n"), 0o600); err != nil {
		return err
	}
	defer os.Remove(draft)
	if err := os.Link(draft, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// bootstrap makes the first admin and the local agent, unless they exist.
func (s *Server) bootstrap(ctx context.Context) (err error) {
	admin := approval.Principal{Name: identity.AdminName, Role: approval.RoleAdmin}
	if s.opts.AdminToken != "" {
		err = s.applyAdminToken(ctx, admin)
	} else {
		s.AdminToken, err = s.addOnce(ctx, admin)
	}
	if err != nil {
		return err
	}
	s.AgentToken, err = s.addOnce(ctx, approval.Principal{Name: LocalAgent, Role: approval.RoleAgent, Owner: admin.Name})
	return err
}

// applyAdminToken gives the admin the token from the environment. If that token
// has been retired the server still starts, since other people depend on it.
func (s *Server) applyAdminToken(ctx context.Context, admin approval.Principal) error {
	restored, err := s.Identity.Bootstrap(ctx, gate.System, admin, s.opts.AdminToken)
	if errors.Is(err, identity.ErrRetiredToken) {
		s.log.Error("FERMATA_ADMIN_TOKEN is ignored, because that token was revoked or replaced; unset it, or set a new value to let `admin` in")
		return nil
	}
	if err == nil && restored {
		s.log.Warn("`admin` had been revoked, and has full access again through a new FERMATA_ADMIN_TOKEN")
	}
	return err
}

// addOnce returns the token of a new principal, or "" if the name is taken.
func (s *Server) addOnce(ctx context.Context, p approval.Principal) (string, error) {
	m, err := s.Identity.AddPrincipal(ctx, gate.System, p)
	if errors.Is(err, approval.ErrConflict) {
		return "", nil
	}
	return m.Token, err
}

// SaveCredentials points this machine's commands at the server.
//
// What a first start makes is kept in the data folder as well, so starting a
// gate on another folder and coming back loses nothing. With an AdminToken,
// that copy is the only one.
func (s *Server) SaveCredentials(ctx context.Context, user home.Dirs) error {
	data := home.Dirs{Config: s.opts.DataDir}
	if s.AdminToken+s.AgentToken != "" {
		if err := data.SaveCredentials(home.Credentials{URL: s.URL, PersonToken: s.AdminToken, AgentToken: s.AgentToken}); err != nil {
			return err
		}
	}
	if s.opts.AdminToken != "" {
		return nil
	}
	for _, dirs := range []home.Dirs{user, data} {
		c, err := dirs.LoadCredentials()
		if err != nil {
			continue
		}
		if _, err := s.Gate.Authenticate(ctx, c.PersonToken); err == nil {
			c.URL = s.URL
			return errors.Join(saveIfChanged(data, c), saveIfChanged(user, c))
		}
	}
	return nil
}

// saveIfChanged writes nothing on an ordinary restart, which must work on a full disk.
func saveIfChanged(dirs home.Dirs, c home.Credentials) error {
	if saved, err := dirs.LoadCredentials(); err == nil && saved == c {
		return nil
	}
	return dirs.SaveCredentials(c)
}
