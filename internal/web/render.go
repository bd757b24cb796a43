package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/view"
)

//go:embed static templates
var files embed.FS

// assetVersion is in each asset's address, so that browsers can keep it for good.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		content, _ := files.ReadFile(name)
		sum.Write(content)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	http.ServeFileFS(w, r, files, path.Join("static", path.Base(r.PathValue("file"))))
}

func parse(isReport bool, names ...string) *template.Template {
	return template.Must(template.New("").Funcs(functions(isReport)).ParseFS(files, append(names, "templates/parts/*.html")...))
}

// pageTemplates are parsed when first shown, which no other command should pay for.
var pageTemplates = sync.OnceValue(func() map[string]*template.Template {
	shared, parsed := parse(false, "templates/layout.html"), map[string]*template.Template{}
	names, _ := fs.Glob(files, "templates/pages/*.html")
	for _, name := range names {
		parsed[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return parsed
})

// execute spells out control characters and those that reorder text, which could make a diff read as another.
func execute(t *template.Template, name string, data any) (string, error) {
	var out strings.Builder
	err := t.ExecuteTemplate(&out, name, data)
	return strings.ToValidUTF8(text.Block(out.String()), "\uFFFD"), err
}

// frame is what a page's template gets.
type frame struct {
	Data                   any
	Person                 person
	Section, Theme, Notice string
	IsFleet, IsStopped     bool

	address *url.URL
}

// Param returns one of the query's.
func (f frame) Param(name string) string { return f.address.Query().Get(name) }

// Here is the page's own address.
func (f frame) Here() string { return f.address.RequestURI() }

// IsFiltered reports whether the query narrows a list.
func (f frame) IsFiltered() bool { return f.With("", "after", "") != f.address.Path }

// With returns a path, or the page's own, with its query and one parameter changed.
func (f frame) With(path, name, value string) string {
	query := f.address.Query()
	query.Set(name, value)
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	if path == "" {
		path = f.address.Path
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// About returns the frame with other data, for a part that needs both.
func (f frame) About(data any) frame {
	f.Data = data
	return f
}

// refreshHeader marks a page's own polling, which must not take a notice.
const refreshHeader = "X-Refresh"

func (s *server) render(w http.ResponseWriter, r *http.Request, status int, p page, data any) {
	f := frame{Data: data, Person: personOf(r), Section: p.section, IsFleet: s.source.Fleet != nil, address: r.URL}
	if theme, err := r.Cookie("caulk_theme"); err == nil && (theme.Value == "light" || theme.Value == "dark") {
		f.Theme = theme.Value
	}
	if f.IsStopped = f.Person.IsIn() && s.isStopped(r.Context()); r.Header.Get(refreshHeader) == "" {
		f.Notice = s.door.tell(r, "")
	}
	html, err := execute(pageTemplates()[p.template], "layout", f)
	if err != nil {
		s.log.Warn("page failed", "path", r.URL.Path, "error", err)
		http.Error(w, "The page could not be made, and caulk's log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, html)
}

// Report writes a run as one file that loads nothing and has no script. Transcripts stay out of it.
func Report(w io.Writer, record view.Record) error {
	style, _ := files.ReadFile("static/caulk.css")
	sum := sha256.Sum256(style)
	document := struct {
		view.Run
		Bugs   []view.Bug
		Style  template.CSS
		Policy string
	}{Style: template.CSS(style), Policy: "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"} //nolint:gosec // our own
	var err error
	if document.Run, err = record.Run(); err != nil {
		return err
	}
	if document.Hunt != nil {
		for _, bug := range document.Hunt.All() {
			document.Bugs = append(document.Bugs, record.Detail(bug, document.Trials))
		}
	}
	html, err := execute(parse(true, "templates/report.html"), "report", document)
	if err == nil {
		_, err = io.WriteString(w, html)
	}
	return err
}
