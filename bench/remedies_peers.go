package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/disk"
)

// peer changes the project in a directory.
type peer struct {
	title string
	fix   func(dir string, env []string) error
}

func running(command ...string) func(string, []string) error {
	return func(dir string, env []string) error {
		_, err := execute(dir, env, true, command...)
		return err
	}
}

// osvFix reads versions from the registry, as caulk does, not from deps.dev.
func osvFix(strategy string, files ...string) peer {
	command := []string{"osv-scanner", "fix", "--offline-vulnerabilities", "--data-source", "native", "--strategy", strategy}
	return peer{"`osv-scanner fix` (" + strategy + ")", running(append(command, files...)...)}
}

var npmAuditFix = peer{"`npm audit fix`", func(dir string, env []string) error {
	s, err := execute(dir, env, true, "npm", "audit", "fix", "--package-lock-only", "--json")
	// npm exits with 1 both when findings remain and when the registry has no audit service.
	var failure struct{ Error json.RawMessage }
	if json.Unmarshal(s.stdout, &failure) == nil && failure.Error != nil {
		return errors.New("the registry has no audit service")
	}
	return err
}}

type renovateReport struct {
	Repositories map[string]struct {
		PackageFiles map[string][]struct {
			PackageFile string
			Deps        []struct {
				DepType, DepName string
				Updates          []struct{ Bucket, NewVersion, NewValue string }
			}
		}
	}
}

// renovate's local mode only says what it would propose, so npm makes those changes, as it does for Renovate.
func renovate(title string, majors bool) peer {
	return peer{title, func(dir string, env []string) error {
		report, err := askRenovate(dir, env)
		if err != nil {
			return err
		}
		var versions, ranges []string
		for _, file := range report.Repositories["local"].PackageFiles["npm"] {
			for _, dep := range file.Deps {
				if file.PackageFile != "package.json" || !strings.HasSuffix(strings.ToLower(dep.DepType), "dependencies") {
					continue
				}
				last := -1
				for i, update := range dep.Updates {
					if majors || update.Bucket != "major" {
						last = i
					}
				}
				if last >= 0 {
					versions = append(versions, dep.DepName+"@"+dep.Updates[last].NewVersion)
					ranges = append(ranges, fmt.Sprintf("%s[%s]=%s", dep.DepType, dep.DepName, dep.Updates[last].NewValue))
				}
			}
		}
		if len(versions) == 0 {
			return errors.New("it proposed nothing")
		}
		// Its pull requests are opened whether or not peer dependencies agree.
		if err := lockNpm(dir, env, append(versions, "--force")...); err != nil {
			return err
		}
		if _, err := execute(dir, env, false, append([]string{"npm", "pkg", "set"}, ranges...)...); err != nil {
			return err
		}
		return lockNpm(dir, env, "--force")
	}}
}

func askRenovate(dir string, env []string) (report renovateReport, _ error) {
	registry, err := execute(dir, env, false, "npm", "config", "get", "registry")
	if err != nil {
		return report, err
	}
	own := dir + "-renovate"
	file := filepath.Join(own, "report.json")
	_, err = execute(dir, append(env, "RENOVATE_NPMRC=registry="+string(registry.stdout)), false, "renovate", "--platform=local", "--onboarding=false", "--require-config=ignored",
		"--enabled-managers=npm", "--base-dir="+own, "--report-type=file", "--report-path="+file)
	if err == nil {
		err = disk.ReadJSON(file, &report)
	}
	return report, err
}
