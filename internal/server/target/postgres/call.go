package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/sql"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/target"
)

// writesMark is the comment with which a client has a query judged as a write from the start.
const writesMark = "/* writes */"

// parameters are those of a call from this door: all that decides what its statements do.
type parameters struct {
	Query string `json:"query"`
	// Values are those of $1, $2 and so on.
	Values []value `json:"values,omitempty"`
	circumstances
}

// circumstances are the parameters that describe the session, which an edit cannot change.
type circumstances struct {
	// Prepared has the PREPARE behind each EXECUTE.
	Prepared string `json:"prepared,omitempty"`
	// SearchPath and Role are given if they are not the target's usual ones.
	SearchPath string `json:"search_path,omitempty"`
	Role       string `json:"role,omitempty"`
	// Writes says why a statement that looks like a read is none.
	Writes string `json:"writes,omitempty"`
}

// names are the settings that say what the names in a statement mean.
type names struct{ searchPath, role string }

// currentNames also reports whether the client has made its own transaction read-only. It uses SHOW,
// which takes no snapshot, and so leaves the client free to choose an isolation level.
func (s *session) currentNames(ctx context.Context) (_ names, readOnly bool, err error) {
	var x exchange
	for _, name := range []string{"search_path", "role", "session_authorization", "transaction_read_only"} {
		x.messages = append(x.messages, &pgproto3.Parse{Query: "SHOW " + name}, &pgproto3.Bind{}, &pgproto3.Execute{})
	}
	v, err := s.fetch(ctx, x)
	if err != nil {
		return names{}, false, err
	}
	now := names{cmp.Or(*v[0], `""`), *v[1]}
	if now.role == "none" {
		now.role = *v[2]
	}
	return now, *v[3] == "on", nil
}

// perform runs a text of the client's, if the gate lets it. All its statements
// are one call, so that people see them together and no lock is held while they decide.
func (s *session) perform(ctx context.Context, text string, e *execution) error {
	if !utf8.ValidString(text) {
		return sqlError(badEncoding, `invalid byte sequence for encoding "UTF8"`)
	}
	parts := sql.Split(text)
	if len(parts) == 0 {
		e.answerLocally(s.client, &pgproto3.EmptyQueryResponse{})
		return nil
	}
	e.last = e.last && len(parts) == 1
	// Giving up needs no permission, even during a pause: the client could as well hang up.
	from := 0
	for ; len(parts) > 0 && s.givesUp(parts[0]); parts = parts[1:] {
		if err := s.run(ctx, nil, newStep(parts[0], ""), e, e.last); err != nil {
			return err
		}
		if len(parts) > 1 {
			from = parts[1].Offset
		}
	}
	switch {
	case len(parts) == 0:
		return nil
	case s.backend.status == failed:
		return errAborted()
	}
	p := parameters{Query: text[from:]}
	if strings.Contains(p.Query, writesMark) {
		p.Writes = "the agent says so"
	}
	return s.judgeAndRun(ctx, text, parts, p, e)
}

func (s *session) givesUp(p sql.Part) bool {
	return p.Verb == "rollback" || p.Verb == "rollback to" && p.Name != guardSavepoint || p.Verb == "commit" && s.backend.status == failed
}

func errAborted() *failure {
	return sqlError(failedTransaction, "current transaction is aborted, commands ignored until end of transaction block")
}

// judgeAndRun proposes some parts of the client's text as one call, and runs it if it may.
func (s *session) judgeAndRun(ctx context.Context, text string, parts []sql.Part, p parameters, e *execution) (err error) {
	steps, err := s.complete(ctx, text, parts, &p, e)
	if err != nil {
		return err
	}
	c, err := s.acquire(ctx, p)
	if err != nil {
		s.implicit = s.implicit || parts[0].Verb == "commit" && s.backend.status != idle // a COMMIT that fails still ends its transaction
		return err
	}
	defer func() { s.ledger.end(c, err) }()
	request := c.run.Request
	if c.run.Edited() {
		s.client.notice(request.Feedback)
		text = "" // positions in the edited text would mean nothing to the client
		if steps, err = s.applyEdit(ctx, c, p, e); err != nil {
			return err
		}
	}
	// The ledger may keep the call for long, and needs little of it.
	c.run.Parameters, c.run.Request = nil, approval.Request{ID: request.ID, Effects: request.Effects}

	mayWrite := slices.ContainsFunc(request.Effects, func(e approval.Effect) bool { return e.Action != approval.Read })
	for i, st := range steps {
		// Outside dev, the call of an unknown function has been judged as a write.
		st.writes = mayWrite && (st.writes || !st.inert && (p.Writes != "" || st.calls && request.Environment > approval.Dev))
		// In the extended protocol the client expects one result, even if an edit has added statements.
		e.silent = !e.simple && i < len(steps)-1
		if err := s.runStep(ctx, c, text, st, e); err != nil {
			return err
		}
	}
	return nil
}

