package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"math"
	"strings"

	"github.com/pressly/goose/v3"
)

// Migrations are written for PostgreSQL, in SQL that SQLite shares. Once
// released, a file never changes.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// newest, as a format to migrate to, is the last that this version knows.
const newest = math.MaxInt64

// migrate brings a database up to a format, which is a migration's number.
func migrate(ctx context.Context, e *engine, to int64) error {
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
	migrations, err := readMigrations(types)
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

func readMigrations(types *strings.Replacer) ([]*goose.Migration, error) {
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
				return err
			},
		}, nil))
	}
	return migrations, nil
}
