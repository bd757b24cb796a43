package dockerfile

import (
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// ImagesIn returns the images that the Dockerfiles among some files name, with their arguments' defaults.
func ImagesIn(files tree.Tree) (references []string) {
	const mostFiles = 200
	names := slices.DeleteFunc(slices.Clone(files.Paths()), func(name string) bool { return !IsName(path.Base(name)) })
	for _, name := range names[:min(len(names), mostFiles)] {
		data, _ := files.Read(name, MaxBytes) // whoever builds it reports what is wrong with it
		file, err := Parse(text.Decode(data), nil, "")
		if err != nil {
			continue
		}
		for _, stage := range file.Stages {
			for _, image := range stage.images() {
				references = append(references, image.Ref.String())
			}
		}
	}
	slices.Sort(references)
	return slices.Compact(references)
}
