package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/report"
)

func (a *app) dbCommand() *cobra.Command {
	update := &cobra.Command{
		Use:   "update [ECOSYSTEM...]",
		Short: "Fetch advisories that have changed",
		Long: `Fetch advisories that have changed: for the named ecosystems, or else for Go and
any that were fetched before. The stored ones stay until the new ones are whole.`,
		Example: "  caulk db update\n  caulk db update --source go-vulndb\n  caulk db update --url https://mirror.example/osv",
	}
	source := choiceFlag(update, "source", "", "OSV's bulk export, Go's vulndb module, or the first that answers", advisory.SourceAuto, advisory.SourceOSV, advisory.SourceVulnDB)
	mirror := update.Flags().String("url", "", "a mirror of OSV's bulk export, which serves <Ecosystem>/all.zip below this `URL`")
	a.dbAction(update, func(ctx context.Context, library *advisory.Library, ecosystems []string) error {
		library.Sources = &advisory.Sources{Name: cmp.Or(source.value, a.settings.Advisories.Source), URL: cmp.Or(*mirror, a.settings.Advisories.URL)}
		if len(ecosystems) == 0 {
			fetched := slices.DeleteFunc(library.Ecosystems(), func(name string) bool { return name == advisory.Go || !library.Fetched(name) })
			ecosystems = append([]string{advisory.Go}, fetched...)
		}
		for _, ecosystem := range ecosystems {
			if _, err := library.Update(ctx, advisory.EcosystemNamed(ecosystem)); err != nil {
				return err
			}
		}
		return nil
	})

	importing := &cobra.Command{
		Use:   "import PATH",
		Short: "Store the OSV records in a folder or zip archive",
		Long: `Store the OSV records in a folder, a zip archive or a JSON file. They replace the
stored records of their ecosystems, and are never updated without being asked.`,
		Args: cobra.ExactArgs(1),
	}
	a.dbAction(importing, func(ctx context.Context, library *advisory.Library, args []string) error {
		return library.Import(ctx, args[0])
	})

	status := &cobra.Command{Use: "status", Short: "Show which advisories are stored, and how old they are", Args: cobra.NoArgs}
	a.dbAction(status, func(context.Context, *advisory.Library, []string) error { return nil })
	return group("db", "Keep the local advisory database", update, importing, status)
}

// dbAction makes cmd do its work and then report what is stored.
func (a *app) dbAction(cmd *cobra.Command, work func(context.Context, *advisory.Library, []string) error) {
	format := formatFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, args []string) error {
		library, err := a.library("", true)
		if err != nil {
			return err
		}
		if err := work(ctx, library, args); err != nil {
			return err
		}
		statuses, err := library.Status(ctx)
		if err != nil {
			return err
		}
		return a.present(format, struct {
			schema
			Ecosystems []advisory.Status `json:"ecosystems"`
		}{currentSchema, statuses}, func(t report.Terminal) { showAdvisories(t, statuses) })
	})
}

func showAdvisories(t report.Terminal, statuses []advisory.Status) {
	if len(statuses) == 0 {
		t.Textf(report.Plain, "No advisories are stored. `caulk db update` fetches them, and so does the first scan.")
		return
	}
	rows := [][]report.Cell{report.Heading("ECOSYSTEM", "RECORDS", "NEWEST", "", "SOURCE")}
	for _, s := range statuses {
		row := report.Row(s.Ecosystem, fmt.Sprint(s.Records), s.AsOf.Format(time.DateOnly), "", s.Location)
		if s.Stale {
			row[3] = report.Cell{Style: report.Yellow, Text: "stale"}
		}
		rows = append(rows, row)
	}
	t.Table("", rows)
}
