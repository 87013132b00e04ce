package target

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Settings are one entry under `targets`. They hold credentials, so they stay
// in the server's memory and are no part of the policy.
type Settings struct {
	// Postgres is a connection string, and HTTP a base URL. A target has one of them.
	Postgres string `json:"postgres,omitempty"`
	HTTP     string `json:"http,omitempty"`
	// Headers are added to each request to an HTTP target.
	Headers map[string]string `json:"headers,omitempty"`
	// Environment is prod unless it is given.
	Environment approval.Environment `json:"environment,omitzero"`
	// Agents are names and group:NAME. With none, nobody may use the target.
	Agents []string `json:"agents,omitempty"`
	// Connections is how many each agent may have open to a PostgreSQL target, on each replica.
	Connections int `json:"connections,omitzero"`
}

// Validate returns a [*wire.FieldError] that quotes no credential. If a ${…}
// reference is unresolved, the values that could have one are not checked.
func Validate(targets map[string]Settings, unresolved bool) error {
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		s, at := targets[name], "/targets/"+name
		switch {
		case !validName(name):
			return wire.FieldErrorf(at, "a target's name has up to 63 lower-case letters, digits, - and _")
		case (s.Postgres == "") == (s.HTTP == ""):
			return wire.FieldErrorf(at, "a target needs either `postgres` or `http`")
		case s.HTTP == "" && len(s.Headers) > 0:
			return wire.FieldErrorf(at+"/headers", "only an `http` target has headers")
		case s.Connections < 0, s.Connections > 0 && s.Postgres == "":
			return wire.FieldErrorf(at+"/connections", "must be at least 1, and only a `postgres` target has it")
		}
		for i, agent := range s.Agents {
			if agent = strings.TrimPrefix(agent, "group:"); agent == "" || strings.ContainsAny(agent, ":*, ") {
				return wire.FieldErrorf(at+"/agents/"+strconv.Itoa(i), "must be an agent's name, or group:NAME")
			}
		}
		if !unresolved {
			if err := s.validateAccess(at); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s Settings) validateAccess(at string) error {
	if s.Postgres != "" {
		if _, err := pgconn.ParseConfig(s.Postgres); err != nil {
			return wire.FieldErrorf(at+"/postgres", "must be like postgres://USER:PASSWORD@HOST/DATABASE, with valid options, and any @, / or # in the password percent-encoded")
		}
		return nil
	}
	if err := checkURL(s.HTTP); err != nil {
		return &wire.FieldError{Pointer: at + "/http", Err: err}
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		canonical := http.CanonicalHeaderKey(name)
		switch {
		case name == "" || strings.ContainsFunc(name, func(r rune) bool { return !isPlain(r) && (r < 'A' || r > 'Z') }):
			return wire.FieldErrorf(at+"/headers", "a header's name has letters, digits, - and _")
		case seen[canonical]:
			return wire.FieldErrorf(at+"/headers/"+name, "this header is given twice")
		case strings.ContainsFunc(s.Headers[name], func(r rune) bool { return r < ' ' || r == 0x7f }):
			return wire.FieldErrorf(at+"/headers/"+name, "the value has a line break or another control character")
		}
		seen[canonical] = true
	}
	return nil
}

func checkURL(raw string) error {
	if u, err := url.Parse(raw); err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.Fragment != "" {
		return errors.New("must be a URL like https://api.example.com/v1")
	}
	return nil
}

// validName reports whether a name can stand as it is in a URL's path and as a database's name.
func validName(name string) bool {
	return name != "" && len(name) <= 63 && !strings.ContainsFunc(name, func(r rune) bool { return !isPlain(r) })
}

func isPlain(r rune) bool {
	return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '-' || r == '_'
}
