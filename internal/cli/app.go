package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/gotool"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/sandbox"
)

// app is what all commands share.
type app struct {
	Streams
	progress   *progress
	configFile string
	offline    bool
	// show takes the events in place of progress, if it is set.
	show run.Emit

	// started means that the command line was understood.
	started bool
	// afterError is added to the message of any error.
	afterError string
	dirs       config.Dirs
	settings   config.Operator
	manager    *sandbox.Manager
	// given has the command's --allow, --deny and --inspect, for its agents and the pulls that its sandboxes bring about.
	given egressFlags
	// modules spares a long-lived process asking go for each repository.
	modules *gotool.Modules
}

// action loads the settings, and then runs a command.
func (a *app) action(do func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		a.started = true
		if a.dirs, err = config.FindDirs(os.Getenv); err != nil {
			return err
		}
		if a.settings, err = config.LoadOperator(a.configFile, a.dirs); err != nil {
			return err
		}
		a.offline = a.offline || a.settings.Offline
		if err := cmp.Or(a.chooseDrivers(cmd), a.enforcePerimeter()); err != nil {
			return err
		}
		a.given.Allow, _ = cmd.Flags().GetStringArray("allow") // not every command has them
		a.given.Deny, _ = cmd.Flags().GetStringArray("deny")
		a.given.Inspect, _ = cmd.Flags().GetBool("inspect")
		a.sandboxes() // before any goroutine can ask for it
		return do(cmd.Context(), args)
	}
}

func (a *app) emit() run.Emit {
	if a.show != nil {
		return a.show
	}
	return a.progress.show
}

func (a *app) runs() run.Store { return run.Store{Dir: a.dirs.Runs()} }

// library returns the folder that the user named, or else caulk's own records.
func (a *app) library(folder string, stored bool) (*advisory.Library, error) {
	library := &advisory.Library{
		Dir: a.dirs.Advisories(), IndexDir: a.dirs.Indexes(), StaleAfter: time.Duration(a.settings.Advisories.StaleAfter), Emit: a.emit(),
	}
	if folder == "" {
		if !stored && !a.offline {
			library.Sources = &advisory.Sources{Name: a.settings.Advisories.Source, URL: a.settings.Advisories.URL}
		}
		return library, nil
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return nil, fault.Input("--advisories %s is not a directory; name one that holds Go/all.zip, or OSV records as JSON files", folder)
	}
	var err error
	library.Dir, err = filepath.Abs(folder)
	return library, err
}

// goModules works without a go command too, from caulk's own cache.
func (a *app) goModules(ctx context.Context) (gotool.Modules, error) {
	if a.modules != nil {
		return *a.modules, nil
	}
	env, err := gotool.ReadEnv(ctx)
	if errors.Is(err, gotool.ErrNoGo) {
		err = nil
	}
	return gotool.Modules{Env: env, CacheDir: a.dirs.GoManifests()}, err
}

func terminalWidth(w io.Writer) (int, bool) {
	file, isFile := w.(*os.File)
	if !isFile {
		return 0, false
	}
	width, _, err := term.GetSize(int(file.Fd()))
	return width, err == nil
}

func terminalFor(w io.Writer) report.Terminal {
	width, isTerminal := terminalWidth(w)
	return report.Terminal{Out: w, Width: width, Colour: isTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// schema is the first field of every JSON document.
type schema struct {
	Schema int `json:"schema"`
}

var currentSchema = schema{report.Schema}

// present writes a result as JSON, or as text through show.
func (a *app) present(format *choice, document any, show func(report.Terminal)) error {
	a.progress.close()
	if format.value == formatJSON {
		return disk.EncodeJSON(a.Out, document)
	}
	if a.progress.printed {
		terminalFor(a.Err).Blank()
	}
	show(terminalFor(a.Out))
	return nil
}
