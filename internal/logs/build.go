package logs

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

// Schema is what a query can use. Agents are shown it.
const Schema = `CREATE TABLE lines (
  id INTEGER PRIMARY KEY, -- rises through each file
  file TEXT, line INTEGER, -- cite it as file:line
  time TEXT, -- UTC, like 2026-03-01 14:05:09.120
  client TEXT, user TEXT, -- empty if the log has none
  method TEXT, target TEXT, -- path and query, still percent-encoded
  route TEXT, -- the path with {id} or * for what varies; /* was never served
  body TEXT, status INTEGER, bytes INTEGER, -- status is 0 for a message of the application's
  level TEXT, -- a message's: debug, info, warning, error or empty
  text TEXT -- the whole line
);
CREATE TABLE unread (file TEXT, line INTEGER, reason TEXT, text TEXT); -- up to 1000 of each file
`

const (
	indexVersion   = 1
	timeLayout     = "2006-01-02 15:04:05.000"
	columns        = 14
	rowsAtOnce     = 32
	batchBytes     = 512 << 10
	mostUnreadKept = 1000
	mostExamples   = 3
)

// batch is the values of some rows.
type batch struct{ lines, unread []any }

// Build reads logs into a new index at file, whole or not at all. It tells progress how many lines it has read.
func Build(ctx context.Context, file string, sources []Source, progress func(lines int)) (files []File, _ error) {
	partial, err := disk.Partial(filepath.Dir(file))
	if err != nil {
		return nil, err
	}
	defer disk.Discard(partial)
	db, err := open(partial.Name(), "_pragma=journal_mode(OFF)&_pragma=synchronous(OFF)&_pragma=page_size(16384)&_pragma=cache_size(-16000)")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	batches := make(chan batch, 4)
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() (err error) {
		defer close(batches)
		files, err = (&gatherer{ended: ctx.Done(), into: batches, progress: progress}).gather(sources)
		return cmp.Or(err, ctx.Err())
	})
	work.Go(func() error { return store(ctx, db, batches) })
	if err := work.Wait(); err != nil {
		return nil, err
	}
	// A sandbox's user reads it, and the run's directory keeps others out.
	return files, errors.Join(db.Close(), os.Chmod(partial.Name(), 0o644), disk.Commit(partial, file)) //nolint:gosec // as above
}

type gatherer struct {
	ended    <-chan struct{}
	into     chan<- batch
	progress func(int)

	routes       router
	batch        batch
	bytes, total int
}

func (g *gatherer) gather(sources []Source) (files []File, _ error) {
	readable := 0
	for i, s := range sources {
		f := File{Name: s.Name}
		err := read(s, func(l Line, problem string) bool {
			g.add(&f, int64(i)<<32|int64(l.Line), l, problem)
			return g.total <= mostLines && (g.bytes < batchBytes || g.flush())
		})
		if err != nil {
			f.Problem = err.Error()
		}
		if f.WithoutZone > 0 {
			f.Zone = cmp.Or(s.Zone, "UTC")
		}
		if files, readable = append(files, f), readable+f.Requests+f.Messages; g.total > mostLines {
			return nil, fault.Input("the logs have more than the limit of 200 million lines; name those of the days in question")
		} else if !g.flush() {
			return nil, nil
		}
	}
	if f := files[0]; readable == 0 {
		why := cmp.Or(f.Problem, append(f.Examples, Unread{Reason: "it is empty"})[0].Reason)
		return nil, fault.Input("no line of the logs could be read (%s: %s); docs/logs.md lists the formats", f.Name, why)
	}
	return files, nil
}

func (g *gatherer) add(f *File, id int64, l Line, problem string) {
	g.total, g.bytes = g.total+1, g.bytes+len(l.Text)+100
	if problem != "" {
		if f.Unread++; f.Unread <= mostUnreadKept {
			g.batch.unread = append(g.batch.unread, l.File, int64(l.Line), problem, text.Shorten(l.Text, 2000))
		}
		if f.Unread <= mostExamples {
			f.Examples = append(f.Examples, Unread{l.Line, problem, strings.Clone(text.Shorten(l.Text, 200))})
		}
		return
	}
	if l.Status == 0 {
		f.Messages++
	} else {
		f.Requests, l.Route = f.Requests+1, g.routes.of(l.Target, l.Status)
	}
	if l.isLocal {
		f.WithoutZone++
	}
	f.First, f.Last = widened(f.First, f.Last, l.Time)
	g.batch.lines = append(g.batch.lines, id, l.File, int64(l.Line), stamp(l.Time), l.Client, l.User, l.Method, l.Target, l.Route, l.Body, int64(l.Status), l.Bytes, l.Level, l.Text)
}

func stamp(t time.Time) string { return t.UTC().Format(timeLayout) }

func (g *gatherer) flush() bool {
	select {
	case g.into <- g.batch:
		g.batch, g.bytes = batch{lines: make([]any, 0, len(g.batch.lines))}, 0
		g.progress(g.total)
		return true
	case <-g.ended:
		return false
	}
}

func store(ctx context.Context, db *sql.DB, batches <-chan batch) error {
	if _, err := db.ExecContext(ctx, fmt.Sprint(Schema, "PRAGMA user_version = ", indexVersion, "; BEGIN")); err != nil {
		return err
	}
	row := "(?" + strings.Repeat(",?", columns-1) + ")"
	many, manyErr := db.PrepareContext(ctx, "INSERT INTO lines VALUES "+row+strings.Repeat(","+row, rowsAtOnce-1)) //nolint:gosec // only placeholders
	one, oneErr := db.PrepareContext(ctx, "INSERT INTO lines VALUES "+row)                                         //nolint:gosec // likewise
	unread, err := db.PrepareContext(ctx, "INSERT INTO unread VALUES (?,?,?,?)")
	if err = errors.Join(manyErr, oneErr, err); err != nil {
		return err
	}
	defer func() { _, _, _ = many.Close(), one.Close(), unread.Close() }()
	unwatched := context.WithoutCancel(ctx) // watching it would cost a goroutine for each statement
	insert := func(statement *sql.Stmt, values []any, each int) []any {
		for ; len(values) >= each && err == nil; values = values[each:] {
			_, err = statement.ExecContext(unwatched, values[:each]...)
		}
		return values
	}
	for b := range batches {
		insert(one, insert(many, b.lines, rowsAtOnce*columns), columns)
		if insert(unread, b.unread, 4); err != nil {
			return fmt.Errorf("writing the index of the logs: %w", err)
		}
	}
	_, err = db.ExecContext(ctx, `CREATE INDEX by_client ON lines (client); CREATE INDEX complaints ON lines (time) WHERE level IN ('warning', 'error'); COMMIT`)
	return err
}
