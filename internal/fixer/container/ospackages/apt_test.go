package ospackages

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
)

// The real apt answers the probe, on a root and a repository of the test's own.
func TestWithRealApt(t *testing.T) {
	if _, err := exec.LookPath("apt-get"); err != nil {
		t.Skip("needs apt")
	}
	root := t.TempDir()
	record := func(source, version, more string) string {
		return fmt.Sprintf("Package: bsdutils\nArchitecture: all\nVersion: %s\nSource: util-linux (%s)\nDescription: x\n%s\n\n", version, source, more)
	}
	for name, content := range map[string]string{
		"apt.conf":                    fmt.Sprintf("Dir %q;\nDir::State::status %q;\nAPT::Sandbox::User \"root\";\n", root, root+"/status"),
		"status":                      record("2.38-1", "1:2.38-1", "Status: install ok installed"),
		"repo/Packages":               record("2.38-3", "1:2.38-3+b1", "Filename: a.deb\nSize: 1") + record("2.40-1", "1:2.40-1", "Filename: b.deb\nSize: 2"),
		"etc/apt/sources.list":        "deb [trusted=yes] file:" + root + "/repo ./\n",
		"etc/apt/preferences":         "Package: bsdutils\nPin: version 1:2.40*\nPin-Priority: 1\n",
		"var/lib/apt/lists/partial/x": "",
		"var/cache/apt/x":             "",
	} {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755)
		if err := os.WriteFile(filepath.Join(root, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	s := Subject{
		Path: "Dockerfile", Data: []byte("FROM a\nRUN apt-get update && apt-get install bsdutils=1:2.38-1 absent=1\n"),
		Base: Base{Packages: []finding.Package{{Name: "apt"}, {Name: "bsdutils", Version: "1:2.38-1", Source: "util-linux", SourceVersion: "2.38-1"}}},
		Probe: func(ctx context.Context, _, line string) ([]byte, error) {
			cmd := exec.CommandContext(ctx, "sh", "-c", line)
			cmd.Env = append(cmd.Environ(), "APT_CONFIG="+root+"/apt.conf")
			return cmd.Output()
		},
	}
	var findings []finding.Finding
	for _, fixed := range []string{"2.38-2", "2.40-1"} {
		findings = append(findings, finding.Finding{ID: fixed, Package: "util-linux", Version: "2.38-1", FixedIn: fixed, Image: &finding.InImage{Kind: finding.Deb, Binaries: []string{"bsdutils"}}})
	}
	plan, err := Plan(t.Context(), s, findings)
	if fmt.Sprint(plan.Proposals) != "[[util-linux 2.38-1 → 2.38-3]]" || len(plan.Unfixable) != 1 || !strings.HasSuffix(plan.Unfixable[0].Reason, "have only 2.38-3") {
		t.Fatalf("%+v, %v", plan, err)
	}
	if got, _, err := Apply(t.Context(), s, fixer.Best(plan.Proposals), findings); !strings.HasSuffix(string(got), " bsdutils=1:2.38-3+b1 absent=1\n") {
		t.Errorf("%q, %v", got, err)
	}

	_ = os.RemoveAll(root + "/repo")
	if plan, err := Plan(t.Context(), s, findings); len(plan.Unfixable) != 2 || !strings.Contains(plan.Unfixable[0].Reason, "cannot fetch its package index") {
		t.Errorf("without the repository: %+v, %v", plan, err)
	}
}
