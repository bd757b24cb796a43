//go:build full

package build_test

import (
	"os/exec"
	"testing"

	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/image/imagetest"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/vm"
)

// apt drops to a user of its own, and curl needs the preset's address and the host's authorities.
func TestRealAPTAndAnIndexOverTLS(t *testing.T) {
	atEachLevel(t, func(l *lab) {
		debian, err := imagetest.Debian(l.Context(), false)
		must(l.T, err)
		l.push("library/debian:12", debian)
		l.Presets = &preset.Source{}
		built := l.build(l.source(`FROM debian:12
RUN apt-get update && apt-get install -y --no-install-recommends curl && useradd -m -u 1500 app
USER app
RUN curl -fsSL -o /dev/null -w '%{http_code}' "${PIP_INDEX_URL%/}/pip/" >/home/app/status
`), plain, nil)
		l.expect(built, map[string]string{"home/app/status": "1500 644 200"})
	})
}

// TestWithADaemon holds Docker, in a virtual machine, to what buildah is held to.
func TestWithADaemon(t *testing.T) {
	if _, err := exec.LookPath(vm.QEMUProgram); err != nil {
		t.Skip(err)
	}
	levels, kits = []sandbox.Level{sandbox.MicroVM}, t.TempDir()
	defer func() { levels, kits = sandbox.ContainerLevels(), "" }()
	for name, test := range map[string]func(*testing.T){
		"stages": TestAMultiStageBuild, "pins": TestPinsReplayABuildAndPlatformsChoose, "language": TestBuildKitsLanguageBuilds, "failures": TestFailuresSayWhoseTheyAre,
		"modules": TestABuildReadsDownloadedModules, "probe": TestProbe, "confinement": TestABuildHasNoLoginNoOtherHostAndLeavesNothing,
	} {
		t.Run(name, test)
	}
}
