package contents

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/scan/contents/rpmdb"
)

const rpmSpec = `Name: demo
Epoch: 4
Version: 5.32
Release: 1.el9
Summary: s
License: MIT
BuildArch: noarch
AutoReqProv: no
%description
%install
mkdir -p %{buildroot}/usr/lib/many
printf 'Name: owned\nVersion: 1\n' >%{buildroot}/usr/lib/owned.egg-info
cd %{buildroot}/usr/lib/many && touch $(seq 200)
%files
/usr/lib/*
`

// convert copies exported headers into a real Berkeley DB, which today's rpm only
// reads, and into the layout of NDB, which Debian's rpm lacks.
const convert = `use DB_File; tie my %db, 'DB_File', 'Packages' or die $!;
local $/; my ($all, $n, $slots, $blobs) = (<STDIN>, 0, '', '');
while (length $all) {
	my ($entries, $size) = unpack 'x8 N N', $all;
	my $header = $db{pack 'V', ++$n} = substr(substr($all, 0, 16 + 16 * $entries + $size, ''), 8);
	my $blob = pack 'a4 V3 a* x!16', 'BlbS', $n, 0, length $header, $header;
	$slots .= pack 'a4 V3', 'Slot', $n, 256 + length($blobs) / 16, length($blob) / 16;
	$blobs .= $blob;
}
$db{pack 'V', 0} = pack 'V', $n;
print pack('a4 V3 x16', 'RpmP', 0, 0, 1), $slots, pack('a16', 'Slot') x (254 - $n), $blobs;`

// rpmDatabases has rpm install enough packages to fill several pages, and returns the files by name.
func rpmDatabases(t *testing.T) (databases files, want []string) {
	t.Helper()
	dir, spec := t.TempDir(), rpmSpec
	want = []string{"demo@4:5.32-1.el9#0", "owned@1#0*"}
	for i := range 12 {
		spec += fmt.Sprintf("%%package p%[1]d\nEpoch: 0\nVersion: 1.%[1]d\nSummary: s\n%%description p%[1]d\n%%files p%[1]d\n", i)
		want = append(want, fmt.Sprintf("demo-p%[1]d@1.%[1]d-1.el9#0<demo@4:5.32-1.el9", i))
	}
	must(t, os.WriteFile(filepath.Join(dir, "demo.spec"), []byte(spec+"%package gone\nSummary: s\n%description gone\n%files gone\n"), 0o644))
	run(t, dir, "rpmbuild", "--quiet", "-bb", "--dbpath", dir+"/build", "-D", "_topdir "+dir, "-D", "_tmppath "+dir, "-D", "__spec_install_post %{nil}", "demo.spec")
	built, _ := filepath.Glob(filepath.Join(dir, "RPMS", "noarch", "*.rpm"))
	rpm := []string{"rpm", "--dbpath", dir + "/sqlite", "-D", "_db_backend sqlite", "--justdb", "--nodeps"}
	run(t, dir, slices.Concat(rpm, []string{"-i"}, built)...)
	run(t, dir, append(rpm, "-e", "demo-gone")...)
	run(t, dir, "sh", "-c", `rpmdb --dbpath "$PWD/sqlite" --exportdb | perl -e "$0" >ndb`, convert)
	run(t, dir, "sh", "-c", `rpm --dbpath "$PWD" -D "_db_backend bdb_ro" -qa | grep demo-p11`) // rpm takes it for its own
	slices.Sort(want)
	return files{
		"var/lib/rpm/rpmdb.sqlite":         contentOf(t, dir, "sqlite", "rpmdb.sqlite"),
		"usr/lib/sysimage/rpm/Packages.db": contentOf(t, dir, "ndb"),
		"var/lib/rpm/Packages":             contentOf(t, dir, "Packages"),
	}, want
}

func TestRPMDatabases(t *testing.T) {
	databases, want := rpmDatabases(t)
	for name, content := range databases {
		found := read(t, files{name: content, "var/lib/rpm/rpmdb.sqlite-wal": "", "usr/lib/owned.egg-info": "Name: owned\nVersion: 1\n"})
		if got := slices.Sorted(strings.FieldsSeq(listing(found))); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", name, got, want)
		}
		if cut := read(t, files{name: content[:len(content)/3]}); len(cut.Problems) != 1 {
			t.Errorf("%s, cut short: %s", name, listing(cut))
		}
		rapid.Check(t, func(t *rapid.T) {
			data := []byte(content)
			for range 8 { // pages begin with their pointers
				data[rapid.IntRange(0, len(data)/4096-1).Draw(t, "page")*4096+rapid.IntRange(0, 120).Draw(t, "offset")] = rapid.Byte().Draw(t, "value")
			}
			checkBounded(t, data)
		})
	}
}

func checkBounded(t interface{ Errorf(string, ...any) }, data []byte) {
	size := 0
	_ = rpmdb.Read(bytes.NewReader(data), int64(len(data)), func(p rpmdb.Package) error {
		for range p.Files {
			size++
		}
		size += len(p.Name)
		return nil
	})
	if size > 6*len(data) {
		t.Errorf("%d bytes gave %d", len(data), size)
	}
}

func FuzzRPMDatabase(f *testing.F) {
	padded := func(start string, size int) []byte { return append([]byte(start), make([]byte, size-len(start))...) }
	const header = "\x00\x00\x00\x01\x00\x00\x00\x02\x00\x00\x03\xe8\x00\x00\x00\x06\x00\x00\x00\x00\x00\x00\x00\x01a\x00"
	f.Add(slices.Concat(padded("SQLite format 3\x00\x02\x00", 100), padded("\x0d\x00\x00\x00\x01\x00\x00\x00\x01\x00", 156), padded("\x15\x01\x05\x17\x1d\x00\x01tablePackages\x02\x00\x00", 256),
		padded("\x0d\x00\x00\x00\x01\x00\x00\x00\x00\x0a\x1d\x01\x03\x00\x40"+header, 512)))
	f.Add(slices.Concat(padded("RpmP\x00\x00\x00\x00\x00\x00\x00\x00\x01", 32), bytes.Repeat(padded("Slot\x01\x00\x00\x00\x00\x01", 16), 254), padded("BlbS", 12), padded("\x1a", 4), []byte(header)))
	f.Add(slices.Concat(padded("", 12), padded("\x61\x15\x06", 8), padded("\x00\x02", 12), padded("\x01", 480), padded("", 20), padded("\x02\x00\x00\x00\x00\x0d\x39\x00\x1e\x00\x01"+header, 492)))
	f.Fuzz(func(t *testing.T, data []byte) { checkBounded(t, data) })
}
