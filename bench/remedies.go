package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
)

// remedies lets each tool fix its own copy of some projects. `caulk scan`
// judges them all, before and after, by the same advisories.
func (b *bench) remedies() error {
	shared, peerEnv, err := b.shareAdvisories("npm", "Maven")
	if err != nil {
		return err
	}
	r := remedyBench{b, shared, []string{peerEnv, "CAULK_HOME=" + filepath.Join(b.scratch, "remedies"), "npm_config_ignore_scripts=true", "npm_config_update_notifier=false"}}
	for _, p := range vulnerableProjects(b.projects) {
		if err := r.compare(p); err != nil {
			return fmt.Errorf("%s: %w", p.title, err)
		}
	}
	return nil
}

type remedyBench struct {
	*bench
	shared string
	env    []string
}

func (b remedyBench) compare(p project) error {
	original, err := os.MkdirTemp(b.scratch, "project-")
	if err != nil {
		return err
	}
	if err := p.write(original, b.env); err != nil {
		return err
	}
	before, err := b.findings(original)
	if err != nil {
		return err
	}
	if len(before) == 0 {
		return errors.New("the advisories know of nothing in it")
	}
	if p.hasTests && !b.passes(original) {
		return errors.New("its tests fail before any change")
	}
	ours, err := b.try(p, original, before, running(b.caulk, "fix", ".", "--advisories", b.shared, "--no-images", "--apply"))
	if err != nil {
		return err
	}
	for _, peer := range p.peers {
		measure := fmt.Sprintf("%s, %s, against %s", p.title, text.Count(len(before), "finding"), peer.title)
		if theirs, err := b.try(p, original, before, peer.fix); err != nil {
			fmt.Fprintf(os.Stderr, "%s: could not run: %v\n", measure, err)
		} else {
			printRow(measure, ours.String(), theirs.String(), "", verdict("no fewer that work", !ours.broken && (theirs.broken || ours.fixed >= theirs.fixed)))
		}
	}
	return nil
}

// remedy is what a tool did to a project.
type remedy struct {
	fixed, introduced, lines int
	broken                   bool
}

func (r remedy) String() string {
	outcome := fmt.Sprintf("%d fixed, %s", r.fixed, text.Count(r.lines, "line"))
	if r.introduced > 0 {
		outcome += fmt.Sprintf(", %d new", r.introduced)
	}
	if r.broken {
		outcome += ", broken"
	}
	return outcome
}

func (b remedyBench) passes(dir string) bool {
	_, err := execute(dir, b.env, false, b.caulk, "sandbox", "run", "--preset", "npm", "--timeout", "5m", "--", "sh", "-c", "npm ci --no-audit && npm test")
	return err == nil
}

func (b remedyBench) findings(dir string) ([]finding.Finding, error) {
	var result scan.Result
	s, err := execute(dir, b.env, true, b.caulk, "scan", ".", "--advisories", b.shared, "--format", "json")
	if err == nil {
		err = json.Unmarshal(s.stdout, &result)
	}
	return result.Findings, err
}

// try runs a tool on a copy of a project.
func (b remedyBench) try(p project, original string, before []finding.Finding, fix func(string, []string) error) (remedy, error) {
	dir, err := os.MkdirTemp(b.scratch, "copy-")
	if err != nil {
		return remedy{}, err
	}
	if err := os.CopyFS(dir, os.DirFS(original)); err != nil {
		return remedy{}, err
	}
	if err := fix(dir, b.env); err != nil {
		return remedy{}, err
	}
	after, err := b.findings(dir)
	if err != nil {
		return remedy{}, err
	}
	lines, err := linesChanged(original, dir)
	return remedy{len(finding.NewSet(after).Without(before)), len(finding.NewSet(before).New(after)), lines, p.hasTests && lines > 0 && !b.passes(dir)}, err
}

// linesChanged counts lines added and lines removed.
func linesChanged(before, after string) (int, error) {
	s, err := execute("", nil, true, "git", "diff", "--no-index", "--numstat", before, after)
	total := 0
	for line := range strings.Lines(string(s.stdout)) {
		var added, removed int
		_, _ = fmt.Sscan(line, &added, &removed) // a binary file has no numbers
		total += added + removed
	}
	return total, err
}
