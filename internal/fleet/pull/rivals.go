package pull

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/tree"
)

const (
	mostRivals       = 30
	mostRivalFiles   = 200
	maxRecipeBytes   = 1 << 20
	vendoredManifest = "/vendor/"
)

// Judge scans the offer's base with some of its files replaced.
type Judge func(ctx context.Context, edits tree.Edits) (scan.Result, error)

// JudgeBy returns the Judge for a checkout of the base.
func JudgeBy(scanner scan.Scanner, base tree.Tree) Judge {
	return func(ctx context.Context, edits tree.Edits) (scan.Result, error) {
		files, err := base.With(edits)
		if err != nil {
			return scan.Result{}, nil //nolint:nilerr // files that do not fit have no fix
		}
		return scanner.Scan(ctx, files)
	}
}

// Other is somebody else's pull request.
type Other struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
}

// rivals returns open pull requests that together clear all that the offer does, or nil. Their
// files decide, not their words. One from a fork never counts, since anybody could open it.
func (p proposal) rivals(ctx context.Context, open []forge.Pull) ([]Other, error) {
	open = slices.DeleteFunc(slices.Clone(open), func(other forge.Pull) bool {
		return p.Judge == nil || other.FromFork || other.Draft || other.Base != p.Base || !p.mentionsAPackage(other)
	})
	left := p.offer.Fixed
	var rivals []Other
	for _, other := range open[:min(len(open), mostRivals)] {
		cleared, err := p.clearedBy(ctx, other, left)
		if err != nil {
			return nil, err
		}
		if len(cleared) > 0 {
			left, rivals = finding.Except(left, cleared), append(rivals, Other{other.Number, other.URL})
		}
		if len(left) == 0 {
			return rivals, nil
		}
	}
	return nil, nil
}

func (p proposal) mentionsAPackage(other forge.Pull) bool {
	words := strings.ToLower(other.Title + " " + other.Branch + " " + other.Body)
	return slices.ContainsFunc(p.offer.Changes, func(move fixer.Move) bool { return strings.Contains(words, strings.ToLower(path.Base(move.Package))) })
}

func (p proposal) clearedBy(ctx context.Context, other forge.Pull, findings []finding.Finding) ([]finding.Finding, error) {
	head, err := p.reader.FetchBranch(ctx, p.history, other.Branch)
	names := slices.DeleteFunc(slices.Clone(p.offer.Files), func(name string) bool { return strings.Contains("/"+name, vendoredManifest) })
	if err != nil || head == "" || len(names) == 0 {
		return nil, err
	}
	files, err := p.history.Tree(ctx, head, names[:min(len(names), mostRivalFiles)]...)
	if err != nil {
		return nil, nil //nolint:nilerr // what cannot be read has no fix
	}
	after, err := p.Judge(ctx, files.Edits())
	remaining := finding.NewSet(after.All())
	return finding.Select(findings, func(f finding.Finding) bool {
		if f.Image != nil {
			return p.hasMoveFor(files, f)
		}
		// A branch from before the package came in lacks the finding too.
		return !remaining.Has(f) && slices.ContainsFunc(after.Packages, func(there finding.Package) bool { return there.Name == f.Package && there.Version != f.Version })
	}), err
}

// hasMoveFor stands in for building the other's image.
func (p proposal) hasMoveFor(files tree.Tree, f finding.Finding) bool {
	return slices.ContainsFunc(p.offer.Changes, func(move fixer.Move) bool {
		return move.To != "" && slices.Contains(move.Clears, f.ID) && slices.ContainsFunc(files.Paths(), func(name string) bool {
			recipe, _ := files.Read(name, maxRecipeBytes)
			return strings.HasSuffix("/"+name, "/"+move.Path) && slices.Contains(strings.FieldsFunc(string(recipe), isSeparator), move.To[strings.LastIndexAny(move.To, ":@")+1:])
		})
	})
}

func isSeparator(r rune) bool { return strings.ContainsRune(" \t\r\n:@=\"'", r) }
