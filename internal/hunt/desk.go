package hunt

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

// desk takes each bug to the judge and then to a reporter, as soon as it is confirmed.
type desk struct {
	job     *job
	ctx     context.Context //nolint:containedctx // bugs arrive from callers with shorter lives
	work    *errgroup.Group
	abandon context.CancelFunc
	// again says which bugs get one more report than they have had.
	again func(report.Bug) bool

	mu    sync.Mutex
	taken map[string]bool
	// last is closed when the judge is done with the latest bug. It hears them in order, so each ruling stands on those before.
	last chan struct{}
}

func (j *job) newDesk(ctx context.Context) *desk {
	d := &desk{job: j, taken: map[string]bool{}, last: make(chan struct{})}
	close(d.last)
	ctx, d.abandon = context.WithCancel(ctx)
	d.work, d.ctx = errgroup.WithContext(ctx)
	return d
}

// openDesk also takes up the bugs that an earlier process left undone.
func (j *job) openDesk(ctx context.Context) *desk {
	j.desk = j.newDesk(ctx)
	j.desk.takeAll(j.ledger.all())
	return j.desk
}

func (d *desk) takeAll(bugs []report.Bug) {
	for _, bug := range slices.SortedStableFunc(slices.Values(bugs), func(a, b report.Bug) int { return a.Found.Compare(b.Found) }) {
		d.take(bug)
	}
}

// take does nothing on a nil desk.
func (d *desk) take(bug report.Bug) {
	if d == nil || !isNew(bug) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.taken[bug.ID] {
		return
	}
	files, err := d.job.filesWith(bug)
	earlier, judged := d.last, make(chan struct{})
	d.taken[bug.ID], d.last = true, judged
	d.work.Go(func() error {
		<-earlier
		if err == nil {
			err = d.job.judge(d.ctx, bug.ID, files)
		}
		if close(judged); err != nil {
			return err
		}
		return d.job.explain(d.ctx, bug.ID, files, d.again != nil && d.again(bug))
	})
}

func (d *desk) close() error {
	defer d.abandon()
	return d.work.Wait()
}

// Report has the bugs of a claimed run judged and explained, where they are not yet. With again, each gets another report, and keeps its best.
func (p Pipeline) Report(ctx context.Context, dir *run.Dir, request Request, id string, again bool) (report.Hunt, error) {
	j, err := p.open(dir, request)
	if err != nil {
		return report.Hunt{}, err
	}
	defer j.close()
	bugs, err := j.ledger.chooseAll(id)
	if err != nil {
		return report.Hunt{}, err
	}
	d := j.newDesk(ctx)
	d.again = func(bug report.Bug) bool { return again || bug.Analysis == nil }
	d.takeAll(bugs)
	if err := d.close(); err != nil {
		return report.Hunt{}, err
	}
	return j.writeReports()
}
