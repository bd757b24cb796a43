package view

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

const mostInOverview = 6

// Overview answers what is exposed, whether that is falling, what waits, what is stuck and what it cost.
type Overview struct {
	// Cycle is when the fleet's last one began.
	Cycle        time.Time      `json:"cycle,omitzero"`
	Stopped      time.Time      `json:"stopped,omitzero"`
	Workers      []string       `json:"workers"`
	Repositories int            `json:"repositories"`
	Images       int            `json:"images"`
	Open         store.Exposure `json:"open"`
	// Growth is that of the open findings since the first of Days.
	Growth int `json:"growth"`
	// Bugs counts those of each target's last hunt.
	Bugs int `json:"bugs"`
	store.History
	Cost     float64        `json:"cost"`
	Reserved float64        `json:"reserved"`
	Widest   []store.Spread `json:"widest"`
	Waiting  Page[Matter]   `json:"waiting"`
	Stuck    Page[Matter]   `json:"stuck"`
	Running  []Brief        `json:"running"`
}

// Matter is something that a person should look at.
type Matter struct {
	// Kind is change, lesson, run, or that of a subject; ID names it among those.
	Kind  string    `json:"kind"`
	ID    string    `json:"id"`
	State string    `json:"state"`
	Where string    `json:"where"`
	What  string    `json:"what"`
	Since time.Time `json:"since,omitzero"`
}

// Overview looks back some days, or with 0 thirty.
func (s *Source) Overview(ctx context.Context, days int) (o Overview, _ error) {
	const mostDays = 730
	db, err := s.database(ctx)
	if err != nil {
		return o, err
	}
	if o.History, err = db.History(ctx, time.Now(), min(max(cmp.Or(days, 30), 2), mostDays)); err != nil {
		return o, err
	}
	o.Open = o.Days[len(o.Days)-1].Exposure
	o.Growth = o.Open.Total() - o.Days[0].Total()
	for _, day := range o.Days {
		o.Cost, o.Reserved = o.Cost+day.Cost, o.Reserved+day.Reserved
	}
	hunts, huntsErr := db.Hunts(ctx)
	for _, h := range hunts {
		o.Bugs += len(h.Bugs)
	}
	counts, countsErr := db.CountSubjects(ctx)
	o.Repositories, o.Images = counts[string(store.Repository)], counts[string(store.Image)]
	o.Widest, err = db.Widest(ctx, mostInOverview)
	o.Running = slices.DeleteFunc(s.briefs(), func(b Brief) bool { return b.State != run.Running })
	if o.Workers, o.Waiting.Items, o.Stuck.Items = []string{}, []Matter{}, []Matter{}; s.Fleet == nil {
		s.addRuns(&o)
	} else if err == nil {
		err = s.addFleet(ctx, &o)
	}
	return o, cmp.Or(huntsErr, countsErr, err)
}

func add(to *Page[Matter], m Matter) {
	if to.Total++; len(to.Items) < mostInOverview {
		m.What = text.Shorten(headline(m.What), 200)
		to.Items = append(to.Items, m)
	}
}

func (s *Source) addRuns(o *Overview) {
	for _, d := range s.local.latest() {
		switch {
		case d.State == run.Failed || d.State == run.Interrupted:
			add(&o.Stuck, Matter{"run", d.ID, string(d.State), d.Target, cmp.Or(d.Outcome, "It was cut short, and can be resumed"), d.Updated})
		case d.offer != "":
			add(&o.Waiting, Matter{"run", d.ID, map[bool]string{true: "proven", false: "confirmed"}[d.look != nil], d.Target, d.offer, d.Updated})
		case len(d.after) > 0:
			add(&o.Stuck, Matter{"run", d.ID, string(store.Unfixed), d.Target, d.Outcome, d.Updated})
		}
	}
}

func (s *Source) addFleet(ctx context.Context, o *Overview) error {
	db, first := s.Fleet.Store, store.Window{Limit: mostInOverview / 2}
	workers, err := db.Workers(ctx, time.Duration(s.Fleet.Settings.WorkerTimeout))
	failures := []error{err, nil, nil}
	o.Workers = workers
	o.Stopped, failures[1] = db.Moment(ctx, store.Stopped)
	o.Cycle, failures[2] = db.Moment(ctx, store.Cycle)
	troubled, total, err := db.SearchSubjects(ctx, store.SubjectSearch{Standing: store.Troubled, ByName: true}, first)
	o.Stuck.Total, failures = total-len(troubled), append(failures, err)
	for _, t := range troubled {
		add(&o.Stuck, Matter{Kind: string(t.Kind), ID: t.Name, State: "troubled", Where: t.Name, What: t.Trouble})
	}
	for group, into := range map[string]*Page[Matter]{store.Waiting: &o.Waiting, store.Stuck: &o.Stuck} {
		changes, total, err := db.SearchChanges(ctx, store.ChangeSearch{States: store.StatesNamed(group)}, store.Window{Limit: mostInOverview})
		into.Total, failures = into.Total+total-len(changes), append(failures, err)
		for _, c := range changes {
			what := c.Reason
			if c.Fix != nil && (group == store.Waiting || what == "") {
				what = c.Fix.Title
			}
			add(into, Matter{"change", fmt.Sprint(c.ID), string(c.State), c.Repository, what, c.Since})
		}
	}
	unmapped, total, err := db.SearchSubjects(ctx, store.SubjectSearch{Standing: store.Unmapped}, first)
	o.Stuck.Total, failures = o.Stuck.Total+total-len(unmapped), append(failures, err)
	for _, image := range unmapped {
		add(&o.Stuck, Matter{Kind: string(store.Image), ID: image.Name, State: "unmapped", Where: image.Name, What: cmp.Or(image.Mapping, image.Skipped)})
	}
	lessons, err := db.Lessons(ctx)
	for _, l := range lessons {
		if l.State == store.Proposed {
			add(&o.Waiting, Matter{Kind: "lesson", ID: fmt.Sprint(l.ID), State: "lesson", Where: cmp.Or(l.Repository, "all repositories"), What: l.Text})
		}
	}
	return cmp.Or(append(failures, err)...)
}
