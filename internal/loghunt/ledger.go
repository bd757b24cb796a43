package loghunt

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/agent"
	"github.com/caulk-project/caulk/internal/agent/role"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/replay"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/text"
)

// ledger holds a run's incidents of every status, and writes each change at once.
type ledger struct {
	dir *run.Dir

	mu        sync.Mutex
	incidents []report.Incident
}

func loadLedger(dir *run.Dir) (*ledger, error) {
	l := &ledger{dir: dir}
	files, _ := fs.Glob(os.DirFS(dir.Path), incidentsDir+"/*.json")
	for _, name := range files {
		var i report.Incident
		if err := dir.Load(name, &i); err != nil {
			return nil, err
		}
		i.ID = strings.TrimSuffix(path.Base(name), ".json")
		if worked(i) && i.Fault == nil || i.Status == report.Confirmed && (len(i.Replays) == 0 || slices.ContainsFunc(i.Replays, func(t replay.Trial) bool { return len(t.Requests) == 0 })) {
			return nil, fault.Input("%s is damaged; remove it", dir.File(name))
		}
		l.incidents = append(l.incidents, i)
	}
	return l, nil
}

func worked(i report.Incident) bool {
	return i.Status == report.Confirmed || i.Status == report.Unconfirmed
}

// all returns the incidents, the gravest first.
func (l *ledger) all() []report.Incident {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(slices.Values(l.incidents), func(a, b report.Incident) int { return cmp.Or(int(b.Severity-a.Severity), a.Found.Compare(b.Found)) })
}

// summary is for hunters, so that they do not repeat each other.
func (l *ledger) summary() string {
	var lines []string
	for _, i := range l.all() {
		if i.Status != report.Rejected && len(lines) < mostListed {
			lines = append(lines, fmt.Sprintf("%s %s %s: %s", i.Status, text.List(i.Clients, 5), i.Route, i.Title))
		}
	}
	return cmp.Or(strings.Join(lines, "\n"), "nothing")
}

// isSame takes two incidents for one if they went through one route and the same few lines, or say the same of the same clients.
func isSame(a, b report.Incident) bool {
	const near = 10
	if a.Status == b.Status && worked(a) {
		return a.Route == b.Route && a.Fault.File == b.Fault.File && max(a.Fault.Line-b.Fault.Line, b.Fault.Line-a.Fault.Line) <= near
	}
	return a.ID == b.ID
}

// record files an incident, or adds it to the one that it is the same as.
func (l *ledger) record(i report.Incident) (_ report.Incident, isNew bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	name := fmt.Sprint(i.Status, slices.Sorted(slices.Values(i.Clients)), i.Reason)
	if worked(i) {
		name = fmt.Sprint(i.Status, i.Route, i.Fault.Place())
	} else if len(i.Clients) == 0 {
		name += i.Title
	}
	i.ID = fmt.Sprintf("%.4x", sha256.Sum256([]byte(name)))
	at := slices.IndexFunc(l.incidents, func(old report.Incident) bool { return isSame(old, i) })
	if isNew = at < 0; isNew {
		at, l.incidents = len(l.incidents), append(l.incidents, i)
	}
	l.incidents[at] = joined(l.incidents[at], i)
	return l.incidents[at], isNew, l.save(l.incidents[at])
}

// union keeps the first of each key, up to most.
func union[T any](most int, key func(T) string, lists ...[]T) []T {
	all, seen := []T{}, map[string]bool{}
	for _, item := range slices.Concat(lists...) {
		if !seen[key(item)] && len(all) < most {
			seen[key(item)], all = true, append(all, item)
		}
	}
	return all
}

func itself(s string) string { return s }

