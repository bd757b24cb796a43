package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWhatACheckoutHolds(t *testing.T) {
	dir := t.TempDir()
	setUp := exec.Command("sh", "-ec", `
		commit() { git add -A; git -c user.name=t -c user.email=t@example.com commit -qm c; }
		git init -q lib; cd lib; touch lib.go; commit; cd ..
		git init -q repo; cd repo; mkdir api moved; touch api/a.go .env.sample deleted moved/x kept.log
		git -c protocol.file.allow=always submodule -q add ../lib third; commit
		echo '*.log
		/scratch' | tr -d '\t' > .gitignore; mkdir scratch; touch new.go new.log .env third/.env scratch/s.go scratch/.env
		rm -r deleted moved; mkdir ../elsewhere; touch ../elsewhere/x; ln -s ../elsewhere moved; mkfifo pipe
		mkdir fresh; touch fresh/f.go fresh/keys.log
		git config core.fsmonitor 'touch ran'
		cd ..; mkdir -p plain/sub; echo out > plain/sub/.gitignore; touch plain/sub/out plain/sub/in`)
	setUp.Dir = dir
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	const whole = ".env.sample .gitignore .gitmodules api/a.go fresh/f.go kept.log moved new.go third/lib.go"
	for name, want := range map[string][2]string{
		"repo": {".", whole}, "repo/api": {"api", whole}, "repo/fresh": {".", "f.go"}, "repo/scratch": {".", "s.go"}, "plain": {".", "sub/.gitignore sub/in"},
	} {
		checkout, files, err := Open(t.Context(), filepath.Join(dir, name))
		if got := [2]string{checkout.Scope, strings.Join(files.Paths(), " ")}; err != nil || got != want {
			t.Errorf("%s: %q, %v", name, got, err)
		}
		if checkout.Versioned != slices.Equal(checkout.Submodules, []string{"third"}) {
			t.Errorf("%s: %+v", name, checkout)
		}
	}
}

func TestARemotesNameHasNoLogin(t *testing.T) {
	for _, remote := range []string{"https://user:token@git.test/acme/api.git", "git@git.test:acme/api.git", "ssh://git@git.test/acme/api/"} {
		if got := NameOfRemote(remote); got != "git.test/acme/api" {
			t.Errorf("%s: %s", remote, got)
		}
	}
}

func TestAPasswordThatIsNotEscapedIsStillLeftOut(t *testing.T) {
	if got := WithoutLogin("https://user:p^ss/@w@git.test/api.git"); got != "https://git.test/api.git" {
		t.Error(got)
	}
}

func TestReadingACheckoutRunsNoneOfItsFilters(t *testing.T) {
	dir := t.TempDir()
	setUp := exec.Command("sh", "-ec", `
		git init -q; echo '* filter=a=b' >.gitattributes; echo 1 >file; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm c
		git config filter.a=b.clean 'touch .git/ran; cat'; git config filter.a=b.required true; echo 2 >file`)
	setUp.Dir = dir
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	checkout, _, err := Open(t.Context(), dir)
	if revision := checkout.Revision(t.Context()); err != nil || !revision.Dirty {
		t.Errorf("got %+v, %v", revision, err)
	}
	if _, err := os.Stat(filepath.Join(dir, ".git", "ran")); err == nil {
		t.Error("the filter ran")
	}
}
