package ospackages

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
)

// manager is one package manager's dialect. In its shell lines, NAMES stands for packages.
type manager struct {
	name string
	kind finding.Kind
	// packages are those that provide it, and programs its commands.
	packages, programs []string
	// valued are the options that take a value, and astray those with which a call does not change the image's own packages as usual.
	valued, astray     string
	installs, upgrades []string
	// installUpgrades means that to install a package again is to upgrade it.
	installUpgrades bool
	// refresh fetches the index, and query prints what read reads.
	refresh, query string
	read           func(output string, order advisory.Order) map[string]offer
	// upgrade is a RUN of its own, and clean what ends it.
	upgrade, clean string
}

// managers returns them in the order of preference.
func managers() []manager {
	rpm := func(name, verb string, packages ...string) manager {
		return manager{
			name: name, kind: finding.RPM, packages: append(packages, name), programs: append(packages, name),
			valued:   "-c -d -e -x --config --setopt --enablerepo --disablerepo --repo --exclude --installroot --releasever --repofrompath --advisory --cve",
			astray:   "--installroot --downloadonly --enablerepo --disablerepo --repo --repofrompath --releasever --security --advisory --cve",
			installs: []string{"install", "in"}, upgrades: []string{"upgrade", "update", "up"},
			refresh: name + " -y makecache", query: name + " -y list --showduplicates NAMES", read: readList,
			upgrade: name + " " + verb + " -y NAMES", clean: name + " clean all",
		}
	}
	microdnf := rpm("microdnf", "update")
	microdnf.refresh, microdnf.query, microdnf.read = "microdnf repoquery rpm", "microdnf repoquery NAMES", readRepoquery
	return []manager{
		{
			name: "apt-get", kind: finding.Deb, packages: []string{"apt"}, programs: []string{"apt-get", "apt"},
			valued:   "-o -t -c --option --target-release --default-release --config-file",
			astray:   "-t --target-release --default-release -d --download-only -s --simulate --dry-run --no-upgrade --print-uris",
			installs: []string{"install"}, installUpgrades: true,
			refresh: "apt-get -qq -o APT::Update::Error-Mode=any update",
			query:   "apt-cache show NAMES; apt-cache show --no-all-versions NAMES", read: readRecords,
			upgrade: "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends --only-upgrade NAMES",
			clean:   "rm -rf /var/lib/apt/lists/*",
		},
		{
			name: "apk", kind: finding.APK, packages: []string{"apk-tools"}, programs: []string{"apk"},
			valued:   "-t -X -p --virtual --repository --root --arch --cache-dir --keys-dir --repositories-file --wait",
			astray:   "-X --repository --repositories-file -p --root -s --simulate --no-network",
			installs: []string{"add"}, upgrades: []string{"upgrade"},
			refresh: "apk update", query: "apk policy NAMES", read: readPolicy,
			upgrade: "apk add --no-cache NAMES",
		},
		rpm("dnf", "upgrade", "dnf5"), microdnf, rpm("tdnf", "update"), rpm("yum", "update"),
		{
			name: "zypper", kind: finding.RPM, packages: []string{"zypper"}, programs: []string{"zypper"},
			valued:   "-t -r -R -c --type --repo --from --root --installroot --config",
			astray:   "-t --type -r --repo --from -R --root --installroot -d --download-only -D --dry-run",
			installs: []string{"install", "in"}, upgrades: []string{"update", "up"}, installUpgrades: true,
			refresh: "zypper -n refresh", query: "zypper -n search --details --match-exact --type package NAMES", read: readTable,
			upgrade: "zypper -n update NAMES", clean: "zypper clean --all",
		},
	}
}

func managerOf(packages []finding.Package) manager {
	for _, m := range managers() {
		if slices.ContainsFunc(packages, func(p finding.Package) bool { return isOS(p) && slices.Contains(m.packages, p.Name) }) {
			return m
		}
	}
	return manager{}
}

func isOS(p finding.Package) bool { return p.Image == nil || p.Image.Kind.IsOS() }

func (m manager) order(a, b string) int {
	return advisory.OrderOf(map[finding.Kind]string{finding.Deb: "Debian", finding.APK: "Alpine", finding.RPM: "Red Hat"}[m.kind])(a, b)
}

func withNames(line string, names []string) string {
	return strings.ReplaceAll(line, "NAMES", strings.Join(names, " "))
}
