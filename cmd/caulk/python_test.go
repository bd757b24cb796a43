package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// pyindex sets $INDEX to the index that this machine's pip uses.
func (commands) Pyindex(ts *testscript.TestScript, _ bool, _ []string) {
	ask := exec.Command("python3", "-m", "pip", "download", "--help")
	ask.Env = append(os.Environ(), "COLUMNS=4000")
	help, err := ask.Output()
	ts.Check(err)
	ts.Setenv("INDEX", string(regexp.MustCompile(`(?s)--index-url <url>.*?\(default\s+(\S+?)\)`).FindSubmatch(help)[1]))
}

// pytools REQUIREMENT... installs programs from $INDEX for the script's own use, and sets
// $RUN_POETRY to the script that has Poetry read $PIP_INDEX_URL.
func (commands) Pytools(ts *testscript.TestScript, _ bool, args []string) {
	dir := filepath.Join(ts.Getenv("WORK"), ".pytools")
	script, err := filepath.Abs("../../internal/fixer/pypi/scripts/run_poetry.py")
	ts.Check(err)
	ts.Setenv("RUN_POETRY", script)
	ts.Setenv("REQUESTS_CA_BUNDLE", ts.Getenv("SSL_CERT_FILE"))
	ts.Setenv("PYTOOLS", filepath.Join(dir, "bin"))
	ts.Check(ts.Exec("python3", "-m", "venv", "--without-pip", dir))
	ts.Check(ts.Exec("python3", append([]string{"-m", "pip", "--python", dir, "install", "-q", "--no-compile", "--index-url", ts.Getenv("INDEX")}, args...)...))
}

// wheel [FLAGS] NAME VERSION... puts versions of a small package on the index at $SERVER/simple.
func (commands) Wheel(ts *testscript.TestScript, _ bool, args []string) {
	flags := flag.NewFlagSet("wheel", flag.ContinueOnError)
	requires := flags.String("requires", "", "requirements, separated by spaces")
	python := flags.String("python", ">=3", "its requires-python")
	source := flags.String("source", "def value(): return 1", "its module")
	yanked := flags.Bool("yanked", false, "")
	index := flags.String("index", "simple", "the index's directory")
	ts.Check(flags.Parse(args))
	name := flags.Arg(0)
	for _, version := range flags.Args()[1:] {
		metadata := fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\nRequires-Python: %s\n", name, version, *python)
		for requirement := range strings.FieldsSeq(*requires) {
			metadata += "Requires-Dist: " + requirement + "\n"
		}
		var wheel bytes.Buffer
		archive, info := zip.NewWriter(&wheel), name+"-"+version+".dist-info/"
		for _, file := range [][2]string{
			{name + ".py", *source + "\n"}, {info + "METADATA", metadata}, {info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"},
			{info + "RECORD", name + ".py,,\n" + info + "METADATA,,\n" + info + "WHEEL,,\n" + info + "RECORD,,\n"},
		} {
			w, err := archive.Create(file[0])
			ts.Check(err)
			fmt.Fprint(w, file[1])
		}
		ts.Check(archive.Close())
		// Files lie under their digest, as on real indexes.
		sum := fmt.Sprintf("%x", sha256.Sum256(wheel.Bytes()))
		file := fmt.Sprintf("%s-files/%s/%s/%s/%s-%s-py3-none-any.whl", *index, sum[:2], sum[2:4], sum[4:], name, version)
		ts.Check(writeFile(filepath.Join(ts.Getenv("WORK"), "."+file), wheel.Bytes()))
		pageFile := filepath.Join(ts.Getenv("WORK"), "."+*index, name)
		page, err := os.ReadFile(pageFile)
		if err != nil {
			page = []byte("<!DOCTYPE html>\n")
		}
		ts.Check(writeFile(pageFile, fmt.Appendf(page, "<a href=\"/%s#sha256=%s\" data-requires-python=\"%s\"%s>%s</a>\n",
			file, sum, html.EscapeString(*python), map[bool]string{true: " data-yanked=\"\""}[*yanked], filepath.Base(file))))
	}
}
