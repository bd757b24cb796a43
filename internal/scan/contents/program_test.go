package contents

import (
	"bytes"
	"compress/zlib"
	"debug/buildinfo"
	"debug/elf"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

func run(t *testing.T, dir string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath(args[0]); err != nil {
		t.Skip(err)
	}
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args[0], err, out)
	}
}

func contentOf(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func buildTool(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/tool\n"), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\n\nvar version string\n\nfunc main() { println(version) }\n"), 0o644))
	run(t, dir, "go", "build", "-buildvcs=false", "-ldflags=-s -w -X main.version=1.4.2")
	return contentOf(t, dir, "tool")
}

func TestGoBinaries(t *testing.T) {
	tool := buildTool(t)
	want := "stdlib@" + strings.TrimPrefix(runtime.Version(), "go") + "#0 example.com/tool@v1.4.2#0"
	found := read(t, files{"bin/a": tool, "bin/b": "=> bin/a", "bin/c": "=> bin/a", "bin/d": "-> a"}, files{"bin/a": "#!/bin/sh\n", "bin/.wh.b": ""})
	if place := found.Packages[0].Image; listing(found) != want || place.File != "bin/c" || place.Program+" "+place.ProgramVersion+" "+place.ProgramPath != "example.com/tool v1.4.2 example.com/tool" {
		t.Errorf("got %s at %+v, want %s", listing(found), place, want)
	}
	if got := listing(read(t, files{"bin/a": withPointers(t, tool)})); got != want {
		t.Errorf("as Go 1.17 writes it: got %s, want %s", got, want)
	}
}

// withPointers rewrites a program's header to point to its text, as Go before 1.18 did.
func withPointers(t *testing.T, program string) string {
	t.Helper()
	executable, err := elf.NewFile(strings.NewReader(program))
	must(t, err)
	data, order := []byte(program), binary.LittleEndian
	header, spare := executable.Section(".go.buildinfo"), executable.Section(".noptrdata")
	at := uint64(goHeaderBytes)
	for i := range uint64(2) {
		size, skipped := binary.Uvarint(data[header.Offset+at:])
		order.PutUint64(data[header.Offset+16+8*i:], spare.Addr+16*i)
		order.PutUint64(data[spare.Offset+16*i:], header.Addr+at+uint64(skipped))
		order.PutUint64(data[spare.Offset+16*i+8:], size)
		at += uint64(skipped) + size
	}
	data[header.Offset+15] = 0
	return string(data)
}

// This test's program holds the header's mark as a constant too.
func TestSkimmingAgreesWithTheStandardLibrary(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	info, err := buildinfo.ReadFile(self)
	must(t, err)
	found, err := Read(t.Context(), imageOf(t, files{"test": contentOf(t, self)}), "")
	must(t, err)
	if want := listing(stack([]inventory{{Files: map[string]file{"test": goProgram(info)}}}).contents()); listing(found) != want || !strings.HasPrefix(want, "stdlib@1.") {
		t.Errorf("got %s, want %s", listing(found), want)
	}
}

func TestTheVersionsInEffect(t *testing.T) {
	f := goProgram(&debug.BuildInfo{GoVersion: "go1.20 X:boringcrypto", Main: debug.Module{Path: "example.com/app", Version: "(devel)"},
		Settings: []debug.BuildSetting{{Key: "-ldflags", Value: "-X example.com/lib.Version=9.9.9"}},
		Deps: []*debug.Module{
			{Path: "example.com/a", Version: "v1.0.0", Replace: &debug.Module{Path: "example.com/fork", Version: "v0.5.0"}},
			{Path: "example.com/b", Version: "v1.0.0", Replace: &debug.Module{Path: "../b", Version: "(devel)"}},
		}})
	if got := listing(stack([]inventory{{Files: map[string]file{"a": f}}}).contents()); got != "stdlib@1.20.0#0 example.com/app@(devel)#0 example.com/fork@v0.5.0#0 example.com/b@(devel)#0" {
		t.Error(got)
	}
}

func TestAuditableRustBinaries(t *testing.T) {
	var section bytes.Buffer
	w := zlib.NewWriter(&section)
	_, err := w.Write([]byte(`{"packages":[{"name":"app","version":"0.1.0","source":"local","root":true},
		{"name":"cc","version":"1.0.0","source":"registry","kind":"build"},{"name":"smallvec","version":"1.6.0","source":"registry"}]}`))
	must(t, err)
	must(t, w.Close())
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "section"), section.Bytes(), 0o644))
	run(t, dir, "objcopy", "--add-section", cargoSection+"=section", "/bin/ls", "app")
	if got := listing(read(t, files{"app": contentOf(t, dir, "app"), "ls": contentOf(t, "/bin/ls")})); got != "smallvec@1.6.0#0" {
		t.Error(got)
	}
}
