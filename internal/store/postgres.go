package store

import (
	"cmp"
	"context"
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
	// A replica that freezes while it holds the log's lock must not stop the others.
	config.RuntimeParams["idle_in_transaction_session_timeout"] = "10s"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "fermata")

	writes, reads := stdlib.OpenDB(*config), stdlib.OpenDB(*config)
	reads.SetMaxOpenConns(8)
	reads.SetMaxIdleConns(8)
	if err := writes.PingContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("connect to PostgreSQL: %w", err), writes.Close(), reads.Close())
	}
	return &engine{
		postgres: true, writes: writes, reads: reads, timeout: 20 * time.Second,
		// Each statement must see what the lock's last holder committed.
		begin: `BEGIN ISOLATION LEVEL READ COMMITTED`,
		// The subquery makes the clock be read after the wait for the lock.
		lockHead: `SELECT seq, hash, epoch, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint
			FROM (SELECT * FROM log_head FOR UPDATE) AS head`,
		saveHead: `UPDATE log_head SET seq = $1, hash = $2, epoch = $3 RETURNING pg_notify('fermata', '')`,
		listen:   func(ctx context.Context, changed func()) error { return listen(ctx, config, changed) },
		release:  func() error { return nil },
	}, nil
}

// listen reports commits until its connection fails.
func listen(ctx context.Context, config *pgx.ConnConfig, changed func()) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, `LISTEN fermata`)
	for err == nil {
		changed()
		_, err = conn.WaitForNotification(ctx)
	}
	return err
}
