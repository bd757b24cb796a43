package container

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

// Builds returns the images below the scope: those that the settings list or,
// if they list none, one for each Dockerfile. Flags holds what the command line says of all of them.
func Builds(files tree.Tree, options scan.Options, flags config.ImageBuild) []config.ImageBuild {
	builds := options.Settings.AllBuilds()
	switch at := slices.IndexFunc(builds, func(b config.ImageBuild) bool { return b.Dockerfile == flags.Dockerfile }); {
	case flags.Dockerfile != "" && at >= 0:
		builds = builds[at : at+1]
	case flags.Dockerfile != "":
		builds = []config.ImageBuild{{Dockerfile: flags.Dockerfile}}
	case len(builds) > 0:
		builds = slices.DeleteFunc(builds, func(b config.ImageBuild) bool { return !tree.Within(b.Dockerfile, options.Scope) })
	default:
		for _, name := range files.Paths() {
			if dockerfile.IsName(path.Base(name)) && tree.Within(name, options.Scope) && ships(name, options.Scope) && files.File(name).Mode != tree.Symlink {
				builds = append(builds, config.ImageBuild{Dockerfile: name})
			}
		}
	}
	for i, b := range builds {
		b.Target, b.Platform, b.Args = cmp.Or(flags.Target, b.Target), cmp.Or(flags.Platform, b.Platform), joined(b.Args, flags.Args)
		if b.Context = cmp.Or(flags.Context, b.Context); b.Context == "" {
			b.Context = guessContext(files, b)
		}
		builds[i] = b
	}
	return builds
}

func joined(under, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

// ships leaves out the Dockerfiles of samples and of development environments.
func ships(name, scope string) bool {
	return !manifest.IsSample(name, scope) && !slices.ContainsFunc(strings.Split(tree.Relative(scope, path.Dir(name)), "/"), func(dir string) bool {
		return slices.Contains([]string{".devcontainer", ".github", ".clusterfuzzlite"}, dir)
	})
}

func parse(files tree.Tree, build config.ImageBuild) (*dockerfile.File, error) {
	data, err := files.Read(build.Dockerfile, dockerfile.MaxBytes)
	if err != nil {
		return nil, err
	}
	return dockerfile.Parse(data, build.Args, build.Platform)
}

// HasTarget reports whether a build's Dockerfile has the stage that it names.
func HasTarget(files tree.Tree, build config.ImageBuild) bool {
	file, err := parse(files, build)
	if err == nil {
		_, err = file.Stage(build.Target)
	}
	return err == nil
}

// guessContext returns the nearest directory, from the Dockerfile's upwards, that has the most of what it copies.
func guessContext(files tree.Tree, build config.ImageBuild) string {
	best := path.Dir(build.Dockerfile)
	file, err := parse(files, build)
	if err != nil { // building says why
		return best
	}
	copied, names, most := copiedPaths(file), files.Paths(), 0
	for dir := best; ; dir = path.Dir(dir) {
		found := 0
		for _, source := range copied {
			if pattern := path.Join(dir, source); source != "." && slices.ContainsFunc(names, func(name string) bool {
				matches, _ := path.Match(pattern, name)
				return matches || tree.Within(name, pattern)
			}) {
				found++
			}
		}
		// Nobody copies a whole directory for the sake of its Dockerfiles.
		if slices.Contains(copied, ".") && slices.ContainsFunc(names, func(name string) bool { return path.Dir(name) == dir && isSource(path.Base(name)) }) {
			found++
		}
		if found > most {
			best, most = dir, found
		}
		if dir == "." {
			return best
		}
	}
}

func isSource(base string) bool {
	return !dockerfile.IsName(base) && !strings.HasPrefix(base, ".") && !slices.Contains([]string{".md", ".sh", ".yml", ".yaml", ".dockerignore"}, path.Ext(base))
}

func copiedPaths(file *dockerfile.File) (paths []string) {
	for _, stage := range file.Stages {
		for _, in := range stage.Instructions {
			if in.Keyword != "COPY" && in.Keyword != "ADD" || len(in.Sources) > 0 || len(in.Args) < 2 {
				continue
			}
			for _, source := range in.Args[:len(in.Args)-1] {
				paths = append(paths, path.Join(".", source.String()))
			}
		}
	}
	return paths
}
