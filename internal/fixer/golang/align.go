package golang

import (
	"cmp"
	"errors"
	"path"

	"golang.org/x/mod/modfile"

	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/tree"
)

// goDirectives are the go and toolchain lines of a go.mod or go.work.
type goDirectives struct{ goLine, toolchain string }

func directivesOf(goLine *modfile.Go, toolchain *modfile.Toolchain) goDirectives {
	return goDirectives{cmp.Or(goLine, &modfile.Go{}).Version, cmp.Or(toolchain, &modfile.Toolchain{}).Name}
}

// alignGo raises every pin that is now below a module's go line, and takes back
// what the go command did to toolchain lines. It reports whether it raised a go line.
func (e *editor) alignGo(before gomod.Inventory, modules []*gomod.Module) (goLineRaised bool, err error) {
	after := e.inventory()
	var raises []raise
	manifests := tree.Edits{}
	for _, m := range modules {
		old, now := before.Module(m.Dir), after.Module(m.Dir)
		if old == nil || now == nil {
			continue
		}
		minimum := gomod.Minimum(now.GoLine())
		for _, pin := range now.Pins {
			if old.File.Go != nil && old.GoLine() != now.GoLine() && !isGoFile(pin.File) && pin.Release.Compare(minimum) < 0 {
				raises = append(raises, raise{pin, e.safestPatch(e.history, minimum, false)})
			}
		}
		align := func(name string, was, is goDirectives) {
			if wanted := e.wantedDirectives(old, was, is); wanted != is {
				var editErr error
				manifests[name], editErr = withDirectives(e.files, name, wanted)
				goLineRaised, err = goLineRaised || wanted.goLine != is.goLine, errors.Join(err, editErr)
			}
		}
		align(m.ManifestPath(), directivesOf(old.File.Go, old.File.Toolchain), directivesOf(now.File.Go, now.File.Toolchain))
		if old.Workspace != nil && now.Workspace != nil {
			was, is := old.Workspace.File, now.Workspace.File
			align(now.Workspace.ManifestPath(), directivesOf(was.Go, was.Toolchain), directivesOf(is.Go, is.Toolchain))
		}
	}
	if err != nil {
		return false, err
	}
	pins, err := raisePins(e.files, raises)
	if err != nil {
		return false, err
	}
	return goLineRaised, errors.Join(e.put(manifests), e.put(pins))
}

func (e *editor) wantedDirectives(old *gomod.Module, was, is goDirectives) goDirectives {
	wanted := goDirectives{is.goLine, was.toolchain}
	if was.goLine != is.goLine && was.goLine != "" {
		minimum := gomod.Minimum(is.goLine)
		for _, pin := range old.Pins {
			switch {
			case !isGoFile(pin.File) || pin.Release.Compare(minimum) >= 0:
			case pin.IsGoLine && string(pin.Release) == was.goLine:
				// The line chose a release. A bare minimum would choose one with known holes.
				wanted.goLine = string(e.safestPatch(e.history, minimum, true))
			case "go"+string(pin.Release) == was.toolchain:
				wanted.toolchain = "go" + string(e.safestPatch(e.history, minimum, false))
			}
		}
	}
	if wanted.toolchain == "go"+wanted.goLine && wanted != was {
		wanted.toolchain = "" // the go command calls that untidy
	}
	return wanted
}

// directiveFile is what go.mod and go.work have in common.
type directiveFile interface {
	AddGoStmt(string) error
	AddToolchainStmt(string) error
	DropToolchainStmt()
	Cleanup()
}

func withDirectives(files tree.Tree, name string, wanted goDirectives) (*tree.File, error) {
	data, err := files.Read(name, gomod.MaxFileBytes)
	if err != nil {
		return nil, err
	}
	var file directiveFile
	var syntax *modfile.FileSyntax
	if path.Base(name) == "go.work" {
		parsed, err := modfile.ParseWork(name, data, nil)
		if err != nil {
			return nil, err
		}
		file, syntax = parsed, parsed.Syntax
	} else {
		parsed, err := modfile.Parse(name, data, nil)
		if err != nil {
			return nil, err
		}
		file, syntax = parsed, parsed.Syntax
	}
	if err = file.AddGoStmt(wanted.goLine); wanted.toolchain == "" {
		file.DropToolchainStmt()
	} else {
		err = errors.Join(err, file.AddToolchainStmt(wanted.toolchain))
	}
	file.Cleanup()
	return tree.NewFile(files.File(name).Mode, modfile.Format(syntax)), err
}
