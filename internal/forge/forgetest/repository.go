package forgetest

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/forge"
)

// repository is private, as all are.
type repository struct {
	id        int64
	name      string
	branches  map[string]string
	parents   map[string][]string
	pulls     []*pull
	pipelines []*pipeline
	statuses  []status
}

type pull struct {
	forge.Pull
	comments  []comment
	reviewers []string
}

type comment struct {
	Body   string `json:"body"`
	System bool   `json:"system,omitempty"`
}

func (s *Server) find(name string) *repository {
	for _, r := range s.repositories {
		if strings.EqualFold(r.name, name) {
			return r
		}
	}
	return nil
}

func (r *repository) owner() string { return path.Dir(r.name) }

func (r *repository) pull(number int64) *pull {
	if number < 1 || number > int64(len(r.pulls)) {
		return nil
	}
	return r.pulls[number-1]
}

// openFrom returns the open pull request between two branches, or nil.
func (r *repository) openFrom(branch, base string) *pull {
	for _, p := range r.pulls {
		if p.State == forge.Open && !p.FromFork && p.Branch == branch && p.Base == base {
			return p
		}
	}
	return nil
}

func (r *repository) add(branch, base string, content forge.Content) *pull {
	p := &pull{Pull: forge.Pull{Content: content, Number: len(r.pulls) + 1, State: forge.Open, Author: User, Branch: branch, Head: r.branches[branch], Base: base}}
	r.pulls = append(r.pulls, p)
	return p
}

func (p *pull) end(state forge.PullState) {
	if p.State == forge.Open {
		p.State, p.Ended = state, time.Now().UTC().Truncate(time.Second)
	}
}

// endedAs returns when the pull request ended, if it is in one of the states.
func (p *pull) endedAs(states ...forge.PullState) *time.Time {
	if slices.Contains(states, p.State) {
		return &p.Ended
	}
	return nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (s *Server) commit(r *repository, parents ...string) string {
	hash := fmt.Sprintf("%040x", s.nextID())
	r.parents[hash] = parents
	return hash
}

// Create adds an empty repository, whose default branch is main.
func (s *Server) Create(name string) {
	defer s.lock()()
	s.repositories = append(s.repositories, &repository{id: s.nextID(), name: name, branches: map[string]string{}, parents: map[string][]string{}})
}

// Push adds a commit to a branch, which may be new, and returns it.
func (s *Server) Push(repository, branch string) string {
	defer s.lock()()
	r := s.find(repository)
	r.branches[branch] = s.commit(r, r.branches[branch])
	for _, p := range r.pulls {
		if p.State == forge.Open && !p.FromFork && p.Branch == branch {
			p.Head = r.branches[branch]
		}
	}
	return r.branches[branch]
}

// OpenFromFork opens a pull request from a branch of somebody's fork.
func (s *Server) OpenFromFork(repository, branch string) {
	defer s.lock()()
	r := s.find(repository)
	p := r.add(branch, "main", forge.Content{Title: "From a fork"})
	p.FromFork, p.Head = true, s.commit(r)
}

// Merge does what a person would: it merges a pull request and deletes its branch.
func (s *Server) Merge(repository string, number int) {
	defer s.lock()()
	r := s.find(repository)
	p := r.pull(int64(number))
	p.end(forge.Merged)
	r.branches[p.Base] = s.commit(r, r.branches[p.Base], p.Head)
	delete(r.branches, p.Branch)
}

// Reviewers returns the users and teams that were asked, sorted.
func (s *Server) Reviewers(repository string, number int) []string {
	defer s.lock()()
	return slices.Clone(s.find(repository).pull(int64(number)).reviewers)
}
