// Package target holds the databases and APIs that agents reach through the
// gate, which keeps their credentials.
//
// A door speaks a target's protocol to the agent. It gets the target from
// [Service.Open], turns each statement or request into a call, and runs that
// call only under the [Run] that [Service.Acquire] returns.
package target

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fermata-gate/fermata/approval"
)

// A Kind is the protocol of a target.
type Kind string

// The values of [Kind].
const (
	Postgres Kind = "postgres"
	HTTP     Kind = "http"
)

// defaultConnections fits the pools that drivers keep, and leaves most of a server's usual 100 to others.
const defaultConnections = 20

// A Target is one entry of the settings, with its defaults filled in. It is never modified.
type Target struct {
	Name string
	Kind Kind
	Settings
	// Address is where a PostgreSQL target is.
	Address Address
}

// String returns only the name, so that printing a target shows no credential.
func (t Target) String() string { return t.Name }

// Admits reports whether the settings let an agent use the target.
func (t *Target) Admits(agent approval.Principal) bool {
	return agent.Role == approval.RoleAgent && slices.ContainsFunc(t.Agents, func(selector string) bool {
		if group, ok := strings.CutPrefix(selector, "group:"); ok {
			return slices.ContainsFunc(agent.Groups, func(g string) bool { return strings.EqualFold(g, group) })
		}
		return strings.EqualFold(selector, agent.Name)
	})
}

// A Set holds the targets of the settings in force. The zero value has none.
// It is safe for concurrent use.
type Set struct {
	targets atomic.Value // []*Target, in order of name
}

// Load replaces the targets by those of settings that passed [Validate].
func (s *Set) Load(settings map[string]Settings) {
	var targets []*Target
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		t := &Target{Name: name, Kind: Postgres, Settings: settings[name]}
		if t.Environment = cmp.Or(t.Environment, approval.Prod); t.HTTP != "" {
			t.Kind = HTTP
		} else if c, err := pgconn.ParseConfig(t.Postgres); err == nil {
			t.Address = Address{c.Host, c.Port, cmp.Or(c.Database, c.User)}
		}
		t.Connections = cmp.Or(t.Connections, defaultConnections)
		targets = append(targets, t)
	}
	s.targets.Store(targets)
}

// All returns the targets in order of name. The caller must not modify the slice.
func (s *Set) All() []*Target {
	targets, _ := s.targets.Load().([]*Target)
	return targets
}

// Get returns the target of that name, in any letter case, or nil.
func (s *Set) Get(name string) *Target {
	for _, t := range s.All() {
		if strings.EqualFold(t.Name, name) {
			return t
		}
	}
	return nil
}

// An Address names a PostgreSQL database, without its credentials.
type Address struct {
	Host     string
	Port     uint16
	Database string
}

// Application returns the application_name of the sessions that the gate opens for an agent.
func Application(agent string) string { return "fermata " + agent }

// Connect opens a session on a PostgreSQL target, with any settings for it. The application shows in the
// database's own views. Errors can name the host and the user, but not the password.
func (t *Target) Connect(ctx context.Context, application string, settings map[string]string) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(t.Postgres)
	if err != nil {
		return nil, errors.New("the connection string can no longer be read; has a file that it names gone?")
	}
	maps.Copy(config.RuntimeParams, settings)
	config.RuntimeParams["application_name"], config.RuntimeParams["client_encoding"] = application, cmp.Or(settings["client_encoding"], "UTF8")
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	return pgconn.ConnectConfig(ctx, config)
}
