package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fermata-gate/fermata/internal/core/risk/sql"
)

const (
	guardSavepoint  = "fermata_read"
	rollBackToGuard = "ROLLBACK TO " + guardSavepoint
	releaseGuard    = "RELEASE " + guardSavepoint
	// poison makes the server fail the transaction, as an error of its own would. Its log shows the words.
	poison = "Fermata did not run a statement of this transaction"
)

// guard makes the server refuse any write by an exchange's messages, whatever
// the session has set. Unless keep is true they are also rolled back, which
// covers what a read-only transaction still allows, such as NOTIFY.
func (s *session) guard(x exchange, keep bool) exchange {
	if s.backend.status == idle && len(x.before) == 0 {
		s.implicit = true // an error would skip the end
		x.before, x.after = []string{"BEGIN READ ONLY"}, []string{"ROLLBACK"}
		if keep {
			x.after[0] = "COMMIT"
		}
		return x
	}
	// The empty SELECT takes the transaction's snapshot. If that were taken inside the savepoint,
	// a serializable transaction would count as read-only for good, and miss conflicts.
	// Leaving the savepoint makes the transaction writable again.
	x.before = append(x.before, "SELECT", "SAVEPOINT "+guardSavepoint, "SET TRANSACTION READ ONLY")
	if x.after = []string{rollBackToGuard, releaseGuard}; keep {
		x.after = x.after[1:]
	}
	return x
}

// leaveGuard undoes a guarded exchange that has failed, so that the session can go on as if it had not happened.
func (s *session) leaveGuard(ctx context.Context, inTransaction bool) error {
	switch {
	case inTransaction:
		return s.command(ctx, rollBackToGuard, releaseGuard)
	case s.backend.status != idle:
		return s.command(ctx, "ROLLBACK")
	}
	return nil
}

// beforeCommit returns what must run before a COMMIT. That runs the query of a
// cursor WITH HOLD to its end, so it has to be read-only. Deferred triggers may
// write, so they run first, and leaving a savepoint would make it writable again.
func (s *session) beforeCommit() (commands []string) {
	if !s.heldCursor || s.backend.status == failed {
		return nil
	}
	for _, p := range slices.Backward(s.ledger.savepoints) {
		commands = append(commands, "RELEASE "+pgx.Identifier{p.name}.Sanitize())
	}
	return append(commands, "SET CONSTRAINTS ALL IMMEDIATE", "SET TRANSACTION READ ONLY")
}

// commitImplicit commits the transaction that the door began, if there is one.
func (s *session) commitImplicit(ctx context.Context) error {
	if !s.implicit {
		return nil
	}
	return s.run(ctx, nil, newStep(sql.Part{Text: "COMMIT", Verb: "commit"}, ""), &execution{silent: true}, false)
}

// abort does to the transaction what an error does in PostgreSQL, whether it was the server's or the door's.
func (s *session) abort(ctx context.Context) error {
	switch {
	case s.implicit:
		return s.rollBack(ctx)
	case s.backend.status == idle, s.backend.status == failed:
		return nil
	}
	if err := s.command(ctx, poison); !hasCode(err, syntaxError) && !hasCode(err, queryCanceled) {
		return err
	}
	return nil
}

// rollBack ends the transaction, and then runs some commands. If that fails, the session ends.
func (s *session) rollBack(ctx context.Context, then ...string) error {
	err := s.command(ctx, append([]string{"ROLLBACK"}, then...)...)
	if hasCode(err, queryCanceled) { // the client's cancel request came late
		err = s.command(ctx, append([]string{"ROLLBACK"}, then...)...)
	}
	s.endTransaction(rolledBack)
	if err != nil {
		return s.lost(err)
	}
	return nil
}

func (s *session) endTransaction(f fate) {
	s.ledger.endTransaction(f)
	s.implicit, s.heldCursor, s.lockingCursor = false, false, false
}
