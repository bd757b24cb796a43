package build

import (
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/dockerfile"
)

// retell puts the Dockerfile's own words into an image's history, in place of
// the copy's and its arguments, and returns the line of each layer.
func (r *rewrite) retell(settings *v1.ConfigFile, baseLayers int, layered bool) []int {
	var steps []*dockerfile.Instruction
	for _, stage := range r.last.Lineage() {
		steps = append(steps, r.steps[stage][1:]...)
	}
	lines := make([]int, len(settings.RootFS.DiffIDs))
	layer := len(lines) - 1
	// The history ends with an entry for each step. Before those come the base's, and its ONBUILD steps.
	for i, s := len(settings.History)-1, len(steps)-1; i >= 0 && s >= 0; i, s = i-1, s-1 {
		entry, in := &settings.History[i], steps[s]
		if in == nil && entry.EmptyLayer {
			settings.History = slices.Delete(settings.History, i, i+1)
			continue
		} else if in == nil {
			in = &dockerfile.Instruction{Text: "stage " + r.last.String()}
		}
		entry.CreatedBy, entry.Comment = in.Text, ""
		if entry.EmptyLayer || layer < baseLayers {
			continue
		}
		if !layered && in.Stage != nil {
			in = soleWriter(in.Stage)
		}
		entry.CreatedBy, lines[layer], layer = in.Text, in.Line, layer-1
	}
	return lines
}

// soleWriter returns the instruction to name for a layer that holds a whole stage.
func soleWriter(stage *dockerfile.Stage) *dockerfile.Instruction {
	writers := slices.DeleteFunc(slices.Clone(stage.Instructions), func(in *dockerfile.Instruction) bool {
		return !slices.Contains([]string{"RUN", "COPY", "ADD"}, in.Keyword)
	})
	if len(writers) == 1 {
		return writers[0]
	}
	return &dockerfile.Instruction{Text: "stage " + stage.String()}
}
