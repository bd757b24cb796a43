package store

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"log/slog"
	"strings"
	"sync"

	"github.com/riverqueue/river/rivermigrate"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
)

// A released migration is never edited.
//
//go:embed migrations
var migrationFiles embed.FS

type dialect struct {
	name, serial, bytes, appendOnly string
	// now is the database's clock, which all workers share.
	now string
	// lastWorker is the process that a row of river_job was last given to.
	lastWorker string
}

var sqLite = dialect{
	name: "SQLite", serial: "INTEGER PRIMARY KEY AUTOINCREMENT", bytes: "BLOB",
	now: "CAST(unixepoch('subsec') * 1000 AS INTEGER)", lastWorker: "json_extract(attempted_by, '$[#-1]')",
	appendOnly: `CREATE TRIGGER audit_update BEFORE UPDATE ON audit BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;
CREATE TRIGGER audit_delete BEFORE DELETE ON audit BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END;`,
}

var postgreSQL = dialect{
	name: "PostgreSQL", serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", bytes: "BYTEA",
	now: "(extract(epoch FROM clock_timestamp()) * 1000)::bigint", lastWorker: "attempted_by[array_length(attempted_by, 1)]",
	appendOnly: `CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'the audit log is append-only'; END $$;
CREATE TRIGGER audit_change BEFORE UPDATE OR DELETE OR TRUNCATE ON audit EXECUTE FUNCTION audit_refuse();`,
}

func (d dialect) spell(script string) string {
	return strings.NewReplacer("{serial}", d.serial, "{bytes}", d.bytes, "{append-only}", d.appendOnly).Replace(script)
}

// Engine names the kind of database.
func (s *Store) Engine() string { return s.dialect.name }

func migrations() (scripts []string) {
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql")
	for _, name := range names {
		script, _ := migrationFiles.ReadFile(name)
		scripts = append(scripts, string(script))
	}
	return scripts
}

// migrate runs each script that the database has not seen, whole or not at all.
func (s *Store) migrate(ctx context.Context, dir string, scripts []string) error {
	unlock, err := s.lockSchema(ctx, dir)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.exec(ctx, `CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)`); err != nil {
		return err
	}
	version, err := s.version(ctx, len(scripts))
	for ; version < len(scripts) && err == nil; version++ {
		err = s.Atomically(ctx, func(tx *Store) error {
			if err := tx.exec(ctx, s.dialect.spell(scripts[version])); err != nil {
				return err
			}
			return tx.exec(ctx, `INSERT INTO migrations (version) VALUES ($1)`, version+1)
		})
	}
	if err != nil {
		return err
	}
	queue, err := rivermigrate.New(s.Driver, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = queue.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}

// ErrNewer means that a later caulk has migrated the database.
var ErrNewer = errors.New("upgrade caulk")

func (s *Store) version(ctx context.Context, known int) (int, error) {
	version, err := one(ctx, s, itself[int], `SELECT COALESCE(MAX(version), 0) FROM migrations`)
	if err == nil && version > known {
		err = fault.Input("the database is of version %d, and this caulk reads up to %d; %w", version, known, ErrNewer)
	}
	return version, err
}

var knownVersion = sync.OnceValue(func() int { return len(migrations()) })

// MayWork returns ErrStopped or ErrNewer if the fleet must rest. An older process would drop what a newer one has stored.
func (s *Store) MayWork(ctx context.Context) error {
	stopped, err := s.Moment(ctx, Stopped)
	if err != nil {
		return err
	} else if !stopped.IsZero() {
		return ErrStopped
	}
	_, err = s.version(ctx, knownVersion())
	return err
}

// lockSchema lets processes that start together migrate in turn.
func (s *Store) lockSchema(ctx context.Context, dir string) (unlock func(), _ error) {
	if s.dialect == sqLite {
		lock, err := disk.WaitLock(ctx, File(dir)+".lock")
		if err != nil {
			return nil, err
		}
		if err := s.exec(ctx, `PRAGMA journal_mode = WAL`); err != nil {
			lock.Release()
			return nil, err
		}
		return lock.Release, nil
	}
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = tx.Rollback() }
	if _, err = tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('caulk'))`); err != nil {
		unlock()
	}
	return unlock, err
}
