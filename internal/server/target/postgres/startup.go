package postgres

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/fermata-gate/fermata/internal/core/risk/sql"
	"github.com/fermata-gate/fermata/internal/server/target"
)

const (
	// loginTimeout is how long a connection may stay without proving whose it is.
	loginTimeout = 10 * time.Second
	// maxGreeting bounds each message before that. It is PostgreSQL's own limit.
	maxGreeting = 10_000
	// executionSetting is the setting with which a client names its execution when it connects.
	executionSetting = "fermata.execution_id"
)

// readGreeting reads one of the messages that can open a connection. It reads
// no further, so nothing that was sent before TLS began can pass for part of it.
func readGreeting(r io.Reader) (pgproto3.FrontendMessage, error) {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return nil, err
	}
	rest := io.LimitReader(r, int64(binary.BigEndian.Uint32(length[:]))-4)
	m, err := pgproto3.NewBackend(io.MultiReader(strings.NewReader(string(length[:])), rest), nil).ReceiveStartupMessage()
	if err != nil {
		return nil, sqlError(protocolViolation, "The gate speaks version 3 of PostgreSQL's protocol, and did not understand this: %v.", err)
	}
	return m, nil
}

// greet agrees on encryption, and returns the client's start-up message. It
// returns nil if the client came only to cancel a statement.
func (s *session) greet(ctx context.Context) (*pgproto3.StartupMessage, error) {
	c, config := s.client, s.door.tls
	for encrypted := false; ; {
		m, err := readGreeting(c.conn)
		if err != nil {
			return nil, err
		}
		_, wantsTLS := m.(*pgproto3.SSLRequest)
		switch m := m.(type) {
		case *pgproto3.StartupMessage:
			if s.door.needsTLS && !encrypted {
				return nil, sqlError(badAuthorization, "The gate requires TLS. Connect with sslmode=verify-full.")
			}
			return m, nil
		case *pgproto3.CancelRequest:
			if len(m.SecretKey) == len(cancelKey{}.secret) {
				s.door.cancel(cancelKey{m.ProcessID, [4]byte(m.SecretKey)})
			}
			return nil, nil
		}
		if !wantsTLS || encrypted || config == nil {
			_, err = c.conn.Write([]byte{'N'})
		} else if _, err = c.conn.Write([]byte{'S'}); err == nil {
			conn := tls.Server(c.conn, config)
			c.conn, encrypted, err = conn, true, conn.HandshakeContext(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
}

// logIn asks for the agent's token, and opens the target that the client named as its database.
func (s *session) logIn(ctx context.Context, hello *pgproto3.StartupMessage) error {
	c := s.client
	c.out = bufio.NewWriterSize(c.conn, bufferSize)
	var unknown []string
	for name := range hello.Parameters {
		if strings.HasPrefix(name, "_pq_.") {
			unknown = append(unknown, name)
			delete(hello.Parameters, name)
		}
	}
	if hello.ProtocolVersion != pgproto3.ProtocolVersion30 || len(unknown) > 0 {
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: unknown})
	}
	// The gate keeps only a hash of each token, with which no challenge can be checked.
	c.announce(&pgproto3.AuthenticationCleartextPassword{})
	kind, size, err := readHeader(c.conn)
	if err != nil {
		return err
	} else if kind != 'p' || size > maxGreeting {
		return sqlError(protocolViolation, "The gate expected a password.")
	}
	var password pgproto3.PasswordMessage
	if err := readBody(c.conn, size, &password); err != nil {
		return err
	}
	s.token = password.Password
	user := hello.Parameters["user"]
	caller, err := s.door.opts.Gate.Authenticate(ctx, s.token)
	if err != nil && refusal(err).Code != badAuthorization {
		return refusal(err)
	} else if err != nil || !strings.EqualFold(user, caller.Principal().Name) {
		return sqlError(badPassword, "password authentication failed for user %.100q: give an agent's name, with its Fermata token as the password", user)
	}
	if s.target, err = s.door.opts.Targets.Open(ctx, caller, cmp.Or(hello.Parameters["database"], user), target.Postgres); err != nil {
		return refusal(err)
	}
	s.caller = caller
	c.send(&pgproto3.AuthenticationOk{})
	return nil
}

// requestedSettings returns the settings in a start-up message, with their names in lower case.
func requestedSettings(parameters map[string]string) (map[string]string, error) {
	settings := map[string]string{}
	for words := splitOptions(parameters["options"]); len(words) > 0; words = words[1:] {
		if words[0] == "-c" && len(words) > 1 {
			words = words[1:]
			words[0] = "-c" + words[0]
		}
		name, value, ok := strings.Cut(words[0], "=")
		if !ok || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return nil, sqlError(notSupported, "The gate takes only options like -c name=value, and not %.100q.", words[0])
		}
		settings[strings.ToLower(strings.ReplaceAll(name[2:], "-", "_"))] = value
	}
	for name, value := range parameters {
		if name != "user" && name != "database" && name != "options" {
			settings[strings.ToLower(name)] = value
		}
	}
	for name, value := range settings {
		switch {
		case slices.Contains([]string{"", "user", "database", "options", "replication"}, name), strings.HasPrefix(name, "_pq_."):
			return nil, sqlError(notSupported, "The gate does not pass on the setting %q.", name)
		case !sql.ReadsAlike(name, value):
			return nil, errReading(name)
		}
	}
	return settings, nil
}

