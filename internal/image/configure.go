package image

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// recordAlternatives runs the maintainer script on its input, and prints each
// call of update-alternatives as a line of tab-separated arguments. The root is
// read-only, so much else fails; on the left of "||", bash ignores `set -e`.
const recordAlternatives = `cat >/tmp/postinst
exec 3>&1 >/dev/null 2>&1
update-alternatives() { local IFS=$'\t'; echo "$*" >&3; }
. /tmp/postinst configure "" || true`

// configure does the part of installing that builds depend on: the links of
// alternatives, such as cc, awk and automake, and the linker's cache.
func (r Roots) configure(ctx context.Context, draft *sandbox.Draft, scripts [][]byte) error {
	var calls, cache bytes.Buffer
	err := r.inSandbox(ctx, draft, func(box *sandbox.Sandbox) error {
		for _, script := range scripts {
			if _, err := box.Exec(sandbox.Command{Args: []string{"bash", "-c", recordAlternatives}, Stdin: bytes.NewReader(script), Stdout: &calls}); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("running maintainer scripts: %w", err)
	}
	if err := linkAlternatives(draft, chooseAlternatives(calls.String())); err != nil {
		return err
	}
	// Alternatives bring libraries too, so this comes second.
	err = r.inSandbox(ctx, draft, func(box *sandbox.Sandbox) error {
		var complaint text.Excerpt
		status, err := box.Exec(sandbox.Command{Args: sandbox.Shell("ldconfig -X -C /tmp/cache; cat /tmp/cache"), Stdout: &cache, Stderr: &complaint})
		if err == nil && status != 0 {
			err = fmt.Errorf("status %d: %s", status, complaint.String())
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("running ldconfig: %w", err)
	}
	return draft.WriteFile("/etc/ld.so.cache", &cache)
}

func (r Roots) inSandbox(ctx context.Context, draft *sandbox.Draft, work func(*sandbox.Sandbox) error) error {
	root, err := draft.Root()
	if err != nil {
		return err
	}
	box, err := r.Manager.Start(ctx, sandbox.Spec{Level: r.Level, Root: root, Limits: sandbox.Limits{Output: 4 << 20, Timeout: 5 * time.Minute}})
	if err != nil {
		return err
	}
	defer box.Close()
	return work(box)
}

// alternative is one candidate for a name, with the targets of its links.
type alternative struct {
	priority int
	links    map[string]string
}

// chooseAlternatives reads calls of the form "--install LINK NAME PATH PRIORITY
// [--slave LINK NAME PATH]...", and returns the links of each name's best candidate.
func chooseAlternatives(calls string) map[string]string {
	best := map[string]alternative{}
	for call := range strings.SplitSeq(calls, "\n") {
		args := strings.Split(call, "\t")
		i := slices.Index(args, "--install")
		if i < 0 || len(args) < i+5 {
			continue
		}
		name := args[i+2]
		priority, err := strconv.Atoi(args[i+4])
		if rival, taken := best[name]; err != nil || taken && rival.priority >= priority {
			continue
		}
		best[name] = alternative{priority, map[string]string{}}
		for j, arg := range args[:len(args)-3] {
			if arg == "--install" || arg == "--slave" {
				best[name].links[args[j+1]] = args[j+3]
			}
		}
	}
	links := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(best)) {
		maps.Copy(links, best[name].links)
	}
	return links
}

// linkAlternatives, like update-alternatives, replaces no file and makes no dangling link.
func linkAlternatives(draft *sandbox.Draft, links map[string]string) error {
	exists := func(name string) bool { _, err := draft.Stat(name); return err == nil }
	for _, link := range slices.Sorted(maps.Keys(links)) {
		if exists(links[link]) && !exists(link) {
			if err := draft.Symlink(link, links[link]); err != nil {
				return err
			}
		}
	}
	return nil
}
