package forgetest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// GitLab stands in for GitLab. A quick action in a text fails the test.
type GitLab struct{ *Server }

// NewGitLab starts one with no project.
func NewGitLab(t testing.TB) *GitLab {
	g := &GitLab{newServer(t)}
	g.mux.HandleFunc("GET /{owner}/{name}/info/refs", g.git)
	g.route("GET /users", g.listUsers)
	g.route("GET /groups/{owner}/projects", g.listOfGroup)
	g.route("GET /users/{owner}/projects", g.listOfUser)
	g.route("GET /projects/{project}", func(c call) { c.answer(http.StatusOK, g.showProject(c.repository)) })
	g.route("GET /projects/{project}/repository/branches/{branch}", getBranch)
	g.route("GET /projects/{project}/repository/commits/{commit}", getCommit)
	g.routePulls()
	g.routePipelines()
	return g
}

func (g *GitLab) route(pattern string, serve func(call)) {
	g.mux.HandleFunc(strings.Replace(pattern, " ", " /api/v4", 1), func(w http.ResponseWriter, r *http.Request) {
		c := call{r, w, g.find(r.PathValue("project"))}
		switch token := cmp.Or(r.Header.Get("Private-Token"), bearer(r)); {
		case token != g.Token && token != g.ReadToken:
			c.refuse(http.StatusUnauthorized, "401 Unauthorized")
		case token == g.ReadToken && r.Method != http.MethodGet:
			c.answer(http.StatusForbidden, struct {
				Error string `json:"error"`
			}{"insufficient_scope"})
		case r.PathValue("project") != "" && c.repository == nil:
			c.refuse(http.StatusNotFound, "404 Project Not Found")
		default:
			serve(c)
		}
	})
}

// git checks the login of a fetch or a push, and no more.
func (g *GitLab) git(w http.ResponseWriter, r *http.Request) {
	user, password, _ := r.BasicAuth()
	mayRead := password == g.ReadToken && r.URL.Query().Get("service") == "git-upload-pack"
	if user == "" || password != g.Token && !mayRead {
		w.WriteHeader(http.StatusUnauthorized)
	}
}

// Limit throttles after so many more requests.
func (g *GitLab) Limit(after int, wait time.Duration) {
	g.limitAfter(after, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("RateLimit-Remaining", "0")
		w.Header().Set("RateLimit-Reset", resetIn(w, wait))
		w.Header().Set("Retry-After", strconv.Itoa(int(wait.Seconds())))
		http.Error(w, "Retry later", http.StatusTooManyRequests)
	})
}

func answerPage[Item any](g *GitLab, c call, items []Item) {
	items = page(g.Server, c, 20, items)
	if number, _ := strconv.Atoi(c.query("page")); c.w.Header().Get("Link") != "" {
		c.w.Header().Set("X-Next-Page", strconv.Itoa(max(number, 1)+1))
	}
	c.answer(http.StatusOK, items)
}

type gitlabUser struct {
	ID   int    `json:"id"`
	Name string `json:"username"`
}

func showUser(name string) gitlabUser { return gitlabUser{slices.Index(users, name) + 1, name} }

func (g *GitLab) listUsers(c call) {
	answerPage(g, c, show(users, func(name string) bool { return strings.EqualFold(name, cmp.Or(c.query("username"), name)) }, showUser))
}

type gitlabProject struct {
	ID            int64  `json:"id"`
	Name          string `json:"path_with_namespace"`
	URL           string `json:"web_url"`
	DefaultBranch string `json:"default_branch"`
	Empty         bool   `json:"empty_repo"`
}

func (g *GitLab) showProject(r *repository) gitlabProject {
	return gitlabProject{r.id, r.name, g.URL + "/" + r.name, "main", len(r.branches) == 0}
}

func (g *GitLab) listOfGroup(c call) {
	group := c.PathValue("owner")
	if !strings.HasPrefix(group+"/", Organisation+"/") {
		c.refuse(http.StatusNotFound, "404 Group Not Found")
		return
	}
	answerPage(g, c, show(g.repositories, func(r *repository) bool {
		return r.owner() == group || c.query("include_subgroups") == "true" && strings.HasPrefix(r.name, group+"/")
	}, g.showProject))
}

func (g *GitLab) listOfUser(c call) {
	if !slices.Contains(users, c.PathValue("owner")) {
		c.refuse(http.StatusNotFound, "404 User Not Found")
		return
	}
	answerPage(g, c, show(g.repositories, func(r *repository) bool { return r.owner() == c.PathValue("owner") }, g.showProject))
}

type gitlabCommit struct {
	ID      string   `json:"id"`
	Parents []string `json:"parent_ids"`
}

func getBranch(c call) {
	commit, ok := c.repository.branches[c.PathValue("branch")]
	if !ok {
		c.refuse(http.StatusNotFound, "404 Branch Not Found")
		return
	}
	c.answer(http.StatusOK, struct {
		Commit gitlabCommit `json:"commit"`
	}{gitlabCommit{commit, c.repository.parents[commit]}})
}

func getCommit(c call) {
	if parents, ok := c.repository.parents[c.PathValue("commit")]; ok {
		c.answer(http.StatusOK, gitlabCommit{c.PathValue("commit"), parents})
	} else {
		c.refuse(http.StatusNotFound, "404 Commit Not Found")
	}
}
