package rustharness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/starter/sourcetest"
)

const library = `
-- Cargo.toml --
[package]
name = "my-wire"
-- src/lib.rs --
pub mod codec;
mod inner;
pub use inner::{exported, Doc};
/// pub fn commented(s: &str) {
#[inline]
pub fn parse<'a>(
    input: &'a str,
    strict: bool,
    limit: Option<[u8; 2]>,
) -> Result<&'a str, ()> { let _ = ('{', "}"); fn nested(s: &str) {} Ok(input) }
pub(crate) fn internal(s: &str) {}
pub unsafe fn raw(b: &[u8]) {}
pub fn any<T: Default>(s: &str) -> T { T::default() }
pub mod inline { pub fn read<R: std::io::Read>(r: R) {} }
-- src/codec/mod.rs --
pub fn decode(out: &mut Vec<u8>, data: &[u8]) {}
-- src/inner.rs --
pub struct Doc;
impl Doc { pub fn load(b: Vec<u8>) -> Self { Doc } pub fn feed(&mut self, b: &[u8]) {} }
impl FromStr for Doc { type Err = (); fn from_str(s: &str) -> Result<Self, ()> { Ok(Doc) } }
pub fn exported(s: &str) {}
pub fn shut_in(s: &str) {}
`

func harnessOf(t *testing.T, project, name string) (source.Harness, error) {
	t.Helper()
	functions, _ := Survey(sourcetest.Project(project))
	i := slices.IndexFunc(functions, func(f source.Function) bool { return strings.HasSuffix(f.Name, "::"+name) })
	if i < 0 {
		return source.Harness{}, fmt.Errorf("%s not found", name)
	}
	return functions[i].Harness()
}

func TestTargets(t *testing.T) {
	for name, want := range map[string]string{
		"parse": "my_wire::parse(data, false, None)", "decode": "my_wire::codec::decode(&mut Vec::new(), data)", "read": "my_wire::inline::read(data)",
		"exported": "my_wire::exported(data)", "load": "my_wire::Doc::load(data.to_vec())", "from_str": "<my_wire::Doc as std::str::FromStr>::from_str(data)",
		"internal": "not `pub`", "raw": "unsafe", "any": "generic", "shut_in": "module is private", "feed": "needs a Doc", "nested": "not found", "commented": "not found",
	} {
		if harness, err := harnessOf(t, library, name); !strings.Contains(fmt.Sprint(harness.Code, err), want) {
			t.Errorf("%s: want %q in %s %v", name, want, harness.Code, err)
		}
	}
}

func TestAnExistingFuzzCrateOnlyGrows(t *testing.T) {
	const manifest = "[package]\r\nname = \"mine\"\r\n"
	harness, err := harnessOf(t, library+"-- fuzz/Cargo.toml --\n"+manifest, "parse")
	if got := harness.Support["fuzz/Cargo.toml"]; err != nil || !strings.HasPrefix(got, manifest+"\r\n[[bin]]\r\nname = \"fuzz_parse\"\r\n") {
		t.Errorf("got %q, %v", got, err)
	}
}
