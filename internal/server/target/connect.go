package target

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// An Address names a PostgreSQL database, without its credentials.
type Address struct {
	Host     string
	Port     uint16
	Database string
}

// Application returns the application_name of the sessions that the gate opens for an agent.
func Application(agent string) string { return "fermata " + agent }

// Connect opens a session of the gate's own on a PostgreSQL target. Its errors can name the host and the user, but not the password.
func (t *Target) Connect(ctx context.Context, application string) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(t.Postgres)
	if err != nil {
		return nil, errors.New("the connection string can no longer be read; has a file that it names gone?")
	}
	config.RuntimeParams["application_name"], config.RuntimeParams["client_encoding"] = application, "UTF8"
	return pgconn.ConnectConfig(ctx, config)
}
