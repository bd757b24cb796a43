// Package forge is all that caulk may do on GitHub, GitLab or Gitea. It can
// neither merge nor approve.
package forge

import (
	"context"
	"net/http"
	"time"

	"github.com/caulk-project/caulk/internal/secret"
)

// Forge is one server, reached with one credential. A repository is named by its
// path, such as acme/api. No method waits for a rate limit or repeats a write.
type Forge interface {
	Reader
	Writer
	// GitLogin returns what git needs to reach a repository over HTTP.
	GitLogin(ctx context.Context, repository string) (secret.Authorization, error)
}

// Reader changes nothing. Lists are paged to their end.
type Reader interface {
	// Repositories lists those of an organisation, a user, or a group and its subgroups.
	Repositories(ctx context.Context, owner string) ([]Repository, error)
	Repository(ctx context.Context, repository string) (Repository, error)
	// Head returns a branch's commit.
	Head(ctx context.Context, repository, branch string) (string, error)
	// OpenPulls lists everybody's open pull requests.
	OpenPulls(ctx context.Context, repository string) ([]Pull, error)
	// PullsFrom lists those of any state from a branch of the repository itself, newest first.
	PullsFrom(ctx context.Context, repository, branch string) ([]Pull, error)
	Pull(ctx context.Context, repository string, number int) (Pull, error)
	// Comments returns the texts of a pull request's comments, oldest first.
	Comments(ctx context.Context, repository string, number int) ([]string, error)
	// Checks returns the latest run of each of a commit's checks, sorted by name.
	Checks(ctx context.Context, repository, commit string) ([]Check, error)
	// Log returns at most the last MaxLog bytes of a check's log, or ErrUnsupported if the forge does not hold it.
	Log(ctx context.Context, repository string, check Check) (string, error)
}

// Writer proposes, and no more.
type Writer interface {
	// Open fails with ErrExists if one is open from that branch. It sets no labels or reviewers.
	Open(ctx context.Context, repository, branch, base string, content Content) (Pull, error)
	Edit(ctx context.Context, repository string, number int, content Content) error
	// Label adds labels, creating any that is missing.
	Label(ctx context.Context, repository string, number int, labels []string) error
	// Unlabel takes off one that it has.
	Unlabel(ctx context.Context, repository string, number int, label string) error
	// AskReview adds reviewers: user names, or ORGANISATION/TEAM where the forge has teams.
	AskReview(ctx context.Context, repository string, number int, reviewers []string) error
	Comment(ctx context.Context, repository string, number int, text string) error
	Close(ctx context.Context, repository string, number int) error
	// Rerun runs a check again, or fails with ErrUnsupported if only a new commit can.
	Rerun(ctx context.Context, repository string, check Check) error
}

// Limits on what is read and written.
const (
	MaxLog = 1 << 20
	// MaxBody is the longest description, in bytes, that every forge takes.
	MaxBody = 60_000
)

// Options say how to reach a forge.
type Options struct {
	// URL is the address that people browse, such as https://git.example.com.
	URL string
	// API is the API's address, if it is not where the forge usually has it.
	API   string
	Token secret.Token
	// App takes the token's place on GitHub.
	App App
	// ReadOnly asks for no more than reading, where tokens are made on demand.
	ReadOnly  bool
	Transport http.RoundTripper
}

// App is a GitHub App, which gets a short-lived token for each repository.
type App struct {
	ID int64
	// Key is the private key, in PEM.
	Key secret.Token
}

// Repository is one that a credential can see.
type Repository struct {
	Name          string
	URL           string
	DefaultBranch string
	Archived      bool
	Fork          bool
	Empty         bool
}

// Content is what a pull request says. On GitHub, Edit cannot change Draft.
type Content struct {
	Title, Body string
	Draft       bool
}

// PullState is where a pull request is.
type PullState string

// The states of a pull request.
const (
	Open   PullState = "open"
	Closed PullState = "closed"
	Merged PullState = "merged"
)

// Pull is a pull request, or GitLab's merge request. Its Title lacks any mark of a draft.
type Pull struct {
	Content
	Number int
	URL    string
	State  PullState
	Author string
	Labels []string
	// Branch is the source, at the commit Head. Base is the target.
	Branch, Head, Base string
	FromFork           bool
	// Ended is when it was merged or closed.
	Ended time.Time
}

// CheckState is how a check stands. The zero value is not a success.
type CheckState string

// The states of a check. One that is skipped, neutral, manual or allowed to fail is Skipped.
const (
	Pending CheckState = "pending"
	Passed  CheckState = "passed"
	Skipped CheckState = "skipped"
	Failed  CheckState = "failed"
	// Broken means that the forge itself blames the machinery: timed out, cancelled, no runner.
	Broken CheckState = "broken"
)

// Check is one CI job or commit status.
type Check struct {
	// ID differs for each run of the check. Only the forge that gave it can read it.
	ID    string     `json:"id"`
	Name  string     `json:"name"`
	State CheckState `json:"state"`
	// Summary is the check's own word on its result, with the steps that failed.
	Summary string `json:"summary,omitempty"`
	URL     string `json:"url,omitempty"`
	// Workflow is the path of the file that defines it, where the forge tells.
	Workflow string `json:"workflow,omitempty"`
}

// Hook checks a webhook's signature and returns the repository that it is about, or "" if none.
type Hook func(header http.Header, body []byte, key secret.Token) (repository string, err error)
