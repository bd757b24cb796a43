package agent

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	quickCommand   = time.Minute
	usualCommand   = 3 * time.Minute
	longestCommand = 15 * time.Minute
	maxFileBytes   = 8 << 20
	// maxCommandBytes stays below what the kernel takes as one argument.
	maxCommandBytes = 100_000
)

type readInput struct {
	Path string `json:"path" jsonschema:"a file or a directory, from the repository's root or absolute"`
	From int    `json:"from,omitempty" jsonschema:"the first line; 1 if left out"`
	To   int    `json:"to,omitempty" jsonschema:"the last line; as many as fit if left out"`
}

type searchInput struct {
	Pattern string `json:"pattern" jsonschema:"a POSIX extended regular expression"`
	Path    string `json:"path,omitempty" jsonschema:"a file or a directory; the whole repository if left out"`
	Glob    string `json:"glob,omitempty" jsonschema:"only files with such a name, like *.c"`
}

type editInput struct {
	Path string `json:"path"`
	Old  string `json:"old,omitempty" jsonschema:"text that is in the file exactly once; leave it out to write the whole file"`
	New  string `json:"new" jsonschema:"what takes its place"`
}

type shellInput struct {
	Command string `json:"command"`
	Seconds int    `json:"seconds,omitempty" jsonschema:"when to end it; 180 if left out, 900 at most"`
}

type analyseInput struct {
	Path string `json:"path" jsonschema:"a source file"`
}

// workspaceTools are the tools that need nothing from a pipeline.
func workspaceTools() []Tool {
	return []Tool{
		NewTool("read", "Show a file's lines with their numbers, or list a directory.", read),
		NewTool("search", "Show the lines that match a pattern, as FILE:LINE:TEXT.", search),
		NewTool("edit", "Replace one passage of a file, or write a whole file. Line endings are kept. New files in the repository become part of your change; keep scratch files in /tmp.", edit).Changing(),
		NewTool("shell", "Run a command with sh, in the repository's root. There is no network. Files last from call to call; the directory and variables do not. Long output is cut in the middle.", shell).Changing(),
		NewTool("analyse", "Run the language's static analyser on a file: clang's analyzer, go vet or clippy. Its warnings are leads, not findings.", analyse),
	}
}

