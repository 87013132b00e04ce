package postgres

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/target"
)

// The SQLSTATE codes that the door gives or looks for.
const (
	cannotConnect        = "08001"
	connectionFailure    = "08006"
	protocolViolation    = "08P01"
	notSupported         = "0A000"
	badEncoding          = "22021"
	invalidValue         = "22023"
	alreadyInTransaction = "25001"
	readOnlyTransaction  = "25006"
	failedTransaction    = "25P02"
	noSuchStatement      = "26000"
	badAuthorization     = "28000"
	badPassword          = "28P01"
	notPermitted         = "42501"
	syntaxError          = "42601"
	undefinedObject      = "42704"
	duplicatePortal      = "42P03"
	duplicateStatement   = "42P05"
	tooManyConnections   = "53300"
	limitExceeded        = "54000"
	notReady             = "55000"
	queryCanceled        = "57014"
	adminShutdown        = "57P01"
	systemError          = "58000"
)

// A failure is an error for the client, from the server or from the door.
// Unless it is fatal, it ends only the statement and its transaction. Any other
// kind of error ends the session.
type failure struct{ pgproto3.ErrorResponse }

func (f *failure) Error() string { return f.Message + " (SQLSTATE " + f.Code + ")" }

func sqlError(code, format string, args ...any) *failure {
	return &failure{pgproto3.ErrorResponse{Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: code, Message: fmt.Sprintf(format, args...)}}
}

// asFatal makes f end the session.
func (f *failure) asFatal() *failure {
	f.Severity, f.SeverityUnlocalized = "FATAL", "FATAL"
	return f
}

// ordinary returns the failure in err, if the session can go on after it.
func ordinary(err error) (*failure, bool) {
	f, ok := errors.AsType[*failure](err)
	return f, ok && f.SeverityUnlocalized == "ERROR"
}

// hasCode reports whether err is an ordinary failure with that code.
func hasCode(err error, code string) bool {
	f, ok := ordinary(err)
	return ok && f.Code == code
}

// refusal turns the gate's reason not to run something into a failure.
func refusal(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if notRun, ok := errors.AsType[*target.NotRun](err); ok {
		f := sqlError(notPermitted, "%s", notRun.Error())
		if notRun.Request.State.Open() {
			f.Code = notReady
		}
		f.Detail = "Fermata request " + notRun.Request.ID
		return f
	}
	switch p := approval.AsProblem(err); p.Code {
	case approval.ErrUnauthenticated, approval.ErrForbidden:
		return sqlError(badAuthorization, "%s", p.Detail).asFatal()
	default:
		return sqlError(systemError, "Not run: %s.", p.Detail)
	}
}
