package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

const backgroundLog = "background.log"

// unrecordedFlags are the operator's say, which a run's record does not keep.
var unrecordedFlags = []string{"config", "offline", "allow", "deny", "preset", "inspect", "isolation", "driver", "dangerously-weak-isolation", "timeout", "memory", "disk", "max-output", "processes"}

// detach hands a claimed run to a `caulk resume` that outlives this process.
func (a *app) detach(ctx context.Context, cmd *cobra.Command, dir *run.Dir, format *choice) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"resume", dir.Path}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			if slices.Contains(unrecordedFlags, flag.Name) {
				args = append(args, "--"+flag.Name+"="+value)
			}
		}
	})
	log, err := dir.CreateLog(backgroundLog)
	if err != nil {
		return err
	}
	defer log.Close()
	child := exec.CommandContext(context.WithoutCancel(ctx), self, args...)
	child.Stdout, child.Stderr, child.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	handedOver := time.Now()
	dir.Release()
	if err := child.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for !dir.Manifest.Updated.After(handedOver) {
		select {
		case err := <-ended:
			if now, _ := run.Open(dir.Path); now == nil || !now.Manifest.Updated.After(handedOver) {
				return fmt.Errorf("the background process ended at once (%w); see %s", err, dir.File(backgroundLog))
			}
		case <-time.After(20 * time.Millisecond):
		}
		if dir, err = run.Open(dir.Path); err != nil {
			return err
		}
	}
	return a.present(format, struct {
		schema
		runStatus
		PID int `json:"pid"`
	}{currentSchema, runStatus{dir.Path, dir.Manifest}, child.Process.Pid}, func(t report.Terminal) {
		t.Width = 0
		t.Table("", [][]report.Cell{
			report.Row("Hunting in", dir.Path), report.Row("Follow it", text.ShellCommand([]string{"caulk", "status", dir.Path})),
			report.Row("End it", text.ShellCommand([]string{"caulk", "stop", dir.Path})),
		})
	})
}

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stop RUN",
		Short: "End a run that is at work, and keep what it has",
		Long:  "End a run that is at work. A hunt first confirms what it has found. `caulk resume` goes on from there." + runHelp,
	}
	format, all := formatFlag(cmd), allFlag(cmd, "end every run on this machine, and every sandbox and forge write of the fleet until `caulk resume --all`")
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		if *all {
			return a.stopAll(ctx, format)
		}
		dir, err := a.runs().Find(args[0])
		if err != nil {
			return err
		}
		if dir.IsClaimed() {
			if err := a.emit().Step("stop", func() (string, error) { return "", dir.Stop(ctx) }); err != nil {
				return err
			}
		}
		if dir, err = run.Open(dir.Path); err != nil {
			return err
		}
		return a.showRun(dir, format)
	})
	return cmd
}
