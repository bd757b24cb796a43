package build

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/caulk-project/caulk/internal/egress/preset"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// signs are the commands, images and files that show a preset's tool to be in use.
var signs = map[string]string{
	"apt":   "apt apt-get apt-cache aptitude mk-build-deps",
	"apk":   "apk",
	"go":    "go golang go.mod",
	"npm":   "npm npx pnpm yarn corepack node package.json",
	"pypi":  "pip pip3 pipx uv uvx poetry pipenv pdm python requirements.txt pyproject.toml",
	"cargo": "cargo rust Cargo.toml",
	"maven": "mvn mvnw maven pom.xml",
}

var word = text.Pattern(`[A-Za-z][A-Za-z0-9.-]*`)

// wanted returns the presets that a build seems to need.
func (p *plan) wanted() []string {
	if !slices.ContainsFunc(p.stages, p.runs) {
		return nil
	}
	seen := map[string]bool{"apt": true, "apk": true} // a script may call them, and asking costs little
	for _, found := range word().FindAllString(string(p.file.Data)+" "+p.probe, -1) {
		seen[found] = true
	}
	for file := range p.context {
		if strings.Contains(path.Base(file), ".") {
			seen[path.Base(file)] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(signs)), func(preset string) bool {
		return !slices.ContainsFunc(strings.Fields(signs[preset]), func(sign string) bool { return seen[sign] })
	})
}

// access leaves out a preset that the host cannot give: the build may not need it after all.
func (b Builder) access(ctx context.Context, p *plan, log io.Writer) preset.Access {
	if b.Presets == nil {
		return preset.Access{}
	}
	names := slices.DeleteFunc(p.wanted(), func(name string) bool {
		_, err := b.Presets.For(ctx, name)
		if err != nil && name != "apt" && name != "apk" {
			fmt.Fprintf(log, "going without a preset: %v\n", err)
		}
		return err != nil
	})
	access, err := b.Presets.For(ctx, names...)
	if err != nil {
		fmt.Fprintf(log, "going without presets: %v\n", err)
		access = b.Presets.Base
	}
	asked := map[*base]bool{nil: true}
	for _, stage := range p.stages {
		if base := p.bases.under(stage); p.runs(stage) && !asked[base] && isOfficial(base.reference) {
			asked[base] = true
			access.AllowSources(base.packageSources())
		}
	}
	return access
}

// isOfficial reports whether an image is one of Docker's own library. Any other
// may be the repository's author's, whose word must not open a host.
func isOfficial(image string) bool {
	reference, err := name.ParseReference(image)
	return err == nil && reference.Context().RegistryStr() == name.DefaultRegistry && path.Dir(reference.Context().RepositoryStr()) == "library"
}

var sourcesFile = text.Pattern(`^/etc/(apt/sources\.list(\.d/[^/]+)?|apk/repositories|yum\.repos\.d/[^/]+)$`)

// packageSources returns the text that names the distribution's repositories, from
// the lowest layer. One that cannot be read fails the build soon enough.
func (b *base) packageSources() string {
	const mostBytes = 256 << 10
	layers, err := b.Layers()
	if err != nil || len(layers) == 0 {
		return ""
	}
	content, err := layers[0].Uncompressed()
	if err != nil {
		return ""
	}
	defer content.Close()
	var sources strings.Builder
	for archive := tar.NewReader(content); sources.Len() < mostBytes; {
		header, err := archive.Next()
		if err != nil {
			break
		}
		file := path.Clean("/" + header.Name)
		if sources.Len() > 0 && !strings.HasPrefix(file, "/etc/") {
			break
		}
		if sourcesFile().MatchString(file) {
			_, _ = io.CopyN(&sources, archive, mostBytes)
			sources.WriteString("\n")
		}
	}
	return sources.String()
}

// toolSettings returns the files for sharedDir, and env with what points tools at them.
// They take the place of a home directory's, which belongs to the image.
func toolSettings(home tree.Edits, env []string, hasBundle bool) (tree.Edits, []string) {
	var apt []byte
	if file := home[preset.APTSettings]; file != nil {
		apt, _ = file.Bytes() // it is in memory
	}
	if hasBundle {
		apt = fmt.Appendf(slices.Clip(apt), "Acquire::https::CAInfo %q;\n", bundleFile)
	}
	files := tree.Edits{"apt.conf": tree.NewFile(tree.Regular, apt)}
	env = append(env, "APT_CONFIG="+sharedDir+"/apt.conf")
	for _, tool := range [][2]string{
		{".npmrc", "NPM_CONFIG_GLOBALCONFIG=" + sharedDir + "/.npmrc"},
		{".m2/settings.xml", "MAVEN_ARGS=--global-settings " + sharedDir + "/.m2/settings.xml"},
		{".config/uv/uv.toml", "XDG_CONFIG_DIRS=" + sharedDir + "/.config:/etc/xdg"},
	} {
		if file := home[tool[0]]; file != nil {
			files[tool[0]], env = file, append(env, tool[1])
		}
	}
	return files, env
}
