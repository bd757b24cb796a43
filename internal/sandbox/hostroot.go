package sandbox

import (
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

// The host root is built from lists of what to show, so that nothing else is.
var (
	systemDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"}
	// Directories of /etc that programs in /usr link into or cannot start without.
	systemSettings = []string{
		"/etc/alternatives", "/etc/ssl/certs", "/etc/pki/ca-trust", "/etc/pki/tls/certs",
		"/etc/ca-certificates/extracted", "/etc/java-*",
	}
	systemFiles   = []string{"ld.so.cache", "os-release", "protocols", "services", "mime.types", "debian_version"}
	systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}
	// Tools installed under a prefix keep their settings, logins included, here.
	hiddenDirs  = []string{"/usr/local/etc", "/usr/local/var"}
	hiddenFiles = []string{
		"/usr/share/*maven*/conf/settings*.xml", "/usr/local/*maven*/conf/settings*.xml", "/usr/local/*maven*/*/conf/settings*.xml",
		"/usr/share/java/*maven*/conf/settings*.xml", "/usr/local/*/*/maven/*/conf/settings*.xml", "/usr/local/*/etc/npmrc",
		"/usr/etc/npmrc", "/usr/pip.conf", "/usr/local/pip.conf",
	}
)

// GateBundle is where a sandbox has its authorities, if its gate ends TLS.
const GateBundle = wire.GateBundle

const (
	caBundleInGuest = "/etc/host-ca-bundle.pem"
	systemPath      = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// addHostSystem shows the host's system directories, and none of its settings but the listed ones.
func (v *view) addHostSystem() {
	maps.Copy(v.Files, identityFiles(wire.UserID, wire.UserID))
	for _, dir := range systemDirs {
		if target, err := os.Readlink(dir); err == nil {
			v.Links[dir] = target
		} else {
			v.show(dir, dir)
		}
	}
	for _, pattern := range systemSettings {
		dirs, _ := filepath.Glob(pattern)
		for _, dir := range dirs {
			v.show(dir, dir)
		}
	}
	for _, name := range systemFiles {
		if data, err := os.ReadFile("/etc/" + name); err == nil {
			v.Files["/etc/"+name] = data
		}
	}
	v.Links["/etc/localtime"] = "/usr/share/zoneinfo/UTC"
}

func isSystemPath(name string) bool {
	return slices.ContainsFunc(systemDirs, func(dir string) bool { return strings.HasPrefix(name, dir+"/") })
}

// addCABundle makes the sandbox trust the authorities that the host trusts.
func (v *view) addCABundle() {
	bundle := hostBundle()
	if bundle == "" || v.onHost && os.Getenv("SSL_CERT_FILE") == "" {
		return
	}
	if !v.onHost || !strings.HasPrefix(bundle, "/etc/ssl/certs/") {
		data, err := os.ReadFile(bundle)
		if err != nil {
			return
		}
		bundle = v.placeFor(caBundleInGuest)
		v.Files[bundle] = certificatesIn(data)
	}
	v.env = append(v.env, bundleEnv(bundle)...)
}

func hostBundle() string {
	bundle := os.Getenv("SSL_CERT_FILE")
	if i := slices.IndexFunc(systemBundles, func(name string) bool { _, err := os.Stat(name); return err == nil }); bundle == "" && i >= 0 {
		return systemBundles[i]
	}
	return bundle
}

// hostAuthorities includes the system's, since SSL_CERT_FILE may hold only a company's own.
func hostAuthorities() (certificates []byte) {
	for _, name := range slices.Compact(append([]string{os.Getenv("SSL_CERT_FILE")}, systemBundles...)) {
		data, _ := os.ReadFile(name)
		certificates = append(certificates, certificatesIn(data)...)
	}
	return certificates
}

func bundleEnv(bundle string) (env []string) {
	for name := range strings.FieldsSeq("SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO") {
		env = append(env, name+"="+bundle)
	}
	return env
}

// addOwnFiles mounts files from the sandbox's own directory: those of a root
// are kept for the next sandbox, and cannot cover the host's.
func (s *Sandbox) addOwnFiles(root *driver.Root) error {
	files := map[string][]byte{}
	if s.spec.Root.IsHost() {
		files = blankSettings()
	}
	if s.manager.usesEngine(s.spec.Level) { // it maps no user, and would put in files of its own
		maps.Copy(files, identityFiles(driver.Owner()))
	}
	if s.spec.Gate != nil {
		authority, err := s.spec.Gate.Authority()
		if err != nil {
			return err
		}
		if authority != nil {
			files[GateBundle] = append(hostAuthorities(), authority...)
			// A repository's .npmrc may name a cafile, and npm then trusts nothing else.
			s.env = slices.Concat(s.env, bundleEnv(GateBundle), []string{"npm_config_cafile=" + GateBundle})
		}
	}
	for i, target := range slices.Sorted(maps.Keys(files)) {
		source := filepath.Join(s.dir, fmt.Sprint("file-", i))
		if err := errors.Join(os.WriteFile(source, files[target], 0o600), os.Chmod(source, 0o644)); err != nil { //nolint:gosec // the guest is another user
			return err
		}
		root.Mounts = append(root.Mounts, driver.Mount{Source: source, Target: target})
	}
	return nil
}

// blankSettings returns what stands in for the hiddenFiles that exist.
func blankSettings() map[string][]byte {
	files := map[string][]byte{}
	for _, pattern := range hiddenFiles {
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			name, err := filepath.EvalSymlinks(name)
			if err != nil || !isSystemPath(name) || slices.ContainsFunc(hiddenDirs, func(dir string) bool { return strings.HasPrefix(name, dir+"/") }) {
				continue
			}
			if files[name] = nil; path.Ext(name) == ".xml" {
				files[name] = []byte("<settings/>\n") // Maven refuses an empty file
			}
		}
	}
	return files
}

// certificatesIn drops any private key that shares the bundle's file.
func certificatesIn(bundle []byte) []byte {
	var certificates []byte
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}

func identityFiles(uid, gid int) map[string][]byte {
	return map[string][]byte{
		"/etc/passwd":        fmt.Appendf(nil, "root:x:0:0::/:/bin/sh\ncaulk:x:%d:%d::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", uid, gid, wire.HomeDir),
		"/etc/group":         fmt.Appendf(nil, "root:x:0:\ncaulk:x:%d:\nnogroup:x:65534:\n", gid),
		"/etc/hostname":      []byte("sandbox\n"),
		"/etc/hosts":         []byte("127.0.0.1 localhost sandbox\n::1 localhost\n"),
		"/etc/resolv.conf":   []byte("nameserver 127.0.0.1\n"),
		"/etc/nsswitch.conf": []byte("passwd: files\ngroup: files\nhosts: files dns\n"),
	}
}

// covering returns mounts that lay the empty directory over hiddenDirs.
func covering(empty string) []driver.Mount {
	var mounts []driver.Mount
	for _, dir := range hiddenDirs {
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			mounts = append(mounts, driver.Mount{Source: empty, Target: dir})
		}
	}
	return mounts
}