// splitOptions cuts the parameter "options" into words, in which a backslash escapes.
func splitOptions(options string) (words []string) {
	var word []byte
	for i := 0; i <= len(options); i++ {
		if i < len(options) && options[i] > ' ' {
			if options[i] == '\\' && i+1 < len(options) {
				i++
			}
			word = append(word, options[i])
		} else if len(word) > 0 {
			words, word = append(words, string(word)), nil
		}
	}
	return words
}

// judgeSettings puts each setting that is not harmless through the gate, as the statement that would set it.
// It returns the calls, which have run once the connection is made.
func (s *session) judgeSettings(ctx context.Context, settings map[string]string) (calls []*call, err error) {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		text := "SELECT set_config(" + quote(name) + ", " + quote(settings[name]) + ", false)"
		if !newStep(sql.Part{Text: text}, "").writes {
			continue
		}
		c, err := s.acquire(ctx, parameters{Query: text})
		if err != nil {
			return calls, err
		}
		if calls = append(calls, c); c.run.Edited() {
			return calls, sqlError(notPermitted, "A setting of the connection cannot be edited, so connect with the new one. %s", c.run.Request.Feedback)
		}
		s.renamed = true
	}
	return calls, nil
}

// connect opens the session's connection to the target.
func (s *session) connect(ctx context.Context, parameters map[string]string) (err error) {
	settings, err := requestedSettings(parameters)
	if err != nil {
		return err
	}
	s.execution = settings[executionSetting]
	delete(settings, executionSetting)
	_, s.renamed = settings["search_path"] // even a harmless one may differ from the target's own
	calls, err := s.judgeSettings(ctx, settings)
	defer func() {
		for _, c := range calls {
			s.ledger.end(c, err)
		}
	}()
	if err != nil {
		return err
	}
	settings["standard_conforming_strings"] = "on"
	if s.backend, err = connect(ctx, s.target, s.caller.Principal().Name, settings); err != nil {
		if e, ok := errors.AsType[*pgconn.PgError](err); ok && (e.Code == invalidValue || e.Code == undefinedObject) {
			return sqlError(e.Code, "%s", e.Message) // it is about one of the client's settings
		}
		s.door.opts.Log.Warn("cannot connect to a target", "target", s.target.Name, "error", err)
		return sqlError(cannotConnect, "The gate cannot connect to %s. Its log has the cause.", s.target.Name)
	}
	for _, name := range []string{"standard_conforming_strings", "client_encoding"} {
		if !sql.ReadsAlike(name, s.backend.reported[name]) {
			return errReading(name)
		}
	}
	return nil
}

// welcome tells the client about its session, which until forget is called it can send cancel requests to.
func (s *session) welcome() (forget func()) {
	for name, value := range s.backend.reported {
		s.client.send(&pgproto3.ParameterStatus{Name: name, Value: value})
	}
	// The process is the real one, since clients compare it with the sender of a notification.
	key := cancelKey{process: s.backend.canceller.PID()}
	_, _ = rand.Read(key.secret[:])
	s.client.send(&pgproto3.BackendKeyData{ProcessID: key.process, SecretKey: key.secret[:]})
	return s.door.register(key, s)
}
