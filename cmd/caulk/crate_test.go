package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// Crate, as `crate [-needs 'NAME=REQUIREMENT...'] [-yanked] [-rust VERSION] NAME VERSION...`,
// publishes a tiny crate on the script's server, which becomes cargo's mirror.
// Names have at least four letters.
func (commands) Crate(ts *testscript.TestScript, _ bool, args []string) {
	flags := flag.NewFlagSet("crate", flag.ContinueOnError)
	needs, yanked, rust := flags.String("needs", "", ""), flags.Bool("yanked", false, ""), flags.String("rust", "", "")
	ts.Check(flags.Parse(args))
	name, served, home := flags.Arg(0), filepath.Join(ts.Getenv("WORK"), ".crates"), filepath.Join(ts.Getenv("HOME"), ".cargo")
	ts.Setenv("CARGO_HOME", home)
	ts.Check(writeFile(filepath.Join(home, "config.toml"), fmt.Appendf(nil, "source.crates-io.replace-with = 'm'\nsource.m.registry = 'sparse+%s/crates/'\n", ts.Getenv("SERVER"))))
	ts.Check(writeFile(filepath.Join(served, "config.json"), fmt.Appendf(nil, `{"dl": "%s/crates/{crate}-{version}"}`, ts.Getenv("SERVER"))))
	var listed []string
	table := "[dependencies]\n"
	for need := range strings.FieldsSeq(*needs) {
		other, requirement, _ := strings.Cut(need, "=")
		listed = append(listed, fmt.Sprintf(`{"name":%q,"req":%q,"features":[],"optional":false,"default_features":true,"kind":"normal"}`, other, requirement))
		table += fmt.Sprintf("%s = %q\n", other, requirement)
	}
	index := filepath.Join(served, name[:2], name[2:4], name)
	lines, _ := os.ReadFile(index)
	for _, version := range flags.Args()[1:] {
		var crate bytes.Buffer
		zipped := gzip.NewWriter(&crate)
		archive := tar.NewWriter(zipped)
		for file, content := range map[string]string{"Cargo.toml": fmt.Sprintf("[package]\nname = %q\nversion = %q\n%s", name, version, table), "src/lib.rs": "pub const IS: u8 = 42;"} {
			ts.Check(archive.WriteHeader(&tar.Header{Name: name + "-" + version + "/" + file, Mode: 0o644, Size: int64(len(content))}))
			_, err := archive.Write([]byte(content))
			ts.Check(err)
		}
		ts.Check(errors.Join(archive.Close(), zipped.Close(), writeFile(filepath.Join(served, name+"-"+version), crate.Bytes())))
		lines = fmt.Appendf(lines, `{"name":%q,"vers":%q,"deps":[%s],"features":{},"cksum":"%x","yanked":%t,"rust_version":%q,"pubtime":"2020-02-02T00:00:00Z"}`+"\n",
			name, version, strings.Join(listed, ","), sha256.Sum256(crate.Bytes()), *yanked, cmp.Or(*rust, "1.0"))
	}
	ts.Check(writeFile(index, lines))
}
