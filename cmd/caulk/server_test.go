package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/mod/module"

	"github.com/caulk-project/caulk/internal/advisory"
)

// server is a module proxy under /proxy and OSV's bulk export under /osv. It serves the directory files as it is.
type server struct {
	dir string
	// images is only for the script's own commands.
	images  *scriptImages
	fleet   *scriptFleet
	browser *browser

	mu sync.Mutex
	// mode is "", "down", "cut" (downloads end early), "cut-zips", "stall-zips", "garbage" or "login=USER:PASSWORD".
	mode     string
	answered []string
}

type serverKey struct{}

func startServer(env *testscript.Env) string {
	s := &server{dir: env.WorkDir}
	listener := httptest.NewServer(s)
	env.Defer(listener.Close)
	env.Values[serverKey{}] = s
	return listener.URL
}

func serverOf(ts *testscript.TestScript) *server { return ts.Value(serverKey{}).(*server) }

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/files/") {
		s.mu.Lock()
		s.answered = append(s.answered, r.Method+" "+r.URL.Path)
		s.mu.Unlock()
		http.FileServer(http.Dir(s.dir)).ServeHTTP(w, r)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	user, password, _ := r.BasicAuth()
	data, err := os.ReadFile(filepath.Join(s.dir, "."+strings.TrimPrefix(path.Clean(r.URL.Path), "/")))
	if isExport, _ := path.Match("/osv/*/all.zip", r.URL.Path); isExport {
		data, err = zipOf(filepath.Join(s.dir, ".osv", path.Base(path.Dir(r.URL.Path))), "")
	}
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(data))
	status := http.StatusOK
	switch {
	case s.mode == "down":
		status, data = http.StatusServiceUnavailable, nil
	case strings.HasPrefix(s.mode, "login=") && s.mode != "login="+user+":"+password:
		status, data = http.StatusUnauthorized, nil
	case err != nil:
		status, data = http.StatusNotFound, []byte("not found")
	case s.mode == "garbage":
		data = []byte("<html>Please sign in</html>")
	case r.Header.Get("If-None-Match") == tag:
		status, data = http.StatusNotModified, nil
	}
	s.answered = append(s.answered, fmt.Sprint(status, " ", r.URL.Path))
	w.Header().Set("ETag", tag)
	w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	spoilsZip := strings.HasSuffix(s.mode, "-zips") && path.Ext(r.URL.Path) == ".zip"
	if w.WriteHeader(status); s.mode == "cut" || spoilsZip {
		data = data[:len(data)/2]
	}
	if _, _ = w.Write(data); spoilsZip && s.mode == "stall-zips" {
		s.mu.Unlock()
		defer s.mu.Lock()
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

func zipOf(dir, prefix string) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		w, err := archive.Create(prefix + name)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	})
	if err == nil {
		err = archive.Close()
	}
	return out.Bytes(), err
}

// serve [MODE] changes how the server answers.
func setServerMode(ts *testscript.TestScript, _ bool, args []string) {
	s := serverOf(ts)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode = strings.Join(args, "")
}

// requests N TEXT checks how many of the answers so far, "STATUS PATH" or for files "METHOD PATH", hold TEXT.
func countRequests(ts *testscript.TestScript, _ bool, args []string) {
	s := serverOf(ts)
	s.mu.Lock()
	defer s.mu.Unlock()
	matching := slices.DeleteFunc(slices.Clone(s.answered), func(answer string) bool { return !strings.Contains(answer, args[1]) })
	if strconv.Itoa(len(matching)) != args[0] {
		ts.Fatalf("%d answers hold %q, want %s: %q", len(matching), args[1], args[0], s.answered)
	}
}

