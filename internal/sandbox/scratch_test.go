package sandbox

import (
	"os"
	"path/filepath"
	"testing"
)

func TestScratchIsSweptOnlyWhenItsOwnerIsGone(t *testing.T) {
	ctx, m := t.Context(), &Manager{Dir: t.TempDir()}
	scratch, discard, err := m.Scratch(ctx)
	if err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{scratch.snapshotDir("mine"), filepath.Join(m.scratchDir(), "killed", snapshotsDir)} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if swept, seen := m.SweepScratch(ctx), m.Snapshots(); swept != 0 || len(seen) != 0 || !scratch.HasSnapshot("mine") {
		t.Errorf("while it is in use, %d were swept and its parent sees %v", swept, seen)
	}
	if err := discard(); err != nil || scratch.HasSnapshot("mine") {
		t.Errorf("it is not discarded: %v", err)
	}
	swept := m.SweepScratch(ctx)
	if left, err := os.ReadDir(m.scratchDir()); swept != 1 || len(left) != 0 || err != nil {
		t.Errorf("%d were swept, and %v are left: %v", swept, left, err)
	}
}
