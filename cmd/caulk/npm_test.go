package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/caulk-project/caulk/internal/scan/npm"
	"github.com/caulk-project/caulk/internal/tree"
)

// hostnpm gives a script, which has a home of its own, this machine's npm registry.
func (commands) Hostnpm(ts *testscript.TestScript, _ bool, _ []string) {
	registry, err := exec.Command("npm", "config", "get", "registry").Output()
	ts.Check(err)
	for name, value := range map[string]string{
		"npm_config_registry": strings.TrimSpace(string(registry)), "NODE_EXTRA_CA_CERTS": os.Getenv("NODE_EXTRA_CA_CERTS"),
		"npm_config_audit": "false", "npm_config_fund": "false", "npm_config_update_notifier": "false", "YARN_ENABLE_TELEMETRY": "0",
	} {
		ts.Setenv(name, value)
	}
}

// npmregistry [TOKEN] serves what npmpublish has published, as the scope @test and at $NPM.
func (commands) Npmregistry(ts *testscript.TestScript, _ bool, args []string) {
	dir := filepath.Join(ts.Getenv("WORK"), ".npm")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, err := os.ReadFile(filepath.Join(dir, path.Base(r.URL.Path)))
		switch {
		case len(args) > 0 && r.Header.Get("Authorization") != "Bearer "+args[0]:
			http.Error(w, `{"error":"no login"}`, http.StatusUnauthorized)
		case err != nil:
			http.Error(w, `{"error":"not found"}`, http.StatusNotFound)
		default:
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(data)
		}
	}))
	ts.Defer(server.Close)
	ts.Setenv("NPM", server.URL)
	npmrc, token := "@test:registry="+server.URL+"/\n", strings.Join(args, "")
	if token != "" {
		npmrc += strings.TrimPrefix(server.URL, "http:") + "/:_authToken=" + token + "\nalways-auth=true\n"
	}
	yarnrc := fmt.Sprintf("npmScopes: {test: {npmRegistryServer: %q, npmAuthToken: %q}}\nunsafeHttpWhitelist: [127.0.0.1]\n", server.URL, token)
	ts.Check(errors.Join(writeFile(filepath.Join(ts.Getenv("HOME"), ".npmrc"), []byte(npmrc)), writeFile(filepath.Join(ts.Getenv("HOME"), ".yarnrc.yml"), []byte(yarnrc))))
}

type npmRelease struct {
	Name       string            `json:"name"`
	Version    string            `json:"version"`
	Needs      map[string]string `json:"dependencies,omitempty"`
	Peers      map[string]string `json:"peerDependencies,omitempty"`
	Bundled    []string          `json:"bundleDependencies,omitempty"`
	Scripts    map[string]string `json:"scripts,omitempty"`
	Deprecated string            `json:"deprecated,omitempty"`
	Dist       map[string]string `json:"dist,omitempty"`
}

// npmpublish [FLAGS] NAME VERSION... publishes versions of @test/NAME. The last is the latest.
func (commands) Npmpublish(ts *testscript.TestScript, _ bool, args []string) {
	release := npmRelease{Needs: map[string]string{}, Peers: map[string]string{}, Scripts: map[string]string{}}
	files := map[string]string{}
	flags := flag.NewFlagSet("npmpublish", flag.ContinueOnError)
	into := func(needs map[string]string) func(string) error {
		return func(need string) error {
			name, spec, _ := strings.Cut(need, "@")
			needs["@test/"+name] = spec
			return nil
		}
	}
	flags.Func("needs", "NAME@RANGE", into(release.Needs))
	flags.Func("peer", "NAME@RANGE", into(release.Peers))
	flags.Func("bundles", "NAME@VERSION", func(need string) error {
		name, version, _ := strings.Cut(need, "@")
		release.Bundled = append(release.Bundled, "@test/"+name)
		files["node_modules/@test/"+name+"/package.json"] = fmt.Sprintf(`{"name":"@test/%s","version":%q}`, name, version)
		return into(release.Needs)(need)
	})
	flags.Func("postinstall", "a shell line", func(line string) error { release.Scripts["postinstall"] = line; return nil })
	flags.StringVar(&release.Deprecated, "deprecated", "", "")
	value := flags.String("value", "1", "what it exports")
	ts.Check(flags.Parse(args))
	name, dir := flags.Arg(0), filepath.Join(ts.Getenv("WORK"), ".npm")
	packument := struct {
		Name     string                     `json:"name"`
		Tags     map[string]string          `json:"dist-tags"`
		Versions map[string]json.RawMessage `json:"versions"`
		Time     map[string]string          `json:"time"`
	}{"@test/" + name, map[string]string{}, map[string]json.RawMessage{}, map[string]string{}}
	if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
		ts.Check(json.Unmarshal(data, &packument))
	}
	encode := func(v any) []byte {
		data, err := json.Marshal(v)
		ts.Check(err)
		return data
	}
	for _, version := range flags.Args()[1:] {
		release.Name, release.Version, release.Dist = packument.Name, version, nil
		files["package.json"], files["index.js"] = string(encode(release)), "module.exports = "+*value+"\n"
		archive, file := npmArchive(ts, files), name+"-"+version+".tgz"
		sum := sha512.Sum512(archive)
		release.Dist = map[string]string{
			"tarball": ts.Getenv("NPM") + "/" + release.Name + "/-/" + file, "shasum": fmt.Sprintf("%x", sha1.Sum(archive)),
			"integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
		}
		packument.Versions[version], packument.Tags["latest"], packument.Time[version] = encode(release), version, "2020-01-01T00:00:00Z"
		ts.Check(writeFile(filepath.Join(dir, file), archive))
	}
	ts.Check(writeFile(filepath.Join(dir, name), encode(packument)))
}

func npmArchive(ts *testscript.TestScript, files map[string]string) []byte {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		ts.Check(archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(files[name]))}))
		_, err := archive.Write([]byte(files[name]))
		ts.Check(err)
	}
	ts.Check(errors.Join(archive.Close(), compressed.Close()))
	return out.Bytes()
}

// locked LOCKFILE NAME@VERSION... checks all that a lockfile installs. The scope @test is left out.
func (commands) Locked(ts *testscript.TestScript, _ bool, args []string) {
	files, err := tree.Tree{}.With(tree.Edits{args[0]: tree.NewFile(tree.Regular, []byte(ts.ReadFile(args[0])))})
	ts.Check(err)
	lock, err := npm.Load(files, args[0])
	ts.Check(err)
	var got []string
	for _, node := range lock.Packages {
		if node.Published {
			got = append(got, strings.TrimPrefix(node.Name, "@test/")+"@"+node.Version)
		}
	}
	slices.Sort(got)
	if got, want := slices.Compact(got), slices.Sorted(slices.Values(args[1:])); !slices.Equal(got, want) {
		ts.Fatalf("%s holds\n%q, want\n%q", args[0], got, want)
	}
}
