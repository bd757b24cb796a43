# Builds the fuzz crate $1 under the profile $2 into $3, and lists its programs. Where cargo-fuzz
# is not installed, cargo gets the same flags. A stable compiler must be told to allow the sanitizer.
export RUSTC_BOOTSTRAP=1 CARGO_TARGET_DIR=/tmp/caulk/target CARGO_PROFILE_RELEASE_DEBUG=1
mkdir -p /tmp/caulk
# libFuzzer begins with the empty input, so a panic on short ones would end every start.
# Those are skipped, with a sign of coverage, as it gives up on seeing none.
cc -O2 -fPIC -c -x c -o /tmp/caulk/short.o - <<'END'
#include <stdlib.h>
int __real_LLVMFuzzerTestOneInput(const void *, size_t);
static size_t least;
__attribute__((section("__libfuzzer_extra_counters"), aligned(64), used)) static volatile char foothold[64];
__attribute__((constructor)) static void prepare(void) { least = getenv("CAULK_LEAST") ? atoi(getenv("CAULK_LEAST")) : 0; }
int __wrap_LLVMFuzzerTestOneInput(const void *data, size_t size) { return size < least ? (foothold[0] = 1, 0) : __real_LLVMFuzzerTestOneInput(data, size); }
END
export RUSTFLAGS="${RUSTFLAGS:-} -Cdebuginfo=1 -Clink-arg=/tmp/caulk/short.o -Clink-arg=-Wl,--wrap=LLVMFuzzerTestOneInput"
# Compiling libFuzzer is most of a small crate's build.
compiled=$(find "$CARGO_TARGET_DIR" -name libfuzzer.a 2>/dev/null | head -n 1)
[ -z "$compiled" ] || export CUSTOM_LIBFUZZER_PATH="$compiled"
host=$(rustc -vV | sed -n 's/^host: //p')
[ "$2" = release ] && optimised=1 || optimised=
if command -v cargo-fuzz >/dev/null; then
	[ "$optimised" ] && profile="--release --debug-assertions" || profile=--dev
	cargo fuzz build --fuzz-dir "$1" --target "$host" --target-dir "$CARGO_TARGET_DIR" $profile >&2
else
	coverage=-Cllvm-args=-sanitizer-coverage
	RUSTFLAGS="$RUSTFLAGS --cfg fuzzing -Zsanitizer=address -Cdebug-assertions -Ccodegen-units=1 -Cpasses=sancov-module $coverage-level=4
		$coverage-inline-8bit-counters $coverage-pc-table $coverage-trace-compares"
	RUSTFLAGS=$(echo $RUSTFLAGS) cargo build --manifest-path "$1/Cargo.toml" --bins --target "$host" ${optimised:+--release} >&2
fi
mkdir -p "$3"
for program in "$CARGO_TARGET_DIR/$host/$2"/*; do
	if [ -f "$program" ] && [ -x "$program" ]; then mv "$program" "$3/"; basename "$program"; fi
done
