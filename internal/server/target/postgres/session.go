package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/target"
)

// accessInterval is how soon a session that sends nothing, or is in the middle
// of a statement, is closed after its agent has lost access.
const accessInterval = time.Second

// A session is one connection of an agent, with its own connection to the
// target. One goroutine works through the client's messages in order.
type session struct {
	door    *Door
	client  *client
	backend *backend

	token     string
	caller    gate.Caller
	target    *target.Target
	execution string
	// usual says what names meant at the start, and renamed is true once the client has asked to change that.
	usual   names
	renamed bool

	statements map[string]*statement
	portals    map[string]*portal
	// kept is about how much memory the statements and portals take.
	kept int
	// writing is a suspended portal that may write, for as long as nothing else has run.
	writing *portal

	// implicit is true in a transaction that the door began, and will end. The
	// server would run the statements of one text, or those before one Sync, in
	// a transaction by itself, but it gets them one at a time.
	implicit bool
	// heldCursor is true if a cursor WITH HOLD was declared as a read in this transaction.
	heldCursor bool
	// lockingCursor is true if a cursor or a portal that may lock rows, as with FOR UPDATE, was opened in it.
	lockingCursor bool
	ledger        ledger

	// interrupt cancels the work on the current message.
	interrupt atomic.Pointer[context.CancelCauseFunc]
}

// serve runs the session from its first byte until it ends, and returns why it did.
func (s *session) serve(ctx context.Context) error {
	timeout := time.AfterFunc(loginTimeout, func() { s.client.end(sqlError(protocolViolation, "The client took too long to log in.")) })
	defer timeout.Stop()
	hello, err := s.greet(ctx)
	if hello == nil {
		return err
	}
	if err := s.logIn(ctx, hello); err != nil {
		return err
	}
	timeout.Stop()
	release, err := s.door.admit(s.caller.Principal().Name, s.target)
	if err != nil {
		return err
	}
	defer release()
	s.client.listen(ctx)
	go s.watchAccess(ctx)

	defer s.ledger.close(ctx)
	err = s.connect(ctx, hello.Parameters)
	if s.backend != nil {
		defer s.backend.close()
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		_ = s.backend.conn.SetDeadline(time.Now().Add(farewell))
		s.backend.cancel()
	})()
	if s.usual, _, err = s.currentNames(ctx); err != nil {
		return err
	}
	if s.renamed {
		s.usual = names{} // the server's own defaults are not known, so these are always shown
	}
	defer s.welcome()()
	return s.converse(ctx)
}

// watchAccess ends the session once its agent is revoked, or may no longer use the target.
func (s *session) watchAccess(ctx context.Context) {
	for tick := time.Tick(accessInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		t, err := s.door.opts.Targets.Open(ctx, s.caller, s.target.Name, target.Postgres)
		if err == nil {
			err = s.checkUnmoved(t)
		}
		if err != nil {
			// A gate that is only unwell runs nothing meanwhile.
			if _, goesOn := ordinary(refusal(err)); !goesOn {
				s.client.end(refusal(err))
			}
		}
	}
}

// checkUnmoved fails if the settings now name another database than the session is connected to.
func (s *session) checkUnmoved(now *target.Target) error {
	if now.Postgres != s.target.Postgres {
		return sqlError(adminShutdown, "The address of %s has changed. Connect again.", now.Name).asFatal()
	}
	return nil
}

// cancel ends the current statement, whether it runs or waits. A request that it waits for stays open.
func (s *session) cancel() {
	if interrupt := s.interrupt.Load(); interrupt != nil {
		(*interrupt)(sqlError(queryCanceled, "canceling statement due to user request"))
	}
	s.backend.cancel()
}

// converse answers the client's messages.
func (s *session) converse(ctx context.Context) error {
	s.ready(ctx)
	// After an error in the extended protocol, all messages up to the next Sync are skipped.
	for skipping := false; ; {
		m, err := s.receive(ctx)
		if err != nil {
			return err
		}
		ends := false
		switch m.(type) {
		case *pgproto3.Sync:
			ends, skipping = true, false
		case *pgproto3.Query, *functionCall:
			ends = true
		}
		if skipping {
			continue
		}
		if err = s.handle(ctx, m); err == nil && ends {
			err = s.commitImplicit(ctx)
		}
		if f, ok := ordinary(err); ok {
			err, skipping = s.abort(ctx), !ends
			s.ledger.report(ctx)
			s.client.announce(&f.ErrorResponse)
		}
		if err != nil {
			return err
		}
		if ends {
			s.ready(ctx)
		}
	}
}

// receive returns the client's next message, and passes on what the server sends meanwhile.
func (s *session) receive(ctx context.Context) (pgproto3.FrontendMessage, error) {
	for ctx.Err() == nil {
		if m := s.client.first(); m != nil {
			s.client.pop()
			return m, nil
		}
		select {
		case <-s.client.filled:
		case <-ctx.Done():
		case <-s.backend.readable():
			r, err := s.backend.next()
			if err == nil {
				err = s.relay(r, "")
			}
			if err != nil {
				return nil, s.lost(err)
			}
		}
	}
	return nil, ctx.Err()
}

func (s *session) handle(ctx context.Context, m pgproto3.FrontendMessage) error {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	s.interrupt.Store(&interrupt)
	switch m := m.(type) {
	case *pgproto3.Query:
		return s.perform(ctx, m.String, &execution{simple: true, describe: true, last: true})
	case *pgproto3.Parse:
		return s.parse(ctx, m)
	case *pgproto3.Bind:
		return s.bind(ctx, m)
	case *pgproto3.Describe:
		return s.describe(ctx, m)
	case *pgproto3.Execute:
		return s.execute(ctx, m)
	case *pgproto3.Close:
		return s.close(ctx, m)
	case *pgproto3.Flush:
		s.client.flush()
	case *functionCall:
		return sqlError(notSupported, "The gate cannot judge a fast-path function call. Call the function in a statement, as in SELECT lo_get(…).")
	}
	return nil // a Sync, or the rest of the data of a COPY that has failed
}

// ready tells the client that it may go on. By then the results of what it ran are recorded.
func (s *session) ready(ctx context.Context) {
	s.ledger.report(ctx)
	if s.backend.status == idle {
		for name := range s.portals {
			s.forgetPortal(name)
		}
	}
	s.client.send(&pgproto3.ReadyForQuery{TxStatus: s.backend.status})
	s.client.flush()
}
