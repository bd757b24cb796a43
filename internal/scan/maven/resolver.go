package maven

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/javatool"
	"github.com/caulk-project/caulk/internal/scan/manifest"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	pomName = "pom.xml"
	// assumedJava activates profiles on a host that has no Java.
	assumedJava = "21"
)

// resolver computes the models of one build.
type resolver struct {
	repository *Repository
	files      tree.Tree
	paths      []string
	java       string
	options    options
	// modules are the build's POMs, the top one first.
	modules    []*Element
	byArtifact map[string][]*Element

	mu       sync.Mutex
	poms     map[string]*Element
	models   map[*Element]*model
	problems []manifest.Problem
}

func (r *Repository) newResolver(files tree.Tree, paths []string, top string) *resolver {
	res := &resolver{
		repository: r, files: files, paths: paths, java: cmp.Or(javatool.JavaVersion(), assumedJava),
		byArtifact: map[string][]*Element{}, poms: map[string]*Element{}, models: map[*Element]*model{},
	}
	res.options = res.readOptions(path.Dir(top))
	res.addModule(res.local(".", top))
	return res
}

// addModule takes the modules of every profile, since any may be shipped.
func (r *resolver) addModule(pom *Element) {
	artifact := pom.Text("artifactId")
	if pom == nil || slices.Contains(r.byArtifact[artifact], pom) {
		return
	}
	r.modules, r.byArtifact[artifact] = append(r.modules, pom), append(r.byArtifact[artifact], pom)
	for _, section := range append([]*Element{pom}, pom.All("profiles")...) {
		for _, module := range slices.Concat(section.All("modules"), section.All("subprojects")) {
			dir := path.Dir(pom.File)
			if r.addModule(r.local(dir, module.Text())); section == pom && r.locate(dir, module.Text()) == "" {
				r.problems = append(r.problems, manifest.Problem{File: pom.File, Line: module.Line, Reason: fmt.Sprintf("the module %q has no POM here; add it, or remove the line", module.Text())})
			}
		}
	}
}

// locate returns the POM that a path to a file or directory means, or "".
func (r *resolver) locate(dir, relative string) string {
	name, inside := r.files.Resolve(path.Join(dir, strings.ReplaceAll(relative, `\`, "/")))
	if r.files.File(name) == nil {
		name = path.Join(name, pomName)
	}
	if relative == "" || !inside || r.files.File(name) == nil {
		return ""
	}
	return name
}

// local returns a POM of the repository, or nil.
func (r *resolver) local(dir, relative string) *Element {
	name := r.locate(dir, relative)
	r.mu.Lock()
	defer r.mu.Unlock()
	if pom, known := r.poms[name]; known || name == "" {
		return pom
	}
	data, err := manifest.ReadFile(r.files, name)
	pom, problem := parseXML(name, data)
	if err != nil {
		problem = &manifest.Problem{File: name, Reason: err.Error()}
	} else if problem == nil && pom.Name != "project" {
		pom, problem = nil, &manifest.Problem{File: name, Line: pom.Line, Reason: "its root is not <project>; mend it"}
	}
	if r.poms[name] = pom; problem != nil {
		r.problems = append(r.problems, *problem)
	}
	return pom
}

// model returns the effective POM of a module of the build, or else of a published artifact.
func (r *resolver) model(ctx context.Context, c Coordinates, importers []*Element) (*model, error) {
	pom := r.module(ctx, c)
	if pom == nil {
		var err error
		if pom, err = r.repository.pom(ctx, c); err != nil {
			return nil, err
		}
	}
	if len(importers) > maxAncestors || slices.Contains(importers, pom) {
		return nil, fmt.Errorf("its imports form a circle, or nest more than %d deep; shorten the chain", maxAncestors)
	}
	return r.modelOf(ctx, pom, importers), nil
}

// modelOf may build a model twice. Waiting for another's could deadlock on a circle of imports.
func (r *resolver) modelOf(ctx context.Context, pom *Element, importers []*Element) *model {
	r.mu.Lock()
	m := r.models[pom]
	r.mu.Unlock()
	if m == nil {
		m = r.build(ctx, pom, importers)
		r.mu.Lock()
		r.models[pom] = m
		r.mu.Unlock()
	}
	return m
}

func (r *resolver) module(ctx context.Context, c Coordinates) *Element {
	_, artifact, _ := strings.Cut(c.Name, ":")
	for _, pom := range r.byArtifact[artifact] {
		r.mu.Lock()
		m := r.models[pom]
		r.mu.Unlock()
		if m == nil {
			m = r.inherit(ctx, pom)
		}
		if m.Name == c.Name && (m.Version == c.Version || inRange(c.Version, m.Version)) {
			return pom
		}
	}
	return nil
}

// choose turns a range into the highest version in it that the other ranges allow too.
func (r *resolver) choose(ctx context.Context, c Coordinates, others []string) (string, error) {
	if c.Version == "LATEST" || c.Version == "RELEASE" {
		c.Version = "(,)"
	}
	if !IsRange(c.Version) || r.module(ctx, c) != nil {
		return c.Version, nil
	}
	versions := []string{strings.Trim(c.Version, "[] ")}
	if strings.Contains(c.Version, ",") {
		var err error
		if versions, err = r.repository.Versions(ctx, c.Name); err != nil {
			return "", err
		}
	}
	for _, version := range slices.Backward(versions) {
		if !strings.HasSuffix(version, "-SNAPSHOT") && inRange(c.Version, version) && inAll(others, version) {
			return version, nil
		}
	}
	return "", errors.New("no published version is in that range; correct it")
}

func inAll(ranges []string, version string) bool {
	return !slices.ContainsFunc(ranges, func(r string) bool { return !inRange(r, version) })
}
