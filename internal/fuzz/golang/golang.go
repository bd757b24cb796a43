// Package golang hunts with Go's own fuzzer, in Fuzz tests and in functions of the go-fuzz style.
package golang

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/gobox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

//go:embed guard.go.txt
var guardSource string

// Language is Go.
type Language struct{}

// Name implements fuzz.Language.
func (Language) Name() string { return "go" }

// VersionCommand implements fuzz.Language.
func (Language) VersionCommand() string { return "go env GOVERSION" }

// Packages implements fuzz.Language.
func (Language) Packages() []string { return gobox.Packages() }

// Detect implements fuzz.Language.
func (Language) Detect(t fuzz.Target) bool { return len(discover(t)) > 0 }

// modulesOf returns the modules with harnesses or, while there are none, that of the scope.
func modulesOf(t fuzz.Target) []string {
	var modules []string
	for _, p := range discover(t) {
		modules = append(modules, p.module)
	}
	if len(modules) == 0 {
		return []string{cmp.Or(moduleOf(t, t.Scope), t.Scope)}
	}
	return slices.Compact(slices.Sorted(slices.Values(modules)))
}

// Open downloads the target's modules in a sandbox of its own, where none of their code runs.
func (Language) Open(ctx context.Context, w fuzz.Workshop, t fuzz.Target, log io.Writer) (*fuzz.Box, error) {
	env, err := gotool.ReadEnv(ctx)
	if err != nil {
		return nil, err
	}
	boxes := gobox.Boxes{Manager: w.Manager, Level: w.Level, Limits: w.Limits, Root: w.Root, Name: t.Name, Go: env, Access: w.Access, LogEgress: w.LogEgress}
	if err := boxes.Access.AddGo(env); err != nil {
		return nil, err
	}
	compiled, err := fetch(ctx, boxes, t, w.Proving, log)
	if err != nil {
		return nil, err
	}
	box, err := boxes.Checker(ctx, "", t.Files.Edits(), len(t.Settings.Setup) > 0)
	if err != nil {
		return nil, err
	}
	if _, err := box.Exec(sandbox.Command{Args: []string{"sh", "-c", `mkdir -p ~/.cache && cp -Rs "$0" ~/.cache/go-build; rm -f ~/.cache/go-build/*.txt`, compiled}}); err != nil {
		box.Close()
		return nil, err
	}
	return &fuzz.Box{Sandbox: box.Sandbox, Online: box.Online}, nil
}

// warmScript compiles, once for each Go release, the part of the standard library that every test needs.
const warmScript = `mkdir -p /tmp/warm && cd /tmp/warm
printf 'module warm\n' >go.mod
printf 'package warm\nfunc F() {}\n' >warm.go
printf 'package warm\nimport (_ "hash/fnv"; "testing")\nfunc FuzzWarm(*testing.F) {}\n' >warm_test.go
[ -e "$GOCACHE.fuzz" ] || { go test -c -vet=off -fuzz=. -o /dev/null; touch "$GOCACHE.fuzz"; }
[ -e "$GOCACHE.test" ] || [ "$0" = false ] || { go test -cover -run=None; go test -run=None; touch "$GOCACHE.test"; }`

// fetch returns the build cache that it filled. No repository's code has written to that.
func fetch(ctx context.Context, boxes gobox.Boxes, t fuzz.Target, proving bool, log io.Writer) (string, error) {
	box, err := boxes.Fetcher(ctx, t.Files)
	if err != nil {
		return "", err
	}
	defer box.Close()
	release := ""
	for _, module := range modulesOf(t) {
		if err := box.Download(log, module, []string{"GOFLAGS=-modcacherw -buildvcs=false -tags=gofuzz"}); err != nil && !sandbox.IsFailure(err) {
			return "", err // for code that does not load, building it says why
		}
		if release, err = box.Version(module, nil); err != nil {
			return "", err
		}
	}
	release, _, _ = strings.Cut(release, " ")
	compiled := path.Join(sandbox.CacheDir, "compiled", fuzz.SafeName(release))
	_, err = box.Exec(sandbox.Command{Args: append(sandbox.Shell(warmScript), fmt.Sprint(proving)), Env: []string{"GOCACHE=" + compiled, "GOTOOLCHAIN=" + release}, Stdout: log})
	return compiled, err
}

// Build makes one program for each package. One that does not compile is passed over, if another does.
func (l Language) Build(box *fuzz.Box, t fuzz.Target, measure bool, log io.Writer) ([]fuzz.Harness, error) {
	var harnesses []fuzz.Harness
	var failure error
	for i, p := range discover(t) {
		program := fmt.Sprintf("%s/go-%d.test", fuzz.OutDir, i)
		built, err := l.buildPackage(box.Sandbox, t, p, program, measure, log)
		if sandbox.IsFailure(err) {
			failure = err
		} else if err != nil {
			return nil, err
		}
		harnesses = append(harnesses, built...)
	}
	if _, err := box.Exec(sandbox.Command{Args: sandbox.Shell("rm -rf ~/.cache/go-build")}); err != nil {
		return nil, err
	}
	return harnesses, failure
}

