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
	for _, p := range vulnerableProjects() {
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
	ours, err := b.try(original, before, []string{b.caulk, "fix", ".", "--advisories", b.shared, "--apply"})
	if err != nil {
		return err
	}
	for _, peer := range p.peers {
		theirs, err := b.try(original, before, peer.command)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			theirs = "could not run"
		}
		fmt.Printf("| %s, %s, against %s | %s | %s | | no fewer fixed |\n", p.title, text.Count(len(before), "finding"), peer.title, ours, theirs)
	}
	return nil
}

func (b remedyBench) findings(dir string) ([]finding.Finding, error) {
	var result scan.Result
	s, err := execute(dir, b.env, true, b.caulk, "scan", ".", "--advisories", b.shared, "--format", "json")
	if err == nil {
		err = json.Unmarshal(s.stdout, &result)
	}
	return result.Findings, err
}

// try runs a tool on a copy of a project, and describes what it did.
func (b remedyBench) try(original string, before []finding.Finding, command []string) (string, error) {
	dir, err := os.MkdirTemp(b.scratch, "copy-")
	if err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, os.DirFS(original)); err != nil {
		return "", err
	}
	s, err := execute(dir, b.env, true, command...)
	if err != nil {
		return "", err
	}
	// npm exits with 1 both when findings remain and when the registry has no audit service.
	var failure struct{ Error json.RawMessage }
	if json.Unmarshal(s.stdout, &failure) == nil && failure.Error != nil {
		return "", fmt.Errorf("%s: %s", strings.Join(command, " "), text.Shorten(text.Line(string(s.stdout)), 300))
	}
	after, err := b.findings(dir)
	if err != nil {
		return "", err
	}
	lines, err := linesChanged(original, dir)
	outcome := fmt.Sprintf("%d fixed, %s", len(finding.NewSet(after).Without(before)), text.Count(lines, "line"))
	if added := len(finding.NewSet(before).New(after)); added > 0 {
		outcome += fmt.Sprintf(", %d new", added)
	}
	return outcome, err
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
