package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

func openPostgres(ctx context.Context, o Options) (*engine, error) {
	config, err := pgx.ParseConfig(o.URL)
	if err != nil {
		return nil, fmt.Errorf("the database address: %w", err)
	}
	if config.ValidateConnect == nil {
		// Of several hosts, only the primary will do: a standby's answers may be stale.
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "fermata")

	writes, reads := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(prepareWriter)), stdlib.OpenDB(*config)
	reads.SetMaxOpenConns(8)
	reads.SetMaxIdleConns(8)
	if err := writes.PingContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("connect to PostgreSQL: %w", err), writes.Close(), reads.Close())
	}
	self := NewID()
	return &engine{
		postgres: true, writes: writes, reads: reads, timeout: 20 * time.Second,
		// Each statement must see what the lock's last holder committed.
		begin: `BEGIN ISOLATION LEVEL READ COMMITTED`,
		// The subquery makes the clock be read after the wait for the lock.
		lockHead: `SELECT seq, hash, epoch, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint
			FROM (SELECT * FROM log_head FOR UPDATE) AS head`,
		saveHead:   `UPDATE log_head SET seq = $1, hash = $2, epoch = $3 RETURNING pg_notify('fermata', '` + self + `')`,
		countTable: `SELECT count(to_regclass($1))`,
		listen:     func(ctx context.Context, changed func()) error { return listen(ctx, config, self, changed) },
		release:    func() error { return nil },
	}, nil
}

// listen reports the commits of replicas other than self, until its connection fails.
func listen(ctx context.Context, config *pgx.ConnConfig, self string, changed func()) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, `LISTEN fermata`)
	for from := ""; err == nil; from, err = awaitNotification(ctx, conn) {
		if from != self {
			changed()
		}
	}
	return err
}

// awaitNotification also returns after a silence, having checked that the
// server is still there: one that has vanished sends no error.
func awaitNotification(ctx context.Context, conn *pgx.Conn) (from string, err error) {
	const silence = 15 * time.Second
	waiting, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	switch n, err := conn.WaitForNotification(waiting); {
	case err == nil:
		return n.Payload, nil
	case !pgconn.Timeout(err):
		return "", err
	}
	pinging, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	return "", conn.Ping(pinging)
}

// prepareWriter ends the session of a replica that freezes while it holds the log's lock, and
// overrides a server that would acknowledge commits before they reach its disk. These are
// statements, because a pooler such as PgBouncer refuses them as parameters of the connection.
func prepareWriter(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '10s';
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`)
	return err
}

// lockMigrations makes replicas that start together migrate one after another.
func lockMigrations(ctx context.Context, db *sql.DB) (unlock func(), err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	// The number spells "fermata". The lock lasts as long as the connection.
	if _, err := conn.ExecContext(ctx, `SELECT pg_advisory_lock(x'6665726d617461'::bigint)`); err != nil {
		discard(conn)
		return nil, fmt.Errorf("wait for other replicas' migrations: %w", err)
	}
	return func() { discard(conn) }, nil
}
