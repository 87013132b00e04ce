package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/fermata-gate/fermata/internal/core/risk/sql"
)

// An exchange is one round trip to the server: some messages, between commands
// of the door's own. They share one Sync, so after an error the server skips the
// rest. The messages therefore never run without the commands before them.
type exchange struct {
	before, after []string
	messages      []pgproto3.FrontendMessage
	// handle reads each reply to the messages, and reports whether it was the last.
	handle func(reply) (last bool, err error)
	// copies is true if the server may ask for the data of a COPY.
	copies bool
	// quiet is the code of a warning that the client should not get.
	quiet string
}

// exchange returns once the server is ready for more. An ordinary failure is the server's answer;
// after any other error it is not known what the server did.
func (s *session) exchange(ctx context.Context, x exchange) error {
	b := s.backend
	b.busy.Store(true)
	defer b.busy.Store(false)
	b.queueCommands(x.before)
	b.queue(x.messages...)
	b.queueCommands(x.after)
	if x.copies {
		b.queue(&pgproto3.Flush{}) // the server would ignore a Sync that it read during the COPY
	} else {
		b.queue(&pgproto3.Sync{})
	}
	if err := b.flush(); err != nil {
		return s.lost(err)
	}
	if answer, err := s.readReplies(ctx, x); err != nil {
		return s.lost(err)
	} else if answer != nil {
		return answer
	}
	return nil
}

// readReplies reads up to ReadyForQuery, and returns the server's error if it gave one.
func (s *session) readReplies(ctx context.Context, x exchange) (answer *failure, err error) {
	var data *upload
	defer func() { data.wait(s.backend, err) }()
	for ahead := len(x.before); err == nil; {
		var r reply
		if r, err = s.backend.next(); err != nil {
			break
		}
		last := false
		switch {
		case r.kind == 'Z':
			var m pgproto3.ReadyForQuery
			err = r.decode(&m)
			s.backend.status = m.TxStatus
			s.implicit = s.implicit && m.TxStatus != idle
			return answer, err
		case r.kind == 'E':
			answer, last = &failure{}, true
			if err = r.decode(&answer.ErrorResponse); err == nil && answer.SeverityUnlocalized != "ERROR" {
				err = answer
			}
		case r.kind == 'N', r.kind == 'A', r.kind == 'S':
			err = s.relay(r, x.quiet)
		case r.kind == 'G' && x.copies && data == nil:
			err = r.forward(s.client)
			s.client.flush()
			data = s.startUpload(ctx)
		case r.kind == 'G', r.kind == 'W':
			err = errors.New("the server asked for data that the door did not expect")
		case r.kind == '1', r.kind == '2', r.kind == '3', ahead > 0, x.handle == nil:
			if r.kind == 'C' {
				ahead--
			}
			err = r.discard()
		default:
			last, err = x.handle(r)
		}
		if last && err == nil {
			if data != nil {
				data.stop()
			} else if x.copies {
				s.backend.queue(&pgproto3.Sync{})
				err = s.backend.flush()
			}
			x.handle, x.copies = nil, false
		}
	}
	return nil, err
}

// lost returns the error for a connection to the target that can no longer be used.
func (s *session) lost(cause error) error {
	if f, ok := errors.AsType[*failure](cause); ok {
		return f.asFatal()
	}
	s.door.opts.Log.Warn("a connection to a target broke", "target", s.target.Name, "error", cause)
	return sqlError(connectionFailure, "The gate lost its connection to %s. If a write or a COMMIT was under way, check whether it took effect.", s.target.Name).asFatal()
}

// relay passes on a message that the server may send at any time, except a notice whose code is quiet.
func (s *session) relay(r reply, quiet string) error {
	fault := &failure{}
	m := map[byte]pgproto3.BackendMessage{
		'N': &pgproto3.NoticeResponse{}, 'A': &pgproto3.NotificationResponse{}, 'S': &pgproto3.ParameterStatus{}, 'E': &fault.ErrorResponse,
	}[r.kind]
	if m == nil {
		return fmt.Errorf("the server sent a message of type %q unasked", r.kind)
	} else if err := r.decode(m); err != nil {
		return err
	}
	switch m := m.(type) {
	case *pgproto3.ErrorResponse:
		return fault
	case *pgproto3.NoticeResponse:
		if m.Code == quiet {
			return nil
		}
	case *pgproto3.ParameterStatus:
		if !sql.ReadsAlike(m.Name, m.Value) { // a function has set it, or the server has reloaded its settings
			return errReading(m.Name)
		}
	}
	s.client.announce(m)
	return nil
}

func errReading(setting string) *failure {
	return sqlError(notSupported, "The gate must read statements as the database does, so it needs standard_conforming_strings = on and client_encoding = UTF8. That rules out this change of %s.", setting)
}

// command runs statements of the door's own.
func (s *session) command(ctx context.Context, commands ...string) error {
	return s.exchange(ctx, exchange{before: commands})
}

// fetch runs an exchange of the door's own, and returns the values of all the rows of its
// statements, as text. A null is nil.
func (s *session) fetch(ctx context.Context, x exchange) (values []*string, err error) {
	statements := 0
	for _, m := range x.messages {
		if _, ok := m.(*pgproto3.Execute); ok {
			statements++
		}
	}
	x.handle = func(r reply) (bool, error) {
		if r.kind != 'D' {
			statements--
			return statements == 0, r.discard()
		}
		var row pgproto3.DataRow
		err := r.decode(&row)
		for _, v := range row.Values {
			if values = append(values, nil); v != nil {
				values[len(values)-1] = new(string(v))
			}
		}
		return false, err
	}
	err = s.exchange(ctx, x)
	return values, err
}
