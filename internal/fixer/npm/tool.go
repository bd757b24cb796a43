package npm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// tool is the package manager of one project, and the shell lines that drive it.
type tool struct {
	name string
	// source and version say what to install from the registry. They are empty for the host's npm.
	source, version string
	// lockfile is empty if the project has none.
	lockfile string
	// flags make the tool see the lockfile as its writer did.
	flags []string
	// berry is the major version of Yarn 2 and later.
	berry               int
	isNPM6, legacyPeers bool
}

const berrySource = "@yarnpkg/cli-dist"

func toolFor(files tree.Tree, lock *npm.Lock) tool {
	t := tool{name: lock.Tool}
	if npm.IsLockfile(lock.File) {
		t.lockfile = tree.Relative(lock.Dir, lock.File)
	}
	root := lock.Members[0].Package
	if name, version := root.Manager(); name == t.name && npm.IsVersion(version) {
		t.version = version
	} else if version := root.JSON.Get("volta." + t.name).Str; npm.IsVersion(version) {
		t.version = version
	}
	switch t.name {
	case npm.NPM:
		t.chooseNPM(lock)
	case npm.PNPM:
		t.choosePNPM(files, lock)
	default:
		t.chooseYarn(files, lock)
	}
	if t.version != "" {
		t.source = cmp.Or(t.source, t.name)
	}
	return t
}

func (t tool) major() int {
	major, _, _ := strings.Cut(t.version, ".")
	number, _ := strconv.Atoi(major)
	return number
}

func (t *tool) chooseNPM(lock *npm.Lock) {
	if t.isNPM6 = t.lockfile != "" && lock.Format == "1"; t.isNPM6 && (t.version == "" || t.major() > 6) {
		t.version = "6"
	}
	// Only this flag lets npm write a lockfile with a peer that is not met.
	for _, node := range lock.Packages {
		t.legacyPeers = t.legacyPeers || slices.ContainsFunc(node.Edges, func(e *npm.Edge) bool { return isUnmetPeer(lock, e) })
	}
	if t.legacyPeers {
		t.flags = []string{"--legacy-peer-deps"}
	}
}

func isUnmetPeer(lock *npm.Lock, e *npm.Edge) bool {
	if e.Section != npm.Peer || e.From.Bundled || slices.ContainsFunc(lock.Overrides, func(o npm.Override) bool { return o.Name == e.Alias }) {
		return false
	}
	if e.To == nil {
		return !e.Optional
	}
	spec := npm.ParseSpec(e.Alias, e.Spec)
	return e.To.Published && spec.FromRegistry() && spec.Range != "*" && !spec.Allows(e.To.Version)
}

func (t *tool) choosePNPM(files tree.Tree, lock *npm.Lock) {
	implied := cmp.Or(map[string]string{"5.1": "5", "5.2": "5", "5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8"}[lock.Format], "10")
	if implied == "10" && wasPNPM9(lock) {
		implied = "9"
	}
	t.version = cmp.Or(t.version, implied)
	// Earlier releases of these lines cannot download anything on Node.js 20 and later.
	if working := map[int]string{7: "7.33.7", 8: "8.3.1"}[t.major()]; working != "" && npm.IsVersion(t.version) && compare(t.version, working) < 0 {
		t.version = working
	}
	t.flags = []string{"--config.strict-peer-dependencies=false"}
	for setting, flag := range map[string]string{"autoInstallPeers": "auto-install-peers", "excludeLinksFromLockfile": "exclude-links-from-lockfile"} {
		for _, value := range []string{"true", "false"} {
			if strings.Contains(lock.Text, "\n  "+setting+": "+value+"\n") {
				t.flags = append(t.flags, "--config."+flag+"="+value)
			}
		}
	}
	// Hooks that shaped the lockfile must run again, or it would be made anew without them.
	if !strings.Contains(lock.Text, "\npnpmfileChecksum:") && (strings.HasPrefix(lock.Format, "9") || files.File(lock.Path(".pnpmfile.cjs")) == nil) {
		t.flags = append(t.flags, "--ignore-pnpmfile")
	}
	slices.Sort(t.flags)
}