// publish [FLAGS] MODULE VERSION... puts versions of a small library on the proxy.
func publish(ts *testscript.TestScript, _ bool, args []string) {
	flags := flag.NewFlagSet("publish", flag.ContinueOnError)
	function := flags.String("func", "Value", "the name of the library's function")
	value := flags.String("value", "1", "what it returns")
	goLine := flags.String("go", "1.21", "the go line, or none for no go.mod")
	require := flags.String("require", "", "a MODULE@VERSION that it imports")
	retract := flags.String("retract", "", "a version that it retracts")
	unlisted := flags.Bool("unlisted", false, "leave it out of the version list")
	from := flags.String("from", "", "a directory of further files")
	forkOf := flags.String("as", "", "the module that it is a fork of")
	ts.Check(flags.Parse(args))
	name := flags.Arg(0)
	manifest, source := "module "+cmp.Or(*forkOf, name)+"\n", "package "+strings.ReplaceAll(path.Base(name), "-", "")+"\n"
	if *goLine != "none" {
		manifest += "\ngo " + *goLine + "\n"
	}
	if required, version, ok := strings.Cut(*require, "@"); ok {
		manifest, source = manifest+"\nrequire "+required+" "+version+"\n", source+"\nimport _ \""+required+"\"\n"
	}
	if *retract != "" {
		manifest += "\nretract " + *retract + "\n"
	}
	source += fmt.Sprintf("\nfunc %s() int { return %s }\n\nfunc Unused() {}\n", *function, *value)
	escaped, err := module.EscapePath(name)
	ts.Check(err)
	served := filepath.Join(ts.Getenv("WORK"), ".proxy", escaped, "@v")
	for _, version := range flags.Args()[1:] {
		dir := filepath.Join(ts.Getenv("WORK"), ".sources", name+"@"+version)
		ts.Check(writeFile(filepath.Join(dir, "lib.go"), []byte(source+"\n// "+version+"\n")))
		if *goLine != "none" {
			ts.Check(writeFile(filepath.Join(dir, "go.mod"), []byte(manifest)))
		}
		if *from != "" {
			ts.Check(os.CopyFS(dir, os.DirFS(ts.MkAbs(*from))))
		}
		archive, err := zipOf(dir, name+"@"+version+"/")
		ts.Check(err)
		list, _ := os.ReadFile(filepath.Join(served, "list"))
		if !*unlisted {
			list = append(list, version+"\n"...)
		}
		info := fmt.Appendf(nil, `{"Version":%q,"Time":"2024-01-01T00:00:00Z"}`, version)
		for file, data := range map[string][]byte{"list": list, version + ".mod": []byte(manifest), version + ".zip": archive, version + ".info": info} {
			ts.Check(writeFile(filepath.Join(served, file), data))
		}
	}
}

// advisory [FLAGS] ID PACKAGE INTRODUCED..FIXED... adds a record to $OSV. FIXED may be empty.
func addAdvisory(ts *testscript.TestScript, _ bool, args []string) {
	flags := flag.NewFlagSet("advisory", flag.ContinueOnError)
	record := advisory.Record{}
	flags.StringVar(&record.Database.Severity, "severity", "", "")
	flags.StringVar(&record.Details, "details", "", "")
	flags.StringVar(&record.Withdrawn, "withdrawn", "", "")
	flags.StringVar(&record.Summary, "summary", "A flaw", "")
	flags.StringVar(&record.Modified, "modified", time.Now().UTC().Format(time.DateOnly)+"T00:00:00Z", "")
	aliases, symbol := flags.String("aliases", "", ""), flags.String("symbol", "", "PACKAGE.FUNCTION")
	ecosystem := flags.String("ecosystem", advisory.Go, "such as npm or Debian:12")
	ts.Check(flags.Parse(args))
	record.ID, record.Aliases = flags.Arg(0), strings.Fields(*aliases)
	affected := advisory.Affected{Package: advisory.Package{Ecosystem: *ecosystem, Name: flags.Arg(1)}, Ranges: []advisory.Range{{Type: "ECOSYSTEM"}}}
	if *ecosystem == advisory.Go {
		affected.Ranges[0].Type = "SEMVER"
	}
	for _, span := range flags.Args()[2:] {
		introduced, fixed, _ := strings.Cut(span, "..")
		events := &affected.Ranges[0].Events
		if *events = append(*events, advisory.Event{Introduced: introduced}); fixed != "" {
			*events = append(*events, advisory.Event{Fixed: fixed})
		}
	}
	if dot := strings.LastIndex(*symbol, "."); dot > 0 {
		affected.Ecosystem.Imports = []advisory.Import{{Path: (*symbol)[:dot], Symbols: []string{(*symbol)[dot+1:]}}}
	}
	record.Affected = []advisory.Affected{affected}
	data, err := json.Marshal(record)
	ts.Check(err)
	folder, _, _ := strings.Cut(*ecosystem, ":")
	ts.Check(writeFile(filepath.Join(ts.Getenv("OSV"), folder, record.ID+".json"), data))
}
