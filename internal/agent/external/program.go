package external

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// locate returns the real place of a path, or of a name on PATH.
func locate(program string) (_ string, err error) {
	if !strings.Contains(program, "/") {
		if program, err = exec.LookPath(program); err != nil {
			return "", err
		}
	}
	if program, err = filepath.Abs(program); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(program)
}

// find returns the native program, which is all that the sandbox needs. What npm puts on PATH may only launch it.
func (p product) find(program string) (string, error) {
	advice := fmt.Sprintf("install it with `npm install -g %s`, or set program to its binary for Linux", p.npmPackage)
	launcher, err := locate(cmp.Or(program, p.name))
	if err != nil {
		return "", fmt.Errorf("%s is missing: %w; %s", p.name, err, advice)
	}
	candidates := []string{launcher}
	platform := p.npmPackage + "-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	for dir := filepath.Dir(launcher); dir != filepath.Dir(dir); dir = filepath.Dir(dir) { // as node looks for a package
		found, _ := filepath.Glob(filepath.Join(dir, "node_modules", platform, p.native)) // a path that is no pattern has no match
		candidates = append(candidates, found...)
	}
	for _, candidate := range candidates {
		if binary, err := elf.Open(candidate); err == nil {
			return candidate, binary.Close()
		}
	}
	return "", fmt.Errorf("%s is not %s's binary for Linux, and no %s is beside it; %s", launcher, p.name, platform, advice)
}
