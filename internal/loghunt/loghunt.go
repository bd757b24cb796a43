// Package loghunt is the pipeline from an application's logs to the hole that was used, and
// the ladder that a fix for it must climb. Resuming a run is running it again.
package loghunt

import (
	"context"
	"errors"
	"fmt"

	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

// Kind names this pipeline in a run's manifest.
const Kind = "logs"

// The files of a run. docs/runs.md describes them.
const (
	indexFile     = "logs.db"
	filesFile     = "logs.json"
	anomaliesFile = "anomalies.json"
	incidentsDir  = "incidents"
	replaysDir    = "replays"
)

// Run takes a claimed run from wherever it is to its end, and records how it ended.
// After `caulk stop` it returns what was found, with run.ErrStopped.
func (p Pipeline) Run(ctx context.Context, dir *run.Dir, request Request) (report.Logs, error) {
	return run.Work(ctx, dir, func(ctx context.Context) (report.Logs, error) {
		j, err := p.open(dir, request)
		if err != nil {
			return report.Logs{}, err
		}
		defer j.close()
		err = j.hunt(ctx)
		result, reportErr := j.writeReports()
		return result, errors.Join(err, reportErr)
	})
}

func (j *job) hunt(ctx context.Context) error {
	if _, err := run.Checkpoint(j.dir, filesFile, func() ([]logs.File, error) { return j.readLogs(ctx) }); err != nil {
		return err
	}
	if err := j.openIndex(ctx); err != nil {
		return err
	}
	anomalies, err := run.Checkpoint(j.dir, anomaliesFile, func() (anomalies []logs.Anomaly, err error) {
		err = j.emit.Step("rank", func() (string, error) {
			anomalies, err = j.index.Rank(ctx, j.files)
			return text.Count(len(anomalies), "lead"), err
		})
		return anomalies, err
	})
	if err != nil || !j.team.HasModel() {
		return err
	}
	if err := j.tryApp(ctx); err != nil {
		return err
	}
	return j.emit.Step("hunt", func() (string, error) { return "", j.sendHunters(ctx, anomalies) })
}

func (j *job) readLogs(ctx context.Context) (files []logs.File, err error) {
	err = j.emit.Step("index", func() (string, error) {
		total := 0
		files, err = logs.Build(ctx, j.dir.File(indexFile), j.Logs, func(lines int) {
			total = lines
			j.emit.Send(run.Event{Kind: run.Progress, Message: text.Amount(int64(lines)) + " lines,"})
		})
		return fmt.Sprintf("%s lines in %s", text.Amount(int64(total)), text.Count(len(files), "file")), err
	})
	return files, err
}
