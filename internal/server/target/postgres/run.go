package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
)

// An execution says with which values a statement runs, and in what form the client expects its result.
type execution struct {
	// simple is true in the simple protocol, and silent if the client expects no result.
	simple, silent bool
	// last is true if the client ends an implicit transaction right after it.
	last bool
	// describe is true if the client waits to be told the result's columns. Otherwise it expects columns.
	describe bool
	columns  []pgproto3.FieldDescription

	// portal is the client's name for it, and bind has the server's.
	portal  string
	types   []uint32
	bind    pgproto3.Bind
	maxRows uint32
	// edited is true if a person has changed the statement.
	edited bool
	// resume is true if the server has the portal already, and suspended if it still has rows after this.
	resume, suspended bool
	// tag is the server's word for what it did, such as "SELECT 3", once it has finished.
	tag string
}

// A hiddenWrite is the error of a read that the server refused as a write. It
// has been undone, and the client has seen nothing of it.
type hiddenWrite struct{ *failure }

func (w hiddenWrite) Unwrap() error { return w.failure }

// run sends one statement to the server and its result to the client. Unless the step writes, it runs
// read-only. If alone is true, the client wants nothing else in its transaction.
func (s *session) run(ctx context.Context, c *call, st step, e *execution, alone bool) error {
	if s.writing = nil; s.ledger.full() && (st.writes || st.Verb == "savepoint") {
		return sqlError(limitExceeded, "A transaction may have %d writes and savepoints at most. Commit more often, or use COPY.", maxUncommitted)
	}
	out := &output{client: s.client, execution: e}
	e.tag = ""
	x := exchange{messages: e.messages(st.Text), handle: out.handle, copies: st.writes && st.Verb == "copy"}
	inTransaction := s.backend.status != idle
	switch {
	case st.Verb == "commit":
		x.before = s.beforeCommit()
	case st.Verb == "begin" && s.implicit:
		x.quiet = alreadyInTransaction
	case !inTransaction && !alone && st.Verb != "begin" && st.Verb != "rollback":
		x.before, s.implicit, inTransaction = []string{"BEGIN"}, true, true
	}
	guarded := !st.writes && !st.inert
	if guarded {
		// A rollback would close a portal that the client has only begun to read, and free the locks on fetched rows.
		fetches := e.resume || st.Verb == "fetch" || st.Verb == "move"
		x = s.guard(x, st.lasts || e.maxRows > 0 && inTransaction && !e.resume || fetches && s.lockingCursor)
		s.client.holdBack()
	}
	err := s.exchange(ctx, x)
	if guarded && hasCode(err, readOnlyTransaction) {
		return s.refusedAsWrite(ctx, st, e, err, inTransaction)
	}
	s.client.release()
	s.account(c, st, out.tag, err, inTransaction)
	if err != nil {
		return err
	}
	if out.tag == "DEALLOCATE ALL" || out.tag == "DISCARD ALL" {
		s.deallocateAll()
	}
	s.heldCursor = s.heldCursor || guarded && inTransaction && st.Verb == "declare with hold"
	s.lockingCursor = s.lockingCursor || st.writes && inTransaction && (st.Verb == "declare" || e.suspended)
	return out.finish(guarded)
}

// account tells the ledger what became of a statement, and of the writes before it.
func (s *session) account(c *call, st step, tag string, err error, inTransaction bool) {
	_, answered := ordinary(err)
	// A write outside a transaction commits by itself.
	commits := st.Verb == "commit" && tag != "ROLLBACK" || !inTransaction
	if err != nil && !answered {
		if commits && c != nil && st.writes {
			s.ledger.wrote(c)
		}
		if commits {
			s.endTransaction(unknown)
		}
		return
	}
	if err == nil && c != nil {
		if st.writes {
			s.ledger.wrote(c)
		}
		if tag != "" && len(c.result.Ran) < maxTags {
			c.result.Ran = append(c.result.Ran, tag)
		}
	}
	switch ended := s.backend.status == idle || st.Verb == "commit" || st.Verb == "rollback"; {
	case err != nil && s.backend.status == idle:
		s.endTransaction(rolledBack)
	case err != nil:
		s.implicit = s.implicit || st.Verb == "commit" // a COMMIT that fails still ends its transaction
	case ended && commits:
		s.endTransaction(committed)
	case ended:
		s.endTransaction(rolledBack)
	case st.Verb == "begin":
		s.implicit = false
	case st.Verb == "savepoint", st.Verb == "release", st.Verb == "rollback to":
		s.ledger.follow(st.Verb, st.Name)
	}
}

