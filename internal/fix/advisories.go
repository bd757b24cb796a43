package fix

import (
	"context"
	"os"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/run"
)

// AdvisoriesOf returns the folder that a run takes advisories from: its own
// copy once it has scanned, and before that the request's, which may be "".
func AdvisoriesOf(dir *run.Dir, request Request) string {
	if dir.Has(scanFile) {
		return dir.File(advisoriesDir)
	}
	return request.Advisories
}

// keepAdvisories copies into the run those that it does not have yet.
func (j *job) keepAdvisories(ctx context.Context, used []advisory.Snapshot) error {
	if err := os.MkdirAll(j.dir.File(advisoriesDir), 0o700); err != nil {
		return err
	}
	for _, snapshot := range used {
		name := path.Join(advisoriesDir, snapshot.Ecosystem, "all.zip")
		index, err := j.Scanner.Library.Open(ctx, snapshot.Ecosystem)
		if err == nil && !j.dir.Has(name) {
			err = disk.Stream(j.dir.File(name), index.CopyArchive)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hasAdvisories reports whether the library holds these very records.
func (j *job) hasAdvisories(ctx context.Context, recorded []advisory.Snapshot) bool {
	return !slices.ContainsFunc(recorded, func(snapshot advisory.Snapshot) bool {
		index, err := j.Scanner.Library.Open(ctx, snapshot.Ecosystem)
		return err != nil || index.Snapshot.Digest != snapshot.Digest
	})
}
