// Package maven raises versions in Maven's POMs.
package maven

import (
	"context"
	_ "embed"
	"path/filepath"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/javatool"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/toolbox"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/maven"
	"github.com/caulk-project/caulk/internal/tree"
)

//go:embed fetch.sh
var fetchScript []byte

// testCommand names every test. A red one must not keep later modules from
// being tested, so Maven is told to go on, and its reports give the status.
const testCommand = `mvn -B -o -Dmaven.test.failure.ignore -Dsurefire.reportFormat=plain -Dsurefire.useFile=false test && ` +
	`! find . -path '*/target/surefire-reports/TEST-*.xml' -exec grep -lE '<(failure|error)[ />]' {} + | grep .`

// Manager implements language.Manager.
type Manager struct {
	Reader maven.Reader
}

// Needs implements language.Manager.
func (Manager) Needs(context.Context, tree.Tree, manifest.Project) (toolbox.Needs, error) {
	java, err := javatool.JavaHome()
	if err != nil {
		return toolbox.Needs{}, fault.Input("%v", err)
	}
	home, err := javatool.MavenHome()
	if err != nil {
		return toolbox.Needs{}, fault.Input("%v", err)
	}
	toolchains := []sandbox.Toolchain{
		{Prefix: java, Parts: []string{"bin", "lib", "conf", "jre", "jmods", "include", "release"}},
		{Prefix: home, Parts: []string{"bin", "boot", "lib", "conf/logging"}},
	}
	// Distributions link these into /etc, where they lie beside the host's settings.xml.
	for _, part := range []string{"bin/m2.conf", "conf/logging"} {
		if target, err := filepath.EvalSymlinks(filepath.Join(home, part)); err == nil && !tree.Within(target, home) {
			if toolchains[len(toolchains)-1].Prefix != filepath.Dir(target) {
				toolchains = append(toolchains, sandbox.Toolchain{Prefix: filepath.Dir(target)})
			}
			last := &toolchains[len(toolchains)-1]
			last.Parts = append(last.Parts, filepath.Base(target))
		}
	}
	return toolbox.Needs{
		Presets: []string{"maven"}, Toolchains: toolchains,
		// Maven's own runs are too short to gain from the optimising compiler.
		Env:  []string{"MAVEN_OPTS=-Duser.home=" + toolbox.HomeDir + " -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"},
		Home: tree.Edits{".m2/fetch.sh": tree.NewFile(tree.Regular, fetchScript)},
	}, nil
}

// Checks implements language.Manager.
func (Manager) Checks(_ tree.Tree, project manifest.Project) proof.Project {
	return proof.Project{Dir: project.Dir, Tool: project.Tool, Install: "sh ~/.m2/fetch.sh", Build: "mvn -B -o -q test-compile", Test: testCommand}
}
