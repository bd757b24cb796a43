package hunt

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/report"
)

const (
	maxLogBytes config.Size = 256 << 20
	maxLogs                 = 1_000_000
	// StandardInput stands for it among the logs.
	StandardInput = "-"
)

// Triage groups the crashes in logs, and in every file below directories. It runs nothing.
func Triage(ctx context.Context, paths []string, stdin io.Reader) (report.Triage, error) {
	logs, err := listLogs(paths)
	if err != nil {
		return report.Triage{}, err
	}
	result := report.Triage{Logs: len(logs), Bugs: []report.Triaged{}, Clean: []string{}, MachineFaults: []report.Remark{}, Unread: []report.Remark{}}
	var grouper crash.Grouper
	var mu sync.Mutex
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for batch := range slices.Chunk(logs, 64) {
		readers.Go(func() error {
			for _, name := range batch {
				data, err := readLog(name, stdin)
				if err != nil && slices.Contains(paths, name) {
					return err
				}
				log := crash.Parse(data)
				crashes := crash.Code{}.JudgeAll(log.Reports)
				mu.Lock()
				for _, c := range crashes {
					grouper.Add(c, name)
				}
				switch {
				case err != nil:
					result.Unread = append(result.Unread, report.Remark{Path: name, Reason: err.Error()})
				case log.MachineFault != "":
					result.MachineFaults = append(result.MachineFaults, report.Remark{Path: name, Reason: log.MachineFault})
				case len(crashes) == 0:
					result.Clean = append(result.Clean, name)
				}
				mu.Unlock()
			}
			return ctx.Err()
		})
	}
	if err := readers.Wait(); err != nil {
		return result, err
	}
	for _, g := range grouper.Groups() {
		result.Bugs = append(result.Bugs, report.Triaged{ID: g.ID(), Crash: g.Crash, Kinds: g.Kinds, Reports: g.Sources, Count: g.Count})
	}
	slices.Sort(result.Clean)
	for _, remarks := range [][]report.Remark{result.MachineFaults, result.Unread} {
		slices.SortFunc(remarks, func(a, b report.Remark) int { return strings.Compare(a.Path, b.Path) })
	}
	return result, nil
}

func listLogs(paths []string) ([]string, error) {
	var logs []string
	for _, root := range paths {
		info, err := os.Stat(root)
		if root == StandardInput || err == nil && !info.IsDir() {
			logs = append(logs, root)
			continue
		}
		if err == nil {
			err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
				name = filepath.Join(root, name)
				switch {
				case err != nil || entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink && isRegular(name):
					logs = append(logs, name) // reading it says what is wrong
				case entry.Name() == ".git":
					return fs.SkipDir
				}
				if len(logs) > maxLogs {
					return fmt.Errorf("there are more than the limit of %d logs", maxLogs)
				}
				return nil
			})
		}
		if err != nil {
			return nil, fault.Input("%w; name files or directories that hold crash logs", err)
		}
	}
	slices.Sort(logs)
	return slices.Compact(logs), nil
}

func isRegular(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

func readLog(name string, stdin io.Reader) (data []byte, err error) {
	if name == StandardInput {
		data, err = config.ReadAll(stdin, "standard input", maxLogBytes)
	} else {
		data, err = config.ReadFile(name, maxLogBytes)
	}
	if bytes.HasPrefix(data, []byte("\x7fELF")) { // an instrumented program holds the words of every report
		return nil, nil
	}
	if !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return data, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return data, nil //nolint:nilerr // it only looked like gzip
	}
	return config.ReadAll(unzipped, name, maxLogBytes)
}
