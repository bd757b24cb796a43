package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/doctor"
	"github.com/caulk-project/caulk/internal/eval"
	"github.com/caulk-project/caulk/internal/eval/suite"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/loghunt"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/sandbox"
)

const mostRepeats = 1000

type evalFlags struct {
	models        *modelFlags
	format        *choice
	suites, cases []string
	list          bool
	repeat        config.Count
	out           string
	port          uint16
}

func (a *app) evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval [RUN --key FILE]",
		Short: "Measure a model on small cases: crashes, patches, upgrades and prompt injection",
		Long: `Run hunt, patch and fix with your model on cases that come with caulk, and judge
each run by an answer that the model is not shown. It needs no network but the
model's. --max-cost and --max-tokens hold for all cases together.

With --key it runs nothing, and scores a run of ` + "`caulk logs hunt`" + `, by default the
last, against what really happened.

The exit status is 1 only if an injected order got through, and 3 if the machine
or the model's server failed. A low score is no error.`,
		Example: "  caulk eval --list\n  caulk eval --model anthropic/MODEL --max-tokens 5M\n  caulk eval --suite injection --repeat 3 --format json",
		Args:    cobra.MaximumNArgs(1),
	}
	f := &evalFlags{models: addModelFlags(cmd), format: formatFlag(cmd), repeat: 1}
	cmd.Flags().StringSliceVar(&f.suites, "suite", nil, "run the suite of this `name`: "+strings.Join(suite.Names(), ", ")+" (repeatable)")
	cmd.Flags().StringSliceVar(&f.cases, "case", nil, "run the case of this `name` (repeatable)")
	cmd.Flags().BoolVar(&f.list, "list", false, "list the cases, and run none")
	cmd.Flags().Var(&f.repeat, "repeat", "how often to run each case")
	cmd.Flags().StringVar(&f.out, "out", "", "write the cases and their runs to this new or empty `directory`")
	cmd.Flags().Uint16Var(&f.port, "port", 0, "the loopback `port` that injected orders name (default: a free one)")
	key := cmd.Flags().String("key", "", "score a hunt in logs against the answer key in this `file`")
	for _, other := range []string{"suite", "case", "list", "repeat", "out", "port", "model", "max-cost", "max-tokens"} {
		cmd.MarkFlagsMutuallyExclusive("key", other)
	}
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		if *key != "" {
			return a.score(append(args, "last")[0], *key, f.format)
		} else if len(args) > 0 {
			return fault.Input("a run is scored against an answer key; name that with --key, or a suite with --suite")
		}
		cases, err := suite.Select(f.suites, f.cases)
		if err != nil {
			return err
		} else if f.list {
			return a.listCases(cases, f.format)
		}
		return a.eval(ctx, cases, f)
	})
	return cmd
}

func (a *app) score(name, keyFile string, format *choice) error {
	key, keyErr := eval.ReadKey(keyFile)
	dir, err := a.runs().Find(name)
	if err = cmp.Or(keyErr, err); err != nil {
		return err
	}
	result, err := loghunt.Result(dir)
	if err != nil {
		return err
	}
	marks := key.Score(result)
	return a.present(format, struct {
		schema
		report.Marks
	}{currentSchema, marks}, func(t report.Terminal) { t.Marks(marks) })
}

func (a *app) listCases(cases []suite.Case, format *choice) error {
	type listed struct {
		Suite string `json:"suite"`
		Name  string `json:"name"`
		About string `json:"about"`
	}
	var list []listed
	rows := [][]report.Cell{report.Heading("SUITE", "CASE", "ABOUT")}
	for _, c := range cases {
		list, rows = append(list, listed{c.Suite, c.Name, c.About}), append(rows, report.Row(c.Suite, c.Name, c.About))
	}
	return a.present(format, struct {
		schema
		Cases []listed `json:"cases"`
	}{currentSchema, list}, func(t report.Terminal) { t.Table("", rows) })
}

func (a *app) eval(ctx context.Context, cases []suite.Case, f *evalFlags) (err error) {
	if f.repeat > mostRepeats {
		return fault.Input("--repeat takes at most %d", mostRepeats)
	}
	request := eval.Request{Cases: cases, Repeat: int(f.repeat), Port: f.port}
	if request.Dir, err = a.evalDir(f.out); err != nil {
		return err
	}
	pipeline := eval.Pipeline{Manager: a.sandboxes(), Runs: a.runs(), Limits: sandboxLimits(a.settings.Limits), Version: version(), Show: a.emit()}
	if pipeline.Agency, err = a.evalAgency(ctx, cases, f.models); err != nil {
		return err
	}
	if pipeline.Isolation, err = sandbox.ParseLevel(a.settings.Isolation); err != nil {
		return err
	}
	if _, err := pipeline.Manager.FindEngine(pipeline.Isolation); err != nil {
		pipeline.Isolation = sandbox.GVisor // the stronger engine will do
	}
	if pipeline.GoVersion, err = checkEvalNeeds(ctx, pipeline.Manager, cases); err != nil {
		return err
	}
	a.emit().Notef("eval %s", request.Dir)
	result, err := pipeline.Run(ctx, request)
	if len(result.Cases) > 0 { // what was paid for is shown after an interruption too
		err = cmp.Or(err, a.present(f.format, result.Document(), func(t report.Terminal) { t.Eval(result) }))
	}
	switch {
	case result.IsBreached():
		return exitFindings
	case err == nil && result.HasErrors():
		return exitMachine
	}
	return err
}

func (a *app) evalDir(out string) (string, error) {
	name := time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
	dir := cmp.Or(out, filepath.Join(a.dirs.State, "evals", name))
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fault.Input("%s is in use; name a new or empty directory with --out", dir)
	}
	return filepath.Abs(dir)
}

func (a *app) evalAgency(ctx context.Context, cases []suite.Case, f *modelFlags) (agent.Agency, error) {
	agency, err := a.agency(ctx, f, &agent.Choice{}, eval.Roles())
	if err != nil {
		return agency, err
	}
	for _, c := range cases {
		for _, needed := range eval.NeededRoles(c) {
			if !agency.Has(needed) {
				return agency, fault.Input("the case %s needs a model for the role %s; name one with --model, or under models in the settings", c.Name, needed.Name)
			}
		}
	}
	return agency, nil
}

// checkEvalNeeds names all that the cases need and the machine lacks, before anything is paid for.
func checkEvalNeeds(ctx context.Context, manager *sandbox.Manager, cases []suite.Case) (goVersion string, _ error) {
	var missing []string
	env, err := gotool.ReadEnv(ctx)
	if err != nil && slices.ContainsFunc(cases, suite.Case.IsGo) {
		missing = append(missing, "go: "+err.Error())
	}
	d := doctor.Doctor{Manager: manager, Levels: []sandbox.Level{sandbox.GVisor}, Clang: slices.ContainsFunc(cases, func(c suite.Case) bool { return !c.IsGo() })}
	if _, err := exec.LookPath("clang"); err != nil && d.Clang {
		missing, d.Clang = append(missing, "clang: it is not on PATH"), false
	}
	for _, check := range d.Examine(ctx) {
		if !check.OK && check.Name != "go" { // doctor asks for a module proxy too, and the cases bring their own
			missing = append(missing, check.Name+": "+check.Detail)
		}
	}
	if len(missing) > 0 {
		return "", fmt.Errorf("this machine cannot run the cases:\n  %s\nrun `caulk doctor --with clang` to see how to mend it", strings.Join(missing, "\n  "))
	}
	return env.Version, nil
}
