package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/sql"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

const (
	// inertVerbs start the statements that evaluate no expression, so that nothing can hide in them.
	inertVerbs word.List = "begin commit rollback savepoint release set reset show lock listen unlisten close deallocate discard"
	// lastingVerbs start the reads that are run for what they leave in the session.
	lastingVerbs word.List = "declare prepare do"
	// exportSnapshot is how a parallel pg_dump starts. It cannot run inside a savepoint.
	exportSnapshot = "SELECT pg_catalog.pg_export_snapshot()"
)

// A step is one statement, with what the door needs to know in order to run it.
type step struct {
	sql.Part
	// writes is true if the statement is judged as more than a read.
	writes bool
	// calls is true if it calls a function that analysis does not know.
	calls bool
	// inert is true if it needs no guard.
	inert bool
	// lasts is true if, as a read, it may leave something in the session that the client relies on.
	lasts bool
	// opaque is true if it was not understood, and renames if it changes what names mean.
	opaque, renames bool
	// misreads names a setting that it would change so that the server reads text differently.
	misreads string
}

// newStep reads a statement. If it executes a prepared one, definition is the PREPARE.
func newStep(p sql.Part, definition string) step {
	verb, _, _ := strings.Cut(p.Verb, " ")
	st := step{Part: p, inert: isInert(p), lasts: lastingVerbs.Has(verb)}
	for _, found := range sql.Read(definition+"\n;"+p.Text, sql.Server) {
		st.writes = st.writes || found.Action != approval.Read
		st.calls = st.calls || len(found.Unknown) > 0
		st.lasts = st.lasts || found.Sets || st.calls
		st.opaque = st.opaque || found.Opaque
		st.renames = st.renames || found.Sentence.Key == sql.KeyChangesNames || found.Sentence.Key == sql.KeyChangesRole
		if found.Sentence.Key == sql.KeyChangesReading {
			st.misreads = found.Sentence.Args[0]
		}
	}
	return st
}

func isInert(p sql.Part) bool {
	verb, _, _ := strings.Cut(p.Verb, " ")
	return inertVerbs.Has(verb) || p.Text == exportSnapshot
}

// plan reads the statements of a text, and refuses those that the door cannot run. It also returns the
// definitions of the statements that they execute and that the server has already prepared.
func (s *session) plan(ctx context.Context, parts []sql.Part) (steps []step, prepared []string, err error) {
	definitions := map[string]string{}
	for _, p := range parts {
		if p.Executes != "" && definitions[p.Executes] == "" {
			if definitions[p.Executes], err = s.definition(ctx, p.Executes); err != nil {
				return nil, nil, err
			}
			prepared = append(prepared, definitions[p.Executes])
		}
		st := newStep(p, definitions[p.Executes])
		switch {
		case st.misreads != "":
			return nil, nil, errReading(st.misreads)
		case p.Verb == "prepare transaction":
			return nil, nil, sqlError(notSupported, "The gate does not prepare transactions, because it could not tell how they end.")
		case p.Name == guardSavepoint:
			return nil, nil, sqlError(notSupported, "The name %s is the gate's own.", guardSavepoint)
		case p.Verb == "prepare":
			definitions[p.Name] = p.Text
		}
		steps = append(steps, st)
	}
	return steps, prepared, nil
}

// definition asks the server for the PREPARE behind a name. Only the server knows, since a function can prepare too.
func (s *session) definition(ctx context.Context, name string) (string, error) {
	x := s.guard(exchange{messages: []pgproto3.FrontendMessage{
		&pgproto3.Parse{Query: `SELECT statement FROM pg_catalog.pg_prepared_statements WHERE name OPERATOR(pg_catalog.=) $1`},
		&pgproto3.Bind{Parameters: [][]byte{[]byte(name)}}, &pgproto3.Execute{},
	}}, false)
	values, err := s.fetch(ctx, x)
	if err != nil {
		return "", err
	}
	if len(values) == 0 || values[0] == nil {
		return "", sqlError(noSuchStatement, "prepared statement %q does not exist", name)
	}
	return strings.TrimSpace(*values[0]), nil
}

// checkSyntax has the server parse what analysis did not understand, so that no person is asked about a typing error.
func (s *session) checkSyntax(ctx context.Context, st step) error {
	inTransaction := s.backend.status != idle
	_, err := s.examine(ctx, st, nil)
	if f, ok := ordinary(err); !ok || f.Code == syntaxError {
		return err
	}
	return s.leaveGuard(ctx, inTransaction) // it may name a table that an earlier statement will create
}
