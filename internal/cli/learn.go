package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/text"
)

// learnt is what a build was refused.
type learnt struct {
	schema
	// Status is the command's, and absent for a log.
	Status  *int             `json:"status,omitempty"`
	Refused []egress.Refused `json:"refused"`
	// Allow are the least rules that would allow it.
	Allow []string `json:"allow"`
}

func (a *app) learnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "learn [flags] -- COMMAND [ARG...] | learn --from RUN|LOG",
		Short: "List what a build is refused, and print the least policy that would allow it",
		Long: `Run a command as "caulk sandbox run" does, or read the log of a run, then list what
was refused and print the least policy that would allow it. Nothing more is allowed
meanwhile, so a build that stops at a refusal shows the next only once that is allowed.

Read the rules before you use them: the code under test chose those destinations.
The exit status is 0 if nothing was refused, and 1 otherwise.`,
		Example: "  caulk policy learn --preset npm -- npm ci\n  caulk policy learn --from RUN",
	}
	f, format := addSandboxRunFlags(cmd), formatFlag(cmd)
	from := cmd.Flags().String("from", "", "read this `run`, or a file of --egress-log")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if (*from == "") == (len(args) == 0) {
			return errors.New("give either a command or --from")
		}
		return nil
	}
	cmd.RunE = a.action(func(ctx context.Context, args []string) (err error) {
		result := learnt{schema: currentSchema}
		var decisions []egress.Decision
		if *from != "" {
			decisions, err = a.readDecisions(*from)
		} else {
			decisions, result.Status, err = a.watchCommand(ctx, args, f)
		}
		if err != nil {
			return err
		}
		result.Refused, result.Allow = egress.Learn(decisions)
		if err := a.present(format, result, result.show); err != nil || len(result.Refused) == 0 {
			return err
		}
		return exitFindings
	})
	return cmd
}

func (a *app) watchCommand(ctx context.Context, args []string, f *sandboxRunFlags) (decisions []egress.Decision, status *int, _ error) {
	access, err := f.egress.access(ctx, a.settings.Egress)
	if err != nil {
		return nil, nil, err
	}
	access.Policy.Learning = true
	var mu sync.Mutex
	err = a.runInSandbox(ctx, args, f, access, func(d egress.Decision) {
		mu.Lock()
		defer mu.Unlock()
		decisions = append(decisions, d)
	}, a.Err)
	mu.Lock()
	defer mu.Unlock()
	if ended, ran := errors.AsType[exitStatus](err); ran {
		return decisions, new(int(ended)), nil
	}
	// A Dockerfile that is the root may fail for the very reason, and a build may retry until its time is up.
	if _, limited := errors.AsType[sandbox.LimitError](err); limited || slices.ContainsFunc(decisions, func(d egress.Decision) bool { return !d.Allowed }) && ctx.Err() == nil {
		a.emit().Warnf("%v", err)
		err = nil
	}
	return decisions, nil, err
}

func (a *app) readDecisions(name string) (decisions []egress.Decision, _ error) {
	const mostBytes = 64 << 20
	if info, err := os.Stat(name); err != nil || info.IsDir() {
		dir, err := a.runs().Find(name)
		if err != nil || !dir.Has(run.EgressFile) {
			return nil, err
		}
		name = dir.File(run.EgressFile)
	}
	data, err := config.ReadFile(name, mostBytes)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(text.Decode(data)) {
		var d egress.Decision
		switch number++; {
		case json.Unmarshal(line, &d) == nil && d.Reason != "":
			decisions = append(decisions, d)
		case len(bytes.TrimSpace(line)) > 0 && (number == 1 || bytes.HasSuffix(line, []byte("\n"))): // the last may have been cut short
			return nil, fault.Input("%s:%d is no egress decision; name a run, or a file that --egress-log wrote", name, number)
		}
	}
	return decisions, nil
}

func (l learnt) show(t report.Terminal) {
	if len(l.Refused) == 0 {
		t.Textf(report.Green, "Nothing was refused.")
		return
	}
	t.Textf(report.Bold, "Refused:")
	for _, r := range l.Refused {
		why := text.Count(r.Times, "time")
		if r.Needs == "" {
			why += "; " + r.Reason
		}
		t.Line("  ", report.Cell{Style: report.Red, Text: strings.TrimSpace(r.Destination + " " + r.Request)}, report.Cell{Text: "(" + why + ")"})
	}
	if len(l.Allow) == 0 {
		return
	}
	t.Blank()
	t.Textf(report.Bold, "The least policy that would allow it, for your settings:")
	t.Block("  ", report.Plain, "egress:\n  allow:")
	var flags []string
	for _, rule := range l.Allow {
		t.Block("      ", report.Plain, "- "+strconv.Quote(rule))
		flags = append(flags, "--allow", rule)
	}
	t.Textf(report.Bold, "or as flags:")
	t.Block("  ", report.Plain, text.ShellCommand(flags))
}
