// Package image makes the root file systems that repositories ask for, from OCI
// images, Dockerfiles and Debian packages.
package image

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// How a root's identity begins.
const (
	imageKind    = "image:"
	localKind    = "local-image:"
	builtKind    = "dockerfile:"
	packagesKind = "packages:"
)

// prepareTimeout ends a download that a registry drags out.
const prepareTimeout = time.Hour

// Roots prepares roots, and keeps them with the manager for later runs.
type Roots struct {
	Manager *sandbox.Manager
	// Level is that of the sandboxes for Dockerfiles and packages' maintainer scripts.
	Level sandbox.Level
	// Limits are a Dockerfile's.
	Limits sandbox.Limits
	// Build is package build's Root, or nil where no Dockerfile is expected.
	Build func(context.Context, Roots, Recipe) (root sandbox.Root, bases map[string]string, _ error)
	// Policy names the private addresses that a pull may reach, and denies public ones.
	Policy egress.Policy
	// Mirrors are as in Registries.
	Mirrors map[string]string
	// LogEgress gets a pull's decisions. It and Emit may be nil.
	LogEgress func(egress.Decision)
	Emit      run.Emit
}

// Prepare returns the image or packages that untrusted settings ask for. The packages in
// also are added to a root of packages, and to no other.
func (r Roots) Prepare(ctx context.Context, root config.Root, also []string) (sandbox.Root, error) {
	ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	switch {
	case root.IsBuilt():
		return sandbox.Root{}, errors.New("a Dockerfile's root needs its files")
	case root.Image != "":
		return r.pull(ctx, root.Image)
	case len(root.Packages) > 0:
		return r.install(ctx, slices.Compact(slices.Sorted(slices.Values(slices.Concat(root.Packages, also)))))
	}
	return sandbox.Root{}, nil
}

// Pinned returns settings for which Prepare gives the same root again. An image
// is named by its digest. Packages have the same versions only while their root
// is kept, so compare identities.
func (Roots) Pinned(root sandbox.Root) config.Root {
	if reference, isImage := strings.CutPrefix(root.Identity, imageKind); isImage {
		return config.Root{Image: reference}
	}
	return config.Root{Packages: root.Packages}
}

// ensure reports the making of a root as a step. A kept one needs none.
func (r Roots) ensure(ctx context.Context, key, doing string, fill func(*sandbox.Draft) error) (sandbox.Root, error) {
	return r.Manager.EnsureRoot(ctx, key, func(draft *sandbox.Draft) error {
		return r.Emit.Step("root", func() (string, error) { return doing, fill(draft) })
	})
}
