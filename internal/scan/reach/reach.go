// Package reach says whether a project's code calls a vulnerable symbol. The
// analysis is govulncheck's. It loads the project's packages, so it runs in a
// sandbox, as a hidden command of caulk's own binary.
package reach

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"sync"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/gobox"
	"github.com/caulk-project/caulk/internal/scan"
	"github.com/caulk-project/caulk/internal/scan/gomod"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/tree"
)

// answer is how near one project comes to one vulnerability.
type answer struct {
	reachability finding.Reachability
	trace        []string
}

func (a answer) nearerThan(b answer) bool {
	order := []finding.Reachability{finding.NotImported, finding.NotCalled, finding.ReachUnknown, finding.Called}
	return slices.Index(order, a.reachability) > slices.Index(order, b.reachability)
}

// Annotate sets the reachability of each finding. For a project that does not
// load it is unknown, and the result gets a warning. Outside Go it is unknown too.
func Annotate(ctx context.Context, boxes gobox.Boxes, scanner scan.Scanner, files tree.Tree, result *scan.Result) error {
	if !Applies(result.Findings) {
		MarkUnknown(result.Findings)
		return nil
	}
	index, err := scanner.Library.Open(ctx, advisory.Go)
	if err != nil {
		return err
	}
	inventory := gomod.Read(files, scanner.Scope)
	nearest := make([]answer, len(result.Findings))
	for _, project := range result.Projects {
		if project.Ecosystem != advisory.Go {
			continue
		}
		questions, err := questionsFor(index, result.Findings, project.Dir)
		if err != nil {
			return err
		}
		m := inventory.Module(scanner.InTree(project.Dir))
		answers, err := analyse(ctx, boxes, files, m, questions)
		if _, limit := errors.AsType[sandbox.LimitError](err); limit || sandbox.IsFailure(err) {
			result.Warnings = append(result.Warnings, fmt.Sprintf("reachability in %s is unknown: %v", project.Name, err))
		} else if err != nil {
			return err
		}
		leftOut := sync.OnceValue(func() map[string]bool { return importsLeftOut(files, inventory, m) })
		for _, question := range questions {
			if answers[question.ID].reachability.Unreachable() && mayApplyElsewhere(question, leftOut()) {
				delete(answers, question.ID)
			}
		}
		for i, f := range result.Findings {
			a, answered := answers[questionID(i)]
			if !answered {
				a.reachability = finding.ReachUnknown
			}
			if slices.Contains(f.Projects, project.Dir) && a.nearerThan(nearest[i]) {
				nearest[i] = a
			}
		}
	}
	for i, a := range nearest {
		result.Findings[i].Reachability, result.Findings[i].Trace = cmp.Or(a.reachability, finding.ReachUnknown), a.trace
	}
	return nil
}

// Applies reports whether any of findings could be traced. If not, Annotate uses no sandbox.
func Applies(findings []finding.Finding) bool { return slices.ContainsFunc(findings, isTraceable) }

// MarkUnknown is for findings whose code is not at hand.
func MarkUnknown(findings []finding.Finding) {
	for i := range findings {
		findings[i].Reachability = finding.ReachUnknown
	}
}

func isTraceable(f finding.Finding) bool { return f.Ecosystem == advisory.Go && f.Image == nil }

func questionID(finding int) string { return fmt.Sprintf("Q-%d", finding) }

// questionsFor returns a record for each finding that names vulnerable code.
// It affects every version, since caulk has matched versions already.
func questionsFor(index *advisory.Index, findings []finding.Finding, project string) ([]advisory.Record, error) {
	var questions []advisory.Record
	for i, f := range findings {
		if !isTraceable(f) || f.Package == gomod.Toolchain || !slices.Contains(f.Projects, project) {
			continue
		}
		history, err := index.History(f.Package)
		if err != nil {
			return nil, err
		}
		imports := history.Imports(f.ID)
		if len(imports) == 0 {
			continue
		}
		questions = append(questions, advisory.Record{ID: questionID(i), Affected: []advisory.Affected{{
			Package:   advisory.Package{Ecosystem: advisory.Go, Name: f.Package},
			Ranges:    []advisory.Range{{Type: "SEMVER", Events: []advisory.Event{{Introduced: "0"}}}},
			Ecosystem: advisory.Specific{Imports: imports},
		}}})
	}
	return questions, nil
}

func analyse(ctx context.Context, boxes gobox.Boxes, files tree.Tree, m *gomod.Module, questions []advisory.Record) (map[string]answer, error) {
	if len(questions) == 0 {
		return nil, nil
	}
	if m.VendorDir == "" {
		if err := download(ctx, boxes, files, m); err != nil {
			return nil, err
		}
	}
	input, err := json.Marshal(questions)
	if err != nil {
		return nil, err
	}
	box, err := boxes.Builder(ctx, files)
	if err != nil {
		return nil, err
	}
	defer box.Close()
	var output bytes.Buffer
	var complaint text.Excerpt
	status, err := box.Exec(sandbox.Command{
		Args: []string{sandbox.Program, Command}, Dir: m.Dir, Env: m.WorkspaceEnv(),
		Stdin: bytes.NewReader(input), Stdout: &output, Stderr: &complaint,
	})
	if err != nil {
		return nil, err
	}
	if status != 0 {
		return nil, sandbox.Failed("govulncheck ./...", complaint.String())
	}
	return readAnswers(&output, questions)
}

func download(ctx context.Context, boxes gobox.Boxes, files tree.Tree, m *gomod.Module) error {
	box, err := boxes.Fetcher(ctx, files)
	if err != nil {
		return err
	}
	defer box.Close()
	return box.Download(io.Discard, m.Dir, m.WorkspaceEnv())
}

// message is the part of govulncheck's JSON stream that says what it found.
type message struct {
	Finding *struct {
		OSV   string  `json:"osv"`
		Trace []frame `json:"trace"`
	} `json:"finding"`
}

type frame struct {
	Package  string `json:"package"`
	Receiver string `json:"receiver"`
	Function string `json:"function"`
}

func (f frame) String() string {
	if f.Receiver != "" {
		return fmt.Sprintf("%s.(%s).%s", path.Base(f.Package), f.Receiver, f.Function)
	}
	return path.Base(f.Package) + "." + f.Function
}

func readAnswers(stream io.Reader, questions []advisory.Record) (map[string]answer, error) {
	answers := map[string]answer{}
	for _, question := range questions {
		answers[question.ID] = answer{reachability: finding.NotImported}
	}
	for decoder := json.NewDecoder(stream); decoder.More(); {
		var m message
		if err := decoder.Decode(&m); err != nil {
			return nil, fmt.Errorf("reading govulncheck's answer: %w", err)
		}
		if m.Finding == nil || len(m.Finding.Trace) == 0 || m.Finding.Trace[0].Package == "" {
			continue
		}
		a := answer{reachability: finding.NotCalled}
		if m.Finding.Trace[0].Function != "" {
			a.reachability = finding.Called
			for _, f := range slices.Backward(m.Finding.Trace) {
				a.trace = append(a.trace, f.String())
			}
		}
		if known := answers[m.Finding.OSV]; a.nearerThan(known) || a.trace != nil && len(a.trace) < len(known.trace) {
			answers[m.Finding.OSV] = a
		}
	}
	return answers, nil
}
