package forgetest

import (
	"cmp"
	"slices"

	"github.com/caulk-project/caulk/internal/forge"
)

// Pipeline is GitHub's workflow run, or GitLab's pipeline.
type Pipeline struct {
	Commit string
	// Workflow is the file's path on GitHub.
	Workflow string
	// Pull is the number of the pull request that started it, or 0 for a push.
	Pull int
	// MergedResults runs it on a trial merge, as GitLab can.
	MergedResults bool
	// State is that of the whole, if the jobs do not give it.
	State forge.CheckState
	Jobs  []Job
}

// Job is a part of a Pipeline.
type Job struct {
	Name            string
	State           forge.CheckState
	FailedStep, Log string
	// MayFail is GitLab's allow_failure.
	MayFail bool
	// Bridge makes it start another of GitLab's pipelines: that of Children if there are any, else another project's.
	Bridge   bool
	Children []Job
}

type pipeline struct {
	Pipeline
	id      int64
	isChild bool
	// jobs holds every attempt.
	jobs []*job
}

type job struct {
	Job
	id      int64
	retried bool
	child   *pipeline
}

type status struct {
	id           int64
	commit, name string
	state        forge.CheckState
}

// Run records a pipeline.
func (s *Server) Run(repository string, run Pipeline) {
	defer s.lock()()
	r := s.find(repository)
	if run.MergedResults {
		run.Commit = s.commit(r, r.branches["main"], run.Commit)
	}
	s.record(r, run)
}

func (s *Server) record(r *repository, run Pipeline) *pipeline {
	p := &pipeline{Pipeline: run, id: s.nextID()}
	r.pipelines = append(r.pipelines, p)
	for _, given := range run.Jobs {
		j := &job{Job: given, id: s.nextID()}
		if p.jobs = append(p.jobs, j); given.Children != nil {
			j.child = s.record(r, Pipeline{Commit: run.Commit, Jobs: given.Children})
			j.child.isChild = true
		}
	}
	return p
}

// SetStatus reports as a CI outside the forge does: Pending, Passed or Failed.
func (s *Server) SetStatus(repository, commit, name string, state forge.CheckState) {
	defer s.lock()()
	r := s.find(repository)
	r.statuses = slices.DeleteFunc(r.statuses, func(old status) bool { return old.commit == commit && old.name == name })
	r.statuses = append(r.statuses, status{s.nextID(), commit, name, state})
}

func (p *pipeline) state() forge.CheckState {
	for _, state := range []forge.CheckState{forge.Pending, forge.Failed, forge.Broken} {
		if slices.ContainsFunc(p.jobs, func(j *job) bool { return !j.retried && !j.MayFail && j.State == state }) {
			return cmp.Or(p.State, state)
		}
	}
	return cmp.Or(p.State, forge.Passed)
}

func (r *repository) job(id int64) (*pipeline, *job) {
	for _, p := range r.pipelines {
		if i := slices.IndexFunc(p.jobs, func(j *job) bool { return j.id == id }); i >= 0 {
			return p, p.jobs[i]
		}
	}
	return nil, nil
}

func (s *Server) retry(p *pipeline, old *job) *job {
	old.retried = true
	p.jobs = append(p.jobs, &job{Job: Job{Name: old.Name, State: forge.Pending, MayFail: old.MayFail, Bridge: old.Bridge}, id: s.nextID()})
	return p.jobs[len(p.jobs)-1]
}