// joined has the words of whichever showed the graver effect. A patch was not proven against a replay that comes after it.
func joined(old, more report.Incident) report.Incident {
	const most = 100
	first, second := old, more
	if more.Severity > old.Severity {
		first, second = more, old
	}
	first.ID, first.Found, first.Patch = old.ID, old.Found, old.Patch
	first.Clients, first.FoundBy, first.Response = union(most, itself, old.Clients, more.Clients), union(most, itself, old.FoundBy, more.FoundBy), union(10, itself, old.Response, more.Response)
	first.Activity = union(most, func(a logs.Activity) string { return a.Client }, old.Activity, more.Activity)
	first.Timeline = union(most, func(e report.Evidence) string { return e.Ref() }, old.Timeline, more.Timeline)
	slices.SortStableFunc(first.Timeline, func(a, b report.Evidence) int { return a.Time.Compare(b.Time) })
	if first.Replays = union(mostRequests, func(t replay.Trial) string { return t.Effect + t.Last().Line }, first.Replays, second.Replays); len(first.Replays) > len(old.Replays) {
		first.Patch = ""
	}
	return first
}

func (l *ledger) save(i report.Incident) error {
	return l.dir.Save(path.Join(incidentsDir, i.ID+".json"), i)
}

func (l *ledger) setPatch(id, file string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.IndexFunc(l.incidents, func(i report.Incident) bool { return i.ID == id })
	l.incidents[at].Patch = file
	return l.save(l.incidents[at])
}

// confirmed returns those whose ID starts with id. A named one must be the only one.
func (l *ledger) confirmed(id string) ([]report.Incident, error) {
	all := slices.DeleteFunc(l.all(), func(i report.Incident) bool { return i.Status != report.Confirmed })
	if id == "" {
		return all, nil
	}
	one, err := l.choose(id)
	return []report.Incident{one}, err
}

// choose takes an empty id if the run has only one confirmed incident.
func (l *ledger) choose(id string) (report.Incident, error) {
	all, _ := l.confirmed("")
	matching := slices.DeleteFunc(slices.Clone(all), func(i report.Incident) bool { return !strings.HasPrefix(i.ID, strings.ToLower(strings.TrimSpace(id))) })
	if len(matching) == 1 {
		return matching[0], nil
	} else if len(all) == 0 {
		return report.Incident{}, fault.Input("the run has no confirmed incident; `caulk logs confirm` replays one of your own")
	}
	problem := "name one of the run's confirmed incidents with --bug:"
	for _, i := range all[:min(len(all), 20)] {
		problem += "\n  " + i.ID + "  " + i.Title
	}
	return report.Incident{}, fault.Input("%s", problem)
}

// Result returns what a run has found so far, from its directory alone.
func Result(dir *run.Dir) (report.Logs, error) {
	request, requestErr := RequestOf(dir)
	l, err := loadLedger(dir)
	if err = cmp.Or(requestErr, err); err != nil {
		return report.Logs{}, err
	}
	result := report.Logs{
		Run: dir.Path, Files: []logs.File{}, Anomalies: []logs.Anomaly{}, Incidents: []report.Incident{}, Attempts: []report.Incident{}, RuledOut: []report.Incident{}, Rejected: []report.Incident{},
		Isolation: request.Isolation, WeakIsolation: request.WasWeak, Agents: agent.SummaryOf(dir),
	}
	_, _ = dir.Load(filesFile, &result.Files), dir.Load(anomaliesFile, &result.Anomalies) // there may be none yet
	for _, f := range result.Files {
		result.Lines, result.Unread = result.Lines+f.Requests+f.Messages, result.Unread+f.Unread
	}
	for _, i := range l.all() {
		if i.Patch != "" {
			i.Patch = dir.File(i.Patch)
		}
		if worked(i) {
			i.Response = responseTo(i)
		}
		list := cmp.Or(map[string]*[]report.Incident{role.Attempted: &result.Attempts, role.RuledOut: &result.RuledOut, report.Rejected: &result.Rejected}[i.Status], &result.Incidents)
		*list = append(*list, i)
	}
	return result, nil
}

func (j *job) writeReports() (report.Logs, error) {
	result, err := Result(j.dir)
	if err != nil {
		return result, err
	}
	if failure := j.team.Failure(); failure != nil {
		result.ModelFailure = failure.Error()
	}
	return result, errors.Join(j.dir.Save(run.ResultFile, result), j.dir.Write(run.SummaryFile, result.Document()))
}
