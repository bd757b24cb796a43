package container

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"sort"

	"github.com/caulk-project/caulk/internal/dockerfile"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/text"
)

// The kinds of bump that change an image's name.
const (
	imageKind      = "image"
	majorImageKind = "image-major"
)

func renames(bump fixer.Bump) bool { return bump.Kind == imageKind || bump.Kind == majorImageKind }

// mostCandidates are scanned for one image of a Dockerfile.
const mostCandidates = 16

// planImages looks for a better version of each image that findings come from. Stuck are those that nothing else can clear.
func (f *Fixer) planImages(ctx context.Context, s subject, wanted, stuck []finding.Finding) (plan fixer.Plan, _ error) {
	images, err := s.file.Images(s.Target)
	if err != nil {
		return plan, fixer.Refusal(err.Error())
	}
	var seen []string
	for _, image := range images {
		name := image.Ref.String()
		isBase := name == s.baseName()
		if slices.Contains(seen, name) || !isBase && !slices.ContainsFunc(wanted, mayBeCopied) {
			continue
		}
		seen = append(seen, name)
		q := &search{Fixer: f, subject: s, written: image.Ref, reference: parseReference(name), isBase: isBase}
		if q.current, err = f.look(ctx, s.ImageBuild, s.pinned(name), cmp.Or(image.Platform, s.Platform)); fault.IsInput(err) {
			continue // it would have kept the Dockerfile from building, which is said elsewhere
		} else if err != nil {
			return plan, err
		}
		q.wanted = finding.Select(wanted, func(found finding.Finding) bool {
			return isBase && isFromBase(found) || mayBeCopied(found) && slices.ContainsFunc(q.current.Findings, func(there finding.Finding) bool { return isSameFlaw(found, there) })
		})
		if err := q.run(ctx, stuck); err != nil {
			return plan, err
		}
		if q.proposal != nil {
			plan.Proposals = append(plan.Proposals, q.proposal)
		}
		plan.GiveUp(q.open(), q.whyNot())
	}
	return plan, nil
}

// mayBeCopied reports whether a finding can come from another image's file, or from its compiler.
func mayBeCopied(f finding.Finding) bool { return !isOS(f) && !isFromBase(f) }

func isSameFlaw(a, b finding.Finding) bool {
	return a.ID == b.ID && a.Package == b.Package && a.Version == b.Version
}

// search is the look for a better version of one image.
type search struct {
	*Fixer
	subject
	written   dockerfile.Value
	reference reference
	isBase    bool
	current   view
	wanted    []finding.Finding

	proposal  fixer.Proposal
	judged    map[string]verdict
	obstacles []string
}

// verdict is what a candidate would clear, if it can be used.
type verdict struct {
	to      reference
	cleared []finding.Finding
}

// open returns the findings that have a fix, and that the best candidate so far leaves.
func (q *search) open() []finding.Finding {
	return finding.Select(q.wanted, func(f finding.Finding) bool { return f.FixedIn != "" && (q.proposal == nil || !q.proposal[0].IsFor(f)) })
}

func (q *search) whyNot() string {
	if len(q.obstacles) > 0 {
		return fmt.Sprintf("no newer %s that clears it can be used: %s", q.reference.repository, text.List(q.obstacles, 2))
	}
	return fmt.Sprintf("no newer digest or tag like %s clears it", cmp.Or(q.reference.repository+":"+q.reference.tag, q.reference.String()))
}