func (l Language) buildPackage(box *sandbox.Sandbox, t fuzz.Target, p pkg, program string, measure bool, log io.Writer) ([]fuzz.Harness, error) {
	if err := box.Put(withGuard(t, p)); err != nil {
		return nil, err
	}
	compile := func(output string, flags ...string) error {
		if slices.ContainsFunc(p.functions, func(f function) bool { return f.raw }) {
			flags = append(flags, "-tags=gofuzz")
		}
		args := slices.Concat([]string{"go", "test", "-c", "-vet=off", "-o", output}, flags, []string{"./" + tree.Relative(p.module, p.dir)})
		return fuzz.Run(box, "building "+p.dir, sandbox.Command{Args: args, Dir: p.module, Env: t.Env()}, log)
	}
	err := compile(program, "-fuzz=.")
	if err == nil && measure {
		err = compile(program+coverSuffix, "-cover", "-coverpkg=./...")
	}
	if err != nil {
		return nil, err
	}
	listing := text.NewTail(1 << 20)
	dir := path.Join(t.Root(), p.dir)
	if err := fuzz.Run(box, "listing the harnesses of "+p.dir, sandbox.Command{Args: []string{program, "-test.list=^Fuzz"}, Dir: dir, Env: t.Env(), Stdout: listing}, log); err != nil {
		return nil, err
	}
	var harnesses []fuzz.Harness
	var names []string
	for _, f := range p.functions { // build constraints may have left some out
		if slices.Contains(strings.Fields(string(listing.Bytes())), f.entry()) && !slices.Contains(names, f.name) {
			name := strings.TrimPrefix(strings.ReplaceAll(tree.Relative(t.Scope, p.dir), "/", ".")+"."+f.name, "..")
			names = append(names, f.name)
			harnesses = append(harnesses, fuzz.Harness{Name: fuzz.SafeName(name), Language: l.Name(), Program: program, Dir: dir, Env: t.Env(), Source: f.file, Entry: f.entry(), Raw: f.raw})
		}
	}
	words := literals(t, p)
	for i := range harnesses {
		samples := slices.Concat(t.Seeds(names[i], names), t.Tokens(names[i], names), words)
		if harnesses[i].Seeds, err = seedsOf(box, harnesses[i], samples); err != nil {
			return nil, err
		}
		if seeds := harnesses[i].Seeds; len(seeds) > 0 {
			harnesses[i].Shape = shapeOf(seeds[0])
		}
	}
	return harnesses, nil
}

// withGuard returns the edits that put the guard between the fuzzer and a package's harnesses.
func withGuard(t fuzz.Target, p pkg) tree.Edits {
	edits, guards := tree.Edits{}, map[string]string{}
	hasNative := slices.ContainsFunc(p.functions, func(f function) bool { return !f.raw })
	for _, name := range t.Paths(func(name string) bool { return path.Dir(name) == p.dir && isTest(name) }) {
		if !hasNative {
			edits[name] = nil // tests that are not needed cannot then break the build
		} else if source, pkg := guarded(name, t.Text(name)); pkg != "" {
			edits[name], guards[pkg] = tree.NewFile(tree.Regular, []byte(source)), ""
		}
	}
	for _, f := range p.functions {
		wrapper := fmt.Sprintf("\nfunc %s(f *caulktesting.F) { caulkOn(f).Fuzz(func(_ *caulktesting.T, data []byte) { %s(data) }) }\n", f.entry(), f.name)
		if f.raw && !strings.Contains(guards[f.pkg], wrapper) {
			guards[f.pkg] += wrapper
		}
	}
	for pkg, wrappers := range guards {
		edits[path.Join(p.dir, "z"+pkg+"_"+crash.GoGuardFile)] = tree.NewFile(tree.Regular, []byte("package "+pkg+"\n\n"+guardSource+wrappers))
	}
	return edits
}

// seedsOf returns a harness's own seeds, and samples in their shape.
func seedsOf(box *sandbox.Sandbox, h fuzz.Harness, samples [][]byte) ([][]byte, error) {
	dir := "/tmp/caulk/seeds/" + h.Name
	script := `mkdir -p "$CAULK_SEEDS"; "$0" -test.run="^$1\$" -test.timeout=1m; rm -rf "testdata/fuzz/$1"`
	if _, err := box.Exec(sandbox.Command{Args: []string{"sh", "-c", script, h.Program, h.Entry}, Dir: h.Dir, Env: append(slices.Clip(h.Env), "CAULK_SEEDS="+dir)}); err != nil {
		return nil, err
	}
	files, err := box.CollectFrom(dir, tree.Tree{})
	if err != nil {
		return nil, err
	}
	seeds := fuzz.ReadSeeds(files, files.Paths())
	if len(seeds) == 0 {
		return nil, nil
	}
	parts, join := splitEntry(seeds[0])
	for _, sample := range samples {
		if len(parts) > 0 && !strings.HasPrefix(string(sample), header) {
			seeds = append(seeds, join(append([][]byte{sample}, parts[1:]...)))
		}
	}
	return seeds, nil
}

// Tests implements fuzz.Language.
func (Language) Tests(t fuzz.Target, h fuzz.Harness) (dir, line string) {
	return moduleOf(t, path.Dir(h.Source)), "go test -json -count=1 ./..."
}
