package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"strings"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// Migrations are written for PostgreSQL, in SQL that SQLite shares. Once
// released, a file never changes.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

func migrate(ctx context.Context, e *engine) error {
	dialect, options := goose.DialectSQLite3, []goose.ProviderOption{goose.WithDisableGlobalRegistry(true)}
	// INTEGER PRIMARY KEY, spelt just so, saves SQLite an index.
	types := strings.NewReplacer("BIGINT", "INTEGER", "BYTEA", "BLOB")
	if e.postgres {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return err
		}
		dialect, types = goose.DialectPostgres, strings.NewReplacer()
		options = append(options, goose.WithSessionLocker(locker))
	}
	migrations, err := readMigrations(types)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, e.writes, nil, append(options, goose.WithGoMigrations(migrations...))...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	version, err := provider.GetDBVersion(ctx)
	if known := migrations[len(migrations)-1].Version; err == nil && version > known {
		return fmt.Errorf("the database is from a newer version of Fermata (its format is %d, and this version knows %d); upgrade Fermata", version, known)
	}
	return err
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
