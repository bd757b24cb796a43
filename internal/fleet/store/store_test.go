package store

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"golang.org/x/sync/errgroup"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/fleet/fleettest"
	"github.com/caulk-project/caulk/internal/secret"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStore(t *testing.T) {
	for _, engine := range []string{"SQLite", "PostgreSQL"} {
		t.Run(engine, func(t *testing.T) {
			dir, address := filepath.Join(t.TempDir(), "odd name?#"), secret.Token{}
			if engine == "PostgreSQL" {
				server, err := fleettest.StartPostgreSQL(t.Context())
				if errors.Is(err, exec.ErrNotFound) {
					t.Skip(err)
				}
				must(t, err)
				t.Cleanup(server.Close)
				address = secret.NewToken(server.URL)
			}
			stores := make([]*Store, 4)
			var starting errgroup.Group
			for i := range stores {
				starting.Go(func() (err error) {
					stores[i], err = Open(t.Context(), address, dir)
					return err
				})
			}
			must(t, starting.Wait())
			for _, s := range stores {
				t.Cleanup(s.Close)
			}
			for name, check := range map[string]func(*testing.T, *Store){"audit": checkAudit, "findings": checkFindings, "changes": checkChanges, "rescue": checkRescue, "lessons": checkLessons} {
				t.Run(name, func(t *testing.T) { check(t, stores[0]) })
			}
			t.Run("sums", func(t *testing.T) { checkSums(t, stores) })
			t.Run("spending", func(t *testing.T) { checkSpending(t, stores) })
			t.Run("migrations", func(t *testing.T) { checkMigrations(t, stores[0], dir) })
		})
	}
}

func checkAudit(t *testing.T, s *Store) {
	must(t, s.Announce(t.Context(), Entry{Action: "push", Subject: "a", Detail: "\x00\xff'"}))
	for _, statement := range []string{`UPDATE audit SET role = 'nobody'`, `DELETE FROM audit`, `TRUNCATE audit`} {
		if s.exec(t.Context(), statement) == nil {
			t.Errorf("%s was allowed", statement)
		}
	}
	if entries, err := s.AuditLog(t.Context(), "a", 5); err != nil || len(entries) != 1 || entries[0].At.IsZero() {
		t.Errorf("got %+v, %v", entries, err)
	}
}

func checkFindings(t *testing.T, s *Store) {
	ctx, app := t.Context(), Ref{Repository, "app"}
	must(t, s.Enlist(ctx, Repository, "acme", []string{"app", "app"}))
	a, b := finding.Finding{ID: "A_1", Aliases: []string{"CVE-1"}, Version: "1", FixedIn: "3"}, finding.Finding{ID: "B", Summary: "\x00", Severity: finding.High}
	must(t, s.SaveFindings(ctx, app, []finding.Finding{a, a, b}, time.Now()))
	must(t, s.exec(ctx, `UPDATE findings SET opened = 5`))
	a.Version = "2"
	must(t, s.SaveFindings(ctx, app, []finding.Finding{a}, time.Now()))
	for search, want := range map[Search]int{{}: 1, {Closed: true}: 2, {Open: true, Closed: true}: 3, {ID: "cve-1", Subject: "app"}: 1, {ID: "a_1"}: 1, {ID: "CVE-_"}: 0, {ID: "%"}: 0, {Subject: "other"}: 0} {
		search.Limit = 10
		if found, err := s.Findings(ctx, search); err != nil || len(found) != want {
			t.Errorf("%+v: got %+v, %v", search, found, err)
		}
	}
	if found, err := s.Fixable(ctx, "app"); err != nil || len(found) != 1 || found[0].Version != "2" || found[0].Opened.UnixMilli() != 5 {
		t.Errorf("a finding that stays must keep its age: %+v, %v", found, err)
	}
	must(t, s.SaveInventory(ctx, Inventory{Ref: app, Ecosystems: "Go", Stamp: "old", Contents: Contents{Packages: []finding.Package{{Name: "x"}}}}))
	read, err := s.Inventory(ctx, app)
	must(t, err)
	for _, want := range []bool{true, false} {
		outdated, listErr := s.Outdated(ctx, "Go", "new")
		if done, err := s.Restamp(ctx, read, "new", ""); done != want || (len(outdated) == 1) != want || len(read.Packages) != 1 {
			t.Errorf("got %v and %v, %v", outdated, done, errors.Join(listErr, err))
		}
	}
	if totals, err := s.Totals(ctx); err != nil || totals.Findings["unknown"] != 1 {
		t.Errorf("got %+v, %v", totals, err)
	}
}

