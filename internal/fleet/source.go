package fleet

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/forge/connect"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	nameSlot  = "{name}"
	mostClues = 20
)

// publicForges hold other people's repositories, to which a base image's labels and programs lead.
var publicForges = []string{"github.com/", "gitlab.com/", "codeberg.org/", "gitea.com/"}

// cluesOf puts provenance first, since labels are inherited from the base.
func cluesOf(provenance string, img image.Image, packages []finding.Package) (clues []store.Clue) {
	add := func(by, address string) {
		// Its login, if a build has leaked one into it, is dropped with the scheme.
		if clue := (store.Clue{By: by, Address: text.Shorten(connect.NameOf(address), 300)}); address != "" && len(clues) < mostClues && !slices.Contains(clues, clue) {
			clues = append(clues, clue)
		}
	}
	add("provenance", provenance)
	for _, address := range img.Labelled() {
		add("label", address)
	}
	// The image's own program is more likely in a late layer.
	for _, p := range slices.SortedStableFunc(slices.Values(packages), func(a, b finding.Package) int { return b.Image.LayerIndex - a.Image.LayerIndex }) {
		if isOwn := p.Image.FromBase == nil || !*p.Image.FromBase; isOwn {
			prefix, _, _ := module.SplitPathVersion(p.Image.Program)
			add(goBuild, prefix)
		}
	}
	return clues
}

const goBuild = "Go build information"

// sourceOf returns an image's repository and how that is known, or "" and why it is not.
func (c *Controller) sourceOf(img store.Subject) (repository, mapping string) {
	clues := img.Clues
	if i := slices.IndexFunc(c.Settings.Sources, func(rule config.SourceRule) bool { return config.Matches(img.Name, rule.Image) }); i >= 0 {
		clues = []store.Clue{{By: "rule", Address: strings.ReplaceAll(c.Settings.Sources[i].Repository, nameSlot, path.Base(img.Name))}}
	}
	var refusals []string
	for _, clue := range clues {
		place, err := c.Forges.Find(clue.Address)
		if err == nil && c.Operator.Forges[place.Name].Kind != "gitlab" { // the rest is a path within the repository
			parts := strings.Split(place.Path, "/")
			place.Path = strings.Join(parts[:min(len(parts), 2)], "/")
		} else if err == nil {
			place.Path, _, _ = strings.Cut(place.Path, ".git/")
		}
		why := ""
		switch {
		case err != nil || !strings.Contains(place.Path, "/"):
			why = "is on none of the forges"
		case !c.Settings.Takes(place.String()):
			why = "is excluded"
		case clue.By != "rule" && slices.Contains(publicForges, place.Prefix()) && !c.isNamed(place.String()):
			why = "is not among your organisations"
		default:
			return place.String(), clue.By
		}
		refusals = append(refusals, fmt.Sprintf("its %s names %s, which %s", clue.By, clue.Address, why))
	}
	return "", cmp.Or(text.List(refusals, 2), "nothing in it names its source") + "; set the label org.opencontainers.image.source, add a rule to fleet.sources, or if it is not yours, list it under its registry's exclude"
}

func (c *Controller) isNamed(repository string) bool {
	return len(c.Settings.Include) > 0 || slices.ContainsFunc(slices.Concat(c.Settings.Organisations, c.Settings.Repositories), func(name string) bool {
		return tree.Within(repository, connect.NameOf(name))
	})
}
