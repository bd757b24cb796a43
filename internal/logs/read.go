package logs

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

// The limits on what is read.
const (
	mostFiles    = 10_000
	maxLineBytes = 256 << 10
	mostLines    = 200_000_000
	// maxGrowth is far above what logs shrink by, and far below what a bomb does.
	maxGrowth = 500
)

// Source is a log to be read.
type Source struct {
	// Name is how its lines are cited.
	Name string `json:"name"`
	Path string `json:"path"`
	// Zone is that of its times that name none.
	Zone string `json:"zone,omitempty"`
}

// Find lists the files at or below paths. Each of zones is ZONE or PATTERN=ZONE, and the last that fits a name counts.
func Find(paths, zones []string) (sources []Source, _ error) {
	taken := map[string]bool{}
	for _, top := range paths {
		if info, err := os.Stat(top); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return nil, fault.Input("--logs: %s is a pipe or a device, which a resumed run could not read again; save it to a file", top)
		}
		root, err := filepath.EvalSymlinks(top)
		if err == nil {
			root, err = filepath.Abs(root)
		}
		if err == nil {
			err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
				switch info, _ := os.Stat(file); {
				case err != nil || len(sources) > mostFiles:
					return err
				case file != root && entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
					return filepath.SkipDir
				case info == nil || !info.Mode().IsRegular() || taken[file] || file != root && strings.HasPrefix(entry.Name(), "."):
					return nil
				}
				name := text.Line(strings.TrimPrefix(file, root+"/"))
				if file == root {
					name = text.Line(filepath.Base(top))
				}
				for taken[name] {
					name = filepath.Base(filepath.Dir(file)) + "/" + name
				}
				taken[name], taken[file], sources = true, true, append(sources, Source{Name: name, Path: file})
				return nil
			})
		}
		if err != nil {
			return nil, fault.Input("--logs: %w; name a directory or a file that you can read", err)
		}
	}
	if len(sources) == 0 || len(sources) > mostFiles {
		return nil, fault.Input("--logs needs from 1 to %d files; name those of the days in question", mostFiles)
	}
	return sources, assignZones(sources, zones)
}

func assignZones(sources []Source, zones []string) error {
	for _, setting := range zones {
		pattern, zone, isForSome := strings.Cut(setting, "=")
		if !isForSome {
			pattern, zone = "*", setting
		}
		if _, err := ParseZone(zone); err != nil {
			return err
		}
		used := false
		for i, s := range sources {
			if slices.ContainsFunc([]string{s.Name, path.Base(s.Name)}, func(name string) bool {
				fits, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name))
				return fits
			}) {
				sources[i].Zone, used = zone, true
			}
		}
		if !used {
			return fault.Input("--timezone: no log is named like %q; write it like 'app*.log=%s'", pattern, zone)
		}
	}
	return nil
}

// File is what came of reading one.
type File struct {
	Name     string `json:"name"`
	Requests int    `json:"requests"`
	Messages int    `json:"messages"`
	// Unread counts the lines that could not be read, and Examples has the first.
	Unread   int      `json:"unread_lines"`
	Examples []Unread `json:"unread_examples,omitempty"`
	// WithoutZone counts the times that were taken to be in Zone.
	WithoutZone int       `json:"without_zone,omitempty"`
	Zone        string    `json:"zone,omitempty"`
	First       time.Time `json:"first,omitzero"`
	Last        time.Time `json:"last,omitzero"`
	// Problem says why the rest of it, or all, is missing.
	Problem string `json:"problem,omitempty"`
}

// Unread is a line that could not be read.
type Unread struct {
	Line   int    `json:"line"`
	Reason string `json:"reason"`
	Text   string `json:"text"`
}

// bounded fails once a file has unpacked to more than it plausibly holds.
type bounded struct {
	io.Reader
	left int64
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if b.left -= int64(n); b.left < 0 {
		return n, errors.New("it unpacks to more than the limit of 500 times its size; unpack it yourself if it is a log")
	}
	return n, err
}

// unpacked goes by content, since names such as access.log.1 say little.
func unpacked(file io.Reader, size int64) (*bufio.Reader, error) {
	in := bufio.NewReaderSize(file, maxLineBytes)
	if start, _ := in.Peek(2); string(start) == "\x1f\x8b" {
		inner, err := gzip.NewReader(in)
		if err != nil {
			return nil, err
		}
		in = bufio.NewReaderSize(&bounded{inner, size*maxGrowth + 1<<20}, maxLineBytes)
	}
	start, _ := in.Peek(512)
	for _, mark := range []string{"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"} {
		if bytes.HasPrefix(start, []byte(mark)) {
			return bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxLineBytes), nil
		}
	}
	// A log that was truncated while it was open begins with zeros.
	if start = bytes.TrimLeft(start, "\x00"); bytes.Count(start, []byte{0}) > 1 || bytes.HasPrefix(start, []byte("BZh9")) || bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")) {
		return nil, errors.New("it is neither text nor gzip; unpack or export it first")
	}
	if head, _ := in.Peek(4096); !bytes.Contains(head, []byte("\n")) && bytes.Count(head, []byte("\r")) > 1 {
		return nil, errors.New(`its lines end in CR alone; convert it with tr '\r' '\n'`)
	}
	return in, nil
}

// read yields each line, with the reason if it could not be read. It returns why the file ends early, if it does.
func read(s Source, yield func(l Line, problem string) bool) error {
	zone, err := ParseZone(s.Zone)
	if err != nil {
		return err
	}
	file, err := os.Open(s.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	in, err := unpacked(file, info.Size())
	p := parser{zone: zone, modified: info.ModTime()}
	for number := 1; err == nil; number++ {
		var raw []byte
		for raw, err = in.ReadSlice('\n'); errors.Is(err, bufio.ErrBufferFull) && raw[len(raw)-1] == 0; {
			raw, err = in.ReadSlice('\n')
		}
		l, problem := Line{Text: strings.TrimRight(text.WithoutColour(string(bytes.TrimLeft(raw, "\x00"))), " \r\n")}, ""
		for ; errors.Is(err, bufio.ErrBufferFull); _, err = in.ReadSlice('\n') {
			problem = "it is longer than the limit of 256 KiB"
		}
		if l.Text == "" {
			continue
		} else if problem == "" {
			l, problem = p.parse(l.Text)
		}
		if l.File, l.Line = s.Name, number; !yield(l, problem) {
			return nil
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
