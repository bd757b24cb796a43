package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/eval"
	"github.com/caulk-project/caulk/internal/logs"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/run"
)

func writeAccessLog(name string, lines int) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	out, random, at := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 1)), time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	for range lines {
		client := random.IntN(lines / 20)
		at = at.Add(50 * time.Millisecond)
		fmt.Fprintf(out, "10.%d.%d.%d - - [%s] \"GET /%s%d HTTP/1.1\" %d %d \"https://shop.example/\" \"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0\"\n",
			client>>16, client>>8&255, client&255, at.Format("02/Jan/2006:15:04:05 -0700"), []string{"items/", "search?q=word", "orders/", "static/site.css?v="}[random.IntN(4)], random.IntN(100_000),
			[]int{200, 200, 200, 200, 200, 200, 304, 404}[random.IntN(8)], 2000+random.IntN(9000))
	}
	return errors.Join(out.Flush(), file.Close())
}

// logIndex takes the times of the steps from the run's own events.
func (b *bench) logIndex() error {
	type figures struct {
		index, rank, read sample
		peakKiB           int64
	}
	var all []figures
	for _, lines := range []int{b.logLines / 10, b.logLines} {
		file, out := filepath.Join(b.scratch, "access.log"), filepath.Join(b.scratch, "logs-run")
		if err := writeAccessLog(file, lines); err != nil {
			return err
		}
		read, readErr := race(1, 3, func() (sample, error) { return execute("", nil, false, "wc", "-l", file) })
		whole, err := peakOf(b.freshHome(), b.caulk, "logs", "hunt", "examples/range/app", "--logs", file, "--out", out)
		dir, openErr := run.Open(out)
		if err = cmp.Or(readErr, err, openErr); err != nil {
			return err
		}
		steps := map[string]sample{}
		for _, e := range dir.Events() {
			steps[e.Step] = sample{elapsed: time.Duration(e.Duration) * time.Millisecond}
		}
		all = append(all, figures{steps["index"], steps["rank"], read[0], whole.peakKiB})
		if err := errors.Join(os.Remove(file), disk.RemoveAll(out)); err != nil {
			return err
		}
	}
	small, large := all[0], all[1]
	printTimes(fmt.Sprintf("indexing %d lines, against a tenth of them", b.logLines), large.index, small.index, linear)
	printTimes("the same, against reading them with `wc -l`", large.index, large.read, goal{})
	printTimes("ranking them, against a tenth of them", large.rank, small.rank, linear)
	printPeaks("the peak memory of both", large.peakKiB, small.peakKiB, flat)
	return nil
}

// The ranking was tuned on the seeds below firstUnseen.
const firstUnseen, unseenSeeds = 101, 30

// anomalies holds the ranking against what a person would try first, on the practice range.
func (b *bench) anomalies() error {
	peers := [][2]string{
		{"by requests", `SELECT client FROM lines WHERE status > 0 GROUP BY client ORDER BY COUNT(*) DESC`},
		{"by server errors", `SELECT client FROM lines WHERE status >= 500 GROUP BY client ORDER BY COUNT(*) DESC`},
		{"by payloads that got a 200", `SELECT client FROM lines WHERE status = 200 AND (target LIKE '%..%' OR target GLOB '*%27*' OR target GLOB '*%3C*') GROUP BY client ORDER BY COUNT(*) DESC`},
	}
	ranks := make([][]int, 1+len(peers))
	for seed := firstUnseen; seed < firstUnseen+unseenSeeds; seed++ {
		dir := filepath.Join(b.scratch, fmt.Sprint("range-", seed))
		_, generateErr := execute("", nil, false, "python3", "examples/range/generate.py", dir, "--seed", fmt.Sprint(seed))
		hunted, huntErr := execute(dir, b.freshHome(), false, b.caulk, "logs", "hunt", "app", "--logs", "logs", "--out", "run", "--format", "json")
		key, keyErr := eval.ReadKey(filepath.Join(dir, "key.json"))
		index, err := logs.Open(context.Background(), filepath.Join(dir, "run", "logs.db"))
		var result report.Logs
		if err = cmp.Or(generateErr, huntErr, keyErr, err, json.Unmarshal(hunted.stdout, &result)); err != nil {
			return err
		}
		ranks[0] = append(ranks[0], key.Score(result).Campaigns[0].Rank)
		for i, peer := range peers {
			table, err := index.Query(context.Background(), peer[1], 100)
			if err != nil {
				return err
			}
			ranks[i+1] = append(ranks[i+1], 1+slices.IndexFunc(table.Rows, func(row []string) bool { return slices.Contains(key.Campaigns[0].Clients, row[0]) }))
		}
		index.Close()
	}
	within := func(ranks []int) string {
		count := func(top int) int {
			return len(slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return rank == 0 || rank > top }))
		}
		return fmt.Sprintf("%d, %d and %d", count(1), count(3), count(10))
	}
	for i, peer := range peers {
		printRow(fmt.Sprintf("of %d campaigns, those ranked first, in the first 3 and in the first 10, against clients %s", unseenSeeds, peer[0]), within(ranks[0]), within(ranks[i+1]), "", "")
	}
	return nil
}
