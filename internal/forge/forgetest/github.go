package forgetest

import (
	"crypto/rsa"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// GitHub stands in for GitHub Enterprise Server, with its API below /api/v3.
type GitHub struct {
	*Server
	// storage is the other host, which holds logs.
	storage string
	key     *rsa.PublicKey
	granted Permissions
	issued  []*IssuedToken
	life    time.Duration
}

// NewGitHub starts one with no repository.
func NewGitHub(t testing.TB) *GitHub {
	g := &GitHub{Server: newServer(t), life: time.Hour}
	storage := httptest.NewServer(http.HandlerFunc(g.download))
	t.Cleanup(storage.Close)
	g.storage = storage.URL
	g.mux.HandleFunc("GET /{owner}/{name}/info/refs", g.git)
	g.route("GET /orgs/{owner}/repos", "metadata", g.listOfOrganisation)
	g.route("GET /users/{owner}/repos", "metadata", g.listPublic)
	g.route("GET /user/repos", "metadata", g.listOwn)
	g.route("GET /repos/{owner}/{name}", "metadata", func(c call) { c.answer(http.StatusOK, g.showRepository(c.repository)) })
	g.route("GET /repos/{owner}/{name}/branches", "contents", g.listBranches)
	g.route("GET /repos/{owner}/{name}/git/ref/heads/{branch...}", "contents", g.getRef)
	g.routeApp()
	g.routePulls()
	g.routeChecks()
	return g
}

// route serves a pattern to a token that has the permission: to read for GET, else to write.
func (g *GitHub) route(pattern, permission string, serve func(call)) {
	g.mux.HandleFunc(strings.Replace(pattern, " ", " /api/v3", 1), func(w http.ResponseWriter, r *http.Request) {
		c := call{r, w, g.find(r.PathValue("owner") + "/" + r.PathValue("name"))}
		switch token := g.recognise(bearer(r)); {
		case token == nil:
			c.refuse(http.StatusUnauthorized, "Bad credentials")
		case r.PathValue("name") != "" && !token.reaches(c.repository):
			c.refuse(http.StatusNotFound, "Not Found")
		case !token.Permissions.allow(permission, r.Method != http.MethodGet):
			c.refuse(http.StatusForbidden, "Resource not accessible by integration")
		default:
			serve(c)
		}
	})
}

func bearer(r *http.Request) string {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	return token
}

// git checks the login of a fetch or a push, and no more.
func (g *GitHub) git(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	switch token := g.recognise(password); {
	case token == nil:
		w.WriteHeader(http.StatusUnauthorized)
	case !token.reaches(g.find(r.PathValue("owner") + "/" + strings.TrimSuffix(r.PathValue("name"), ".git"))):
		w.WriteHeader(http.StatusNotFound)
	case !token.Permissions.allow("contents", r.URL.Query().Get("service") == "git-receive-pack"):
		w.WriteHeader(http.StatusForbidden)
	}
}

// Limit spends the primary rate limit after so many more requests.
func (g *GitHub) Limit(after int, wait time.Duration) {
	g.limitAfter(after, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", resetIn(w, wait))
		call{Request: r, w: w}.refuse(http.StatusForbidden, "API rate limit exceeded for user ID 1.")
	})
}

// LimitSecondary is Limit for a secondary limit. With a wait of 0 it names no time.
func (g *GitHub) LimitSecondary(after int, wait time.Duration) {
	g.limitAfter(after, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-RateLimit-Remaining", "4000")
		w.Header().Set("X-RateLimit-Reset", resetIn(w, time.Hour))
		if wait > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(int(wait.Seconds())))
		}
		call{Request: r, w: w}.refuse(http.StatusForbidden, "You have exceeded a secondary rate limit.")
	})
}

func githubPage[Item any](g *GitHub, c call, items []Item) []Item {
	return page(g.Server, c, 30, items)
}

type githubRepository struct {
	ID            int64  `json:"id"`
	Name          string `json:"full_name"`
	URL           string `json:"html_url"`
	DefaultBranch string `json:"default_branch"`
	// Size is in kilobytes, and counted now and then, so a new repository's is 0.
	Size int `json:"size"`
}

type named struct {
	Name string `json:"name"`
}

func (g *GitHub) showRepository(r *repository) githubRepository {
	return githubRepository{ID: r.id, Name: r.name, URL: g.URL + "/" + r.name, DefaultBranch: "main"}
}

func (g *GitHub) listOfOrganisation(c call) {
	if c.PathValue("owner") != Organisation {
		c.refuse(http.StatusNotFound, "Not Found")
		return
	}
	c.answer(http.StatusOK, githubPage(g, c, show(g.repositories, func(r *repository) bool { return r.owner() == Organisation }, g.showRepository)))
}

func (g *GitHub) listPublic(c call) {
	if !slices.Contains(users, c.PathValue("owner")) {
		c.refuse(http.StatusNotFound, "Not Found")
		return
	}
	c.answer(http.StatusOK, []githubRepository{})
}

func (g *GitHub) listOwn(c call) {
	c.answer(http.StatusOK, githubPage(g, c, show(g.repositories, func(r *repository) bool { return r.owner() != Organisation }, g.showRepository)))
}

func (g *GitHub) listBranches(c call) {
	var branches []named
	for name := range c.repository.branches {
		branches = append(branches, named{name})
	}
	slices.SortFunc(branches, func(a, b named) int { return strings.Compare(a.Name, b.Name) })
	c.answer(http.StatusOK, githubPage(g, c, branches))
}

func (g *GitHub) getRef(c call) {
	var ref struct {
		Object struct {
			SHA string `json:"sha"`
		} `json:"object"`
	}
	switch ref.Object.SHA = c.repository.branches[c.PathValue("branch")]; {
	case len(c.repository.branches) == 0:
		c.refuse(http.StatusConflict, "Git Repository is empty.")
	case ref.Object.SHA == "":
		c.refuse(http.StatusNotFound, "Not Found")
	default:
		c.answer(http.StatusOK, ref)
	}
}
