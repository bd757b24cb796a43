package hunt

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/image"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	ossFuzzScript = "build.sh"
	// folderDir is where a source that came from an image keeps the folder that built it.
	folderDir = ".oss-fuzz"
)

// splitDockerfile returns the directory of a target that is a Dockerfile, and its name.
func splitDockerfile(target string) (dir, name string) {
	if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() && dockerfile.IsName(filepath.Base(target)) {
		return filepath.Dir(target), filepath.Base(target)
	}
	return target, ""
}

// useDockerfile keeps the arguments that the settings have for this very file.
func (o *Origin) useDockerfile(name string) {
	if o.Settings.RootFor(o.Scope).Built.Dockerfile == path.Join(o.Scope, name) {
		return
	}
	root := config.Root{Built: config.RootBuild{Dockerfile: name}}
	if o.Scope == "." {
		o.Settings.Root = root
		return
	}
	projects := map[string]config.Project{}
	maps.Copy(projects, o.Settings.Projects)
	project := projects[o.Scope]
	project.Root = root
	projects[o.Scope], o.Settings.Projects = project, projects
}

// ossFuzzRecipe recognises a folder whose Dockerfile fetches the code, and copies build.sh beside it.
func (o Origin) ossFuzzRecipe(files tree.Tree) (config.ImageBuild, bool) {
	root := o.Settings.RootFor(o.Scope)
	recipe := config.ImageBuild(root.Built)
	if root.IsHost() && len(o.target(files).Settings.Fuzz.Build) == 0 {
		recipe.Dockerfile = path.Join(o.Scope, "Dockerfile")
	}
	data, err := files.Read(recipe.Dockerfile, dockerfile.MaxBytes)
	if err != nil || files.File(path.Join(o.Scope, ossFuzzScript)) == nil || path.Dir(recipe.Dockerfile) != o.Scope || cmp.Or(recipe.Context, o.Scope) != o.Scope {
		return recipe, false
	}
	file, err := dockerfile.Parse(text.Decode(data), recipe.Args, recipe.Platform)
	if err != nil {
		return recipe, false
	}
	stage, err := file.Stage(recipe.Target)
	if err != nil {
		return recipe, false
	}
	copies := func(name string) bool {
		return slices.ContainsFunc(stage.History(), func(in *dockerfile.Instruction) bool { return copiesToSource(in, name) })
	}
	return recipe, copies(ossFuzzScript) && !copies(".")
}

func copiesToSource(in *dockerfile.Instruction, name string) bool {
	if in.Keyword != "COPY" && in.Keyword != "ADD" || len(in.Args) < 2 || !strings.Contains(strings.ToLower(in.Text), "src") {
		return false
	}
	return slices.ContainsFunc(in.Args[:len(in.Args)-1], func(source dockerfile.Value) bool {
		pattern := path.Clean(source.String())
		matches, _ := path.Match(pattern, name)
		return pattern == name || matches && name != "."
	})
}

var otherLanguage = text.Pattern(`compile_\w*go_fuzzer|cargo\s+(\+\S+\s+)?fuzz`)

// fromImage makes the image's $SRC the source, so that its code can be read and patched.
func (p Pipeline) fromImage(ctx context.Context, folder Origin, around tree.Tree, recipe config.ImageBuild) (Origin, tree.Tree, error) {
	root, _, err := p.Roots.FromDockerfile(ctx, image.Recipe{ImageBuild: recipe, Files: around})
	if err != nil {
		return folder, around, err
	}
	dir := "/src"
	for _, entry := range root.Env {
		if value, isSet := strings.CutPrefix(entry, "SRC="); isSet {
			dir = path.Join("/", value)
		}
	}
	p.Show.Notef("the source is %s in the image of %s", text.Line(dir), recipe.Dockerfile)
	files, err := p.sourceIn(ctx, root, dir)
	if err != nil {
		return folder, around, err
	}
	script, err := files.Read(ossFuzzScript, 1<<20)
	if err != nil {
		return folder, around, fault.Input("%w in the image's $SRC; have %s copy it there", err, recipe.Dockerfile)
	}
	overlay := tree.Edits{ossFuzzScript: tree.NewFile(tree.Executable, bytes.ReplaceAll(text.Decode(script), []byte("\r\n"), []byte("\n")))}
	for _, name := range around.Paths() {
		if tree.Within(name, folder.Scope) {
			overlay[path.Join(folderDir, tree.Relative(folder.Scope, name))] = around.File(name)
		}
	}
	project := folder.target(around).Settings
	recipe.Dockerfile, recipe.Context = path.Join(folderDir, path.Base(recipe.Dockerfile)), ""
	project.Root = config.Root{Built: config.RootBuild(recipe)}
	if len(project.Fuzz.Build) == 0 && !otherLanguage().Match(script) {
		start, isInside := strings.CutPrefix(path.Clean(root.Dir), dir+"/")
		if !isInside {
			start = ""
		}
		project.Fuzz.Build = []string{fmt.Sprintf(`cd %s && bash -eu "$SRC/%s"`, text.ShellWord("./"+start), ossFuzzScript)}
	}
	// What the Dockerfile copied from the folder belongs to the harnesses.
	beside := slices.DeleteFunc(files.Paths(), func(name string) bool { return around.File(path.Join(folder.Scope, name)) == nil })
	o := Origin{Dir: folder.Dir, Name: workspaceName(folder.Dir), Scope: ".", DroppedIn: append(overlay.Paths(), beside...), Settings: config.Repository{Project: project}}
	if files, err = files.With(overlay); err != nil {
		return o, files, fault.Input("the target's files do not fit over its source: %w", err)
	}
	return o, files, nil
}

// sourceIn reads a root's directory through a sandbox, without the engines that OSS-Fuzz's images keep there.
func (p Pipeline) sourceIn(ctx context.Context, root sandbox.Root, dir string) (tree.Tree, error) {
	const script = `for entry in "$1"/*; do case ${entry##*/} in aflplusplus | centipede | fuzztest | honggfuzz | libfuzzer) ;; *) cp -RP "$entry" . ;; esac; done`
	box, err := p.Manager.Start(ctx, sandbox.Spec{Level: p.Roots.Level, Limits: p.Roots.Limits, Root: root})
	if err != nil {
		return tree.Tree{}, err
	}
	defer box.Close()
	var complaint text.Excerpt
	status, err := box.Exec(sandbox.Command{Args: []string{"sh", "-ec", script, "sh", dir}, Stdout: &complaint})
	if err != nil {
		return tree.Tree{}, err
	} else if status != 0 {
		return tree.Tree{}, fault.Input("the image has no source in %s: %s; set SRC in its Dockerfile", text.Line(dir), complaint.String())
	}
	return box.Collect(tree.Tree{})
}
