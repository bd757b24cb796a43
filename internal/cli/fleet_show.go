package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/fleet"
	"github.com/caulk-project/caulk/internal/fleet/pull"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
)

// section prints a table under a title, or nothing if it has no rows.
func section(t report.Terminal, title string, rows [][]report.Cell) {
	const most = 20
	if len(rows) == 0 {
		return
	}
	t.Blank()
	t.Textf(report.Bold, "%s", title)
	if t.Table("  ", rows[:min(len(rows), most)]); len(rows) > most {
		t.Textf(report.Dim, "  and %d more, which --format json lists", len(rows)-most)
	}
}

// listing prints a table, or what to do about an empty one.
func listing(t report.Terminal, rows [][]report.Cell, ifEmpty string, heading ...string) {
	if t.Width = 0; len(rows) == 0 {
		t.Textf(report.Plain, "%s", ifEmpty)
		return
	}
	t.Table("", append([][]report.Cell{report.Heading(heading...)}, rows...))
}

func counted(counts map[string]int, order ...string) string {
	var parts []string
	for _, name := range order {
		if counts[name] > 0 {
			parts = append(parts, fmt.Sprint(counts[name], " ", name))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func moment(at time.Time) string {
	if at.IsZero() {
		return "never"
	}
	return at.Local().Format(time.DateTime)
}

func (a *app) showFleet(ctx context.Context, f *fleet.Fleet, format *choice) error {
	s, err := f.Status(ctx)
	if err != nil {
		return err
	}
	return a.present(format, struct {
		schema
		fleet.Status
	}{currentSchema, s}, func(t report.Terminal) {
		if t.Width = 0; !s.Stopped.IsZero() {
			t.Textf(report.Yellow, "The fleet has been stopped since %s. `caulk resume --all` lets it go on.", moment(s.Stopped))
		}
		t.Table("", [][]report.Cell{
			report.Row("Images", fmt.Sprint(s.Subjects[string(store.Image)])), report.Row("Repositories", fmt.Sprint(s.Subjects[string(store.Repository)])),
			report.Row("Findings, by severity", counted(s.Findings, "critical", "high", "medium", "low", "unknown")), report.Row("Changes", counted(s.Changes, store.States()...)),
			report.Row("Last cycle", moment(s.Cycle)), report.Row("Workers", fmt.Sprint(len(s.Workers))), report.Row("Cost today", report.Money(s.CostToday)),
		})
		section(t, "Waiting for a person", changeRows(s.Waiting))
		section(t, "Stuck", changeRows(s.Stuck))
		showProblems(t, s)
	})
}

func showProblems(t report.Terminal, s fleet.Status) {
	var unmapped, troubled [][]report.Cell
	for _, img := range s.Unmapped {
		unmapped = append(unmapped, report.Row(img.Name, img.Mapping))
	}
	for _, subject := range s.Troubled {
		troubled = append(troubled, report.Row(subject.Name, text.Shorten(subject.Trouble, 300)))
	}
	section(t, "Images with no known source", unmapped)
	section(t, "In trouble", troubled)
}

func changeRows(changes []store.PublicChange) (rows [][]report.Cell) {
	for _, c := range changes {
		what, _, _ := strings.Cut(c.Reason, "\n")
		if what == "" && c.Fix != nil {
			what = c.Fix.Title
		}
		if what = text.Shorten(what, 120); c.Pull != nil {
			what = c.Pull.URL + " " + what
		}
		rows = append(rows, report.Row(fmt.Sprint(c.ID), string(c.State), c.Repository, what))
	}
	return rows
}

func (a *app) showChanges(format *choice, changes []store.PublicChange) error {
	return a.present(format, struct {
		schema
		Changes []store.PublicChange `json:"changes"`
	}{currentSchema, changes}, func(t report.Terminal) {
		listing(t, changeRows(changes), "There is no such change. `caulk fleet status` says how the fleet stands.", "CHANGE", "STATE", "REPOSITORY", "ABOUT")
	})
}

// offered is a change with its pull request's words and diff, where it has them.
type offered struct {
	store.PublicChange
	Description string `json:"description,omitempty"`
	Diff        string `json:"diff,omitempty"`
}

func withOffer(ctx context.Context, f *fleet.Fleet, change store.Change) (offered, error) {
	offer, found, err := f.Offer(ctx, change)
	if !found {
		return offered{PublicChange: change.Public()}, err
	}
	return offered{change.Public(), offer.PullRequest(), string(offer.Diff)}, nil
}

func (a *app) showChange(ctx context.Context, f *fleet.Fleet, args []string, format *choice) error {
	id, err := number(args[0])
	if err != nil {
		return err
	}
	change, err := f.Change(ctx, id)
	if err != nil {
		return err
	}
	c, err := withOffer(ctx, f, change)
	if err != nil {
		return err
	}
	return a.present(format, struct {
		schema
		offered
	}{currentSchema, c}, func(t report.Terminal) {
		t.Width = 0
		t.Textf(report.Bold, "Change %d in %s is %s, since %s.", c.ID, c.Repository, c.State, moment(c.Since))
		if c.Pull != nil {
			t.Textf(report.Plain, "%s", c.Pull.URL)
		}
		for _, block := range []string{c.Reason, strings.Join(c.CI.Story, "\n"), c.Description, c.Diff} {
			if block != "" {
				t.Blank()
				t.Block("", report.Plain, block)
			}
		}
		if c.State == store.Held {
			t.Blank()
			t.Table("", [][]report.Cell{
				report.Row("Push it", fmt.Sprintf("caulk fleet approve %d %s", c.ID, fleet.ShortDiff(*change.Fix))), report.Row("Drop it", fmt.Sprintf("caulk fleet refuse %d", c.ID)),
			})
		}
	})
}

func (a *app) showDryRun(ctx context.Context, f *fleet.Fleet, format *choice) error {
	type planned struct {
		// Would is what a real cycle would do.
		Would string `json:"would"`
		offered
	}
	s, statusErr := f.Status(ctx)
	changes, err := f.Store.Changes(ctx, "", 1<<30)
	plans, rows := make([]planned, len(changes)), make([][]report.Cell, len(changes))
	for i := 0; i < len(changes) && err == nil; i++ {
		c := changes[i]
		would := map[store.State]string{store.Queued: "wait for room", store.Held: "ask for approval"}[c.State]
		if c.State == store.Watching {
			would, c.Reason = map[pull.Result]string{pull.Opened: "open", pull.Updated: "update"}[pull.Result(c.Reason)], c.Fix.Title
		}
		plans[i].Would = cmp.Or(would, "open nothing")
		plans[i].offered, err = withOffer(ctx, f, c)
		rows[i] = append(report.Row(plans[i].Would), changeRows([]store.PublicChange{c.Public()})[0][2:]...)
	}
	if err = cmp.Or(statusErr, err); err != nil {
		return err
	}
	return a.present(format, struct {
		schema
		Changes  []planned             `json:"changes"`
		Unmapped []store.PublicSubject `json:"unmapped"`
		Troubled []store.PublicSubject `json:"troubled"`
	}{currentSchema, plans, s.Unmapped, s.Troubled}, func(t report.Terminal) {
		t.Width = 0
		if listing(t, rows, "Nothing would be opened: no finding with a fix was seen.", "WOULD", "REPOSITORY", "ABOUT"); len(rows) > 0 {
			t.Textf(report.Dim, "--format json has each description and diff.")
		}
		showProblems(t, s)
	})
}

func (a *app) subjectLister(kind store.Kind) fleetAction {
	return func(ctx context.Context, f *fleet.Fleet, _ []string, format *choice) error {
		subjects, err := f.Store.Subjects(ctx, kind)
		if err != nil {
			return err
		}
		var rows [][]report.Cell
		for _, s := range subjects {
			if kind == store.Image && s.Repository != "" {
				s.Mapping = "from " + s.Repository + ", by its " + s.Mapping
			}
			if len(s.NotChecked) > 0 {
				s.Mapping += fmt.Sprintf(" (%d not checked, such as %s)", len(s.NotChecked), s.NotChecked[0])
			}
			rows = append(rows, report.Row(s.Name, s.Version, moment(s.Scanned), text.Shorten(cmp.Or(s.Trouble, s.Skipped, s.Mapping), 300)))
		}
		return a.present(format, struct {
			schema
			Subjects []store.PublicSubject `json:"subjects"`
		}{currentSchema, store.Public(subjects)}, func(t report.Terminal) {
			listing(t, rows, "There are none yet. A cycle of `caulk serve` finds them.", "NAME", "AT", "SCANNED", "NOTE")
		})
	}
}

func (a *app) showSightings(format *choice, found []store.Sighting, limit int) error {
	var rows [][]report.Cell
	for _, s := range found {
		closed := ""
		if !s.Closed.IsZero() {
			closed = moment(s.Closed)
		}
		rows = append(rows, report.Row(s.Severity.String(), s.ID, s.Package+" "+s.Version, s.FixedIn, s.In.Name, moment(s.Opened), closed))
	}
	return a.present(format, struct {
		schema
		Findings []store.Sighting `json:"findings"`
	}{currentSchema, found}, func(t report.Terminal) {
		if listing(t, rows, "No such finding is known.", "SEVERITY", "ID", "PACKAGE", "FIXED IN", "WHERE", "OPENED", "CLOSED"); len(rows) == limit {
			t.Textf(report.Dim, "There may be more; raise --limit.")
		}
	})
}

func (a *app) showAudit(format *choice, entries []store.Entry) error {
	var rows [][]report.Cell
	for _, e := range entries {
		rows = append(rows, report.Row(moment(e.At), e.Role, e.Action, e.Subject, e.Credential, text.Shorten(e.Detail, 120)))
	}
	return a.present(format, struct {
		schema
		Entries []store.Entry `json:"entries"`
	}{currentSchema, entries}, func(t report.Terminal) {
		listing(t, rows, "Nothing has been done yet.", "WHEN", "ROLE", "ACTION", "SUBJECT", "CREDENTIAL", "DETAIL")
	})
}

func (a *app) showHunts(ctx context.Context, f *fleet.Fleet, _ []string, format *choice) error {
	hunts, err := f.Store.Hunts(ctx)
	if err != nil {
		return err
	}
	return a.present(format, struct {
		schema
		Hunts []store.Hunt `json:"hunts"`
	}{currentSchema, hunts}, func(t report.Terminal) {
		if t.Width = 0; len(hunts) == 0 {
			t.Textf(report.Plain, "No hunt has ended yet. fleet.hunts in the settings names the targets.")
		}
		for _, h := range hunts {
			t.Textf(report.Bold, "%s, %s: %s", h.Target, moment(h.Ended), cmp.Or(h.Trouble, text.Count(len(h.Bugs), "bug")))
			for _, bug := range h.Bugs {
				t.Line("  ", report.Row(bug.ID, bug.Title)...)
			}
			if len(h.Bugs) > 0 {
				t.Line("  ", report.Cell{Style: report.Dim, Text: "caulk fleet fetch " + h.Run + " DIR"})
			}
		}
	})
}
