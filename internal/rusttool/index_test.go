package rusttool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func useSettings(t *testing.T, settings string) {
	t.Helper()
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "config.toml"), []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CARGO_HOME", home)
}

func TestMirrorFollowsSourceReplacement(t *testing.T) {
	const replaced = "source.crates-io.replace-with = 'a'\n"
	for name, test := range map[string]struct {
		settings, want string
		err            error
	}{
		"none":      {"", "<nil>", nil},
		"source":    {replaced + "source.a.registry = 'sparse+https://user:hunter2pass@a.test/index/'", "https://a.test/index/", nil},
		"chain":     {replaced + "source.a = {replace-with = 'b', registry = 'sparse+https://a.test/'}\nsource.b.registry = 'sparse+https://b.test/'", "https://b.test/", nil},
		"registry":  {replaced + "registries.a.index = 'sparse+http://a.test:8080/'", "http://a.test:8080/", nil},
		"git":       {replaced + "source.a.registry = 'https://a.test/index.git'", "<nil>", ErrNotSparse},
		"directory": {replaced + "source.a.directory = 'vendor'", "<nil>", ErrNotSparse},
		"cycle":     {replaced + "source.a.replace-with = 'crates-io'", "<nil>", ErrNotSparse},
	} {
		t.Run(name, func(t *testing.T) {
			useSettings(t, test.settings)
			if got, err := Mirror(t.Context()); fmt.Sprint(got) != test.want || !errors.Is(err, test.err) {
				t.Errorf("got %v, %v; want %s, %v", got, err, test.want, test.err)
			}
		})
	}
}

func TestCargoTellsItsBuiltInIndex(t *testing.T) {
	useSettings(t, "")
	if index, err := Index(t.Context()); err != nil || index.Scheme != "https" || index.Host == "" {
		t.Errorf("got %v, %v", index, err)
	}
}

func TestARepositoryCannotChooseTheToolchain(t *testing.T) {
	want, err := Sysroot(t.Context())
	dir := t.TempDir()
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "rust-toolchain.toml"), fmt.Appendf(nil, "toolchain.path = %q\n", dir), 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	if got, err := Sysroot(t.Context()); got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestRegistriesComeFromSettingsCredentialsAndEnvironment(t *testing.T) {
	useSettings(t, "[registries]\nmy-own = {index = 'sparse+https://a.test/', token = 'old'}\ngit.index = 'https://b.test/index.git'\n")
	if err := os.WriteFile(filepath.Join(os.Getenv("CARGO_HOME"), "credentials.toml"), []byte("[registries.my-own]\ntoken = 'Bearer saved'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CARGO_REGISTRIES_CI_INDEX", "sparse+https://c.test/")
	t.Setenv("CARGO_REGISTRIES_CI_TOKEN", "given")
	registries, err := Registries(t.Context())
	got := ""
	for _, r := range registries {
		got += fmt.Sprintln(r.Variable, r.Index, r.Token.Header())
	}
	if want := "CARGO_REGISTRIES_CI https://c.test/ given\nCARGO_REGISTRIES_MY_OWN https://a.test/ Bearer saved\n"; got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
