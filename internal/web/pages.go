package web

import (
	"net/http"
	"strconv"

	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/view"
)

// page is a value with the template that shows it, under a section of the menu.
type page struct {
	pattern, template, section string
	load                       func(*http.Request) (any, error)
}

func (s *server) pages() []page {
	v := s.source
	subjects := func(kind store.Kind) func(*http.Request) (any, error) {
		return func(r *http.Request) (any, error) { return v.Subjects(r.Context(), kind, subjectQuery(r)) }
	}
	subject := func(kind store.Kind) func(*http.Request) (any, error) {
		return func(r *http.Request) (any, error) {
			return v.Subject(r.Context(), store.Ref{Kind: kind, Name: r.FormValue("name")}, paging(r))
		}
	}
	inRun := func(read func(view.Record, *http.Request) (any, error)) func(*http.Request) (any, error) {
		return func(r *http.Request) (any, error) {
			record, err := v.Open(r.Context(), r.PathValue("run"))
			if err != nil {
				return nil, err
			}
			return read(record, r)
		}
	}
	return []page{
		{"", "overview", "overview", func(r *http.Request) (any, error) {
			return v.Overview(r.Context(), int(max(number(r.FormValue("days")), 0)))
		}},
		{"/findings", "findings", "findings", func(r *http.Request) (any, error) { return v.Findings(r.Context(), findingQuery(r)) }},
		{"/vulnerabilities/{id}", "vulnerability", "findings", func(r *http.Request) (any, error) { return v.Vulnerability(r.Context(), r.PathValue("id"), paging(r)) }},
		{"/repositories", "subjects", "repositories", subjects(store.Repository)},
		{"/repository", "subject", "repositories", subject(store.Repository)},
		{"/images", "subjects", "images", subjects(store.Image)},
		{"/image", "subject", "images", subject(store.Image)},
		{"/changes", "changes", "changes", func(r *http.Request) (any, error) {
			return v.Changes(r.Context(), view.ChangeQuery{Text: r.FormValue("q"), State: r.FormValue("state"), Paging: paging(r)})
		}},
		{"/changes/{id}", "change", "changes", func(r *http.Request) (any, error) { return v.Change(r.Context(), number(r.PathValue("id"))) }},
		{"/hunts", "hunts", "hunts", func(r *http.Request) (any, error) { return v.Hunts(r.Context(), paging(r)) }},
		{"/runs", "runs", "runs", func(r *http.Request) (any, error) {
			return v.Runs(view.RunQuery{Text: r.FormValue("q"), Kind: r.FormValue("kind"), Paging: paging(r)})
		}},
		{"/runs/{run}", "run", "runs", inRun(func(record view.Record, _ *http.Request) (any, error) { return record.Run() })},
		{"/runs/{run}/bugs/{bug}", "bug", "hunts", inRun(func(record view.Record, r *http.Request) (any, error) { return record.Bug(r.PathValue("bug")) })},
		{"/runs/{run}/proofs/{dir...}", "trial", "runs", inRun(func(record view.Record, r *http.Request) (any, error) { return record.Proof(r.PathValue("dir")) })},
		{"/runs/{run}/agents/{agent}", "agent", "runs", inRun(func(record view.Record, r *http.Request) (any, error) {
			return record.Transcript(r.PathValue("agent"), paging(r))
		})},
		{"/lessons", "lessons", "lessons", func(r *http.Request) (any, error) { return v.Lessons(r.Context(), paging(r)) }},
		{"/audit", "audit", "audit", func(r *http.Request) (any, error) { return v.Audit(r.Context(), paging(r)) }},
	}
}

func (s *server) show(p page) http.HandlerFunc {
	return s.orFail(func(w http.ResponseWriter, r *http.Request) error {
		value, err := p.load(r)
		switch {
		case err != nil:
		case isAPI(r):
			writeJSON(w, http.StatusOK, value)
		default:
			s.render(w, r, http.StatusOK, p, value)
		}
		return err
	})
}

// number is 0 for nothing, and -1 for what is no number.
func number(word string) int64 {
	n, err := strconv.ParseUint(word, 10, 31)
	if err != nil && word != "" {
		return -1
	}
	return int64(n)
}

func paging(r *http.Request) view.Paging {
	return view.Paging{After: r.FormValue("after"), Limit: int(number(r.FormValue("limit")))}
}

func findingQuery(r *http.Request) view.FindingQuery {
	return view.FindingQuery{
		Text: r.FormValue("q"), ID: r.FormValue("id"), In: r.FormValue("in"), Kind: r.FormValue("kind"), Severity: r.FormValue("severity"), Fix: r.FormValue("fix"), State: r.FormValue("state"), Paging: paging(r),
	}
}

func subjectQuery(r *http.Request) view.SubjectQuery {
	return view.SubjectQuery{Text: r.FormValue("q"), Show: r.FormValue("show"), Sort: r.FormValue("sort"), Paging: paging(r)}
}
