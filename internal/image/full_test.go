//go:build full

package image_test

import (
	"testing"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const fuzzWithAutotoolsAndCMake = `
cat >fuzz.c <<'END'
#include <stdlib.h>
#include <zlib.h>
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
	return size > 1 && data[0] == 'x' && crc32(0, data, size) && data[size] ? -1 : 0;
}
END
printf '%s\n' 'AC_INIT([t],[1])' 'AM_INIT_AUTOMAKE([foreign])' LT_INIT 'PKG_CHECK_MODULES([Z],[zlib])' 'AC_CONFIG_FILES([Makefile])' AC_OUTPUT >configure.ac
printf '%s\n' 'lib_LTLIBRARIES = libt.la' 'libt_la_SOURCES = fuzz.c' >Makefile.am
printf '%s\n' 'cmake_minimum_required(VERSION 3.10)' 'project(t C CXX)' 'find_package(ZLIB REQUIRED)' 'add_library(t fuzz.c)' >CMakeLists.txt
{
	autoreconf -i
	./configure --disable-shared CC=clang CFLAGS='-g -fsanitize=address,fuzzer-no-link'
	make
	cmake -B build
	cmake --build build
	clang++ -fsanitize=address,fuzzer .libs/libt.a -lz -o fuzzer
} >&2
./fuzzer -max_total_time=60 2>report || true
grep -o -m1 heap-buffer-overflow report
grep -o -m1 'fuzz.c:4' report
cargo init -q --vcs none --name t rust; cd rust; cargo run -q`

// TestFuzzingOnDebianPackages uses this machine's own apt sources.
func TestFuzzingOnDebianPackages(t *testing.T) {
	roots := newRoots(t)
	root := prepare(t, roots, config.Root{Packages: []string{"zlib1g-dev", "cmake", "autoconf", "automake", "libtool", "pkg-config"}},
		"clang", "llvm", "libclang-rt-dev", "make")
	for _, level := range sandbox.ContainerLevels() {
		t.Run(string(level), func(t *testing.T) {
			box := start(t, roots, sandbox.Spec{Level: level, Root: root, Rust: true})
			expectOutput(t, box, "trap '[ $? = 0 ] || cat /tmp/log' EXIT; exec 2>/tmp/log"+fuzzWithAutotoolsAndCMake, "heap-buffer-overflow fuzz.c:4 Hello, world!")
		})
	}
}
