// Package web is the dashboard and its JSON API, and a run's report as one HTML file.
// Each route loads one value from the view, which a page renders and the API encodes.
package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/view"
)

const apiPrefix = "/api/v1"

type server struct {
	source *view.Source
	door   *door
	log    *slog.Logger
}

// New returns the dashboard of a source.
func New(source *view.Source, access Access, log *slog.Logger) http.Handler {
	s, routes := &server{source, newDoor(access), log}, http.NewServeMux()
	both := func(method, pattern string, least role, handler http.HandlerFunc) {
		routes.Handle(method+" "+cmp.Or(pattern, "/{$}"), s.admit(least, handler))
		routes.Handle(method+" "+apiPrefix+cmp.Or(pattern, "/overview"), s.admit(least, handler))
	}
	for _, p := range s.pages() {
		both(http.MethodGet, p.pattern, viewer, s.show(p))
	}
	for pattern, download := range s.downloads() {
		both(http.MethodGet, pattern, viewer, s.orFail(download))
	}
	for _, a := range s.actions() {
		both(http.MethodPost, a.pattern, operator, s.perform(a))
	}
	routes.HandleFunc("GET /static/{version}/{file}", serveAsset)
	routes.HandleFunc("GET /signin", s.showSignIn)
	routes.HandleFunc("POST /signin", s.signIn)
	routes.HandleFunc("GET /signin/oidc", s.orFail(s.beginOIDC))
	routes.HandleFunc("GET "+callbackPath, s.orFail(s.endOIDC))
	routes.Handle("POST /signout", s.admit(viewer, s.signOut))
	routes.Handle("/", s.admit(viewer, s.orFail(func(http.ResponseWriter, *http.Request) error {
		return view.Missing("there is nothing at this address, for this method")
	})))
	return s.guard(routes)
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }

func (s *server) orFail(handle func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch err := handle(w, r); {
		case err == nil || r.Context().Err() != nil:
		case view.IsMissing(err):
			s.refuse(w, r, http.StatusNotFound, err.Error())
		case fault.IsInput(err):
			s.refuse(w, r, http.StatusBadRequest, err.Error())
		default:
			s.log.Warn("request failed", "path", r.URL.Path, "error", secret.Redact(err.Error()))
			s.refuse(w, r, http.StatusInternalServerError, "caulk could not answer, and its log says why; try again")
		}
	}
}

type refusal struct {
	Title   string `json:"-"`
	Message string `json:"error"`
}

func (s *server) refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	if problem := (refusal{http.StatusText(status), message}); isAPI(r) {
		writeJSON(w, status, problem)
	} else {
		s.render(w, r, status, page{template: "error"}, problem)
	}
}

// writeJSON takes a struct, and gives it the schema as its first field.
func writeJSON(w http.ResponseWriter, status int, document any) {
	head, _ := json.Marshal(struct {
		Schema int `json:"schema"`
	}{report.Schema})
	body, err := json.Marshal(document)
	if err != nil {
		http.Error(w, "the answer is not fit for JSON", http.StatusInternalServerError)
		return
	}
	if fields := bytes.TrimPrefix(body, []byte("{")); len(fields) > 1 {
		head = append(append(head[:len(head)-1], ','), fields...)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(head, '\n'))
}
