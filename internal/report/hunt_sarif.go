package report

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/text"
)

// SARIF writes a hunt's bugs. Paths start at the root of the repository.
func (h Hunt) SARIF(w io.Writer, version string) error {
	run := sarifRun(version)
	for _, b := range slices.Concat(h.Bugs, h.Duplicates, h.Known) {
		if b.File != "" && !path.IsAbs(b.File) {
			b.File = path.Join(h.Scope, b.File)
		}
		result := addCrash(run, b.ID, b.Crash, " Reproduce it with: "+b.Command)
		if len(b.Source) > 0 && b.Source[0].Role == "crash" {
			s := b.Source[0]
			region := sarif.NewSimpleRegion(s.First, s.First+len(s.Lines)-1).WithSnippet(sarif.NewArtifactContent().WithText(strings.Join(s.Lines, "\n")))
			result.Locations[0].PhysicalLocation.WithContextRegion(region)
		}
		if b.Known != "" {
			result.AddSuppression(accepted(b.Known))
		}
	}
	return writeSARIF(w, run)
}

// SARIF writes the bugs that logs show.
func (t Triage) SARIF(w io.Writer, version string) error {
	run := sarifRun(version)
	for _, b := range t.Bugs {
		addCrash(run, b.ID, b.Crash, " Seen in "+text.List(b.Reports, 3)+".")
	}
	return writeSARIF(w, run)
}

func addCrash(run *sarif.Run, id string, c crash.Crash, more string) *sarif.Result {
	run.AddRule(c.Kind).WithDescription(text.Line(c.Kind)).WithProperties(sarif.NewPropertyBag().AddTag("security"))
	result := run.CreateResultForRule(c.Kind).WithLevel(sarifLevel(c.Severity)).
		WithMessage(sarifMessage(c.Title() + ": " + Describe(c) + ". Severity " + c.Severity.String() + ", as " + c.Reason + "." + more))
	result.PartialFingerprints = map[string]string{"caulk/v1": id}
	if c.File != "" {
		result.AddLocation(sarifLocation(c.File, c.Line))
	}
	for _, part := range []struct {
		what   string
		frames []crash.Frame
	}{{"the crash", c.Stack}, {"allocated", c.Allocated}, {"freed", c.Freed}, {"the other access", c.Previous}} {
		stack := sarif.NewStack().WithMessage(sarifMessage(part.what))
		for _, f := range part.frames[:min(len(part.frames), mostFrames)] {
			if f.File != "" {
				stack.AddFrame(sarif.NewStackFrame().WithLocation(sarifLocation(f.File, f.Line).WithMessage(sarifMessage(f.Name()))))
			}
		}
		if len(stack.Frames) > 0 {
			result.AddStack(stack)
		}
	}
	return result
}
