package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fleet"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

func (a *app) lessonsCommand() *cobra.Command {
	var models *modelFlags
	since := config.Duration(90 * 24 * time.Hour)
	cmd := a.onFleet("lessons", "Propose instructions for agents, from how the fleet's pull requests went", cobra.NoArgs, func(ctx context.Context, f *fleet.Fleet, _ []string, format *choice) error {
		teacher, err := a.teacher(ctx, models)
		var review fleet.Review
		if err == nil {
			review, err = f.Learn(ctx, time.Now().Add(-time.Duration(since)), teacher)
		}
		if err != nil {
			return err
		}
		return a.present(format, struct {
			schema
			fleet.Review
		}{currentSchema, review}, func(t report.Terminal) { showReview(t, review, teacher != nil) })
	})
	cmd.Long = `Gather the outcomes of the fleet's pull requests and its agents' retrospectives, set
trouble with the infrastructure apart from hard repositories, and propose
instructions. None takes effect before you accept it.`
	models = addModelFlags(cmd)
	cmd.Flags().Var(&since, "since", "look this far back")
	for verb, decision := range map[string]store.Decision{"accept": store.Accepted, "reject": store.Rejected} {
		short := map[string]string{"accept": "Add a lesson to agents' instructions", "reject": "Drop a lesson, or take an accepted one back"}[verb]
		cmd.AddCommand(a.onFleet(verb+" LESSON", short, cobra.ExactArgs(1), func(ctx context.Context, f *fleet.Fleet, args []string, format *choice) error {
			id, err := number(args[0])
			var lesson store.Lesson
			if err == nil {
				lesson, err = f.DecideLesson(ctx, id, decision)
			}
			if err != nil {
				return err
			}
			return a.present(format, struct {
				schema
				store.Lesson
			}{currentSchema, lesson}, func(t report.Terminal) { showLesson(t, lesson) })
		}))
	}
	return cmd
}

// teacher returns nil without a model.
func (a *app) teacher(ctx context.Context, f *modelFlags) (fleet.Teacher, error) {
	agency, err := a.agency(ctx, f, &agent.Choice{}, []role.Definition{role.Teacher().Definition})
	if err != nil || !agency.HasModel() {
		return nil, err
	}
	return func(ctx context.Context, brief string, most config.Money) (outcome agent.Outcome[role.Lessons], _ error) {
		if own := agency.Settings.Limits.Run.Cost; most > 0 && (own == 0 || most < own) {
			agency.Settings.Limits.Run.Cost = most
		}
		scratch, err := os.MkdirTemp("", "caulk-lessons-")
		if err != nil {
			return outcome, err
		}
		defer os.RemoveAll(scratch)
		dir, err := run.Store{Dir: scratch}.Create(ctx, "", run.Manifest{Kind: "lessons"}, nil)
		if err != nil {
			return outcome, err
		}
		defer dir.Release()
		return agent.Run(ctx, agency.Team(agent.Site{Dir: dir, Emit: a.emit()}), role.Teacher(), agent.Job[role.Lessons]{ID: "teacher", Brief: brief})
	}, nil
}

func showReview(t report.Terminal, review fleet.Review, hasModel bool) {
	rows := func(troubles []fleet.Trouble) (rows [][]report.Cell) {
		for _, trouble := range troubles {
			rows = append(rows, report.Row(trouble.Repository, trouble.About, text.Count(trouble.Changes, "change"), text.Shorten(trouble.Last, 120)))
		}
		return rows
	}
	t.Width = 0
	lessons := slices.DeleteFunc(slices.Clone(review.Lessons), func(l store.Lesson) bool { return l.State == store.Rejected })
	t.Textf(report.Bold, "%s, from outcomes and %s.", text.Count(len(lessons), "lesson"), text.Count(review.Retrospectives, "retrospective"))
	for _, lesson := range lessons {
		t.Blank()
		showLesson(t, lesson)
	}
	section(t, "Trouble with the infrastructure, which no instruction mends", rows(review.Infrastructure))
	section(t, "Hard repositories", rows(review.Hard))
	if !hasModel && review.Retrospectives > 0 {
		t.Blank()
		t.Textf(report.Dim, "No model was used. With --model, one would draw lessons from the retrospectives too.")
	}
}

func showLesson(t report.Terminal, l store.Lesson) {
	t.Width = 0
	t.Textf(report.Bold, "Lesson %d, for %s: %s", l.ID, cmp.Or(l.Repository, "all repositories"), l.State)
	t.Block("  ", report.Plain, l.Text)
	if l.ByModel {
		l.Because += "; the words are a model's, so read them with care"
	}
	if t.Block("  ", report.Dim, "Because "+l.Because+"."); l.State == store.Proposed {
		t.Block("  ", report.Dim, fmt.Sprintf("caulk lessons accept %d", l.ID))
	}
}
