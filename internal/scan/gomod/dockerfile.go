package gomod

import (
	"bytes"
	"path"
	"strings"

	"github.com/caulk-project/caulk/internal/dockerfile"
)

// dockerfilePins returns the golang images that a Dockerfile's stages start
// from. A release that comes from an ARG is pinned at that ARG's default.
func dockerfilePins(data []byte) ([]Pin, error) {
	if !bytes.Contains(bytes.ToLower(data), []byte("golang")) {
		return nil, nil
	}
	file, err := dockerfile.Parse(data, nil, "")
	if err != nil {
		return nil, err
	}
	var pins []Pin
	for _, stage := range file.Stages {
		image, _, hasDigest := stage.Base.Cut("@")
		release, isGo := releaseOfImage(image.String())
		if !isGo || stage.Parent != nil {
			continue
		}
		pin := Pin{Line: stage.Instructions[0].Line, Release: release}
		if release != Latest {
			name := strings.LastIndex(strings.TrimRight(image.String(), "/"), "/") + 1
			at := name + strings.Index(image.String()[name:], string(release))
			if offset, _, whole := image.Slice(at, at+len(release)).Span(); whole {
				pin = pinAt(data, offset, release)
			} else {
				pin.Frozen = "its Go version is put together from several arguments"
			}
		}
		pin.Hidden = hasDigest && release.Floats()
		pins = append(pins, pin)
	}
	return pins, nil
}

func releaseOfImage(image string) (Release, bool) {
	name, tag, _ := strings.Cut(path.Base(image), ":")
	if name != "golang" {
		return "", false
	}
	if release := releasePattern().FindString(tag); release != "" {
		return Release(release), true
	}
	// An empty tag is an argument without a default.
	return Latest, !strings.HasSuffix(image, ":") && !strings.HasPrefix(tag, "-")
}
