package doctor

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/fuzz/clang"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const probeBuild = `echo 'int LLVMFuzzerTestOneInput(const char *data, unsigned long size) { return ((volatile char *)data)[size]; }' >probe.c
$CC $CFLAGS $LIB_FUZZING_ENGINE probe.c -o $OUT/probe
test -e ~/.caulk/bin/llvm-cov`

// checkClang builds a harness with a bug, and sees that the sanitizer names it.
func (d Doctor) checkClang(ctx context.Context) Check {
	check := Check{Name: "clang"}
	level := d.Levels[len(d.Levels)-1]
	if _, err := d.Manager.FindEngine(level); err != nil {
		level = sandbox.Container
	}
	version, err := d.findPlantedBug(ctx, level)
	if err != nil {
		check.Detail, _, _ = strings.Cut(err.Error(), "\n")
		check = withInstall(check, systemPackages("clang llvm libclang-rt-dev binutils", "clang llvm compiler-rt binutils"))
		check.Remedy = strings.Replace(check.Remedy, "--install`", "--install --with clang`", 1)
		return check
	}
	check.OK, check.Detail = true, version+"; libFuzzer and ASan work at "+string(level)+" level"
	return check
}

func (d Doctor) findPlantedBug(ctx context.Context, level sandbox.Level) (version string, err error) {
	language, target := clang.Language{}, fuzz.Target{Scope: ".", Name: "probe", Settings: config.Project{Fuzz: config.Fuzz{Build: []string{probeBuild}}}}
	box, err := language.Open(ctx, fuzz.Workshop{Manager: d.Manager, Level: level, Limits: sandbox.Limits{Timeout: 2 * time.Minute}}, target, io.Discard)
	if err != nil {
		return "", err
	}
	defer box.Close()
	harnesses, err := language.Build(box, target, true, io.Discard)
	if err != nil {
		return "", err
	}
	outcomes, err := fuzz.Replay(box.Sandbox, language, &fuzz.Symbols{}, harnesses[0], [][]byte{{0}})
	if err != nil {
		return "", err
	}
	if reports := outcomes[0].Reports; len(reports) == 0 || len(reports[0].Stack) == 0 || reports[0].Stack[0].Line == 0 {
		return "", sandbox.Failure{What: "finding a planted overflow", Output: "the sanitizer gave no report with symbols"}
	}
	return fuzz.ToolchainOf(box.Sandbox, language, target), nil
}
