package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/cli/load"
	"github.com/fermata-gate/fermata/internal/testing/pgtest"
)

// door times an allowed read through the PostgreSQL door, beside a direct
// connection and PgBouncer, and watches the gate's memory during large results.
func (r *run) door(ctx context.Context) error {
	return withDatabase(ctx, func(direct string) error {
		dir := r.folder()
		settings := fmt.Sprintf("targets: {orders: {postgres: %q, agents: [reader]}}", direct)
		if err := os.WriteFile(filepath.Join(dir, "fermata.yaml"), []byte(settings), 0o600); err != nil {
			return err
		}
		s, err := load.Serve(r.binary, dir, "")
		if err != nil {
			return err
		}
		defer s.Kill()
		reader, err := s.Admin.AddPrincipal(ctx, approval.Principal{Name: "reader", Role: approval.RoleAgent})
		if err != nil {
			return err
		}
		pooled, stop, err := pgtest.StartBouncer(direct)
		if err != nil {
			return err
		}
		defer stop()
		var conns []*pgx.Conn
		for _, url := range []string{direct, pooled, "postgres://reader:" + reader.Token + "@" + s.Door + "/orders?sslmode=disable"} {
			conn, err := pgx.Connect(ctx, url)
			if err != nil {
				return err
			}
			defer conn.Close(ctx)
			conns = append(conns, conn)
		}
		return errors.Join(timeReads(ctx, conns), streamRows(ctx, conns[2], s))
	})
}

func timeReads(ctx context.Context, conns []*pgx.Conn) error {
	if _, err := conns[0].Exec(ctx, `CREATE TABLE orders AS SELECT g AS id, md5(g::text) AS note FROM generate_series(0, 9999) g;
		ALTER TABLE orders ADD PRIMARY KEY (id); ANALYZE`); err != nil {
		return err
	}
	times := make([][]float64, len(conns))
	for range 20 {
		for i, conn := range conns {
			for id := range 500 {
				var note string
				start := time.Now()
				if err := conn.QueryRow(ctx, "SELECT note FROM orders WHERE id = $1", id).Scan(&note); err != nil {
					return err
				}
				times[i] = append(times[i], ms(time.Since(start)))
			}
		}
	}
	compare("A read by primary key, p50 in ms", "Fermata", middle(times[2]), "direct", middle(times[0]))
	compare("The same", "Fermata", middle(times[2]), "PgBouncer", middle(times[1]))
	return nil
}

func streamRows(ctx context.Context, conn *pgx.Conn, s *load.Server) error {
	for _, rows := range []int{100_000, 1_000_000} {
		start := time.Now()
		query := fmt.Sprintf("COPY (SELECT repeat('x', 999) FROM generate_series(1, %d)) TO STDOUT", rows)
		if _, err := conn.PgConn().CopyTo(ctx, io.Discard, query); err != nil {
			return err
		}
		peak, err := megabytes(s.Process.Pid, "VmHWM")
		if err != nil {
			return err
		}
		fmt.Printf("A result of %d MB took %.1f s, and the gate's peak memory is %.0f MB\n", rows/1000, time.Since(start).Seconds(), peak)
	}
	return nil
}