// complete reads the statements of a call, and fills in what its parameters say of the session.
func (s *session) complete(ctx context.Context, text string, parts []sql.Part, p *parameters, e *execution) ([]step, error) {
	steps, prepared, err := s.plan(ctx, parts)
	if err != nil {
		return nil, err
	}
	p.Prepared = strings.Join(prepared, "\n;\n")
	changes := p.Writes != ""
	for _, st := range steps {
		changes = changes || st.writes || st.calls
		if st.opaque && e.simple {
			if err := s.checkSyntax(ctx, st); err != nil {
				return nil, placed(err, text, st)
			}
		}
	}
	if changes && !e.describe && len(e.columns) > 0 {
		// A read finds out as it runs, but a write would have happened by then.
		if now, err := s.examine(ctx, steps[0], e.types); err != nil {
			return nil, err
		} else if !sameColumns(now.columns, e.columns) {
			return nil, errStale()
		}
	}
	// A function can change what names mean unseen, so the server is asked before every write.
	if changes || s.renamed {
		now, _, err := s.currentNames(ctx)
		if err != nil {
			return nil, err
		}
		if now.searchPath != s.usual.searchPath {
			p.SearchPath = now.searchPath
		}
		if now.role != s.usual.role {
			p.Role = now.role
		}
	}
	p.Values, err = s.showValues(ctx, e)
	return steps, err
}

// runStep runs one statement of a call. If it passed as a read and turns out to write, it is judged again.
func (s *session) runStep(ctx context.Context, c *call, text string, st step, e *execution) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if s.deallocate(st) {
		e.answerLocally(s.client, &pgproto3.CommandComplete{CommandTag: []byte("DEALLOCATE")})
		return nil
	}
	if err := s.fitFormats(ctx, st, e); err != nil {
		return err
	}
	s.renamed = s.renamed || st.renames
	err := s.run(ctx, c, st, e, e.last)
	hidden, ok := errors.AsType[hiddenWrite](err)
	if !ok {
		if err == nil && st.writes && e.suspended {
			s.writing = s.portals[e.portal]
		}
		return placed(err, text, st)
	}
	if _, readOnly, err := s.currentNames(ctx); err != nil {
		return err
	} else if readOnly && s.backend.status != idle {
		return hidden.failure // no approval could make it run
	}
	p := parameters{Query: st.Text, circumstances: circumstances{Writes: hidden.Message}}
	return s.judgeAndRun(ctx, text, []sql.Part{st.Part}, p, e)
}

// placed makes the position in an error count from the start of the whole text, as the client expects.
func placed(err error, text string, st step) error {
	if f, ok := ordinary(err); ok && f.Position > 0 {
		if f.Position += int32(utf8.RuneCountInString(text[:min(st.Offset, len(text))])); text == "" {
			f.Position = 0 // the text was a person's
		}
	}
	return err
}

