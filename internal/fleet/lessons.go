package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/text"
)

// Review is what the fleet's pull requests have taught.
type Review struct {
	// Infrastructure is trouble that no instruction mends, and Hard the repositories whose own code stood in the way.
	Infrastructure []Trouble      `json:"infrastructure"`
	Hard           []Trouble      `json:"hard"`
	Lessons        []store.Lesson `json:"lessons"`
	// Retrospectives counts those that were read.
	Retrospectives int `json:"retrospectives"`
}

// Trouble is one that came up in some changes of a repository.
type Trouble struct {
	Repository string `json:"repository"`
	About      string `json:"about"`
	Changes    int    `json:"changes"`
	Last       string `json:"last"`
}

// Teacher has a model propose lessons. It is given the accounts as quoted data, and may spend up to most, if that is not 0.
type Teacher func(ctx context.Context, brief string, most config.Money) (agent.Outcome[role.Lessons], error)

// Learn gathers what has happened since a time, and proposes lessons. The teacher may be nil.
func (f *Fleet) Learn(ctx context.Context, since time.Time, teacher Teacher) (review Review, _ error) {
	experiences, err := f.Store.Experiences(ctx, since)
	if err != nil {
		return review, err
	}
	by := map[store.Cause][]store.Experience{}
	for _, e := range experiences {
		by[e.Cause] = append(by[e.Cause], e)
	}
	review = Review{Infrastructure: troublesIn(by[store.Infrastructure]), Hard: troublesIn(by[store.Hard]), Retrospectives: len(by[store.Retrospective])}
	proposals := lessonsOfRepairs(by[store.Mended])
	if accounts := slices.Concat(by[store.Hard], by[store.Mended], by[store.Retrospective]); teacher != nil && len(accounts) > 0 {
		if err := f.askTeacher(ctx, teacher, accounts, proposals); err != nil {
			return review, err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(proposals)) {
		if err := f.Store.Propose(ctx, key, proposals[key]); err != nil {
			return review, err
		}
	}
	review.Lessons, err = f.Store.Lessons(ctx)
	return review, err
}

func troublesIn(experiences []store.Experience) []Trouble {
	troubles := []Trouble{}
	for _, group := range fixer.Group(experiences, func(e store.Experience) [2]string { return [2]string{e.Repository, e.About} }) {
		latest := group[len(group)-1]
		headline, _, _ := strings.Cut(latest.Text, "\n")
		troubles = append(troubles, Trouble{latest.Repository, latest.About, len(fixer.Group(group, func(e store.Experience) int64 { return e.Change })), headline})
	}
	slices.SortStableFunc(troubles, func(a, b Trouble) int { return b.Changes - a.Changes })
	return troubles
}

// lessonsOfRepairs needs no model: a repair that turned CI green is advice for the next.
func lessonsOfRepairs(mended []store.Experience) map[string]store.Lesson {
	const common = 3
	lessons := map[string]store.Lesson{}
	for _, check := range fixer.Group(mended, func(e store.Experience) string { return e.About }) {
		repositories := fixer.Group(check, func(e store.Experience) string { return e.Repository })
		for _, repairs := range repositories {
			e := repairs[len(repairs)-1]
			lessons["mended "+e.Repository+" "+e.About] = store.Lesson{Repository: e.Repository, Advice: store.Advice{
				Text:    text.Line(fmt.Sprintf("The CI check %q has failed after an upgrade. This made it pass: %s", e.About, e.Text)),
				Because: fmt.Sprintf("change %d turned green after that repair", e.Change), ByModel: true,
			}}
		}
		if len(repositories) >= common {
			lessons["common "+check[0].About] = store.Lesson{Advice: store.Advice{
				Text:    text.Line(fmt.Sprintf("Upgrades often break the CI check %q. If the repository has it, see what it runs, and meet it before you submit.", check[0].About)),
				Because: fmt.Sprintf("it needed a repair in %d repositories", len(repositories)),
			}}
		}
	}
	return lessons
}

func (f *Fleet) askTeacher(ctx context.Context, teacher Teacher, accounts []store.Experience, proposals map[string]store.Lesson) error {
	const mostAccounts, mostLessons = 150, 10
	known, err := f.Store.Lessons(ctx)
	if err != nil {
		return err
	}
	accounts = accounts[max(len(accounts)-mostAccounts, 0):]
	told, _ := json.MarshalIndent(accounts, "", " ") // they are plain data
	existing, _ := json.Marshal(known[max(len(known)-mostAccounts, 0):])
	job, day, granted := strings.ToLower(rand.Text()), time.Now(), 0.0
	if limit := float64(f.Settings.Caps.DailyCost); limit > 0 {
		if granted, err = f.Store.Reserve(ctx, job, day, limit, limit/dailyShares); granted == 0 {
			return cmp.Or(err, fault.Input("today's fleet.caps.daily_cost is spent; try tomorrow, or with --no-model"))
		}
	}
	outcome, err := teacher(ctx, "What happened:\n"+agent.Quote("accounts", string(told))+"\n\nThe lessons so far, rejected ones too:\n"+agent.Quote("lessons", string(existing)), config.Money(granted))
	if err = cmp.Or(err, f.Store.Settle(context.WithoutCancel(ctx), job, day, outcome.Spent.Cost)); err == nil {
		err = f.auditAgent(ctx, "lessons", outcome.Record)
	}
	if err == nil && outcome.End == agent.Failed {
		err = outcome.Setback()
	}
	result, _ := outcome.Result()
	for _, l := range result.Lessons[:min(len(result.Lessons), mostLessons)] {
		if words := text.Shorten(text.Line(l.Text), 600); words != "" && (l.Repository == "" || slices.ContainsFunc(accounts, func(e store.Experience) bool { return e.Repository == l.Repository })) {
			proposals["model "+digest(l.Repository, words)] = store.Lesson{Repository: l.Repository, Advice: store.Advice{Text: words, Because: text.Shorten(text.Line(l.Because), 600), ByModel: true}}
		}
	}
	return err
}

// DecideLesson is the only way in which a lesson takes effect, or ceases to.
func (f *Fleet) DecideLesson(ctx context.Context, id int64, decision store.Decision) (lesson store.Lesson, _ error) {
	err := f.byPerson(ctx, "lesson-"+string(decision), func(tx *store.Store) (_, _ string, err error) {
		if lesson, err = tx.Decide(ctx, id, decision); errors.Is(err, store.ErrNotFound) {
			err = fault.Input("there is no lesson %d; `caulk lessons` lists them", id)
		}
		return cmp.Or(lesson.Repository, "all"), lesson.Text, err
	})
	return lesson, err
}
