package rustharness

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

var (
	lifetime = text.Pattern(`'\w+\s*,?\s*`)
	number   = text.Pattern(`^[ui](8|16|32|64|128|size)$`)
	// inputs gives the type that libFuzzer hands over, and the argument made from it.
	inputs = map[string][2]string{
		"&[u8]": {"&[u8]", "data"}, "Vec<u8>": {"&[u8]", "data.to_vec()"}, "&mut [u8]": {"&[u8]", "&mut data.to_vec()"}, "&Vec<u8>": {"&[u8]", "&data.to_vec()"},
		"impl AsRef<[u8]>": {"&[u8]", "data"}, "impl Read": {"&[u8]", "data"}, "&mut impl Read": {"&[u8]", "&mut &data[..]"},
		"&str": {"&str", "data"}, "String": {"&str", "data.to_owned()"}, "impl AsRef<str>": {"&str", "data"},
	}
	others = map[string]string{
		"bool": "false", "char": "','", "f32": "0.0", "f64": "0.0", "&str": `""`, "&[u8]": "&[]",
		"&mut Vec<u8>": "&mut Vec::new()", "&mut String": "&mut String::new()", "&mut [u8]": "&mut vec![0; 1024 + 16 * data.len()]",
	}
	oneBound = text.Pattern(`^<(\w+): *(?:[\w:]*::)?(AsRef<\[u8\]>|AsRef<str>|Read)>$`)
)

const manifestTemplate = `[package]
name = "%[1]s-fuzz"
version = "0.0.0"
edition = "2021"
publish = false

[package.metadata]
cargo-fuzz = true

[dependencies]
libfuzzer-sys = "0.4"
%[1]s = { path = ".." }

# This keeps the crate out of any workspace around it.
[workspace]
`

const binTemplate = `
[[bin]]
name = "%[1]s"
path = "fuzz_targets/%[1]s.rs"
test = false
doc = false
bench = false
`

const targetTemplate = `#![no_main]

use libfuzzer_sys::fuzz_target;

fuzz_target!(|data: %s| {
    let _ = std::hint::black_box(%s(%s));
});
`

func (c crate) harness(found item, modules []string) (source.Harness, error) {
	public, reachable := c.publicPath(found, modules)
	switch qualifiers := strings.Fields(found.qualifiers); {
	case !c.project.Has(c.root):
		return source.Harness{}, errors.New("its package has no library for a fuzz target to call; move it to src/lib.rs")
	case !isPublic(found):
		return source.Harness{}, errors.New("it is not `pub`")
	case !reachable:
		return source.Harness{}, errors.New("its module is private, and no `pub use` exports it")
	case slices.Contains(qualifiers, "unsafe"):
		return source.Harness{}, errors.New("it is unsafe, and random input may break what it asks of its caller")
	case slices.Contains(qualifiers, "async"):
		return source.Harness{}, errors.New("it is async, and needs a runtime")
	}
	input, values, err := arguments(found)
	if err != nil {
		return source.Harness{}, err
	}
	callee, name := strings.Join(slices.Concat([]string{c.library}, public), "::"), found.name
	if found.owner != "" {
		callee, name = callee+"::"+found.owner, strings.Join(source.Words(found.owner), "_")+"_"+name
	}
	if found.fromStr {
		callee = "<" + callee + " as std::str::FromStr>"
	}
	name = "fuzz_" + name
	return source.Harness{
		Path:    path.Join(c.dir, "fuzz/fuzz_targets", name+".rs"),
		Code:    fmt.Sprintf(targetTemplate, input, callee+"::"+found.name, strings.Join(values, ", ")),
		Support: c.support(name),
	}, nil
}

func arguments(found item) (input string, values []string, err error) {
	generics := lifetime().ReplaceAllString(found.generics, "")
	bound := oneBound().FindStringSubmatch(generics)
	if bound == nil && strings.Trim(generics, "<> ") != "" {
		return "", nil, errors.New("it is generic, and its type arguments are not evident")
	}
	for _, param := range found.params {
		name, kind, typed := strings.Cut(param, ":")
		if !typed || strings.HasSuffix(name, "self") {
			return "", nil, fmt.Errorf("it needs a %s, and there is no evident way to make one", found.owner)
		}
		isStatic := strings.Contains(kind, "'static")
		if kind = strings.TrimSpace(lifetime().ReplaceAllString(kind, "")); bound != nil && strings.TrimPrefix(kind, "&mut ") == bound[1] {
			kind = strings.TrimSuffix(kind, bound[1]) + "impl " + bound[2]
		}
		switch fed, isInput := inputs[kind]; {
		case isInput && input == "" && !isStatic && !source.Vocabulary("out output dst dest").In(name):
			if source.Vocabulary("file filename path dir").In(name) && fed[0] == "&str" {
				return "", nil, fmt.Errorf("`%s` names a file, and a harness must not open random paths", name)
			}
			input, values = fed[0], append(values, fed[1])
		case others[kind] != "":
			values = append(values, others[kind])
		case number().MatchString(kind):
			values = append(values, "0")
		case strings.HasPrefix(kind, "Option<"):
			values = append(values, "None")
		default:
			return "", nil, fmt.Errorf("there is no evident value for `%s`", param)
		}
	}
	if input == "" {
		return "", nil, errors.New("it takes neither &[u8] nor &str")
	}
	return input, values, nil
}

// support returns the fuzz crate's manifest with the target in it.
func (c crate) support(target string) map[string]string {
	manifest, bin := path.Join(c.dir, "fuzz/Cargo.toml"), fmt.Sprintf(binTemplate, target)
	saved, err := c.project.Bytes(manifest)
	switch {
	case err != nil:
		return map[string]string{manifest: fmt.Sprintf(manifestTemplate, c.name) + bin, path.Join(c.dir, "fuzz/.gitignore"): "artifacts\ncoverage\ntarget\n"}
	case strings.Contains(string(saved), `"`+target+`"`):
		return nil
	case !strings.HasSuffix(string(saved), "\n"):
		bin = "\n" + bin
	}
	return map[string]string{manifest: string(saved) + string(text.KeepLineEndings(saved, []byte(bin)))}
}
