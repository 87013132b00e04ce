package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// Migrations are written for PostgreSQL, in SQL that SQLite shares. Once
// released, a file never changes.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// newest, as a format to migrate to, is the last that this version knows.
const newest = math.MaxInt64

// migrate brings a database up to a format, which is a migration's number.
func migrate(ctx context.Context, e *engine, to int64, log *slog.Logger) error {
	dialect := goose.DialectSQLite3
	// INTEGER PRIMARY KEY, spelt just so, saves SQLite an index.
	types := strings.NewReplacer("BIGINT", "INTEGER", "BYTEA", "BLOB")
	if e.postgres {
		dialect, types = goose.DialectPostgres, strings.NewReplacer("-- PostgreSQL only: ", "")
		unlock, err := lockMigrations(ctx, e.writes)
		if err != nil {
			return err
		}
		defer unlock()
	}
	migrations, err := readMigrations(types, log)
	if err != nil {
		return err
	}
	db := &statements{on: e.writes}
	defer db.close()
	format, err := e.format(ctx, Reader{db: db})
	if err != nil {
		return err
	}
	known := migrations[len(migrations)-1].Version
	if to != newest {
		format = max(format, to)
	}
	if format > known {
		return fmt.Errorf("the database is from a newer version of Fermata (its format is %d, and this version knows %d); upgrade Fermata", format, known)
	}
	provider, err := goose.NewProvider(dialect, e.writes, nil, goose.WithDisableGlobalRegistry(true), goose.WithGoMigrations(migrations...))
	if err == nil {
		_, err = provider.UpTo(ctx, to)
	}
	if err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

// format returns the last migration that a database has had, or 0. It changes nothing.
func (e *engine) format(ctx context.Context, r Reader) (int64, error) {
	if n, err := one(ctx, r, plain[int], e.countTable, goose.DefaultTablename); err != nil || n == 0 {
		return 0, err
	}
	return one(ctx, r, plain[int64], `SELECT coalesce(max(version_id), 0) FROM `+goose.DefaultTablename)
}

func readMigrations(types *strings.Replacer, log *slog.Logger) ([]*goose.Migration, error) {
	files, err := migrationFiles.ReadDir("migrations")
	if err != nil {
		return nil, err
	}
	var migrations []*goose.Migration
	for _, file := range files {
		version, err := goose.NumericComponent(file.Name())
		if err != nil {
			return nil, err
		}
		text, err := migrationFiles.ReadFile("migrations/" + file.Name())
		if err != nil {
			return nil, err
		}
		migrations = append(migrations, goose.NewGoMigration(version, &goose.GoFunc{
			RunTx: func(ctx context.Context, tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, types.Replace(string(text)))
				if err == nil && version == searchFormat {
					err = fillColumns(ctx, tx, log)
				}
				return err
			},
		}, nil))
	}
	return migrations, nil
}

// searchFormat added the columns that [fillColumns] fills.
const searchFormat = 12

// fillColumns works out new columns from each request's doc. It is not done in SQL,
// because PostgreSQL cannot read all the JSON that agents send.
func fillColumns(ctx context.Context, tx *sql.Tx, log *slog.Logger) error {
	db := &statements{on: tx}
	defer db.close()
	reader, done := Reader{db: db}, 0
	total, err := reader.CountRequests(ctx, Filter{})
	for after, shown := int64(0), time.Now(); err == nil && done < total; {
		var rows [][]any
		_, err = eachDoc(ctx, reader, 1000, func(seq int64, r *lifecycle.Request) bool {
			rows, after = append(rows, []any{seq, redact.Name(r.Action.ToolName), int64(r.Environment), deciders(r), putTo(r)}), seq
			return true
		}, `SELECT seq, doc FROM requests WHERE seq > $1 ORDER BY seq LIMIT 1000`, after)
		for i := 0; err == nil && i < len(rows); i++ {
			_, err = db.exec(ctx, `UPDATE requests SET tool = $2, environment = $3, deciders = $4, put_to = $5 WHERE seq = $1`, rows[i]...)
		}
		if done += len(rows); time.Since(shown) > 2*time.Second {
			log.Info("upgrading the database", "requests", done, "of", total)
			shown = time.Now()
		}
	}
	return err
}