// acquire returns once the gate lets a call run.
func (s *session) acquire(ctx context.Context, p parameters) (*call, error) {
	encoded, err := wire.Marshal(p)
	if err != nil {
		return nil, sqlError(badEncoding, `invalid byte sequence for encoding "UTF8"`)
	} else if len(encoded) > wire.MaxBody {
		return nil, sqlError(limitExceeded, "A statement with its values may have %d MiB at most. Send less at a time, or use COPY.", wire.MaxBody>>20)
	}
	// A fresh caller has the newest policy, so the call can be judged before the gate's lock is taken.
	caller, err := s.door.opts.Gate.Authenticate(ctx, s.token)
	if err != nil {
		return nil, refusal(err)
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer s.client.onFlood(nil)
	var waitsFor string
	wait := target.Wait{Held: func(r approval.Request) {
		waitsFor = r.ID
		s.ledger.report(ctx)
		s.client.notice("Fermata is holding this statement until a person decides (request " + r.ID + "). " + r.Why.Text)
		s.client.onFlood(func() {
			giveUp(sqlError(notReady, "Pending, not run: a person must approve this statement, and too much was sent behind it for the gate to wait. Send it again once it is approved."))
		})
	}}
	inTransaction := s.backend != nil && s.backend.status != idle
	if inTransaction {
		wait.Limit = s.door.opts.TransactionWait
	}
	proposed := approval.Call{Action: approval.Action{ToolName: approval.ToolSQL}, Parameters: encoded, ExecutionID: s.execution}
	run, err := s.door.opts.Targets.Acquire(ctx, caller, s.target, proposed, wait)
	if err == nil {
		c := &call{run: run}
		if err := s.checkUnmoved(run.Target); err != nil {
			s.ledger.end(c, err)
			return nil, err
		}
		return c, nil
	}
	if ctx.Err() != nil {
		f := *refusal(context.Cause(ctx))
		if waitsFor != "" {
			f.Detail = "Fermata request " + waitsFor + " stays open, and the same statement will join it."
		}
		return nil, &f
	}
	f := refusal(err)
	if f.Code == notReady && inTransaction {
		return nil, s.stopWaiting(ctx, f)
	}
	return nil, f
}

// stopWaiting frees the locks of a transaction that has waited too long. An empty one takes its place
// and fails, so that the client's next statements cannot run as if the transaction had gone well.
func (s *session) stopWaiting(ctx context.Context, f *failure) error {
	f.Message += " The gate has rolled the transaction back, so that it holds no locks; repeat all of it."
	if s.implicit {
		return f
	}
	return cmp.Or(s.rollBack(ctx, "BEGIN"), error(f))
}

// applyEdit changes an execution to what a person made of it, and returns the steps to run instead.
func (s *session) applyEdit(ctx context.Context, c *call, proposed parameters, e *execution) ([]step, error) {
	var edited parameters
	if err := wire.Strict(c.run.Parameters, &edited); err != nil || edited.circumstances != proposed.circumstances {
		return nil, sqlError(notPermitted, "Not run: an edit can change only `query` and `values`, and that of request %s changed more.", c.run.Request.ShortID())
	}
	parts := sql.Split(edited.Query)
	if len(parts) == 0 || strings.ContainsRune(edited.Query, 0) {
		return nil, sqlError(notPermitted, "Not run: the edit of request %s left no statement.", c.run.Request.ShortID())
	}
	steps, prepared, err := s.plan(ctx, parts)
	if err == nil && slices.ContainsFunc(prepared, func(definition string) bool { return !strings.Contains(edited.Prepared, definition) }) {
		err = sqlError(notPermitted, "Not run: the edit of request %s executes a prepared statement that nobody was shown.", c.run.Request.ShortID())
	}
	e.edited, e.last = true, e.last && len(parts) == 1
	e.setValues(proposed.Values, edited.Values)
	return steps, err
}

// fitFormats asks for text where an edit has changed the number of columns that the client chose formats for.
func (s *session) fitFormats(ctx context.Context, st step, e *execution) error {
	if !e.edited || e.silent || len(e.bind.ResultFormatCodes) < 2 {
		return nil
	}
	now, err := s.examine(ctx, st, e.types)
	if err == nil && len(now.columns) != len(e.bind.ResultFormatCodes) {
		e.bind.ResultFormatCodes = nil
	}
	return err
}

// answerLocally ends an execution that needs no server, and has no rows.
func (e *execution) answerLocally(c *client, end pgproto3.BackendMessage) {
	if e.silent {
		return
	}
	if e.describe && !e.simple {
		c.send(&pgproto3.NoData{})
	}
	c.send(end)
}
