package view

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// These bound what a page holds of one file.
const (
	mostLogBytes  = 16 << 10
	mostDiffBytes = 256 << 10
)

// served are the files that may be read from outside. The source and the settings are not among them.
var served = []string{"**/*.{log,diff,md,sarif}", "**/proof.json", "verify/*/beaten-by", run.EgressFile, "bugs/*/{reproducer,original,inputs/*}", "agents/*/transcript.jsonl"}

// Text is a file, or as much of it as a page holds.
type Text struct {
	File    string `json:"file,omitempty"`
	Size    int64  `json:"size"`
	Content string `json:"content"`
	Cut     bool   `json:"cut,omitempty"`
}

// File opens one of the run's. A run may come from elsewhere, so no name and no link leads out of it.
func (r Record) File(name string) (*os.File, fs.FileInfo, error) {
	if !slices.ContainsFunc(served, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) }) {
		return nil, nil, Missing("only logs, diffs, reports, transcripts and reproducers are served; the rest is in the run's directory")
	}
	return r.open(name)
}

func (r Record) open(name string) (*os.File, fs.FileInfo, error) {
	missing := Missing("the run has no file %.200q", name)
	if r.dir == nil {
		return nil, nil, missing
	}
	root, err := os.OpenRoot(r.dir.Path)
	if err != nil {
		return nil, nil, missing
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, missing
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, nil, missing
	}
	return file, info, nil
}

// head returns the start of a file, and tail its end. Both return nil for one that is missing or empty.
func (r Record) head(name string, most int64) *Text { return r.read(name, most, false) }
func (r Record) tail(name string) *Text             { return r.read(name, mostLogBytes, true) }

func (r Record) read(name string, most int64, isTail bool) *Text {
	file, info, err := r.File(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	return textOf(name, file, info.Size(), most, isTail)
}

func textOf(name string, from io.ReaderAt, size, most int64, isTail bool) *Text {
	data, offset := make([]byte, min(size, most)), int64(0)
	if isTail {
		offset = size - int64(len(data))
	}
	n, _ := from.ReadAt(data, offset)
	if data = data[:n]; n == 0 {
		return nil
	}
	t := &Text{File: name, Size: size, Cut: size > most}
	if end := bytes.LastIndexByte(data, '\n'); t.Cut && !isTail && end > 0 {
		data = data[:end+1]
	} else if _, rest, found := bytes.Cut(data, []byte("\n")); t.Cut && isTail && found && len(rest) > 0 {
		data = rest
	}
	if t.Content = strings.ToValidUTF8(string(data), "\uFFFD"); isTail {
		t.Content = text.WithoutColour(t.Content)
	}
	return t
}

func (r Record) diff(name string) *Text {
	whole := r.head(name, tree.EditLimits.Bytes)
	if whole == nil {
		return nil
	}
	return diffText(name, []byte(whole.Content))
}

// diffText shortens only the longest files, so that a lockfile cannot push the code out of sight.
func diffText(name string, diff []byte) *Text {
	const header, leastOfAFile = "\ndiff --git ", 200
	files := strings.Split(strings.ToValidUTF8(string(diff), "\uFFFD"), header)
	t, most := &Text{File: name, Size: int64(len(diff))}, mostDiffBytes
	for total := len(diff); total > mostDiffBytes && most > leastOfAFile; {
		most, total = most*3/4, 0
		for _, file := range files {
			total += min(len(file), most)
		}
	}
	for i, file := range files {
		if len(file) > most {
			files[i], t.Cut = file[:strings.LastIndexByte(file[:most], '\n')+1]+`\ The rest of this file is left out.`, true
		}
	}
	t.Content = strings.Join(files, header)
	return t
}

// relative makes paths lead from the run's directory.
func (r Record) relative(paths ...*string) {
	for _, path := range paths {
		if r.dir != nil {
			*path = strings.TrimPrefix(*path, r.dir.Path+string(filepath.Separator))
		}
	}
}

func (r Record) glob(pattern string) []string {
	names, _ := doublestar.Glob(os.DirFS(r.dir.Path), pattern, doublestar.WithNoFollow())
	slices.Sort(names)
	return names
}
