package sbom

import (
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/image"
)

type layer struct{ id, instruction string }

// imageConfig is the part of an image's configuration that reports quote.
type imageConfig struct {
	OS, Architecture string
	RootFS           struct {
		DiffIDs []string `json:"diff_ids"`
	}
	History []struct {
		CreatedBy  string `json:"created_by"`
		EmptyLayer bool   `json:"empty_layer"`
	}
}

func (l *listing) describeImage(config imageConfig) {
	l.image.Platform = strings.Trim(config.OS+"/"+config.Architecture, "/")
	var instructions []string
	for _, step := range config.History {
		if !step.EmptyLayer {
			instructions = append(instructions, image.InstructionOf(step.CreatedBy))
		}
	}
	for i, id := range config.RootFS.DiffIDs {
		l.layers = append(l.layers, layer{id: id})
		if len(instructions) == len(config.RootFS.DiffIDs) {
			l.layers[i].instruction = instructions[i]
		}
	}
}

// place has -1 for the position of a layer that the document does not tell.
func (l listing) place(kind finding.Kind, file, layerID string) *finding.InImage {
	place := &finding.InImage{Kind: kind, File: file, Layer: layerID}
	if place.LayerIndex = slices.IndexFunc(l.layers, func(known layer) bool { return known.id == layerID }); place.LayerIndex >= 0 {
		place.Instruction = l.layers[place.LayerIndex].instruction
	}
	return place
}