// wasPNPM9 tells two writers of one format apart, by their checksums or by the project's word.
func wasPNPM9(lock *npm.Lock) bool {
	head, _, _ := strings.Cut(lock.Text, "\nimporters:")
	for line := range strings.Lines(head) {
		name, sum, _ := strings.Cut(strings.TrimSpace(line), ": ")
		if name == "hash" || strings.HasSuffix(name, "Checksum") {
			return len(sum) <= 32
		}
	}
	engine := npm.Spec{Range: lock.Members[0].Package.JSON.Get("engines.pnpm").Str}
	return engine.Range != "" && !overlap(engine.Range, "10")
}

func (t *tool) chooseYarn(files tree.Tree, lock *npm.Lock) {
	if t.lockfile != "" && !lock.IsBerry() || t.lockfile == "" && t.major() < 2 {
		if t.major() != 1 {
			t.version = "1"
		}
		return
	}
	if t.major() < 2 {
		t.version = cmp.Or(map[string]string{"4": "2", "5": "3.1", "6": "3", "7": "4.0.0-rc.42", "8": "4.13", "9": "4.14"}[lock.Format], "4")
	}
	t.source, t.berry = berrySource, t.major()
	data, _ := manifest.ReadFile(files, lock.Path(npm.YarnSettings))
	if settings, err := npm.ParseYAML(npm.YarnSettings, string(data)); err == nil && files.File(lock.Path(npm.Child(settings, "yarnPath").Value)) != nil {
		t.source, t.version = npm.Yarn, "1" // which hands over to the project's own copy
	}
}

// setup installs the tool, first on PATH.
func (t tool) setup() string {
	if t.source == "" {
		return "true"
	}
	return "install-node-tool " + text.ShellCommand([]string{t.name, t.source + "@" + t.version})
}

func (t tool) command(words ...string) string {
	line := text.ShellCommand(slices.Concat([]string{t.name}, words, t.flags))
	if t.name == npm.Yarn && t.berry == 0 {
		line = `YARN_REGISTRY="$npm_config_registry" ` + line
	}
	if t.lockfile == "" || t.berry > 0 {
		return line
	}
	return "use-own-registries " + t.lockfile + " && " + line
}

// resolve updates the lockfile, and installs as little as the tool allows.
func (t tool) resolve() string {
	switch {
	case t.name == npm.NPM:
		return t.command("install", "--package-lock-only", "--package-lock", "--ignore-scripts", "--loglevel=error")
	case t.name == npm.PNPM:
		return t.command("install", "--lockfile-only", "--no-frozen-lockfile", "--ignore-scripts")
	case t.berry == 2:
		return t.command("install", "--no-immutable", "--skip-builds")
	case t.berry > 2:
		return t.command("install", "--no-immutable", "--mode=update-lockfile")
	}
	// Yarn 1 always installs, but Plug'n'Play spares it the copying.
	return "export YARN_PLUGNPLAY_OVERRIDE=1; " + t.command("install", "--ignore-scripts", "--non-interactive", "--silent")
}

// install fails if the lockfile does not agree with the manifests, and runs no script.
func (t tool) install() string {
	frozen := func(flag string) string {
		if t.lockfile == "" {
			return "--no-" + flag
		}
		return "--" + flag
	}
	switch {
	case t.name == npm.NPM && t.lockfile == "":
		return t.command("install", "--no-package-lock", "--ignore-scripts", "--loglevel=error")
	case t.name == npm.NPM:
		ci := t.command("ci", "--ignore-scripts", "--loglevel=error")
		if t.isNPM6 { // its ci, unlike its install, cannot read a byte order mark
			return `sed -i "1s/^$(printf '\357\273\277')//" package.json ` + t.lockfile + " && " + ci
		}
		return ci
	case t.name == npm.PNPM:
		return t.command("install", frozen("frozen-lockfile"), "--ignore-scripts", "--loglevel=error")
	case t.berry == 2:
		return t.command("install", frozen("immutable"), "--skip-builds")
	case t.berry > 2:
		return t.command("install", frozen("immutable"), "--mode=skip-build")
	case t.lockfile == "":
		return t.command("install", "--no-lockfile", "--ignore-scripts", "--non-interactive", "--silent")
	}
	return t.command("install", "--frozen-lockfile", "--ignore-scripts", "--non-interactive", "--silent")
}