func read(ctx context.Context, w *Workspace, in readInput) (string, error) {
	listing, status, err := w.output(ctx, quickCommand, "sh", "-c", `[ -d "$0" ] && cd -- "$0" && ls -Ap`, cmp.Or(in.Path, "."))
	if err != nil || status == 0 {
		return cmp.Or(listing, "The directory is empty."), err
	}
	data, err := w.ReadFile(ctx, in.Path, maxFileBytes)
	if err != nil {
		return "", err
	}
	if data = text.Decode(data); text.IsBinary(data) {
		return fmt.Sprintf("A binary file of %d bytes, which begins (in hex): %x", len(data), data[:min(len(data), 256)]), nil
	}
	var shown strings.Builder
	lines := strings.Split(strings.TrimSuffix(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n"), "\n")
	for n := max(in.From, 1); n <= min(cmp.Or(in.To, len(lines)), len(lines)); n++ {
		line := fmt.Sprintf("%d\t%s\n", n, clip(lines[n-1], 500))
		if shown.Len()+len(line) > w.session.maxResult()-100 {
			fmt.Fprintf(&shown, "[the file has %d lines; go on from %d]", len(lines), n)
			break
		}
		shown.WriteString(line)
	}
	return cmp.Or(shown.String(), "The file has "+text.Count(len(lines), "line")+"."), nil
}

func search(ctx context.Context, w *Workspace, in searchInput) (string, error) {
	script := `grep -rnIE --exclude-dir=.git --include="$2" -e "$0" -- "$1" 2>&1 | head -n 201 | cut -c 1-300`
	found, _, err := w.output(ctx, quickCommand, "sh", "-c", script, in.Pattern, cmp.Or(in.Path, "."), cmp.Or(in.Glob, "*"))
	if found = strings.TrimPrefix(strings.ReplaceAll(found, "\n./", "\n"), "./"); strings.Count(found, "\n") > 200 {
		found += "[there are more; narrow the search]"
	}
	return cmp.Or(found, "No line matches."), err
}

func edit(ctx context.Context, w *Workspace, in editInput) (string, error) {
	if in.Path == "" || strings.ContainsRune(in.Path, 0) {
		return "", Mistake("Name a file.")
	}
	before, err := w.ReadFile(ctx, in.Path, maxFileBytes)
	if _, missing := errors.AsType[Mistake](err); err != nil && (in.Old != "" || !missing) {
		return "", err
	}
	if strings.Contains(in.Old+in.New, secret.Placeholder) && !bytes.Contains(before, []byte(secret.Placeholder)) {
		return "", Mistakef("%s stands for a credential that you were not shown. Edit only the text around it.", secret.Placeholder)
	}
	after, err := replaced(before, in.Old, in.New)
	if err != nil {
		return "", err
	}
	return "Written.", w.writeFile(ctx, in.Path, after)
}

// replaced takes its passages with plain line ends, as read shows them, and keeps the file's own.
func replaced(file []byte, old, next string) ([]byte, error) {
	if old != "" && (bytes.HasPrefix(file, []byte("\xff\xfe")) || bytes.HasPrefix(file, []byte("\xfe\xff"))) {
		return nil, Mistake("The file is in UTF-16, which this tool cannot edit. Change it from the shell, and keep its encoding.")
	}
	source, hadMark := strings.CutPrefix(string(file), text.BOM)
	withCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace
	if isCRLF := 2*strings.Count(source, "\r\n") > strings.Count(source, "\n"); !strings.Contains(source, old) || isCRLF && strings.Contains(source, withCRLF(old)) {
		old, next = withCRLF(old), withCRLF(next)
	}
	switch n := strings.Count(source, old); {
	case old == "":
		source = next
	case n == 0:
		return nil, Mistake("The old text is not in the file. Read it again, and copy the text exactly, without the line numbers.")
	case n > 1:
		return nil, Mistakef("The old text is in the file %d times. Give more of what stands around it.", n)
	default:
		source = strings.Replace(source, old, next, 1)
	}
	if hadMark {
		source = text.BOM + source
	}
	return []byte(source), nil
}

func shell(ctx context.Context, w *Workspace, in shellInput) (string, error) {
	limit := usualCommand
	if in.Seconds > 0 {
		limit = time.Duration(min(in.Seconds, int(longestCommand.Seconds()))) * time.Second
	}
	return w.transcribe(ctx, limit, "sh", "-c", in.Command)
}

//go:embed analyse.sh
var analyseScript string

func analyse(ctx context.Context, w *Workspace, in analyseInput) (string, error) {
	return w.transcribe(ctx, usualCommand, "sh", "-c", analyseScript, "analyse", in.Path)
}

// transcribe returns a command's output and how it ended.
func (w *Workspace) transcribe(ctx context.Context, limit time.Duration, args ...string) (string, error) {
	output, status, err := w.output(ctx, limit, args...)
	if status < 0 {
		return fmt.Sprintf("%s\n[ended after %s]", output, limit), err
	}
	return strings.TrimLeft(fmt.Sprintf("%s\n[exit status %d]", strings.TrimRight(output, "\n"), status), "\n"), err
}

func (w *Workspace) output(ctx context.Context, limit time.Duration, args ...string) (string, int, error) {
	if all := strings.Join(args, " "); strings.ContainsRune(all, 0) || len(all) > maxCommandBytes {
		return "", 0, Mistakef("A command may have no NUL, and at most %d bytes.", maxCommandBytes)
	}
	output := newClipper(w.session.maxResult() - 200)
	status, err := w.exec(ctx, sandbox.Command{Args: args, Stdout: output}, limit)
	return output.String(), status, err
}

// clipper is clip for a stream.
type clipper struct {
	most       int
	head, tail []byte
	total      int
}

func newClipper(most int) *clipper { return &clipper{most: most} }

func (c *clipper) Write(p []byte) (int, error) {
	n := min(len(p), c.most*2/3-len(c.head))
	c.head, c.tail, c.total = append(c.head, p[:n]...), append(c.tail, p[n:]...), c.total+len(p)
	if extra := len(c.tail) - c.most/3; extra > 0 {
		c.tail = bytes.Clone(c.tail[extra:])
	}
	return len(p), nil
}

func (c *clipper) String() string {
	if lost := c.total - len(c.head) - len(c.tail); lost > 0 {
		return fmt.Sprintf("%s\n[%d bytes left out]\n%s", c.head, lost, c.tail)
	}
	return string(c.head) + string(c.tail)
}
