package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"io"
	"path"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/view"
)

// These keep a result within what an assistant takes from one call.
const (
	usualLimit    = 20
	mostFileBytes = 24 << 10
)

type inRun struct {
	Run string `json:"run" jsonschema:"a name from list_runs, or last"`
}

func (in inRun) name() string { return in.Run }

func onRun[In interface{ name() string }, Out any](s *view.Source, read func(view.Record, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, _ error) {
		record, err := s.Open(ctx, in.name())
		if err != nil {
			return out, err
		}
		return read(record, in)
	}
}

func few(p *view.Paging) { p.Limit = cmp.Or(p.Limit, usualLimit) }

func addTools(server *sdk.Server, s *view.Source) {
	add(server, "get_overview", "How many findings are open, whether that is falling, what waits for a person, what is stuck, and what models have cost.",
		func(ctx context.Context, _ struct{}) (view.Overview, error) { return s.Overview(ctx, 0) })
	add(server, "search_findings", "List known vulnerabilities in dependencies, the most severe first.", func(ctx context.Context, q view.FindingQuery) (view.Page[store.Sighting], error) {
		few(&q.Paging)
		return s.Findings(ctx, q)
	})
	type vulnerability struct {
		ID string `json:"id" jsonschema:"its ID or an alias, such as a CVE's"`
		view.Paging
	}
	add(server, "get_vulnerability", "Say where one vulnerability is, and what is being done about it.", func(ctx context.Context, in vulnerability) (view.Vulnerability, error) {
		few(&in.Paging)
		return s.Vulnerability(ctx, in.ID, in.Paging)
	})
	add(server, "list_runs", "List the runs on this machine, the newest first.", func(_ context.Context, q view.RunQuery) (view.Page[view.Brief], error) {
		few(&q.Paging)
		return s.Runs(q)
	})
	add(server, "get_run", "A run's report in short: its upgrades and what is unfixed, its bugs and suspects, or its incidents and anomalies, and its trials.", onRun(s, func(r view.Record, _ inRun) (digest, error) {
		run, err := r.Run()
		return digestOf(run), err
	}))
	type bug struct {
		inRun
		Bug string `json:"bug" jsonschema:"its ID, or the start of it"`
	}
	add(server, "get_bug", "One bug of a hunt: its stack, source, severity, analysis, reproducer in base64 (only its start, if input_size is more), and patch if it has one.", onRun(s, func(r view.Record, in bug) (view.Bug, error) {
		b, err := r.Bug(in.Bug)
		if b.Output, b.Input = nil, b.Input[:min(len(b.Input), mostFileBytes/8)]; b.Proof != nil {
			b.Proof = new(shortened(*b.Proof))
		}
		return b, err
	}))
	type trial struct {
		inRun
		Dir string `json:"dir,omitempty" jsonschema:"that of a trial in get_run; leave it out for the proof of a fix"`
	}
	add(server, "get_proof", "A proof: each step, the end of the log of those that did not pass, and the diff.", onRun(s, func(r view.Record, in trial) (view.Proof, error) {
		p, err := r.Proof(in.Dir)
		return shortened(p), err
	}))
	add(server, "read_file", "Read a log, diff or report that another tool's result names, 24 KiB at a time. A reproducer comes in base64.", onRun(s, readFile))
	if s.Fleet != nil {
		addFleetTools(server, s)
	}
}

func addFleetTools(server *sdk.Server, s *view.Source) {
	add(server, "list_changes", "List the fleet's work on each repository's findings.", func(ctx context.Context, q view.ChangeQuery) (view.Page[store.PublicChange], error) {
		few(&q.Paging)
		return s.Changes(ctx, q)
	})
	type change struct {
		ID int64 `json:"id"`
	}
	add(server, "get_change", "One change, with its pull request, proof and diff. Its run_name is a run for the other tools.", func(ctx context.Context, in change) (view.Change, error) {
		c, err := s.Change(ctx, in.ID)
		if c.Result = nil; c.Proof != nil {
			c.Proof = new(shortened(*c.Proof))
		}
		return c, err
	})
	add(server, "list_hunts", "List the bugs of each target's last scheduled hunt, with its run.", s.Hunts)
}

type file struct {
	inRun
	File   string `json:"file" jsonschema:"its path in the run"`
	Offset uint32 `json:"offset,omitempty" jsonschema:"the byte to begin at"`
}

func readFile(r view.Record, in file) (view.Text, error) {
	f, info, err := r.File(in.File)
	if err != nil {
		return view.Text{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.NewSectionReader(f, int64(in.Offset), mostFileBytes))
	content := strings.ToValidUTF8(string(data), "\uFFFD")
	if path.Ext(in.File) == "" {
		content = base64.StdEncoding.EncodeToString(data)
	}
	return view.Text{File: in.File, Size: info.Size(), Content: content, Cut: int64(in.Offset)+int64(len(data)) < info.Size()}, err
}