// refusedAsWrite returns a [hiddenWrite] if the statement can start again, and otherwise err with advice.
func (s *session) refusedAsWrite(ctx context.Context, st step, e *execution, err error, inTransaction bool) error {
	f, _ := ordinary(err)
	if !s.client.retract() || e.resume || st.Verb == "fetch" || st.Verb == "move" {
		f.Hint = "The gate ran this as a read, and cannot take back rows that it has sent. Put " + writesMark + " in the query to have it judged as a write."
		return f
	}
	if err := s.leaveGuard(ctx, inTransaction); err != nil {
		return err
	}
	return hiddenWrite{f}
}

func (e *execution) messages(text string) []pgproto3.FrontendMessage {
	execute := &pgproto3.Execute{Portal: e.bind.DestinationPortal, MaxRows: e.maxRows}
	switch {
	case e.resume:
		return []pgproto3.FrontendMessage{execute}
	case e.silent: // it runs to its end, and leaves the portal's name free
		bind := pgproto3.Bind{ParameterFormatCodes: e.bind.ParameterFormatCodes, Parameters: e.bind.Parameters}
		return []pgproto3.FrontendMessage{&pgproto3.Parse{Query: text, ParameterOIDs: e.types}, &bind, &pgproto3.Execute{}}
	}
	return []pgproto3.FrontendMessage{
		&pgproto3.Parse{Query: text, ParameterOIDs: e.types}, &e.bind, &pgproto3.Describe{ObjectType: 'P', Name: execute.Portal}, execute,
	}
}

// An output passes the result of one statement to the client.
type output struct {
	*execution
	client *client
	// unexpected is true if the rows have other columns than the client was told, which it would misread.
	unexpected bool
	// end is the message that ends the result. The client gets it only once the
	// statement's own transaction has committed.
	end pgproto3.BackendMessage
}

func (o *output) handle(r reply) (last bool, err error) {
	switch r.kind {
	case 'C':
		var m pgproto3.CommandComplete
		err = r.decode(&m)
		o.end, o.tag, o.suspended = &m, string(m.CommandTag), false
		return true, err
	case 's':
		o.end, o.suspended = &pgproto3.PortalSuspended{}, true
		return true, r.discard()
	case 'I':
		o.end = &pgproto3.EmptyQueryResponse{}
		return true, r.discard()
	case 'T', 'n':
		if o.describe && !o.silent && (r.kind == 'T' || !o.simple) {
			return false, r.forward(o.client)
		}
		if r.kind == 'T' && !o.silent {
			var m pgproto3.RowDescription
			err = r.decode(&m)
			o.unexpected = !sameColumns(m.Fields, o.columns)
			return false, err
		}
	default:
		if !o.silent && !o.unexpected {
			return false, r.forward(o.client)
		}
	}
	return false, r.discard()
}

// finish ends the result of a statement that has succeeded.
func (o *output) finish(guarded bool) error {
	switch {
	case o.silent:
		return nil
	case o.unexpected && guarded && !o.edited:
		return errStale()
	case o.unexpected:
		o.client.notice("The statement ran, but its rows are left out: they have other columns than the statement had when it was prepared.")
		if o.suspended {
			o.end, o.suspended = &pgproto3.CommandComplete{CommandTag: []byte("SELECT 0")}, false
		}
	}
	o.client.send(o.end)
	return nil
}

func sameColumns(a, b []pgproto3.FieldDescription) bool {
	return slices.EqualFunc(a, b, func(a, b pgproto3.FieldDescription) bool {
		return a.DataTypeOID == b.DataTypeOID && string(a.Name) == string(b.Name)
	})
}

// errStale is PostgreSQL's own error, by which drivers know to prepare a statement again.
func errStale() *failure {
	f := sqlError(notSupported, "cached plan must not change result type")
	f.Routine = "RevalidateCachedQuery"
	return f
}
