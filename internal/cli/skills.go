package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/git"
	"github.com/caulk-project/caulk/internal/hunt"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/skills"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/threat"
)

func (a *app) skillsCommand() *cobra.Command {
	return group("skills", "Teach your coding assistant to prepare a hunt, and to work on its results", a.installSkillsCommand(), a.checkLeadsCommand())
}

func (a *app) installSkillsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install [DIR]",
		Short: "Write caulk's skills, in the Agent Skills format",
		Long: `Write caulk's skills into DIR, or else into .agents/skills and .claude/skills here,
which is where coding assistants look. A skill that you have edited is kept.`,
		Args: cobra.MaximumNArgs(1),
	}
	format := formatFlag(cmd)
	forUser := cmd.Flags().Bool("user", false, "write them below your home directory, for all projects")
	force := cmd.Flags().Bool("force", false, "also replace those that were edited")
	cmd.RunE = a.action(func(_ context.Context, dirs []string) (err error) {
		base := "."
		if *forUser && len(dirs) > 0 {
			return fault.Input("--user and a directory both say where the skills go; give one")
		} else if *forUser {
			if base, err = os.UserHomeDir(); err != nil {
				return fault.Input("%w; name a directory", err)
			}
		}
		if len(dirs) == 0 {
			dirs = []string{filepath.Join(base, ".agents", "skills"), filepath.Join(base, ".claude", "skills")}
		}
		written, err := skills.Install(dirs, *force)
		if err != nil {
			return err
		}
		return a.present(format, struct {
			schema
			Skills []skills.Written `json:"skills"`
		}{currentSchema, written}, func(t report.Terminal) { showSkills(t, written) })
	})
	return cmd
}

func showSkills(t report.Terminal, written []skills.Written) {
	var rows [][]report.Cell
	for _, w := range written {
		if rows = append(rows, report.Row(string(w.Result), w.Path)); w.Result == skills.Kept {
			rows[len(rows)-1] = append(rows[len(rows)-1], report.Cell{Style: report.Yellow, Text: "it was edited; --force replaces it"})
		}
	}
	t.Width = 0
	t.Table("", rows)
	t.Blank()
	t.Textf(report.Plain, "Ask your assistant to get started with caulk. Add `caulk mcp` to its MCP servers, and it can read runs too.")
}

func (a *app) checkLeadsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [DIR]",
		Short: "Read a threat model and suspected findings as a hunt would, and run nothing",
		Long:  "Read a threat model and suspected findings as a hunt of DIR would. The exit status is 1\nif they name a file or a line that the source lacks.",
		Args:  cobra.MaximumNArgs(1),
	}
	format, f := formatFlag(cmd), addLeadFlags(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		checkout, files, err := git.Open(ctx, append(args, ".")[0])
		if err != nil {
			return err
		}
		leads, missing, err := hunt.ReadLeads(threat.Source{Files: files, Scope: checkout.Scope}, f.threatModel, f.suspects)
		if err != nil {
			return err
		} else if leads.Threats.Surfaces == nil && len(f.suspects) == 0 {
			return fault.Input("there is no %s here that git does not ignore; name a file with --threat-model or --suspects", threat.ModelFile)
		}
		suspects := leads.Judged(nil, checkout.Scope)
		err = a.present(format, struct {
			schema
			Surfaces []threat.Surface `json:"surfaces"`
			Suspects []threat.Suspect `json:"suspects"`
			Missing  []string         `json:"missing"`
		}{currentSchema, append([]threat.Surface{}, leads.Threats.Surfaces...), suspects, append([]string{}, missing...)}, func(t report.Terminal) {
			t.Textf(report.Bold, "%s and %s.", text.Count(len(leads.Threats.Surfaces), "surface"), text.Count(len(suspects), "unconfirmed suspect"))
			for _, s := range leads.Threats.Surfaces {
				t.Line("  ", report.Row(string(s.Input), s.Name, text.List(s.Files, 5), s.Harness)...)
			}
			t.Blank()
			if t.Suspects(suspects); len(missing) > 0 {
				t.Textf(report.Red, "The source lacks %s; correct or remove that.", text.List(missing, 10))
			}
		})
		if err == nil && len(missing) > 0 {
			return exitFindings
		}
		return err
	})
	return cmd
}
