package web

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/view"
)

func (s *server) downloads() map[string]func(http.ResponseWriter, *http.Request) error {
	return map[string]func(http.ResponseWriter, *http.Request) error{
		"/findings.csv":               s.exportFindings,
		"/repositories.csv":           s.exportSubjects(store.Repository),
		"/images.csv":                 s.exportSubjects(store.Image),
		"/changes/{id}/diff":          s.sendDiff,
		"/runs/{run}/files/{file...}": s.sendFile,
		"/runs/{run}/report":          s.sendReport,
	}
}

// attach has a browser save what follows, and run none of it.
func attach(w http.ResponseWriter, name, kind string) {
	w.Header().Set("Content-Type", kind)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
}

func (s *server) sendFile(w http.ResponseWriter, r *http.Request) error {
	record, err := s.source.Open(r.Context(), r.PathValue("run"))
	if err != nil {
		return err
	}
	file, info, err := record.File(r.PathValue("file"))
	if err != nil {
		return err
	}
	defer file.Close()
	attach(w, path.Base(r.PathValue("file")), "application/octet-stream")
	http.ServeContent(w, r, "", info.ModTime(), file)
	return nil
}

func (s *server) sendDiff(w http.ResponseWriter, r *http.Request) error {
	id := number(r.PathValue("id"))
	diff, err := s.source.ChangeDiff(r.Context(), id, r.FormValue("diff"))
	if err == nil {
		attach(w, fmt.Sprintf("change-%d.diff", id), "application/octet-stream")
		_, _ = w.Write(diff)
	}
	return err
}

func (s *server) sendReport(w http.ResponseWriter, r *http.Request) error {
	var document bytes.Buffer
	record, err := s.source.Open(r.Context(), r.PathValue("run"))
	if err == nil {
		err = Report(&document, record)
	}
	if err == nil {
		attach(w, fmt.Sprintf("caulk-%.24s.html", record.Name), "text/html; charset=utf-8")
		_, _ = document.WriteTo(w)
	}
	return err
}

// sheet streams CSV. It sends nothing before the first page has been read, so that a bad query gets its error.
type sheet struct {
	to      http.ResponseWriter
	name    string
	heading []string
	out     *csv.Writer
}

func (s *sheet) add(rows [][]string, err error) error {
	switch {
	case err != nil && s.out == nil:
		return err
	case err != nil:
		panic(http.ErrAbortHandler) // half a list must not pass for a whole one
	case s.out == nil:
		attach(s.to, s.name, "text/csv; charset=utf-8")
		s.out, rows = csv.NewWriter(s.to), append([][]string{s.heading}, rows...)
	}
	for _, row := range rows {
		for i := range row {
			row[i] = text.Cell(row[i])
		}
	}
	_ = http.NewResponseController(s.to).SetWriteDeadline(time.Now().Add(time.Minute))
	if s.out.WriteAll(rows) != nil {
		panic(http.ErrAbortHandler)
	}
	return nil
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func (s *server) exportFindings(w http.ResponseWriter, r *http.Request) error {
	out := sheet{to: w, name: "findings.csv", heading: strings.Fields("severity id aliases ecosystem package version fixed_in kind name path reachability opened closed summary")}
	for found, err := range s.source.AllFindings(r.Context(), findingQuery(r)) {
		rows := make([][]string, len(found))
		for i, f := range found {
			rows[i] = []string{
				f.Severity.String(), f.ID, strings.Join(f.Aliases, " "), f.Ecosystem, f.Package, f.Version, f.FixedIn, string(f.In.Kind), f.In.Name, f.Path, string(f.Reachability), stamp(f.Opened), stamp(f.Closed), f.Summary,
			}
		}
		if err := out.add(rows, err); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) exportSubjects(kind store.Kind) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		out, q := sheet{to: w, name: path.Base(r.URL.Path), heading: strings.Fields("name repository version critical high medium low unknown scanned trouble")}, subjectQuery(r)
		for q.Sort, q.Paging = "name", (view.Paging{Limit: view.MostLimit}); ; { // a scan would reorder them by exposure meanwhile
			found, err := s.source.Subjects(r.Context(), kind, q)
			rows := make([][]string, len(found.Items))
			for i, subject := range found.Items {
				rows[i] = []string{subject.Name, subject.Repository, subject.Version}
				for _, severity := range severities() {
					rows[i] = append(rows[i], fmt.Sprint(subject.Findings.Of(severity)))
				}
				rows[i] = append(rows[i], stamp(subject.Scanned), subject.Trouble)
			}
			if err := out.add(rows, err); err != nil || found.Next == "" {
				return err
			}
			q.After = found.Next
		}
	}
}
