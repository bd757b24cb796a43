package maven

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
)

// maxAncestors bounds a chain of parents, and one of imports.
const maxAncestors = 32

// model is an effective POM.
type model struct {
	Coordinates
	// lineage is the POM and then its ancestors.
	lineage      []*Element
	properties   map[string]*Element
	given        map[string]string
	dependencies []dependency
	managed      map[key]dependency
	// gaps are the parents and BOMs that could not be read.
	gaps []gap
}

// key is what two dependencies have in common if only one can be used.
type key struct{ name, kind, classifier string }

type dependency struct {
	key
	// sources is the version, and then those of the BOMs and the parent that supplied it, from the inside out.
	sources    []Version
	element    *Element
	scope      string
	optional   bool
	exclusions []string
}

func (d dependency) version() string { return d.sources[0].Version }

// gap is a POM that is needed and could not be read.
type gap struct {
	Coordinates
	// at is the element that asks for it.
	at  *Element
	err error
}

// build computes an effective POM. Importers are the POMs whose imports led to it.
func (r *resolver) build(ctx context.Context, pom *Element, importers []*Element) *model {
	m := r.inherit(ctx, pom)
	var declared, managed []dependency
	for _, ancestor := range m.lineage {
		sections := r.sections(ancestor)
		declared = append(declared, m.read(sections, "dependencies")...)
		managed = append(managed, m.read(sections, "dependencyManagement", "dependencies")...)
	}
	m.manage(managed, r.imports(ctx, m, managed, append(slices.Clip(importers), pom)))
	seen := map[key]bool{}
	for _, d := range declared {
		if seen[d.key] {
			continue
		}
		if rule, isManaged := m.managed[d.key]; isManaged {
			if d.scope = cmp.Or(d.scope, rule.scope); d.version() == "" {
				d.sources = rule.sources
			}
			if d.exclusions == nil {
				d.exclusions = rule.exclusions
			}
		}
		seen[d.key], m.dependencies = true, append(m.dependencies, d)
	}
	return m
}

// inherit returns a model with only its lineage and properties.
func (r *resolver) inherit(ctx context.Context, pom *Element) *model {
	m := &model{lineage: []*Element{pom}, properties: map[string]*Element{}, managed: map[key]dependency{}, given: r.options.properties}
	for {
		for _, section := range slices.Backward(r.sections(pom)) {
			for _, property := range slices.Backward(section.All("properties")) {
				m.properties[property.Name] = cmp.Or(m.properties[property.Name], property)
			}
		}
		reference := pom.Child("parent")
		if reference == nil {
			break
		}
		wanted := m.versionOf(reference).Coordinates
		parent, err := r.parent(ctx, reference, wanted)
		if err == nil && (len(m.lineage) == maxAncestors || slices.Contains(m.lineage, parent)) {
			err = fmt.Errorf("its parents form a circle, or are more than %d; shorten the chain", maxAncestors)
		}
		if err != nil {
			m.gaps = append(m.gaps, gap{wanted, reference, err})
			break
		}
		pom, m.lineage = parent, append(m.lineage, parent)
	}
	budget := maxReferences
	m.Name, m.Version = m.expand("${project.groupId}:${project.artifactId}", &budget), m.expand("${project.version}", &budget)
	return m
}

func (r *resolver) parent(ctx context.Context, reference *Element, wanted Coordinates) (*Element, error) {
	if reference.IsLocal() {
		relative := "../pom.xml"
		if reference.Child("relativePath") != nil {
			relative = reference.Text("relativePath")
		}
		for _, pom := range append([]*Element{r.local(path.Dir(reference.File), relative)}, r.byArtifact[reference.Text("artifactId")]...) {
			own := &model{lineage: []*Element{pom}}
			version := own.field("version")
			_, _, _, isComputed := cutReference(version)
			if pom != nil && own.field("groupId")+":"+own.field("artifactId") == wanted.Name &&
				(version == wanted.Version || isComputed || wanted.Version == "" || inRange(wanted.Version, version)) {
				return pom, nil
			}
		}
	}
	version, err := r.choose(ctx, wanted, nil)
	if err != nil {
		return nil, err
	}
	return r.repository.pom(ctx, Coordinates{wanted.Name, version})
}

// read returns the dependencies of one POM. A later one replaces an earlier one in its place.
func (m *model) read(sections []*Element, names ...string) []dependency {
	var found []dependency
	places := map[key]int{}
	for _, section := range sections {
		for _, e := range section.All(names...) {
			d := dependency{
				key:     key{m.nameOf(e), cmp.Or(m.text(e, "type"), "jar"), m.text(e, "classifier")},
				sources: []Version{m.versionOf(e)}, element: e, scope: m.text(e, "scope"), optional: m.text(e, "optional") == "true",
			}
			if !e.IsLocal() {
				d.sources = append(d.sources, m.remoteParent()...)
			}
			for _, exclusion := range e.All("exclusions") {
				d.exclusions = append(d.exclusions, m.nameOf(exclusion))
			}
			if i, known := places[d.key]; known {
				found[i] = d
			} else {
				places[d.key], found = len(found), append(found, d)
			}
		}
	}
	return found
}

// remoteParent returns the first downloaded ancestor of a POM of the repository, if it has one.
func (m *model) remoteParent() []Version {
	if i := slices.IndexFunc(m.lineage, func(pom *Element) bool { return !pom.IsLocal() }); i > 0 {
		return []Version{m.versionOf(m.lineage[i-1].Child("parent"))}
	}
	return nil
}

func (d dependency) isImport() bool { return d.scope == "import" && d.kind == "pom" }

// imports returns the BOM of each entry that imports one.
func (r *resolver) imports(ctx context.Context, m *model, managed []dependency, importers []*Element) map[key]*model {
	boms := map[key]*model{}
	var group sync.WaitGroup
	var wanted []dependency
	for _, d := range managed {
		if _, seen := boms[d.key]; d.isImport() && !seen {
			boms[d.key], wanted = nil, append(wanted, d)
		}
	}
	models, errs := make([]*model, len(wanted)), make([]error, len(wanted))
	for i, d := range wanted {
		group.Go(func() { models[i], errs[i] = r.model(ctx, d.sources[0].Coordinates, importers) })
	}
	group.Wait()
	for i, d := range wanted {
		if boms[d.key] = models[i]; errs[i] != nil {
			m.gaps = append(m.gaps, gap{d.sources[0].Coordinates, d.element, errs[i]})
		} else if len(models[i].gaps) > 0 {
			m.gaps = append(m.gaps, gap{models[i].gaps[0].Coordinates, d.element, models[i].gaps[0].err})
		}
	}
	return boms
}

// manage lets the first entry for a dependency count, and imported ones last.
func (m *model) manage(managed []dependency, boms map[key]*model) {
	for _, d := range slices.Backward(managed) {
		if !d.isImport() {
			m.managed[d.key] = d
		}
	}
	for _, d := range managed {
		if !d.isImport() || boms[d.key] == nil {
			continue
		}
		for k, rule := range boms[d.key].managed {
			if _, known := m.managed[k]; !known {
				rule.sources = slices.Concat(rule.sources, d.sources)
				m.managed[k] = rule
			}
		}
	}
}
