package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/text"
)

func groupByLayer(findings []finding.Finding) [][]finding.Finding {
	nowhere := &finding.InImage{LayerIndex: -1}
	return groupBy(findings, func(a, b finding.Finding) int {
		x, y := cmp.Or(a.Image, nowhere), cmp.Or(b.Image, nowhere)
		return cmp.Or(cmp.Compare(x.LayerIndex, y.LayerIndex), strings.Compare(x.Layer, y.Layer))
	})
}

// layerName counts from 1.
func layerName(place finding.InImage) string {
	name := text.ShortDigest(place.Layer)
	if place.LayerIndex >= 0 {
		name = fmt.Sprintf("%d (%s)", place.LayerIndex+1, name)
	}
	switch {
	case place.FromBase == nil:
		return name
	case *place.FromBase:
		return name + ", from the base image"
	}
	return name + ", added to the base"
}

func layerOf(place finding.InImage) string {
	const longest = 160
	return strings.TrimSuffix(layerName(place)+": "+text.Shorten(text.Line(place.Instruction), longest), ": ")
}

func (t Terminal) layer(place *finding.InImage) {
	if place != nil && place.Layer != "" {
		t.Textf(Yellow, "Layer %s", layerOf(*place))
		t.Blank()
	}
}

func originInImage(f finding.Finding) string {
	switch place := f.Image; {
	case len(place.Binaries) > 0 && !slices.Equal(place.Binaries, []string{f.Package}):
		return "installed as " + text.List(place.Binaries, 4)
	case place.Program != "" && place.Program != f.Package:
		return strings.TrimSpace("built from " + place.Program + " " + place.ProgramVersion)
	}
	return ""
}

// imageAdvice says where the fixable findings come from, and what to do.
func (t Terminal) imageAdvice(fixable []finding.Finding, isScanned bool) {
	base, own := 0, 0
	for _, f := range fixable {
		switch {
		case f.Image == nil || f.Image.FromBase == nil:
		case *f.Image.FromBase:
			base++
		default:
			own++
		}
	}
	if base+own > 0 {
		t.Textf(Plain, "Of those, the base image brings %d, and the layers added to it %d.", base, own)
	} else if isScanned {
		t.Textf(Plain, "`--base-image IMAGE` tells which of them come from the base.")
	}
	t.Textf(Plain, "`caulk fix DIR`, on the directory with its Dockerfile, makes the changes and proves them by a rebuild.")
}