// run tries the tag's newest digest, then the nearest tags. It goes further, or to
// another major version, only for findings that are stuck.
func (q *search) run(ctx context.Context, stuck []finding.Finding) error {
	if len(q.open()) == 0 {
		return nil
	}
	if q.reference.tag == "" && q.reference.digest != "" {
		q.obstacles = append(q.obstacles, "it is named by digest alone, so write its tag before the @")
		return nil
	}
	q.judged = map[string]verdict{}
	if q.reference.digest != "" {
		if err := q.choose(ctx, step{tags: []string{q.reference.tag}}); err != nil || len(q.open()) == 0 {
			return err
		}
	}
	if _, versioned := parseTag(q.reference.tag); !versioned {
		return nil
	}
	tags, err := q.Builder.Registries.Tags(ctx, q.reference.repository)
	if fault.IsInput(err) {
		q.obstacles = append(q.obstacles, "its tags cannot be listed: "+err.Error())
		return nil
	} else if err != nil {
		return err
	}
	for i, s := range stepsFrom(q.reference.tag, tags) {
		s.major = s.major || changesLanguage(q.reference, s.tags[0])
		if open := q.open(); len(open) == 0 || (i > 0 || s.major) && len(finding.Except(open, stuck)) == len(open) {
			break
		}
		if err := q.choose(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// changesLanguage reports whether another second number is a major step, as from Python 3.9 to 3.10.
func changesLanguage(from reference, to string) bool {
	a, _ := parseTag(from.tag)
	b, _ := parseTag(to)
	return len(a.version) > 1 && a.version[1] != b.version[1] &&
		slices.Contains([]string{"python", "pypy", "ruby", "php", "perl", "elixir", "ubuntu", "mysql", "mariadb", "mongo"}, path.Base(from.repository))
}

// choose takes the lowest of a step's tags that does as well as its highest usable one.
func (q *search) choose(ctx context.Context, s step) (err error) {
	const mostUnusable = 3
	clears := func(i int) int {
		var v verdict
		if err == nil {
			v, err = q.judge(ctx, s.tags[i])
		}
		return len(v.cleared)
	}
	top := len(s.tags) - 1
	for top > max(len(s.tags)-mostUnusable, 0) && clears(top) == 0 && q.judged[s.tags[top]].to == (reference{}) {
		top--
	}
	most := clears(top)
	if err != nil || most == 0 || q.proposal != nil && most <= len(q.proposal[0].Covers) {
		return err
	}
	best := q.judged[s.tags[sort.Search(top, func(i int) bool { return clears(i) >= most })]]
	bump := q.bump(imageKind, q.reference.repository, q.reference.version())
	if bump.To, bump.Clears = best.to.version(), finding.IDs(best.cleared); s.major {
		bump.Kind = majorImageKind
	}
	for _, f := range best.cleared {
		bump.Covers = append(bump.Covers, f.Key())
	}
	q.proposal = slices.Insert(q.proposal, 0, bump)
	return err
}

// judge returns the zero verdict for a tag that cannot be used.
func (q *search) judge(ctx context.Context, tag string) (verdict, error) {
	if v, known := q.judged[tag]; known || len(q.judged) == mostCandidates {
		return v, nil
	}
	to := reference{repository: q.reference.repository, tag: tag}
	candidate, err := q.look(ctx, q.ImageBuild, to.String(), q.current.Image.Platform)
	if err != nil && !fault.IsInput(err) {
		return verdict{}, err
	}
	var v verdict
	if err == nil {
		if q.reference.digest != "" {
			to.digest = candidate.digestLike(q.current, q.reference.digest)
		}
		v = verdict{to, finding.NewSet(candidate.All()).Without(q.wanted)}
		err = q.obstacle(candidate, v)
	}
	if err != nil {
		v, q.obstacles = verdict{}, append(q.obstacles, tag+" "+err.Error())
	}
	q.judged[tag] = v
	return v, nil
}

func (q *search) obstacle(candidate view, v verdict) error {
	if len(v.cleared) == 0 {
		return nil
	}
	for _, unchecked := range candidate.NotChecked {
		if !slices.ContainsFunc(q.current.NotChecked, func(n scan.NotChecked) bool { return n.Ecosystem == unchecked.Ecosystem }) {
			return fmt.Errorf("cannot be checked: %s", unchecked.Reason)
		}
	}
	for _, f := range finding.NewSet(q.current.All()).New(candidate.Findings) {
		isShipped := q.isBase || slices.ContainsFunc(q.wanted, func(w finding.Finding) bool { return w.Package == f.Package })
		if isShipped && !finding.Tolerable(f, v.cleared) {
			return fmt.Errorf("brings in %s", finding.Objection(f))
		}
	}
	if _, err := q.written.Become(v.to.String()); err != nil {
		return fmt.Errorf("cannot be written: %w", err)
	}
	return nil
}
