package target

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

const checkTimeout = 3 * time.Second

// A Probe sends one harmless request to an HTTP target, and returns the status of the answer.
type Probe func(context.Context, *Target) (status int, err error)

// Check tries each target with the gate's credentials, for `fermata doctor`.
func (s *Service) Check(ctx context.Context, c gate.Caller, probe Probe) ([]approval.TargetCheck, error) {
	targets := s.targets.All()
	v, err := s.gate.Read(ctx, c, gate.Admins)
	if err != nil {
		return nil, err
	}
	var agents []approval.Principal
	for _, p := range v.ByToken {
		agents = append(agents, p.Principal)
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	checks := make([]approval.TargetCheck, len(targets))
	var group sync.WaitGroup
	for i, t := range targets {
		check := &checks[i]
		*check = approval.TargetCheck{Name: t.Name, Kind: string(t.Kind), Environment: t.Environment}
		group.Go(func() {
			var err error
			if t.Kind == Postgres {
				check.Warnings, err = t.checkPostgres(ctx)
			} else {
				check.Warnings, err = t.checkHTTP(ctx, probe)
			}
			if err != nil {
				check.Error = err.Error()
			}
			check.Warnings = append(check.Warnings, t.checkAgents(agents)...)
		})
	}
	group.Wait()
	return checks, nil
}

func (t *Target) checkAgents(agents []approval.Principal) (warnings []string) {
	if len(t.Agents) == 0 {
		return []string{"no agent may use it; list some under `agents`"}
	}
	for _, selector := range t.Agents {
		if alone := (&Target{Settings: Settings{Agents: []string{selector}}}); !slices.ContainsFunc(agents, alone.Admits) {
			warnings = append(warnings, fmt.Sprintf("%s, under `agents`, is no agent with access", selector))
		}
	}
	return warnings
}

func (t *Target) checkPostgres(ctx context.Context) (warnings []string, err error) {
	conn, err := t.Connect(ctx, "fermata doctor", nil)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, errors.New("it refuses the gate: " + refusal.Message)
	} else if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	defer conn.Close(ctx)
	if conn.ParameterStatus("is_superuser") == "on" {
		warnings = append(warnings, "its role is a superuser; give the gate a role that can do only what its agents need")
	}
	if _, encrypted := conn.Conn().(*tls.Conn); !encrypted && !isLocal(t.Address.Host) {
		warnings = append(warnings, "the connection is not encrypted; add sslmode=verify-full")
	}
	return warnings, nil
}

func (t *Target) checkHTTP(ctx context.Context, probe Probe) (warnings []string, err error) {
	if u, _ := url.Parse(t.HTTP); u.Scheme == "http" && !isLocal(u.Hostname()) {
		warnings = append(warnings, "its credentials are sent unencrypted; use https")
	}
	status, err := probe(ctx, t)
	if status == http.StatusUnauthorized {
		err = errors.New("it refuses the gate's credentials, with HTTP 401")
	} else if status == http.StatusForbidden || status >= 500 && status != http.StatusNotImplemented {
		warnings = append(warnings, fmt.Sprintf("it answers HEAD on its base URL with HTTP %d", status))
	}
	return warnings, err
}

// isLocal reports whether a host is this machine, or the folder of a Unix socket.
func isLocal(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || host == "localhost" || strings.HasPrefix(host, "/")
}
