package dockerfile

import (
	"strings"
)

// machine is what a platform's programs call its processor.
type machine struct{ platform, uname, dpkg, apk string }

func machines() []machine {
	return []machine{
		{"linux/amd64", "x86_64", "amd64", "x86_64"},
		{"linux/arm64", "aarch64", "arm64", "aarch64"},
		{"linux/arm/v7", "armv7l", "armhf", "armv7"},
		{"linux/arm/v6", "armv6l", "armel", "armhf"},
		{"linux/386", "i686", "i386", "x86"},
		{"linux/ppc64le", "ppc64le", "ppc64el", "ppc64le"},
		{"linux/s390x", "s390x", "s390x", "s390x"},
		{"linux/riscv64", "riscv64", "riscv64", "riscv64"},
		{"linux/mips64le", "mips64", "mips64el", "mips64el"},
		{"linux/loong64", "loongarch64", "loong64", "loongarch64"},
	}
}

// Platforms returns those for which Commands knows what uname and its like answer.
func Platforms() []string {
	var platforms []string
	for _, m := range machines() {
		platforms = append(platforms, m.platform)
	}
	return platforms
}

func machineOf(platform string) machine {
	for _, m := range machines() {
		if strings.HasPrefix(platform+"/", m.platform+"/") || strings.HasPrefix(m.platform, platform+"/") {
			return m
		}
	}
	return machine{"linux/" + Unknown, Unknown, Unknown, Unknown}
}

func (m machine) goArch() string { return strings.Split(m.platform, "/")[1] }

// Processors returns what Go, dpkg, uname and apk call a platform's processor.
func Processors(platform string) []string {
	m := machineOf(platform)
	return []string{m.goArch(), m.dpkg, m.uname, m.apk}
}

// answer returns what a command that asks about the machine prints.
func (m machine) answer(line string) (string, bool) {
	switch line {
	case "uname -m", "uname -p", "uname -i", "uname --machine", "arch", "rpm --eval %{_arch}", "rpm -E %{_arch}":
		return m.uname, true
	case "uname", "uname -s":
		return "Linux", true
	case "dpkg --print-architecture":
		return m.dpkg, true
	case "apk --print-arch", "cat /etc/apk/arch":
		return m.apk, true
	case "go env GOARCH":
		return m.goArch(), true
	case "go env GOOS":
		return "linux", true
	}
	return "", false
}
