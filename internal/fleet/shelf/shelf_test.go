package shelf

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fleet/fleettest"
)

func TestShelf(t *testing.T) {
	t.Run("directory", func(t *testing.T) { check(t, Dir(t.TempDir())) })
	t.Run("S3", func(t *testing.T) {
		tools, _ := filepath.Abs("../../../.tools")
		server, err := fleettest.StartS3(t.Context(), tools)
		if errors.Is(err, exec.ErrNotFound) {
			t.Skip(err)
		} else if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		t.Setenv("ACCESS", fleettest.S3User)
		t.Setenv("KEY", fleettest.S3Key)
		backend, err := OpenBucket(t.Context(), config.Bucket{URL: server.URL, AccessKey: config.Credential{Env: "ACCESS"}, SecretKey: config.Credential{Env: "KEY"}})
		if err != nil {
			t.Fatal(err)
		}
		check(t, backend)
	})
}

func check(t *testing.T, backend Backend) {
	ctx, dir, used := t.Context(), t.TempDir(), map[string]bool{}
	s := Shelf{backend, func(_ context.Context, key string) error { used[key] = true; return nil }}
	large := strings.Repeat("x", ownKeyBytes+1)
	var key string
	for _, note := range []string{"first", "second"} {
		err := errors.Join(disk.Write(dir+"/run/a/large", []byte(large)), disk.Write(dir+"/run/note", []byte(note)))
		if err == nil {
			key, err = s.KeepFolder(ctx, dir+"/run")
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	err := s.RestoreFolder(ctx, key, dir+"/copy")
	note, _ := os.ReadFile(dir + "/copy/note")
	if content, _ := os.ReadFile(dir + "/copy/a/large"); err != nil || string(note) != "second" || string(content) != large || len(used) != 5 {
		t.Fatalf("got %q and %d bytes from %d artifacts, %v", note, len(content), len(used), err)
	}
	if err := s.Put(ctx, fmt.Sprintf("%x", sha256.Sum256([]byte(large))), strings.NewReader("forged"), 6); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{key, key, "../note"} { // damaged, then missing
		if err := s.RestoreFolder(ctx, key, dir+"/bad"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v", key, err)
		}
	}
	if _, err := os.Stat(dir + "/bad"); err == nil {
		t.Error("part of a damaged folder was restored")
	}
}