func checkChanges(t *testing.T, s *Store) {
	change := Change{Repository: "app", State: Fixing}
	must(t, s.SaveChange(t.Context(), &change))
	stale := change
	change.Pull = &Pull{Opened: time.Now()}
	must(t, s.SaveChange(t.Context(), &change))
	if err := s.SaveChange(t.Context(), &stale); !errors.Is(err, ErrOvertaken) {
		t.Errorf("an old copy was saved: %v", err)
	}
	if load, err := s.Load(t.Context(), time.Now()); err != nil || load != (Load{Open: 1, LastHour: 1}) {
		t.Errorf("got %+v, %v", load, err)
	}
}

type testJob struct{}

func (testJob) Kind() string { return "test" }

func checkRescue(t *testing.T, s *Store) {
	workers, began := river.NewWorkers(), make(chan bool)
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[testJob]) error {
		began <- true
		<-ctx.Done()
		return nil
	}))
	client, err := river.NewClient(s.Driver, &river.Config{ID: "one", Workers: workers, PollOnly: true, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1}}})
	must(t, err)
	_, err = client.Insert(t.Context(), testJob{}, nil)
	must(t, errors.Join(err, s.Report(t.Context(), "one"), client.Start(t.Context())))
	defer func() { _ = client.StopAndCancel(t.Context()) }()
	<-began
	for timeout, want := range []bool{false, true} {
		if rescued, err := s.Rescue(t.Context(), time.Duration(1-2*timeout)*time.Hour); err != nil || rescued != want {
			t.Errorf("rescued is %v, %v; want %v", rescued, err, want)
		}
	}
}

func checkLessons(t *testing.T, s *Store) {
	for _, words := range []string{"first", "second"} {
		must(t, s.Propose(t.Context(), "key", Lesson{Repository: "app", Advice: Advice{Text: words}}))
	}
	_, err := s.Decide(t.Context(), 1, Accepted)
	must(t, err)
	own, ownErr := s.LessonsFor(t.Context(), "app")
	if others, err := s.LessonsFor(t.Context(), "other"); len(own) != 1 || own[0].Text != "first" || len(others) != 0 {
		t.Errorf("got %v and %v, %v", own, others, errors.Join(ownErr, err))
	}
}

func checkSpending(t *testing.T, stores []*Store) {
	var reserving errgroup.Group
	day := time.Now()
	for i := range 12 {
		reserving.Go(func() error {
			_, err := stores[i%len(stores)].Reserve(t.Context(), fmt.Sprint(i), day, 10, 3)
			return err
		})
	}
	must(t, reserving.Wait())
	spent, err := stores[0].Spent(t.Context(), day)
	if tomorrow, _ := stores[0].Reserve(t.Context(), "next", day.Add(24*time.Hour), 10, 3); err != nil || spent != 10 || tomorrow != 3 {
		t.Errorf("%v was granted under a cap of 10, and %v the next day; %v", spent, tomorrow, err)
	}
}

func checkMigrations(t *testing.T, s *Store, dir string) {
	const addition = "ALTER TABLE changes ADD COLUMN note TEXT;"
	if s.migrate(t.Context(), dir, append(migrations(), addition+" NONSENSE;")) == nil {
		t.Error("a broken migration passed")
	}
	for range 2 { // the broken one has left nothing, and this one runs once
		must(t, s.migrate(t.Context(), dir, append(migrations(), addition)))
	}
	if changes, err := s.ChangesOf(t.Context(), "app"); err != nil || len(changes) != 1 {
		t.Errorf("the data did not survive: %v, %v", changes, err)
	}
	if err := s.MayWork(t.Context()); !errors.Is(err, ErrNewer) {
		t.Errorf("an older process would go on: %v", err)
	}
	if err := s.migrate(t.Context(), dir, migrations()); !fault.IsInput(err) {
		t.Errorf("a newer database was opened: %v", err)
	}
}
