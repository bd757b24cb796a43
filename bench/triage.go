package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/crash/specimen"
	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/report"
)

const triageRounds = 3

// crashSet is the same crashes as logs for caulk and as reports for CASR, each named for its specimen.
type crashSet struct {
	logs, reports map[string][]byte
	truth         map[string]string
}

func (b *bench) triage() error {
	set, err := b.makeCrashes()
	if err != nil {
		return err
	}
	few, many, reports := filepath.Join(b.scratch, "few"), filepath.Join(b.scratch, "many"), filepath.Join(b.scratch, "few-reports")
	err = errors.Join(writeCopies(few, set.logs, 1000, ".log"), writeCopies(many, set.logs, 10_000, ".log"), writeCopies(reports, set.reports, 1000, ".casrep"))
	if err != nil {
		return err
	}
	medians, err := race(1, triageRounds, func() (sample, error) { return b.group(few) }, func() (sample, error) { return b.cluster(reports) },
		func() (sample, error) { return b.group(many) })
	if err != nil {
		return err
	}
	printTimes("triage of 10,000 logs, against that of 1,000", medians[2], medians[0], linear)
	printTimes("triage of 1,000 logs, against CASR's grouping of its parsed reports", medians[0], medians[1], atMost(1))
	return b.compareGroups(set)
}

func (b *bench) group(logs string) (sample, error) {
	return execute(b.scratch, b.huntEnv(), true, b.caulk, "triage", logs, "--format", "json")
}

func (b *bench) makeCrashes() (crashSet, error) {
	set := crashSet{map[string][]byte{}, map[string][]byte{}, map[string]string{}}
	specimens, err := specimen.Make(context.Background(), filepath.Join(b.scratch, "specimens"), "asan")
	for _, s := range specimens {
		// A crash that CASR makes no report of is left out for both.
		if made, err := execute(b.scratch, s.Env, false, append([]string{"casr-san", "--stdout", "--"}, s.Command...)...); err == nil {
			set.logs[s.Name], set.reports[s.Name], set.truth[s.Name] = s.Log, made.stdout, s.Bug
		}
	}
	if err == nil && len(set.truth) == 0 {
		err = errors.New("casr-san made no report; is it on PATH?")
	}
	return set, err
}

func writeCopies(dir string, files map[string][]byte, count int, extension string) error {
	err := os.Mkdir(dir, 0o755)
	for n := 0; n < count && err == nil; {
		for name, data := range files {
			if n++; n <= count {
				err = errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprint(name, ".", n, extension)), data, 0o644))
			}
		}
	}
	return err
}

// cluster takes the two steps that CASR's manual gives: drop equal stacks, and cluster the rest.
func (b *bench) cluster(reports string) (sample, error) {
	unique, clusters := filepath.Join(b.scratch, "unique"), filepath.Join(b.scratch, "clusters")
	if err := errors.Join(disk.RemoveAll(unique), disk.RemoveAll(clusters)); err != nil {
		return sample{}, err
	}
	return execute(b.scratch, nil, false, "sh", "-ec", `casr-cluster -d "$1" "$2"; casr-cluster -c "$2" "$3"`, "sh", reports, unique, clusters)
}

// compareGroups gives CASR every report to cluster, so that each has a place to be judged by.
func (b *bench) compareGroups(set crashSet) error {
	logs, reports, clusters := filepath.Join(b.scratch, "logs"), filepath.Join(b.scratch, "reports"), filepath.Join(b.scratch, "all-clusters")
	if err := errors.Join(writeCopies(logs, set.logs, len(set.logs), ".log"), writeCopies(reports, set.reports, len(set.reports), ".casrep")); err != nil {
		return err
	}
	s, err := b.group(logs)
	_, peerErr := execute(b.scratch, nil, false, "casr-cluster", "-c", reports, clusters)
	var result report.Triage
	if err := errors.Join(err, peerErr, json.Unmarshal(s.stdout, &result)); err != nil {
		return err
	}
	specimenOf := func(file string) string { name, _, _ := strings.Cut(filepath.Base(file), "."); return name }
	ours, theirs := map[string]string{}, map[string]string{}
	for _, bug := range result.Bugs {
		for _, log := range bug.Reports {
			ours[specimenOf(log)] = bug.ID
		}
	}
	clustered, _ := fs.Glob(os.DirFS(clusters), "cl*/*.casrep")
	for _, file := range clustered {
		theirs[specimenOf(file)] = filepath.Dir(file)
	}
	oneBuild := maps.Clone(set.truth)
	maps.DeleteFunc(oneBuild, func(name, _ string) bool { return strings.Count(name, "-") > 1 })
	for _, truth := range []map[string]string{oneBuild, set.truth} {
		oursSplit, oursMerged := mistakes(truth, ours)
		theirsSplit, theirsMerged := mistakes(truth, theirs)
		printRow(fmt.Sprintf("among %d crashes, pairs wrongly put apart and together", len(truth)), fmt.Sprint(oursSplit, " and ", oursMerged), fmt.Sprint(theirsSplit, " and ", theirsMerged), "",
			verdict("no more", oursSplit <= theirsSplit && oursMerged <= theirsMerged))
	}
	return nil
}

func mistakes(truth, groups map[string]string) (split, merged int) {
	for a := range truth {
		for b := range truth {
			together := groups[a] != "" && groups[a] == groups[b]
			if a < b && truth[a] == truth[b] && !together {
				split++
			} else if a < b && truth[a] != truth[b] && together {
				merged++
			}
		}
	}
	return split, merged
}
