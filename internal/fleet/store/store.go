// Package store keeps the fleet's state, with the same SQL on SQLite and PostgreSQL.
package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // the driver

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/secret"
)

// ErrNotFound means that there is no such row.
var ErrNotFound = errors.New("not found")

// Store is the database, or one transaction in it.
type Store struct {
	// Driver is the job queue's, in the same database.
	Driver riverdriver.Driver[*sql.Tx]
	// Tx is nil outside Atomically.
	Tx *sql.Tx

	db      *sql.DB
	dialect dialect
	scratch string
}

// File is where the SQLite database lies in its directory.
func File(dir string) string { return filepath.Join(dir, "fleet.db") }

// Open connects to PostgreSQL if address is set, or else to SQLite in dir, and migrates.
func Open(ctx context.Context, address secret.Token, dir string) (*Store, error) {
	s, err := connect(address, dir)
	if err != nil {
		return nil, err
	}
	if err := s.migrate(ctx, dir, migrations()); err != nil {
		s.Close()
		return nil, fmt.Errorf("the fleet's database: %w", err)
	}
	return s, nil
}

func connect(address secret.Token, dir string) (*Store, error) {
	if address.IsSet() {
		settings, err := pgx.ParseConfig(address.Reveal())
		if err != nil {
			return nil, fault.Input("fleet.database is not a PostgreSQL URL; write it like postgres://USER:PASSWORD@HOST/DATABASE")
		}
		if settings.ConnectTimeout == 0 {
			settings.ConnectTimeout = 10 * time.Second
		}
		const connections = 10
		db := stdlib.OpenDB(*settings)
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		return &Store{Driver: riverdatabasesql.New(db), db: db, dialect: postgreSQL}, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file := url.URL{Scheme: "file", Path: File(dir), RawQuery: "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=synchronous(NORMAL)&_pragma=cache_size(-32000)"}
	db, err := sql.Open("sqlite", file.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // it has one writer anyway, and waiting here is fair
	return &Store{Driver: riversqlite.New(db), db: db, dialect: sqLite}, nil
}

// Scratch returns an empty database with no queue, which Close removes.
func Scratch(ctx context.Context) (*Store, error) {
	dir, err := os.MkdirTemp("", "caulk-index-")
	if err != nil {
		return nil, err
	}
	s, err := connect(secret.Token{}, dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	s.scratch = dir
	if err := s.exec(ctx, `PRAGMA synchronous = OFF;`+s.dialect.spell(strings.Join(migrations(), "\n"))); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Refill empties a database from Scratch and fills it anew, in one step.
func (s *Store) Refill(ctx context.Context, fill func(*Store) error) error {
	return s.Atomically(ctx, func(tx *Store) error {
		if err := tx.exec(ctx, `DELETE FROM subjects; DELETE FROM findings; DELETE FROM flaws; DELETE FROM exposures; DELETE FROM history; DELETE FROM spending; DELETE FROM hunts`); err != nil {
			return err
		}
		return fill(tx)
	})
}

// Close ends all connections.
func (s *Store) Close() { _, _ = s.db.Close(), os.RemoveAll(s.scratch) }

// Atomically does work in one transaction. The work must use no other Store than the one it is given.
func (s *Store) Atomically(ctx context.Context, work func(*Store) error) error {
	if s.Tx != nil {
		return work(s)
	}
	inner := *s
	var err error
	if inner.Tx, err = s.db.BeginTx(ctx, nil); err != nil {
		return err
	}
	defer func() { _ = inner.Tx.Rollback() }()
	if err := work(&inner); err != nil {
		return err
	}
	return inner.Tx.Commit()
}

type connection interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func (s *Store) connection() connection {
	if s.Tx != nil {
		return s.Tx
	}
	return s.db
}

func (s *Store) exec(ctx context.Context, query string, args ...any) error {
	_, err := s.connection().ExecContext(ctx, query, args...)
	return err
}

// affects is exec, and reports whether any row was written.
func (s *Store) affects(ctx context.Context, query string, args ...any) (bool, error) {
	result, err := s.connection().ExecContext(ctx, query, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// list scans each row into the places that fields gives.
func list[T any](ctx context.Context, s *Store, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := s.connection().QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

func one[T any](ctx context.Context, s *Store, fields func(*T) []any, query string, args ...any) (row T, _ error) {
	rows, err := list(ctx, s, fields, query, args...)
	if err != nil {
		return row, err
	} else if len(rows) == 0 {
		return row, ErrNotFound
	}
	return rows[0], nil
}

func itself[T any](value *T) []any { return []any{value} }

// fromJSON scans a column into a value.
type fromJSON struct{ into any }

func (j fromJSON) Scan(column any) error {
	text, _ := column.(string)
	return json.Unmarshal([]byte(text), j.into)
}

func toJSON(value any) string {
	data, _ := json.Marshal(value) // the stored types are plain data
	return string(data)
}

// fromMillis scans a column into a time.
type fromMillis struct{ into *time.Time }

func (m fromMillis) Scan(column any) error {
	if n, _ := column.(int64); n != 0 {
		*m.into = time.UnixMilli(n).UTC()
	}
	return nil
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// plain makes outside text fit for PostgreSQL, which takes neither NUL nor broken UTF-8.
func plain(s string) string { return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", ""), "\uFFFD") }
