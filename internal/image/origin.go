package image

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/caulk-project/caulk/internal/text"
)

const (
	baseNameKey   = "org.opencontainers.image.base.name"
	baseDigestKey = "org.opencontainers.image.base.digest"
	// Asking a registry for the base is a courtesy, which must not hold a scan up.
	baseTimeout = 10 * time.Second
)

// Origin says where a layer came from.
type Origin struct {
	DiffID string
	// Instruction is "" if the image's history does not account for its layers.
	Instruction string
	// FromBase is nil if nothing says where the base image ends.
	FromBase *bool
}

// BaseName returns the image that this one says it was built on, with its digest if it gives one, or "".
func (i Image) BaseName() string {
	manifest, manifestErr := i.Manifest()
	settings, err := i.ConfigFile()
	if cmp.Or(manifestErr, err) != nil {
		return ""
	}
	for _, said := range []map[string]string{manifest.Annotations, settings.Config.Labels} {
		if base := said[baseNameKey]; base != "" {
			if !strings.Contains(base, "@") && said[baseDigestKey] != "" {
				base += "@" + said[baseDigestKey]
			}
			return text.Shorten(base, 400)
		}
	}
	return ""
}

// Origins describes each layer. base are the base image's diff IDs, or nil if the caller does not know them.
func (i Image) Origins(base []string) []Origin {
	settings, err := i.ConfigFile()
	if err != nil {
		return nil
	}
	ids, _ := i.DiffIDs() // they are in the settings
	history := settings.History
	if layersIn(history) != len(ids) {
		history = nil
	}
	inBase, isKnown := i.baseLayers(ids, base, history)
	origins := make([]Origin, len(ids))
	for n, id := range ids {
		if origins[n].DiffID = id; isKnown {
			origins[n].FromBase = new(n < inBase)
		}
	}
	for n, step := range slices.DeleteFunc(slices.Clone(history), func(h v1.History) bool { return h.EmptyLayer }) {
		origins[n].Instruction = InstructionOf(step.CreatedBy)
	}
	return origins
}

func layersIn(history []v1.History) (count int) {
	for _, step := range history {
		if !step.EmptyLayer {
			count++
		}
	}
	return count
}

func (i Image) baseLayers(ids, base []string, history []v1.History) (count int, isKnown bool) {
	isBase := func(base []string) bool { return base != nil && slices.Equal(base, ids[:min(len(base), len(ids))]) }
	if base != nil {
		return len(base), isBase(base) // not so after squashing
	}
	if manifest, err := i.Manifest(); err == nil {
		// Buildah leaves the annotation empty after FROM scratch, and otherwise marks the first step after the base.
		baseName, isAnnotated := manifest.Annotations[baseNameKey]
		if isAnnotated && baseName == "" && manifest.Annotations[baseDigestKey] == "" {
			return 0, true
		}
		for at, step := range slices.Backward(history) {
			if baseName != "" && strings.HasSuffix(step.Comment, "FROM "+baseName) {
				return layersIn(history[:at]), true
			}
		}
	}
	if i.layersOf != nil {
		// A label may be inherited, and so name the base's base.
		if named := i.layersOf(i.BaseName()); isBase(named) && (i.isAnnotated() || len(named) >= guessBase(history)) {
			return len(named), true
		}
	}
	count = guessBase(history)
	return count, count > 0
}

func (i Image) isAnnotated() bool {
	manifest, err := i.Manifest()
	return err == nil && manifest.Annotations[baseNameKey] != ""
}

// guessBase looks for the last sign of another image's end below the top layer:
// a default command, or a change of the tool that built it.
func guessBase(history []v1.History) int {
	isBuildKit := func(step v1.History) bool { return strings.HasPrefix(step.Comment, "buildkit.") }
	belowTop := false
	for at, step := range slices.Backward(history) {
		if belowTop = belowTop || !step.EmptyLayer; at == 0 || !belowTop {
			continue
		}
		before := history[at-1]
		word, _, _ := strings.Cut(InstructionOf(before.CreatedBy), " ")
		if before.EmptyLayer && word == "CMD" || strings.Contains(step.Comment, "FROM ") || isBuildKit(step) && !isBuildKit(before) {
			return layersIn(history[:at])
		}
	}
	return 0
}

// InstructionOf spells a step as its Dockerfile did. Build arguments are left out, since they may be secrets.
func InstructionOf(createdBy string) string {
	const shell = "/bin/sh -c "
	step := strings.TrimSuffix(strings.Join(strings.Fields(createdBy), " "), " # buildkit")
	if _, rest, isOther := strings.Cut(step, "#(nop) "); isOther {
		return text.Shorten(rest, 300)
	}
	command := strings.TrimPrefix(step, "RUN ")
	if strings.HasPrefix(command, "|") {
		_, command, _ = strings.Cut(command, " -c ") // a value may hold spaces, so only a shell shows where they end
		step = "RUN " + command
	} else if command, ok := strings.CutPrefix(command, shell); ok {
		step = "RUN " + command
	}
	return text.Shorten(strings.TrimSpace(step), 300)
}

// baseFinder returns the diff IDs of a base that is named by its digest. An image's
// word leads to no other registry than its own, or one that has a mirror.
func (r Registries) baseFinder(ctx context.Context, own name.Registry, platform string) func(string) []string {
	return func(base string) []string {
		pinned, err := name.NewDigest(base)
		if err != nil {
			return nil
		}
		if routed, _, err := r.route(pinned.Context()); err != nil || routed == pinned.Context() && pinned.RegistryStr() != own.RegistryStr() {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, baseTimeout)
		defer cancel()
		img, err := r.open(ctx, pinned, platform)
		if err != nil {
			return nil
		}
		defer img.Close()
		ids, _ := img.DiffIDs() // then there are none
		return ids
	}
}
