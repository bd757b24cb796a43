package proof

import (
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func resultsOfOutput(output string) Results {
	reader := &testReader{results: Results{}, plain: io.Discard}
	_, _ = io.WriteString(reader, output)
	reader.flush()
	return reader.results
}

func TestCargoResultsAreNamedWithoutHashes(t *testing.T) {
	got := resultsOfOutput(`
     Running unittests src/lib.rs (target/debug/deps/my_app-0123abcd)
test a::good ... ok
test a::bad ... FAILED
test a::slow ... ignored, takes long
test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s
     Running tests/deep.rs (target/debug/deps/deep-4567)
  process didn't exit successfully: /work/target/debug/deps/deep-4567 (signal: 6, SIGABRT: process abort signal)
   Doc-tests my_app
running 0 tests
`)
	if diff := cmp.Diff(Results{
		"my_app:src/lib.rs a::good": Passed, "my_app:src/lib.rs a::bad": Failed, "my_app:src/lib.rs a::slow": Skipped,
		"deep:tests/deep.rs " + restOfTests: Failed, "my_app:doc": Skipped,
	}, got); diff != "" {
		t.Error(diff)
	}
}
