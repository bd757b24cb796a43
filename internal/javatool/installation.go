// Package javatool finds the host's Java and Maven, and reads how the operator set Maven up.
package javatool

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ErrNoMaven means that Maven cannot run.
var ErrNoMaven = errors.New("mvn and java are not on PATH; install Maven 3 and a JDK")

// JavaHome returns the directory of the Java that Maven would use.
func JavaHome() (string, error) {
	if home := os.Getenv("JAVA_HOME"); filepath.IsAbs(home) {
		if home, err := filepath.EvalSymlinks(home); err == nil {
			return home, nil
		}
	}
	home, err := prefixOf("java")
	return strings.TrimSuffix(home, "/jre"), err
}

// JavaVersion returns that Java's version, such as 17.0.15 or 1.8.0_402, or "".
func JavaVersion() string {
	home, err := JavaHome()
	if err != nil {
		return ""
	}
	release, _ := os.ReadFile(filepath.Join(home, "release"))
	_, version, _ := strings.Cut(string(release), `JAVA_VERSION="`)
	version, _, _ = strings.Cut(version, `"`)
	return version
}

// MavenHome returns the directory of Maven's installation.
func MavenHome() (string, error) {
	prefix, _ := prefixOf("mvn")
	// Homebrew's mvn is a wrapper, and a version manager's is a shim.
	for _, home := range []string{prefix, prefix + "/libexec", os.Getenv("MAVEN_HOME"), os.Getenv("M2_HOME")} {
		if _, err := os.Stat(home + "/bin/m2.conf"); err == nil && filepath.IsAbs(home) {
			return filepath.EvalSymlinks(home)
		}
	}
	return "", ErrNoMaven
}

func prefixOf(program string) (string, error) {
	name, err := exec.LookPath(program)
	if err == nil {
		name, err = filepath.EvalSymlinks(name)
	}
	if err != nil {
		return "", ErrNoMaven
	}
	return filepath.Dir(filepath.Dir(name)), nil
}
