package fix

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fixer/container"
	"github.com/caulk-project/caulk/internal/fixer/golang"
	"github.com/caulk-project/caulk/internal/fixer/language"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/image/build"
	"github.com/caulk-project/caulk/internal/proof"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/gobox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// Request is what a run was asked to do. It holds no credential.
type Request struct {
	Checkout git.Checkout `json:"checkout"`
	Revision git.Revision `json:"revision"`
	Scan     scan.Options `json:"scan"`
	// Advisories is the folder that the user named, if any.
	Advisories string           `json:"advisories,omitempty"`
	Only       []string         `json:"only,omitempty"`
	Severity   finding.Severity `json:"severity"`
	Protected  []string         `json:"protected_paths,omitempty"`
	// Builds are the images to build and scan. With NoImages, no registry is asked either.
	Builds   []config.ImageBuild `json:"builds,omitempty"`
	NoImages bool                `json:"no_images,omitempty"`
	// EditCI lets caulk's own code raise the version of Go and of its linter in CI files.
	EditCI bool `json:"edit_ci_versions,omitempty"`
	// MinReleaseAge keeps upgrades from younger versions.
	MinReleaseAge time.Duration `json:"min_release_age,omitempty"`
	// Reported, if it is not nil, holds another scanner's findings, and only those are fixed.
	Reported  []finding.Finding `json:"reported,omitzero"`
	Isolation sandbox.Level     `json:"isolation"`
	Limits    sandbox.Limits    `json:"limits"`
	Apply     bool              `json:"apply"`
	Branch    string            `json:"branch,omitempty"`
	Agents    agent.Choice      `json:"agents,omitzero"`
	// Weak lets a model's shell and code run at Isolation. Only the flag asks for it.
	Weak bool `json:"-"`
}

// Pipeline holds what fixing needs from the machine and its operator.
type Pipeline struct {
	// Boxes takes its level, limits and name from the request.
	Boxes   gobox.Boxes
	Roots   image.Roots
	Modules gotool.Modules
	// Builder takes its level and limits from the request.
	Builder   build.Builder
	Languages []language.Language
	Presets   *preset.Source
	// Scanner takes its options from the request. Its Library is that of AdvisoriesOf.
	Scanner scan.Scanner
	Agency  agent.Agency
	Version string
	Show    run.Emit
}

// job is a run at work.
type job struct {
	Pipeline
	Request
	dir  *run.Dir
	emit run.Emit

	archive   io.Closer
	source    tree.Tree
	fixer     golang.Fixer
	languages []language.Fixer
	images    *container.Fixer
	// downloads is how the host fetches the programs that Dockerfiles download.
	downloads *egress.Gate
	// fixers are by ecosystem.
	fixers map[string]fixer.Ecosystem
	// resolved holds what each fixer made of the bumps that it was last given.
	resolved map[string]resolved
	before   scan.Result
	// asked is the level of the request, which Isolation may be raised from.
	asked sandbox.Level
	// proofs are by the digest of their diff.
	proofs map[string]proof.Proof
}

func (p Pipeline) open(ctx context.Context, dir *run.Dir, request Request) (*job, error) {
	j := &job{Pipeline: p, Request: request, dir: dir, emit: dir.Record(p.Show), asked: request.Isolation, proofs: map[string]proof.Proof{}}
	j.Scanner.Library.Emit = j.emit
	j.Boxes.Level, j.Boxes.Limits, j.Boxes.Name = request.Isolation, request.Limits, path.Base(request.Checkout.Root)
	j.Boxes.LogEgress = egress.JournalOf(dir, j.emit)
	j.Scanner.Options = request.Scan
	j.enlistFixers()
	if err := j.freezeSource(ctx); err != nil {
		j.Scanner.Library.Close()
		return nil, err
	}
	if request.Isolation == sandbox.MicroVM {
		j.Boxes.Images = dockerfile.ImagesIn(j.source)
	}
	return j, nil
}

func (j *job) close() {
	j.Scanner.Library.Close()
	j.downloads.Close()
	_ = j.archive.Close()
}

func (j *job) snapshot() sandbox.Snapshot { return sandbox.Snapshot(j.dir.Key()) }

// freezeSource copies the checkout into the run, unless an earlier copy has been scanned.
func (j *job) freezeSource(ctx context.Context) (err error) {
	if !j.dir.Has(run.SourceFile) && !j.dir.Has(scanFile) {
		_, files, err := git.Open(ctx, path.Join(j.Checkout.Root, j.Checkout.Scope))
		if err != nil {
			return err
		}
		if err := j.dir.KeepSource(files); err != nil {
			return err
		}
	}
	j.source, j.archive, err = j.dir.Source()
	return err
}

// scanSource scans, and keeps the advisories that it used for every rescan.
func (j *job) scanSource(ctx context.Context) (scan.Result, error) {
	scanner := j.Scanner
	scanner.Manifests = j.Modules.Manifest
	var result scan.Result
	err := j.emit.Step("scan", func() (_ string, err error) {
		result, err = scanner.Scan(ctx, j.source)
		return fmt.Sprintf("%s in %s", text.Count(len(result.Findings), "finding"), text.Count(len(result.Projects), "project")), err
	})
	if err == nil {
		result, err = j.examineImages(ctx, result)
	}
	if err != nil {
		return result, err
	}
	if err := os.RemoveAll(j.dir.File(advisoriesDir)); err != nil {
		return result, err
	}
	if err := j.keepAdvisories(ctx, result.Advisories); err != nil {
		return result, err
	}
	return result, j.dir.Write(run.SummaryFile, report.PendingSummary(result))
}
